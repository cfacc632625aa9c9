"""CSV, TSV and other delimited text.

polars splits the blocks that are regular. Python's `csv`, which is slower and more forgiving,
splits the rest, and knows the line of whatever is wrong.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.notices import InputError, Message, Notice, Option
from sapwood.reading.cell_text import is_number_like, shortened
from sapwood.reading.column_names import folded, usable_name
from sapwood.reading.columns.numbers import are_floats, has_code_name
from sapwood.reading.formats import dialects
from sapwood.reading.formats.source import InputFile, count_bytes, text_blocks
from sapwood.reading.header import (
    HEAD_ROWS,
    Header,
    clean_labels,
    looks_like_data,
    name_columns,
    usual_width,
)
from sapwood.reading.header_rows import read_header
from sapwood.reading.options import WHITESPACE, ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable, TextRow
from sapwood.reading.size_limits import check_width, with_width_checked

_SEPARATORS = ",;\t|"
_INNER_BLANK = re.compile(r"\S[ \t]+\S")
_MOST_TITLE_LINES = 3
_ROWS_TO_TRUST_FLOATS = 1_000


def recognises(head: bytes) -> bool:
    return True  # Text has no signature. `read` refuses what is plainly something else.


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    asked = " \t" if options.separator == WHITESPACE else options.separator
    chunks = with_width_checked(file.chunks, asked or _SEPARATORS)
    blocks = text_blocks(chunks, options.encoding)
    n_head = HEAD_ROWS + (options.header or 0)
    first_blocks = []
    for line, block in blocks:
        first_blocks.append(block)
        if line + count_bytes(block, "\n") > n_head:
            break
    text = b"".join(first_blocks)
    head = _lines(text, n_head)
    _refuse_other_content(head)
    # Excel lets a first line such as `sep=;` declare the separator.
    declared = re.fullmatch(r'"?sep=([,;\t| :])"?[,;\t]*\n', head[0], re.I) if head else None
    if declared:
        head[0], text = "\n", text[text.index(b"\n") :]
    notices: list[Notice] = []
    given = options.separator or (declared[1] if declared else None)
    dialect = _choose_dialect(head, text, given, options, notices)
    text, separator = dialect.respelled(text), dialect.mark
    blocks = ((line, dialect.respelled(block)) for line, block in blocks)
    head = _lines(text, n_head)
    rows = _head_rows(head, separator)
    if options.edition >= 2 and options.header != 0:
        rows = _with_header_mended(rows, head, dialect)
    header = read_header(rows, options, "line", notices)
    check_width(len(header.labels))
    if len(header.labels) == 1 and not options.separator:
        notices.extend(_one_column_notice(rows))
    header_end = _last_line(head, header.line, separator)
    body = chain([(header_end + 1, text.split(b"\n", header_end)[-1])], blocks)
    categorical = {folded(usable_name(name)) for name in (*options.categorical, *options.ordered)}
    floats = {
        position
        for position, label in enumerate(header.labels)
        if label and not keep_text and folded(usable_name(label)) not in categorical
    }
    floats -= {position for position in floats if has_code_name(header.labels[position])}
    splitter = _Splitter(separator, header, floats, notices)
    table = name_columns(header, splitter.split(body), notices)
    table.line_noun, table.separator, table.title_lines = "line", separator, splitter.title_lines
    return table


class _Dialect(NamedTuple):
    separator: str
    has_single_quotes: bool

    @property
    def mark(self) -> str:
        """The separator of the respelled text."""
        return "\t" if self.separator == WHITESPACE else self.separator

    def respelled(self, text: bytes) -> bytes:
        if self.has_single_quotes:
            text = dialects.with_double_quotes(text, self.separator)
        return dialects.with_tabs(text) if self.separator == WHITESPACE else text

    def rows(self, head: Sequence[str]) -> list[TextRow]:
        return _head_rows(_lines(self.respelled("".join(head).encode()), len(head)), self.mark)


def _lines(text: bytes, count: int) -> list[str]:
    return [line.decode() + "\n" for line in text.split(b"\n", count)[:-1]]


def _choose_dialect(
    head: list[str], text: bytes, separator: str | None, options: ReadOptions, notices: list[Notice]
) -> _Dialect:
    def dialect(mark: str) -> _Dialect:
        return _Dialect(mark, options.edition >= 2 and dialects.has_single_quotes(text, mark))

    if separator:
        return dialect(separator)
    marked = _choose_separator(head, dialect)
    is_one_name = bool(head) and folded(head[0]) in map(folded, options.known_header)
    if options.edition < 2 or is_one_name or not any(map(_INNER_BLANK.search, head[-3:])):
        return marked
    spaced = dialect(WHITESPACE)
    rows = spaced.rows(head)
    if not dialects.is_lined_up(head, marked.rows(head), rows):
        return marked
    width = usual_width(rows)[0]
    n_figures = dialects.count_figures([row for row in rows if len(row.cells) == width])
    if n_figures < min(width, 3) and not dialects.is_aligned(head):
        message = Message(
            f"The lines were split at their spaces, into {width} columns. Confirm it with ",
            Message(Option("separator", WHITESPACE), ", or use ", Option("separator", "tab")),
            " if each line is one phrase.",
        )
        notices.append(Notice("split-at-spaces", message))
    return spaced


def _with_header_mended(rows: list[TextRow], head: list[str], dialect: _Dialect) -> list[TextRow]:
    """Make room for R's row names, which have no name, and split names that follow a `#`."""
    width = usual_width(rows[1:])[0]
    at = next((at for at, row in enumerate(rows) if len(row.cells) == width), 0)
    if not at or width < 2:
        return rows
    above, below = rows[at - 1], [row for row in rows[at:] if len(row.cells) == width]
    is_spaced, cells = dialect.separator == WHITESPACE, above.cells
    if is_spaced and cells[0].startswith("# ") and len(words := cells[0].split()[1:]) == width:
        cells = words if any(map(is_number_like, below[0].cells)) else cells
    elif len(cells) == width - 1 > 1 and any(row.cell(width - 1) for row in below):
        names = [row.cell(0) for row in below]
        are_quoted = all(head[row.line - 1].startswith('"') for row in (above, *below))
        are_counted = names == [str(number + 1) for number in range(len(names))]
        is_r = are_quoted or (is_spaced and (are_counted or looks_like_data(below[0], below[1:])))
        cells = ["", *cells] if is_r and len(set(names)) == len(names) else cells
    return [*rows[: at - 1], TextRow(above.line, cells), *rows[at:]]


