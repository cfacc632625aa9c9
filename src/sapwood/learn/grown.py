"""A tree before pruning, as tuning and searches need it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.learn.pruning import tree_alphas
from sapwood.tree.fitted import Tree


@dataclass(frozen=True)
class GrownTree:
    """A tree, with what it takes to replay tighter limits on it."""

    tree: Tree
    start: Ints  # For each node, the number of training rows to its left.
    gain: Floats  # As the search computed it...
    gain_unit: float  # ...in which a `min_gain` of 1 is this much.

    @cached_property
    def alphas(self) -> Floats:
        """The `ccp_alpha` at which each node stops being a split."""
        return tree_alphas(self.tree)


def as_grown(tree: Tree) -> GrownTree:
    """Any learner's tree, ready to be pruned. Tighter limits cannot be replayed on it."""
    return GrownTree(tree, np.zeros(tree.n_nodes, np.int32), tree.gain, 1.0)
