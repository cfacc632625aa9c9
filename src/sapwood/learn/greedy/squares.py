"""Squared error. Two-class Gini is twice the squared error of a 0/1 target, so it is here too.

With residuals r = w·(y − node mean) and s their sum on the left, a split removes
s² · W / (W_left · W_right). The loops cross-multiply, and divide only for a new best.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.sorting.entries import (
    MISSING_RANK,
    TIE,
    Entries,
    label_at,
    rank_at,
    row_at,
    spread_of,
    weight_at,
)
from sapwood.learn.sorting.levels import (
    ROWS,
    SUMS,
    WEIGHT,
    Levels,
    cut_order,
    level_key,
    sort_levels,
)

_BLOCK = 16
_SURVEYED_ROWS = 128
_RECIPROCAL = 1 / np.maximum(np.arange(_SURVEYED_ROWS), 1)


class Squares(NamedTuple):
    """With `y` None, the target is the class in each entry, and there are no weights."""

    y: Floats | None
    weights: Floats | None
    residual: Floats | None  # By row, for the node at hand.
    blocks: Floats
    inverse: Floats  # W / (W_left · W_right) by rows on the left, so empty with weights.


def squares(y: Floats | None, weights: Floats | None, n_rows: int) -> Squares:
    residual = None if y is None else np.empty(len(y))
    inverse = np.zeros(_SURVEYED_ROWS if weights is None else 0)
    return Squares(y, weights, residual, np.empty((n_rows // _BLOCK + 2, 4)), inverse)


@inline
def target_at(y: Floats | None, entries: Entries, at: int) -> float:
    if y is None:
        return float(label_at(entries, at))
    return y[row_at(entries, at)]


@inline
def _remember(residual: Floats | None, entries: Entries, at: int, value: float) -> None:
    if residual is not None:
        residual[row_at(entries, at)] = value


@inline
def _residual_at(residual: Floats | None, entries: Entries, at: int, mean: float) -> float:
    if residual is None:
        return label_at(entries, at) - mean
    return residual[row_at(entries, at)]


@inline
def _block_sums(residual: Floats | None, entries: Entries, at: int, mean: float) -> Any:
    """The sum of a block's residuals, and of their sizes."""
    if residual is None:
        ones = 0
        for i in range(_BLOCK):
            ones += label_at(entries, at + i)
        return ones - _BLOCK * mean, ones * (1 - 2 * mean) + _BLOCK * mean
    total = size = 0.0
    for i in range(0, _BLOCK, 4):  # By fours, so that the additions overlap.
        a, b = residual[row_at(entries, at + i)], residual[row_at(entries, at + i + 1)]
        c, d = residual[row_at(entries, at + i + 2)], residual[row_at(entries, at + i + 3)]
        total += (a + b) + (c + d)
        size += (abs(a) + abs(b)) + (abs(c) + abs(d))
    return total, size


@inline
def _block_weight(weights: Floats | None, entries: Entries, at: int) -> float:
    if weights is None:
        return float(_BLOCK)
    weight = 0.0
    for i in range(_BLOCK):
        weight += weights[row_at(entries, at + i)]
    return weight


@inline
def _origin(y: Floats | None, entries: Entries, at: int) -> float:
    if y is None:
        return 0.0
    return y[row_at(entries, at)]


@inline
def open_squares(own: Squares, entries: Entries, start: int, end: int) -> Any:
    # Measuring from one of the node's own values makes any offset in y harmless,
    # and gives a constant target an error of exactly 0.
    origin = _origin(own.y, entries, start)
    weight = total = loss = 0.0
    for at in range(start + ((end - start) & 1), end, 2):  # By twos, so that the additions overlap.
        w, v = weight_at(own.weights, entries, at), weight_at(own.weights, entries, at + 1)
        first, second = target_at(own.y, entries, at), target_at(own.y, entries, at + 1)
        weight, total = weight + (w + v), total + (w * (first - origin) + v * (second - origin))
    w = weight_at(own.weights, entries, start) * ((end - start) & 1)
    weight, total = weight + w, total + w * (target_at(own.y, entries, start) - origin)
    mean = total / weight
    for at in range(start, end):
        w, gap = weight_at(own.weights, entries, at), target_at(own.y, entries, at) - origin - mean
        _remember(own.residual, entries, at, w * gap)
        loss += w * gap * gap
    return loss, weight, mean


@inline
def survey_squares(
    own: Squares, node: Any, entries: Entries, columns: Any, min_leaf: int, ceilings: Floats
) -> float:
    loss, _, mean = node
    if columns[2] > len(own.inverse):
        return 0.0
    perfect = loss * (1 - TIE)
    return _survey(own.residual, mean, perfect, entries, columns, min_leaf, own.inverse, ceilings)


@step
def _survey(
    residual: Floats | None,
    mean: float,
    perfect: float,
    entries: Entries,
    columns: Any,
    min_leaf: int,
    inverse: Floats,
    ceilings: Floats,
) -> float:
    """In a small node, branches cost more than arithmetic: take each column's best gain blindly.

    Categories and columns with gaps are left to the exact search.
    """
    start, stride, n_rows, is_category = columns
    for n_left in range(1, n_rows):
        allowed = (min_leaf <= n_left) & (n_left <= n_rows - min_leaf)
        both = _RECIPROCAL[unsigned(n_left)] + _RECIPROCAL[unsigned(n_rows - n_left)]
        inverse[unsigned(n_left)] = both if allowed else 0.0
    floor = 0.0
    for j in range(len(is_category)):
        rank, top = rank_at(entries, start), rank_at(entries, start + n_rows - 1)
        best = total = 0.0
        if is_category[j] or top == MISSING_RANK or floor > perfect:
            best = np.inf
        elif rank != top:
            for n_left in range(1, n_rows):
                total += _residual_at(residual, entries, start + n_left - 1, mean)
                following = rank_at(entries, start + n_left)
                # Within a run of equal values this reads inverse[0], which is 0.
                gain = total * total * inverse[unsigned(n_left & (rank - following) >> 63)]
                best, rank = gain if gain > best else best, following
            floor = best if best > floor else floor
        ceilings[j] = best
        start += stride
    return floor


