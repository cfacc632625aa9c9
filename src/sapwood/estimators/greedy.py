"""The greedy trees with fixed settings."""

import math
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Bunch

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, listed
from sapwood.base.threads import thread_count
from sapwood.data.rows import Rows
from sapwood.data.target import Target
from sapwood.estimators.allowed import FRACTION, NONE, Allowed, number, one_of, whole
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.learn.general.growth import grow_general
from sapwood.learn.greedy.growth import grow
from sapwood.learn.leave_one_out.predict import covers, leave_one_out
from sapwood.learn.pruning import prune_by_cost, pruning_path
from sapwood.learn.settings import Settings
from sapwood.tree.fitted import Tree
from sapwood.tree.reshape import shrink

CLASS_CRITERIA = ("gini", "entropy", "log_loss", "gain_ratio", "chi_square")
NUMBER_CRITERIA = ("squared_error", "absolute_error")
SIZE_LIMITS = {
    "max_depth": whole(1) | NONE,
    "max_leaf_nodes": whole(2) | NONE,
    "max_features": whole(1) | FRACTION | one_of("sqrt", "log2", None),
    "min_samples_split": whole(2) | FRACTION,
    "min_samples_leaf": whole(1) | FRACTION,
}
_CLASS_WEIGHTS = Allowed("a dict from class to weight", lambda value: isinstance(value, dict))


def row_count(limit: float, n_rows: int) -> int:
    """A row limit is a count, or a fraction of the training rows."""
    return int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)


def column_count(limit: float | str | None, n_columns: int) -> int | None:
    if isinstance(limit, str):
        return max(1, int(math.sqrt(n_columns) if limit == "sqrt" else math.log2(n_columns)))
    if limit is None:
        return None
    return min(
        n_columns, int(limit) if isinstance(limit, Integral) else max(1, int(limit * n_columns))
    )


class GreedyTree(TreeEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TreeEstimator._allowed,
        **SIZE_LIMITS,
        "min_impurity_decrease": number(0),
        "ccp_alpha": number(0),
        "shrinkage_rows": number(0),
        "multiway": one_of(False, True),
    }

    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    max_features: float | str | None
    min_samples_split: float
    min_samples_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float
    shrinkage_rows: float
    multiway: bool

    def _growth(self, n_rows: int, n_columns: int) -> Settings:
        max_features = column_count(self.max_features, n_columns)
        return Settings(
            criterion="entropy" if self.criterion == "log_loss" else self.criterion,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            max_features=max_features,
            min_split=max(2, row_count(self.min_samples_split, n_rows)),
            min_leaf=row_count(self.min_samples_leaf, n_rows),
            min_gain=self.min_impurity_decrease,
            seed=self._seed() if max_features else 0,
        )

    def _grow(self, training: Rows) -> Tree:
        growth = self._growth(*training.data.shape)
        multiway = bool(self.multiway and training.data.schema.is_category.any())
        if multiway or growth.criterion == "gain_ratio":
            return grow_general(training, growth, multiway, thread_count(self.n_jobs))
        return grow(training, growth, threads=thread_count(self.n_jobs)).tree

    def _learn(self, training: Rows) -> Tree:
        return shrink(prune_by_cost(self._grow(training), self.ccp_alpha), self.shrinkage_rows)

    def _leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> Floats | None:
        """What refitting without each row would predict for it; None where only refitting can."""
        training, kept = self._prepare(X, y, sample_weight)
        n_rows, n_columns = training.data.shape
        growth = self._growth(n_rows - 1, n_columns)
        # These look beyond the row's own path.
        whole_tree = self.ccp_alpha > 0 or getattr(self, "class_weight", None) is not None
        if whole_tree or self.multiway or kept is not None or not covers(training, growth):
            return None
        return leave_one_out(training, growth, self.shrinkage_rows)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` at each."""
        alphas, impurities = pruning_path(self._grow(self._prepare(X, y, sample_weight)[0]))
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class TreeClassifier(GreedyTree, BaseTreeClassifier):
    """An exact greedy classification tree for numbers, dates, categories and gaps.

    Parameters that scikit-learn's tree has keep their meaning. `shrinkage_rows` pulls each
    node's probabilities toward its parent's, as if the parent had that many more rows.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GreedyTree._allowed,
        "criterion": one_of(*CLASS_CRITERIA),
        "class_weight": _CLASS_WEIGHTS | one_of("balanced", None),
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        max_features: float | str | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        shrinkage_rows: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        multiway: bool = False,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.shrinkage_rows = shrinkage_rows
        self.class_weight = class_weight
        self.multiway = multiway
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _weigh(self, target: Target, weights: Floats | None) -> Floats | None:
        if self.class_weight is None:
            return weights
        classes = target.classes or ()
        if isinstance(self.class_weight, dict):
            strangers = [label for label in self.class_weight if label not in classes]
            # A fold may lack a class, so a stranger is a mistake only if a class has no weight.
            if strangers and any(label not in self.class_weight for label in classes):
                raise InputError(
                    f"class_weight names {listed(strangers)}, but the classes are "
                    f"{listed(classes)}. Use those as its keys."
                )
            given = [self.class_weight.get(label, 1.0) for label in classes]
            if not all(map(number(0).accepts, given)):
                raise InputError(f"class_weight holds {listed(given)}. Use numbers of at least 0.")
            per_class = np.array(given, dtype=np.float64)
        else:
            sizes = np.bincount(target.values)
            per_class = sizes.sum() / (np.count_nonzero(sizes) * np.where(sizes > 0, sizes, np.inf))
        return per_class[target.values] * (1.0 if weights is None else weights)


class TreeRegressor(GreedyTree, BaseTreeRegressor):
    """An exact greedy regression tree. Its parameters are those of `TreeClassifier`."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GreedyTree._allowed,
        "criterion": one_of(*NUMBER_CRITERIA),
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        max_features: float | str | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        shrinkage_rows: float = 0.0,
        multiway: bool = False,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.shrinkage_rows = shrinkage_rows
        self.multiway = multiway
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
