"""Growing only the path that one held-out row takes, with the engine's own search.

Each item of `rules` is 2 × row + child, where the row stands for its value in the split's column.
"""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import lean_kernel, signed, subroutine, unsigned
from sapwood.learn.greedy.records import READY, NodeRecord, Nodes
from sapwood.learn.greedy.sorted.partition import split_sorted
from sapwood.learn.greedy.sorted.search import SortedTable, search_sorted
from sapwood.learn.limits import Limits, may_split
from sapwood.learn.sorting.entries import ROW_MASK, Entries, row_at
from sapwood.tree.thresholds import round_threshold


@lean_kernel
def grow_paths(
    sorted_columns: SortedTable,
    node_entries: Entries,
    held_out: Entries,
    depth: int,
    seed: int,
    parent_damping: float,
    shrinkage_rows: float,
    limits: Limits,
    raw_table: Any,
    targets: Floats,
    predicted: Floats,
    nodes: Nodes,
    rules: Ints,
) -> None:
    """Finish the prediction of each of `held_out`, from the node that has `node_entries`.

    With shrinkage a prediction is a sum over the path: each node's mean, times its parent's damping
    less its own. A split's damping is n / (n + λ), a leaf's is 0, and above the root it is 1.

    `raw_table` is (the flattened cells, row step, column step, is_category, roundings).
    """
    entries, stride = sorted_columns.entries, sorted_columns.stride
    for row in held_out:
        at, record, last_damping = 0, nodes[0], parent_damping
        for entry in node_entries:
            entries[unsigned(at)] = entry
            at += (entry & ROW_MASK) != row
        record["location"], record["size"], record["depth"], record["seed"] = 0, stride, depth, seed
        while True:
            n_rows = signed(record["size"])
            splits = may_split(limits, n_rows, signed(record["depth"]))
            splits = splits and search_sorted(sorted_columns, limits, record, rules) == READY
            damping = n_rows / (n_rows + shrinkage_rows) if splits else 0.0
            if damping != last_damping:
                row_list_start = record["location"] + len(sorted_columns.is_category) * stride
                _add_mean(
                    entries, row_list_start, n_rows, targets, last_damping - damping, predicted[row]
                )
            if not splits:
                break
            split_sorted(sorted_columns, limits, record, rules, nodes[1], nodes[2])
            nodes[0], last_damping = nodes[1 + _child_of(row, raw_table, record, rules)], damping


@subroutine
def _add_mean(
    entries: Entries, start: int, n_rows: int, targets: Floats, factor: float, out: Floats
) -> None:
    for k in range(len(out)):
        # One column is a regression target, whose offset must not cost digits.
        origin, total = targets[row_at(entries, start), k] if len(out) == 1 else 0.0, 0.0
        for at in range(start, start + n_rows):
            total += targets[row_at(entries, at), k] - origin
        out[k] += factor * (origin + total / n_rows)


@subroutine
def _child_of(row: int, raw_table: Any, record: NodeRecord, rules: Ints) -> int:
    """Where the rule, which was made without `row`, sends it."""
    cells, row_step, column_step, is_category, roundings = raw_table
    j = record["feature"]
    column = cells[j * column_step :]
    cell = column[row * row_step]
    if is_category[j]:
        for item in rules[: record["rule_size"]]:
            if column[(item >> 1) * row_step] == cell:
                return item & 1
    elif not np.isnan(cell):
        if record["rule_size"] == 1:
            return 0
        below, above = column[(rules[0] >> 1) * row_step], column[(rules[1] >> 1) * row_step]
        return int(cell > round_threshold(roundings[j], below, above))
    return signed(record["missing_child"])
