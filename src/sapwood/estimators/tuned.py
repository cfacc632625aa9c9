"""The self-tuning trees."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

from sapwood.base.notices import InputError, Notice, Option, warn
from sapwood.base.threads import thread_count
from sapwood.base.types import ColumnLike, FoldsLike, Label, MetricLike, SeedLike, TableLike
from sapwood.data.indexing import named_column
from sapwood.data.rows import Rows
from sapwood.data.target import Target
from sapwood.estimators.allowed import (
    NONE,
    ColumnSelection,
    check_parameters,
    criterion_for,
    number,
    one_of,
)
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.estimators.greedy import SIZE_LIMITS, column_count, row_count
from sapwood.estimators.inner_folds import Pairs, inner_pairs
from sapwood.learn.criteria.registry import CRITERIA
from sapwood.learn.settings import Settings
from sapwood.learn.tuning.goals import GoalLoss
from sapwood.learn.tuning.objectives import MetricLoss, Objective, SquaredLoss
from sapwood.learn.tuning.selection import TuningResult
from sapwood.learn.tuning.tune import tune
from sapwood.metrics.inputs import resolve_positive
from sapwood.metrics.registry import check_task, get_metric
from sapwood.metrics.thresholds import Goal
from sapwood.resampling.codes import one_per_row

# With min_samples_leaf="auto": the minima tried for greedy trees, and that of the look-ahead tree.
LEAF_MINIMA = (1, 20)
LOOK_AHEAD_MINIMUM = 3


class TunedTree(TreeEstimator):
    _allowed = TreeEstimator._allowed | {
        **SIZE_LIMITS,
        "min_samples_leaf": SIZE_LIMITS["min_samples_leaf"] | one_of("auto"),
    }
    _saved: ClassVar[tuple[str, ...]] = ("best_params_", "look_ahead_", "scoring_", "size_scores_")
    _default_criterion: ClassVar[str]

    scoring: MetricLike | None
    cv: FoldsLike | None
    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    max_features: float | str | None
    min_samples_split: float
    min_samples_leaf: Any

    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | str | None = None,
        time: ColumnLike | str | None = None,
    ) -> Self:
        """Tune a tree by cross-validation, and learn it on all rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            An array, or a pandas, polars or Arrow table. Text, dates and gaps need no preparation.
        y : column of shape (n_rows,)
            The class or the number of each row.
        sample_weight : column of shape (n_rows,), optional
            How much each row counts. A row of weight 0 is left out.
        groups : column of shape (n_rows,) or str, optional
            Each row's group, or the name of that column of `X`. The folds keep groups whole.
        time : column of shape (n_rows,) or str, optional
            Each row's time, or the name of that column. The folds test only on later rows.

        Returns
        -------
        self
            This estimator, fitted.
        """
        check_parameters(self, self._allowed)
        rows = self._encode_rows(X, y, sample_weight)
        for role, given in (("groups", groups), ("time", time)):
            if given is not None:
                column: Any = one_per_row(named_column(X, given, role), len(rows), role)
                rows = replace(rows, **{role: column})
        training = rows.without_zero_weights()
        objective = self._objective(training.target)
        required_class = objective.positive if isinstance(objective, GoalLoss) else None
        pairs = inner_pairs(X, rows, self.cv, self._seed(), required_class)
        tuned = self._tune(training, pairs, objective)
        self._adopt(tuned.tree, y)
        self.scoring_, self.size_scores_ = objective.name, tuned.sizes
        self.look_ahead_, size = tuned.looked_ahead, {"ccp_alpha": tuned.choice.ccp_alpha}
        self.best_params_ = {
            "criterion": tuned.settings.criterion,
            "min_samples_leaf": tuned.settings.min_leaf,
            **({"max_leaf_nodes": tuned.choice.leaves} if tuned.looked_ahead else size),
            "shrinkage_rows": tuned.choice.shrinkage_rows,
        }
        self._finish_fit(tuned, training.target)
        return self

    def _tune(self, training: Rows, pairs: Pairs, objective: Objective) -> TuningResult:
        settings, threads = self._settings(*training.data.shape), thread_count(self.n_jobs)
        look_ahead = self._look_ahead_settings(settings[0])
        return tune(training, settings, pairs, objective, look_ahead, self.max_leaf_nodes, threads)

    def _look_ahead_settings(self, greedy: Settings) -> Settings | None:
        """Naming a criterion, or drawing columns, asks for the greedy way of choosing splits."""
        if self.criterion != "auto" or self.max_features is not None:
            return None
        if self.min_samples_leaf != "auto":
            return greedy
        return replace(greedy, min_leaf=LOOK_AHEAD_MINIMUM)

    def _finish_fit(self, tuned: TuningResult, target: Target) -> None:
        if tuned.choice.loss == math.inf and len(tuned.sizes["leaves"]) > 1:
            raise InputError(
                f"The score {self.scoring_!r} is undefined for every tree on these rows, so none "
                "can be chosen. Use another score, or leave ",
                Option("scoring"),
                " unset.",
            )

    def _objective(self, target: Target, positive: int | None = None) -> Objective:
        classify = target.classes is not None
        scoring = self.scoring
        if scoring is None and self.criterion in CRITERIA:
            scoring = CRITERIA[self.criterion].scoring
        if scoring is None:
            return SquaredLoss(classify)
        metric = get_metric(scoring)
        check_task(metric, classify)
        if metric.name == "mse" or (metric.name == "brier" and target.n_classes == 2):
            return SquaredLoss(classify)
        return MetricLoss(metric, target.classes, positive)

    def _settings(self, n_rows: int, n_columns: int) -> list[Settings]:
        criterion = self._default_criterion if self.criterion == "auto" else self.criterion
        fixed = Settings(
            criterion=CRITERIA[criterion].name,
            max_depth=self.max_depth,
            max_features=column_count(self.max_features, n_columns),
            min_split=max(2, row_count(self.min_samples_split, n_rows)),
            seed=self._seed(),
        )
        if self.min_samples_leaf != "auto":
            return [replace(fixed, min_leaf=row_count(self.min_samples_leaf, n_rows))]
        return [replace(fixed, min_leaf=m) for m in LEAF_MINIMA if m == 1 or 2 * m <= n_rows]


class TreeClassifierCV(TunedTree, BaseTreeClassifier):
    """A classification tree whose size, leaf minimum and shrinkage are chosen by cross-validation.

    What you set stays fixed, and the rest is tuned. A goal makes it tune for finding the positive
    class, and choose a threshold too. With no goal, `predict` gives the likeliest class.

    Parameters
    ----------
    scoring : str or callable, optional
        The metric to tune for. The default is the Brier score. An F score counts as a goal.
    cv : int, "loo", splitter or iterable of pairs, optional
        The folds to tune on. The default is five shuffled folds.
    max_depth : int, optional
        The most questions that a row is asked.
    max_leaf_nodes : int, optional
        The most leaves. A smaller tree is chosen if it does as well.
    criterion : str, default="auto"
        One of the criteria of `TreeClassifier`. Naming one turns off the look-ahead search.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a fraction of all rows, and "auto" tunes it.
    min_samples_split : int or float, default=2
        The fewest rows in a node that splits. A float is a fraction of all rows.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns, drawn at random, each split may use. This too turns off looking ahead.
    positive : label, optional
        The class to find. With two classes the default is 1 or true, or else the rarer class.
    min_recall : float, optional
        A goal: catch this share of the positive rows, while flagging as few rows as possible.
    min_precision : float, optional
        A goal: be right about this share of the flagged rows, while catching as many as possible.
    cost_ratio : float, optional
        A goal: the least cost, where a missed positive row costs this many false alarms.
    categorical_features : "auto" or array-like, default="auto"
        Text is always categorical. This adds columns of numeric codes, by name, position or mask.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the search.
    n_jobs : int, optional
        The number of threads, or -1 for one a core. The tree does not depend on it.

    Attributes
    ----------
    best_params_ : dict
        The criterion, leaf minimum, size and shrinkage that were chosen.
    look_ahead_ : bool
        Whether the chosen tree came from the look-ahead search, and not from greedy growth.
    scoring_ : str
        The name of the score that was tuned.
    size_scores_ : dict of lists
        For each number of `leaves`: the tuned `score`, and the accuracy on `validation` and on
        `training` rows. The best of these flatters the tree, so score it with `evaluate`.
    positive_ : label or None
        The positive class, if there is one.
    threshold_ : float or None
        The least probability of the positive class at which `predict` flags a row.
    classes_ : ndarray
        The classes, in sorted order.
    n_classes_ : int
        Their number.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sapwood import TreeClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = TreeClassifierCV(max_leaf_nodes=8).fit(X, y)
    >>> tree.get_n_leaves(), tree.predict(X[:2]).tolist()
    (5, [0, 0])
    """

    _allowed = TunedTree._allowed | {
        "criterion": criterion_for("classification", "auto"),
        "min_recall": number(0, 1) | NONE,
        "min_precision": number(0, 1) | NONE,
        "cost_ratio": number(0) | NONE,
    }
    _saved: ClassVar[tuple[str, ...]] = (*TunedTree._saved, "positive_", "threshold_")
    _default_criterion = "gini"

    def __init__(
        self,
        *,
        scoring: MetricLike | None = None,
        cv: FoldsLike | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        criterion: str = "auto",
        min_samples_leaf: float | str = "auto",
        min_samples_split: float = 2,
        max_features: float | str | None = None,
        positive: Label | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        cost_ratio: float | None = None,
        categorical_features: ColumnSelection = "auto",
        random_state: SeedLike | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.scoring = scoring
        self.cv = cv
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.criterion = criterion
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.max_features = max_features
        self.positive = positive
        self.min_recall = min_recall
        self.min_precision = min_precision
        self.cost_ratio = cost_ratio
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _positive(self, target: Target) -> int | None:
        if target.n_classes == 1:
            return None
        return resolve_positive(target.classes or (), target.values, self.positive)

    def _objective(self, target: Target, positive: int | None = None) -> Objective:
        positive = self._positive(target)
        metric = None if self.scoring is None else get_metric(self.scoring)
        flags_one_class = metric and metric.average == "auto" and positive is not None
        goal = Goal.among(
            min_recall=self.min_recall,
            min_precision=self.min_precision,
            cost_ratio=self.cost_ratio,
            beta=metric.beta if metric and flags_one_class else None,
        )
        if goal is None:
            return super()._objective(target, positive)
        if positive is None and target.n_classes > 2:
            raise InputError(
                Option("scoring" if goal.kind == "beta" else goal.kind),
                f" is about one class against the rest, and the target has {target.n_classes} "
                "classes. Name that class with ",
                Option("positive"),
                ".",
            )
        # An outer fold of a rare outcome may hold no such row, and must not stop the evaluation.
        if positive is None or not (target.values == positive).any():
            message = (
                "The goal needs rows of the positive class and of another, so it was set aside. "
                "Add such rows."
            )
            warn([Notice("goal-not-met", message)], stacklevel=4)
            return SquaredLoss(classify=True)
        return GoalLoss(goal, positive)

    def _finish_fit(self, tuned: TuningResult, target: Target) -> None:
        super()._finish_fit(tuned, target)
        tree, positive = tuned.tree, self._positive(target)
        self.positive_ = None if positive is None else (target.classes or ())[positive]
        self.threshold_ = 0.5 if target.n_classes == 2 else None
        if tree.decision is None or tuned.cut is None:
            return
        self.threshold_ = tree.decision.threshold
        if self.min_precision is not None and self.threshold_ == math.inf:
            best = "" if tuned.cut.met else f" The best was {tuned.cut.precision:.3g}."
            message = (
                f"No tree keeps a precision of {self.min_precision:g}, so nobody is flagged."
                f"{best} Lower the goal."
            )
            warn([Notice("goal-not-met", message)], stacklevel=4)
        elif (tree.decided_class[tree.is_leaf] == positive).all():
            message = "Only flagging every row serves this goal. Lower it, or add telling columns."
            warn([Notice("flags-everybody", message)], stacklevel=4)


class TreeRegressorCV(TunedTree, BaseTreeRegressor):
    """A regression tree whose size, leaf minimum and shrinkage are chosen by cross-validation.

    What you set stays fixed, and the rest is tuned.

    Parameters
    ----------
    scoring : str or callable, optional
        The metric to tune for. The default is the criterion's own error, squared or absolute.
    cv : int, "loo", splitter or iterable of pairs, optional
        The folds to tune on. The default is five shuffled folds.
    max_depth : int, optional
        The most questions that a row is asked.
    max_leaf_nodes : int, optional
        The most leaves. A smaller tree is chosen if it does as well.
    criterion : str, default="auto"
        One of the criteria of `TreeRegressor`. Naming one turns off the look-ahead search.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a fraction of all rows, and "auto" tunes it.
    min_samples_split : int or float, default=2
        The fewest rows in a node that splits. A float is a fraction of all rows.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns, drawn at random, each split may use. This too turns off looking ahead.
    categorical_features : "auto" or array-like, default="auto"
        Text is always categorical. This adds columns of numeric codes, by name, position or mask.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the search.
    n_jobs : int, optional
        The number of threads, or -1 for one a core. The tree does not depend on it.

    Attributes
    ----------
    best_params_ : dict
        The criterion, leaf minimum, size and shrinkage that were chosen.
    look_ahead_ : bool
        Whether the chosen tree came from the look-ahead search, and not from greedy growth.
    scoring_ : str
        The name of the score that was tuned.
    size_scores_ : dict of lists
        For each number of `leaves`: the tuned `score`, and the R² on `validation` and on
        `training` rows. The best of these flatters the tree, so score it with `evaluate`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if the table had any.

    Examples
    --------
    >>> import numpy as np
    >>> from sapwood import TreeRegressorCV
    >>> X = np.arange(60).reshape(-1, 1)
    >>> y = 10 * (X[:, 0] >= 30) + np.random.default_rng(0).normal(size=60)
    >>> TreeRegressorCV().fit(X, y).get_n_leaves()
    2
    """

    _allowed = TunedTree._allowed | {
        "criterion": criterion_for("regression", "auto"),
    }
    _default_criterion = "squared_error"

    def __init__(
        self,
        *,
        scoring: MetricLike | None = None,
        cv: FoldsLike | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        criterion: str = "auto",
        min_samples_leaf: float | str = "auto",
        min_samples_split: float = 2,
        max_features: float | str | None = None,
        categorical_features: ColumnSelection = "auto",
        random_state: SeedLike | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.scoring = scoring
        self.cv = cv
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.criterion = criterion
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.max_features = max_features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
