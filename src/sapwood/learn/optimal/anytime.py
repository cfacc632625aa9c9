"""The whole search: from the greedy tree, in ever wider passes, until a proof or a limit."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.notices import InputError, Option
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble
from sapwood.learn.growing import grow_tree
from sapwood.learn.optimal.branch_and_bound import BranchAndBound
from sapwood.learn.optimal.budget import (
    LIMIT,
    MAX_SUBSETS,
    SPENT,
    STOPPED,
    TRUNCATED,
    UNPROVABLE,
    WORK_PER_EFFORT,
    is_spent,
    new_budget,
)
from sapwood.learn.optimal.depth_two_solver import DepthTwoSolver
from sapwood.learn.optimal.features import features_of
from sapwood.learn.optimal.losses import loss_of
from sapwood.learn.optimal.refinement import refined
from sapwood.learn.optimal.subtrees import Subtree, from_tree, n_leaves, pruned, to_split
from sapwood.learn.settings import Settings
from sapwood.tree.fitted import Tree

Result = TypeVar("Result")

MAX_DEPTH = 32


@dataclass(frozen=True, slots=True, kw_only=True)
class OptimalSettings(Settings):
    """`criterion` names the training loss. A limit of None is no limit."""

    effort: float | None = None
    time_limit: float | None = None  # In seconds.

    def __post_init__(self) -> None:
        if self.depth > MAX_DEPTH:
            raise InputError(
                f"An optimal tree is at most {MAX_DEPTH} deep, and proofs seldom reach past "
                "depth 3. Set a smaller ",
                *(Option("max_depth"), " or ", Option("max_leaf_nodes"), ", or use a greedy tree."),
            )

    @property
    def depth(self) -> int:
        """The depth that `max_depth` and `max_leaves` allow together."""
        too_deep = MAX_DEPTH + 1
        return int(min(self.max_depth or too_deep, (self.max_leaves or too_deep + 1) - 1))


@dataclass(frozen=True, slots=True)
class OptimalFit:
    tree: Tree
    proved: bool
    effort_spent: float


class AnytimeSearch:
    """One table, with the loss and leaf minimum of `settings`, ready to be searched at any size."""

    def __init__(self, training: Rows, settings: Settings, threads: int = 1) -> None:
        self._training, self._threads = training, threads
        self._features, self._budget = features_of(training), new_budget(0.0)
        loss = squared_loss = loss_of(training, settings)
        if settings.criterion == "error":
            squared_loss = loss_of(training, replace(settings, criterion="brier"))
        solver = DepthTwoSolver(self._features, squared_loss.params.n_sums, self._budget)
        self._search = BranchAndBound(solver, loss, squared_loss)
        self._rows = np.arange(len(training), dtype=np.int32)
        self._earlier: list[tuple[int, Subtree | None]] = []  # Each answer so far, by its depth.
        # Compile here, where Ctrl-C is heard and no time limit runs.
        solver.greedy_stumps(solver.restrict(self._features.sorted_rows, self._rows[:1]), loss)

    def fit(self, settings: OptimalSettings) -> OptimalFit:
        """Search within these limits, from the best of the greedy tree and the earlier answers."""
        depth, budget = min(settings.depth, len(self._rows) - 1), self._budget
        max_leaves = int(min(settings.max_leaves or 2**depth, 2**depth))
        start = self._greedy(settings, depth, max_leaves)
        earlier = [old for at, old in self._earlier if at <= depth and n_leaves(old) <= max_leaves]
        if earlier:
            start = min(start, *earlier, key=lambda subtree: self._pruned(subtree, self._rows)[1])
        budget[:] = new_budget(settings.effort)
        best, proved = _run_stoppably(
            lambda: self._run_passes(start, depth, max_leaves), budget, settings.time_limit
        )
        best, cost = self._pruned(best, self._rows)
        self._earlier.append((depth, best))
        lossless = cost < (n_leaves(best) + 0.5) * self._search.loss.params.leaf_penalty
        proved = lossless or (proved and not self._features.pooled)
        tree = assemble(to_split(best, self._features, self._training, self._rows), self._training)
        return OptimalFit(tree, bool(proved), float(budget[SPENT] / WORK_PER_EFFORT))

    def _greedy(self, settings: Settings, depth: int, max_leaves: int) -> Subtree | None:
        if depth == 0:
            return None
        greedy = Settings(
            criterion="gini" if self._training.target.n_classes else "squared_error",
            max_depth=depth,
            max_leaves=max_leaves if max_leaves < 2**depth else None,
            min_leaf=settings.min_leaf,
        )
        return from_tree(
            grow_tree(self._training, greedy, threads=self._threads).tree, self._features
        )

    def _pruned(self, subtree: Subtree | None, rows: Ints) -> tuple[Subtree | None, float]:
        return pruned(subtree, self._features, self._search.loss, rows)

    def _run_passes(
        self, best: Subtree | None, depth: int, max_leaves: int
    ) -> tuple[Subtree | None, bool]:
        """Improve on `best`. Return the new best, and whether it is proved optimal.

        Each pass searches the lowest subtrees first, which pay soonest, and ends at the root.
        A search of the root that skips nothing is a proof.
        """
        search, budget, sorted_rows = self._search, self._budget, self._features.sorted_rows
        search.max_steps = np.inf if depth <= 3 else 2
        while True:
            for height in range(min(depth, 2), depth + 1):
                budget[TRUNCATED] = budget[UNPROVABLE] = 0.0
                best = self._improved(best, sorted_rows, depth, max_leaves, height)
            if is_spent(budget) or not budget[TRUNCATED]:
                break
            search.max_steps *= 2
            budget[MAX_SUBSETS] *= 8 if depth <= 3 else 2
        proved = not is_spent(budget) and not budget[UNPROVABLE]
        if not proved or search.loss is not search.squared_loss:
            best = refined(best, sorted_rows, search, self._training.target)
        return best, proved

    def _improved(
        self, subtree: Subtree | None, sorted_rows: Ints, depth: int, max_leaves: int, height: int
    ) -> Subtree | None:
        """Search anew each subtree that has `height` levels to use, with the rest left as it is."""
        search = self._search
        if is_spent(self._budget):
            return subtree
        if depth == height:
            subtree, cost = self._pruned(subtree, sorted_rows[0])
            found = search.solve(sorted_rows, depth, max_leaves, cost, search.trivial_bound())
            return found.subtree() if found.cost < cost - search.loss.params.tolerance else subtree
        if subtree is None:
            return None
        children = list(subtree.children)
        for side, (child, rows) in enumerate(subtree.branches(self._features, sorted_rows[0])):
            child_rows = search.solver.restrict(sorted_rows, rows)
            child_leaves = max_leaves - n_leaves(children[1 - side])
            children[side] = self._improved(child, child_rows, depth - 1, child_leaves, height)
        return replace(subtree, children=children)


def _run_stoppably(work: Callable[[], Result], budget: Floats, seconds: float | None) -> Result:
    """Run `work` in a thread, so that this one hears Ctrl-C and can watch the clock.

    Either lowers the budget's limit, which the kernels read between steps.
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
        while worker.is_alive() and (remaining := deadline - time.monotonic()) > 0:
            worker.join(min(remaining, 0.2))
    finally:
        if not result.done():
            budget[LIMIT] = STOPPED
    return result.result()
