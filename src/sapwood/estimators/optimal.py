"""The trees of least training loss for their size."""

from typing import Any, ClassVar, Self

import numpy as np

from sapwood.base.notices import InputError
from sapwood.base.threads import thread_count
from sapwood.data.rows import Rows
from sapwood.estimators.allowed import NONE, Allowed, number, one_of, whole
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.estimators.greedy import SIZE_LIMITS, row_count
from sapwood.learn.optimal.anytime import DEEPEST, OptimalSearch
from sapwood.tree.fitted import Tree

NO_LIMIT = Allowed("infinity", lambda value: isinstance(value, float) and value == np.inf) | NONE


def depth_limit(max_depth: int | None, max_leaf_nodes: int | None) -> int:
    depth = min(max_depth or np.inf, (max_leaf_nodes or np.inf) - 1)
    if depth > DEEPEST:
        raise InputError(
            f"An optimal tree is at most {DEEPEST} deep, and proofs seldom reach past depth 3. "
            "Set a smaller max_depth or max_leaf_nodes, or use a greedy tree."
        )
    return int(depth)


class OptimalTree(TreeEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TreeEstimator._allowed,
        "max_depth": whole(1) | NONE,
        "max_leaf_nodes": SIZE_LIMITS["max_leaf_nodes"],
        "min_samples_leaf": SIZE_LIMITS["min_samples_leaf"],
        "effort": number(0) | NO_LIMIT,
        "time_limit": number(0) | NO_LIMIT,
    }
    _saved: ClassVar[tuple[str, ...]] = ("proved_optimal_", "effort_spent_")

    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: float
    loss: str
    effort: float | None
    time_limit: float | None

    def _learn(self, training: Rows) -> Tree:
        depth = depth_limit(self.max_depth, self.max_leaf_nodes)
        leaves = int(self.max_leaf_nodes or 2**depth)
        min_leaf = row_count(self.min_samples_leaf, len(training.data))
        search = OptimalSearch(training, self.loss, min_leaf, thread_count(self.n_jobs))
        effort = np.inf if self.effort is None else float(self.effort)
        outcome = search.best(depth, leaves, effort, self.time_limit)
        self.proved_optimal_, self.effort_spent_ = outcome.proved, outcome.effort
        return outcome.tree

    def prune(self, X: Any = None, y: Any = None, **options: Any) -> Self:
        """Return a pruned copy, which keeps the proof only if it keeps every split."""
        pruned = super().prune(X, y, **options)
        pruned.proved_optimal_ &= pruned.get_n_leaves() == self.get_n_leaves()
        return pruned


class OptimalTreeClassifier(OptimalTree, BaseTreeClassifier):
    """The tree with the least training `loss`, "error" or "brier", within a depth and leaf budget.

    The search starts from the greedy tree. It stops at a proof, which sets `proved_optimal_`, or
    when it has spent its `effort` (1 is a few seconds, and the result always repeats; None is no
    limit), or after `time_limit` seconds.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **OptimalTree._allowed,
        "loss": one_of("error", "brier"),
    }

    def __init__(
        self,
        *,
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 1,
        loss: str = "error",
        effort: float | None = 1.0,
        time_limit: float | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.loss = loss
        self.effort = effort
        self.time_limit = time_limit
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs


class OptimalTreeRegressor(OptimalTree, BaseTreeRegressor):
    """The tree with the least squared error. Its parameters are `OptimalTreeClassifier`'s."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **OptimalTree._allowed,
        "loss": one_of("squared_error"),
    }

    def __init__(
        self,
        *,
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 1,
        loss: str = "squared_error",
        effort: float | None = 1.0,
        time_limit: float | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.loss = loss
        self.effort = effort
        self.time_limit = time_limit
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
