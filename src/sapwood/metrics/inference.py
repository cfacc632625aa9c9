"""Intervals and paired tests as functions of a user's arrays, for rows that no model has seen."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from sapwood.base.notices import InputError
from sapwood.metrics.curves import read_against_rest
from sapwood.metrics.inputs import (
    are_measurements,
    read_classes,
    read_values,
    require_probabilities,
)
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import get_metric
from sapwood.metrics.sampling import delong, row_intervals
from sapwood.metrics.uncertainty import (
    LEVEL,
    Interval,
    PairedTest,
    delong_variance,
    normal_quantile,
    placements,
    wilson,
)


def wilson_interval(successes: float, trials: float, level: float = LEVEL) -> Interval:
    """The interval for a share, which stays honest at 0 and at 1."""
    _check_level(level)
    if not (0 <= successes <= trials and 0 < trials < math.inf):
        raise InputError(
            f"{successes!r} of {trials!r} is no share. Give at least one trial, "
            "and from 0 to that many successes."
        )
    return wilson(successes / trials, trials, level)


def delong_interval(
    y_true: Any, proba: Any, *, positive: Any = None, level: float = LEVEL
) -> Interval:
    """The interval for a ROC AUC."""
    _check_level(level)
    return delong(*_both_classes(y_true, proba, positive), level)


def bootstrap_interval(
    metric: Any,
    y_true: Any,
    predictions: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    level: float = LEVEL,
    n_resamples: int = 2000,
    random_state: Any = 0,
) -> Interval:
    """The percentile interval for any metric. `predictions` are what that metric takes."""
    _check_level(level)
    if not isinstance(n_resamples, Integral) or n_resamples < 20:
        raise InputError(f"n_resamples must be a whole number of 20 or more, not {n_resamples!r}.")
    metric = get_metric(metric)
    options = {"positive": positive, "sample_weight": sample_weight}
    if metric.needs == "probabilities":
        data = read_classes(y_true, proba=predictions, **options)
        if not metric.ranks_only:
            require_probabilities(data, metric.name)
    elif metric.needs == "values" or (
        metric.needs == "any" and are_measurements(y_true, predictions)
    ):
        data = read_values(y_true, predictions, sample_weight)
    else:
        data = read_classes(y_true, predictions, **options)
    rng = np.random.default_rng(random_state)
    return row_intervals(
        [metric], data, rng=rng, n_resamples=n_resamples, level=level, closed_forms=False
    )[0][0]


def delong_test(
    y_true: Any, proba_a: Any, proba_b: Any, *, positive: Any = None, level: float = LEVEL
) -> PairedTest:
    """Whether two scores of the same rows differ in ROC AUC."""
    _check_level(level)
    first, second = (placements(*_both_classes(y_true, p, positive)) for p in (proba_a, proba_b))
    gaps = [a - b for a, b in zip(first, second, strict=True)]
    value, error = float(gaps[0].mean()), math.sqrt(delong_variance(*gaps))
    if error < 1e-12:  # Every pair of rows agrees: allow for one that would not.
        error = 1 / min(map(len, gaps))
    reach = normal_quantile(level) * error
    p_value = math.erfc(abs(value) / error / math.sqrt(2))
    return PairedTest(value, max(value - reach, -1.0), min(value + reach, 1.0), p_value)


def mcnemar_test(y_true: Any, y_pred_a: Any, y_pred_b: Any, *, level: float = LEVEL) -> PairedTest:
    """Whether two predictions of the same rows differ in accuracy. The p-value is exact."""
    from scipy.special import bdtr

    _check_level(level)
    first, second = (read_classes(y_true, y_pred) for y_pred in (y_pred_a, y_pred_b))
    gaps = (first.truth == first.predicted).astype(int) - (second.truth == second.predicted)
    wins, losses, n = int((gaps > 0).sum()), int((gaps < 0).sum()), len(gaps)
    p_value = min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    # Agresti and Min's interval: half a row is added to each of the four cells.
    centre = (wins - losses) / (n + 2)
    reach = normal_quantile(level) * math.sqrt(
        ((wins + losses + 1) / (n + 2) - centre**2) / (n + 2)
    )
    value = (wins - losses) / n
    return PairedTest(value, max(centre - reach, -1.0), min(centre + reach, 1.0), p_value)


def _both_classes(y_true: Any, proba: Any, positive: Any) -> tuple[Predictions, int]:
    data, column = read_against_rest(y_true, proba, positive, None, None)
    if not 0 < data.support[column] < len(data):
        raise InputError("An AUC needs both positive and negative rows. Add the missing kind.")
    return data, column


def _check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
