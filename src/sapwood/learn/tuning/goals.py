"""Tuning for a goal at a threshold, such as catching 90% of cases while flagging few rows."""

import math
from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.schema import Column
from sapwood.learn.tuning.fold_trees import FoldTrees
from sapwood.metrics.thresholds import Goal, OperatingPoint, operating_point
from sapwood.tree.fitted import Tree
from sapwood.tree.thresholds import threshold_between

_RISK = Column("risk", "number")
_TINY = 1e-300
# The best of many trees and cuts is flattered by luck. So a precision has to clear its goal by
# this many standard errors, where any of the tree's cuts does.
PRECISION_MARGIN = 1.0
_CREDIT_WITHOUT_MARGIN = 0.2


def _recall_above(risk: Floats, positives: Floats, fold: Ints) -> Floats:
    """For each leaf: the share of its tree's training positives that lie in riskier leaves."""
    order = np.lexsort((-risk, fold))
    risk, positives, fold = risk[order], positives[order], fold[order]
    totals = np.bincount(fold, positives)
    before = positives.cumsum() - positives - (totals.cumsum() - totals)[fold]
    starts = np.append(True, (risk[1:] != risk[:-1]) | (fold[1:] != fold[:-1]))
    shares = np.empty(len(risk))
    shares[order] = before[starts][starts.cumsum() - 1] / np.maximum(totals[fold], _TINY)
    return shares.round(9)


def _row_weight(folds: FoldTrees) -> float:
    """The weight that counts as one row in a standard error (Kish 1965)."""
    if folds.weights is None:
        return 1.0
    return float((folds.weights / folds.weights.sum()) @ folds.weights)


