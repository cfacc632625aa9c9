"""The loop that grows nodes. It stops after a set amount of work, and can be resumed.

It works on a table of sorted columns or of bins. Each has its version of three steps:

- `_search(table, limits, record, rules)` returns the node's new state. For READY it has written
  the best split into `record`, and into `rules` at the record's `rule_start`.
- `_split(table, limits, record, rules, left, right)` moves the rows and begins both children.
- `_make_leaf(table, record, leaf_start)` records the node as its rows' leaf.
"""

from typing import Any

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.kernel import inline, lean_kernel, per_type, signed, subroutine
from sapwood.learn.greedy.binned.partition import make_leaf_binned, split_binned
from sapwood.learn.greedy.binned.search import search_binned
from sapwood.learn.greedy.binned.table import BinnedTable
from sapwood.learn.greedy.records import DEFERRED, NEW, READY, SPLIT, TERMINAL, GrowerState, Nodes
from sapwood.learn.greedy.sorted.partition import make_leaf_sorted, split_sorted
from sapwood.learn.greedy.sorted.search import SortedTable, search_sorted
from sapwood.learn.limits import Limits, may_split

_search = per_type(SortedTable=search_sorted, BinnedTable=search_binned)
_split = per_type(SortedTable=split_sorted, BinnedTable=split_binned)
_make_leaf = per_type(SortedTable=make_leaf_sorted, BinnedTable=make_leaf_binned)
_DROPPED_BITS = 28  # Of a gain, when nodes are ranked.


@lean_kernel
def grow_nodes(
    table: SortedTable | BinnedTable, limits: Limits, state: GrowerState, budget: int
) -> int:
    return grow_waiting(table, limits, state, budget)


@inline
def grow_waiting(
    table: SortedTable | BinnedTable, limits: Limits, state: GrowerState, budget: int
) -> int:
    """Work until no node is open, `state` is full or `budget` cells are read; return the rest."""
    nodes, leaf_start, rules, waiting, ready, deferred, counts = state
    while (
        counts["waiting"] + counts["ready"]
        and budget > 0
        and counts["next_node"] + 2 <= counts["node_end"]
        and counts["rules"] + len(table.levels.order) <= len(rules)
        and counts["deferred"] < len(deferred)
    ):
        if counts["waiting"]:
            counts["waiting"] -= 1
            at = signed(waiting[counts["waiting"]])
        else:
            at = _pop_best(nodes, ready, counts["ready"])
            counts["ready"] -= 1
        record = nodes[at]
        n_rows, depth = signed(record["size"]), signed(record["depth"])
        if counts["splits"] + 1 == limits.max_leaves or not may_split(limits, n_rows, depth):
            record["state"] = TERMINAL
        elif record["state"] == NEW:
            record["rule_start"], record["worker"] = counts["rules"], counts["worker"]
            record["state"] = _search(table, limits, record, rules)
            if record["state"] == READY:
                budget -= n_rows * len(table.is_category)
                counts["rules"] += record["rule_size"]
                if limits.max_leaves:
                    _push(nodes, ready, counts["ready"], at)
                    counts["ready"] += 1
                    continue

        if record["state"] == TERMINAL:
            _make_leaf(table, record, leaf_start)
        elif record["state"] == DEFERRED:
            deferred[counts["deferred"]] = at
            counts["deferred"] += 1
        else:
            child = counts["next_node"]
            _split(table, limits, record, rules, nodes[child], nodes[child + 1])
            record["state"], record["first_child"] = SPLIT, child
            # With the smaller child first, at most log2(rows) nodes wait.
            smaller = signed(nodes[child + 1]["size"] < nodes[child]["size"])
            waiting[counts["waiting"]] = child + 1 - smaller
            waiting[counts["waiting"] + 1] = child + smaller
            counts["waiting"] += 2
            counts["next_node"] += 2
            counts["splits"] += 1
    return budget


@inline
def priority(gain_bits: Any) -> Any:
    """A gain, given as its bits, to seven digits: the order of summing must not decide a tie."""
    return (gain_bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS


@inline
def _goes_before(nodes: Nodes, a: int, b: int) -> bool:
    """The order of best-first growth: the larger gain, and of equals the one further left."""
    first = priority(np.float64(nodes[a]["gain"]).view(np.int64))
    second = priority(np.float64(nodes[b]["gain"]).view(np.int64))
    return nodes[a]["start"] < nodes[b]["start"] if first == second else first > second


@subroutine
def _push(nodes: Nodes, heap: Ints, size: int, node: int) -> None:
    at = size
    while at and _goes_before(nodes, node, signed(heap[(at - 1) >> 1])):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = node


@subroutine
def _pop_best(nodes: Nodes, heap: Ints, size: int) -> int:
    best, moving, at = signed(heap[0]), signed(heap[size - 1]), 0
    while 2 * at + 2 < size:
        below = 2 * at + 1
        below += _goes_before(nodes, signed(heap[below + 1]), signed(heap[below]))
        if not _goes_before(nodes, signed(heap[below]), moving):
            break
        heap[at], at = heap[below], below
    heap[at] = moving
    return best
