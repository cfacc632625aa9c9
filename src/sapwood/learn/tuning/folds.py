"""Growing a tree on a fold's training rows, and summing its held-out rows into the nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Floats, Indices, Ints
from sapwood.data.rows import Rows
from sapwood.learn.greedy.column_cache import ColumnCache
from sapwood.learn.greedy.growth import Grown, grow
from sapwood.learn.settings import Settings
from sapwood.tree.evidence import class_totals, spreads
from sapwood.tree.fitted import DEVIATION, MEAN, Tree
from sapwood.tree.route import route


@dataclass(frozen=True)
class ValidatedTree:
    grown: Grown
    leaves: Ints  # Of the held-out rows.
    truth: np.ndarray
    weights: Floats | None

    @cached_property
    def sums(self) -> Floats:
        """For each node, what `node_sums` says of the held-out rows that reach it."""
        n_classes = len(self.grown.tree.classes or ())
        return node_sums(self.grown.tree.parent, self.leaves, self.truth, n_classes, self.weights)


def node_sums(
    parent: Ints, leaves: Ints, y: np.ndarray, n_classes: int, weights: Floats | None
) -> Floats:
    """Each class's weight; or, for regression, (weight, mean, sum of squares about the mean)."""
    if n_classes:
        return class_totals(parent, leaves, y, n_classes, weights)
    weight, spread = spreads(parent, leaves, y, weights)
    return np.column_stack([weight, spread[:, MEAN], weight * spread[:, DEVIATION] ** 2])


def as_grown(tree: Tree) -> Grown:
    """Another learner's tree, ready to be pruned. Tighter limits cannot be replayed on it."""
    return Grown(tree, np.zeros(tree.n_nodes, np.int32), tree.gain, 1.0)


def grow_on(training: Rows, growth: Settings, rows: Indices | None, prepared: ColumnCache) -> Grown:
    """Grow on `rows`, or with None on all rows."""
    if growth.criterion == "gain_ratio":
        from sapwood.learn.general.growth import grow_general

        part = training if rows is None else training.take(rows)
        return as_grown(grow_general(part, growth, False, 1))
    if rows is None:
        return grow(training, growth, prepared=prepared)
    rows = rows if (rows[1:] > rows[:-1]).all() else np.sort(rows)
    if (rows[1:] == rows[:-1]).any():  # A bootstrap repeats rows, which no filter can do.
        return grow(training.take(rows), growth)
    return grow(training, growth, rows=rows, prepared=prepared)


def hold_out(grown: Grown, training: Rows, rows: Indices) -> ValidatedTree:
    weights = None if training.weights is None else training.weights[rows]
    leaves = route(grown.tree, training.data.values, rows)
    return ValidatedTree(grown, leaves, training.target.values[rows], weights)
