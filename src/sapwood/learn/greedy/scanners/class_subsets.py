"""The best subset of a category column's levels, for any number of classes."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, signed, subroutine, unsigned
from sapwood.learn.greedy.scanners.classes import (
    ENTROPY,
    SCALE,
    SHARE,
    ClassNode,
    ClassScanner,
    add_classes,
    class_gain,
)
from sapwood.learn.sorting.entries import Entries
from sapwood.learn.sorting.levels import (
    EXHAUSTIVE_LEVELS,
    ROWS,
    SUMS,
    WEIGHT,
    Levels,
    cut_order,
    level_key,
    sort_levels,
)

_MAX_PASSES = 8


@subroutine
def subset_classes(
    scanner: ClassScanner,
    node: ClassNode,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    to_beat: float,
    tie: float,
) -> Any:
    for level in range(n_levels):
        sums = levels.table[level]
        for k in range(len(sums)):
            sums[k] = 0.0
        at, stop = signed(levels.start[level]), signed(levels.start[level + 1])
        sums[WEIGHT] = add_classes(scanner.weights, entries, at, stop, sums[SUMS:])
        sums[ROWS] = stop - at
    return group_classes(
        scanner, node, levels, n_levels, min_leaf, len(entries) - min_leaf, to_beat, tie
    )


@inline
def group_classes(
    scanner: ClassScanner,
    node: ClassNode,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    max_left: int,
    to_beat: float,
    tie: float,
) -> Any:
    """Try every subset of a few levels; else orderings by each class's share, then single moves."""
    n_present, table = node.n_present, levels.table
    if _upper_bound(scanner, node, levels, n_levels) + tie <= to_beat:
        return False, to_beat
    # With two classes one order holds the best subset, unless a leaf minimum rules that out.
    ordering_is_enough = n_present == 2 and (min_leaf == 1 or len(scanner.present) == 2)
    exhaustive = not ordering_is_enough and n_levels <= EXHAUSTIVE_LEVELS
    left, side, chosen = table[n_levels], levels.trial, levels.goes_right
    # Hill climbing starts from the best ordering, even one below the gain to beat.
    best = to_beat if exhaustive or ordering_is_enough else -np.inf
    found = False

    # Every kind of search moves one level at a time, so they share one loop.
    n_orders = 0 if exhaustive else 1 if ordering_is_enough else n_present
    for search in range(n_orders + (not ordering_is_enough)):
        n_moves, climbing = n_levels - 1, search == n_orders and not exhaustive
        for k in range(len(left)):
            left[k] = 0.0
        for level in range(n_levels):
            side[level] = True
            if climbing and found and not chosen[level]:
                _move(table, level, side, left)
        if exhaustive:
            n_moves = (1 << (n_levels - 1)) - 1
        elif climbing:
            n_moves = _MAX_PASSES * n_levels
        else:
            for level in range(n_levels):
                share = table[level, SUMS + scanner.present[search]] / table[level, WEIGHT]
                levels.key[level] = level_key(share / scanner.sums[SHARE, scanner.present[search]])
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
            if min_leaf <= left[ROWS] <= max_left:
                gain = class_gain(scanner, node, left[SUMS:], left[WEIGHT], best)
            if gain > best:
                best, best_move, found = gain + tie, move, True
            elif climbing:
                _move(table, level, side, left)
                if move - best_move >= n_levels:
                    break
        if best_move >= 0 and search < n_orders:
            cut_order(levels.order, n_levels, best_move + 1, chosen)
        elif best_move >= 0:
            gray = (best_move + 1) ^ (best_move + 1) >> 1
            for level in range(n_levels):
                chosen[level] = side[level] if climbing else not gray >> level & 1
    return (True, best) if found and best - tie > to_beat else (False, to_beat)


@inline
def _move(table: Floats, level: int, goes_right: Any, left: Floats) -> None:
    sign = 1.0 if goes_right[level] else -1.0
    goes_right[level] = not goes_right[level]
    for k in range(len(left)):
        left[k] += sign * table[unsigned(level), k]


@inline
def _upper_bound(scanner: ClassScanner, node: ClassNode, levels: Levels, n_levels: int) -> float:
    """A gain that no subset beats: that of one branch for each level."""
    bound = 0.0
    for level in range(n_levels):
        sums = levels.table[level]
        weight = sums[WEIGHT]
        for i in range(node.n_present):
            k = scanner.present[i]
            count, expected = sums[SUMS + k], weight * scanner.sums[SHARE, k]
            if scanner.kind != ENTROPY:
                bound += scanner.sums[SCALE, k] * (count - expected) ** 2 / weight
            elif count > 0:
                bound += count * np.log(count / expected)
    return bound
