"""Splitting CSV and its kin into cells of text.

polars splits the blocks that are regular. Python's `csv`, which is slower and more forgiving,
splits the rest, and knows the line of whatever is wrong.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import polars as pl

from sapwood.base.notices import InputError, Notice
from sapwood.reading.column_names import folded
from sapwood.reading.columns.numbers import are_floats
from sapwood.reading.formats.source import count_bytes
from sapwood.reading.header import HEAD_ROWS, Header, Record, find_header, usual_width
from sapwood.reading.options import ReadOptions
from sapwood.reading.tidy import is_figure, shortened

# Cells, with columns named by their place, and the line on which each row starts.
Grid = tuple[pl.DataFrame, pl.Series]

_SEPARATORS = ",;\t|"
_ROWS_TO_TRUST = 1_000


def split_delimited(
    blocks: Iterator[tuple[int, bytes]],
    options: ReadOptions,
    notices: list[Notice],
    keep_text: bool,
) -> tuple[str, Header, Iterator[Grid]]:
    """Return the separator, the header and the rows. Unless `keep_text`, floats may be parsed."""
    text, wanted = b"", HEAD_ROWS + (options.header or 0)
    for _, block in blocks:
        text += block
        if len(text.split(b"\n", wanted)) > wanted:
            break
    head = [line.decode() + "\n" for line in text.split(b"\n", wanted)[:-1]]
    if head and head[0].count("\0") > len(head[0]) // 4:
        raise InputError(
            "Line 1 is full of NUL bytes, so the file is not plain text. If it is UTF-16, use "
            "--encoding utf-16-le. Otherwise save the table as CSV, xlsx or Parquet."
        )
    if re.match(r'\s*(\[\s*\{|\{\s*"|<(!doctype|html|table|\?xml))', "".join(head[:3]), re.I):
        raise InputError("This is JSON, HTML or XML. Save the table as CSV, xlsx or Parquet.")
    # Excel's own way to state the separator.
    stated = re.fullmatch(r'"?sep=([,;\t| :])"?[,;\t]*\n', head[0], re.I) if head else None
    if stated:
        head[0], text = "\n", text[text.index(b"\n") :]
    separator = options.separator or (stated[1] if stated else _choose_separator(head))
    records = _head_records(head, separator)
    header = find_header(records, options.header, "line", notices)
    if len(header.labels) == 1 and not options.separator:
        notices.extend(_unsplit(records))
    above = _last_line(head, header.line, separator)
    body = chain([(above + 1, text.split(b"\n", above)[-1])], blocks)
    labelled = {folded(name) for name in (*options.categorical, *options.ordered)}
    floats = {
        place
        for place, label in enumerate(header.labels)
        if label and not keep_text and folded(label) not in labelled
    }
    return separator, header, _Splitter(separator, header, floats, notices).grids(body)


def _unsplit(records: Sequence[Record]) -> Iterator[Notice]:
    for mark in _SEPARATORS + " :~^":
        if all(mark in record.cell(0) for record in records):
            yield Notice(
                "one-column",
                f"The table has one column, and every line holds {mark!r}. If that separates the "
                f"cells, use --separator {mark!r}, and remove any quotes around whole lines.",
            )
            return


def _last_line(head: Sequence[str], line: int, separator: str) -> int:
    """Where the record that starts on `line` ends: a name may hold a line break."""
    if line == 0:
        return 0
    lines = [*head[line - 1 :], "\n"]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        next(reader)
    if reader.line_num == len(lines):
        raise _open_quote(line)
    return line - 1 + reader.line_num


def _head_records(head: Sequence[str], separator: str) -> list[Record]:
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    records, line = [], 1
    try:
        for cells in reader:
            records.append(Record(line, cells))
            line = reader.line_num + 1
    except csv.Error:
        # Below the header, the splitter meets the same fault and reports it.
        if not records:
            raise _open_quote(line) from None
    return [record for record in records if record.filled]


def _choose_separator(head: Sequence[str]) -> str:
    """The mark that gives the most rows of one width, and then the most figures."""

    def merit(separator: str) -> tuple[int, float, int]:
        records = _head_records(head, separator)
        width, regular = usual_width(records)
        if not regular or (2 * regular < len(records) and len(records[0].cells) == 1):
            return 0, 0.0, 0
        cells = [cell for record in records[-10:] for cell in record.filled]
        # Titles may stand above the table, but from its first row on every line should fit.
        first = next(at for at, record in enumerate(records) if len(record.cells) == width)
        misfits = len(records) - first - regular
        return max(1, regular - misfits), sum(map(is_figure, cells)) / len(cells), width

    marks = [mark for mark in _SEPARATORS if mark == "," or any(mark in line for line in head)]
    return max(marks, key=merit) if len(marks) > 1 else ","


class _Splitter:
    def __init__(
        self, separator: str, header: Header, floats: set[int], notices: list[Notice]
    ) -> None:
        self.floats = floats  # The places of the columns that need not stay text.
        self.schema: pl.Schema | None = None
        self.separator, self.notices = separator, notices
        self.width = len(header.labels)
        self.places = [str(place) for place in range(self.width)]
        # A separator at the end of the header asks for no cell.
        self.least = max((at + 1 for at, label in enumerate(header.labels) if label), default=1)
        self.footnotes: list[Record] = []

    def grids(self, blocks: Iterator[tuple[int, bytes]]) -> Iterator[Grid]:
        unclosed, opened_on = b"", 0
        for line, text in blocks:
            if unclosed:
                line, text, unclosed = opened_on, unclosed + text, b""
            grid = None if self.footnotes else self._regular(line, text)
            if grid is None:
                records, unclosed, opened_on = self._records(line, text)
                grid = self._squared(records)
            yield grid
        if unclosed:
            raise _open_quote(opened_on)
        if self.footnotes:
            first = self.footnotes[0]
            message = (
                f"The text from line {first.line} on ({shortened(first.filled[0])!r}) has one cell "
                f"a line, not {self.least}, and was left out as a note. If it is data, mend it."
            )
            self.notices.append(Notice("footnote", message))

    def _regular(self, line: int, text: bytes) -> Grid | None:
        """Split a block whose rows are all of one width and properly quoted, or return None."""
        quoted = b'"' in text
        if not text or self.width == 1 or self.separator == " ":
            return None
        if quoted and not _is_well_quoted(text, self.separator):
            return None
        frame = self._read(text, self.schema) if self.schema else None
        if frame is None:
            frame = self._read(text, None)
            if frame is None:
                return None
            self._choose_floats(frame)
        if frame.width < self.least or any(c.count() for c in islice(frame, self.width, None)):
            return None
        # polars pads a short row with gaps, so only the count of separators reveals one.
        if frame.to_series(-1).has_nulls():
            inside = _count(frame, self.separator).sum() if quoted else 0
            if count_bytes(text, self.separator) - inside != frame.height * (frame.width - 1):
                return None
        lines = pl.int_range(line, line + frame.height, eager=True)
        if quoted and count_bytes(text, "\n") != frame.height:
            lines += _count(frame, "\n").cum_sum().shift(fill_value=0)
        cells = frame.get_columns() + [pl.Series(dtype=pl.String).clear(frame.height)] * self.width
        return pl.DataFrame(dict(zip(self.places, cells, strict=False))), lines

    def _read(self, text: bytes, schema: pl.Schema | None) -> pl.DataFrame | None:
        # Behind an empty line, a first cell such as x^2 cannot pass for a compressed stream.
        shield = b"\n" if text[0] in b"x\x1f(" else b""
        try:
            return pl.read_csv(
                shield + text,
                skip_lines=len(shield),
                has_header=False,
                infer_schema=False,
                schema=schema,
                separator=self.separator,
                quote_char='"' if b'"' in text else None,
            )
        except pl.exceptions.PolarsError:
            return None

    def _choose_floats(self, frame: pl.DataFrame) -> None:
        """Let later blocks parse straight to floats the columns that are plainly floats so far."""
        if frame.height >= _ROWS_TO_TRUST:
            floats = {at for at in self.floats if at < frame.width and are_floats(frame[:, at])}
            types = (pl.Float64() if at in floats else pl.String() for at in range(frame.width))
            self.floats = floats
            self.schema = pl.Schema(zip(frame.columns, types, strict=True)) if floats else None

    def _records(self, line: int, text: bytes) -> tuple[list[Record], bytes, int]:
        """Return the whole records, then the text and line of one whose quote is still open."""
        lines = [part + "\n" for part in text.decode().split("\n")]  # An empty one ends the block.
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        records, start = [], 0
        try:
            for cells in reader:
                if reader.line_num == len(lines):
                    break
                if reader.line_num > start + 1:
                    # A stray quote swallows rows up to the next quote, which then closes badly.
                    span = lines[start : reader.line_num]
                    next(csv.reader(span, reader.dialect, strict=True))
                records.append(Record(line + start, cells))
                start = reader.line_num
        except csv.Error:
            raise _open_quote(line + start) from None
        return records, "".join(lines[start:-1]).encode(), line + start

    def _squared(self, records: Sequence[Record]) -> Grid:
        rows = [record for record in records if self._is_row(record)]
        padding = [""] * self.width
        cells = [[*record.cells, *padding][: self.width] for record in rows]
        frame = pl.DataFrame(cells, schema=dict.fromkeys(self.places, pl.String), orient="row")
        lines = pl.Series([record.line for record in rows], dtype=pl.Int64)
        return frame.select(pl.all().replace("", None)), lines

    def _is_row(self, record: Record) -> bool:
        size = len(record.cells)
        if size == self.width and size > 1 and not self.footnotes:
            return True
        if not record.filled:
            # In a table of one column, a blank line is a gap.
            return self.width == 1
        if size == 1 < self.least and not is_figure(record.filled[0]):
            self.footnotes.append(record)
            return False
        if self.footnotes:
            raise self._ragged(self.footnotes[0])
        if size < self.least or any(cell.strip() for cell in record.cells[self.width :]):
            raise self._ragged(record)
        return True

    def _ragged(self, record: Record) -> InputError:
        size = len(record.cells)
        fault = (
            f"column {size + 1} is absent. Add the cell, even if empty"
            if size < self.least
            else f"column {self.width + 1} has no name. Put quotes around any cell that holds "
            f"{self.separator!r}"
        )
        return InputError(
            f"The rows are ragged: line {record.line} has {size} cell(s) and the header has "
            f"{self.width}, so {fault}. If the file was split wrongly, use --separator or --header."
        )


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled in one. `text` ends a line."""
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    # A doubled quote reads as one that closes and one that opens. Index -1 is the last line feed.
    neighbours = content[quotes[::2] - 1].tobytes() + content[quotes[1::2] + 1].tobytes()
    return len(quotes) % 2 == 0 and not neighbours.translate(None, f'"\n{separator}'.encode())


def _count(frame: pl.DataFrame, mark: str) -> pl.Series:
    texts = (cells for cells in frame if cells.dtype == pl.String)
    counts = (cells.str.count_matches(mark, literal=True).fill_null(0) for cells in texts)
    return sum(counts, start=pl.zeros(frame.height, pl.Int64, eager=True))


def _open_quote(line: int) -> InputError:
    return InputError(
        f"A quote opens on line {line} and does not close where a cell ends, or a cell there is "
        f"longer than {csv.field_size_limit():,} characters. Close the quote or remove it."
    )
