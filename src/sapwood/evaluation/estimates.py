"""From folds of held-out predictions to scores with intervals.

Two things make a cross-validated score uncertain. Folds disagree, which the corrected t interval
measures. And only these rows were tested, which still holds when all folds agree. The interval
that is reported spans both.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.evaluation.metric_choice import baseline_score, guessing, prior_of
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions, Undefined, reason_of
from sapwood.metrics.sampling import effective_rows, row_intervals
from sapwood.metrics.uncertainty import (
    Interval,
    auc_from_counts,
    corrected_error,
    t_quantile,
    wilson,
)
from sapwood.resampling.folds import Folds
from sapwood.results.evaluation import Fold, HeldOut, Score

# Leaving out each of n folds in turn would cost n², so many folds are left out in blocks.
MOST_BLOCKS = 25
_RESAMPLES = 200
_LEAST_FREEDOM = 9

_UNRANKABLE = "no fold tests both kinds of row, and a ranking across folds is biased (use cv=5)"


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    metric: Metric
    value: float
    folds: tuple[float, ...]
    # What each fold or block says of the value: its own score, or a jackknife pseudo-value.
    parts: Floats
    pooled: bool

    @property
    def has_spread(self) -> bool:
        return len(self.parts) > 1 and bool(np.isfinite(self.parts).all())


@dataclass(frozen=True, eq=False)
class Run:
    """One model's held-out predictions."""

    target: Predictions
    splits: Folds
    folds: list[Fold]  # For leave-one-out, one of them may hold every row.
    train: list[dict[str, float]]

    @property
    def is_loo(self) -> bool:
        return self.splits.kind == "loo"

    @cached_property
    def joined(self) -> Predictions:
        return Predictions.joined([fold.predictions for fold in self.folds])

    @cached_property
    def fold_of(self) -> NDArray[np.intp]:
        """The fold of each prediction in `joined`."""
        if self.is_loo:
            return np.arange(len(self.joined))
        return np.repeat(np.arange(len(self.folds)), [len(fold.rows) for fold in self.folds])

    @cached_property
    def first_tests(self) -> HeldOut:
        rows, first = np.unique(np.concatenate([f.rows for f in self.folds]), return_index=True)
        return HeldOut(rows, self.fold_of[first], self.joined.take(first))

    @cached_property
    def overlap(self) -> float:
        """How much variance the folds' shared training rows add, as a multiple of the naive."""
        if self.is_loo:
            return len(self.target) / (len(self.target) - 1)
        return len(self.joined) / fmean(len(train) for train, _ in self.splits.pairs)

    @cached_property
    def guesses(self) -> list[Predictions]:
        """The baseline's predictions for each fold, from that fold's training rows."""
        if self.is_loo:  # Without its own row, a row's class would always look like the rarer.
            return [guessing(self.joined, prior_of(self.target))]
        return [
            guessing(fold.predictions, prior_of(self.target.take(train)))
            for fold, (train, _) in zip(self.folds, self.splits.pairs, strict=True)
        ]

    @cached_property
    def lacks_a_class(self) -> bool:
        """Whether some fold tests no row of a class that the scores are about."""
        if self.target.classes is None:
            return False
        supports = np.array([fold.predictions.support for fold in self.folds])
        positive = self.target.positive
        if positive is None:
            return not supports[:, self.target.support > 0].all()
        return not (supports[:, positive] * (supports.sum(axis=1) - supports[:, positive])).all()

    @cached_property
    def pairs(self) -> Floats:
        """For each fold, how many pairs of a positive and a negative row it tests."""
        return np.array([_pairs(fold.predictions) for fold in self.folds])

    @property
    def can_rank(self) -> bool:
        return self.target.classes is not None and not self.is_loo and bool(self.pairs.any())

    def baseline(self, metric: Metric, pooled: bool) -> float:
        if not pooled:
            return fmean(baseline_score(metric, guesses) for guesses in self.guesses)
        if metric.ranks_only:
            return baseline_score(metric, guessing(self.joined, prior_of(self.target)))
        return baseline_score(metric, Predictions.joined(self.guesses))

    def error(self, parts: Floats) -> float:
        return corrected_error(parts, self.overlap / len(parts))


def estimate(metric: Metric, run: Run) -> Estimate:
    """The mean of the folds, or the pooled score where a fold cannot give its own."""
    if metric.scorer is not None:
        values = tuple(fold.direct[metric.key] for fold in run.folds)
        return Estimate(metric, fmean(values), values, np.array(values), False)
    values = () if run.is_loo else tuple(metric(fold.predictions) for fold in run.folds)
    parts = np.array(values, dtype=np.float64)
    counts_classes = metric.needs == "labels" and metric.name != "accuracy"
    if values and not np.isnan(parts).any() and not (counts_classes and run.lacks_a_class):
        return Estimate(metric, fmean(values), values, parts, False)
    n_blocks = min(len(run.splits), MOST_BLOCKS)
    if metric.ranks_only:
        if not run.can_rank:
            return Estimate(metric, Undefined(_UNRANKABLE), values, np.empty(0), True)
        if metric.name.startswith("roc_auc"):  # Pool the pairs of rows that one model ranked.
            block = np.arange(len(parts)) % n_blocks
            by_fold = Predictions(np.nan_to_num(parts), weight=run.pairs)
            return _pooled(metric, lambda data: data.mean(data.truth), by_fold, block, values)
    return _pooled(metric, metric, run.joined, run.fold_of % n_blocks, values)


