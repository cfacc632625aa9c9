"""Held-out class predictions, summed up for charts. Nothing here grows with the rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.metrics.counts import cells_of, share
from sapwood.metrics.curves import calibration_of, weighed_tally
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.ranking import average_precision, roc_auc
from sapwood.metrics.uncertainty import wilson

MOST_CURVES = 6
_CURVE_CELLS = 150  # A thinned curve strays by no more than one cell of a grid this fine.
_MOST_STEPS, _FEWEST_STEPS = 1_000, 100
_MOST_BINS, _ROWS_A_BIN = 10, 25


@dataclass(frozen=True, slots=True, eq=False)
class Curves:
    """One class against the rest, from flagging the fewest rows to flagging all."""

    fall_out: Floats
    recall: Floats
    precision: Floats
    roc_auc: float
    average_precision: float
    prevalence: float


@dataclass(frozen=True, slots=True, eq=False)
class Cuts:
    """The weight in and out of a class that scores at least each threshold."""

    thresholds: Floats
    caught: Floats
    false_alarms: Floats
    positives: float
    negatives: float

    @property
    def recall(self) -> Floats:
        return share(self.caught, np.array(self.positives))

    @property
    def precision(self) -> Floats:
        return share(self.caught, self.caught + self.false_alarms)

    @property
    def flagged(self) -> Floats:
        return (self.caught + self.false_alarms) / (self.positives + self.negatives)


@dataclass(frozen=True, slots=True, eq=False)
class Reliability:
    """For rows of like probability: its mean, the share that came true, and a 95% interval."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, slots=True)
class ClassRecord:
    place: int
    rows: float
    recall: float
    precision: float
    mistaken_for: int | None  # The commonest wrong prediction.
    times: float


def charted_classes(data: Predictions) -> list[int]:
    """The positive class, or else the largest ones. A class needs rows on both of its sides."""
    if data.proba is None:
        return []
    wanted = largest_classes(data, MOST_CURVES) if data.positive is None else [data.positive]
    return [place for place in wanted if 0 < data.support[place] < data.support.sum()]


def largest_classes(data: Predictions, most: int) -> list[int]:
    return sorted(np.argsort(-data.support, kind="stable")[:most].tolist())


def curves_of(data: Predictions, column: int) -> Curves:
    _, positives, negatives = weighed_tally(data, column)
    caught, alarms = positives.cumsum(), negatives.cumsum()
    rates = np.stack([alarms / alarms[-1], caught / caught[-1], caught / (caught + alarms)])
    moves = np.diff(np.floor(rates * _CURVE_CELLS), axis=1).any(axis=0)
    kept = np.append(True, moves) | np.append(moves, True)
    return Curves(
        fall_out=rates[0, kept],
        recall=rates[1, kept],
        precision=rates[2, kept],
        roc_auc=roc_auc(positives, negatives),
        average_precision=average_precision(positives, negatives),
        prevalence=float(rates[2, -1]),
    )


def round_thresholds(data: Predictions, column: int) -> Floats:
    """Even steps over the scores. Being round, they give away no row's own score."""
    scores = weighed_tally(data, column)[0]
    scores = scores[np.isfinite(scores)]
    low = 0.0 if data.is_probability else float(scores.min(initial=0))
    span = float(scores.max(initial=0)) - low or 1.0
    places = math.floor(math.log10(_MOST_STEPS / span))
    if data.is_probability and span > 0.5 and data.support[column] > 0.1 * data.support.sum():
        return np.arange(_FEWEST_STEPS + 1) / _FEWEST_STEPS
    first, last = math.floor(low * 10.0**places), math.floor((low + span) * 10.0**places) + 1
    steps = np.array([float(f"{step}e{-places}") for step in range(first, last + 1)])
    return steps[steps <= 1] if data.is_probability else steps


def cuts_of(data: Predictions, column: int, thresholds: Floats) -> Cuts:
    scores, positives, negatives = weighed_tally(data, column)
    reach = np.searchsorted(-scores, -thresholds, side="right")
    caught, alarms = np.append(0, positives.cumsum()), np.append(0, negatives.cumsum())
    return Cuts(thresholds, caught[reach], alarms[reach], float(caught[-1]), float(alarms[-1]))


def reliability_of(data: Predictions) -> Reliability:
    """Of the positive class; without one, of whichever class is thought likeliest."""
    assert data.proba is not None
    if data.positive is None:
        risk, came_true = data.proba.max(axis=1), data.proba.argmax(axis=1) == data.truth
    else:
        risk, came_true = data.proba[:, data.positive], data.truth == data.positive
    events = Predictions(~came_true, proba=risk[:, None], weight=data.weight)
    n_bins = min(max(len(data) // _ROWS_A_BIN, 2), _MOST_BINS)
    curve = calibration_of(events, 0, n_bins, "quantile")
    sizes = curve.rows * len(data) / curve.rows.sum()  # Weights are not numbers of rows.
    bounds = [wilson(min(rate, 1), n) for rate, n in zip(curve.observed, sizes, strict=True)]
    return Reliability(curve.predicted, curve.observed, *np.array(bounds).T)


def outcomes_of(data: Predictions) -> Floats:
    """Caught, missed, false alarms and cleared; without a positive class, right and wrong."""
    if data.positive is None:
        right = np.trace(data.confusion)
        return np.array([right, data.confusion.sum() - right])
    cells = cells_of(data.confusion)
    return np.array([cells.tp, cells.fn, cells.fp, cells.tn])[:, data.positive]


def in_a_crowd(counts: Floats, crowd: int) -> NDArray[np.intp]:
    """The counts as whole numbers that add up to `crowd`, by the largest remainders."""
    due = counts * crowd / counts.sum()
    whole = np.floor(due).astype(np.intp)
    whole[np.argsort(whole - due, kind="stable")[: crowd - whole.sum()]] += 1
    return whole


def class_records(data: Predictions, most: int) -> list[ClassRecord]:
    records = []
    for place in largest_classes(data, most):
        called, right = data.confusion[place].copy(), data.confusion[place, place]
        called[place] = 0
        totals = np.array([data.support[place], data.confusion[:, place].sum()])
        recall, precision = share(np.array([right, right]), totals).tolist()
        other = int(called.argmax()) if called.any() else None
        records.append(ClassRecord(place, totals[0], recall, precision, other, called.max()))
    return records
