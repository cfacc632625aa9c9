"""Which metrics to report, and what doing nothing scores on them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions, Undefined
from sapwood.metrics.registry import check_task, get_metric

# Classes are imbalanced when the largest has more than this many rows for each of the rarest.
_IMBALANCE = 6
# An AUC over classes ranks the rows once for each, in every resample.
_MOST_RANKED_CLASSES = 100
_REGRESSION = ("r2", "rmse", "mae", "mse")
_CLASSIFICATION = (
    *("accuracy", "balanced_accuracy", "roc_auc", "recall", "precision", "specificity"),
    *("fall_out", "f1", "mcc", "average_precision", "log_loss", "brier"),
)
_LEADING_WHEN_IMBALANCED = ("recall", "precision", "average_precision")


def is_imbalanced(data: Predictions) -> bool:
    if data.classes is None:
        return False
    sizes = data.support[data.support > 0]
    if data.positive is not None and data.n_classes > 2:
        sizes = np.array([data.support[data.positive], sizes.sum() - data.support[data.positive]])
    return bool(sizes.max() > _IMBALANCE * sizes.min())


def default_metrics(data: Predictions) -> list[Metric]:
    names: Iterable[str] = _REGRESSION if data.classes is None else _CLASSIFICATION
    if is_imbalanced(data):
        names = dict.fromkeys((*_LEADING_WHEN_IMBALANCED, *names))
    if data.positive is None:
        names = [name for name in names if name not in ("specificity", "fall_out")]
    return [get_metric(name) for name in names]


def asked_metrics(metrics: Any, classify: bool | None) -> list[Metric]:
    """Read one metric, several, or a mapping from names to them."""
    if isinstance(metrics, Mapping):
        found = [replace(get_metric(each), alias=str(name)) for name, each in metrics.items()]
    elif isinstance(metrics, str) or not isinstance(metrics, Iterable):
        found = [get_metric(metrics)]
    else:
        found = [
            get_metric(each) for each in (sorted(metrics) if type(metrics) is set else metrics)
        ]
    if not found:
        raise InputError("metrics is empty. Name at least one, or leave it out for the usual ones.")
    by_key: dict[str, Metric] = {}
    for metric in found:
        if classify is not None:
            check_task(metric, classify)
        if by_key.setdefault(metric.key, metric) is not metric and metric.is_foreign:
            raise InputError(
                f"Two metrics are called {metric.key!r}. Pass a dict that gives each a name."
            )
    return list(by_key.values())


def can_score(metric: Metric, data: Predictions) -> bool:
    if metric.needs == "probabilities":
        return data.proba is not None and (data.is_probability or metric.ranks_only)
    return data.predicted is not None


def skill_metrics(classify: bool) -> list[Metric]:
    """What diagnoses read, the more telling first. Rare classes cannot flatter these."""
    return [*map(get_metric, ("roc_auc", "balanced_accuracy") if classify else ("r2",))]


def skill_metric(data: Predictions, ranking: bool = True) -> Metric:
    ranking = ranking and (data.n_classes <= _MOST_RANKED_CLASSES or data.predicted is None)
    usable = (m for m in skill_metrics(data.classes is not None) if ranking or not m.ranks_only)
    return next(metric for metric in usable if can_score(metric, data))


def prior_of(data: Predictions) -> Floats:
    """All that a model without predictors can learn: the classes' shares, or the mean."""
    if data.classes is None:
        return np.array([data.mean(data.truth)])
    return data.support / (data.support.sum() or 1.0)


def guessing(data: Predictions, priors: Floats) -> Predictions:
    """These rows as the baseline predicts them, from one prior or from one for each row."""
    priors = np.broadcast_to(priors, (len(data), priors.shape[-1]))
    if data.classes is None:
        return Predictions(data.truth, priors[:, 0], weight=data.weight)
    votes = priors
    if data.positive is not None and data.n_classes > 2:  # It must outnumber all the rest.
        votes = np.where((np.arange(data.n_classes) == data.positive) & (priors <= 0.5), -1, priors)
    majority = votes.argmax(axis=1)
    return Predictions(data.truth, majority, priors, data.weight, data.classes, data.positive)


def baseline_score(metric: Metric, guesses: Predictions) -> float:
    """Where the majority has no score (it flags nobody), take what guessing at random scores."""
    try:
        value = metric(guesses)
    except Exception:
        if metric.scorer is None:
            raise
        return Undefined("this scorer needs a fitted model")
    if value != value and metric.of_counts is not None:
        return float(metric.of_counts(np.outer(guesses.support, guesses.support), guesses.positive))
    return value
