"""All that a search's candidates have in common: the rows, the folds and the way of scoring."""

import threading
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.pipeline import Pipeline

from sapwood.base.notices import InputError
from sapwood.data.schema import Encoded
from sapwood.estimators.base import TreeEstimator
from sapwood.estimators.grow_once import GrowOnce
from sapwood.evaluation.estimates import Run
from sapwood.evaluation.held_out import Model
from sapwood.evaluation.problem import Problem
from sapwood.metrics.metric import Metric
from sapwood.metrics.registry import check_task, get_metric
from sapwood.resampling.folds import Folds
from sapwood.resampling.nesting import weight_argument
from sapwood.results.evaluation import Fold
from sapwood.search.identity import describe, digest
from sapwood.search.scoring import Scoring

# Where a `score` method is plain accuracy or R².
_PLAIN_SCORES = ("sklearn.base", "sklearn.dummy", "sklearn.neighbors._classification")


class _Sorted:
    """The table sorted for growing. It is cheaper to sort on each worker than to send."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.once: GrowOnce | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Sorted, ()


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Study:
    """It goes to each worker once."""

    problem: Problem
    model: Model
    folds: Folds
    scoring: Scoring
    seed: int | None  # For the parts that a candidate swaps in.
    _sorted: _Sorted = field(default_factory=_Sorted)

    def __post_init__(self) -> None:
        if self.problem.target.weight is not None:
            weight_argument(self.model.estimator)  # One refusal, not a failure a candidate.

    @property
    def has_shortcuts(self) -> bool:
        """Whether the model is one of our trees, with a table that all candidates encode alike."""
        return (
            isinstance(self.model.estimator, TreeEstimator)
            and isinstance(self.model.X, Encoded)
            and self.scoring.metric.scorer is None
        )

    def grow_once(self) -> GrowOnce:
        with self._sorted.lock:
            if self._sorted.once is None:
                model, weights = self.model, self.problem.target.weight
                self._sorted.once = GrowOnce(model.estimator, model.X, model.y, weights)
            return self._sorted.once

    def made_from(self) -> dict[str, str]:
        """A hash of each thing that scores depend on."""
        problem, target = self.problem, self.problem.target
        return {
            "data": digest(problem.X, target.truth, repr(target.classes), target.weight),
            "groups or time": digest(problem.groups, problem.time),
            "folds (cv or random_state)": self.folds.fingerprint,
            "estimator settings": digest(describe(self.model.estimator)),
        }


def as_rows(X: Any, y: Any) -> tuple[Any, Any]:
    """What scikit-learn's contract asks of every `fit`, in the words that it asks for."""
    if y is None:
        raise InputError("SearchCV requires y to be passed, but the target y is None.")
    X, y = (
        np.asarray(each) if hasattr(each, "__array__") and not hasattr(each, "__len__") else each
        for each in (X, y)
    )
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    if getattr(y, "shape", ())[:1] == (1,):
        raise InputError("A search needs rows to hold out, and there is only 1 sample.")
    return X, y


def true_values(problem: Problem, folds: Folds) -> Run:
    """The folds with nothing predicted yet."""
    target = problem.target
    if folds.kind == "loo":
        return Run(target, folds, [Fold(np.arange(len(target)), target)], [])
    return Run(target, folds, [Fold(test, target.take(test)) for _, test in folds.pairs], [])


def search_metric(scoring: Any, estimator: Any, classify: bool) -> Metric:
    """As in scikit-learn, no `scoring` means the estimator's own `score`."""
    if isinstance(scoring, list | tuple | set | dict):
        raise InputError(
            "A search chooses by one metric. Give scoring that one, and measure the others with "
            "evaluate(search, X, y, metrics=[...])."
        )
    if scoring is None:
        own = getattr(last_step(estimator), "score", None)
        is_plain = own is None or own.__module__ in _PLAIN_SCORES
        scoring = ("accuracy" if classify else "r2") if is_plain else score
    metric = get_metric(scoring)
    check_task(metric, classify)
    return metric


def score(estimator: Any, X: Any, y: Any, **weights: Any) -> float:
    return float(estimator.score(X, y, **weights))


def last_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator
