"""Parquet files, whose columns keep their stored types."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from sapwood.base.notices import InputError
from sapwood.reading.formats.source import InputFile
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable

BLOCK_CELLS = 2_000_000


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    blocks = _blocks(file.path or file.read())
    first = next(blocks)
    return RawTable(names=first.cells.columns, blocks=chain([first], blocks))


def _blocks(content: Path | bytes) -> Iterator[CellBlock]:
    try:
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        size = max(1, BLOCK_CELLS // max(1, len(scan.collect_schema())))
        # Slices, because a streaming query reads far ahead of a slow consumer.
        for start in range(0, max(1, scan.select(pl.len()).collect().item()), size):
            yield CellBlock.numbered(scan.slice(start, size).collect(), start + 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"The file cannot be read as Parquet ({str(error).splitlines()[0]}). Save it again."
        ) from None
