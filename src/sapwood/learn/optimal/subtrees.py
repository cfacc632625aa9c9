"""A tree while it is being searched for, and the ways to and from a fitted `Tree`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Flags, Ints
from sapwood.data.rows import Rows
from sapwood.learn.optimal.features import Features
from sapwood.learn.optimal.losses import Loss, leaf_loss
from sapwood.learn.splits import Split, split_of_rows
from sapwood.tree.fitted import LEAF, Tree


@dataclass(frozen=True, slots=True, eq=False)
class Subtree:
    """A two-way split and all below it. None stands for a leaf."""

    column: int
    goes_left: Flags  # For each of the column's values, as in `Features.distinct`.
    children: Sequence["Subtree | None"] = (None, None)

    def sends_left(self, features: Features, rows: Ints) -> Flags:
        return self.goes_left[features.ranks[self.column][rows]]

    def branches(self, features: Features, rows: Ints) -> list[tuple["Subtree | None", Ints]]:
        """Each child, with those of `rows` that reach it."""
        left = self.sends_left(features, rows)
        return [(self.children[0], rows[left]), (self.children[1], rows[~left])]


def n_leaves(subtree: Subtree | None) -> int:
    return sum(map(n_leaves, subtree.children)) if subtree else 1


def leaf_rows(subtree: Subtree | None, features: Features, rows: Ints) -> Iterator[Ints]:
    if subtree is None:
        yield rows
    else:
        for child, child_rows in subtree.branches(features, rows):
            yield from leaf_rows(child, features, child_rows)


def pruned(
    subtree: Subtree | None, features: Features, loss: Loss, rows: Ints
) -> tuple[Subtree | None, float]:
    """Drop the splits that do not lower the loss. Return what is left, and its cost."""
    cost_as_leaf = leaf_loss(loss, rows) + loss.params.leaf_penalty
    if subtree is not None:
        (left, left_cost), (right, right_cost) = (
            pruned(child, features, loss, child_rows)
            for child, child_rows in subtree.branches(features, rows)
        )
        if left_cost + right_cost < cost_as_leaf:
            return replace(subtree, children=(left, right)), left_cost + right_cost
    return None, cost_as_leaf


def from_tree(tree: Tree, features: Features, node: int = 0) -> Subtree | None:
    """Read a binary tree that was grown on the same rows."""
    column = int(tree.feature[node])
    if column == LEAF:
        return None
    (values, children), cells = tree.rule(node), features.distinct[column]
    entry = np.minimum(values.searchsorted(cells), len(values) - 1)
    known = values[entry] == cells if tree.schema.is_category[column] else ~np.isnan(cells)
    goes_left = np.where(known, children[entry], tree.missing_child[node]) == 0
    return Subtree(column, goes_left, [from_tree(tree, features, at) for at in tree.children(node)])


def to_split(
    subtree: Subtree | None, features: Features, training: Rows, rows: Ints
) -> Split | None:
    """The nested splits that `assemble` makes a `Tree` of."""
    if subtree is None:
        return None
    children = [
        to_split(child, features, training, child_rows)
        for child, child_rows in subtree.branches(features, rows)
    ]
    goes_right = ~subtree.sends_left(features, rows)
    return split_of_rows(training, subtree.column, rows, goes_right, children)
