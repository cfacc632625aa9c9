"""Choosing a column's type from its cells."""

import re

import polars as pl

from sapwood.base.notices import Message, Option
from sapwood.reading.columns import clock, parsing
from sapwood.reading.columns.centuries import PACKED_DATE, date_tokens, read_dates
from sapwood.reading.columns.dates import dates_if_possible, parse_datetimes
from sapwood.reading.columns.gap_words import note_code_among_gaps
from sapwood.reading.columns.levels import note_case_variants, read_categories
from sapwood.reading.columns.numbers import SYMBOL_UNIT, has_leading_zeros, integers_if_possible
from sapwood.reading.columns.text_column import TextColumn
from sapwood.reading.columns.twin_numbers import are_twin_codes

_PROBE_TOKENS = 500
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|timestamp)(?![a-z])|日期")


def infer_values(column: TextColumn) -> pl.Series:
    """Keep a type that the file stores. Type text as booleans, numbers, dates or categories."""
    stored, file_dtype = column.stored, column.context.block.cells[column.name].dtype
    if isinstance(file_dtype, pl.Enum):
        missing = stored.is_in(column.missing_words).fill_null(False)
        return stored.set(missing, None).cast(file_dtype)
    if file_dtype == pl.Categorical:
        return read_categories(column)
    if (seconds := clock.stored_seconds(column)) is not None:
        return integers_if_possible(parsing.mask_missing_numbers(column, seconds))
    if stored.dtype == pl.String:
        return _infer_from_text(column)
    if stored.dtype.is_float():
        column.notation["decimal"] = "."
    return parsing.mask_missing_numbers(column, stored) if stored.dtype.is_numeric() else stored


def _infer_from_text(column: TextColumn) -> pl.Series:
    if column.own_words and column.labels.is_in(column.own_words).any():
        column.type_reason = "as asked"
        return read_categories(column)
    if (values := parsing.read_bare_numbers(column)) is not None:
        if _holds_codes(column, column.cells, values):
            return read_categories(column, as_codes=True)
        if _were_stored_as_text(column, values) or are_twin_codes(column, values):
            return read_categories(column)
        return _finish_numbers(column, values)
    if (values := parsing.read_iso_dates(column)) is not None:
        return dates_if_possible(values)
    if not column.tokens.count():
        return column.to_rows(column.tokens.cast(pl.Float64))
    if _probe(column, r"(?i)[0-9]|^(true|false)$"):
        for attempt in (parsing.read_booleans, _try_clock, _try_numbers, _try_dates):
            if (values := attempt(column)) is not None:
                return values
    note_case_variants(column)
    values = read_categories(column)
    note_code_among_gaps(column, values)
    return values


def _probe(column: TextColumn, pattern: str) -> bool:
    """Whether an early token matches. Names and free text need not be parsed to the end."""
    return column.tokens.head(_PROBE_TOKENS).str.contains(pattern).any()


def _holds_codes(column: TextColumn, text: pl.Series, values: pl.Series) -> bool:
    """Whether the digits are identifiers: with leading zeros, or too long for an integer."""
    largest = values.max()
    overflows = isinstance(largest, float) and largest >= 2.0**63
    if has_leading_zeros(text):
        column.type_reason = "codes with leading zeros"
    elif overflows and text.str.contains(r"^[0-9]{19,}$").any():
        column.type_reason = "codes of over 18 digits"
    return bool(column.type_reason)


def _were_stored_as_text(column: TextColumn, values: pl.Series) -> bool:
    """Whether digits are text by choice. A word such as `?` among them would have forced it."""
    context = column.context
    if context.options.edition < 2 or not context.stores_numbers or not values.count():
        return False
    cells = context.block.cells[column.name]
    if cells.dtype != pl.String or not cells.str.contains(r"^[0-9]+$").all():
        return False
    column.type_reason = "digits stored as text"
    column.note(
        "digits-as-text",
        "has digits that the file stores as text, so they were read as categories. If they are ",
        Message("amounts, use ", column.option("numeric"), "; "),
        Message(column.option("categorical"), " confirms."),
    )
    return True


