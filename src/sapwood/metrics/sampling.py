"""Choosing each metric's interval for the sampling error of the test rows.

A formula is used where one applies, and otherwise the bootstrap. No interval has zero width.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.metrics.counts import BinaryCounts, share
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.uncertainty import LEVEL, Interval, delong, percentiles, wilson

# Above this, drawing whole confusion matrices costs more than drawing rows.
_MAX_CLASSES_DRAWN = 30
# scikit-learn's metrics check their input on each call, which takes milliseconds.
_MAX_FOREIGN_RESAMPLES = 200
# At 1, the interval of a maximum would be the basic bootstrap's, which misses a true 0 too often.
_MAGNIFICATION = 6

NamedInterval = tuple[Interval, str]  # With the name of the method that gave it.


def row_intervals(
    metrics: Sequence[Metric],
    data: Predictions,
    *,
    rng: np.random.Generator,
    n_resamples: int,
    groups: NDArray[Any] | None = None,
    level: float = LEVEL,
    closed_forms: bool = True,
) -> list[NamedInterval]:
    """Each metric's interval on independent rows or whole `groups`, and the method's name."""
    values = [metric(data) for metric in metrics]
    intervals: list[Any] = [None] * len(metrics)  # None until a method applies.
    seed = int(rng.integers(2**63))  # An interval must not depend on which others are asked for.
    for i, (metric, value) in enumerate(zip(metrics, values, strict=True)):
        if math.isnan(value):
            intervals[i] = Interval(math.nan, math.nan), "undefined"
        elif groups is None and closed_forms:
            intervals[i] = _closed_form(metric, data, value, level, seed)
    name = "bootstrap" if groups is None else "bootstrap of groups"
    for foreign, count in ((False, n_resamples), (True, min(n_resamples, _MAX_FOREIGN_RESAMPLES))):
        pending = [i for i, m in enumerate(metrics) if not intervals[i] and m.is_foreign == foreign]
        if pending:
            chosen = [metrics[i] for i in pending]
            drawn = bootstrap(chosen, data, count, np.random.default_rng(seed), groups)
            for i, resampled in zip(pending, drawn, strict=True):
                intervals[i] = percentiles(resampled, level), name
    for i, metric in enumerate(metrics):
        if metric.runs_high and not math.isnan(values[i]):
            rise = replace(metric, of_rows=partial(_rise, metric, data, values[i]))
            [rises] = bootstrap([rise], data, n_resamples, np.random.default_rng(seed), groups)
            low = max(values[i] - percentiles(rises, level).high, metric.low)
            intervals[i] = intervals[i][0]._replace(low=low), name
    return [_widened(m, data, values[i], level, intervals[i]) for i, m in enumerate(metrics)]


def _rise(metric: Metric, data: Predictions, value: float, resample: Predictions) -> float:
    """How far a resample's error would raise the best of many thresholds.

    Resamples of a maximum run high as it does, so their percentiles are no lower limit. Instead
    the error is magnified, which lets every threshold that might truly be the best take part,
    and the rise is scaled back (the numerical bootstrap).
    """
    weight = np.ones(len(data)) if data.weight is None else data.weight
    # Each class keeps its total. One that the resample lacks adds no error.
    rescaled = resample.weight * share(data.support, resample.support)[data.truth]
    magnified = weight + _MAGNIFICATION * np.nan_to_num(rescaled - weight)
    return (metric(replace(data, weight=magnified)) - value) / _MAGNIFICATION


def effective_rows(data: Predictions, among: NDArray[np.bool_] | None = None) -> float:
    """Kish's effective sample size, (Σ w)² / Σ w², of all rows or of those `among`."""
    if data.weight is None:
        return len(data) if among is None else int(np.count_nonzero(among))
    weight = data.weight if among is None else data.weight[among]
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


