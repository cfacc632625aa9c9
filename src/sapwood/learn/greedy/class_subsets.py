"""The best subset of a category column's levels, for any number of classes."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.greedy.classes import ENTROPY, SCALE, SHARE, Classes, add_classes, class_gain
from sapwood.learn.sorting.entries import Entries
from sapwood.learn.sorting.levels import (
    ROWS,
    SUMS,
    WEIGHT,
    Levels,
    cut_order,
    level_key,
    sort_levels,
)

# With three or more classes, every subset is tried up to this many levels in a node.
EXHAUSTIVE_LEVELS = 16
_MOST_PASSES = 8


@step
def subset_classes(
    own: Classes,
    node: Any,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    bar: float,
    tie: float,
) -> Any:
    for level in range(n_levels):
        line = levels.table[level]
        for k in range(len(line)):
            line[k] = 0.0
        at, stop = signed(levels.start[level]), signed(levels.start[level + 1])
        line[WEIGHT] = add_classes(own.weights, entries, at, stop, line[SUMS:])
        line[ROWS] = stop - at
    return group_classes(own, node, levels, n_levels, min_leaf, len(entries) - min_leaf, bar, tie)


@inline
def group_classes(
    own: Classes,
    node: Any,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    most_rows: int,
    bar: float,
    tie: float,
) -> Any:
    """Try orders by each class's share, then single moves; or, for few levels, every subset."""
    n_present, table = node[2], levels.table
    if _ceiling(own, node, levels, n_levels) + tie <= bar:
        return False, bar
    # With two classes one order holds the best subset, unless a leaf minimum rules that out.
    ordering_is_enough = n_present == 2 and (min_leaf == 1 or len(own.present) == 2)
    exhaustive = not ordering_is_enough and n_levels <= EXHAUSTIVE_LEVELS
    left, side, chosen = table[n_levels], levels.trial, levels.goes_right
    # The heuristic climbs from its own best start, even one below the bar.
    best = bar if exhaustive or ordering_is_enough else -np.inf
    found = False

    # Every search is a walk that moves one level at a time, so they share one loop.
    n_orders = 0 if exhaustive else 1 if ordering_is_enough else n_present
    for walk in range(n_orders + (not ordering_is_enough)):
        n_moves, climbing = n_levels - 1, walk == n_orders and not exhaustive
        for k in range(len(left)):
            left[k] = 0.0
        for level in range(n_levels):
            side[level] = True
            if climbing and found and not chosen[level]:
                _move(table, level, side, left)
        if exhaustive:
            n_moves = (1 << (n_levels - 1)) - 1
        elif climbing:
            n_moves = _MOST_PASSES * n_levels
        else:
            for level in range(n_levels):
                share = table[level, SUMS + own.present[walk]] / table[level, WEIGHT]
                levels.key[level] = level_key(share / own.sums[SHARE, own.present[walk]])
            sort_levels(levels.key, levels.order, n_levels)
        best_move = -1
        for move in range(n_moves):
            if exhaustive:  # A Gray code: flip the lowest set bit's level.
                level = 0
                while not (move + 1) >> level & 1:
                    level += 1
            else:
                level = move % n_levels if climbing else signed(levels.order[move])
            _move(table, level, side, left)
            gain = -np.inf
            if min_leaf <= left[ROWS] <= most_rows:
                gain = class_gain(own, node, left[SUMS:], left[WEIGHT], best)
            if gain > best:
                best, best_move, found = gain + tie, move, True
            elif climbing:
                _move(table, level, side, left)
                if move - best_move >= n_levels:
                    break
        if best_move >= 0 and walk < n_orders:
            cut_order(levels.order, n_levels, best_move + 1, chosen)
        elif best_move >= 0:
            gray = (best_move + 1) ^ (best_move + 1) >> 1
            for level in range(n_levels):
                chosen[level] = side[level] if climbing else not gray >> level & 1
    return (True, best) if found and best - tie > bar else (False, bar)


@inline
def _move(table: Floats, level: int, goes_right: Any, left: Floats) -> None:
    sign = 1.0 if goes_right[level] else -1.0
    goes_right[level] = not goes_right[level]
    for k in range(len(left)):
        left[k] += sign * table[unsigned(level), k]


@inline
def _ceiling(own: Classes, node: Any, levels: Levels, n_levels: int) -> float:
    """A gain that no subset beats: that of one branch for each level."""
    bound = 0.0
    for level in range(n_levels):
        line = levels.table[level]
        weight = line[WEIGHT]
        for i in range(node[2]):
            k = own.present[i]
            count, expected = line[SUMS + k], weight * own.sums[SHARE, k]
            if own.kind != ENTROPY:
                bound += own.sums[SCALE, k] * (count - expected) ** 2 / weight
            elif count > 0:
                bound += count * np.log(count / expected)
    return bound
