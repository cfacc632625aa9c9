"""The whole search: from the greedy tree, in ever more patient passes, until a proof or a limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.rows import Rows
from sapwood.learn.greedy.growth import grow
from sapwood.learn.optimal.branching import Search
from sapwood.learn.optimal.meter import (
    LIMIT,
    PATIENCE,
    SPENT,
    STOPPED,
    TRIMMED,
    UNPROVABLE,
    WORK_PER_EFFORT,
    is_spent,
    new_meter,
)
from sapwood.learn.optimal.objective import objective_of
from sapwood.learn.optimal.plan import Plan, n_leaves, plan_of, tidied, tree_of
from sapwood.learn.optimal.polish import Polisher
from sapwood.learn.optimal.shallow import Shallow
from sapwood.learn.optimal.views import views_of
from sapwood.learn.settings import Settings
from sapwood.tree.fitted import Tree

Result = TypeVar("Result")

DEEPEST = 32


@dataclass(frozen=True, slots=True)
class Outcome:
    tree: Tree
    proved: bool
    effort: float  # How much was spent.


class OptimalSearch:
    """One table and loss, ready to be searched for trees of any size."""

    def __init__(self, training: Rows, loss: str, min_leaf: int = 1, threads: int = 1) -> None:
        self._training, self._min_leaf, self._threads = training, min_leaf, threads
        self._views, self._meter = views_of(training), new_meter(0.0)
        objective = objective_of(training, loss, min_leaf)
        smooth = objective_of(training, "brier", min_leaf) if loss == "error" else objective
        shallow = Shallow(self._views, smooth.rules.n_sums, self._meter)
        self._search = Search(shallow, objective, smooth)
        self._rows = np.arange(len(training.data), dtype=np.int32)
        self._earlier: list[tuple[int, Plan | None]] = []
        # Compile here, where Ctrl-C is heard and no time limit runs.
        shallow.advice(shallow.only(self._views.order, self._rows[:1]), objective)

    def best(
        self, depth: int, leaves: int, effort: float, time_limit: float | None = None
    ) -> Outcome:
        """Search from the best of the greedy tree and the earlier answers that fit."""
        depth, meter = min(depth, leaves - 1, len(self._rows) - 1), self._meter
        leaves = min(leaves, 2**depth)
        start = self._greedy(depth, leaves)
        if fits := [
            old for deep, old in self._earlier if deep <= depth and n_leaves(old) <= leaves
        ]:
            start = min(start, *fits, key=lambda plan: self._tidied(plan)[1])
        meter[:] = new_meter(effort)
        plan, proved = _until_stopped(lambda: self._run(start, depth, leaves), meter, time_limit)
        plan, cost = self._tidied(plan)
        self._earlier.append((depth, plan))
        lossless = cost < (n_leaves(plan) + 0.5) * self._search.objective.rules.leaf_cost
        proved = lossless or (proved and not self._views.coarse)
        tree = tree_of(plan, self._views, self._training)
        return Outcome(tree, bool(proved), float(meter[SPENT] / WORK_PER_EFFORT))

    def _greedy(self, depth: int, leaves: int) -> Plan | None:
        if depth == 0:
            return None
        growth = Settings(
            criterion="gini" if self._training.target.n_classes else "squared_error",
            max_depth=depth,
            max_leaves=leaves if leaves < 2**depth else None,
            min_leaf=self._min_leaf,
        )
        return plan_of(grow(self._training, growth, threads=self._threads).tree, self._views)

    def _tidied(self, plan: Plan | None) -> tuple[Plan | None, float]:
        return tidied(plan, self._views, self._search.objective, self._rows)

    def _run(self, plan: Plan | None, depth: int, leaves: int) -> tuple[Plan | None, bool]:
        plan, proved = self._passes(plan, depth, leaves)
        if not proved or self._search.objective is not self._search.smooth:
            plan = Polisher(self._search, self._training.target).polished(plan, self._views.order)
        return plan, proved

    def _passes(self, plan: Plan | None, depth: int, leaves: int) -> tuple[Plan | None, bool]:
        """Each pass searches the lowest subtrees first, which pay soonest, and ends at the root.

        A search of the root that skips nothing is a proof.
        """
        search, meter = self._search, self._meter
        search.breadth = np.inf if depth <= 3 else 2
        while True:
            for height in range(min(depth, 2), depth + 1):
                meter[TRIMMED] = meter[UNPROVABLE] = 0.0
                plan = self._improved(plan, self._views.order, depth, leaves, height)
            if is_spent(meter) or not meter[TRIMMED]:
                return plan, not is_spent(meter) and not meter[UNPROVABLE]
            search.breadth *= 2
            meter[PATIENCE] *= 8 if depth <= 3 else 2

    def _improved(
        self, plan: Plan | None, order: Ints, depth: int, leaves: int, height: int
    ) -> Plan | None:
        """Search anew each subtree that has `height` levels to use, with the rest left as it is."""
        search, meter = self._search, self._meter
        if is_spent(meter):
            return plan
        if depth == height:
            plan, cost = tidied(plan, self._views, search.objective, order[0])
            found = search.solve(order, depth, leaves, cost, search.unknown())
            return found.plan() if found.cost < cost - search.objective.rules.slack else plan
        if plan is None:
            return None
        children = list(plan.children)
        for side, rows in enumerate(plan.sides(self._views, order[0])):
            below, room = search.shallow.only(order, rows), leaves - n_leaves(children[1 - side])
            children[side] = self._improved(children[side], below, depth - 1, room, height)
        return replace(plan, children=(children[0], children[1]))


def _until_stopped(work: Callable[[], Result], meter: Floats, seconds: float | None) -> Result:
    """Run `work` in a thread, so that this one hears Ctrl-C and can watch the clock.

    Either lowers the meter's limit, which the kernels read between steps.
    """
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    deadline = time.monotonic() + (np.inf if seconds is None else seconds)
    worker = threading.Thread(target=run, name="sapwood-optimal")
    try:
        worker.start()
        while worker.is_alive() and (left := deadline - time.monotonic()) > 0:
            worker.join(min(left, 0.2))
    finally:
        if not result.done():
            meter[LIMIT] = STOPPED
    return result.result()
