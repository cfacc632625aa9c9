"""The record that a self-tuning tree keeps: how well each size did."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.grown import GrownTree
from sapwood.learn.tuning.choice import PrunedTree
from sapwood.learn.tuning.fold_trees import FoldTrees, scored_on_training
from sapwood.learn.tuning.objectives import squared_losses


def size_scores(
    frontier: Sequence[PrunedTree],
    full_trees: Sequence[GrownTree],
    fold_trees: Sequence[FoldTrees],
    sign: int,
) -> dict[str, list[Any]]:
    """Columns: leaves, the tuned score, and accuracy or R² on held-out and on training rows."""
    by_setting = defaultdict(list)
    for index, candidate in sorted(enumerate(frontier), key=lambda pair: pair[1].ccp_alpha):
        by_setting[candidate.setting, candidate.shrinkage_rows].append(index)
    classify = full_trees[0].tree.classes is not None
    on_training = [scored_on_training(full_tree) for full_tree in full_trees]
    scores = np.empty((2, len(frontier)))
    for (setting, shrinkage_rows), group in by_setting.items():
        alphas = np.array([frontier[index].ccp_alpha for index in group])
        for curve, folds in zip(scores, (fold_trees[setting], on_training[setting]), strict=True):
            curve[group] = _accuracy_or_r2(folds, shrinkage_rows, alphas, classify)
    return {
        "leaves": [candidate.leaves for candidate in frontier],
        "score": [sign * c.loss if c.loss < np.inf else np.nan for c in frontier],
        "validation": scores[0].tolist(),
        "training": scores[1].tolist(),
    }


def _accuracy_or_r2(
    folds: FoldTrees, shrinkage_rows: float, ccp_alphas: Floats, classify: bool
) -> Floats:
    value, roots = folds.shrunk(shrinkage_rows), folds.sums[1:][folds.parent[1:] == 0]
    if classify:
        right = folds.sums[np.arange(len(value)), value.argmax(axis=1)]
        return folds.leaf_totals(right, ccp_alphas) / roots.sum()
    weight, mean, squares = roots.T
    spread = squares.sum() + weight @ (mean - weight @ mean / weight.sum()) ** 2
    errors = folds.leaf_totals(squared_losses(folds, value, classify), ccp_alphas)
    return 1 - errors / (spread or np.nan)
