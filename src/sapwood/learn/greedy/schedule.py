"""Running the grower in short calls, which threads share and Ctrl-C can come between."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.data.schema import Schema
from sapwood.learn.greedy.grower import grow_nodes
from sapwood.learn.greedy.records import (
    BITSET_ROWS,
    N_DEFERRED,
    N_READY,
    N_RULES,
    N_SPLITS,
    N_WAITING,
    NEXT_NODE,
    NODE,
    NODE_END,
    WORKER,
    GrowerState,
    Nodes,
)
from sapwood.learn.limits import Limits

CELLS_PER_CALL = 1 << 23
_NODES_PER_BLOCK = 1 << 15
_MAX_DEFERRED = 1 << 11
# The most nodes or rule items that a kernel needs for one step, other than for a category.
_STEP_SPACE = 2 * BITSET_ROWS

Task = Callable[[], None]


class Stage(Protocol):
    """A table on which nodes grow."""

    def table(self) -> Any:
        """The calling thread's view of it."""

    def hand_over(self, root: int) -> Task:
        """A task that goes on from a node which the calling thread has begun."""

    def grow_deferred(self, roots: Ints) -> None:
        """Schedule the nodes that this table has left to another."""


class Scheduler:
    """Grows one tree, from node 0. Each worker fills its own blocks of the one array of nodes."""

    def __init__(
        self, limits: Limits, n_rows: int, schema: Schema, leaf_start: Ints, threads: int
    ) -> None:
        n_cells = n_rows * len(schema.columns)
        leaves = min(max(1, n_rows // limits.min_leaf), 2 ** min(limits.max_depth, 32))
        max_nodes = 2 * min(leaves, limits.max_leaves or leaves)
        # Best first is one sequence, so it cannot hand its open nodes to other threads.
        self.limits, self.threads = limits, 1 if limits.max_leaves or n_cells < 50_000 else threads
        shared = self.threads > 1
        self._budget = min(CELLS_PER_CALL, n_cells // 2) if shared else CELLS_PER_CALL
        self._block = min(_NODES_PER_BLOCK, max_nodes) + _STEP_SPACE
        n_blocks = max_nodes // (self._block - _STEP_SPACE) + self.threads + 1
        self.nodes = np.empty(1 + n_blocks * self._block, NODE)  # Pages cost only once written.
        self.nodes[:1] = np.zeros(1, NODE)
        self.nodes[0]["size"] = n_rows
        self._blocks, self._workers = itertools.count(1, self._block), itertools.count()
        self._leaf_start, self._max_rules = leaf_start, max_nodes
        self._rule_space = max(_STEP_SPACE, schema.most_levels + 3)
        self._local = threading.local()
        self._states: dict[int, GrowerState] = {}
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
        states = [state for _, state in sorted(self._states.items())]
        rules = [state.rules[: state.counts[N_RULES]] for state in states]
        return self.nodes, rules, 1 + 2 * sum(int(state.counts[N_SPLITS]) for state in states)

    def state(self) -> GrowerState:
        """The calling thread's, with space for one more step."""
        if not hasattr(self._local, "worker"):
            self._local.worker = next(self._workers)
            self._states[self._local.worker] = self._new_state(self._local.worker)
        state = self._states[self._local.worker]
        counts = state.counts
        if counts[NEXT_NODE] + _STEP_SPACE > counts[NODE_END]:
            counts[NEXT_NODE] = next(self._blocks)
            counts[NODE_END] = counts[NEXT_NODE] + self._block
        if counts[N_RULES] + self._rule_space > len(state.rules):
            state = state._replace(rules=np.tile(state.rules, 2))
        self._states[self._local.worker] = state
        return state

    def _new_state(self, worker: int) -> GrowerState:
        sizes = self._max_rules + self._rule_space, 64, self.limits.max_leaves, _MAX_DEFERRED
        counts = np.zeros(WORKER + 1, np.int64)
        counts[WORKER] = worker
        rules, waiting, ready, deferred = (np.empty(size, np.int32) for size in sizes)
        return GrowerState(self.nodes, self._leaf_start, rules, waiting, ready, deferred, counts)

    def grow(self, stage: Stage, root: int) -> None:
        """Grow all that lies below `root`, or leave tasks that do."""
        table, state = stage.table(), self.state()
        counts, waiting = state.counts, state.waiting
        waiting[0], counts[N_WAITING] = root, 1
        budget = self._budget
        while counts[N_WAITING] + counts[N_READY] and not self.stopped:
            budget = grow_nodes(table, self.limits, self.state(), budget)
            if budget <= 0 and self.threads > 1 and counts[N_WAITING] > 1:
                # The bottom of the stack is the largest node.
                self.add(stage.hand_over(int(waiting[0])))
                counts[N_WAITING] -= 1
                waiting[: counts[N_WAITING]] = waiting[1 : counts[N_WAITING] + 1]
            budget = self._budget if budget <= 0 else budget
            if counts[N_DEFERRED]:
                stage.grow_deferred(state.deferred[: counts[N_DEFERRED]].copy())
                counts[N_DEFERRED] = 0
