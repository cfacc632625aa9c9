"""Any file as named columns of untyped cells, a part at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sapwood.base.notices import InputError, Notice
from sapwood.reading.formats.delimited import Grid, split_delimited
from sapwood.reading.formats.source import Source, opened, text_blocks
from sapwood.reading.formats.workbook import read_sheet
from sapwood.reading.header import HEAD_ROWS, Header, Record, find_header
from sapwood.reading.options import ReadOptions
from sapwood.reading.tidy import blank_rows, is_blank

PARQUET_CELLS = 2_000_000


class CellBlock(NamedTuple):
    cells: pl.DataFrame  # Text, but for Parquet's own types and a long CSV's plain floats.
    lines: pl.Series

    def where(self, mask: pl.Series) -> "CellBlock":
        return self if mask.all() else CellBlock(self.cells.filter(mask), self.lines.filter(mask))

    def part(self, start: int, stop: int | None = None) -> "CellBlock":
        return CellBlock(self.cells[start:stop], self.lines[start:stop])

    def records(self) -> list[Record]:
        rows = self.cells.cast(pl.String).fill_null("").iter_rows()
        return [Record(line, cells) for line, cells in zip(self.lines, rows, strict=True)]


def joined(parts: Sequence[CellBlock]) -> CellBlock:
    if all(part.cells.dtypes == parts[0].cells.dtypes for part in parts):
        cells = pl.concat([part.cells for part in parts])
    else:
        columns = zip(*(part.cells for part in parts), strict=True)
        cells = pl.DataFrame([_stacked(pieces) for pieces in columns])
    return CellBlock(cells, pl.concat([part.lines for part in parts]))


def _stacked(pieces: Sequence[pl.Series]) -> pl.Series:
    """Join a column that may be floats in some parts: it is floats if its text is so too."""
    if len({piece.dtype for piece in pieces}) == 1:
        return pl.concat(pieces)
    floats = pl.concat([piece.cast(pl.Float64, strict=False) for piece in pieces])
    if floats.count() == sum(piece.count() for piece in pieces):
        return floats
    return pl.concat([piece.cast(pl.String) for piece in pieces])


@dataclass(slots=True, kw_only=True)
class Sheet:
    format: str
    names: list[str]
    parts: Iterator[CellBlock]  # At least one, though it may have no rows.
    notices: list[Notice]  # Grows as the parts are read.
    separator: str | None = None
    unnamed: list[str] = field(default_factory=list)  # The names that we made up.
    header_line: int = 0
    # For each name that the header repeats, its column numbers and what we call them.
    repeated: dict[str, dict[int, str]] = field(default_factory=dict)
    pointed: set[str] = field(default_factory=set)  # Columns known to have a decimal point.

    @property
    def unit(self) -> str:
        return "line" if self.format == "text" else "row"

    def refuse_duplicates(self, used: Collection[str]) -> None:
        for name, copies in self.repeated.items():
            if name in used:
                first, second, *_ = copies
                raise InputError(
                    f"The header on {self.unit} {self.header_line} has a duplicate name: columns "
                    f"{first} and {second} are both {name!r}. Rename one. If this is not the "
                    "header, say where it is with --header (0 for none)."
                )


@contextmanager
def open_sheet(source: Source, options: ReadOptions, *, keep_text: bool) -> Iterator[Sheet]:
    notices: list[Notice] = []
    with opened(source) as file:
        if options.sheet is not None and file.format != "workbook":
            raise InputError("This file is not a workbook, so it has no sheets. Leave out --sheet.")
        if file.format == "parquet":
            parts = _parquet_parts(file.path or b"".join(file.pieces))
            first = next(parts)
            names = first.cells.columns
            yield Sheet(format="parquet", names=names, parts=chain([first], parts), notices=notices)
        elif file.format == "workbook":
            yield _workbook_sheet(b"".join(file.pieces), options, notices)
        else:
            blocks = text_blocks(file.pieces, options.encoding)
            separator, header, grids = split_delimited(blocks, options, notices, keep_text)
            yield _named("text", header, grids, notices, separator=separator)


def _workbook_sheet(content: bytes, options: ReadOptions, notices: list[Notice]) -> Sheet:
    cells, pointed = read_sheet(content, options.sheet, notices)
    rows = CellBlock(cells, pl.int_range(1, cells.height + 1, eager=True))
    head = rows.where(~blank_rows(cells)).part(0, HEAD_ROWS + (options.header or 0)).records()
    header = find_header(head, options.header, "row", notices)
    return _named("workbook", header, iter([rows.part(header.line)]), notices, pointed=pointed)


def _named(
    kind: str,
    header: Header,
    grids: Iterator[Grid],
    notices: list[Notice],
    separator: str | None = None,
    pointed: set[str] | None = None,
) -> Sheet:
    """Name the columns, and leave out those with neither a name nor, at first, a cell."""
    first = next(grids)
    names: dict[str, str] = {}
    unnamed = []
    places: dict[str, list[int]] = {}
    for place, label in enumerate(header.labels):
        if not label and is_blank(first[0].to_series(place)).all():
            continue
        name = label
        if not label or label in places:
            name = f"{label or 'column'}_{place + 1}"
            while name in header.labels or name in names.values():
                name += "_"
        names[str(place)] = name
        if label:
            places.setdefault(label, []).append(place)
        else:
            unnamed.append(name)

    def parts() -> Iterator[CellBlock]:
        for cells, lines in chain([first], grids):
            for place in set(cells.columns) - set(names):
                if len(stray := lines.filter(~is_blank(cells[place]))):
                    raise InputError(
                        f"Column {int(place) + 1} has no name, but it has a value on line "
                        f"{stray[0]}. Name the column, or remove the value."
                    )
            kept = cells if len(names) == cells.width else cells[list(names)]
            kept.columns = list(names.values())
            yield CellBlock(kept, lines)

    if not names:
        raise InputError("The header has no column names. Give its line with --header.")
    return Sheet(
        format=kind,
        names=list(names.values()),
        parts=parts(),
        notices=notices,
        separator=separator,
        header_line=header.line,
        unnamed=unnamed,
        repeated={
            label: {at + 1: names[str(at)] for at in ats}
            for label, ats in places.items()
            if len(ats) > 1
        },
        pointed={names[place] for place in pointed or () if place in names},
    )


def _parquet_parts(content: Path | bytes) -> Iterator[CellBlock]:
    try:
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        size = max(1, PARQUET_CELLS // max(1, len(scan.collect_schema())))
        # Slices, because a streaming query reads far ahead of a slow consumer.
        for start in range(0, max(1, scan.select(pl.len()).collect().item()), size):
            cells = scan.slice(start, size).collect()
            yield CellBlock(cells, pl.int_range(start + 1, start + 1 + cells.height, eager=True))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"The file cannot be read as Parquet ({str(error).splitlines()[0]}). Save it again."
        ) from None