def _closed_form(
    metric: Metric, data: Predictions, value: float, level: float, seed: int
) -> NamedInterval | None:
    among = _denominator(metric, data)
    if among is not None:
        return wilson(value, effective_rows(data, among), level), "Wilson"
    if metric.name == "roc_auc" and data.positive is not None and data.weight is None:
        return delong(data, data.positive, level), "DeLong"
    if metric.of_counts is not None and data.n_classes <= _MAX_CLASSES_DRAWN:
        # Half a row in each cell of a 2 × 2 table keeps an empty cell from counting as impossible.
        matrix = data.confusion * (effective_rows(data) / data.confusion.sum())
        matrix, positive = matrix + 2 / matrix.size, data.positive
        drawn = np.random.default_rng(seed).gamma(matrix, size=(2000, *matrix.shape))
        return percentiles(metric.of_counts(drawn, positive), level), "Bayesian bootstrap"
    return None


def _denominator(metric: Metric, data: Predictions) -> NDArray[np.bool_] | None:
    """The rows that the metric is a binomial proportion of, if it is one."""
    if metric.name == "accuracy":
        return np.ones(len(data), dtype=np.bool_)
    if metric.rate is None or metric.average != "auto" or data.positive is None:
        return None
    # What one row adds to the rate's two sums if it is a TP, an FP, an FN or a TN.
    part, whole = metric.rate(BinaryCounts(*np.eye(4)))
    if not np.isin([part, whole - part, whole], (0, 1)).all():
        return None
    cell = 2 * (data.predicted != data.positive) + (data.truth != data.positive)
    return whole[cell] == 1


def _widened(
    metric: Metric, data: Predictions, value: float, level: float, interval: NamedInterval
) -> NamedInterval:
    """When all resamples agree, allow for the share of rows that may be unlike any seen."""
    (low, high), method = interval
    if math.isnan(value):
        return interval
    if high - low > 1e-12 * abs(value):
        return Interval(min(low, value), max(high, value)), method
    rows = effective_rows(data)
    if metric.ranks_only or metric.of_counts:
        rows *= float(data.support[data.support > 0].min() / data.support.sum())
    margin = wilson(0.0, rows, level).high * _largest_change(metric, data, value)
    low, high = max(value - margin, metric.low), min(value + margin, metric.high)
    return Interval(low, high), "Wilson bound"


def _largest_change(metric: Metric, data: Predictions, value: float) -> float:
    """What the score might move by, if every row were unlike those seen."""
    if metric.needs != "values" or metric.higher_is_better:
        return max(abs(value), 1.0)
    baseline = replace(data, predicted=np.full(len(data), data.mean(data.truth)))
    return max(abs(value), metric(baseline)) or 1.0


def bootstrap(
    metrics: Sequence[Metric],
    data: Predictions,
    n_resamples: int,
    rng: np.random.Generator,
    groups: NDArray[Any] | None = None,
) -> Floats:
    """Each metric (down) on each resample (across) of the rows, or of whole groups."""
    unit = None if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = len(data) if unit is None else int(unit.max()) + 1
    values = np.empty((len(metrics), n_resamples))
    scorers = [_resample_scorer(metric, data) for metric in metrics]
    for column in values.T:
        n_draws = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        n_draws = n_draws if unit is None else n_draws[unit]
        resample = data.reweighted(n_draws.astype(np.float64))
        column[:] = [scorer(resample, n_draws) for scorer in scorers]
    return values


def _resample_scorer(metric: Metric, data: Predictions) -> Callable[[Predictions, NDArray], float]:
    """The metric as a function of the reweighted rows, and of how often each was drawn."""
    if metric.is_foreign:  # It may not take weights, so it gets the repeated rows themselves.
        return lambda _, n_draws: metric.or_nan(data.take(np.repeat(np.arange(len(data)), n_draws)))
    if metric.row_loss is not None:
        losses = metric.row_loss(data)
        return lambda resample, _: resample.mean(losses)
    return lambda resample, _: metric(resample)
