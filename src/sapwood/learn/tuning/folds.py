"""Growing a tree on a fold's training rows, and summing its held-out rows into the nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Floats, Indices, Ints
from sapwood.data.rows import Rows
from sapwood.learn.grown import GrownTree
from sapwood.tree.fitted import DEVIATION, MEAN
from sapwood.tree.node_sums import class_totals, node_moments
from sapwood.tree.route import route


@dataclass(frozen=True)
class ValidatedTree:
    grown: GrownTree
    leaves: Ints  # Of the held-out rows.
    truth: np.ndarray
    weights: Floats | None

    @cached_property
    def sums(self) -> Floats:
        """For each node, what `held_out_sums` says of the held-out rows that reach it."""
        n_classes = len(self.grown.tree.classes or ())
        return held_out_sums(
            self.grown.tree.parent, self.leaves, self.truth, n_classes, self.weights
        )


def held_out_sums(
    parent: Ints, leaves: Ints, y: np.ndarray, n_classes: int, weights: Floats | None
) -> Floats:
    """Each class's weight; or, for regression, (weight, mean, sum of squares about the mean)."""
    if n_classes:
        return class_totals(parent, leaves, y, n_classes, weights)
    weight, moments = node_moments(parent, leaves, y, weights)
    return np.column_stack([weight, moments[:, MEAN], weight * moments[:, DEVIATION] ** 2])


def hold_out(grown: GrownTree, training: Rows, rows: Indices) -> ValidatedTree:
    weights = None if training.weights is None else training.weights[rows]
    leaves = route(grown.tree, training.data.values, rows)
    return ValidatedTree(grown, leaves, training.target.values[rows], weights)
