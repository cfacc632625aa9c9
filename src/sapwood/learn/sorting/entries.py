"""One 64-bit entry per cell: the value's rank in its column, the row's class, and the row.

From the top, the bits are 27 of rank, 10 of class and 26 of row. Equal values have equal ranks.
A scan then reads one array from left to right, and never needs the values themselves.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, subroutine, unsigned

Entries = NDArray[np.int64]

LABEL_SHIFT, RANK_SHIFT = 26, 36
ROW_MASK = (1 << LABEL_SHIFT) - 1
LABEL_MASK = (1 << (RANK_SHIFT - LABEL_SHIFT)) - 1
# Missing cells have the top rank, so they come last.
MISSING_RANK = (1 << (63 - RANK_SHIFT)) - 1
# Gains closer than this share of the node's impurity are tied, and the earlier split wins.
# Unless weights are very uneven, it is far above rounding, so the order of summing decides no tie.
TIE = 1e-11


class CutSpan(NamedTuple):
    """The cuts `first` to `last` of a column. A cut sends the entries start..cut left."""

    start: int
    first: int
    last: int
    missing: int  # The missing cells missing..missing_end go left too.
    missing_end: int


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
def weight_product(left: float, total: float) -> float:
    """Left weight × right weight, kept positive where one side's weight is lost in rounding."""
    product, least = left * (total - left), 1e-15 * total * total
    return product if product > least else least


@inline
def heavier_child(left: float, total: float) -> int:
    """The left one, if they are tied."""
    return signed(total - 2 * left > TIE * total)


@inline
def missing_start(entries: Entries, start: int, end: int) -> int:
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


@subroutine
def find_runs(entries: Entries, start: int, end: int, run_start: Ints) -> int:
    """Note where each run of equal values begins, counted from `start`, and count the runs."""
    n_runs, at = 0, start
    while at < end:
        run_start[n_runs] = at - start
        n_runs, at = n_runs + 1, end_of_run(entries, at, end)
    run_start[n_runs] = end - start
    return n_runs


@inline
def cut_span(start: int, gaps_start: int, end: int, missing_left: int, min_leaf: int) -> CutSpan:
    """The cuts that leave `min_leaf` rows on each side of start..end."""
    n_missing = (end - gaps_start) * missing_left
    first = start + max(1, min_leaf - n_missing)
    last = min(gaps_start - missing_left, end - n_missing - min_leaf)
    return CutSpan(start, first, last, gaps_start, gaps_start + n_missing)
