"""Calming the target before splits are chosen, with a short run of boosting.

A split chosen on raw targets is partly chosen by their noise. The smoothed targets only guide
the search: what a leaf predicts always comes from the real ones.
"""

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.lookahead.bins import Bins
from sapwood.learn.lookahead.rollout import ANY_COLUMN, Roller
from sapwood.learn.sorting.levels import SUMS, WEIGHT

LEAVES = 8
_MIN_LEAF = 5
_COLUMN_SHARE = 0.7  # Drawn afresh for each tree.
_TOTAL_RATE = 5.0  # Over all rounds.
_MOST_RATE = 0.35
_MIX = 0.7  # The ensemble's share in a smoothed target.


def smoothed(bins: Bins, lines: Floats, rounds: int, seed: int) -> Floats:
    n_rows, n_columns = bins.codes.shape
    roller = Roller(bins, lines.shape[1], LEAVES, min_leaf=_MIN_LEAF, caution=1.0)
    weight, rows = lines[:, WEIGHT, None], np.arange(n_rows, dtype=np.int32)
    rates = np.where(np.arange(lines.shape[1]) < SUMS, 0.0, min(_MOST_RATE, _TOTAL_RATE / rounds))
    residuals, damping = lines.copy(), _MIN_LEAF * weight.mean()
    residuals[:, SUMS:] -= weight * (lines[:, SUMS:].sum(axis=0) / weight.sum())
    shuffled = np.random.default_rng(seed).random((rounds, n_columns)).argsort(axis=1)
    for columns in np.sort(shuffled[:, : max(3, int(_COLUMN_SHARE * n_columns))]):
        roller.roll(residuals, columns.copy(), rows, LEAVES, LEAVES, ANY_COLUMN, 0.0, 1.0)
        steps = rates * roller.sums / (roller.sums[:, WEIGHT, None] + damping)
        residuals -= weight * steps.take(roller.leaf_of, axis=0)
    residuals[:, :SUMS] = 0.0
    return lines - _MIX * residuals
