"""What each criterion does with sums by bin.

`fill(own, records, start, end, shelf, slot, source)` sums a range of records into a slot, from the
origin of slot `source`, or with NO_SLOT from their own mean.

`open_sums(own, records, shelf, slot)` returns the node as `open_node` does. Its loss is negative if
too many digits have cancelled, and then the slot must be filled anew.

`add_row(own, words, at, origin, side)` adds an entry to a line of sums, and `gain_of(own, node,
side, bar)` is the gain of sending such a line left. A result not above `bar` may overstate it.

`strays(own, node, sums, column, screen)` fills three lines of the screen, for a column as
`column_of` gives it. Before each bin, GAIN gets the left side's squared surplus. For each bin,
SPARE gets its own impurity, and BOUND the square of the most that the surplus can stray from a
straight line through it. INVERSE is its scratch.

`ceiling(own, node, left, upto)` is another gain that no cut between two lines of sums can pass.

`group(own, node, levels, n_levels, min_leaf, most_rows, bar, tie)` is `best_subset` for a table
that is filled, and whose lines have been through `as_level(own, node, line)`.
"""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, lean_kernel, per_type, signed, unsigned
from sapwood.learn.greedy.binned.sums import SQUARES, count_classes, extra, mean_of, sum_moments
from sapwood.learn.greedy.binned.table import BOUND, GAIN, INVERSE, NO_SLOT, SPARE, Records, Shelf
from sapwood.learn.greedy.class_subsets import group_classes
from sapwood.learn.greedy.classes import (
    ENTROPY,
    SCALE,
    SHARE,
    TOTAL,
    Classes,
    class_gain,
    information,
    open_totals,
)
from sapwood.learn.greedy.squares import Squares, group_squares
from sapwood.learn.sorting.entries import Entries, label_at, row_at, spread_of, weight_at
from sapwood.learn.sorting.levels import SUMS, WEIGHT

ORIGIN, SUMMED = range(2)
# Sums are trusted while the loss is this share of the squares that they started from.
_LEAST_KEPT = 1e-3


@inline
def _fill_squares(
    own: Squares, records: Records, start: int, end: int, shelf: Shelf, slot: int, source: int
) -> None:
    _fill(own.y, own.weights, records, start, end, shelf, slot, source)


@inline
def _fill(
    y: Floats | None,
    weights: Floats | None,
    records: Records,
    start: int,
    end: int,
    shelf: Shelf,
    slot: int,
    source: int,
) -> None:
    sums, basis = shelf.sums[slot], shelf.basis
    if y is None:
        count_classes(None, records, start, end, shelf.tally, sums)
    else:
        own_mean = source == NO_SLOT
        origin = mean_of(y, weights, records, start, end) if own_mean else basis[source, ORIGIN]
        sum_moments(y, weights, origin, records, start, end, shelf.tally, sums)
        basis[slot, ORIGIN], basis[slot, SUMMED] = origin, sums[SQUARES, records.first[1] - 1]


@inline
def _summed(y: Floats | None) -> int:
    """The line that sums the target. Without `y` it is the count of class 1."""
    if y is None:
        return SUMS + 1
    return SUMS


@inline
def _open_squares(own: Squares, records: Records, shelf: Shelf, slot: int) -> Any:
    # With a 0/1 target, the count of ones is also the sum of squares.
    sums, last = shelf.sums[slot], records.first[1] - 1
    weight, total = sums[WEIGHT, last], sums[_summed(own.y), last]
    loss = sums[SQUARES, last] - total * (total / weight)
    worn = _summed(own.y) == SUMS and loss < _LEAST_KEPT * shelf.basis[slot, SUMMED]
    return -1.0 if worn else loss, weight, total / weight


@inline
def _gap_at(y: Floats | None, words: Entries, at: int, origin: float) -> float:
    if y is None:
        return float(label_at(words, at))
    return y[row_at(words, at)] - origin


@inline
def _add_squares(own: Squares, words: Entries, at: int, origin: float, side: Floats) -> None:
    w = weight_at(own.weights, words, at)
    side[WEIGHT] += w
    side[_summed(own.y)] += w * _gap_at(own.y, words, at, origin)


@inline
def _gain_squares(own: Squares, node: Any, side: Floats, bar: float) -> float:
    _, whole, mean = node
    surplus = side[_summed(own.y)] - side[WEIGHT] * mean
    return surplus * surplus * whole / spread_of(side[WEIGHT], whole)


