"""Spelling a sheet's stored numbers, dates, times and errors as a CSV export would."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from types import NoneType
from typing import Any

import polars as pl
from python_calamine import CalamineSheet, CellError

from sapwood.base.notices import Notice, listed
from sapwood.reading.columns.numbers import AMBIGUOUS_MARK
from sapwood.reading.formats.workbook_parts import WorkbookParts
from sapwood.reading.raw_table import CellBlock

# An ods sheet's durations come as they are stored, such as PT34H00M00S.
_ODS_DURATION = re.compile(r"(-?)PT(\d{1,7})H(\d\d)M(\d\d(?:\.\d+)?)S")
# A duration that is formatted as a time of day comes as a date this soon after day zero.
_LONGEST_CLOCK = timedelta(days=60)


def sheet_text(
    sheet: CalamineSheet, parts: WorkbookParts, edition: int, notices: list[Notice]
) -> tuple[CellBlock, set[str]]:
    """The cells in columns "0", "1" and so on, and the columns in which `1.234` is a number."""
    top, left = sheet.start or (0, 0)
    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    day_numbers = None
    texts, with_points, empty = [], set(), pl.Series(dtype=pl.String).clear(len(rows))
    errors: list[tuple[int, int, str]] = []
    lost: list[int] = []
    cells: Sequence[Any]
    for position, cells in enumerate(zip(*rows, strict=True)):
        kinds = set(map(type, cells))
        if kinds == {NoneType}:  # A stray cell far to the right brings thousands of these.
            texts.append(empty.alias(str(position)))
            continue
        if CellError in kinds:
            found = ((at, cell.value) for at, cell in enumerate(cells) if type(cell) is CellError)
            errors += [(top + at, left + position, word) for at, word in found if word != "#N/A"]
        if parts.is_ods:
            cells = [_ods_duration(cell) if type(cell) is str else cell for cell in cells]
        elif time in kinds and (day_numbers := day_numbers or parts.day_numbers(sheet.name)):
            stored = (row[position] for row in day_numbers)
            cells = [
                _before_day_zero(*pair, parts.day_zero) for pair in zip(cells, stored, strict=True)
            ]
        elif time in kinds and _may_have_lost_days(cells):
            lost.append(left + position)
        if kinds & {time, timedelta, datetime}:
            cells = (_with_durations if edition >= 2 else _with_dates)(cells, parts.day_zero)
        numbers = _number_text(cells)
        if numbers.str.contains(AMBIGUOUS_MARK).any():
            with_points.add(str(position))
        others = [
            cell if type(cell) is str else _SPELLINGS.get(type(cell), _nothing)(cell)
            for cell in cells
        ]
        texts.append(numbers.fill_null(pl.Series(others, dtype=pl.String)).alias(str(position)))
    if errors:
        notices.append(_error_notice(errors))
    if lost:
        notices.append(_lost_days_notice(lost))
    return CellBlock.numbered(pl.DataFrame(texts), top + 1), with_points


def _number_text(cells: Sequence[Any]) -> pl.Series:
    numbers = pl.Series([cell if type(cell) is float else None for cell in cells], dtype=pl.Float64)
    whole = numbers.cast(pl.Int128, strict=False).cast(pl.String)
    is_whole = ((numbers == numbers.floor()) & whole.is_not_null()).fill_null(False)
    return whole.zip_with(is_whole, numbers.cast(pl.String))


def _ods_duration(cell: str) -> str | timedelta:
    if not (match := _ODS_DURATION.fullmatch(cell)):
        return cell
    sign, hours, minutes, seconds = match.groups()
    length = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return -length if sign else length


def _before_day_zero(cell: Any, days: Any, day_zero: datetime) -> Any:
    """The library keeps only the time of day of a negative time, or of a date before 1900."""
    if type(cell) is not time or type(days) not in (int, float) or days >= 0:
        return cell
    length = timedelta(milliseconds=round(days * 86_400_000))
    return length if days > -1 else day_zero + length


def _may_have_lost_days(cells: Sequence[Any]) -> bool:
    """Whether times of day are all that is left of early dates: all midnight, or among dates."""
    clocks = {cell for cell in cells if type(cell) in (time, timedelta)}
    return clocks == {time()} or any(isinstance(cell, date) and cell.year > 1904 for cell in cells)


def _with_durations(cells: Sequence[Any], day_zero: datetime) -> Sequence[Any]:
    """Make durations of a column's dates, if all of them are clocks that ran past midnight."""
    lengths = {}
    for cell in cells:
        if isinstance(cell, date):
            moment = cell if type(cell) is datetime else datetime.combine(cell, time())
            lengths[cell] = moment.replace(tzinfo=None) - day_zero
            if abs(lengths[cell]) > _LONGEST_CLOCK:
                return cells
    return [lengths[cell] if isinstance(cell, date) else cell for cell in cells]


def _with_dates(cells: Sequence[Any], day_zero: datetime) -> Sequence[Any]:
    """The first edition took a duration for a date, and kept only the time of one in 1899."""

    def convert(cell: Any) -> Any:
        if type(cell) not in (time, timedelta):
            return cell
        moment = datetime.combine(day_zero, cell) if type(cell) is time else day_zero + cell
        return moment.time() if moment.year < 1900 else moment

    return [*map(convert, cells)]


def _moment_text(moment: datetime) -> str:
    text = moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds")
    return text.removesuffix(" 00:00:00")


def _duration_text(length: timedelta) -> str:
    seconds, milliseconds = divmod(round(abs(length) / timedelta(milliseconds=1)), 1_000)
    clock = f"{seconds // 3_600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (length < timedelta()) + clock + f".{milliseconds:03}" * bool(milliseconds)


def _nothing(cell: Any) -> None:
    return None


_SPELLINGS: dict[type, Any] = {
    int: str,
    bool: lambda cell: str(cell).lower(),
    date: date.isoformat,
    datetime: _moment_text,
    time: lambda cell: cell.isoformat("milliseconds" if cell.microsecond else "seconds"),
    timedelta: _duration_text,
}


def _error_notice(errors: list[tuple[int, int, str]]) -> Notice:
    row, column, word = min(errors)
    message = (
        f"{len(errors):,} cell(s) hold a formula's error, first {word!r} on row {row + 1}, column "
        f"{_letters(column)}. They were read as missing. Mend the formulas, or clear the cells."
    )
    return Notice("error-cells", message)


def _lost_days_notice(columns: list[int]) -> Notice:
    message = (
        f"Column {listed([*map(_letters, columns)])} of the sheet has times of day that may be "
        "dates before 1900, whose days cannot be read from this kind of workbook. If they are, "
        "save it as xlsx or ods."
    )
    return Notice("early-dates", message)


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
