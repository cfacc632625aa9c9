"""The self-tuning trees."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

from sapwood.base.notices import InputError, Notice, warn
from sapwood.base.threads import thread_count
from sapwood.data.indexing import named_column
from sapwood.data.rows import Rows
from sapwood.data.target import Target
from sapwood.estimators.allowed import NONE, Allowed, number, one_of
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.estimators.greedy import (
    CLASS_CRITERIA,
    NUMBER_CRITERIA,
    SIZE_LIMITS,
    column_count,
    row_count,
)
from sapwood.estimators.inner_folds import inner_pairs
from sapwood.learn.settings import Settings
from sapwood.learn.tuning.goals import GoalLoss
from sapwood.learn.tuning.objectives import MetricLoss, Objective, SquaredLoss
from sapwood.learn.tuning.tune import Tuned, tune
from sapwood.metrics.inputs import settle_positive
from sapwood.metrics.registry import check_task, get_metric
from sapwood.metrics.thresholds import Goal

LEAF_MINIMA = (1, 20)
LOOK_AHEAD_MINIMUM = 3


class TunedTree(TreeEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TreeEstimator._allowed,
        **SIZE_LIMITS,
        "min_samples_leaf": SIZE_LIMITS["min_samples_leaf"] | one_of("auto"),
    }
    _saved: ClassVar[tuple[str, ...]] = ("best_params_", "look_ahead_", "scoring_", "size_scores_")
    _default_criterion: ClassVar[str]
    # Off only to measure what looking ahead is worth.
    _looks_ahead: ClassVar[bool] = True

    scoring: Any
    cv: Any
    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    max_features: float | str | None
    min_samples_split: float
    min_samples_leaf: Any

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune and learn a tree. The folds keep `groups` whole and respect the order of `time`."""
        training, kept = self._prepare(X, y, sample_weight)
        objective = self._objective(training.target)
        order = {"groups": named_column(X, groups, "groups"), "time": named_column(X, time, "time")}
        whole = training.target if kept is None else self._encode_target(y)
        needed = objective.positive if isinstance(objective, GoalLoss) else None
        pairs = inner_pairs(X, whole, kept, self.cv, order, self._seed(), needed)
        tuned = self._tune(training, pairs, objective)
        self._adopt(tuned.tree, y)
        self.scoring_, self.size_scores_ = objective.name, tuned.sizes
        self.look_ahead_, size = tuned.looked_ahead, {"ccp_alpha": tuned.choice.ccp_alpha}
        self.best_params_ = {
            "criterion": tuned.growth.criterion,
            "min_samples_leaf": tuned.growth.min_leaf,
            **({"max_leaf_nodes": tuned.choice.leaves} if tuned.looked_ahead else size),
            "shrinkage_rows": tuned.choice.shrinkage_rows,
        }
        self._conclude(tuned, training.target)
        return self

    def _tune(self, training: Rows, pairs: Any, objective: Objective) -> Tuned:
        settings, threads = self._settings(*training.data.shape), thread_count(self.n_jobs)
        ahead, cap = self._ahead(settings[0]), self.max_leaf_nodes
        return tune(
            training, settings, pairs, objective, ahead=ahead, max_leaves=cap, threads=threads
        )

    def _ahead(self, greedy: Settings) -> Settings | None:
        """Naming a criterion, or drawing columns, asks for the greedy way of choosing splits."""
        if not self._looks_ahead or self.criterion != "auto" or self.max_features is not None:
            return None
        if self.min_samples_leaf != "auto":
            return greedy
        return replace(greedy, min_leaf=LOOK_AHEAD_MINIMUM)

    def _conclude(self, tuned: Tuned, target: Target) -> None:
        if tuned.choice.loss == math.inf and len(tuned.sizes["leaves"]) > 1:
            raise InputError(
                f"The score {self.scoring_!r} is undefined for every tree on these rows, so none "
                "can be chosen. Use another score, or leave `scoring` unset."
            )

    def _objective(self, target: Target, positive: int | None = None) -> Objective:
        classify = target.classes is not None
        scoring = self.scoring
        if scoring is None and self.criterion == "absolute_error":
            scoring = "mae"
        if scoring is None:
            return SquaredLoss(classify)
        metric = get_metric(scoring)
        check_task(metric, classify)
        if metric.name == "mse" or (metric.name == "brier" and target.n_classes == 2):
            return SquaredLoss(classify)
        return MetricLoss(metric, target.classes, positive)

    def _settings(self, n_rows: int, n_columns: int) -> list[Settings]:
        criterion = {"auto": self._default_criterion, "log_loss": "entropy"}
        fixed = Settings(
            criterion=criterion.get(self.criterion, self.criterion),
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

    What is set here stays fixed, and `max_depth` and `max_leaf_nodes` cap the search. One of
    `min_recall`, `min_precision`, `cost_ratio` or an F-beta as `scoring` makes it tune for that
    goal, and choose `threshold_`, the least probability of `positive` that `predict` flags.
    With no goal, `predict` gives the likeliest class, and the first of equals.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **TunedTree._allowed,
        "criterion": one_of("auto", *CLASS_CRITERIA),
        "min_recall": number(0, 1) | NONE,
        "min_precision": number(0, 1) | NONE,
        "cost_ratio": number(0) | NONE,
    }
    _saved: ClassVar[tuple[str, ...]] = (*TunedTree._saved, "positive_", "threshold_")
    _default_criterion: ClassVar[str] = "gini"

    def __init__(
        self,
        *,
        scoring: Any = None,
        cv: Any = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        criterion: str = "auto",
        min_samples_leaf: float | str = "auto",
        min_samples_split: float = 2,
        max_features: float | str | None = None,
        positive: Any = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        cost_ratio: float | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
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
        return settle_positive(target.classes or (), target.values, self.positive)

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
                f"{goal.kind} is about one class against the rest, and the target has "
                f"{target.n_classes} classes. Name that class with `positive`."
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

    def _conclude(self, tuned: Tuned, target: Target) -> None:
        super()._conclude(tuned, target)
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

    What is set here stays fixed, and `max_depth` and `max_leaf_nodes` cap the search.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **TunedTree._allowed,
        "criterion": one_of("auto", *NUMBER_CRITERIA),
    }
    _default_criterion: ClassVar[str] = "squared_error"

    def __init__(
        self,
        *,
        scoring: Any = None,
        cv: Any = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        criterion: str = "auto",
        min_samples_leaf: float | str = "auto",
        min_samples_split: float = 2,
        max_features: float | str | None = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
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
