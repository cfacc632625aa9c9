"""Running the grower in short calls, which threads share and Ctrl-C can come between."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.data.schema import Schema
from sapwood.learn.greedy.binned.few_rows import FEW_ROWS
from sapwood.learn.greedy.grower import grow_nodes
from sapwood.learn.greedy.records import (
    N_ASIDE,
    N_READY,
    N_RULES,
    N_SPLITS,
    N_WAITING,
    NEXT_NODE,
    NODE,
    NODE_END,
    WORKER,
    GrowerState,
    Limits,
    Nodes,
)

CELLS_PER_CALL = 1 << 23
_NODES_PER_BLOCK = 1 << 15
_MOST_ASIDE = 1 << 11
# The most nodes or rule items that a kernel needs for one step, other than for a category.
_ROOM = 2 * FEW_ROWS

Task = Callable[[], None]


class Stage(Protocol):
    """A table on which nodes grow."""

    def table(self) -> Any:
        """The calling thread's view of it."""

    def hand_over(self, root: int) -> Task:
        """A task that goes on from a node which the calling thread has begun."""

    def take_aside(self, roots: Ints) -> None:
        """See to the nodes that the table has set aside."""


class Scheduler:
    """Grows one tree, from node 0. Each worker fills its own blocks of the one array of nodes."""

    def __init__(
        self, limits: Limits, n_rows: int, schema: Schema, leaf_start: Ints, threads: int
    ) -> None:
        n_cells = n_rows * len(schema.columns)
        leaves = min(max(1, n_rows // limits.min_leaf), 2 ** min(limits.max_depth, 32))
        most = 2 * min(leaves, limits.max_leaves or leaves)
        # Best first is one sequence, so it cannot hand its open nodes to other threads.
        self.limits, self.threads = limits, 1 if limits.max_leaves or n_cells < 50_000 else threads
        shared = self.threads > 1
        self._budget = min(CELLS_PER_CALL, n_cells // 2) if shared else CELLS_PER_CALL
        self._block = min(_NODES_PER_BLOCK, most) + _ROOM
        n_blocks = most // (self._block - _ROOM) + self.threads + 1
        self.nodes = np.empty(1 + n_blocks * self._block, NODE)  # Pages cost only once written.
        self.nodes[:1] = np.zeros(1, NODE)
        self.nodes[0]["size"] = n_rows
        self._blocks, self._workers = itertools.count(1, self._block), itertools.count()
        self._leaf_start, self._most_rules = leaf_start, most
        self._rule_room = max(_ROOM, schema.most_levels + 3)
        self._own = threading.local()
        self._ledgers: dict[int, GrowerState] = {}
        self._pool = ThreadPoolExecutor(self.threads) if shared else None
        self._pending: list[Callable[[], None]] = []
        self.stopped = False

    def add(self, task: Task) -> None:
        self._pending.append(self._pool.submit(task).result if self._pool else task)

    def run(self, first: Task) -> tuple[Nodes, list[Ints], int]:
        """Return all records, each worker's rule pool, and the number of nodes in the tree."""
        try:
            self.add(first)
            while self._pending:
                self._pending.pop()()
        finally:
            self.stopped = True
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
        ledgers = [ledger for _, ledger in sorted(self._ledgers.items())]
        rules = [ledger.rules[: ledger.counts[N_RULES]] for ledger in ledgers]
        return self.nodes, rules, 1 + 2 * sum(int(ledger.counts[N_SPLITS]) for ledger in ledgers)

    def ledger(self) -> GrowerState:
        """The calling thread's, with room for a step."""
        if not hasattr(self._own, "worker"):
            self._own.worker = next(self._workers)
            self._ledgers[self._own.worker] = self._new_ledger(self._own.worker)
        ledger = self._ledgers[self._own.worker]
        counts = ledger.counts
        if counts[NEXT_NODE] + _ROOM > counts[NODE_END]:
            counts[NEXT_NODE] = next(self._blocks)
            counts[NODE_END] = counts[NEXT_NODE] + self._block
        if counts[N_RULES] + self._rule_room > len(ledger.rules):
            ledger = ledger._replace(rules=np.tile(ledger.rules, 2))
        self._ledgers[self._own.worker] = ledger
        return ledger

    def _new_ledger(self, worker: int) -> GrowerState:
        sizes = self._most_rules + self._rule_room, 64, self.limits.max_leaves, _MOST_ASIDE
        counts = np.zeros(WORKER + 1, np.int64)
        counts[WORKER] = worker
        rules, waiting, ready, aside = (np.empty(size, np.int32) for size in sizes)
        return GrowerState(self.nodes, self._leaf_start, rules, waiting, ready, aside, counts)

    def grow(self, stage: Stage, root: int) -> None:
        """Grow all that lies below `root`, or leave tasks that do."""
        table, ledger = stage.table(), self.ledger()
        counts, waiting = ledger.counts, ledger.waiting
        waiting[0], counts[N_WAITING] = root, 1
        budget = self._budget
        while counts[N_WAITING] + counts[N_READY] and not self.stopped:
            budget = grow_nodes(table, self.limits, self.ledger(), budget)
            if budget <= 0 and self.threads > 1 and counts[N_WAITING] > 1:
                # The bottom of the stack is the largest node.
                self.add(stage.hand_over(int(waiting[0])))
                counts[N_WAITING] -= 1
                waiting[: counts[N_WAITING]] = waiting[1 : counts[N_WAITING] + 1]
            budget = self._budget if budget <= 0 else budget
            if counts[N_ASIDE]:
                stage.take_aside(ledger.aside[: counts[N_ASIDE]].copy())
                counts[N_ASIDE] = 0
