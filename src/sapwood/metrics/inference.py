"""Intervals and paired tests as functions of a user's arrays, for rows that no model has seen."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np

from sapwood.base.notices import InputError
from sapwood.base.types import ColumnLike, Label, MetricLike, TableLike
from sapwood.metrics.inputs import read_against_rest, read_classes, read_for_metric
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import get_metric
from sapwood.metrics.sampling import row_intervals
from sapwood.metrics.uncertainty import (
    LEVEL,
    Interval,
    PairedTest,
    delong,
    delong_variance,
    normal_quantile,
    placements,
    wilson,
)


def wilson_interval(successes: float, trials: float, level: float = LEVEL) -> Interval:
    """Return Wilson's confidence interval for a share, which keeps its width at 0 and at 1.

    It holds each p with (s − p)² ≤ z²·p(1 − p) / trials, where s is the share seen.

    Parameters
    ----------
    successes, trials : float
        How many rows succeeded, and out of how many.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    Interval
        Its `low` and `high` ends.

    Examples
    --------
    >>> from sapwood import metrics
    >>> [round(end, 2) for end in metrics.wilson_interval(8, 10)]
    [0.49, 0.94]
    """
    _check_level(level)
    if not (0 <= successes <= trials and 0 < trials < math.inf):
        raise InputError(
            f"{successes!r} of {trials!r} is no share. Give at least one trial, "
            "and from 0 to that many successes."
        )
    return wilson(successes / trials, trials, level)


def delong_interval(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    level: float = LEVEL,
) -> Interval:
    """Return DeLong's confidence interval for a ROC AUC: the AUC ± z standard errors.

    It needs both positive and negative rows. Where DeLong's variance is 0, as for a perfect
    ranking, or a class has one row, Hanley and McNeil's variance is used.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its score: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    Interval
        Its `low` and `high` ends.

    Examples
    --------
    >>> from sapwood import metrics
    >>> interval = metrics.delong_interval([0, 0, 1, 1] * 10, [0.1, 0.4, 0.3, 0.8] * 10)
    >>> [round(end, 2) for end in interval]
    [0.59, 0.91]
    """
    _check_level(level)
    return delong(*_read_for_auc(y_true, proba, positive), level)


def bootstrap_interval(
    metric: MetricLike,
    y_true: ColumnLike,
    predictions: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    sample_weight: ColumnLike | None = None,
    level: float = LEVEL,
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = 0,
) -> Interval:
    """Return a confidence interval for any metric, from its percentiles over resampled rows.

    Parameters
    ----------
    metric : str or callable
        A name such as "f1", a scikit-learn scorer, or a function of `(y_true, y_pred)`.
    y_true, predictions : array-like
        Each row's true value, and what the metric takes: a label, a score or a number.
    positive : label, optional
        The class to score against the rest. Of two, the default is 1 or True, else the rarer.
    sample_weight : array-like, optional
        The weight of each row.
    level : float, default 0.95
        The confidence level.
    n_resamples : int, default 2000
        At least 20. No more than 200 are drawn for a metric that is not Sapwood's.
    random_state : int, Generator or None, default 0
        The seed of the resamples.

    Returns
    -------
    Interval
        Its `low` and `high` ends, which are NaN if the metric is undefined on these rows.

    Examples
    --------
    >>> from sapwood import metrics
    >>> interval = metrics.bootstrap_interval("mae", [1, 2, 3, 6] * 25, [1, 2, 3, 2] * 25)
    >>> [round(end, 1) for end in interval]
    [0.7, 1.4]
    """
    _check_level(level)
    if not isinstance(n_resamples, Integral) or n_resamples < 20:
        raise InputError(f"n_resamples must be a whole number of 20 or more, not {n_resamples!r}.")
    scorer, rng = get_metric(metric), np.random.default_rng(random_state)
    data = read_for_metric(scorer, y_true, predictions, sample_weight, positive)
    [(interval, _)] = row_intervals(
        [scorer], data, rng=rng, n_resamples=n_resamples, level=level, closed_forms=False
    )
    return interval


def delong_test(
    y_true: ColumnLike,
    proba_a: ColumnLike | TableLike,
    proba_b: ColumnLike | TableLike,
    *,
    positive: Label | None = None,
    level: float = LEVEL,
) -> PairedTest:
    """Test whether two models differ in ROC AUC on the same rows, by DeLong's paired z-test.

    Parameters
    ----------
    y_true : array-like
        Each row's class. There must be both positive and negative rows.
    proba_a, proba_b : array-like
        Each model's scores: one column for the positive class, or one a class.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    PairedTest
        The first AUC less the second, with its interval and p-value.

    Examples
    --------
    >>> from sapwood import metrics
    >>> test = metrics.delong_test([0, 0, 1, 1] * 10, [1, 2, 3, 4] * 10, [1, 3, 2, 4] * 10)
    >>> test.value, round(test.p_value, 3)
    (0.25, 0.002)
    """
    _check_level(level)
    first, second = (placements(*_read_for_auc(y_true, p, positive)) for p in (proba_a, proba_b))
    differences = [a - b for a, b in zip(first, second, strict=True)]
    value, standard_error = float(differences[0].mean()), math.sqrt(delong_variance(*differences))
    if standard_error < 1e-12:  # Every pair of rows agrees: allow for one that would not.
        standard_error = 1 / min(map(len, differences))
    margin = normal_quantile(level) * standard_error
    p_value = math.erfc(abs(value) / standard_error / math.sqrt(2))
    return PairedTest(value, max(value - margin, -1.0), min(value + margin, 1.0), p_value)


def mcnemar_test(
    y_true: ColumnLike, y_pred_a: ColumnLike, y_pred_b: ColumnLike, *, level: float = LEVEL
) -> PairedTest:
    """Test whether two models differ in accuracy on the same rows, by McNemar's exact test.

    It is a binomial test that, of the rows that just one model gets right, each model has half.

    Parameters
    ----------
    y_true, y_pred_a, y_pred_b : array-like
        Each row's true class, and the class that each model predicts.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    PairedTest
        The first accuracy less the second, with Agresti and Min's interval and the p-value.

    Examples
    --------
    >>> from sapwood import metrics
    >>> test = metrics.mcnemar_test([0, 1] * 5, [0, 1] * 5, [0, 0] * 5)
    >>> test.value, round(test.p_value, 4)
    (0.5, 0.0625)
    """
    from scipy.special import bdtr

    _check_level(level)
    first, second = (read_classes(y_true, y_pred) for y_pred in (y_pred_a, y_pred_b))
    differences = (first.truth == first.predicted).astype(int) - (second.truth == second.predicted)
    wins, losses, n = int((differences > 0).sum()), int((differences < 0).sum()), len(differences)
    p_value = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    # Agresti and Min's interval: half a row is added to each of the four cells.
    centre = (wins - losses) / (n + 2)
    variance = ((wins + losses + 1) / (n + 2) - centre**2) / (n + 2)
    margin = normal_quantile(level) * math.sqrt(variance)
    value = (wins - losses) / n
    return PairedTest(value, max(centre - margin, -1.0), min(centre + margin, 1.0), p_value)


def _read_for_auc(
    y_true: ColumnLike, proba: ColumnLike | TableLike, positive: Label | None
) -> tuple[Predictions, int]:
    data, column = read_against_rest(y_true, proba, positive)
    if not 0 < data.support[column] < len(data):
        raise InputError("An AUC needs both positive and negative rows. Add the missing kind.")
    return data, column


def _check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
