"""Choosing the final tree, and its threshold, under a goal."""

from dataclasses import replace

import numpy as np

from sapwood.data.rows import Rows
from sapwood.learn.pruning import is_pruned
from sapwood.learn.tuning.choice import (
    PairedComparison,
    PrunedTree,
    best_of_each_size,
    pruned_trees,
)
from sapwood.learn.tuning.goals import GoalLoss
from sapwood.learn.tuning.objectives import Objective, SquaredLoss
from sapwood.learn.tuning.selection import TreeSelector, TuningResult
from sapwood.learn.tuning.sizing import Sizing
from sapwood.metrics.thresholds import OperatingPoint
from sapwood.tree.fitted import Decision, Tree
from sapwood.tree.node_sums import add_to_ancestors
from sapwood.tree.reshape import collapse, collapsed_into, shrink

# A final tree may flag this much more of the rows than its folds' trees did.
_FLAGGED_SLACK = 0.05


def _flagged_share(tree: Tree) -> float:
    """The share of the training weight that the tree's threshold flags."""
    assert tree.decision is not None
    flags = tree.is_leaf & (tree.decided_class == tree.decision.positive)
    return float(tree.weight[flags].sum() / tree.weight[0])


class GoalSelector(TreeSelector):
    _objective: GoalLoss

    def result(self) -> TuningResult:
        choice = self._choice()
        tree, cut = self._final(choice)
        # The final tree is not the folds' trees. Where a recall takes one of its large leaves
        # too, it flags far more than they did, and has to compete on what it really flags.
        is_recall = self._objective.goal.kind == "min_recall"
        while is_recall and _flagged_share(tree) > choice.loss + _FLAGGED_SLACK:
            self.candidates.remove(choice)
            self.candidates.append(choice._replace(loss=_flagged_share(tree)))
            choice = self._choice()
            tree, cut = self._final(choice)
        tree = self._without_redundant_splits(tree, choice)
        tuned = self._result(tree, choice._replace(leaves=tree.n_leaves))
        # A tree that misses its precision flags nobody, and so recalls nobody.
        scores = [max(score, 0.0) for score in tuned.sizes["score"]]
        return replace(tuned, sizes=tuned.sizes | {"score": scores}, cut=cut)

    def _final(self, choice: PrunedTree) -> tuple[Tree, OperatingPoint]:
        objective, pruned = self._objective, self._pruned(choice)
        tree = shrink(pruned, choice.shrinkage_rows)
        cut = objective.cut(
            self._folds[choice.setting_index], choice.shrinkage_rows, choice.ccp_alpha
        )
        threshold = objective.threshold(tree, pruned.value[:, objective.positive], cut)
        return replace(tree, decision=Decision(objective.positive, threshold)), cut

    def _without_redundant_splits(self, tree: Tree, choice: PrunedTree) -> Tree:
        """Drop the splits that change no decision, and that tuning for the Brier score would prune.

        A goal may prune lightly to keep one weak split that matters, and much noise stays with it.
        """
        full_tree, brier = self._full_trees[choice.setting_index], SquaredLoss(classify=True)
        sizes = pruned_trees(
            choice.setting_index, full_tree, self._folds[choice.setting_index], brier, None
        )
        comparison = PairedComparison(self._folds, brier, classify=True)
        brier_alpha = comparison.smallest_near_best(best_of_each_size(sizes)).ccp_alpha
        is_leaf = is_pruned(full_tree.alphas, choice.ccp_alpha)
        in_tree = collapsed_into(full_tree.tree.parent, is_leaf) == np.arange(len(is_leaf))
        decisions = np.zeros(tree.value.shape)
        decisions[np.arange(tree.n_nodes), tree.decided_class] = tree.is_leaf
        add_to_ancestors(tree.parent, decisions)
        unanimous = np.count_nonzero(decisions, axis=1) == 1
        return collapse(tree, unanimous & is_pruned(full_tree.alphas[in_tree], brier_alpha))


def selector_for(training: Rows, objective: Objective, sizing: Sizing) -> TreeSelector:
    kind = GoalSelector if isinstance(objective, GoalLoss) else TreeSelector
    return kind(training, objective, sizing)
