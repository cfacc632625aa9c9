"""Held-out numeric predictions, summed up for charts. No point stands for a single row."""

import math
from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.metrics.predictions import Predictions

_MOST_BANDS, _ROWS_A_BAND = 12, 20
_CELLS = 30
_TAIL = 0.002  # So that a few far-off rows do not squeeze all the others into a corner.


@dataclass(frozen=True, slots=True, eq=False)
class Bands:
    """For rows of like prediction: its mean, and a value's mean, 10th and 90th percentile."""

    predicted: Floats
    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Binned:
    """Shares of all rows between round edges, which every axis of `shares` has in common."""

    edges: Floats
    shares: Floats
    outside: float


def errors_of(data: Predictions) -> Floats:
    """Actual less predicted."""
    assert data.predicted is not None
    return data.truth - data.predicted


def usual_misses(data: Predictions, shares: tuple[float, ...]) -> Floats:
    """How close each share of the predictions comes."""
    return _quantiles(np.abs(errors_of(data)), shares, data.weight)


def bands_of(data: Predictions, values: Floats) -> Bands:
    """Neighbouring predictions are pooled until they have enough rows to hide any one."""
    assert data.predicted is not None
    weight = np.ones(len(data)) if data.weight is None else data.weight
    order = np.flatnonzero(weight)[np.argsort(data.predicted[weight > 0], kind="stable")]
    ascending, size = data.predicted[order], max(_ROWS_A_BAND, len(order) // _MOST_BANDS)
    found, start = [], 0
    while start < len(order):
        last = ascending[min(start + size, len(order)) - 1]
        stop = int(np.searchsorted(ascending, last, side="right"))
        stop = stop if len(order) - stop >= size // 2 else len(order)
        rows, start = order[start:stop], stop
        means = (np.average(each[rows], weights=weight[rows]) for each in (data.predicted, values))
        found.append([*means, *_quantiles(values[rows], (0.1, 0.9), weight[rows])])
    return Bands(*np.array(found).T)


def density_of(data: Predictions) -> Binned:
    """Predicted values down, and actual ones across."""
    assert data.predicted is not None
    return _binned([data.predicted, data.truth], data.weight)


def error_spread(data: Predictions) -> Binned:
    return _binned([errors_of(data)], data.weight)


def round_step(at_least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is this large."""
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(power * lead for lead in (1, 2, 5, 10) if power * lead >= at_least * (1 - 1e-9))


def _binned(sides: list[Floats], weight: Floats | None) -> Binned:
    ends = np.array([_quantiles(side, (_TAIL, 1 - _TAIL), weight) for side in sides])
    low, high = float(ends.min()), float(ends.max())
    step = round_step(max(high - low, abs(high) * 1e-9) / _CELLS if high > low else abs(high) or 1)
    edges = np.arange(math.floor(low / step), math.floor(high / step) + 2, dtype=np.float64) * step
    counts = np.histogramdd(sides, [edges] * len(sides), weights=weight)[0]
    shares = counts / (len(sides[0]) if weight is None else weight.sum())
    return Binned(edges, shares, round(max(1 - float(shares.sum()), 0.0), 12))


def _quantiles(values: Floats, shares: tuple[float, ...], weight: Floats | None) -> Floats:
    return np.quantile(values, shares, weights=weight, method="inverted_cdf")
