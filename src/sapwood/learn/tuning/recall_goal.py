"""Tuning for a recall: flag the fewest rows that catch a share of the positives, on average."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.tuning.fold_trees import FoldTrees
from sapwood.learn.tuning.goals import Cut, GoalLoss, RiskLevels
from sapwood.learn.tuning.recall_confidence import RecallCheck
from sapwood.tree.fitted import Tree

# The tree that flags the fewest rows was probably lucky in its held-out recall. This many standard
# errors make up for that.
SELECTION_MARGIN = 0.4
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class RecallLoss(GoalLoss):
    """The share of its rows that the tree on all rows flags.

    A tree has few distinct risks, and they shift from fold to fold, so a fixed risk can fall on
    the wrong side of a large leaf. The cut is therefore stated as a promise: "flag leaves until
    their risks account for this share of the positives". The folds show how much a tree has to
    promise to deliver the goal.
    """

    check: RecallCheck | None = None  # If set, it places the final threshold.

    def cut(
        self, trained: RiskLevels, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float
    ) -> Cut:
        start, end = self._promises(folds, shrinkage_rows, ccp_alpha)
        positives = folds.sums[folds.is_leaf(ccp_alpha), self.positive]
        needed = promise_needed(start, end, positives, self._aims(folds))
        promised, caught = (trained.risk * trained.weight).cumsum(), trained.positives.cumsum()
        last = promised.searchsorted((needed - _ROUNDING) * promised[-1])
        # The training rows flatter a tree, so it must not fall short even there.
        last = np.maximum(last, caught.searchsorted((self.goal.level - _ROUNDING) * caught[-1]))
        flagged = trained.weight.cumsum()
        return Cut(trained.risk[last[0]], flagged[last].mean() / flagged[-1])

    def row_or_fold_losses(
        self, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float
    ) -> tuple[Floats, Floats | None]:
        start, end = self._promises(folds, shrinkage_rows, ccp_alpha)
        _, positives, weight = self._held_out(folds, shrinkage_rows, ccp_alpha)
        needed = promise_needed(start, end, positives, self._aims(folds))
        flagged = weight * np.clip((needed[:, None] - start) / (end - start), 0, 1).mean(axis=0)
        fold = folds.fold[folds.is_leaf(ccp_alpha)]
        fold_weight = np.bincount(fold, weight).astype(np.float64)
        return np.bincount(fold, flagged) / fold_weight, fold_weight

    def _aims(self, folds: FoldTrees) -> Floats:
        """The held-out recall that gives the goal on new rows, or those that a check may ask for.

        A cut that just catches k of n positives catches a new one with probability k / (n + 1).
        """
        if self.check is not None:
            return self.check.likely_recalls
        level, n = self.goal.level, self._n_positives(folds)
        margin = level / n + SELECTION_MARGIN * math.sqrt(level * (1 - level) / n)
        # All of the last positive's leaf is more than it takes to catch that row, on average.
        return np.array([max(level, min(level + margin, 1 - 0.5 / n))])

    def _promises(
        self, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float
    ) -> tuple[Floats, Floats]:
        """For each leaf of the folds: what its tree has promised before flagging it, and after."""
        leaves = np.flatnonzero(folds.is_leaf(ccp_alpha))
        risk, fold = folds.shrunk(shrinkage_rows)[leaves, self.positive], folds.fold[leaves]
        share = np.maximum(risk, _ROUNDING) * folds.weight[leaves]
        share /= np.bincount(fold, share)[fold]
        order, end = np.lexsort((-risk, fold)), np.empty(len(leaves))
        end[order] = share[order].cumsum() - fold[order]  # Each earlier fold adds up to 1.
        return end - np.maximum(share, _ROUNDING), end


def promise_needed(start: Floats, end: Floats, positives: Floats, recalls: Floats) -> Floats:
    """The least promises that catch these shares of `positives`.

    Each leaf's positives are spread evenly from its `start` to its `end`, as if part of a leaf
    could be flagged. So the answer does not hang on where the folds' large leaves happen to end.
    """
    holds = positives > 0
    start, end, share = start[holds], end[holds], positives[holds] / positives.sum()
    knots, slope = np.append(start, end), share / (end - start)
    order = np.argsort(knots)
    knots, slopes = knots[order], np.append(slope, -slope)[order].cumsum()
    caught = np.append(0, (np.diff(knots) * slopes[:-1]).cumsum())
    return np.interp(recalls - _ROUNDING, caught, knots)


def with_pure_leaves_flagged(tree: Tree) -> Tree:
    """Undo as much of the shrinkage as it takes to flag each leaf that holds only positives."""
    assert tree.decision is not None
    positive, threshold = tree.decision.positive, tree.decision.threshold
    is_pure = tree.is_leaf & (tree.observed[:, positive] == tree.n_rows) & (tree.n_rows > 0)
    cleared = is_pure & (tree.value[:, positive] < threshold)
    value = tree.value.copy()
    value[cleared] *= (1 - threshold) / (1 - value[cleared, positive, None])
    value[cleared, positive] = threshold
    return replace(tree, value=value)
