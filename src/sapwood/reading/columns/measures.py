"""Reading a column of text as numbers, dates or truth values, and saying what would not fit."""

import math
import re

import polars as pl

from sapwood.base.notices import listed
from sapwood.reading.columns.conventions import Conventions
from sapwood.reading.columns.dates import numbered_moments, spelled_moments
from sapwood.reading.columns.numbers import EITHER_WAY, INFINITY, SIGN_UNIT, spelled_numbers
from sapwood.reading.columns.wording import Wording
from sapwood.reading.tidy import PLAIN_GAPS, shortened

TRUTH = {"true": True, "false": False}
_PROBE_ROWS = 200


def plain_numbers(column: Wording, conventions: Conventions) -> pl.Series | None:
    """The fast way, for bare numbers and gaps."""
    cells, first = column.cells, column.cells[0]
    for mark in ".," if conventions.allows_commas else ".":
        for dtype in (pl.Int64, pl.Float64) if mark == "." else (pl.Float64,):
            if first and dtype == pl.Int64 and "." in first[1:]:
                continue
            if (
                len(cells) > 10 * _PROBE_ROWS
                and _cast(column, cells.slice(0, _PROBE_ROWS), mark, dtype) is None
            ):
                continue
            values = _cast(column, cells, mark, dtype)
            if values is None:
                continue
            return values if dtype == pl.Int64 or _mark_is_sure(column, mark, conventions) else None
    return None


def _mark_is_sure(column: Wording, mark: str, conventions: Conventions) -> bool:
    first = column.cells[0] or ""
    if mark in first[1:-1] and not re.match(EITHER_WAY, first):
        column.facts["decimal"] = mark
        return True
    marked = rf"[0-9][{mark}]|[{mark}][0-9]"
    for cells in (column.cells.slice(0, _PROBE_ROWS), column.cells):
        has_mark = cells.str.contains(marked)
        shown = (has_mark & ~cells.str.contains(EITHER_WAY)).any()
        if shown or (mark == "." and has_mark.any() and conventions.is_plain(column)):
            column.facts["decimal"] = mark
            return True
    return not has_mark.any()


def _cast(
    column: Wording, cells: pl.Series, mark: str, dtype: type[pl.DataType]
) -> pl.Series | None:
    if mark == "," and cells.str.contains(".", literal=True).any():
        return None
    text = cells if mark == "." else cells.str.replace(",", ".", literal=True)
    values = text.cast(dtype, strict=False)
    if values.null_count() > cells.null_count():
        words = cells.filter(values.is_null()).drop_nulls().unique()
        if not (words.is_in(column.missing) | words.str.to_lowercase().is_in(PLAIN_GAPS)).all():
            return None
    return values


def read_numbers(column: Wording, numbers: pl.DataFrame, conventions: Conventions) -> pl.Series:
    """One value for each spelling. `numbers` is `candidate_numbers` of the column."""
    values = numbers[conventions.decimal_mark(column, numbers)]
    units = numbers["unit"].filter(values.is_not_null())
    found = units.drop_nulls().unique(maintain_order=True).to_list()
    before = column.facts.get("unit")
    # Bare numbers beside dollars are dollars, but beside percentages they may be fractions.
    if len(found) > 1 or (found == ["%"] and (values.filter(numbers["unit"].is_null()) != 0).any()):
        other = numbers["unit"].ne_missing(found[0]) & values.is_not_null()
        column.note(
            "mixed-units",
            f"has {column.first(numbers['unit'] == found[0])} and {column.first(other)}. The "
            "numbers were read as written, and not converted. Give them all one unit.",
        )
    elif found and before not in (None, found[0]) and (before or found == ["%"]):
        column.note(
            "mixed-units",
            f"has {column.first(numbers['unit'] == found[0])}, but its unit was "
            f"{before or 'not written'} in training. It was read as written. Check its scale.",
        )
    if found:
        column.facts.setdefault("unit", found[0])
    return values