@inline
def _strays_squares(own: Squares, node: Any, sums: Floats, column: Any, screen: Floats) -> None:
    loss, _, mean = node
    first, n_bins, missing, missing_left = column
    line, counted = _summed(own.y), _summed(own.y) != SUMS
    offset = extra(sums[line], missing, missing_left)
    offset -= mean * extra(sums[WEIGHT], missing, missing_left)
    weight, total, squares = sums[WEIGHT, first:], sums[line, first:], sums[SQUARES, first:]
    for at in range(n_bins + 1):
        surplus = total[at] - weight[at] * mean + offset
        screen[GAIN, at] = surplus * surplus
    for at in range(n_bins):
        w, own_total = weight[at + 1] - weight[at], total[at + 1] - total[at]
        explained = own_total * own_total / w if w > 0 else 0.0
        impurity = abs(squares[at + 1] - squares[at] - explained) + 1e-11 * loss
        screen[SPARE, at], screen[BOUND, at] = impurity, impurity * (impurity if counted else w / 4)


@inline
def _no_ceiling(own: Squares, node: Any, left: Floats, upto: Floats) -> float:
    return np.inf


@inline
def _level_squares(own: Squares, node: Any, line: Floats) -> None:
    line[SUMS] = line[_summed(own.y)] - line[WEIGHT] * node[2]


@inline
def _fill_classes(
    own: Classes, records: Records, start: int, end: int, shelf: Shelf, slot: int, source: int
) -> None:
    count_classes(own.weights, records, start, end, shelf.tally, shelf.sums[slot])


@inline
def _open_classes(own: Classes, records: Records, shelf: Shelf, slot: int) -> Any:
    sums, last = shelf.sums[slot], records.first[1] - 1
    for k in range(len(own.present)):
        own.sums[TOTAL, k] = sums[SUMS + k, last]
    return open_totals(own, sums[WEIGHT, last])


@inline
def _add_classes(own: Classes, words: Entries, at: int, origin: float, side: Floats) -> None:
    w = weight_at(own.weights, words, at)
    side[WEIGHT] += w
    side[unsigned(SUMS + label_at(words, at))] += w


@inline
def _gain_classes(own: Classes, node: Any, side: Floats, bar: float) -> float:
    return class_gain(own, node, side[SUMS:], side[WEIGHT], bar)


@inline
def _strays_classes(own: Classes, node: Any, sums: Floats, column: Any, screen: Floats) -> None:
    first, n_bins, missing, missing_left = column
    weight = sums[WEIGHT, first:]
    for at in range(n_bins + 1):
        screen[GAIN, at] = screen[SPARE, at] = screen[BOUND, at] = 0.0
    inverse = screen[INVERSE]
    for at in range(n_bins):
        inverse[at] = 1 / (weight[at + 1] - weight[at] + 1e-300)
    for i in range(node[2]):
        k = signed(own.present[i])
        share, scale, count = own.sums[SHARE, k], own.sums[SCALE, k], sums[SUMS + k, first:]
        offset = extra(sums[SUMS + k], missing, missing_left)
        offset -= share * extra(sums[WEIGHT], missing, missing_left)
        for at in range(n_bins + 1):
            surplus = count[at] - weight[at] * share + offset
            screen[GAIN, at] += scale * surplus * surplus
        for at in range(n_bins):
            # The surplus strays furthest if the class comes first or last in the bin.
            inside = count[at + 1] - count[at]
            rest = 1 - inside * inverse[at]
            stray = inside * (rest if rest > 0 else 0.0)
            screen[SPARE, at] += scale * stray
            screen[BOUND, at] += scale * stray * stray


@inline
def _ceiling_classes(own: Classes, node: Any, left: Floats, upto: Floats) -> float:
    if own.kind != ENTROPY:
        return np.inf
    return information(own, node, left[SUMS:], left[WEIGHT], upto[SUMS:], upto[WEIGHT])


@inline
def _level_classes(own: Classes, node: Any, line: Floats) -> None:
    pass


fill = per_type(Squares=_fill_squares, Classes=_fill_classes)
open_sums = per_type(Squares=_open_squares, Classes=_open_classes)
add_row = per_type(Squares=_add_squares, Classes=_add_classes)
gain_of = per_type(Squares=_gain_squares, Classes=_gain_classes)
strays = per_type(Squares=_strays_squares, Classes=_strays_classes)
ceiling = per_type(Squares=_no_ceiling, Classes=_ceiling_classes)
as_level = per_type(Squares=_level_squares, Classes=_level_classes)
group = per_type(Squares=group_squares, Classes=group_classes)


@lean_kernel
def sum_records(
    own: Any, records: Records, shelf: Shelf, origin: float, start: int, end: int
) -> None:
    """`fill` slot 0 from a given origin, so that the sums of several ranges add up."""
    shelf.basis[0, ORIGIN], shelf.basis[0, SUMMED] = origin, 0.0
    fill(own, records, start, end, shelf, signed(0), signed(0))
