"""Telling a column that counts a file's rows from a dose or a year that happens to do so."""

import re
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sapwood.evaluation.id_names import meaning_of
from sapwood.evaluation.ids import MIN_ROWS_TO_COUNT, MIN_ROWS_TO_SPOT_IDS
from sapwood.workflow.dataset import Dataset

# What pandas' index is called once it has been saved as a column.
_INDEX = re.compile(r"index|level_0|Unnamed: 0(\.\d)?|column_1")
_BARE_COUNTER = re.compile(r"(?i)#|№|(no|nr|row)\.?")
_MOST_BLOCKS = 10


def row_number_verdict(
    column: pl.Series, dataset: Dataset, is_alone: bool
) -> Literal["sure", "possible"] | None:
    """A long count is a row number. A short one needs its name, or its place, to say so."""
    if not _counts_rows(column, dataset.lines):
        return None
    meaning = meaning_of(column.name)
    if meaning == "measure":
        return None
    if meaning in ("id", "counter") or len(column) >= MIN_ROWS_TO_SPOT_IDS:
        return "sure"
    # The first rows of the file may be sealed, or have no target.
    start = _numbers(column)[0] - np.searchsorted(dataset.table.lines, dataset.lines[0])
    if is_alone or start not in (0, 1):
        return None
    if column.dtype == pl.String:
        return "sure"
    # A numeric target is often tabulated against 1, 2, 3 of something. Classes seldom are.
    is_first = column.name == dataset.table.names[0]
    is_sure = is_first and meaning is None and dataset.roles.task == "classification"
    return "sure" if is_sure else "possible"


def is_restarted_count(column: pl.Series, dataset: Dataset) -> bool:
    """Whether a row number starts again, as it does in tables that were put end to end."""
    if not column.dtype.is_integer() or column.has_nulls() or len(column) < MIN_ROWS_TO_SPOT_IDS:
        return False
    is_index = bool(_INDEX.fullmatch(column.name))
    if column.name == "column_1" and not dataset.table.layout.header_line:
        return False  # No column has a name.
    if not (is_index or _BARE_COUNTER.fullmatch(column.name) or meaning_of(column.name) == "id"):
        return False
    n_distinct = column.n_unique()
    if n_distinct == len(column):
        return False
    is_unnamed = is_index and column.name != "index"
    if is_unnamed and 3 * n_distinct >= len(column) and (column < 2 * len(column)).all():
        return True  # The rows may have been shuffled since.
    n_blocks = 1 + np.count_nonzero(np.diff(column.to_numpy().astype(np.int64)) <= 0)
    return bool(n_blocks <= min(_MOST_BLOCKS, len(column) // _MOST_BLOCKS))


def _counts_rows(column: pl.Series, lines: NDArray[Any]) -> bool:
    """Whether it rises by 1 a row, or by 1 a line, which holds when rows are sealed or sampled."""
    if len(column) < MIN_ROWS_TO_COUNT or column.has_nulls():
        return False
    is_short_text = column.dtype == pl.String and len(column) < MIN_ROWS_TO_SPOT_IDS
    if not (column.dtype.is_numeric() or is_short_text):
        return False
    if is_short_text and column.str.replace(r"\d+$", "").n_unique() > 1:
        return False
    numbers = _numbers(column)
    steps = np.diff(numbers)
    return numbers[0] % 1 == 0 and bool((steps == 1).all() or (steps == np.diff(lines)).all())


def _numbers(column: pl.Series) -> NDArray[Any]:
    """Text such as `D7` counts as 7."""
    if column.dtype == pl.String:
        column = column.str.extract(r"(\d+)$").cast(pl.Float64, strict=False)
    return column.to_numpy()
