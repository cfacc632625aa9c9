"""Placing years of two digits, by the column's own years and never by today's date."""

import re

import polars as pl

from sapwood.base.notices import Message, Option
from sapwood.reading.columns.conventions import choose_date_order
from sapwood.reading.columns.dates import USUAL_CENTURY, parse_datetimes
from sapwood.reading.columns.text_column import TextColumn

_BIRTH = re.compile(r"(?i)birth|(?<![a-z])(dob|born|bday)|geburt|naissance|nacim|nascim|出生|生日")
_FUTURE = re.compile(r"(?i)expir|matur|(?<![a-z])(due|until)|到期")
PACKED_DATE = r"^([0-9]{1,2})([A-Za-z]{3})([0-9]{4}|[0-9]{2})"
_CLEAR_BREAK = 10  # So many years without a date part the earliest from the latest.


def date_tokens(column: TextColumn) -> pl.Series:
    """The tokens, with SAS's and Stata's `23MAY62` and `23may1962:08:30:00` spaced out."""
    if column.context.options.edition < 2:
        return column.tokens
    spaced = column.tokens.str.replace(PACKED_DATE + "[: ]", "$1 $2 $3 ")
    return spaced.str.replace(PACKED_DATE + "$", "$1 $2 $3")


def read_dates(column: TextColumn, dates: pl.DataFrame, *, is_training: bool) -> pl.Series:
    """Each token's datetime. `dates` is what `parse_datetimes` gives for them."""
    order = choose_date_order(column, dates)
    short = dates["short_year"].fill_null(False) & dates[order].is_not_null()
    asked = column.context.centuries[column.name]
    if asked:
        column.notation["century"] = asked[-1]
    if not short.any():
        return dates[order]
    is_settled = "century" in column.notation
    is_current = column.context.options.edition >= 2
    if is_training and is_current and not is_settled:
        years = dates[order].filter(short).dt.year().unique().to_list()
        column.notation["century"] = str(_suitable_century(column.name, years))
    start = int(column.notation.get("century", USUAL_CENTURY))
    placed = dates if start == USUAL_CENTURY else parse_datetimes(date_tokens(column), start)
    values = placed[order]
    if not is_settled and (is_training or is_current):
        _note_century(column, values, short & values.is_not_null(), start)
    return values


def _suitable_century(name: str, years: list[int]) -> int:
    """The first of the hundred years that have the column's own in their middle.

    Years 35 to 80 are 1935 to 1980, and 95 to 05 are 1995 to 2005.
    """
    is_past = _BIRTH.search(name) or any(40 <= year % 100 < 90 for year in years)
    last = 2068 if _FUTURE.search(name) else 2029 if is_past else 2039
    placed = sorted({last - (last - year) % 100 for year in years})
    breaks = [(b - a, a) for a, b in zip(placed, [*placed[1:], placed[0] + 100], strict=True)]
    # Years that run on across the usual limit end where their longest break starts.
    length, latest = breaks[-1] if breaks[-1][0] > _CLEAR_BREAK else max(breaks)
    end = latest + (length - 1) // 2
    return (min(end, max(last, latest)) if _BIRTH.search(name) else end) - 99


def _note_century(column: TextColumn, values: pl.Series, short: pl.Series, start: int) -> None:
    if not short.any():
        return
    column.note(
        "two-digit-year",
        f"has {column.cite_first(short)}, read as {values.filter(short)[0]:%Y-%m-%d}. Its years of "
        f"two digits were placed in {start} to {start + 99}. Confirm it with ",
        Message(Option("century", start), ", or give another first year. If the year comes first "),
        Message("in these dates, use ", Option("date_order", "ymd"), "."),
    )
