"""Absolute error, in linear time for each column.

The node's rows are kept in the order of y, as a linked list. Taking rows out one at a time moves
the median a step or two, which gives the error of every suffix, and then of every prefix.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, kernel, signed, step
from sapwood.learn.sorting.entries import Entries, rank_at, row_at, weight_at
from sapwood.learn.sorting.levels import ROWS, WEIGHT, Levels, cut_order, sort_levels

# The lines of `numbers` and of `links`. Places count from 1, so that the list has two ends.
_VALUE, _WEIGHT, _LEFT_ERROR, _RIGHT_ERROR = range(4)
_PREVIOUS, _NEXT, _SEQUENCE = range(3)


class Absolute(NamedTuple):
    y: Floats
    weights: Floats | None
    place: Ints  # By row: its place in the node, in the order of y.
    numbers: Floats
    links: Ints


def absolute(y: Floats, weights: Floats | None, n_rows: int) -> Absolute:
    size = n_rows + 2
    place = np.empty(len(y), np.int32)
    return Absolute(y, weights, place, np.empty((4, size)), np.empty((3, size), np.int32))


@inline
def open_absolute(own: Absolute, entries: Entries, start: int, end: int) -> Any:
    n, value, weight = end - start, own.numbers[_VALUE], own.numbers[_WEIGHT]
    origin, whole = own.y[row_at(entries, start + n // 2)], 0.0
    for place in range(1, n + 1):
        row = row_at(entries, start + place - 1)
        own.place[row] = place
        value[place] = own.y[row] - origin
        weight[place] = weight_at(own.weights, entries, start + place - 1)
        whole += weight[place]
    middle, below, loss = 1, weight[1], 0.0
    while 2 * below < whole and middle < n:
        middle += 1
        below += weight[middle]
    for place in range(1, n + 1):
        loss += weight[place] * abs(value[place] - value[middle])
    return loss, whole, n


@step
def _sweep(numbers: Floats, links: Ints, n: int, backward: bool) -> None:
    """Record the error on one side of each cut through the sequence."""
    value, weight = numbers[_VALUE], numbers[_WEIGHT]
    previous, following = links[_PREVIOUS], links[_NEXT]
    whole = total = 0.0
    for place in range(1, n + 1):
        previous[place], following[place] = place - 1, place + 1
        whole += weight[place]
        total += weight[place] * value[place]
    middle, weight_below, total_below = 1, 0.0, 0.0
    for taken in range(1, n):
        gone = links[_SEQUENCE, n - taken if backward else taken - 1]
        if gone == middle and following[gone] <= n:
            middle = following[gone]
        elif gone == middle:
            middle = previous[gone]
            weight_below -= weight[middle]
            total_below -= weight[middle] * value[middle]
        elif gone < middle:
            weight_below -= weight[gone]
            total_below -= weight[gone] * value[gone]
        whole -= weight[gone]
        total -= weight[gone] * value[gone]
        following[previous[gone]], previous[following[gone]] = following[gone], previous[gone]
        while 2 * weight_below > whole and previous[middle] > 0:
            middle = previous[middle]
            weight_below -= weight[middle]
            total_below -= weight[middle] * value[middle]
        while 2 * (weight_below + weight[middle]) < whole and following[middle] <= n:
            weight_below += weight[middle]
            total_below += weight[middle] * value[middle]
            middle = following[middle]
        error = total - 2 * total_below - value[middle] * (whole - 2 * weight_below)
        if backward:
            numbers[_LEFT_ERROR, n - taken] = error
        else:
            numbers[_RIGHT_ERROR, taken] = error


@inline
def _append(own: Absolute, entries: Entries, at: int, stop: int, length: int) -> int:
    for i in range(stop - at):
        own.links[_SEQUENCE, length + i] = own.place[row_at(entries, at + i)]
    return length + stop - at


@inline
def _gain(own: Absolute, loss: float, n_left: int) -> float:
    return loss - own.numbers[_LEFT_ERROR, n_left] - own.numbers[_RIGHT_ERROR, n_left]


@inline
def cut_absolute(
    own: Absolute, node: Any, entries: Entries, span: Any, bar: float, tie: float
) -> Any:
    loss, _, n = node
    start, first, last, extra, extra_end = span
    n_extra = _append(own, entries, extra, extra_end, signed(0))
    _append(own, entries, start, start + n - n_extra, n_extra)
    for backward in (False, True):
        _sweep(own.numbers, own.links, n, backward)
    best = -1
    for cut in range(first, last + 1):
        gain = _gain(own, loss, n_extra + cut - start)
        if gain > bar and rank_at(entries, cut - 1) != rank_at(entries, cut):
            best, bar = cut, gain + tie
    return best, bar


@step
def subset_absolute(
    own: Absolute,
    node: Any,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    bar: float,
    tie: float,
) -> Any:
    """Order the levels by their medians, and take the best prefix."""
    loss, _, n = node
    table, start, order, level_of = levels.table, levels.start, levels.order, own.links[_NEXT]
    for level in range(n_levels):
        table[level, ROWS], table[level, WEIGHT] = start[level + 1] - start[level], 0.0
        for at in range(start[level], start[level + 1]):
            level_of[own.place[row_at(entries, at)]] = level
            table[level, WEIGHT] += weight_at(own.weights, entries, at) / 2
    for place in range(1, n + 1):  # Spend half of each level's weight to reach its median.
        if table[level_of[place], WEIGHT] > 0:
            table[level_of[place], WEIGHT] -= own.numbers[_WEIGHT, place]
            levels.key[level_of[place]] = own.numbers[_VALUE, place]
    sort_levels(levels.key, order, n_levels)
    length = signed(0)
    for i in range(n_levels):
        length = _append(own, entries, signed(start[order[i]]), signed(start[order[i] + 1]), length)
    for backward in (False, True):
        _sweep(own.numbers, own.links, n, backward)
    n_left, rows = 0, 0
    for i in range(n_levels - 1):
        rows += int(table[order[i], ROWS])
        if min_leaf <= rows <= n - min_leaf and _gain(own, loss, rows) > bar:
            n_left, bar = i + 1, _gain(own, loss, rows) + tie
    if n_left:
        cut_order(order, n_levels, n_left, levels.goes_right)
    return n_left > 0, bar


def medians(
    start: Ints, n_rows: Ints, row_start: Ints, y: Floats, weights: Floats | None
) -> tuple[Floats, Floats]:
    """Each node's weighted median, and its mean absolute deviation from that.

    Rows sorted by `row_start` put each node's rows at start..start + n_rows.
    """
    order = np.lexsort((y, row_start))
    y, weights = y[order], np.ones(len(y)) if weights is None else weights[order]
    median, deviation = np.empty(len(start)), np.empty(len(start))
    _merge_upward(start, n_rows, y, weights, median, deviation)
    return median, deviation


@kernel
def _merge_upward(
    start: Ints, n_rows: Ints, y: Floats, weights: Floats, median: Floats, deviation: Floats
) -> None:
    """Children come first, so each node's range is two sorted runs, or one."""
    spare_y, spare_weights = np.empty(len(y)), np.empty(len(y))
    for node in range(len(start) - 1, -1, -1):
        low, high = start[node], start[node] + n_rows[node]
        seam = low + 1
        while seam < high and y[seam - 1] <= y[seam]:
            seam += 1
        a, b, whole = low, seam, 0.0
        for at in range(low, high):
            take_left = b == high or (a < seam and y[a] <= y[b])
            taken = a if take_left else b
            a, b = a + take_left, b + (not take_left)
            spare_y[at], spare_weights[at] = y[taken], weights[taken]
            whole += weights[taken]
        for at in range(low, high):
            y[at], weights[at] = spare_y[at], spare_weights[at]
        middle, below = low, weights[low]
        while 2 * below < whole * (1 - 1e-12):
            middle += 1
            below += weights[middle]
        even = 2 * below <= whole * (1 + 1e-12)
        median[node] = (y[middle] + y[middle + 1]) / 2 if even else y[middle]
        error = 0.0
        for at in range(low, high):
            error += weights[at] * abs(y[at] - median[node])
        deviation[node] = error / whole
