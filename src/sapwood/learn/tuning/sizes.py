"""The record that a self-tuning tree keeps: how well each size did."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.greedy.growth import Grown
from sapwood.learn.tuning.choice import PrunedTree
from sapwood.learn.tuning.fold_trees import FoldTrees, self_scored
from sapwood.learn.tuning.objectives import squared_losses


def size_scores(
    frontier: Sequence[PrunedTree], wholes: Sequence[Grown], forests: Sequence[FoldTrees], sign: int
) -> dict[str, list[Any]]:
    """Columns: leaves, the tuned score, and accuracy or R² on held-out and on training rows."""
    places = defaultdict(list)
    for place, candidate in sorted(enumerate(frontier), key=lambda pair: pair[1].ccp_alpha):
        places[candidate.setting, candidate.shrinkage_rows].append(place)
    classify = wholes[0].tree.classes is not None
    on_training = [self_scored(whole) for whole in wholes]
    plain = np.empty((2, len(frontier)))
    for (setting, strength), group in places.items():
        alphas = np.array([frontier[place].ccp_alpha for place in group])
        for line, forest in zip(plain, (forests[setting], on_training[setting]), strict=True):
            line[group] = _plain_scores(forest, strength, alphas, classify)
    return {
        "leaves": [candidate.leaves for candidate in frontier],
        "score": [sign * c.loss if c.loss < np.inf else np.nan for c in frontier],
        "validation": plain[0].tolist(),
        "training": plain[1].tolist(),
    }


def _plain_scores(forest: FoldTrees, strength: float, ccp_alphas: Floats, classify: bool) -> Floats:
    value, roots = forest.shrunk(strength), forest.sums[1:][forest.parent[1:] == 0]
    if classify:
        right = forest.sums[np.arange(len(value)), value.argmax(axis=1)]
        return forest.leaf_totals(right, ccp_alphas) / roots.sum()
    weight, mean, squares = roots.T
    spread = squares.sum() + weight @ (mean - weight @ mean / weight.sum()) ** 2
    errors = forest.leaf_totals(squared_losses(forest, value, classify), ccp_alphas)
    return 1 - errors / (spread or np.nan)
