"""Rows that are not data: empty rows, units, totals, notes, titles and repeated headers."""

import re
from collections.abc import Iterator

import polars as pl

from sapwood.base.notices import Notice, listed
from sapwood.reading.cell_text import MISSING_MARKERS, blank_rows, is_number_like
from sapwood.reading.header import looks_like_data, number_columns, present_cells
from sapwood.reading.raw_table import CellBlock, RawTable, TextRow, concat_blocks

_CONTEXT_ROWS = 200  # How many neighbours a first or last row is compared with.
_MAX_FOOTER_ROWS = 6
_MAX_TITLE_ROWS = 4
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?totals?( \w+)?|sum|average|mean|totale|totaal|summe|gesamt\w*"
    r"|итого|всего|[合总總小共]\s*[计計]|平均值?|합계",
    re.IGNORECASE,
)

# A notice's code, what the row looks like, and the row.
_Suspect = tuple[str, str, TextRow]


def data_rows(table: RawTable, *, keep_all: bool) -> Iterator[CellBlock]:
    """Yield a table's blocks, noting rows that are not data.

    `keep_all` leaves those in, except for a title and the header under it.
    """
    if not table.free_form:
        yield from table.blocks
        return
    for block, blank, is_first, is_last in _with_context(table.blocks):
        filled = block.filter(~blank)
        between = list(_between_blocks(filled, table))
        titled = _lines_with_title(between)
        suspects = [
            *(_units_row(filled) if is_first else ()),
            *between,
            *(_footer_rows(filled) if is_last else ()),
        ]
        for code, description, row in suspects:
            outcome = "It was kept" if keep_all and row.line not in titled else "It was left out"
            message = (
                f"{table.line_noun.capitalize()} {row.line} ({row.preview()}) looks like "
                f"{description}, not data. {outcome}. Delete it from the file, or fill it in like "
                "the other rows."
            )
            table.notices.append(Notice(code, message))
        if keep_all and titled:
            is_kept = ~block.lines.is_in(titled)
            block, blank = block.filter(is_kept), blank.filter(is_kept)
            filled = block.filter(~blank)
        if not keep_all:
            lines = [row.line for _, _, row in suspects]
            yield filled.filter(~filled.lines.is_in(lines)) if suspects else filled
        elif table.separator is None and len(table.names) > 1:
            yield filled  # Without separators, an empty row is the same as a blank line.
        else:
            yield _drop_trailing_blanks(table, block, blank, is_last)


def _with_context(blocks: Iterator[CellBlock]) -> Iterator[tuple[CellBlock, pl.Series, bool, bool]]:
    """Yield (block, its blank rows, is first, is last), merging blocks too short to judge by."""
    pending, is_first = next(blocks), True
    blank = blank_rows(pending.cells)
    for block in blocks:
        next_blank = blank_rows(block.cells)
        if min((~blank).sum(), (~next_blank).sum()) < _CONTEXT_ROWS:
            pending, blank = concat_blocks([pending, block]), pl.concat([blank, next_blank])
            filled = (~blank).arg_true()
            if len(filled) < 2 * _CONTEXT_ROWS:
                continue
            cut = filled[-_CONTEXT_ROWS]
            block, next_blank = pending.slice(cut), blank[cut:]
            pending, blank = pending.slice(0, cut), blank[:cut]
        yield pending, blank, is_first, False
        pending, blank, is_first = block, next_blank, False
    yield pending, blank, is_first, True


def _drop_trailing_blanks(
    table: RawTable, block: CellBlock, blank: pl.Series, is_last: bool
) -> CellBlock:
    """Empty rows above the last filled one stay, so that no row changes its position."""
    filled = (~blank).arg_true()
    end = filled[-1] + 1 if is_last and len(filled) else len(blank)
    if len(inner := block.lines[:end].filter(blank[:end])):
        message = (
            f"{table.line_noun.capitalize()} {inner[0]} is an empty row. Empty rows keep their "
            "place, with every value missing. Delete them if they are not cases."
        )
        table.notices.append(Notice("empty-row", message))
    if end < len(blank) and len(table.names) > 1:
        message = (
            f"The rows from {table.line_noun} {block.lines[end]} on are empty, and were left out. "
            "If they are cases, give each an id or another value."
        )
        table.notices.append(Notice("empty-last-rows", message))
    return block.slice(0, end)


def _units_row(block: CellBlock) -> Iterator[_Suspect]:
    """The first row, if it has words above the columns of numbers."""
    rows = block.slice(0, _CONTEXT_ROWS).text_rows()
    if len(rows) < 2 or looks_like_data(rows[0], rows[1:]):
        return
    positions = number_columns(rows[1:], block.cells.width)
    if any(rows[0].cell(position) not in MISSING_MARKERS for position in positions):
        yield "units-row", "a row of units", rows[0]


def _between_blocks(block: CellBlock, table: RawTable) -> Iterator[_Suspect]:
    """Titles and repeated headers, in the order of their lines."""
    headers = {row.line: row for row in _repeated_headers(block, table)}
    is_current = any(table.header_cells.values())
    titles = {*table.title_lines, *(_lone_titles(block) if is_current else ())}
    # A workbook, or its export, gives a title as many cells as any row.
    for line in headers if is_current else ():
        above = block.filter(block.lines < line).slice(-_MAX_TITLE_ROWS).text_rows()
        while above and len(above[-1].filled) == 1 and above[-1].line not in headers:
            row = above.pop()
            is_set_apart = not above or above[-1].line < row.line - 1
            if is_set_apart or len(row.cells) > 2 or not looks_like_data(row, above):
                titles.add(row.line)
    if titles or headers:
        for row in block.filter(block.lines.is_in([*titles, *headers])).text_rows():
            if row.line in titles:
                yield "title-row", "a title", row
            else:
                yield "repeated-header", "the header again", row


