"""The textbook intervals and tests, on encoded input."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions

LEVEL = 0.95


class Interval(NamedTuple):
    low: float
    high: float


class PairedTest(NamedTuple):
    """How much higher the first model scores than the second, with a two-sided p-value."""

    value: float
    low: float
    high: float
    p_value: float


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson(share: float, n: float, level: float = LEVEL) -> Interval:
    pull = normal_quantile(level) ** 2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return Interval(0.0 if share == 0 else centre - reach, 1.0 if share == 1 else centre + reach)


def placements(data: Predictions, column: int) -> tuple[Floats, Floats]:
    """Each positive's share of negatives below it, and each negative's of positives above it."""
    _, positives, negatives = data.tally(column)
    place, is_positive = data.ranks(column)[1], data.truth == column
    below = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
    above = (positives.cumsum() - positives / 2) / positives.sum()
    return below[place[is_positive]], above[place[~is_positive]]


def delong_variance(*sides: Floats) -> float:
    """The variance of an AUC from its placements, or of a difference from their differences."""
    return sum(float(side.var(ddof=1)) / len(side) for side in sides if len(side) > 1)


def auc_from_counts(
    auc: float, positives: float, negatives: float, level: float = LEVEL
) -> Interval:
    """Every true AUC under which this one is likely, by Hanley and McNeil's variance.

    Like Wilson's interval it keeps its width at 0 and 1, where DeLong's has none.
    """
    z, others = normal_quantile(level), (positives + negatives) / 2 - 1

    def is_likely(true: float) -> bool:
        shape = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        return (auc - true) ** 2 <= z * z * true * (1 - true) * shape / (positives * negatives)

    return Interval(_edge(is_likely, auc, 0.0), _edge(is_likely, auc, 1.0))


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(50):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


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
    forms = [_resampled_form(metric, data) for metric in metrics]
    for column in values.T:
        times = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        times = times if unit is None else times[unit]
        resample = data.reweighted(times.astype(np.float64))
        column[:] = [form(resample, times) for form in forms]
    return values


def _resampled_form(metric: Metric, data: Predictions) -> Callable[[Predictions, NDArray], float]:
    if metric.is_foreign:  # It may not take weights, so it gets the repeated rows themselves.
        return lambda _, times: metric.or_nan(data.take(np.repeat(np.arange(len(data)), times)))
    if metric.row_loss is not None:
        losses = metric.row_loss(data)
        return lambda resample, _: resample.mean(losses)
    return lambda resample, _: metric(resample)


def percentiles(values: Floats, level: float = LEVEL) -> Interval:
    defined = values[~np.isnan(values)]
    if not defined.size:
        return Interval(math.nan, math.nan)
    return Interval(*np.quantile(defined, [(1 - level) / 2, (1 + level) / 2]).tolist())


def corrected_error(parts: Floats, test_share: float) -> float:
    """The standard error of a mean over folds that share training rows (Nadeau and Bengio).

    `test_share` is the number of test rows for each training row.
    """
    return float(parts.std(ddof=1)) * math.sqrt(1 / len(parts) + test_share)


def t_quantile(freedom: int, level: float = LEVEL) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def t_p_value(statistic: float, freedom: int) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))
