"""Metrics as functions of sums over rows, so that leaving out a block of rows is a subtraction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.metrics.counts import share
from sapwood.metrics.losses import RowLoss, squared_error
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions

# A confusion matrix for each block and fold stays small up to here.
_MAX_COUNTED_CLASSES = 30


@dataclass(frozen=True, slots=True)
class Additive:
    """A metric as `value(sums(rows))`. For the mean squared error the sums are Σw and Σw·e²."""

    # Given each row's part and the number of parts, it returns each part's sums.
    sums: Callable[[Predictions, Indices, int], Floats]
    value: Callable[[Floats], Floats]  # Of the sums along the last axis.

    def without_each_block(self, sums: Floats) -> Floats:
        """The metric without each block in turn, and last with all of them."""
        total = sums.sum(axis=-2, keepdims=True)
        return self.value(np.concatenate([total - sums, total], axis=-2))


def additive_form(metric: Metric, truth: Predictions) -> Additive | None:
    if metric.of_counts is not None and truth.n_classes <= _MAX_COUNTED_CLASSES:
        return Additive(_confusions, partial(_of_confusions, metric.of_counts, truth.positive))
    if metric.row_loss is not None:
        return Additive(partial(_losses, metric.row_loss), _mean)
    if metric.needs == "values" and metric.name == "rmse":
        return Additive(partial(_losses, squared_error), _root_mean)
    if metric.needs == "values" and metric.name == "r2":
        return Additive(partial(_moments, truth.mean(truth.truth)), _r2)
    return None


def _confusions(data: Predictions, part_of_row: Indices, n_parts: int) -> Floats:
    k = data.n_classes
    cells = np.bincount(
        (part_of_row * k + data.truth) * k + data.predicted, data.weight, n_parts * k * k
    )
    return cells.reshape(n_parts, k * k).astype(np.float64)


def _of_confusions(
    of_counts: Callable[[Floats, int | None], Floats], positive: int | None, sums: Floats
) -> Floats:
    k = math.isqrt(sums.shape[-1])
    return of_counts(sums.reshape(*sums.shape[:-1], k, k), positive)


def _weighted_sums(
    data: Predictions, part_of_row: Indices, n_parts: int, *columns: Floats
) -> Floats:
    """Each part's weight, then its weighted sum of each column."""
    terms = columns if data.weight is None else [column * data.weight for column in columns]
    return np.column_stack(
        [np.bincount(part_of_row, term, n_parts) for term in (data.weight, *terms)]
    )


def _losses(loss: RowLoss, data: Predictions, part_of_row: Indices, n_parts: int) -> Floats:
    return _weighted_sums(data, part_of_row, n_parts, loss(data))


def _mean(sums: Floats) -> Floats:
    return share(sums[..., 1], sums[..., 0])


def _root_mean(sums: Floats) -> Floats:
    return np.sqrt(np.maximum(_mean(sums), 0.0))


def _moments(centre: float, data: Predictions, part_of_row: Indices, n_parts: int) -> Floats:
    centred = data.truth - centre
    return _weighted_sums(
        data, part_of_row, n_parts, squared_error(data), centred, centred * centred
    )


def _r2(sums: Floats) -> Floats:
    """1 - Σw·e² / (Σw·y² - (Σw·y)² / Σw), with y centred to limit rounding."""
    weight, errors, total, squares = np.moveaxis(sums, -1, 0)
    variation = squares - share(total * total, weight)
    # What is left of a constant target's variation is rounding.
    return 1 - share(errors, np.where(variation > 1e-12 * squares, variation, 0.0))
