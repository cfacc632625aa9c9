"""The look-ahead search: judge each split by the whole branch that would grow under it."""

from functools import cached_property, partial

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble, breadth_first
from sapwood.learn.lookahead.bins import GreedyThresholds, bin_columns, row_stats_of
from sapwood.learn.lookahead.effort import Effort
from sapwood.learn.lookahead.rollout import ANY_COLUMN, TOLERANCE, Rollout
from sapwood.learn.lookahead.smoothing import smoothed
from sapwood.learn.pruning import GrownTree, collapse_alphas
from sapwood.learn.settings import Settings
from sapwood.learn.splits import Split, split_of_rows

# A split's penalty, as a multiple of what its column would gain on pure noise.
_CLASS_BIAS_PENALTY, _NUMBER_BIAS_PENALTY = 1.5, 0.5


class LookAheadTree(GrownTree):
    """A look-ahead tree. Its `gain` is on the smoothed targets."""

    @cached_property
    def alphas(self) -> Floats:
        """Pruning levels by rank: 1 / the number of splits that are at least as strong.

        Each fold smooths its targets differently, so trees are matched by size and not by gain.
        """
        alphas = collapse_alphas(self.tree.parent, self.gain, ~self.tree.is_leaf)
        ranks = np.sort(-alphas).searchsorted(-alphas, "right")
        return np.where(alphas > 0, 1 / ranks, -1.0)


def look_ahead(
    training: Rows, settings: Settings, effort: Effort, thresholds: GreedyThresholds
) -> LookAheadTree:
    """A tree of at most `effort.max_leaves`, within the limits of `settings` on depth and rows."""
    search = _LookAhead(training, settings, effort, thresholds)
    max_depth = int(min(settings.max_depth or effort.max_leaves, effort.max_leaves))
    root = search.subtree(np.arange(len(training), dtype=np.int32), max_depth, effort.max_leaves)
    tree = assemble(root, training)
    gain = np.array([search.gains[split] if split else 0.0 for split in breadth_first(root)])
    return LookAheadTree(tree, np.zeros(tree.n_nodes, np.int32), gain, 1.0)


class _LookAhead:
    def __init__(
        self, training: Rows, settings: Settings, effort: Effort, thresholds: GreedyThresholds
    ) -> None:
        bins = bin_columns(training.data, effort.n_bins, thresholds)
        row_stats = row_stats_of(training)
        if effort.smoothing.rounds:
            row_stats = smoothed(bins, row_stats, effort.smoothing, settings.seed)
        n_classes, width = training.target.n_classes, row_stats.shape[1]
        penalty = _CLASS_BIAS_PENALTY if n_classes else _NUMBER_BIAS_PENALTY
        # A row classified right counts as much as a unit of Brier loss. Two classes use one
        # column of targets, which halves both.
        accuracy_weight = 1.0 if n_classes > 2 else 0.5 if n_classes else 0.0
        self._training, self._codes, self._effort = training, bins.codes, effort
        self._rollout = Rollout(bins, width, effort.max_leaves, settings, penalty, accuracy_weight)
        self._roll_out = partial(self._rollout.run, row_stats, np.arange(bins.codes.shape[1]))
        self.gains: dict[Split, float] = {}

    def subtree(self, rows: Ints, max_depth: int, max_leaves: int) -> Split | None:
        """Take the split whose rollout scores best, then search each side with its leaves."""
        y, weights = self._training.target.values[rows], self._training.weights
        if max_leaves < 2 or (y == y[0]).all():  # Smoothed targets vary even where these do not.
            return None
        rollout, root = self._rollout, self._rollout.nodes[0]
        anywhere = 0.0, 1.0  # The least and the most of the rows that the cut may send left.
        best, n_left_splits = self._roll_out(rows, max_depth, max_leaves, ANY_COLUMN, *anywhere)
        if not root["child"]:
            return None
        feature, gain, by_bin = int(root["feature"]), root["gain"], rollout.goes_right[0].copy()
        best += self._effort.min_lead * gain
        ranked = np.argsort(-rollout.root_gains.round(6), kind="stable").tolist()
        can_look_ahead = max_leaves > 2 and max_depth > 1
        n_splittable = np.count_nonzero(rollout.root_gains > -np.inf) if can_look_ahead else 0
        for rank, *row_range in self._effort.alternatives:
            if rank < n_splittable:
                score, n_splits = self._roll_out(
                    rows, max_depth, max_leaves, ranked[rank], *row_range
                )
                if score > best + TOLERANCE and root["child"]:
                    best, n_left_splits, feature, gain = score, n_splits, ranked[rank], root["gain"]
                    by_bin = rollout.goes_right[0].copy()
        goes_right = by_bin[self._codes[rows, feature]]
        children = [
            self.subtree(rows[~goes_right], max_depth - 1, n_left_splits + 1),
            self.subtree(rows[goes_right], max_depth - 1, max_leaves - 1 - n_left_splits),
        ]
        # Only the difference in weight matters. Its rounding decides between sides that tie.
        sides = None if weights is None else [0.0, weights[rows] @ (2 * goes_right - 1)]
        split = split_of_rows(self._training, feature, rows, goes_right, children, sides)
        self.gains[split] = gain
        return split
