"""Finding the columns that name rows. What a model learns from one will not hold for new rows."""

import re

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import Message, Notice, Option, listed
from sapwood.data.schema import Column, Encoded
from sapwood.evaluation.id_names import meaning_of

MIN_ROWS_TO_SPOT_IDS = 20  # With fewer rows, distinct values alone do not make an id.
MIN_ROWS_TO_COUNT = 3
_NEARLY_UNIQUE = 0.95
_MAX_SKIPPED = 0.3  # Row numbers stay row numbers after a test set is taken out.
# Measurements tie about half as often as they differ by 1. So 20 such pairs imply 10 ties.
_NEIGHBOURS_WITHOUT_A_TIE = 20

_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]|$)|\d\d?[-/.]\d\d?[-/.]\d{2,4}(?: |$)")


def id_columns(data: Encoded) -> list[str]:
    """Near-unique text, and whole numbers that are consecutive or named as ids. Never dates."""
    columns = zip(data.schema.columns, data.values.T, strict=True)
    return [column.name for column, cells in columns if _is_id(column, cells)]


def _is_id(column: Column, cells: Floats) -> bool:
    if column.kind not in ("category", "number", "long"):
        return False
    present = cells[~np.isnan(cells)]
    if len(present) < max(MIN_ROWS_TO_COUNT, len(cells) / 2):
        return False
    enough = _NEARLY_UNIQUE * len(present)
    if column.kind == "category":
        if len(column.levels) < enough or all(_DATE.match(str(x)) for x in column.levels[:100]):
            return False
        is_compact = True
    else:
        low, high = column.decode(present.min()), column.decode(present.max())
        span = high - low + 1  # type: ignore[operator]
        if span < enough or (column.kind == "number" and (present != np.floor(present)).any()):
            return False
        is_compact = span <= len(present) / (1 - _MAX_SKIPPED)
    meaning, is_long = meaning_of(column.name), len(present) >= MIN_ROWS_TO_SPOT_IDS
    if meaning == "id" or (meaning == "counter" and is_compact):
        is_likely = True
    else:
        is_likely = is_long and is_compact and (meaning != "measure" or column.kind == "category")
    return is_likely and len(np.unique(present)) >= enough


def possible_ids(data: Encoded) -> list[str]:
    """Whole numbers that never repeat, though chance would make them, or that lead and rise."""
    found = []
    for position, (column, cells) in enumerate(
        zip(data.schema.columns, data.values.T, strict=True)
    ):
        if column.kind != "number" or len(cells) < MIN_ROWS_TO_SPOT_IDS or cells[0] % 1 > 0:
            continue
        head = cells[:MIN_ROWS_TO_SPOT_IDS]  # It spares most columns the sort.
        if (head % 1 > 0).any() or len(set(head.tolist())) < len(head):
            continue
        present = cells[~np.isnan(cells)]
        steps = np.diff(np.sort(present))
        if len(present) < len(cells) / 2 or not steps.all() or (present % 1).any():
            continue
        meaning = meaning_of(column.name)
        leads = position == 0 and meaning != "step" and (np.diff(present) > 0).all()
        is_crowded = np.count_nonzero(steps == 1) >= _NEIGHBOURS_WITHOUT_A_TIE
        if meaning != "measure" and (leads or is_crowded or meaning == "counter"):
            found.append(column.name)
    return found


def possible_id_notice(names: list[str]) -> Notice | None:
    if not names:
        return None
    text = (
        f"Column {listed(names)} holds a different whole number in every row, as an id does. If it "
        "is one, what a model learns from it will not hold for new rows, so leave it out"
    )
    return Notice("possible-id", Message(text, " with ", Option("drop", names[:5]), "."))
