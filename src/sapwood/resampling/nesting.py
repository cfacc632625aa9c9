"""Fitting any estimator so that groups, time and weights reach every level that can use them."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from sapwood.base.notices import InputError, Notice, warn
from sapwood.data.indexing import take_rows
from sapwood.resampling.folds import make_folds


def fit_on(
    estimator: Any,
    X: Any,
    y: Any,
    rows: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Any:
    """Fit `estimator` itself (clone it first) on `rows` of the data, or on all, and return it.

    Groups and time go to each Pipeline step whose `fit` names them. A scikit-learn estimator
    with a `cv` of its own gets folds that keep them. Weights go to the last step.
    """
    if rows is not None:
        _announce_fold(estimator, rows)
        X, y, sample_weight, groups, time = (
            take_rows(part, rows) for part in (X, y, sample_weight, groups, time)
        )
    order = {name: v for name, v in (("groups", groups), ("time", time)) if v is not None}
    if not order and sample_weight is None:
        estimator.fit(X, y)
        return estimator
    with ExitStack() as stack:
        # Arguments are addressed by step name, which metadata routing would refuse.
        stack.enter_context(config_context(enable_metadata_routing=False))
        arguments = _order_arguments(estimator, y, order, stack) if order else {}
        if sample_weight is not None:
            arguments[weight_argument(estimator)] = sample_weight
        estimator.fit(X, y, **arguments)
    return estimator


def weight_argument(estimator: Any) -> str:
    """The name under which `estimator.fit` takes row weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_argument(last)}"
    if "sample_weight" in _fit_names(estimator):
        return "sample_weight"
    if (inner := _wrapped(estimator)) is not None:
        return weight_argument(inner)
    if _takes_any_argument(estimator):
        return "sample_weight"
    raise InputError(
        f"{type(estimator).__name__} cannot be fitted with sample_weight. "
        "Leave the weights out, or use a model that takes them."
    )


def _announce_fold(estimator: Any, rows: Any) -> None:
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            _announce_fold(step, rows)
    elif hasattr(estimator, "_within_fold"):
        estimator._within_fold(rows)


def _order_arguments(
    estimator: Any, y: Any, order: dict[str, Any], stack: ExitStack
) -> dict[str, Any]:
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key, value in _order_arguments(step, y, order, stack).items()
        }
    names = _fit_names(estimator)
    if names >= order.keys():
        return dict(order)
    if _takes_folds(estimator, "time" in order):
        stack.enter_context(_own_folds(estimator, y, order))
    inner = _wrapped(estimator)
    if inner is None:
        return {name: order[name] for name in names & order.keys()}
    if not hasattr(estimator, "cv"):
        return _order_arguments(inner, y, order, stack)
    return _through_search(estimator, inner, order)


def _through_search(search: Any, inner: Any, order: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn's searches slice `fit`'s arguments for each fold, but keep `groups` back."""
    prefix = ""
    while isinstance(inner, Pipeline):
        name, inner = inner.steps[-1]
        prefix += f"{name}__"
    passed = {prefix + name: order[name] for name in _fit_names(inner) & order.keys()}
    if passed.pop("groups", None) is not None:
        warn(lost_groups(search))
    return passed


def lost_groups(estimator: Any) -> tuple[Notice, ...]:
    """A notice for each of scikit-learn's searches that keeps groups from a model within it."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if hasattr(step, "fit")]
        return tuple(notice for step in steps for notice in lost_groups(step))
    inner = _wrapped(estimator)
    if inner is None:
        return ()
    if not hasattr(estimator, "cv"):
        return lost_groups(inner)
    if "groups" not in _fit_names(inner):
        return ()
    message = (
        f"{type(estimator).__name__} does not hand groups on to {type(inner).__name__}, which "
        "tunes itself without them. Use sapwood.SearchCV, which does."
    )
    return (Notice("groups-split", message),)


def _takes_folds(estimator: Any, timed: bool) -> bool:
    if not hasattr(estimator, "cv") or isinstance(estimator.cv, str):
        return False
    # Stacking and target encoding need every row tested once, which time order cannot give.
    return not timed or type(estimator).__name__.endswith("CV")


@contextmanager
def _own_folds(estimator: Any, y: Any, order: dict[str, Any]) -> Iterator[None]:
    asked = estimator.cv
    classify = is_classifier(estimator) or np.asarray(y).dtype.kind not in "iuf"
    estimator.cv = list(make_folds(y, asked, classify=classify, **order).pairs)
    try:
        yield
    finally:
        estimator.cv = asked


def _fit_names(estimator: Any) -> set[str]:
    return set(inspect.signature(estimator.fit).parameters)


def _takes_any_argument(estimator: Any) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _wrapped(estimator: Any) -> Any:
    """The estimator to which a wrapper's `fit` hands its other arguments, if there is one."""
    if not _takes_any_argument(estimator):
        return None
    searches = hasattr(estimator, "refit")
    return getattr(estimator, "estimator" if searches else "regressor", None)
