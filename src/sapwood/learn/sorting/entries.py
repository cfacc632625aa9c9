"""One 64-bit entry per cell: the value's rank in its column, the row's class, and the row.

A scan then reads one array from left to right, and never needs the values themselves.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, signed, unsigned

Entries = NDArray[np.int64]

LABEL_SHIFT, RANK_SHIFT = 26, 36
ROW_MASK = (1 << LABEL_SHIFT) - 1
LABEL_MASK = (1 << (RANK_SHIFT - LABEL_SHIFT)) - 1
# Missing cells have the top rank, so they come last.
MISSING_RANK = (1 << (63 - RANK_SHIFT)) - 1
# Gains closer than this share of the node's impurity are tied, and the earlier split wins.
# Unless weights are very uneven, it is far above rounding, so the order of summing decides no tie.
TIE = 1e-11


@inline
def row_at(entries: Entries, at: int) -> int:
    return entries[unsigned(at)] & ROW_MASK


@inline
def label_at(entries: Entries, at: int) -> int:
    return (entries[unsigned(at)] >> LABEL_SHIFT) & LABEL_MASK


@inline
def rank_at(entries: Entries, at: int) -> int:
    return entries[unsigned(at)] >> RANK_SHIFT


@inline
def weight_at(weights: Floats | None, entries: Entries, at: int) -> Any:
    """Numba compiles this branch away, so unweighted fits pay nothing for weights."""
    if weights is None:
        return 1.0
    return weights[entries[unsigned(at)] & ROW_MASK]


@inline
def spread_of(left: float, whole: float) -> float:
    """Left weight × right weight, kept positive where rounding has swallowed a tiny side."""
    spread, least = left * (whole - left), 1e-15 * whole * whole
    return spread if spread > least else least


@inline
def heavier_child(left: float, whole: float) -> int:
    """The left one, if they are tied."""
    return signed(whole - 2 * left > TIE * whole)


@inline
def present_end(entries: Entries, start: int, end: int) -> int:
    """Where the missing cells of a range begin."""
    while end - 16 >= start and rank_at(entries, end - 16) == MISSING_RANK:
        end -= 16
    while end > start and rank_at(entries, end - 1) == MISSING_RANK:
        end -= 1
    return end


@inline
def end_of_run(entries: Entries, at: int, end: int) -> int:
    """Where the run of equal values that begins at `at` ends."""
    rank = rank_at(entries, at)
    while at + 16 < end and rank_at(entries, at + 16) == rank:
        at += 16
    while at < end and rank_at(entries, at) == rank:
        at += 1
    return at
