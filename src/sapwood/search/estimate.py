"""The score to expect of a search's winner on new rows."""

import math

import numpy as np

from sapwood.evaluation.estimates import Run
from sapwood.metrics.counts import cells_of
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.uncertainty import Interval, percentiles, t_quantile, wilson
from sapwood.results.evaluation import Score
from sapwood.search.blocks import standard_error
from sapwood.search.choice import Choice
from sapwood.search.scoring import Scoring


def corrected_score(choice: Choice, scoring: Scoring, truth: Run, n_candidates: int) -> Score:
    metric, winner = scoring.metric, choice.winner
    value = metric.sign * (winner.score - choice.flattery)
    value = min(max(value, metric.low), metric.high)
    low, high = _interval(value, choice, scoring, truth)
    n_folds = len(truth.splits)
    how = f"{'pooled over' if winner.pooled else 'mean of'} {n_folds:,} fold{'s' * (n_folds > 1)}"
    if n_candidates > 1 and choice.resampled.size:
        how += f", corrected for choosing among {n_candidates:,} candidates"
    return Score(
        metric=metric.key,
        value=value,
        low=low,
        high=high,
        baseline=truth.baseline(metric, winner.pooled),
        method=f"{how}; bootstrap and corrected t interval",
        higher_is_better=metric.higher_is_better,
        folds=() if truth.is_loo else tuple((metric.sign * winner.folds).tolist()),
    )


def _interval(value: float, choice: Choice, scoring: Scoring, truth: Run) -> Interval:
    """The span of three intervals, each of which sees something that the others miss."""
    metric = scoring.metric
    if not choice.resampled.size:
        return Interval(metric.low, metric.high)
    # Folds share training rows, which widens the plain error (Nadeau and Bengio).
    times_tested = np.bincount(np.concatenate([fold.rows for fold in truth.folds]))
    overlap = truth.overlap / times_tested[times_tested > 0].mean()
    error = standard_error(choice.winner.blocks, scoring.shares) * math.sqrt(1 + overlap)
    margin = t_quantile(int(np.count_nonzero(scoring.shares)) - 1) * error
    ends = [value - margin, value + margin, *percentiles(metric.sign * choice.resampled)]
    # A model that made no mistake on these rows may still make some.
    if metric.ranks_only or metric.needs == "labels" or margin < 1e-12 * max(abs(value), 1.0):
        unseen = wilson(0.0, _telling_rows(metric, truth.target)).high * max(abs(value), 1.0)
        ends += [value - unseen, value + unseen]
    return Interval(max(min(ends), metric.low), min(max(ends), metric.high))


def _telling_rows(metric: Metric, target: Predictions) -> float:
    """How many rows bear on a metric: for recall, say, only the positive ones."""
    if target.classes is None or metric.name == "accuracy":
        return len(target)
    sizes = np.bincount(target.truth).astype(np.float64)
    if metric.rate is not None and target.positive is not None:
        return float(metric.rate(cells_of(np.diag(sizes)))[1][target.positive])
    return float(len(sizes) ** 2 / (1 / sizes).sum())
