"""The loop that grows nodes. It stops after a set amount of work, and can be resumed.

It works on sorted columns or on bins, and each kind of table meets this contract:

`search(table, limits, record, rules)` returns the node's new state. For READY it has written the
best split into `record` and at its `rule_start`.

`divide(table, limits, record, rules, left, right)` moves the rows and begins both children.

`close(table, record, leaf_start)` notes the leaf of the node's rows.
"""

from sapwood.base.kernel import inline, lean_kernel, per_type, signed
from sapwood.learn.greedy.binned.divide import close_binned, divide_binned
from sapwood.learn.greedy.binned.search import search_binned
from sapwood.learn.greedy.binned.table import Binned
from sapwood.learn.greedy.partition import close_sorted, divide_sorted
from sapwood.learn.greedy.priority import pop_best, push
from sapwood.learn.greedy.records import (
    ASIDE,
    CLOSED,
    N_ASIDE,
    N_READY,
    N_RULES,
    N_SPLITS,
    N_WAITING,
    NEW,
    NEXT_NODE,
    NODE_END,
    READY,
    SPLIT,
    WORKER,
    GrowerState,
    Limits,
    may_split,
)
from sapwood.learn.greedy.search import Sorted, search_sorted

_search = per_type(Sorted=search_sorted, Binned=search_binned)
_divide = per_type(Sorted=divide_sorted, Binned=divide_binned)
_close = per_type(Sorted=close_sorted, Binned=close_binned)


@lean_kernel
def grow_nodes(table: Sorted | Binned, limits: Limits, ledger: GrowerState, budget: int) -> int:
    return grow_waiting(table, limits, ledger, budget)


@inline
def grow_waiting(table: Sorted | Binned, limits: Limits, ledger: GrowerState, budget: int) -> int:
    """Work until all is closed, the ledger is full or `budget` cells are read; return the rest."""
    nodes, leaf_start, rules, waiting, ready, aside, counts = ledger
    while (
        counts[N_WAITING] + counts[N_READY]
        and budget > 0
        and counts[NEXT_NODE] + 2 <= counts[NODE_END]
        and counts[N_RULES] + len(table.levels.order) <= len(rules)
        and counts[N_ASIDE] < len(aside)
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
            record["state"] = CLOSED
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

        if record["state"] == CLOSED:
            _close(table, record, leaf_start)
        elif record["state"] == ASIDE:
            aside[counts[N_ASIDE]] = at
            counts[N_ASIDE] += 1
        else:
            child = counts[NEXT_NODE]
            _divide(table, limits, record, rules, nodes[child], nodes[child + 1])
            record["state"], record["first_child"] = SPLIT, child
            # With the smaller child first, at most log2(rows) nodes wait.
            smaller = signed(nodes[child + 1]["size"] < nodes[child]["size"])
            waiting[counts[N_WAITING]] = child + 1 - smaller
            waiting[counts[N_WAITING] + 1] = child + smaller
            counts[N_WAITING] += 2
            counts[NEXT_NODE] += 2
            counts[N_SPLITS] += 1
    return budget
