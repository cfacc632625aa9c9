"""From a candidate's held-out predictions to its score: overall, by fold and by block."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import InputError
from sapwood.evaluation.estimates import Run
from sapwood.metrics.counts import share
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.search.blocks import N_BLOCKS, jackknife
from sapwood.search.sums import additive_form


class Scores(NamedTuple):
    """Signed so that greater is better."""

    score: float
    pooled: bool
    folds: Floats
    blocks: Floats


class Scoring:
    """`reduce` shrinks one fold's predictions where they are made; `combine` finishes the job.

    Folds are averaged or pooled as `evaluate` does it. `truth` holds their true values.
    """

    def __init__(self, metric: Metric, truth: Run, block_of: Indices) -> None:
        self.metric = metric
        self._additive = additive_form(metric, truth.target)
        self._fold_of = truth.fold_of
        self._blocks = [block_of[fold.rows] for fold in truth.folds]
        blocks, n_folds = np.concatenate(self._blocks), len(truth.splits)
        if metric.scorer is not None:  # It yields one number a fold, so a block is whole folds.
            blocks = self._fold_of % N_BLOCKS
        cells = self._fold_of * N_BLOCKS + blocks
        sizes = np.bincount(cells, truth.joined.weight, n_folds * N_BLOCKS).astype(np.float64)
        sizes = sizes.reshape(n_folds, N_BLOCKS)
        self._fold_shares = np.nan_to_num(share(sizes, sizes.sum(axis=1, keepdims=True)))
        self._fold_weights = _fold_weights(metric, truth)
        self.pooled = self._fold_weights is None
        self.shares: Floats = np.average(
            self._fold_shares, 0, sizes.sum(axis=1) if self.pooled else self._fold_weights
        )

    def reduce(self, fold: int, held_out: Predictions) -> Any:
        if self.pooled:
            return held_out
        if self._additive is not None:
            return self._additive.sums(held_out, self._blocks[fold], N_BLOCKS)
        return self._leaving_out(held_out, self._blocks[fold])

    def reduce_score(self, value: float) -> Floats:
        """What `reduce` gives, for a fold that a user's scorer has scored."""
        return np.full(N_BLOCKS + 1, value)

    def combine(self, pieces: Sequence[Any]) -> Scores:
        if self.pooled:
            return self._signed(self._pool(pieces))
        stack = np.array(pieces)
        values = stack if self._additive is None else self._by_subtraction(stack)
        folds = values[:, -1]
        if self._additive is not None and np.isnan(folds).any():
            # Precision, say, in a fold where this candidate flags nobody.
            return self._signed(self._of_whole(self._by_subtraction(stack.sum(axis=0)), folds))
        weights = self._fold_weights
        assert weights is not None
        counted = weights > 0
        with np.errstate(invalid="ignore"):
            parts = jackknife(folds[counted], values[counted, :-1], self._fold_shares[counted])
            score = float(weights[counted] @ folds[counted] / weights.sum())
            blocks = share(weights[counted] @ parts / weights.sum(), self.shares)
        return self._signed(Scores(score, not counted.all(), folds, blocks))

    def _pool(self, pieces: Sequence[Predictions]) -> Scores:
        """`pieces` are the folds in order. For leave-one-out, one piece may hold them all."""
        whole, blocks = Predictions.joined(pieces), np.concatenate(self._blocks)
        n_folds = len(self._fold_shares)
        if self._additive is None:
            folds = np.full(n_folds, math.nan)
            if n_folds < len(whole):
                folds[:] = [self.metric.or_nan(piece) for piece in pieces]
            return self._of_whole(self._leaving_out(whole, blocks), folds)
        by_fold = self._additive.value(self._additive.sums(whole, self._fold_of, n_folds))
        by_block = self._additive.sums(whole, blocks, N_BLOCKS)
        return self._of_whole(self._by_subtraction(by_block), by_fold)

    def _of_whole(self, values: Floats, folds: Floats) -> Scores:
        with np.errstate(invalid="ignore"):
            parts = jackknife(np.array(values[-1]), values[:-1], self.shares)
        return Scores(float(values[-1]), True, folds, share(parts, self.shares))

    def _signed(self, scores: Scores) -> Scores:
        sign = self.metric.sign
        blocks = np.where(self.shares > 0, scores.blocks, scores.score)
        return Scores(sign * scores.score, scores.pooled, sign * scores.folds, sign * blocks)

    def _by_subtraction(self, sums: Floats) -> Floats:
        """The metric without each block in turn, and last with all of them."""
        assert self._additive is not None
        total = sums.sum(axis=-2, keepdims=True)
        return self._additive.value(np.concatenate([total - sums, total], axis=-2))

    def _leaving_out(self, data: Predictions, blocks: Indices) -> Floats:
        """The same for any metric, by computing it again."""
        values = np.full(N_BLOCKS + 1, float(self.metric(data)))
        for block in np.flatnonzero(np.bincount(blocks)):
            if (kept := blocks != block).any():
                # Weights of 0 spare a ranking metric its sort.
                rest = data.reweighted(kept * 1.0) if self.metric.area else data.take(kept)
                values[block] = self.metric.or_nan(rest)
        return values


def _fold_weights(metric: Metric, truth: Run) -> Floats | None:
    """What each fold counts for in the mean, or None if their predictions must be pooled."""
    equal = np.ones(len(truth.splits))
    if metric.scorer is not None:
        return equal
    if metric.ranks_only and not truth.can_rank:
        raise InputError(
            f"{metric.name} needs folds that each test both kinds of row: ranking rows that "
            "different models scored is biased. Use a few stratified folds, or log_loss."
        )
    if truth.is_loo:
        return None
    if truth.target.classes is None:
        steady = metric.name != "r2" or all(np.ptp(f.predictions.truth) for f in truth.folds)
        return equal if steady else None
    if metric.name.startswith("roc_auc"):  # Pool the pairs of rows that one model ranked.
        return equal if truth.pairs.all() else truth.pairs
    counts_classes = metric.ranks_only or (metric.needs == "labels" and metric.name != "accuracy")
    return None if counts_classes and truth.lacks_a_class else equal
