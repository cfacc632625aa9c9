"""A tree while it is being searched for, and the ways to and from a fitted `Tree`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Flags, Ints
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble
from sapwood.learn.optimal.objective import Objective, leaf_loss
from sapwood.learn.optimal.views import Views
from sapwood.learn.splits import Split
from sapwood.tree.fitted import LEAF, Tree
from sapwood.tree.thresholds import thresholds_between


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """A split and all below it. None stands for a leaf."""

    column: int
    goes_left: Flags  # By rank, as in `Views.distinct`.
    children: tuple["Plan | None", "Plan | None"] = (None, None)

    def sides(self, views: Views, rows: Ints) -> tuple[Ints, Ints]:
        left = self.goes_left[views.ranks[self.column][rows]]
        return rows[left], rows[~left]


def n_leaves(plan: Plan | None) -> int:
    return sum(map(n_leaves, plan.children)) if plan else 1


def leaf_rows(plan: Plan | None, views: Views, rows: Ints) -> Iterator[Ints]:
    if plan is None:
        yield rows
        return
    for child, side in zip(plan.children, plan.sides(views, rows), strict=True):
        yield from leaf_rows(child, views, side)


def tidied(
    plan: Plan | None, views: Views, objective: Objective, rows: Ints
) -> tuple[Plan | None, float]:
    """Drop the splits that do not lower the loss. Return what is left, and its cost."""
    as_leaf = leaf_loss(objective, rows) + objective.rules.leaf_cost
    if plan is None:
        return None, as_leaf
    (left, left_cost), (right, right_cost) = (
        tidied(child, views, objective, side)
        for child, side in zip(plan.children, plan.sides(views, rows), strict=True)
    )
    if as_leaf <= left_cost + right_cost:
        return None, as_leaf
    return replace(plan, children=(left, right)), left_cost + right_cost


def plan_of(tree: Tree, views: Views, node: int = 0) -> Plan | None:
    """Read a binary tree that was grown on the same rows."""
    column = int(tree.feature[node])
    if column == LEAF:
        return None
    (values, children), cells = tree.rule(node), views.distinct[column]
    entry = np.minimum(values.searchsorted(cells), len(values) - 1)
    known = values[entry] == cells if tree.schema.is_category[column] else ~np.isnan(cells)
    goes_left = np.where(known, children[entry], tree.missing_child[node]) == 0
    left, right = (plan_of(tree, views, child) for child in tree.children(node))
    return Plan(column, goes_left, (left, right))


def tree_of(plan: Plan | None, views: Views, training: Rows) -> Tree:
    rows = np.arange(len(training.data), dtype=np.int32)
    gaps: list[tuple[Split, float, float]] = []
    root = _split_of(plan, views, training, rows, gaps)
    for split, below, above in gaps:
        column = training.data.schema.columns[split.feature]
        split.rule_value = [*thresholds_between(column, [below], [above]), np.inf]
    return assemble(root, training)


def _split_of(
    plan: Plan | None,
    views: Views,
    training: Rows,
    rows: Ints,
    gaps: list[tuple[Split, float, float]],
) -> Split | None:
    """Word a split by the values that reach it. `gaps` collects the thresholds still to choose."""
    if plan is None:
        return None
    cells = views.distinct[plan.column]
    ranks = np.flatnonzero(np.bincount(views.ranks[plan.column][rows]))
    # The lowest value always goes to the first child.
    values, child = cells[ranks], (plan.goes_left[ranks] != plan.goes_left[ranks[0]]).astype(int)
    flip = 1 if plan.goes_left[ranks[0]] else -1
    sides = plan.sides(views, rows)[::flip]
    saw_missing = bool(np.isnan(values[-1]))
    if saw_missing:
        missing_child, values, child = int(child[-1]), values[:-1], child[:-1]
    else:
        weights = training.weights
        first, second = (len(side) if weights is None else weights[side].sum() for side in sides)
        missing_child = int(second > first)
    split = Split(
        feature=plan.column,
        rule_value=values,
        rule_child=child,
        missing_child=missing_child,
        saw_missing=saw_missing,
        children=[
            _split_of(below, views, training, side, gaps)
            for below, side in zip(plan.children[::flip], sides, strict=True)
        ],
    )
    if not training.data.schema.is_category[plan.column]:
        split.rule_value, split.rule_child = [np.inf], [0]
        if first_right := int(child.argmax()):
            split.rule_child = [0, 1]
            gaps.append((split, values[first_right - 1], values[first_right]))
    return split
