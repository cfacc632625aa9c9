"""Metrics of a confusion matrix. Each takes a stack of matrices too, and gives NaN for 0 / 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats


class BinaryCounts(NamedTuple):
    """True and false positives and negatives, for each class against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


# A rate gives its numerator and its denominator, so that each can be summed over the classes.
Rate = Callable[[BinaryCounts], tuple[Floats, Floats]]


def one_vs_rest_counts(matrix: Floats) -> BinaryCounts:
    tp = np.diagonal(matrix, axis1=-2, axis2=-1)
    actual = matrix.sum(axis=-1)
    fp = matrix.sum(axis=-2) - tp
    others = actual.sum(axis=-1, keepdims=True) - actual
    return BinaryCounts(tp, fp, actual - tp, np.maximum(others - fp, 0.0))


def precision(cells: BinaryCounts) -> tuple[Floats, Floats]:
    return cells.tp, cells.tp + cells.fp


def recall(cells: BinaryCounts) -> tuple[Floats, Floats]:
    return cells.tp, cells.tp + cells.fn


def specificity(cells: BinaryCounts) -> tuple[Floats, Floats]:
    return cells.tn, cells.tn + cells.fp


def fall_out(cells: BinaryCounts) -> tuple[Floats, Floats]:
    return cells.fp, cells.tn + cells.fp


def f_beta(beta: float, cells: BinaryCounts) -> tuple[Floats, Floats]:
    """(1 + β²)·P·R / (β²·P + R) in counts, which stays defined when no row is flagged."""
    weighted_tp = (1 + beta * beta) * cells.tp
    return weighted_tp, weighted_tp + beta * beta * cells.fn + cells.fp


def share(part: Floats, whole: Floats) -> Floats:
    """Divide, giving NaN where `whole` is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def mean_of_defined(values: Floats, weight: Floats | float) -> Floats:
    """Average over the classes that have a value."""
    defined = ~np.isnan(values)
    total = (np.where(defined, values, 0.0) * weight).sum(axis=-1)
    return share(total, (defined * weight).sum(axis=-1))


def averaged(
    rate: Rate,
    average: str,
    matrix: Floats,
    positive: int | None,
    *,
    alone: float = np.nan,
    in_mean: float = np.nan,
) -> Floats:
    """0 / 0 is `alone` as the whole score, and `in_mean` for a class that occurs in a mean."""
    cells = one_vs_rest_counts(matrix)
    part, whole = rate(cells)
    if average == "auto" and positive is not None:
        part, whole = part[..., positive], whole[..., positive]
    elif average == "micro":
        part, whole = part.sum(axis=-1), whole.sum(axis=-1)
    else:
        occurs = cells.tp + cells.fp + cells.fn > 0
        values = np.where(occurs & (whole <= 0), in_mean, share(part, whole))
        return mean_of_defined(values, cells.tp + cells.fn if average == "weighted" else 1.0)
    return np.where(whole > 0, share(part, whole), alone)


def against_rest(matrix: Floats, positive: int | None) -> Floats:
    """With a positive class among many, merge the others into one class: a 2 × 2 matrix."""
    if positive is None or matrix.shape[-1] <= 2:
        return matrix
    tp, fp, fn, tn = (cell[..., positive] for cell in one_vs_rest_counts(matrix))
    return np.stack([tn, fp, fn, tp], axis=-1).reshape(*matrix.shape[:-2], 2, 2)


def accuracy(matrix: Floats, positive: int | None) -> Floats:
    matrix = against_rest(matrix, positive)
    return share(np.trace(matrix, axis1=-2, axis2=-1), matrix.sum(axis=(-2, -1)))


def balanced_accuracy(matrix: Floats, positive: int | None) -> Floats:
    recalls = share(*recall(one_vs_rest_counts(against_rest(matrix, positive))))
    return np.where((~np.isnan(recalls)).sum(axis=-1) > 1, mean_of_defined(recalls, 1.0), np.nan)


def mcc(matrix: Floats, positive: int | None) -> Floats:
    """(n·correct − Σ t·p) / √((n² − Σ t²)(n² − Σ p²)), for true and predicted class sizes t, p."""
    matrix = against_rest(matrix, positive)
    actual, predicted = matrix.sum(axis=-1), matrix.sum(axis=-2)
    correct = np.trace(matrix, axis1=-2, axis2=-1)
    covariance = correct * actual.sum(axis=-1) - (actual * predicted).sum(axis=-1)
    return np.clip(share(covariance, np.sqrt(_variance(actual) * _variance(predicted))), -1.0, 1.0)


def _variance(sizes: Floats) -> Floats:
    """n² − Σ size², written so that one class gives exactly 0."""
    return (sizes * (sizes.sum(axis=-1, keepdims=True) - sizes)).sum(axis=-1)
