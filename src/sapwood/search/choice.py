"""Choosing a winner, and measuring how much the choosing flatters it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.search.blocks import standard_error
from sapwood.search.simplicity import simplest_first
from sapwood.search.trial import Trial

_RESAMPLES = 1000
_AT_ONCE = 2_000_000  # Resamples × candidates in memory.


class Choice(NamedTuple):
    winner: Trial
    best: Trial  # The simplest with the highest score; the winner too under the rule "best".
    flattery: float  # How far the winner's score is too high for having been chosen.
    resampled: Floats  # The score of each resample's winner, on the blocks that it left out.


def choose(
    trials: Sequence[Trial], rule: str, estimator: Any, shares: Floats, rng: np.random.Generator
) -> Choice:
    """Take the simplest trial that ties the best, or under "one_se" is within its error.

    The choice is then replayed on resamples of the blocks, and judged on the blocks left out
    (bootstrap bias correction, Tsamardinos et al. 2018).
    """
    ordered = simplest_first([trial for trial in trials if trial.usable], estimator)
    scores = np.array([trial.score for trial in ordered])
    margin = rounding(scores.max())
    best = ordered[_first_within(scores, margin)]
    if rule == "one_se":
        margin += _standard_error(best, shares)
    winner = ordered[_first_within(scores, margin)]

    used = np.flatnonzero(shares)
    if len(used) < 2:
        return Choice(winner, best, 0.0, np.empty(0))
    blocks = np.array([trial.blocks[used] for trial in ordered])
    inside, outside = _resamples(shares[used], rng)
    batches = np.array_split(inside, math.ceil(len(inside) * len(ordered) / _AT_ONCE))
    picks = np.concatenate([_first_within(batch @ blocks.T, margin) for batch in batches])
    resampled = (outside * blocks[picks]).sum(axis=1)
    # Measured against the winner on the same blocks, a clear winner is corrected by exactly 0.
    flattery = float(((outside * winner.blocks[used]).sum(axis=1) - resampled).mean())
    return Choice(winner, best, max(flattery, 0.0), resampled)


def rounding(score: Any) -> Any:
    """Scores this close differ only by the order in which they were summed."""
    return 1e-12 * np.abs(score)


def _first_within(scores: Floats, margin: float) -> Any:
    return (scores >= scores.max(axis=-1, keepdims=True) - margin).argmax(axis=-1)


def _standard_error(trial: Trial, shares: Floats) -> float:
    if trial.pooled or len(trial.folds) < 2:
        return standard_error(trial.blocks, shares)
    return float(trial.folds.std(ddof=1)) / math.sqrt(len(trial.folds))


def _resamples(shares: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each block's weight within each resample, and among the blocks that the resample missed."""
    n_blocks = len(shares)
    draws = rng.integers(n_blocks, size=(_RESAMPLES, n_blocks))
    draws += n_blocks * np.arange(_RESAMPLES)[:, None]
    times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    times = times[(times == 0).any(axis=1)]
    inside, outside = times * shares, (times == 0) * shares
    return inside / inside.sum(axis=1, keepdims=True), outside / outside.sum(axis=1, keepdims=True)
