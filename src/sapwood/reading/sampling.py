"""Reservoir sampling: a uniform sample of a file's rows, without holding the others."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sapwood.reading.raw_table import CellBlock, concat_blocks


def sample_rows(blocks: Iterator[CellBlock], size: int, seed: int) -> tuple[CellBlock, int]:
    """Return `size` rows in file order, and the number of rows in the file.

    Each row draws a random key, and the sample is the rows with the smallest keys.
    """
    rng = np.random.default_rng(seed)
    reservoir: list[CellBlock] = []
    keys, cutoff, n_rows = np.empty(0), 1.0, 0
    for block in blocks:
        drawn = rng.random(len(block.lines))
        n_rows += len(drawn)
        reservoir.append(_copy_rows(block, drawn < cutoff))
        keys = np.concatenate([keys, drawn[drawn < cutoff]])
        if len(keys) > 2 * size:
            cutoff = np.partition(keys, size)[size]
            reservoir = [_copy_rows(concat_blocks(reservoir), keys < cutoff)]
            keys = keys[keys < cutoff]
    chosen = np.zeros(len(keys), dtype=bool)
    chosen[np.argsort(keys, kind="stable")[:size]] = True
    return concat_blocks(reservoir).filter(pl.Series(chosen)), n_rows


def _copy_rows(block: CellBlock, mask: np.ndarray) -> CellBlock:
    """Filtered text still points into its whole block, and would keep that in memory."""
    cells, lines = block.filter(pl.Series(mask))
    return CellBlock(cells.with_columns(pl.col(pl.String) + ""), lines)
