"""The metrics as public functions of a user's arrays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, Option, listed, warn
from sapwood.base.types import ColumnLike, Label, TableLike
from sapwood.metrics.inputs import read_for_metric
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions, Undefined
from sapwood.metrics.registry import AVERAGES, averaged_metric, f_beta_metric, get_metric

Average: TypeAlias = Literal["auto", "binary", "macro", "micro", "weighted"] | None


def accuracy(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return the share of rows that are predicted right.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Without it, every class counts.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.accuracy([1, 1, 0, 0], [1, 0, 0, 0])
    0.75
    """
    return _score("accuracy", y_true, y_pred, sample_weight, positive)


def balanced_accuracy(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return the mean of the classes' recalls, so that a rare class counts as much as any.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Without it, every class counts.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1. A class with no true rows is left out.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.balanced_accuracy([1, 0, 0, 0], [0, 0, 0, 0])
    0.5
    """
    return _score("balanced_accuracy", y_true, y_pred, sample_weight, positive)


def mcc(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return Matthews' correlation between the true and the predicted classes.

    For two classes it is (TP·TN − FP·FN) / √((TP + FP)(TP + FN)(TN + FP)(TN + FN)).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Without it, every class counts.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        From −1 to 1. It is undefined when the true or the predicted classes are all the same.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.mcc([1, 1, 0, 0], [1, 0, 0, 0]), 3)
    0.577
    """
    return _score("mcc", y_true, y_pred, sample_weight, positive)


def precision(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the share of rows predicted positive that are positive: TP / (TP + FP).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is predicted positive.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.precision([1, 1, 0, 0], [1, 0, 0, 0])
    1.0
    """
    return _score("precision", y_true, y_pred, sample_weight, positive, average)


def recall(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the share of positive rows that are found, or sensitivity: TP / (TP + FN).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is truly positive.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.recall([1, 1, 0, 0], [1, 0, 0, 0])
    0.5
    """
    return _score("recall", y_true, y_pred, sample_weight, positive, average)


def specificity(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the share of negative rows that are predicted negative: TN / (TN + FP).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is truly negative.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.specificity([1, 0, 0, 0, 0], [1, 1, 0, 0, 0])
    0.75
    """
    return _score("specificity", y_true, y_pred, sample_weight, positive, average)


def fall_out(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the share of negative rows that are predicted positive: FP / (TN + FP).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        The false positive rate; lower is better. It is undefined when no row is truly negative.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.fall_out([1, 0, 0, 0, 0], [1, 1, 0, 0, 0])
    0.25
    """
    return _score("fall_out", y_true, y_pred, sample_weight, positive, average)


def f1(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the harmonic mean of precision and recall: 2·TP / (2·TP + FN + FP).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is positive, in truth or in prediction.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.f1([1, 1, 0, 0], [1, 0, 0, 0]), 3)
    0.667
    """
    return _score("f1", y_true, y_pred, sample_weight, positive, average)


def f2(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return F-beta with recall counting twice as much as precision: 5·TP / (5·TP + 4·FN + FP).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is positive, in truth or in prediction.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.f2([1, 1, 0, 0], [1, 0, 0, 0]), 3)
    0.556
    """
    return _score("f2", y_true, y_pred, sample_weight, positive, average)


def f_beta(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    beta: float = 1.0,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return a weighted harmonic mean of precision P and recall R: (1 + β²)·P·R / (β²·P + R).

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    beta : float, default 1.0
        How many times as much recall counts as precision. It must be above 0.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined when no row is positive, in truth or in prediction.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.f_beta([1, 1, 0, 0], [1, 0, 0, 0], beta=0.5), 3)
    0.833
    """
    return _score(f_beta_metric(beta), y_true, y_pred, sample_weight, positive, average)


def roc_auc(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the chance that a positive row scores above a negative one, a tie counting half.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its score: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        The area under the ROC curve. It is undefined without both positive and negative rows.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8])
    0.75
    """
    return _score("roc_auc", y_true, proba, sample_weight, positive, average, labels=labels)


def average_precision(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the mean, over the positive rows, of the precision with its score as the threshold.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its score: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1, with no interpolation. It is undefined when no row is truly positive.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.average_precision([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8]), 3)
    0.833
    """
    return _score(
        "average_precision", y_true, proba, sample_weight, positive, average, labels=labels
    )


def ks(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float | Floats:
    """Return the Kolmogorov-Smirnov statistic: the widest gap between recall and fall-out.

    The gap counts in either direction, so scores that rank backwards do as well; `roc_auc` tells
    the two apart. As the widest of many gaps, it runs high on few rows.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its score: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    average : {"auto", "binary", "macro", "micro", "weighted"} or None, default "auto"
        How to combine the classes. "auto" scores the positive class if there is one, and is
        otherwise "macro", the plain mean. None returns one value for each class.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float or ndarray
        From 0 to 1. It is undefined without both positive and negative rows.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.ks([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8])
    0.5
    """
    return _score("ks", y_true, proba, sample_weight, positive, average, labels=labels)


def log_loss(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return the mean of −ln p, where p is the probability given to the row's true class.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its probability: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        Lower is better. It is always finite, because p is kept 2.2e-16 away from 0 and 1.

    Examples
    --------
    >>> from sapwood import metrics
    >>> round(metrics.log_loss([0, 1], [0.5, 0.5]), 3)
    0.693
    """
    return _score("log_loss", y_true, proba, sample_weight, positive, labels=labels)


def brier(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return the mean of (p − y)², where y is 1 for a row of the class and 0 for any other.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its probability: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        Lower is better. It is that of the positive class if any, else the sum over the classes.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.brier([0, 1], [0.5, 1.0])
    0.125
    """
    return _score("brier", y_true, proba, sample_weight, positive, labels=labels)


def mse(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None
) -> float:
    """Return the mean squared error: the mean of (true − predicted)².

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted value of each row.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        In the square of the target's unit. Lower is better.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.mse([1, 2, 3, 6], [1, 2, 3, 2])
    4.0
    """
    return _score("mse", y_true, y_pred, sample_weight)


def rmse(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None
) -> float:
    """Return the square root of the mean of (true − predicted)².

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted value of each row.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        In the target's unit. Lower is better.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.rmse([1, 2, 3, 6], [1, 2, 3, 2])
    2.0
    """
    return _score("rmse", y_true, y_pred, sample_weight)


def mae(
    y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None
) -> float:
    """Return the mean absolute error: the mean of |true − predicted|.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted value of each row.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        In the target's unit. Lower is better.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.mae([1, 2, 3, 6], [1, 2, 3, 2])
    1.0
    """
    return _score("mae", y_true, y_pred, sample_weight)


def r2(y_true: ColumnLike, y_pred: ColumnLike, *, sample_weight: ColumnLike | None = None) -> float:
    """Return the share of the target's variance that is explained: 1 − MSE / variance.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted value of each row.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        1 is perfect, and below 0 is worse than the mean. It is undefined for a constant target.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.r2([1, 2, 3], [1, 2, 4])
    0.5
    """
    return _score("r2", y_true, y_pred, sample_weight)


def _score(
    name: str | Metric,
    y_true: ColumnLike,
    predictions: ColumnLike,
    sample_weight: ColumnLike | None,
    positive: Label | None = None,
    average: Average = "auto",
    labels: Iterable[Label] | None = None,
) -> Any:
    """Return a float or, if `average` is None, an array. Warn of any value that is undefined."""
    metric = get_metric(name)
    data = read_for_metric(metric, y_true, predictions, sample_weight, positive, labels)
    if average in AVERAGES:
        metric = averaged_metric(metric, average)
    elif average is None:
        data = replace(data, positive=None)
    elif average not in ("auto", "binary"):
        raise InputError(f"average is one of {listed(AVERAGES)} or None, not {average!r}.")
    elif average == "binary" and data.positive is None:
        raise InputError(
            "average='binary' needs a positive class. Name one with ", Option("positive"), "."
        )
    value = metric.per_class(data) if average is None else metric(data)
    if isinstance(value, Undefined):
        message = f"{metric.name} is undefined: {value.reason}."
    elif classes := _undefined_classes(metric, data):
        message = f"{metric.name} is undefined for the class(es) {listed(classes)}: "
        message += f"{metric.undefined_when}." + " The average leaves them out." * bool(average)
    else:
        return value
    warn([Notice("undefined-metric", message)], stacklevel=4)
    return value


def _undefined_classes(metric: Metric, data: Predictions) -> list[Label]:
    """The classes that a mean over classes has to leave out."""
    of_one_class = metric.average == "auto" and data.positive is not None
    if of_one_class or metric.average == "micro" or not (metric.rate or metric.area):
        return []
    return [(data.classes or ())[code] for code in np.flatnonzero(np.isnan(metric.per_class(data)))]