def candidate_numbers(column: Wording, any_unit: bool) -> pl.DataFrame:
    """`spelled_numbers`, less the cells whose letters are more likely a name than a unit."""
    numbers = spelled_numbers(column.text)
    units = numbers["unit"].drop_nulls()
    named = units.filter(~units.str.contains(SIGN_UNIT))
    # 5A and 6A are classes. A unit stands beside most values, and they are many or have decimals.
    is_unit = named.n_unique() == 1 and (
        any_unit
        or (
            2 * len(named) > numbers.height
            and (len(named) > 12 or (numbers["."].fill_null(0.5) % 1 != 0).mean() > 0.5)  # type: ignore[operator]
        )
    )
    unit = pl.col("unit")
    keep = pl.lit(is_unit) | unit.is_null() | unit.str.contains(SIGN_UNIT)
    endless = column.text.str.contains(INFINITY).fill_null(False)
    return numbers.select(
        *(
            pl.when(endless).then(float("inf")).when(keep).then(pl.col(mark)).alias(mark)
            for mark in ".,"
        ),
        pl.when(keep).then(unit),
    )


def _all_finite(values: pl.Series) -> bool:
    return math.isfinite(values.sum())  # A sum that overflows only costs a closer look.


def finite(column: Wording, values: pl.Series) -> pl.Series:
    """Turn NaN, infinities and the user's codes for a gap into gaps. One value for each row."""
    if column.missing_numbers:
        coded = values.cast(pl.Float64).is_in(column.missing_numbers).fill_null(False)
        values = values.set(coded, None)
    if not values.dtype.is_float() or _all_finite(values):
        return values
    endless = values.is_infinite().fill_null(False)
    if endless.any() and float("inf") not in column.missing_numbers:
        column.note(
            "infinite-value",
            f"has an infinite value on {column.place(endless.arg_true()[0])} ({endless.sum():,} in "
            "all). Infinity was read as missing. Put a number there, or confirm it with --missing "
            "inf.",
        )
    return values.set(~values.is_finite().fill_null(True), None)


def read_moments(
    column: Wording, conventions: Conventions, moments: pl.DataFrame | None = None
) -> pl.Series:
    """One moment for each spelling. Without `moments`, the column is known to hold dates."""
    known = moments is None
    moments = spelled_moments(column.text) if moments is None else moments
    values = moments[conventions.date_order(column, moments)]
    if known:
        return values.fill_null(numbered_moments(column.text))
    short = moments["short_year"].fill_null(False) & values.is_not_null()
    if short.any():
        column.note(
            "two-digit-year",
            f"has {column.first(short)}, read as {values.filter(short)[0]:%Y-%m-%d}. Years of two "
            "digits fall in 1969 to 2068, and stand last unless you give --date-order ymd. "
            "Write them in full if that is wrong.",
        )
    return values


def read_truth(column: Wording, spellings: dict[str, bool]) -> pl.Series:
    text = column.text.str.to_lowercase()
    return text.replace_strict(spellings, default=None, return_dtype=pl.Boolean)


def unread(column: Wording, values: pl.Series) -> pl.Series:
    """Which spellings gave no value, though they are no gaps."""
    return values.is_null() & column.text.is_not_null()


def describe_unread(column: Wording, mask: pl.Series, noun: str) -> str:
    others = [shortened(word) for word in column.words.filter(mask).slice(1, 3)]
    more = f", and also {listed(others)}" if others else ""
    return f"has {column.count(mask):,} cell(s) that are not {noun}: {column.first(mask)}{more}"


def spread_noting_words(column: Wording, values: pl.Series, noun: str, remedy: str) -> pl.Series:
    if (mask := unread(column, values)).any():
        column.note(
            "unreadable-cells",
            f"{describe_unread(column, mask, noun)}. They were read as missing. {remedy}",
        )
    return column.spread(values)
