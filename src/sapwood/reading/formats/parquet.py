"""Parquet files, whose columns keep their stored types."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from sapwood.base.notices import InputError
from sapwood.reading.formats.source import InputFile
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable
from sapwood.reading.size_limits import check_width

BLOCK_CELLS = 2_000_000


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    content = file.path or file.read()
    with _naming_damage():
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
        check_width(len(names))
        n_rows = scan.select(pl.len()).collect().item()
    blocks = _blocks(scan, n_rows, len(names))
    return RawTable(names=names, blocks=blocks, n_rows=n_rows, index_columns=_index_of(content))


def _index_of(content: Path | bytes) -> list[str]:
    """The columns that pandas lists as its index. A plain range is described there, not stored."""
    try:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
            index = json.loads(pl.read_parquet_metadata(file)["pandas"])["index_columns"]
        return [name for name in index if isinstance(name, str)]
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        return []


def _blocks(scan: pl.LazyFrame, n_rows: int, n_columns: int) -> Iterator[CellBlock]:
    size = max(1, BLOCK_CELLS // max(1, n_columns))
    with _naming_damage():
        # Slices, because a streaming query reads far ahead of a slow consumer.
        for start in range(0, max(1, n_rows), size):
            yield CellBlock.numbered(scan.slice(start, size).collect(), start + 1)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"The file cannot be read as Parquet ({str(error).splitlines()[0]}). Save it again."
        ) from None
