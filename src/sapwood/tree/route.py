"""Sending rows down a tree."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.instructions import prefetch
from sapwood.base.kernel import flatten, inline, lean_kernel, signed, unsigned
from sapwood.tree.fitted import LEAF, Tree

_LANES = 24
_LEVELS_PER_ROUND = 6
_ROWS_PER_CALL = 1 << 16  # Keeps Ctrl-C prompt on very deep trees.

# All that a plain two-way cut needs, in two words a node: its threshold, then its column and
# first child. Here a node is known by its first word. Any other rule has a NaN threshold, and a
# leaf leads to itself.
_steps_of: WeakKeyDictionary[Tree, Floats] = WeakKeyDictionary()


def route(tree: Tree, values: Floats, rows: NDArray[np.integer] | None = None) -> Ints:
    """Return the leaf of each encoded row, or of each of `rows`."""
    leaves = np.zeros(len(values if rows is None else rows), np.int32)
    if tree.n_nodes == 1:
        return leaves
    rules = tree.schema.is_category, tree.rule_start, tree.rule_value, tree.rule_child
    steps = _steps_of.get(tree)
    if steps is None:
        steps = np.empty(2 * tree.n_nodes)
        _pack(steps, _links(steps), tree.feature, tree.first_child, *rules)
        _steps_of[tree] = steps
    (cells, row_step, column_step), lanes = flatten(values), np.empty((4, _LANES), np.int64)
    n_levels = min(_LEVELS_PER_ROUND, tree.n_nodes.bit_length() - 1)
    walk = steps, _links(steps), (*rules, tree.missing_child), n_levels, cells, column_step
    for start in range(0, len(leaves), _ROWS_PER_CALL):
        part = leaves[start : start + _ROWS_PER_CALL]
        stop = start + len(part)
        origins = np.arange(start, stop) if rows is None else np.array(rows[start:stop], np.int64)
        origins *= row_step
        _route(*walk, origins, part, lanes)
    return leaves


def _links(steps: Floats) -> NDArray[np.uint32]:
    """Node w has its column at 2w + 2, and its first child at 2w + 3."""
    return steps.view(np.uint32)


@lean_kernel
def _pack(
    steps: Floats,
    links: NDArray[np.uint32],
    feature: Ints,
    first_child: Ints,
    is_category: Flags,
    rule_start: Ints,
    rule_value: Floats,
    rule_child: Ints,
) -> None:
    for node in range(len(feature)):
        at = rule_start[node]
        is_simple_cut = (
            rule_start[node + 1] - at == 2
            and not is_category[feature[node]]
            and rule_child[at] == 0
            and rule_child[at + 1] == 1
        )
        threshold = rule_value[at] if is_simple_cut else np.nan
        column = feature[node]
        child = first_child[node]
        if column == LEAF:
            threshold, column, child = np.inf, 0, node
        steps[2 * node], links[4 * node + 2], links[4 * node + 3] = threshold, column, 2 * child


@inline
def first_at_least(ascending: Floats, start: int, stop: int, value: float) -> int:
    """The first place in start..stop whose entry is >= `value`, or else the last place."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (ascending[unsigned(start + half - 1)] < value)
        size -= half
    return start


@lean_kernel
def _route(
    steps: Floats,
    links: NDArray[np.uint32],
    rules: Any,
    n_levels: int,
    cells: Floats,
    column_step: int,
    origins: NDArray[np.int64],
    leaves: Ints,
    lanes: NDArray[np.int64],
) -> None:
    """Move many rows down side by side, and start the next row in each lane that reaches a leaf.

    The rows do not wait for each other's memory, and no branch depends on the way they go.
    """
    row, origin, word, finished = lanes[0], lanes[1], lanes[2], lanes[3]
    n_lanes = following = fetched = min(_LANES, len(origins))
    for i in range(n_lanes):
        row[i], origin[i], word[i] = i, origins[i], 0
    while n_lanes:
        for _ in range(n_levels):
            # A few rows at a time, since a burst would stall.
            fetch_to = min(fetched + _LANES // n_levels + 1, following + 2 * _LANES, len(origins))
            for upcoming in range(fetched, fetch_to):
                _prefetch_row(cells, origins[unsigned(upcoming)], column_step)
            fetched = fetch_to
            for i in range(n_lanes):
                at = word[i]
                cell = cells[unsigned(origin[i] + links[unsigned(2 * at + 2)] * column_step)]
                threshold, child = steps[unsigned(at)], signed(links[unsigned(2 * at + 3)])
                if (cell == cell) & (threshold == threshold):
                    word[i] = child + 2 * (cell > threshold)
                elif child != at:
                    word[i] = child + 2 * _child_by_rule(rules, at >> 1, links[2 * at + 2], cell)
        n_finished = 0
        for i in range(n_lanes):
            finished[unsigned(n_finished)] = i
            n_finished += links[unsigned(2 * word[i] + 3)] == word[i]
        for place in range(n_finished - 1, -1, -1):
            i = finished[unsigned(place)]
            leaves[unsigned(row[unsigned(i)])] = word[unsigned(i)] >> 1
            if following < len(origins):
                row[unsigned(i)], origin[unsigned(i)] = following, origins[unsigned(following)]
                word[unsigned(i)], following = 0, following + 1
            else:
                n_lanes -= 1
                row[i], origin[i], word[i] = row[n_lanes], origin[n_lanes], word[n_lanes]


@inline
def _prefetch_row(cells: Floats, origin: int, column_step: int) -> None:
    """Start loading a row's first 24 cells. In a table of columns, eight rows share that."""
    first, gap = (0, 8) if column_step == 1 else (3 * (origin & 7) * column_step, column_step)
    for line in range(3):
        prefetch(cells, origin + first + line * gap)


@inline
def _child_by_rule(rules: Any, node: int, column: int, cell: float) -> int:
    is_category, rule_start, rule_value, rule_child, missing_child = rules
    entry = first_at_least(rule_value, signed(rule_start[node]), signed(rule_start[node + 1]), cell)
    known = rule_value[entry] == cell if is_category[column] else cell == cell
    return signed(rule_child[entry] if known else missing_child[node])