def _try_clock(column: TextColumn) -> pl.Series | None:
    if column.context.options.edition < 2 or (seconds := clock.clock_seconds(column)) is None:
        return None
    remedy = Message("To read the times, use ", column.option("numeric"), ".")
    if not _mostly_parsed(column, seconds, "times", remedy):
        return None
    clock.record_clock(column)
    values = parsing.to_rows_with_notice(column, seconds, "times", _unparsed_remedy(column))
    return integers_if_possible(values)


def _try_numbers(column: TextColumn) -> pl.Series | None:
    if not _probe(column, r"^[A-Z]{0,3}[\W元]{0,4}[0-9]"):
        return None
    candidates = parsing.candidate_numbers(column, any_unit=False)
    parsed = candidates["."].fill_null(candidates[","])
    if not parsed.count():
        return None
    if _holds_codes(column, column.tokens, parsed):
        return read_categories(column, as_codes=not column.unparsed(parsed).any())
    numeric = column.option("numeric")
    remedy = Message("To read the numbers, use ", numeric, ".")
    if not _mostly_parsed(column, parsed, "numbers", remedy):
        return None
    values = parsing.read_numbers(column, candidates, _unparsed_remedy(column))
    if (has_word := ~candidates["unit"].str.contains(SYMBOL_UNIT)).any():
        column.note(
            "unit-in-cells",
            f"has {column.cite_first(has_word)}. It was read as numbers with a unit. ",
            Message("Confirm it with ", numeric, ", or use ", column.option("categorical"), "."),
        )
    return _finish_numbers(column, values)


def _finish_numbers(column: TextColumn, values: pl.Series) -> pl.Series:
    values = parsing.mask_missing_numbers(column, values)
    if not values.count():
        return values.cast(pl.Float64)
    if _DATE_NAME.search(column.name) and values.is_between(20_000, 60_000).all():
        row = values.is_not_null().arg_true()[0]
        column.note(
            "date-serial",
            f"has {values[row]} on {column.locate(row)}, which looks like a spreadsheet's day "
            "number. It was read as a number. Format the column as dates and save it again to see "
            "dates in the rules.",
        )
    return integers_if_possible(values)


def _try_dates(column: TextColumn) -> pl.Series | None:
    if not _probe(column, r"[0-9][-/.年, ]|^\w{3,9}[- ][12][0-9]{3}$|" + PACKED_DATE):
        return None
    dates = parse_datetimes(date_tokens(column))
    year_first = column.context.options.date_order == "ymd"
    parsed = dates["ymd"] if year_first else dates["dmy"].fill_null(dates["mdy"])
    if not parsed.count() or not _mostly_parsed(column, parsed, "dates", "Mend them to get dates."):
        return None
    values = read_dates(column, dates, is_training=True)
    values = parsing.to_rows_with_notice(column, values, "dates", _unparsed_remedy(column))
    return dates_if_possible(values)


def _unparsed_remedy(column: TextColumn) -> Message:
    missing, categorical = Option("missing"), column.option("categorical")
    return Message("Mend them, confirm each with ", missing, ", or use ", categorical, ".")


def _mostly_parsed(column: TextColumn, values: pl.Series, noun: str, remedy: str) -> bool:
    """Whether the unparsed cells are few enough to be mistakes. If not, the column is text."""
    unparsed = column.unparsed(values)
    if not unparsed.any():
        return True
    good_rows, bad_rows = column.count_rows(values.is_not_null()), column.count_rows(unparsed)
    good_tokens, bad_tokens = values.count(), unparsed.sum()
    is_scale = good_tokens <= 10 and bad_rows > 3  # Such as 0, 1, 2, 3+.
    accepted = not is_scale and (
        good_rows >= 4 * bad_rows
        or (bad_rows <= 3 and good_tokens > bad_tokens and good_rows > bad_rows)
        or (good_tokens > 20 and bad_tokens <= 5)
    )
    if not accepted and good_rows >= bad_rows:
        column.note(
            "mixed-column",
            f"is mostly {noun}, but {column.describe_unparsed(unparsed, noun)}. It was read as "
            "categories. ",
            Message(remedy, " To confirm it, use ", column.option("categorical"), "."),
        )
    return accepted
