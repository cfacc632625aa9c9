"""How hard to look ahead. It depends on the table's shape alone, so that results repeat."""

import math
from dataclasses import dataclass

import numpy as np

from sapwood.data.rows import Rows
from sapwood.learn.sorting.levels import SUMS

MOST_LEAVES = 64
_LEAST_LEAVES = 8
_FEW_LEAVES = 16
_LEAST_ROWS = 100
_MOST_CLASSES = 32
_MOST_SUMS = 1 << 24  # In all histograms together.


def _fifths(rank: int) -> list[tuple[int, float, float]]:
    return [(rank, fifth / 5, (fifth + 1) / 5) for fifth in range(5)]


def _anywhere(*ranks: int) -> list[tuple[int, float, float]]:
    return [(rank, 0.0, 1.0) for rank in ranks]


# The rivals of a node's greedy split, the most promising first: the column's rank by its worth,
# and the range of rows in which it is cut.
_RIVALS = (*_anywhere(1, 2, 3), *_fifths(0), *_anywhere(4, 5), *_fifths(1), *_fifths(2))


@dataclass(frozen=True, slots=True)
class Effort:
    leaves: int
    n_bins: int
    rounds: int  # Of smoothing.
    rivals: tuple[tuple[int, float, float], ...]


def effort_for(training: Rows, greedy_leaves: int, cap: int | None) -> Effort | None:
    """`greedy_leaves` is the best size of a greedy tree. None means not to look ahead."""
    (n_rows, n_columns), n_classes = training.data.shape, training.target.n_classes
    if n_rows < _LEAST_ROWS or n_classes > _MOST_CLASSES or greedy_leaves > 2 * MOST_LEAVES:
        return None
    # Smoothed targets support more leaves than raw ones do.
    wanted = max(_LEAST_LEAVES, 2 * greedy_leaves, math.isqrt(n_rows) // 4)
    leaves = int(min(wanted, cap or wanted, MOST_LEAVES))
    n_bins = int(np.clip(2 * math.isqrt(n_rows), 32, 128))
    width = SUMS + (n_classes if n_classes > 2 else 1)
    all_bins = sum(len(column.levels) or n_bins for column in training.data.schema.columns)
    if leaves * all_bins * width > _MOST_SUMS:
        return None
    # Both in rough nanoseconds, for one fold. A rival is tried at every level of the tree.
    allowance = min(3e7, 3e3 * n_rows * max(1.0, n_columns / 10))
    depth = math.log2(leaves)
    on_rows = n_rows * (n_columns / 4 + 2) * width * depth / 3
    per_rival = depth * (on_rows + 2 * leaves * all_bins * width) + 4e3 * leaves
    # Very many rows calm the splits by themselves.
    rounds = 0 if n_rows > 20_000 else 20 if 500 <= n_rows <= 5_000 else 10
    if cap is not None and cap <= _FEW_LEAVES:  # Each split matters more, and trials are short.
        return Effort(leaves, n_bins, 60 if rounds else 0, _RIVALS)
    return Effort(leaves, n_bins, rounds, _RIVALS[: max(2, int(allowance / per_rival))])
