"""Giving a category column's levels their children: one each, or the best two subsets.

Gaps count as a level, the last. The answer is left in `levels.order`, a child for each level.
"""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, signed, step
from sapwood.learn.general.scores import (
    LEFT,
    Node,
    Sums,
    branch_part,
    score_of,
    two_way,
    weight_and_amount,
    x_log_x,
)
from sapwood.learn.greedy.class_subsets import EXHAUSTIVE_LEVELS
from sapwood.learn.sorting.entries import Entries, label_at
from sapwood.learn.sorting.levels import ROWS, SUMS, WEIGHT, Levels, cut_order, sort_levels

_MOST_ORDERS = 20


@step
def own_branches(levels: Levels, n_levels: int, min_leaf: int, most: int) -> int:
    """Count the children. The smallest levels share one if they are too small or too many."""
    key, order, shares, smallest = levels.key, levels.order, levels.goes_right, np.inf
    for level in range(n_levels):
        key[level], shares[level] = levels.start[level + 1] - levels.start[level], False
        smallest = min(smallest, key[level])
    if smallest < min_leaf or n_levels > most:
        sort_levels(key, order, n_levels)
        pooled = 0.0
        for i in range(n_levels):
            if min(pooled, key[order[i]]) >= min_leaf and n_levels - i < most:
                break
            pooled += key[order[i]]
            shares[order[i]] = True
    width, shared = 0, -1
    for level in range(n_levels):
        if shares[level] and shared >= 0:
            order[level] = shared
        else:
            order[level], shared = width, width if shares[level] else shared
            width += 1
    return width


@inline
def clear(table: Floats, n_lines: int) -> None:
    for line in range(n_lines):
        for k in range(table.shape[1]):
            table[line, k] = 0.0


@step
def _tabulate(
    own: Sums, node: Node, entries: Entries, levels: Levels, n_levels: int, width: int
) -> None:
    clear(levels.table, width)
    for level in range(n_levels):
        line = levels.table[levels.order[level]]
        line[ROWS] += levels.start[level + 1] - levels.start[level]
        for at in range(signed(levels.start[level]), signed(levels.start[level + 1])):
            weight, amount = weight_and_amount(own, node.origin, node.mean, entries, at)
            line[WEIGHT] += weight
            line[SUMS + label_at(entries, at)] += amount


@inline
def score_branches(
    own: Sums, node: Node, entries: Entries, levels: Levels, n_levels: int, width: int
) -> Any:
    """The (score, gain) of the children in `levels.order`."""
    _tabulate(own, node, entries, levels, n_levels, width)
    gain = sizes = 0.0
    for branch in range(width):
        line = levels.table[branch]
        gain += branch_part(own, node, line[SUMS:], line[WEIGHT], branch < 0)
        sizes += x_log_x(own.x_log_x, line[WEIGHT])
    gain = max(gain, 0.0)
    return score_of(own, node, gain, sizes), gain


@inline
def best_subset(
    own: Sums,
    node: Node,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    min_leaf: int,
    tie: float,
) -> Any:
    """Return (score or -1, gain). It tries every subset, or the orders by each class's share.

    For two classes one order holds the best: gain - λ × split information is convex for any λ.
    """
    table, order, chosen, moved = levels.table, levels.order, levels.goes_right, levels.trial
    for level in range(n_levels):
        order[level], chosen[level] = level, False
    _tabulate(own, node, entries, levels, n_levels, n_levels)
    exhaustive = node.n_present > 2 and n_levels <= EXHAUSTIVE_LEVELS
    best, best_gain = -1.0, 0.0
    n_walks = node.n_present if node.n_present > 2 and not exhaustive else 1
    for walk in range(0, n_walks, 1 + n_walks // _MOST_ORDERS):
        for level in range(n_levels):
            levels.key[level] = table[level, SUMS + own.present[walk]] / table[level, WEIGHT]
            moved[level] = False
        sort_levels(levels.key, order, n_levels)
        for i in range(node.n_present):
            own.lines[LEFT, own.present[i]] = 0.0
        rows, weight, best_move = 0.0, 0.0, 0
        for move in range(1, 1 << n_levels - 1 if exhaustive else n_levels):
            level = 0 if exhaustive else signed(order[move - 1])
            while exhaustive and not move >> level & 1:  # A Gray code moves one level at a time.
                level += 1
            sign, moved[level] = -1.0 if moved[level] else 1.0, not moved[level]
            rows, weight = rows + sign * table[level, ROWS], weight + sign * table[level, WEIGHT]
            for i in range(node.n_present):
                own.lines[LEFT, own.present[i]] += sign * table[level, SUMS + own.present[i]]
            if min_leaf <= rows <= len(entries) - min_leaf:
                score, gain = two_way(own, node, weight)
                if best < 0 or score > best + tie:
                    best, best_gain, best_move = score, gain, move
        if best_move and exhaustive:
            for level in range(n_levels):
                chosen[level] = (best_move ^ best_move >> 1) >> level & 1
        elif best_move:
            cut_order(order, n_levels, best_move, chosen)
    for level in range(n_levels):
        order[level] = chosen[level] != chosen[0]
    return best, best_gain
