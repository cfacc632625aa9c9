"""Ruling out the bins of a column that cannot hold a node's best cut.

A cut between two bins has an exact gain. Inside a bin, the left side's surplus is a straight line
plus a stray part. The line gains no more than at its ends, and the roots of the two parts' gains
at most add up.
"""

from typing import Any

import numpy as np

from sapwood.base.arrays import Flags, Floats
from sapwood.base.kernel import inline, step
from sapwood.learn.greedy.binned.bins import MOST_BINS
from sapwood.learn.greedy.binned.criteria import (
    ceiling,
    strays,
)
from sapwood.learn.greedy.binned.sums import extra, read_side
from sapwood.learn.greedy.binned.table import (
    BOUND,
    GAIN,
    INVERSE,
    SPARE,
    Binned,
    Records,
)
from sapwood.learn.sorting.entries import spread_of
from sapwood.learn.sorting.levels import ROWS, WEIGHT
from sapwood.tree.route import first_at_least

# Below any gain, and above the mark for no cut.
ABOVE_NONE = -0.5


@inline
def n_ways(records: Records, sums: Floats, j: int) -> int:
    """2 if the column has missing cells to send either way."""
    end = records.first[j + 1]
    return 1 + (sums[ROWS, end - 1] > sums[ROWS, end - 2])


@inline
def column_of(records: Records, sums: Floats, j: int, missing_left: int) -> Any:
    """(The first bin with rows, the bins up to the last such, the missing cells' bin, its side)."""
    rows, missing = sums[ROWS], records.first[j + 1] - 2
    first = first_at_least(rows, records.first[j] + 1, missing + 1, 1.0) - 1
    end = first_at_least(rows, first, missing + 1, rows[missing])
    return first, end - first, missing, missing_left


@step
def screen_column(
    own: Any, node: Any, sums: Floats, is_single: Flags, column: Any, allowed: Any, screen: Floats
) -> Any:
    """Give GAIN the cut before each bin, and BOUND the best inside it; -1 where there is none.

    Return the place of the best of those cuts, and a gain that no cut in the column passes.
    """
    (first, n_bins, missing, missing_left), (least, most), whole = column, allowed, node[1]
    strays(own, node, sums, column, screen)
    rows, weight, single = sums[ROWS, first:], sums[WEIGHT, first:], is_single[first:]
    more_rows = extra(sums[ROWS], missing, missing_left)
    more_weight = extra(sums[WEIGHT], missing, missing_left)
    steepest = np.inf if own.weights is not None else whole / (least * most)
    least, most = max(least - more_rows, 1.0), most - more_rows
    for at in range(n_bins + 1):
        screen[INVERSE, at] = whole / spread_of(weight[at] + more_weight, whole)
        screen[GAIN, at] *= screen[INVERSE, at]
    top = best = 0
    unit = 1 / node[0]  # Keeps a product of two gains within range.
    for at in range(n_bins):
        line = _larger(screen[GAIN, at], screen[GAIN, at + 1])
        inverse = _smaller(_larger(screen[INVERSE, at], screen[INVERSE, at + 1]), steepest)
        stray = _smaller(screen[SPARE, at], screen[BOUND, at] * inverse)
        has_cuts = (rows[at + 1] - rows[at] > 1) & (rows[at + 1] > least) & (rows[at] < most)
        bound = line + stray + 2 * node[0] * np.sqrt(line * unit * (stray * unit))
        screen[BOUND, at] = bound if has_cuts & (not single[at]) else -1.0
        top = max(top, _bits(screen[BOUND, at]))
    for at in range(n_bins + 1):
        gain = screen[GAIN, at] if (least <= rows[at]) & (rows[at] <= most) else -1.0
        screen[GAIN, at] = gain
        best = max(best, _bits(gain) & -MOST_BINS | at)
    return best % MOST_BINS, np.int64(max(top, best | MOST_BINS - 1)).view(np.float64)


@inline
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@inline
def _smaller(a: float, b: float) -> float:
    return a if a < b else b


@inline
def _bits(gain: float) -> Any:
    """Gains order as their bits do, and only the maximum of integers is vectorised."""
    return np.float64(gain).view(np.int64)


@inline
def choose_bins(table: Binned, node: Any, sums: Floats, column: Any, bar: float) -> int:
    """Choose the bins in which a cut could pass the bar, and return their rows."""
    (first, n_bins, missing, missing_left), n_rows = column, 0.0
    left, upto = table.sides[0], table.sides[1]
    for code in range(n_bins):
        chosen = table.screen[BOUND, code] > max(bar, ABOVE_NONE)
        if chosen:
            read_side(sums, first + code, missing, missing_left, left)
            read_side(sums, first + code + 1, missing, missing_left, upto)
            chosen = ceiling(table.criterion, node, left, upto) > bar
            n_rows += chosen * (upto[ROWS] - left[ROWS])
        table.chosen[first + code] = chosen
    table.chosen[missing] = False
    return int(n_rows)
