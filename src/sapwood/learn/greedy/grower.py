"""The loop that grows nodes. It stops after a set amount of work, and can be resumed.

It works on a table of sorted columns or of bins. Each has its version of three steps:

- `_search(table, limits, record, rules)` returns the node's new state. For READY it has written
  the best split into `record`, and into `rules` at the record's `rule_start`.
- `_split(table, limits, record, rules, left, right)` moves the rows and begins both children.
- `_make_leaf(table, record, leaf_start)` records the node as its rows' leaf.
"""

from sapwood.base.kernel import inline, lean_kernel, per_type, signed
from sapwood.learn.greedy.binned.partition import make_leaf_binned, split_binned
from sapwood.learn.greedy.binned.search import search_binned
from sapwood.learn.greedy.binned.table import BinnedTable
from sapwood.learn.greedy.priority import pop_best, push
from sapwood.learn.greedy.records import (
    DEFERRED,
    N_DEFERRED,
    N_READY,
    N_RULES,
    N_SPLITS,
    N_WAITING,
    NEW,
    NEXT_NODE,
    NODE_END,
    READY,
    SPLIT,
    TERMINAL,
    WORKER,
    GrowerState,
)
from sapwood.learn.greedy.sorted.partition import make_leaf_sorted, split_sorted
from sapwood.learn.greedy.sorted.search import SortedTable, search_sorted
from sapwood.learn.limits import Limits, may_split

_search = per_type(SortedTable=search_sorted, BinnedTable=search_binned)
_split = per_type(SortedTable=split_sorted, BinnedTable=split_binned)
_make_leaf = per_type(SortedTable=make_leaf_sorted, BinnedTable=make_leaf_binned)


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
        counts[N_WAITING] + counts[N_READY]
        and budget > 0
        and counts[NEXT_NODE] + 2 <= counts[NODE_END]
        and counts[N_RULES] + len(table.levels.order) <= len(rules)
        and counts[N_DEFERRED] < len(deferred)
    ):
        if counts[N_WAITING]:
            counts[N_WAITING] -= 1
            at = signed(waiting[counts[N_WAITING]])
        else:
            at = pop_best(nodes, ready, counts[N_READY])
            counts[N_READY] -= 1
        record = nodes[at]
        n_rows, depth = signed(record["size"]), signed(record["depth"])
        if counts[N_SPLITS] + 1 == limits.max_leaves or not may_split(limits, n_rows, depth):
            record["state"] = TERMINAL
        elif record["state"] == NEW:
            record["rule_start"], record["worker"] = counts[N_RULES], counts[WORKER]
            record["state"] = _search(table, limits, record, rules)
            if record["state"] == READY:
                budget -= n_rows * len(table.is_category)
                counts[N_RULES] += record["rule_size"]
                if limits.max_leaves:
                    push(nodes, ready, counts[N_READY], at)
                    counts[N_READY] += 1
                    continue

        if record["state"] == TERMINAL:
            _make_leaf(table, record, leaf_start)
        elif record["state"] == DEFERRED:
            deferred[counts[N_DEFERRED]] = at
            counts[N_DEFERRED] += 1
        else:
            child = counts[NEXT_NODE]
            _split(table, limits, record, rules, nodes[child], nodes[child + 1])
            record["state"], record["first_child"] = SPLIT, child
            # With the smaller child first, at most log2(rows) nodes wait.
            smaller = signed(nodes[child + 1]["size"] < nodes[child]["size"])
            waiting[counts[N_WAITING]] = child + 1 - smaller
            waiting[counts[N_WAITING] + 1] = child + smaller
            counts[N_WAITING] += 2
            counts[NEXT_NODE] += 2
            counts[N_SPLITS] += 1
    return budget
