"""Taking noise out of the target before splits are chosen, with a short run of gradient boosting.

A split chosen on raw targets is partly chosen by their noise. The smoothed targets only guide
the search: what a leaf predicts always comes from the real ones.
"""

from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.lookahead.bins import BinnedColumns
from sapwood.learn.lookahead.rollout import ANY_COLUMN, Rollout
from sapwood.learn.settings import Settings
from sapwood.learn.sorting.levels import SUMS, WEIGHT

_LEAVES = 8
_BOOSTED_TREE = Settings(criterion="squared_error", min_leaf=5)
_COLUMN_SHARE = 0.7  # Drawn afresh for each tree.
_MAX_LEARNING_RATE = 0.35


@dataclass(frozen=True, slots=True)
class Smoothing:
    rounds: int
    total_learning_rate: float = 5.0  # Over all rounds.
    l2_rows: int = 5  # Each boosted leaf is shrunk as if it had this many more rows at 0.
    ensemble_share: float = 0.7  # Of the smoothed target. The rest is the real one.


def smoothed(bins: BinnedColumns, row_stats: Floats, smoothing: Smoothing, seed: int) -> Floats:
    """`row_stats` with each target moved most of the way to the boosted trees' prediction."""
    (n_rows, n_columns), width = bins.codes.shape, row_stats.shape[1]
    rollout = Rollout(bins, width, _LEAVES, _BOOSTED_TREE, bias_penalty=1.0)
    weight, rows = row_stats[:, WEIGHT, None], np.arange(n_rows, dtype=np.int32)
    rounds = smoothing.rounds
    learning_rate = min(_MAX_LEARNING_RATE, smoothing.total_learning_rate / rounds)
    rates = np.where(np.arange(width) < SUMS, 0.0, learning_rate)  # Counts and weights stay.
    residuals, l2_penalty = row_stats.copy(), smoothing.l2_rows * weight.mean()
    residuals[:, SUMS:] -= weight * (row_stats[:, SUMS:].sum(axis=0) / weight.sum())
    shuffled = np.random.default_rng(seed).random((rounds, n_columns)).argsort(axis=1)
    for columns in np.sort(shuffled[:, : max(3, int(_COLUMN_SHARE * n_columns))]):
        rollout.run(residuals, columns.copy(), rows, _LEAVES, _LEAVES, ANY_COLUMN, 0.0, 1.0)
        leaf_values = rates * rollout.totals / (rollout.totals[:, WEIGHT, None] + l2_penalty)
        residuals -= weight * leaf_values.take(rollout.leaf_of_row, axis=0)
    residuals[:, :SUMS] = 0.0
    return row_stats - smoothing.ensemble_share * residuals
