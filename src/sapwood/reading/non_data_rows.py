"""Rows that are not data: empty rows, units, totals, notes and repeated headers."""

import re
from collections.abc import Iterator

import polars as pl

from sapwood.base.notices import Notice, listed
from sapwood.reading.header import Record, figure_columns, looks_like_data
from sapwood.reading.sheets import CellBlock, Sheet, joined
from sapwood.reading.tidy import GAPS, blank_rows, is_figure, shortened

_CONTEXT_ROWS = 200
_LAST_ROWS = 6
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?totals?( \w+)?|sum|average|mean|totale|totaal|summe|gesamt\w*"
    r"|итого|всего|[合总總小共]\s*[计計]|平均值?|합계",
    re.IGNORECASE,
)


def data_rows(sheet: Sheet, *, keep_all: bool) -> Iterator[CellBlock]:
    """Yield a sheet's rows, and note the odd ones. They are left out unless `keep_all` is set."""
    if sheet.format == "parquet":
        yield from sheet.parts
        return
    fate = "It was kept" if keep_all else "It was left out"
    for rows, blank, first, last in _with_ends(sheet.parts):
        filled = rows.where(~blank)
        odd = [
            *(_units(filled) if first else ()),
            *_repeated_headers(filled),
            *(_closing_rows(filled) if last else ()),
        ]
        for code, what, record in odd:
            message = (
                f"{sheet.unit.capitalize()} {record.line} "
                f"({shortened(', '.join(record.filled))!r}) looks like {what}, not data. {fate}. "
                "Delete it from the file, or fill it in like the other rows."
            )
            sheet.notices.append(Notice(code, message))
        if keep_all and sheet.format == "workbook" and len(sheet.names) > 1:
            yield filled  # An empty row is a workbook's blank line.
        elif keep_all:
            yield _with_inner_blanks(sheet, rows, blank, last)
        else:
            lines = [record.line for _, _, record in odd]
            yield filled.where(~filled.lines.is_in(lines)) if odd else filled


def _with_ends(parts: Iterator[CellBlock]) -> Iterator[tuple[CellBlock, pl.Series, bool, bool]]:
    """Yield (rows, which are blank, first, last), with enough rows at each end to judge by."""
    held, first = next(parts), True
    blank = blank_rows(held.cells)
    for rows in parts:
        more = blank_rows(rows.cells)
        if min((~blank).sum(), (~more).sum()) < _CONTEXT_ROWS:
            held, blank = joined([held, rows]), pl.concat([blank, more])
            filled = (~blank).arg_true()
            if len(filled) < 2 * _CONTEXT_ROWS:
                continue
            cut = filled[-_CONTEXT_ROWS]
            held, blank, rows, more = held.part(0, cut), blank[:cut], held.part(cut), blank[cut:]
        yield held, blank, first, False
        held, blank, first = rows, more, False
    yield held, blank, first, True


def _with_inner_blanks(sheet: Sheet, rows: CellBlock, blank: pl.Series, last: bool) -> CellBlock:
    """Keep the empty rows above the last filled one, so that no row changes its place."""
    filled = (~blank).arg_true()
    end = filled[-1] + 1 if last and len(filled) else len(blank)
    if len(inner := rows.lines[:end].filter(blank[:end])):
        message = (
            f"{sheet.unit.capitalize()} {inner[0]} is an empty row. Empty rows keep their place, "
            "with every value missing. Delete them if they are not cases."
        )
        sheet.notices.append(Notice("empty-row", message))
    if end < len(blank) and len(sheet.names) > 1:
        message = (
            f"The rows from {sheet.unit} {rows.lines[end]} on are empty, and were left out. If "
            "they are cases, give each an id or another value."
        )
        sheet.notices.append(Notice("empty-last-rows", message))
    return rows.part(0, end)


def _units(rows: CellBlock) -> Iterator[tuple[str, str, Record]]:
    records = rows.part(0, _CONTEXT_ROWS).records()
    if len(records) < 2 or looks_like_data(records[0], records[1:]):
        return
    places = figure_columns(records[1:], rows.cells.width)
    if any(records[0].cell(place) not in GAPS for place in places):
        yield "units-row", "a row of units", records[0]


def _repeated_headers(rows: CellBlock) -> Iterator[tuple[str, str, Record]]:
    # In a narrow table, or under figures for names, such a row may well be data.
    names = rows.cells.columns
    if len(names) < 2 or pl.Float64 in rows.cells.dtypes or any(map(is_figure, names)):
        return
    for cells in rows.cells:
        rows = rows.where((rows.cells[cells.name] == cells.name).fill_null(False))
        if not len(rows.lines):
            return
    for record in rows.records():
        yield "repeated-header", "the header again", record


def _closing_rows(rows: CellBlock) -> Iterator[tuple[str, str, Record]]:
    """Totals and notes, from the last row up to the first that is neither."""
    records = rows.part(-_CONTEXT_ROWS).records()
    for _ in range(min(_LAST_ROWS, len(records) - 2)):
        record = records.pop()
        words = [
            (place, cell)
            for place in range(len(record.cells))
            if (cell := record.cell(place)) not in GAPS and cell != "-" and not is_figure(cell)
        ]
        if not words:
            return
        place, label = words[0]
        if (rows.cells.to_series(place).cast(pl.String).str.strip_chars() == label).sum() > 1:
            return  # A category that happens to be called Total or Average.
        others = [record.cell(at) for at, _ in words[1:]]
        named_total = _TOTAL.fullmatch(label.rstrip(":： "))
        in_figures = named_total and place in figure_columns(records, len(record.cells))
        if named_total and (not others or _has_sum(rows, record) or in_figures):
            yield "totals-row", "a totals row", record
        elif len(record.filled) == 1 and place == 0 and len(record.cells) > 2:
            yield "footnote", "a note", record
        else:
            return


def _has_sum(rows: CellBlock, record: Record) -> bool:
    above = rows.where(rows.lines < record.line).cells
    own = pl.Series(record.cells).cast(pl.Float64, strict=False)
    return any(
        value and is_sum(value, cells.cast(pl.Float64, strict=False))
        for value, cells in zip(own, above, strict=True)
    )


def is_sum(value: float, others: pl.Series) -> bool:
    """Whether a value adds up the others, in a way that chance would hardly bring about."""
    return abs(float(others.sum()) - value) < 1e-6 * abs(value) and (others != 0).sum() > 2


def unlabelled_total(frame: pl.DataFrame, lines: pl.Series, unit: str) -> list[Notice]:
    """Note a last row that sums the others in most numeric columns, though it does not say so."""
    numbers = [values for values in frame if values.dtype.is_numeric() and values[-1]]
    sums = [v.name for v in numbers if is_sum(v[-1], v[:-1].cast(pl.Float64))]
    if 2 * len(sums) <= len(numbers):
        return []
    message = (
        f"{unit.capitalize()} {lines[-1]} looks like a totals row: in column {listed(sums)} it is "
        "the sum of the rows above. It was kept. Delete it from the file if it is not data."
    )
    return [Notice("totals-row", message)]
