"""The size of a small tree, read from a smoothed curve of gain against leaves.

The held-out score of one size differs from the next one's mostly by chance, so its best point jumps
about from sample to sample. The gain on the training rows is smooth, but each leaf flatters it by
about the same amount. So the folds are only asked for that amount, which all the sizes help to
estimate, and the size is read from the training curve less that.
"""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.pruning import GrownTree, is_pruned
from sapwood.learn.tuning.choice import PrunedTree

# Each leaf must bring this share of all that the best size gains over a single leaf.
LEAF_COST = 0.007
CURVE_LEAVES = 32


def gain_curves(full_tree: GrownTree, candidates: Sequence[PrunedTree]) -> Floats:
    """One setting's gain over a single leaf at 1, 2, 3... leaves: on training and held-out rows."""
    by_size = sorted(tree for tree in candidates if tree.loss < np.inf)
    tree, sizes = full_tree.tree, [each.leaves for each in by_size]
    trained = [tree.gain[~is_pruned(full_tree.alphas, each.ccp_alpha)].sum() for each in by_size]
    held_out = [by_size[0].loss - each.loss for each in by_size]
    every_size = np.arange(1, CURVE_LEAVES + 1)
    curves = np.array(trained) / tree.weight[0], held_out, sizes
    return np.array([np.interp(every_size, sizes, curve) for curve in curves])


def small_size(curves: Floats, max_leaves: int) -> int:
    trained, held_out, leaves = curves
    terms = np.column_stack([trained, leaves - 1])
    smooth = (terms @ np.linalg.lstsq(terms, held_out)[0])[:max_leaves]
    return 1 + int(np.argmax(smooth - LEAF_COST * smooth.max() * np.arange(len(smooth))))
