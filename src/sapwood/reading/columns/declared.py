"""Typing a column by what its file declares: a measure, levels, value labels and missing codes."""

import re

import polars as pl

from sapwood.base.notices import Message, Option
from sapwood.reading.cell_text import shortened
from sapwood.reading.columns import parsing
from sapwood.reading.columns.conversion import RequestedType, convert_as_requested
from sapwood.reading.columns.inference import infer_values
from sapwood.reading.columns.levels import read_categories
from sapwood.reading.columns.numbers import integers_if_possible
from sapwood.reading.columns.text_column import TextColumn
from sapwood.reading.columns.value_labels import (
    codes_of,
    level_names,
    use_labels,
    without_declared_gaps,
)
from sapwood.reading.declaration import Declaration

# SPSS itself takes a column with more distinct numbers than this for a scale.
_MAX_PLAIN_LEVELS = 24
# With fewer of its values labelled, a column is a scale that has a few named points.
_MIN_LABELLED_SHARE = 0.75
_NO_ANSWER = re.compile(
    r"(?i)refus|missing|unknown|declined|inapplicable|\bdo(n.?t| not) know|\bno (answer|response)"
    r"|\bnot (appl|asked|answered|ascertained|stated|known|recorded|available|reported)"
    r"|prefer not|^(n/?a|dk|iap)$"
)


def read_declared(
    column: TextColumn, declared: Declaration, requested: RequestedType | None
) -> pl.Series:
    """The column's values. A type that the user asked for overrides the declared one."""
    stored = without_declared_gaps(column, column.stored, declared)
    column.stored = integers_if_possible(stored)
    column.missing_markers -= set(declared.levels)
    if declared.value_labels:
        return _read_labelled(column, declared, requested)
    if requested == [] and declared.levels:
        requested = list(declared.levels)
    if requested is not None:
        return convert_as_requested(column, requested)
    if declared.levels:
        column.order = declared.levels
        return read_categories(column)
    return _read_by_measure(column, declared)


def _read_by_measure(column: TextColumn, declared: Declaration) -> pl.Series:
    dtype = column.stored.dtype
    if dtype == pl.String and column.tokens.count() and column.tokens.str.contains(r"^\d+$").all():
        column.type_reason = "digits stored as text"
        return read_categories(column)
    values = infer_values(column)
    if dtype != pl.Int64 or declared.measure in (None, "scale"):
        return values
    levels = values.drop_nulls().unique().sort().cast(pl.String).to_list()
    is_many = len(levels) > _MAX_PLAIN_LEVELS
    if declared.measure == "ordinal":
        # As numbers they give the same splits, and a new value finds its place among them.
        return values if is_many or not levels else values.cast(pl.String).cast(pl.Enum(levels))
    column.type_reason, column.order = "declared nominal", tuple(levels)
    # A case number is rightly nominal.
    if is_many and not len(values) == len(levels) > (int(levels[-1]) - int(levels[0])) / 2:
        column.note(
            "declared-nominal",
            f"is declared nominal, so its {len(levels):,} different numbers were read as "
            "categories. If they are amounts, use ",
            Message(column.option("numeric"), "; ", column.option("categorical"), " confirms."),
        )
    return values.cast(pl.String)


def _read_labelled(
    column: TextColumn, declared: Declaration, requested: RequestedType | None
) -> pl.Series:
    present = codes_of(column.stored.drop_nulls().unique().sort()).to_list()
    labelled = {code: label for code, label in declared.value_labels.items() if code in present}
    is_text = column.stored.dtype == pl.String
    # One label alone names a special value, unless the column has no other.
    has_levels = is_text or len(labelled) >= _MIN_LABELLED_SHARE * len(present) > 0
    if declared.measure == "scale":
        has_levels = len(labelled) == len(present) > 0
    elif declared.measure is not None and labelled:
        has_levels = has_levels or len(present) <= _MAX_PLAIN_LEVELS
    if requested == "numeric":
        return convert_as_requested(column, requested)
    if requested is None and not has_levels:
        if not labelled:
            return _read_by_measure(column, declared)
        _note_labelled_gaps(column, labelled, _apart(present, labelled))
        first, label = next(iter(labelled.items()))
        more = f" and {len(labelled) - 1:,} more label(s)" * (len(labelled) > 1)
        column.type_reason = f"{first} is {shortened(label, 24)!r}{more}"
        return integers_if_possible(parsing.mask_missing_numbers(column, column.stored))

    names = level_names(declared, column.missing_words, present)
    use_labels(column, names)
    _note_shared_labels(column, labelled, names)
    column.order = tuple(names.values())
    if isinstance(requested, list):  # Its levels may be given by their codes.
        levels = [
            each if each in column.order else names.get(str(each), each) for each in requested
        ]
        return convert_as_requested(column, [*(levels or column.order)])
    is_ordered = declared.measure == "ordinal" or (declared.measure == "scale" and len(names) > 2)
    if is_ordered and requested is None:
        _note_labelled_gaps(column, labelled, set())
        return column.stored.cast(pl.Enum(column.order))
    return read_categories(column)


def _apart(present: list[str], labelled: dict[str, str]) -> set[str]:
    """The labelled codes that no run of neighbours joins to the plain values, as 99 beside 1..5."""
    plain = [float(code) for code in present if code not in labelled]
    low, high = min(plain), max(plain)
    for number in sorted(map(float, labelled), key=lambda number: max(low - number, number - high)):
        if low - 1 <= number <= high + 1:
            low, high = min(low, number), max(high, number)
    return {code for code in labelled if not low <= float(code) <= high}


def _note_labelled_gaps(column: TextColumn, labelled: dict[str, str], apart: set[str]) -> None:
    doubts = [code for code, label in labelled.items() if code in apart or _NO_ANSWER.search(label)]
    if doubts:
        cited = ", ".join(f"{code} ({shortened(labelled[code])!r})" for code in doubts[:5])
        column.note(
            "labelled-number",
            f"has {cited}, which the file does not declare missing, so it counts as a point on the "
            "scale. If it stands for a gap, use ",
            Option("missing", [f"{column.name}={code}" for code in doubts[:5]]),
            Message("; ", column.option("numeric"), " keeps it as a number."),
        )


def _note_shared_labels(
    column: TextColumn, labelled: dict[str, str], names: dict[str, str]
) -> None:
    if code := next((code for code, label in labelled.items() if names[code] != label), None):
        column.note(
            "shared-label",
            f"has more than one code that reads {shortened(labelled[code])!r}. They were kept "
            f"apart, under names such as {names[code]!r}. Recode them in the file to merge them.",
        )