def _lone_titles(block: CellBlock) -> list[int]:
    """The inner lines that hold one word, which is no id and no category.

    Among other words, only an empty row above it shows that it is a title.
    """
    lines, width = block.lines, block.cells.width
    if width < 3 or len(lines) < 3:
        return []
    is_lone = blank_rows(block.cells[:, 1:]) & (lines < lines[-1])
    if not is_lone.any():
        return []
    others = block.cells.to_series(0).filter(~is_lone).cast(pl.String).drop_nulls()
    is_below_gap = lines.diff().fill_null(1) > 1
    if all(map(is_number_like, others.head(20))):
        is_lone &= lines > lines[0]
    elif 2 * others.n_unique() > len(others) or 3 * is_below_gap.sum() > len(lines):
        return []
    else:
        is_lone &= is_below_gap
    rows = [row for row in block.filter(is_lone).text_rows() if not is_number_like(row.cell(0))]
    known = {*MISSING_MARKERS, *others.unique()}
    titles = [row.line for row in rows if known.isdisjoint((row.cells[0], row.cell(0)))]
    return titles if 3 * len(titles) <= len(lines) else []


def _lines_with_title(suspects: list[_Suspect]) -> list[int]:
    """The lines of titles, and of the headers right under them."""
    lines: list[int] = []
    for code, _, row in suspects:
        if code == "title-row" or (lines and row.line <= lines[-1] + 2):
            lines.append(row.line)
    return lines


def _repeated_headers(block: CellBlock, table: RawTable) -> Iterator[TextRow]:
    # With one column, or with numbers for names, a row equal to the header may well be data.
    names = block.cells.columns
    if len(names) < 2 or pl.Float64 in block.cells.dtypes or any(map(is_number_like, names)):
        return
    written = [table.written_names.get(name, name) for name in names]
    levels = list(zip(*(table.header_cells.get(name, ()) for name in written), strict=True))
    tops: set[int] = set()
    for depth, labels in enumerate(levels or [tuple(written)]):
        found = block
        # The columns with a label go first, since they leave few rows to look at.
        for name, label in sorted(zip(names, labels, strict=True), key=lambda pair: not pair[1]):
            cells = found.cells[name].cast(pl.String)
            if levels:
                cells = cells.str.strip_chars().fill_null("")
            if not len((found := found.filter((cells == label).fill_null(False))).lines):
                return
        # A lower row, such as a survey's tick boxes, counts only under the first.
        rows = [row for row in found.text_rows() if not depth or row.line - depth in tops]
        tops = tops or {row.line for row in rows}
        yield from rows


def _footer_rows(block: CellBlock) -> Iterator[_Suspect]:
    """Totals and notes, from the last row up to the first that is neither."""
    rows = block.slice(-_CONTEXT_ROWS).text_rows()
    for _ in range(min(_MAX_FOOTER_ROWS, len(rows) - 2)):
        row = rows.pop()
        words = [(at, cell) for at, cell in present_cells(row) if not is_number_like(cell)]
        if not words:
            return
        position, label = words[0]
        if (block.cells.to_series(position).cast(pl.String).str.strip_chars() == label).sum() > 1:
            return  # A category that happens to be called Total or Average.
        if is_total_label(label) and (
            len(words) == 1
            or _has_column_sum(block, row)
            or position in number_columns(rows, len(row.cells))
        ):
            yield "totals-row", "a totals row", row
        elif len(row.filled) == 1 and position == 0 and len(row.cells) > 2:
            yield "footnote", "a note", row
        else:
            return


def is_total_label(cell: str) -> bool:
    return _TOTAL.fullmatch(cell.strip().rstrip(":： ")) is not None


def _has_column_sum(block: CellBlock, row: TextRow) -> bool:
    above = block.filter(block.lines < row.line).cells
    values = pl.Series(row.cells).cast(pl.Float64, strict=False)
    return any(
        value and _is_sum(value, cells.cast(pl.Float64, strict=False))
        for value, cells in zip(values, above, strict=True)
    )


def _is_sum(value: float, others: pl.Series) -> bool:
    """Whether a value is the sum of the others, with enough terms to rule out chance."""
    return abs(float(others.sum()) - value) < 1e-6 * abs(value) and (others != 0).sum() > 2


def unlabelled_total(frame: pl.DataFrame, lines: pl.Series, line_noun: str) -> list[Notice]:
    """Note a last row that sums the others in most numeric columns, though it does not say so."""
    numeric = [values for values in frame if values.dtype.is_numeric() and values[-1]]
    sums = [values.name for values in numeric if _is_sum(values[-1], values[:-1].cast(pl.Float64))]
    if 2 * len(sums) <= len(numeric):
        return []
    message = (
        f"{line_noun.capitalize()} {lines[-1]} looks like a totals row: in column {listed(sums)} "
        "it is the sum of the rows above. It was kept. Delete it from the file if it is not data."
    )
    return [Notice("totals-row", message)]
