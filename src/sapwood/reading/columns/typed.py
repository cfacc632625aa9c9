"""Deciding what a column holds, and saying so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sapwood.base.notices import InputError, listed
from sapwood.reading.columns import measures
from sapwood.reading.columns.conventions import ORDER_NAMES, Conventions
from sapwood.reading.columns.dates import MOMENT, dates_if_possible, iso_moments, spelled_moments
from sapwood.reading.columns.levels import categories, match_levels, note_case_twins
from sapwood.reading.columns.numbers import SIGN_UNIT, has_leading_zeros, whole_if_possible
from sapwood.reading.columns.wording import Wording
from sapwood.reading.tidy import tidy

_PROBE_SPELLINGS = 500
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|timestamp)(?![a-z])|日期")


@dataclass(frozen=True, slots=True)
class ColumnType:
    name: str
    kind: str  # number, boolean, date, datetime, ordered or category
    detail: str
    missing: int


def column_type(values: pl.Series, column: Wording) -> ColumnType:
    dtype, facts, details = values.dtype, column.facts, []
    if isinstance(dtype, pl.Enum):
        kind = "ordered"
        details.append(in_order(dtype.categories.to_list()))
    elif dtype == pl.String:
        kind = "category"
        distinct = values if "reason" in facts else column.words  # Codes may have been respelled.
        details.append(f"{distinct.n_unique() - distinct.has_nulls():,} level(s)")
    elif dtype.is_temporal():
        kind = "date" if dtype == pl.Date else "datetime"
        details.append(ORDER_NAMES.get(facts.get("date_order", ""), ""))
    elif dtype == pl.Boolean:
        kind = "boolean"
    else:
        kind = "number"
        details.append("decimal comma" if facts.get("decimal") == "," else "")
        details.append(f"in {facts['unit']}" if facts.get("unit") else "")
    detail = ", ".join(filter(None, [*details, facts.get("reason")]))
    return ColumnType(values.name, kind, detail, values.null_count())


def in_order(levels: Sequence[str]) -> str:
    return " < ".join(levels if len(levels) < 8 else [*levels[:5], "…", levels[-1]])


def plain_cells(cells: pl.Series) -> pl.Series:
    """A Parquet column in one of the types that a text file gives."""
    dtype = cells.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"Column {cells.name!r} holds {dtype.base_type()} values, which are no numbers, dates "
            "or text. Leave it out with --drop."
        )
    if isinstance(dtype, pl.Datetime):
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(MOMENT)
    if dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if (
        dtype.is_integer()
        and (whole := cells.cast(pl.Int64, strict=False)).count() == cells.count()
    ):
        return whole
    if dtype.is_float():
        return cells.cast(pl.Float64).fill_nan(None)
    return cells if dtype in (pl.Boolean, pl.Date) else cells.cast(pl.String)


def infer(column: Wording, conventions: Conventions) -> pl.Series:
    """Type a column by its cells."""
    if column.cells.dtype != pl.String:
        cells = column.cells
        if cells.dtype.is_float():
            column.facts["decimal"] = "."
        return measures.finite(column, cells) if cells.dtype.is_numeric() else cells
    values = measures.plain_numbers(column, conventions)
    if values is not None:
        if _is_code(column, column.cells, values):
            return categories(column, as_codes=True)
        return _finished_numbers(column, values)
    if not column.missing and (moments := iso_moments(column.cells)) is not None:
        return dates_if_possible(moments)
    if column.text.count() == 0:
        return column.spread(column.text.cast(pl.Float64))
    # Names and free text need not be searched to the end for numbers and dates.
    if column.text.head(_PROBE_SPELLINGS).str.contains(r"(?i)[0-9]|^(true|false)$").any():
        for attempt in (_as_truth, _as_numbers, _as_moments):
            if (values := attempt(column, conventions)) is not None:
                return values
    note_case_twins(column)
    return categories(column)


def _is_code(column: Wording, text: pl.Series, values: pl.Series) -> bool:
    """Whether the digits are names: with leading zeros, or too long for an integer."""
    if has_leading_zeros(text):
        column.facts["reason"] = "codes with leading zeros"
    elif _has_long_digits(text, values):
        column.facts["reason"] = "codes of over 18 digits"
    return "reason" in column.facts


def _has_long_digits(text: pl.Series, values: pl.Series) -> bool:
    largest = values.max()
    return (
        isinstance(largest, float)
        and largest >= 2.0**63
        and text.str.contains(r"^[0-9]{19,}$").any()
    )


def _finished_numbers(column: Wording, values: pl.Series) -> pl.Series:
    values = measures.finite(column, values)
    if not values.count():
        return values.cast(pl.Float64)
    if _DATE_NAME.search(column.name) and values.is_between(20_000, 60_000).all():
        column.note(
            "date-serial",
            f"has {values.drop_nulls()[0]} on {column.place(values.is_not_null().arg_true()[0])}, "
            "which looks like a spreadsheet's day number. It was read as a number. Format the "
            "column as dates and save it again to see dates in the rules.",
        )
    return whole_if_possible(values) if values.dtype.is_float() else values


def _as_truth(column: Wording, conventions: Conventions) -> pl.Series | None:
    values = measures.read_truth(column, measures.TRUTH)
    return None if measures.unread(column, values).any() else column.spread(values)


def _as_numbers(column: Wording, conventions: Conventions) -> pl.Series | None:
    if not column.text.head(_PROBE_SPELLINGS).str.contains(r"^[A-Z]{0,3}[\W元]{0,4}[0-9]").any():
        return None
    numbers = measures.candidate_numbers(column, any_unit=False)
    either = numbers["."].fill_null(numbers[","])
    if not either.count():
        return None
    if _is_code(column, column.text, either):
        return categories(column, as_codes=not measures.unread(column, either).any())
    if not _mostly_read(
        column, either, "numbers", f"To read the numbers, use {column.flag('--numeric')}."
    ):
        return None
    values = _spread_numbers(column, numbers, conventions, _remedy(column))
    if (worded := ~numbers["unit"].str.contains(SIGN_UNIT)).any():
        column.note(
            "unit-in-cells",
            f"has {column.first(worded)}. It was read as numbers with a unit. Confirm it with "
            f"{column.flag('--numeric')}, or use {column.flag('--categorical')}.",
        )
    return _finished_numbers(column, values)


def _spread_numbers(
    column: Wording, numbers: pl.DataFrame, conventions: Conventions, remedy: str
) -> pl.Series:
    values = measures.read_numbers(column, numbers, conventions)
    exact = column.text.cast(pl.Int64, strict=False)  # Past 2**53, floats would round them.
    values = exact if exact.count() == values.count() else values
    return measures.spread_noting_words(column, values, "numbers", remedy)


def _as_moments(column: Wording, conventions: Conventions) -> pl.Series | None:
    if (
        not column.text.head(_PROBE_SPELLINGS)
        .str.contains(r"[0-9][-/.年, ]|^\w{3,9}[- ][12][0-9]{3}$")
        .any()
    ):
        return None
    moments = spelled_moments(column.text)
    either = moments["dmy"].fill_null(moments["mdy"])
    if conventions.year_first:
        either = moments["ymd"]
    if not either.count() or not _mostly_read(column, either, "dates", "Mend them to get dates."):
        return None
    values = measures.read_moments(column, conventions, moments)
    return dates_if_possible(measures.spread_noting_words(column, values, "dates", _remedy(column)))


def _remedy(column: Wording) -> str:
    return f"Mend them, confirm each with --missing WORD, or use {column.flag('--categorical')}."


def _mostly_read(column: Wording, values: pl.Series, noun: str, remedy: str) -> bool:
    """Whether the words among the values are strays. If they are many, the column is text."""
    words = measures.unread(column, values)
    if not words.any():
        return True
    n_words, n_read = column.count(words), column.count(values.is_not_null())
    if values.count() <= 10 and n_words > 3:
        strays = False  # A scale such as 0, 1, 2, 3+.
    else:
        few = n_read >= 4 * n_words or (
            n_words <= 3 and values.count() > words.sum() and n_read > n_words
        )
        strays = few or (values.count() > 20 and words.sum() <= 5)
    if not strays and n_read >= n_words:
        column.note(
            "mixed-column",
            f"is mostly {noun}, but {measures.describe_unread(column, words, noun)}. It was read "
            f"as categories. {remedy} To confirm it, use {column.flag('--categorical')}.",
        )
    return strays


def as_numbers(column: Wording, conventions: Conventions, remedy: str) -> pl.Series:
    """Read a column that is known to hold numbers. Other cells become gaps, with a notice."""
    if column.cells.dtype.is_numeric():
        return measures.finite(column, column.cells)
    column.cells = column.cells.cast(pl.String)
    values = measures.plain_numbers(column, conventions)
    if values is None:
        if (truth := _as_truth(column, conventions)) is not None:
            return truth.cast(pl.Int64 if truth.count() else pl.Float64)
        numbers = measures.candidate_numbers(column, any_unit=True)
        values = _spread_numbers(column, numbers, conventions, remedy)
    values = measures.finite(column, values)
    return whole_if_possible(values) if values.dtype.is_float() else values


def as_ordered(column: Wording, order: Sequence[object]) -> pl.Series:
    """Read categories in the given order, or in the order of their numbers."""
    levels = tidy(pl.Series([str(level) for level in order], dtype=pl.String)).to_list()
    if len(set(levels)) < len(levels):
        raise InputError(f"{column.flag('--ordered')} names a level twice. Name each once.")
    usage = f"List every level from lowest to highest, as in {column.flag('--ordered')}=low,high"
    if not levels:
        found = categories(column, as_codes=True).drop_nulls().unique()
        sizes = found.cast(pl.Float64, strict=False)
        if sizes.has_nulls():
            raise InputError(f"Column {column.name!r} has {listed(sorted(found))}. {usage}.")
        levels = [level for _, level in sorted(zip(sizes, found, strict=True))]
    values = match_levels(column, levels)
    if (unknown := values.is_null()).any():
        raise InputError(
            f"Column {column.name!r} has {column.first(unknown)}, which is not among "
            f"{listed(levels, 12)}. {usage}, or make it a gap with --missing."
        )
    return column.spread(values).cast(pl.Enum(levels))