def _refuse_other_content(head: Sequence[str]) -> None:
    if head and head[0].count("\0") > len(head[0]) // 4:
        raise InputError(
            "Line 1 is full of NUL bytes, so the file is not plain text. If it is UTF-16, use ",
            Option("encoding", "utf-16-le"),
            ". Otherwise save the table as CSV, xlsx or Parquet.",
        )
    if re.match(r'\s*(\[\s*\{|\{\s*"|<(!doctype|html|table|\?xml))', "".join(head[:3]), re.I):
        raise InputError("This is JSON, HTML or XML. Save the table as CSV, xlsx or Parquet.")


def _one_column_notice(rows: Sequence[TextRow]) -> list[Notice]:
    for mark in _SEPARATORS + " :~^":
        if all(mark in row.cell(0) for row in rows):
            message = Message(
                f"The table has one column, and every line holds {mark!r}. If that separates the ",
                Message("cells, use ", Option("separator", WHITESPACE if mark == " " else mark)),
                ", and remove any quotes around whole lines.",
            )
            return [Notice("one-column", message)]
    return []


def _last_line(head: Sequence[str], line: int, separator: str) -> int:
    """Where the row that starts on `line` ends: a name may hold a line break."""
    if line == 0:
        return 0
    lines = [*head[line - 1 :], "\n"]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        next(reader)
    if reader.line_num == len(lines):
        raise _open_quote_error(line)
    return line - 1 + reader.line_num


def _head_rows(head: Sequence[str], separator: str) -> list[TextRow]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(TextRow(line, cells))
            line = reader.line_num + 1
    except csv.Error:
        # Below the header, the splitter meets the same fault and reports it.
        if not rows:
            raise _open_quote_error(line) from None
    return [row for row in rows if row.filled]


def _choose_separator(head: Sequence[str], dialect: Callable[[str], _Dialect]) -> _Dialect:
    """The mark that gives the most rows of one width, and then the most numbers and dates."""

    def score(candidate: _Dialect) -> tuple[int, float, int]:
        rows = candidate.rows(head)
        width, n_regular = usual_width(rows)
        if not n_regular or (2 * n_regular < len(rows) and len(rows[0].cells) == 1):
            return 0, 0.0, 0
        cells = [cell for row in rows[-10:] for cell in row.filled]
        # Titles may stand above the table, but from its first row on every line should fit.
        first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
        misfits = len(rows) - first - n_regular
        return max(1, n_regular - misfits), sum(map(is_number_like, cells)) / len(cells), width

    marks = [mark for mark in _SEPARATORS if mark == "," or any(mark in line for line in head)]
    return max(map(dialect, marks), key=score) if len(marks) > 1 else dialect(",")


