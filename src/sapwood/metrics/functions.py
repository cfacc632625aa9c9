"""The metrics as functions of a user's arrays.

`positive` names the class of interest; on more than two classes it stands against the rest.
`average` is "macro", "micro" or "weighted", or None for one value a class, in sorted order. Left
alone it takes the positive class if there is one, and is "macro" otherwise.
An undefined value is NaN with a `.reason`, which is also raised as a warning.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, listed, warn
from sapwood.metrics import counts, ranking
from sapwood.metrics.inputs import read_classes, read_values, require_probabilities
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions, Undefined
from sapwood.metrics.registry import AVERAGES, f_metric, get_metric

Average = str | None


def accuracy(y_true: Any, y_pred: Any, *, positive: Any = None, sample_weight: Any = None) -> float:
    """The share of rows predicted right."""
    return _of_labels("accuracy", y_true, y_pred, positive, "auto", sample_weight)


def balanced_accuracy(
    y_true: Any, y_pred: Any, *, positive: Any = None, sample_weight: Any = None
) -> float:
    """The mean of the classes' recalls."""
    return _of_labels("balanced_accuracy", y_true, y_pred, positive, "auto", sample_weight)


def mcc(y_true: Any, y_pred: Any, *, positive: Any = None, sample_weight: Any = None) -> float:
    """Matthews' correlation between true and predicted labels, from −1 to 1."""
    return _of_labels("mcc", y_true, y_pred, positive, "auto", sample_weight)


def precision(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """The share of flagged rows that are truly positive."""
    return _of_labels("precision", y_true, y_pred, positive, average, sample_weight)


def recall(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """The share of positive rows that are flagged; also called sensitivity."""
    return _of_labels("recall", y_true, y_pred, positive, average, sample_weight)


def specificity(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """The share of negative rows that are not flagged."""
    return _of_labels("specificity", y_true, y_pred, positive, average, sample_weight)


def fall_out(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """The share of negative rows that are flagged; also called the false positive rate."""
    return _of_labels("fall_out", y_true, y_pred, positive, average, sample_weight)


def f1(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """The harmonic mean of precision and recall."""
    return _of_labels("f1", y_true, y_pred, positive, average, sample_weight)


def f2(
    y_true: Any,
    y_pred: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """F-beta with recall counting twice as much as precision."""
    return _of_labels("f2", y_true, y_pred, positive, average, sample_weight)


def f_beta(
    y_true: Any,
    y_pred: Any,
    beta: float = 1.0,
    *,
    positive: Any = None,
    average: Average = "auto",
    sample_weight: Any = None,
) -> Any:
    """(1 + β²)·P·R / (β²·P + R): recall counts `beta` times as much as precision."""
    data = read_classes(y_true, y_pred, positive=positive, sample_weight=sample_weight)
    return _value(f_metric(beta, _form(average, data), f"f{beta:g}"), data, average)


def roc_auc(
    y_true: Any,
    proba: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    labels: Any = None,
    sample_weight: Any = None,
) -> Any:
    """The chance that a positive row outranks a negative one, a tie counting half."""
    return _of_scores("roc_auc", y_true, proba, positive, average, labels, sample_weight)


def average_precision(
    y_true: Any,
    proba: Any,
    *,
    positive: Any = None,
    average: Average = "auto",
    labels: Any = None,
    sample_weight: Any = None,
) -> Any:
    """The precision at each positive row's score, averaged."""
    return _of_scores("average_precision", y_true, proba, positive, average, labels, sample_weight)


def log_loss(
    y_true: Any, proba: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean of −ln(the probability given to the true class)."""
    return _of_scores("log_loss", y_true, proba, positive, "auto", labels, sample_weight)


def brier(
    y_true: Any, proba: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean squared error of the probabilities."""
    return _of_scores("brier", y_true, proba, positive, "auto", labels, sample_weight)


def mse(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean squared error."""
    return _value(get_metric("mse"), read_values(y_true, y_pred, sample_weight), "auto")


def rmse(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The root of the mean squared error, in the target's unit."""
    return _value(get_metric("rmse"), read_values(y_true, y_pred, sample_weight), "auto")


def mae(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean absolute error."""
    return _value(get_metric("mae"), read_values(y_true, y_pred, sample_weight), "auto")


def r2(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of the target's variance that the predictions explain."""
    return _value(get_metric("r2"), read_values(y_true, y_pred, sample_weight), "auto")


def _of_labels(
    name: str, y_true: Any, y_pred: Any, positive: Any, average: Average, weights: Any
) -> Any:
    data = read_classes(y_true, y_pred, positive=positive, sample_weight=weights)
    return _value(_named(name, average, data), data, average)


def _of_scores(
    name: str, y_true: Any, proba: Any, positive: Any, average: Average, labels: Any, weights: Any
) -> Any:
    data = read_classes(
        y_true, proba=proba, positive=positive, labels=labels, sample_weight=weights
    )
    metric = _named(name, average, data)
    if not metric.ranks_only:
        require_probabilities(data, name)
    return _value(metric, data, average)


def _named(name: str, average: Average, data: Predictions) -> Metric:
    form = _form(average, data)
    return get_metric(name if form == "auto" else f"{name}_{form}")


def _form(average: Average, data: Predictions) -> str:
    if average not in (*AVERAGES, "auto", "binary", None):
        raise InputError(f"average is one of {listed(AVERAGES)} or None, not {average!r}.")
    if average == "binary" and data.positive is None:
        raise InputError("average='binary' needs a positive class. Name one with `positive`.")
    return average if average in AVERAGES else "auto"


def per_class(metric: Metric, data: Predictions) -> Floats:
    """Each class's value against the rest, for a rate or an area."""
    if metric.area is not None:
        return ranking.per_class(metric.area, data)
    assert metric.rate is not None
    return counts.share(*metric.rate(counts.cells_of(data.confusion)))


def _value(metric: Metric, data: Predictions, average: Average) -> Any:
    if average is None:
        data = replace(data, positive=None)
    value = per_class(metric, data) if average is None else metric(data)
    if isinstance(value, Undefined):
        _warn_undefined(f"{metric.name} is undefined: {value.reason}.")
    elif (metric.rate or metric.area) and metric.averages_classes(data):
        gaps = np.flatnonzero(np.isnan(per_class(metric, data)))
        if classes := [(data.classes or ())[place] for place in gaps]:
            fate = "" if average is None else " The average leaves them out."
            _warn_undefined(
                f"{metric.name} is undefined for the class(es) {listed(classes)}: "
                f"{metric.undefined_when}.{fate}"
            )
    return value


def _warn_undefined(message: str) -> None:
    warn([Notice("undefined-metric", message)], stacklevel=6)
