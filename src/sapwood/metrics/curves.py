"""ROC, precision-recall and calibration curves of one class against the rest.

A row is flagged when its score is at least the threshold. Each curve unpacks as scikit-learn's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, listed, warn
from sapwood.metrics.counts import share
from sapwood.metrics.inputs import read_classes, require_probabilities
from sapwood.metrics.predictions import Predictions


class RocCurve(NamedTuple):
    """From flagging nobody (at a threshold of infinity) to flagging everybody."""

    fall_out: Floats
    recall: Floats
    thresholds: Floats


class PrecisionRecallCurve(NamedTuple):
    """Thresholds ascend. A last point, at precision 1 and recall 0, has none."""

    precision: Floats
    recall: Floats
    thresholds: Floats


@dataclass(frozen=True, slots=True, eq=False)
class CalibrationCurve:
    """For each bin that has rows: the share of positives, the mean probability and the weight."""

    observed: Floats
    predicted: Floats
    rows: Floats

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.observed, self.predicted))


def weighed_tally(data: Predictions, column: int) -> tuple[Floats, Floats, Floats]:
    """`data.tally`, less the scores that only rows of weight 0 have."""
    scores, positives, negatives = data.tally(column)
    kept = positives + negatives > 0
    return scores[kept], positives[kept], negatives[kept]


def roc_of(data: Predictions, column: int) -> RocCurve:
    scores, positives, negatives = weighed_tally(data, column)
    found, alarms = np.append(0, positives.cumsum()), np.append(0, negatives.cumsum())
    return RocCurve(share(alarms, alarms[-1]), share(found, found[-1]), np.append(np.inf, scores))


def precision_recall_of(data: Predictions, column: int) -> PrecisionRecallCurve:
    scores, positives, negatives = weighed_tally(data, column)
    found, flagged = positives.cumsum()[::-1], (positives + negatives).cumsum()[::-1]
    return PrecisionRecallCurve(
        np.append(found / flagged, 1.0), np.append(share(found, found[0]), 0.0), scores[::-1]
    )


def calibration_of(
    data: Predictions, column: int, n_bins: int = 10, strategy: str = "uniform"
) -> CalibrationCurve:
    assert data.proba is not None
    risk = data.proba[:, column]
    edges = np.linspace(0, 1, n_bins + 1)
    if strategy == "quantile":
        edges = np.percentile(risk, edges * 100)
    bins = np.searchsorted(edges[1:-1], risk)
    weight = np.ones(len(data)) if data.weight is None else data.weight
    rows, positives, expected = (
        np.bincount(bins, weight * each).astype(np.float64)
        for each in (1.0, data.truth == column, risk)
    )
    used = rows > 0
    return CalibrationCurve(positives[used] / rows[used], expected[used] / rows[used], rows[used])


def read_against_rest(
    y_true: Any, proba: Any, positive: Any, labels: Any, weights: Any
) -> tuple[Predictions, int]:
    data = read_classes(
        y_true, proba=proba, positive=positive, labels=labels, sample_weight=weights
    )
    if data.positive is None:
        raise InputError(
            f"The labels are {listed(data.classes or ())}, and one must stand against the rest. "
            "Name it with `positive`."
        )
    return data, data.positive


def _warn_of_gaps(**rates: Floats) -> None:
    for name, values in rates.items():
        if np.isnan(values[0]):
            side = "positive" if name == "recall" else "negative"
            message = f"{name} is undefined along the curve: no row is truly {side}."
            warn([Notice("undefined-metric", message)], stacklevel=4)


def roc_curve(
    y_true: Any, proba: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> RocCurve:
    """Fall-out and recall at each distinct score."""
    curve = roc_of(*read_against_rest(y_true, proba, positive, labels, sample_weight))
    _warn_of_gaps(fall_out=curve.fall_out, recall=curve.recall)
    return curve


def precision_recall_curve(
    y_true: Any, proba: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> PrecisionRecallCurve:
    """Precision and recall at each distinct score."""
    curve = precision_recall_of(*read_against_rest(y_true, proba, positive, labels, sample_weight))
    _warn_of_gaps(recall=curve.recall)
    return curve


def calibration_curve(
    y_true: Any,
    proba: Any,
    *,
    positive: Any = None,
    n_bins: int = 10,
    strategy: str = "uniform",
    labels: Any = None,
    sample_weight: Any = None,
) -> CalibrationCurve:
    """How often rows turn out positive, in bins of equal width or ("quantile") of equal size."""
    if not isinstance(n_bins, Integral) or n_bins < 1:
        raise InputError(f"n_bins must be a whole number of at least 1, not {n_bins!r}.")
    if strategy not in ("uniform", "quantile"):
        raise InputError(f"strategy is 'uniform' or 'quantile', not {strategy!r}.")
    data, column = read_against_rest(y_true, proba, positive, labels, sample_weight)
    require_probabilities(data, "A calibration curve")
    return calibration_of(data, column, n_bins, strategy)