def _pairs(data: Predictions) -> float:
    inside = data.support if data.positive is None else data.support[data.positive]
    return float(np.sum(inside * (data.support.sum() - inside)))


def _pooled(
    metric: Metric,
    measure: Callable[[Predictions], float],
    data: Predictions,
    block: NDArray[np.intp],
    folds: tuple[float, ...],
) -> Estimate:
    value, n_blocks = measure(data), int(block.max()) + 1
    if n_blocks < 2 or math.isnan(value):
        return Estimate(metric, value, folds, np.empty(0), True)
    without = np.array([measure(data.take(block != left_out)) for left_out in range(n_blocks)])
    return Estimate(metric, value, folds, n_blocks * value - (n_blocks - 1) * without, True)


def summarise(
    estimates: list[Estimate], run: Run, groups: NDArray[np.intp] | None, seed: int
) -> list[Score]:
    tested = run.first_tests
    groups = None if groups is None else groups[tested.row]
    reaches = _sampling_reach(estimates, tested.encoded, groups, seed)
    return [_score(found, reach, run) for found, reach in zip(estimates, reaches, strict=True)]


def _score(found: Estimate, reach: Interval, run: Run) -> Score:
    key, (low, high) = found.metric.key, _interval(found, reach, run)
    trained = [each[key] for each in run.train if not math.isnan(each[key])]
    return Score(
        metric=key,
        value=found.value,
        low=low,
        high=high,
        baseline=run.baseline(found.metric, found.pooled),
        method=_method(found, run),
        higher_is_better=found.metric.higher_is_better,
        reason=reason_of(found.value),
        train=fmean(trained) if trained else math.nan,
        folds=found.folds,
    )


def _sampling_reach(
    estimates: list[Estimate], data: Predictions, groups: NDArray[np.intp] | None, seed: int
) -> list[Interval]:
    """How far below and above its value each score may lie, were these rows one test set."""
    metrics = [found.metric for found in estimates]
    reach = [Interval(math.nan, math.nan)] * len(metrics)
    remaining = []
    for at, (metric, found) in enumerate(zip(metrics, estimates, strict=True)):
        if math.isnan(found.value):
            continue
        if metric.scorer is not None:
            unseen = wilson(0.0, len(data)).high * max(abs(found.value), 1.0)
            reach[at] = Interval(unseen, unseen)
        elif metric.name == "roc_auc" and data.positive is not None and groups is None:
            # DeLong's would read a ranking that mixes several models' scores.
            is_positive = data.truth == data.positive
            sizes = effective_rows(data, is_positive), effective_rows(data, ~is_positive)
            low, high = auc_from_counts(found.value, *sizes)
            reach[at] = Interval(found.value - low, high - found.value)
        else:
            remaining.append(at)
    intervals = row_intervals(
        [metrics[at] for at in remaining],
        data,
        rng=np.random.default_rng(seed),
        n_resamples=_RESAMPLES,
        groups=groups,
    )
    for at, ((low, high), _) in zip(remaining, intervals, strict=True):
        value = metrics[at](data)
        reach[at] = Interval(value - low, high - value)
    return reach


def _interval(found: Estimate, reach: Interval, run: Run) -> Interval:
    if math.isnan(found.value):
        return Interval(math.nan, math.nan)
    metric, margin = found.metric, math.nan
    if found.has_spread:
        margin = t_quantile(_freedom(found, run)) * run.error(found.parts)
    below, above = np.fmax(reach, margin).tolist()
    if not below + above > 0:  # Too few rows bear on it to say anything.
        return Interval(metric.low, metric.high)
    return Interval(max(found.value - below, metric.low), min(found.value + above, metric.high))


def _freedom(found: Estimate, run: Run) -> int:
    """With few folds, t is large in case their spread is small by luck (12.7 for two folds).

    The rows' own interval already guards against that, unless groups or periods differ.
    """
    guarded = found.metric.scorer is None and run.splits.kind not in ("group", "time")
    return max(len(found.parts) - 1, _LEAST_FREEDOM if guarded else 1)


def _method(found: Estimate, run: Run) -> str:
    count = f"{len(run.splits):,} fold{'s' * (len(run.splits) > 1)}"
    if not found.pooled:
        how = f"mean of {count}"
    elif run.is_loo:
        how = "pooled over leave-one-out predictions"
    else:
        how = f"pooled over {count}, since some have no score of their own"
    return f"{how}; {'corrected t' if found.has_spread else 'test set'} interval"