@dataclass(frozen=True, slots=True)
class GoalLoss:
    """How well the held-out rows serve the goal, at the one cut that serves it best.

    A tree has few distinct risks, and they shift from fold to fold, so a fixed risk can fall on
    the wrong side of a large leaf. For a recall, the cut is therefore stated as "flag leaves until
    this much of the training positives is caught", which means the same in every tree.
    """

    goal: Goal
    positive: int

    @property
    def name(self) -> str:
        names = {"min_recall": "share_flagged", "min_precision": "recall", "cost_ratio": "cost"}
        return names.get(self.goal.kind, f"f{self.goal.level:g}")

    @property
    def sign(self) -> int:
        return 1 if self.goal.kind in ("min_recall", "cost_ratio") else -1

    def losses(self, folds: FoldTrees, shrinkage_rows: float, ccp_alphas: Floats) -> Floats:
        by_alpha = (self._confusion_by_fold(folds, shrinkage_rows, alpha) for alpha in ccp_alphas)
        pooled = np.array([confusion.sum(axis=1) for _, confusion in by_alpha])
        return self._loss(pooled.T, _row_weight(folds))

    def row_or_fold_losses(
        self, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float
    ) -> tuple[Floats, Floats | None]:
        _, confusion = self._confusion_by_fold(folds, shrinkage_rows, ccp_alpha)
        pooled, n_folds = confusion.sum(axis=1, keepdims=True), confusion.shape[1]
        # Jackknife values: they stay defined for a fold without a positive row.
        without_fold = self._goal_loss(pooled - confusion)
        return n_folds * self._goal_loss(pooled) - (n_folds - 1) * without_fold, None

    def cut(self, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float) -> OperatingPoint:
        return self._confusion_by_fold(folds, shrinkage_rows, ccp_alpha)[0]

    def threshold(self, tree: Tree, raw_risk: Floats, cut: OperatingPoint) -> float:
        """The cut as a short risk for the final tree. `raw_risk` is that before shrinkage."""
        if not cut.met or cut.threshold == math.inf:
            return math.inf
        leaves = np.flatnonzero(tree.is_leaf)
        risk, weight = tree.value[leaves, self.positive], tree.weight[leaves]
        caught, least = raw_risk[leaves] * weight, cut.threshold
        if self.goal.kind == "min_recall":  # Never stop short of the goal on the training rows.
            least = min(least, -self.goal.level + 1e-9)
        flagged = self._scores(risk, caught, np.zeros(len(leaves), np.int32)) >= least
        if self.goal.kind != "cost_ratio" and not flagged.any():
            flagged = risk == risk.max()  # The folds' top risks were all above this tree's.
        if self.goal.kind == "min_precision":  # Training rows flatter, so they can only tighten.
            trained = _best_cut(self.goal, risk, caught, weight - caught)
            flagged &= trained.met & (risk >= trained.threshold)
        if flagged.all() or not flagged.any():
            return 0.0 if flagged.all() else math.inf
        low, high = risk[~flagged].max(), risk[flagged].min()
        # A threshold here needs low < t <= high, so negate the interval.
        return float(-threshold_between(_RISK, -high, -low))

    def _confusion_by_fold(
        self, folds: FoldTrees, shrinkage_rows: float, ccp_alpha: float
    ) -> tuple[OperatingPoint, Floats]:
        """The best cut, and by fold the weights of the TP, FN, FP and TN rows, in that order."""
        leaves = np.flatnonzero(folds.is_leaf(ccp_alpha))
        fold, sums = folds.fold[leaves], folds.sums[leaves]
        trained = folds.value[leaves, self.positive] * folds.weight[leaves]
        scores = self._scores(folds.shrunk(shrinkage_rows)[leaves, self.positive], trained, fold)
        positives = sums[:, self.positive]
        negatives = sums @ (np.arange(sums.shape[1]) != self.positive)
        point = _best_cut(self.goal, scores, positives, negatives)
        if self.goal.kind == "min_precision" and point.met:
            point = self._with_margin(point, scores, positives, negatives, _row_weight(folds))
        flagged = scores >= point.threshold
        sides = flagged, ~flagged
        cells = [part * side for part in (positives, negatives) for side in sides]
        return point, np.array([np.bincount(fold, cell) for cell in cells])

    def _with_margin(
        self,
        point: OperatingPoint,
        scores: Floats,
        positives: Floats,
        negatives: Floats,
        row_weight: float,
    ) -> OperatingPoint:
        """The cut that catches most while its precision clears the margin, or else `point`."""
        descending, positives, negatives = _by_score(scores, positives, negatives)
        caught, alarms = positives.cumsum(), negatives.cumsum()
        eligible = caught * self._has_margin(caught, alarms, row_weight)
        if not eligible[at := eligible.argmax()]:
            return point
        flagged, everyone = caught[at] + alarms[at], caught[-1] + alarms[-1]
        rates = caught[at] / caught[-1], caught[at] / flagged, flagged / everyone
        return OperatingPoint(float(descending[at]), *rates, True)

    def _has_margin(self, caught: Floats, alarms: Floats, row_weight: float) -> np.ndarray:
        """Whether Wilson's lower bound on the precision, corrected for continuity, is enough."""
        level, n_rows = self.goal.level, (caught + alarms) / row_weight
        margin = PRECISION_MARGIN * np.sqrt(n_rows * level * (1 - level))
        return caught / row_weight >= level * n_rows + margin + 0.5

    def _scores(self, risk: Floats, trained_positives: Floats, fold: Ints) -> Floats:
        """What the cut is applied to, for each leaf. The higher are flagged first."""
        if self.goal.kind == "min_recall":
            return -_recall_above(risk, trained_positives, fold)
        return risk

    def _goal_loss(self, confusion: Floats) -> Floats:
        """What the goal minimises, if its condition holds."""
        (caught, missed, alarms, _), level = confusion, self.goal.level
        rows, positives = confusion.sum(axis=0) + _TINY, caught + missed + _TINY
        match self.goal.kind:
            case "min_recall":
                return (caught + alarms) / rows
            case "cost_ratio":
                return (level * missed + alarms) / rows
            case "beta":
                return -(1 + level**2) * caught / (level**2 * positives + caught + alarms)
        return -caught / positives

    def _loss(self, confusion: Floats, row_weight: float) -> Floats:
        if self.goal.kind != "min_precision":
            return self._goal_loss(confusion)
        # A tree that only just reaches the precision counts part of its recall, enough to beat
        # a lucky handful of rows that clears the margin. The rest trail, by their shortfall.
        caught, _, alarms, _ = confusion
        shortfall = self.goal.level - caught / (caught + alarms + _TINY)
        credit = np.where(self._has_margin(caught, alarms, row_weight), 1.0, _CREDIT_WITHOUT_MARGIN)
        return np.where(shortfall > 1e-9, 1 + shortfall, credit * self._goal_loss(confusion))


def _by_score(scores: Floats, positives: Floats, negatives: Floats) -> tuple[np.ndarray, ...]:
    """The distinct scores, highest first, with each one's positive and other weight."""
    negated, place = np.unique(-scores, return_inverse=True)
    return -negated, np.bincount(place, positives), np.bincount(place, negatives)


def _best_cut(goal: Goal, scores: Floats, positives: Floats, negatives: Floats) -> OperatingPoint:
    return operating_point(goal, *_by_score(scores, positives, negatives))
