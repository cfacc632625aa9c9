"""Held-out rows in a few dozen blocks, the units that the choice of a winner is resampled on.

Keeping a score per block, and not a prediction per row, makes the correction cost nothing in
time or memory, whatever the size of the table.
"""

import math
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.evaluation.estimates import Run
from sapwood.resampling.keys import group_codes, ranks, time_ranks

N_BLOCKS = 40


def make_blocks(truth: Run, groups: Any, time: Any, rng: np.random.Generator) -> Indices:
    """Each row's block. Rows that lean on each other (a group, a stretch of time) share one."""
    folds, n_rows = truth.splits, len(truth.target)
    units = np.arange(n_rows) if groups is None else group_codes(groups, n_rows)
    n_folds = len(folds) // folds.repeats
    tests = [fold.rows for fold in truth.folds[:n_folds]]
    if truth.is_loo or n_folds > N_BLOCKS or np.bincount(np.concatenate(tests)).max() > 1:
        return (rng.permutation(units.max() + 1) % N_BLOCKS)[units]
    if time is not None:
        units = time_ranks(time, n_rows)
    # Blocks lie within folds, so that they also show how the folds' models differ.
    per_fold = N_BLOCKS // n_folds
    block_of = np.zeros(n_rows, dtype=np.intp)
    for fold, test in enumerate(tests):
        alone = groups is None and time is None
        places = np.arange(len(test)) if alone else ranks(units[test])[1]
        count = int(places.max()) + 1
        turns = np.arange(count) if time is not None else rng.permutation(count)
        block_of[test] = fold * per_fold + (turns * per_fold // count)[places]
    return block_of


def jackknife(value: Floats, without: Floats, shares: Floats) -> Floats:
    """Each block's part in a score: the parts add up to it, and each is as if for a mean.

    `without[..., b]` is the score less block b, and `shares[..., b]` the block's share of the
    rows. For a mean the part is exactly share × the block's own mean; for any other metric it
    is the linear approximation, which exists even where the block alone has no score.
    """
    value = value[..., None]
    pull = np.where(np.isfinite(without), (value - without) * (1 - shares), 0.0)
    return shares * (value - pull.sum(axis=-1, keepdims=True)) + pull


def standard_error(blocks: Floats, shares: Floats) -> float:
    """Of the weighted mean of the blocks' scores."""
    n_used = int(np.count_nonzero(shares))
    pulls = shares * (blocks - blocks @ shares)
    return math.sqrt(pulls @ pulls * n_used / max(1, n_used - 1))