@step
def _screen_blocks(
    residual: Floats | None,
    weights: Floats | None,
    blocks: Floats,
    node: Any,
    entries: Entries,
    span: Any,
    total: float,
    weight: float,
    bar: float,
    tie: float,
) -> Any:
    """Sum whole blocks, and keep only those in which a cut could pass the bar.

    A cut that raises the bar is returned too: very uneven weights can hide it from the closer look.
    """
    _, whole, mean = node
    at, first, last, _, _ = span
    n_kept, best, spread, level = 0, -1, weight * (whole - weight), bar / whole
    while at + _BLOCK <= last:
        change, size = _block_sums(residual, entries, at, mean)
        heavier, stop = weight + _block_weight(weights, entries, at), at + _BLOCK
        # No prefix of the block strays further than its positive or its negative part.
        reach = abs(total + change / 2) + size / 2
        later = heavier * (whole - heavier)
        least = later if later < spread else spread
        if not reach * reach <= level * least and rank_at(entries, at) != rank_at(entries, stop):
            kept = blocks[unsigned(n_kept)]
            kept[0], kept[1], kept[2] = at, total, weight
            kept[3] = reach * reach * whole / least if least > 0 else np.inf
            n_kept += 1
            if stop >= first and rank_at(entries, stop - 1) != rank_at(entries, stop):
                # A real cut at the block's end: the best is at least as good.
                gain = (total + change) ** 2 * whole / spread_of(heavier, whole) - 2 * tie
                if gain > bar:
                    best, bar, level = stop, gain, gain / whole
        total, weight, spread, at = total + change, heavier, later, stop
    return n_kept, at, total, weight, best, bar


@inline
def cut_squares(
    own: Squares, node: Any, entries: Entries, span: Any, bar: float, tie: float
) -> Any:
    _, whole, mean = node
    at, first, last, extra, extra_end = span
    weights, residual, blocks = own.weights, own.residual, own.blocks
    n_kept, best, total, weight = 0, -1, 0.0, 0.0
    for missing in range(extra, extra_end):
        total += _residual_at(residual, entries, missing, mean)
        weight += weight_at(weights, entries, missing)
    if at + 2 * _BLOCK <= last:
        n_kept, at, total, weight, best, bar = _screen_blocks(
            residual, weights, blocks, node, entries, span, total, weight, bar, tie
        )

    tail = at, last, total, weight
    for block in range(n_kept + 1):
        at, stop, total, weight = tail
        if block < n_kept:
            kept = blocks[unsigned(block)]
            if kept[3] <= bar:
                continue
            at, stop, total, weight = int(kept[0]), int(kept[0]) + _BLOCK, kept[1], kept[2]
        for cut in range(at + 1, stop + 1):
            total += _residual_at(residual, entries, cut - 1, mean)
            weight += weight_at(weights, entries, cut - 1)
            spread = spread_of(weight, whole)
            if total * total * whole > bar * spread:  # noqa: SIM102
                if cut >= first and rank_at(entries, cut - 1) != rank_at(entries, cut):
                    best, bar = cut, total * total * whole / spread + tie
    return best, bar


@step
def subset_squares(
    own: Squares,
    node: Any,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    bar: float,
    tie: float,
) -> Any:
    table, mean = levels.table, node[2]
    for level in range(n_levels):
        at, stop = signed(levels.start[level]), levels.start[level + 1]
        table[level, ROWS] = stop - at
        total = weight = 0.0
        while at + _BLOCK <= stop:
            total += _block_sums(own.residual, entries, at, mean)[0]
            weight += _block_weight(own.weights, entries, at)
            at += _BLOCK
        for rest in range(at, stop):
            total += _residual_at(own.residual, entries, rest, mean)
            weight += weight_at(own.weights, entries, rest)
        table[level, WEIGHT], table[level, SUMS] = weight, total
    return group_squares(own, node, levels, n_levels, min_leaf, len(entries) - min_leaf, bar, tie)


@inline
def group_squares(
    own: Squares,
    node: Any,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    most_rows: int,
    bar: float,
    tie: float,
) -> Any:
    """Order the levels by their mean residuals: the best subset is a prefix (Fisher 1958)."""
    loss, whole, _ = node
    table, order, deviation = levels.table, levels.order, np.sqrt(loss / whole)
    for level in range(n_levels):
        levels.key[level] = level_key(table[level, SUMS] / table[level, WEIGHT] / deviation)
    sort_levels(levels.key, order, n_levels)
    n_left, rows, weight, total = 0, 0.0, 0.0, 0.0
    for i in range(n_levels - 1):
        line = table[order[i]]
        rows, weight, total = rows + line[ROWS], weight + line[WEIGHT], total + line[SUMS]
        gain = total * total * whole / spread_of(weight, whole)
        if gain > bar and min_leaf <= rows <= most_rows:
            n_left, bar = i + 1, gain + tie
    if n_left:
        cut_order(order, n_levels, n_left, levels.goes_right)
    return n_left > 0, bar
