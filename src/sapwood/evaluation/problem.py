"""The rows of an evaluation, checked and encoded once for every model and fold."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from sapwood.base.notices import InputError
from sapwood.data.indexing import count_rows, named_column
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.estimators.base import TreeEstimator
from sapwood.metrics.inputs import one_column, read_weights, settle_positive
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.dealing import with_rows
from sapwood.resampling.keys import generator, one_per_row


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Problem:
    X: Any
    y: Any  # As given, which keeps the target's name.
    target: Predictions  # The truth, weights, classes and positive class; no predictions.
    groups: Any
    time: Any

    def without_table(self) -> "Problem":
        """For workers, which get the table from each model, in the form that it reads."""
        return replace(self, X=None)


def read_problem(
    estimators: list[Any], X: Any, y: Any, positive: Any, groups: Any, time: Any, weights: Any
) -> Problem:
    tasks = {_classifies(estimator) for estimator in estimators}
    if len(tasks) > 1:
        raise InputError("Classifiers and regressors cannot be compared. Pass one kind.")
    if X is None or isinstance(X, str):
        raise InputError(f"X must be an array or a table, not {X!r}. `read_table` reads a file.")
    X = with_rows(X)
    y, n_rows = one_column(y, "y"), count_rows(X)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}. Give one target a row.")
    order = {"groups": groups, "time": time}
    for role, given in order.items():
        if given is not None:
            order[role] = one_per_row(named_column(X, given, role), n_rows, role)
    weights = read_weights(weights, n_rows)
    if tasks.pop():
        target = _classes(y, weights, _named_positive(estimators) if positive is None else positive)
    elif positive is None:
        target = Predictions(encode_numbers(y).values, weight=weights)
    else:
        raise InputError("A regressor has no positive class. Leave `positive` out.")
    return Problem(X=X, y=y, target=target, **order)


def _classes(y: Any, weights: Any, positive: Any) -> Predictions:
    target = encode_classes(y)
    assert target.classes is not None
    if len(target.classes) < 2:
        raise InputError(
            f"Every row has the class {target.classes[0]!r}, so there is nothing to tell apart. "
            "Add rows of another class."
        )
    codes = target.values.astype(np.intp)
    place = settle_positive(target.classes, codes, positive)
    return Predictions(codes, weight=weights, classes=target.classes, positive=place)


def _classifies(estimator: Any) -> bool:
    if isinstance(estimator, type):
        raise InputError(f"Pass a model, not its class: {estimator.__name__}(), with brackets.")
    if hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "fit"):
        if is_classifier(estimator) or is_regressor(estimator):
            return bool(is_classifier(estimator))
        if hasattr(estimator, "predict"):
            return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    raise InputError(
        f"{type(estimator).__name__} is not a classifier or regressor in scikit-learn's form. "
        "Pass one, or use `score` for predictions made elsewhere."
    )


def _parts_of(estimator: Any) -> list[Any]:
    """The estimator and all that it holds, such as a Pipeline's steps."""
    return [estimator, *estimator.get_params(deep=True).values()]


def needs_codes(estimator: Any, target: Predictions) -> bool:
    """XGBoost takes only the labels 0, 1, 2 and so on, without gaps."""
    boosted = any(type(part).__module__.startswith("xgboost") for part in _parts_of(estimator))
    return boosted and target.classes is not None


def _goal_seekers(estimator: Any) -> list[Any]:
    """Our parts that take a positive class. In scikit-learn, `positive` constrains coefficients."""
    return [
        part
        for part in _parts_of(estimator)
        if (isinstance(part, TreeEstimator) or hasattr(part, "_within_fold"))
        and hasattr(part, "positive")
    ]


def _named_positive(estimators: list[Any]) -> Any:
    named = (part.positive for estimator in estimators for part in _goal_seekers(estimator))
    return next((label for label in named if label is not None), None)


def settled(estimator: Any, target: Predictions, random_state: Any) -> Any:
    """A copy that every fold and worker will read alike: seeded, and told the positive class."""
    copy = clone(estimator)
    if target.classes is not None and target.positive is not None:
        for part in _goal_seekers(copy):
            if needs_codes(copy, target):
                part.positive = target.positive
            elif part.positive is None:
                part.positive = target.classes[target.positive]
    unseeded = [
        name
        for name, value in copy.get_params(deep=True).items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    if unseeded and random_state is not None:
        copy.set_params(**dict.fromkeys(unseeded, model_seed(random_state)))
    return copy


def model_seed(random_state: Any) -> int | None:
    """A seed that every library takes."""
    if random_state is None:
        return None
    is_seed = isinstance(random_state, Integral) and int(random_state) < 2**31
    return int(random_state if is_seed else generator(random_state).integers(2**31))