class _Splitter:
    """Splits the lines below the header into cells, in columns called "0", "1" and so on."""

    def __init__(
        self, separator: str, header: Header, floats: set[int], notices: list[Notice]
    ) -> None:
        self.floats = floats  # The positions of the columns that may be parsed as floats.
        self.schema: pl.Schema | None = None
        self.separator, self.notices = separator, notices
        self.width = len(header.labels)
        self.names = [str(position) for position in range(self.width)]
        # Rows may omit the unnamed columns at the end, which a trailing separator makes.
        self.min_width = max((at + 1 for at, label in enumerate(header.labels) if label), default=1)
        self.footnotes: list[TextRow] = []
        self.first_labels = [*filter(None, header.rows[0] if header.rows else header.labels)]
        self.title_lines: set[int] = set()
        self.last_blank_line = -1
        self.is_set_apart = False  # Whether a blank line stands above the footnotes.

    def split(self, blocks: Iterator[tuple[int, bytes]]) -> Iterator[CellBlock]:
        unclosed, opened_on = b"", 0
        for line, text in blocks:
            if unclosed:
                line, text, unclosed = opened_on, unclosed + text, b""
            block = None if self.footnotes else self._split_with_polars(line, text)
            if block is None:
                rows, unclosed, opened_on = self._split_with_csv(line, text)
                block = self._to_block(rows)
            yield block
        if unclosed:
            raise _open_quote_error(opened_on)
        if not all(map(_is_note, self.footnotes)):
            raise self._ragged_error(self.footnotes[0])
        if self.footnotes:
            first = self.footnotes[0]
            message = (
                f"The text from line {first.line} on ({shortened(first.filled[0])!r}) has one cell "
                f"a line, not {self.min_width}, and was left out as a note. If it is data, mend it."
            )
            self.notices.append(Notice("footnote", message))

    def _split_with_polars(self, line: int, text: bytes) -> CellBlock | None:
        """Split a block whose rows are all of one width and properly quoted, or return None."""
        quoted = b'"' in text
        if not text or self.width == 1 or self.separator == " ":
            return None
        if quoted and not _is_well_quoted(text, self.separator):
            return None
        frame = self._read_csv(text, self.schema) if self.schema else None
        if frame is None:
            frame = self._read_csv(text, None)
            if frame is None:
                return None
            self._choose_floats(frame)
        if frame.width < self.min_width or any(c.count() for c in islice(frame, self.width, None)):
            return None
        # polars pads a short row with nulls, so only the count of separators reveals one.
        if frame.to_series(-1).has_nulls():
            inside = _count_in_cells(frame, self.separator).sum() if quoted else 0
            if count_bytes(text, self.separator) - inside != frame.height * (frame.width - 1):
                return None
        lines = pl.int_range(line, line + frame.height, eager=True)
        if quoted and count_bytes(text, "\n") != frame.height:
            lines += _count_in_cells(frame, "\n").cum_sum().shift(fill_value=0)
        cells = frame.get_columns() + [pl.Series(dtype=pl.String).clear(frame.height)] * self.width
        return CellBlock(pl.DataFrame(dict(zip(self.names, cells, strict=False))), lines)

    def _read_csv(self, text: bytes, schema: pl.Schema | None) -> pl.DataFrame | None:
        # polars would take a first cell such as x^2 for compressed data, so put a line before it.
        prefix = b"\n" if text[0] in b"x\x1f(" else b""
        try:
            return pl.read_csv(
                prefix + text,
                skip_lines=len(prefix),
                has_header=False,
                infer_schema=False,
                schema=schema,
                separator=self.separator,
                quote_char='"' if b'"' in text else None,
            )
        except pl.exceptions.PolarsError:
            return None

    def _choose_floats(self, frame: pl.DataFrame) -> None:
        """Choose the columns, plainly floats so far, that later blocks parse straight to floats."""
        if frame.height >= _ROWS_TO_TRUST_FLOATS:
            floats = {at for at in self.floats if at < frame.width and are_floats(frame[:, at])}
            types = (pl.Float64() if at in floats else pl.String() for at in range(frame.width))
            self.floats = floats
            self.schema = pl.Schema(zip(frame.columns, types, strict=True)) if floats else None

    def _split_with_csv(self, line: int, text: bytes) -> tuple[list[TextRow], bytes, int]:
        """Return the complete rows, then the text and line of one whose quote is still open."""
        lines = [part + "\n" for part in text.decode().split("\n")]  # An empty one ends the block.
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows, start = [], 0
        try:
            for cells in reader:
                if reader.line_num == len(lines):
                    break
                if reader.line_num > start + 1:
                    # A stray quote swallows rows up to the next quote, which then closes badly.
                    span = lines[start : reader.line_num]
                    next(csv.reader(span, reader.dialect, strict=True))
                rows.append(TextRow(line + start, cells))
                start = reader.line_num
        except csv.Error:
            raise _open_quote_error(line + start) from None
        return rows, "".join(lines[start:-1]).encode(), line + start

    def _to_block(self, rows: Sequence[TextRow]) -> CellBlock:
        """The rows of data, padded or cut to the header's width."""
        kept: list[TextRow] = []
        for row in rows:
            if self.footnotes and self._starts_block(row):
                self.title_lines.update(title.line for title in self.footnotes)
                kept += self.footnotes
                self.footnotes = []
            if self._is_data(row):
                kept.append(row)
        rows = kept
        padding = [""] * self.width
        cells = [[*row.cells, *padding][: self.width] for row in rows]
        frame = pl.DataFrame(cells, schema=dict.fromkeys(self.names, pl.String), orient="row")
        lines = pl.Series([row.line for row in rows], dtype=pl.Int64)
        return CellBlock(frame.select(pl.all().replace("", None)), lines)

    def _starts_block(self, row: TextRow) -> bool:
        """Whether the lines held above a row were a title, and not a row that was cut short."""
        if len(row.cells) < self.min_width - 1 or len(row.filled) < 2:
            return False
        is_comment = all(map(_is_note, self.footnotes)) and (
            self.is_set_apart or self.footnotes[0].cell(0).startswith(("#", "|"))
        )
        is_header = clean_labels(row.filled) == self.first_labels
        return is_comment or (is_header and all(map(_could_be_title, self.footnotes)))

    def _is_data(self, row: TextRow) -> bool:
        """Whether a row is data. A lone cell is a footnote or a title, or else ragged."""
        size = len(row.cells)
        if size == self.width and size > 1 and not self.footnotes:
            return True
        if not row.filled:
            self.last_blank_line = row.line
            # In a table of one column, a blank line is a missing value.
            return self.width == 1
        # A title that holds the separator has several cells, and one such as 2024 is a number.
        if size < self.min_width or any(cell.strip() for cell in row.cells[self.width :]):
            if not self.footnotes:
                self.is_set_apart = self.last_blank_line == row.line - 1
            if _is_note(row) or (len(self.footnotes) < _MOST_TITLE_LINES and self.width > 1):
                self.footnotes.append(row)
                return False
        if self.footnotes:
            raise self._ragged_error(self.footnotes[0])
        if size < self.min_width or any(cell.strip() for cell in row.cells[self.width :]):
            raise self._ragged_error(row)
        return True

    def _ragged_error(self, row: TextRow) -> InputError:
        size = len(row.cells)
        fault = (
            f"column {size + 1} is absent. Add the cell, even if empty"
            if size < self.min_width
            else f"column {self.width + 1} has no name. Put quotes around any cell that holds "
            f"{self.separator!r}"
        )
        return InputError(
            f"The rows are ragged: line {row.line} has {size} cell(s) and the header has "
            f"{self.width}, so {fault}. If the file was split wrongly, use ",
            Message(Option("separator"), " or ", Option("header"), "."),
        )


def _is_note(row: TextRow) -> bool:
    return len(row.cells) == 1 and not is_number_like(row.filled[0])


def _could_be_title(row: TextRow) -> bool:
    """Whether a row has no number but a year."""
    return all(re.fullmatch("[12][0-9]{3}", cell) for cell in filter(is_number_like, row.filled))


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled in one. `text` ends a line."""
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    # A doubled quote reads as one that closes and one that opens. Index -1 is the last line feed.
    neighbours = content[quotes[::2] - 1].tobytes() + content[quotes[1::2] + 1].tobytes()
    return len(quotes) % 2 == 0 and not neighbours.translate(None, f'"\n{separator}'.encode())


def _count_in_cells(frame: pl.DataFrame, mark: str) -> pl.Series:
    """For each row, how often its cells hold `mark`."""
    texts = (cells for cells in frame if cells.dtype == pl.String)
    counts = (cells.str.count_matches(mark, literal=True).fill_null(0) for cells in texts)
    return sum(counts, start=pl.zeros(frame.height, pl.Int64, eager=True))


def _open_quote_error(line: int) -> InputError:
    return InputError(
        f"A quote opens on line {line} and does not close where a cell ends, or a cell there is "
        f"longer than {csv.field_size_limit():,} characters. Close the quote or remove it."
    )
