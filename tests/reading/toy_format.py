"""A toy file format: `@toy table` and the names on the first line, then a row on each line."""

import polars as pl

from sapwood.reading.raw_table import CellBlock, RawTable


def recognises(head):
    return head.startswith(b"@toy table")


def read(file, options, keep_text):
    header, *lines = file.read().decode(options.encoding or "utf-8").splitlines()
    names = header.split()[2:]
    cells = pl.DataFrame([line.split() for line in lines], schema=names, orient="row")
    return RawTable(names=names, blocks=iter([CellBlock.numbered(cells, 2)]), line_noun="line")
