"""C4.5's tree while it is grown and pruned, and how training rows pass through it.

A row with a gap in the split's column goes down every branch, with a fraction of its weight. If
the other rows put 6 cases in one branch and 3 in the other, the fractions are 2/3 and 1/3. The
engine sends each row one way, so C4.5 partitions rows itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.data.rows import Rows
from sapwood.learn.weights import case_weights
from sapwood.tree.route import first_at_least

# Weights and gains that differ by less count as equal, as in J48.
TOLERANCE = 1e-6


@dataclass(slots=True, eq=False)
class SplitNode:
    """Branch i takes `rule_value[i]`: a level, or the values up to a threshold."""

    feature: int
    rule_value: Floats
    children: dict[int, "SplitNode"] = field(default_factory=dict)  # Other branches are leaves.
    class_weights: Floats = field(init=False)  # Of the training rows, by branch and class.
    has_gaps: bool = field(init=False)
    errors: float = field(init=False)  # Of the whole subtree.


class WeightedRows(NamedTuple):
    """The rows at a node, each with the part of its weight that got there."""

    rows: Ints
    weights: Floats


@dataclass(slots=True)
class Partition:
    """A node's rows in order of branch. Those with a gap come last, and belong to every branch."""

    rows: Ints
    weights: Floats
    starts: Ints  # Where each branch begins, then where the gaps begin, then the end.
    shares: Floats  # Each branch's fraction of a row with a gap.
    class_weights: Floats  # By branch and class, with those fractions.
    has_gaps: bool

    def in_branch(self, branch: int) -> WeightedRows:
        start, stop = self.starts[branch], self.starts[branch + 1]
        if not self.has_gaps or self.shares[branch] == 0:
            return WeightedRows(self.rows[start:stop], self.weights[start:stop])
        gaps = self.starts[-2]
        return WeightedRows(
            np.concatenate([self.rows[start:stop], self.rows[gaps:]]),
            np.concatenate([self.weights[start:stop], self.weights[gaps:] * self.shares[branch]]),
        )

    def outside_branch(self, branch: int) -> WeightedRows:
        """The rows of all other branches. Only for a partition without gaps."""
        inside = slice(self.starts[branch], self.starts[branch + 1])
        return WeightedRows(np.delete(self.rows, inside), np.delete(self.weights, inside))

    def largest_first(self, branches: Iterable[int]) -> list[int]:
        """The order for a stack: the largest is popped last, so few partitions wait in memory."""
        return sorted(branches, key=self.shares.item, reverse=True)


class Partitioner:
    """Holds the training table by column, and sends its rows through nodes."""

    def __init__(self, training: Rows) -> None:
        self.columns = np.require(training.data.values.T, requirements=["C", "W"])
        self.schema = training.data.schema
        self.is_category = self.schema.is_category.tolist()
        self.labels, self.n_classes = training.target.values, training.target.n_classes
        weights = case_weights(training)
        self.all_rows = WeightedRows(np.arange(len(weights), dtype=np.int32), weights.copy())
        self.branch_of = np.empty(len(weights), np.int32)  # By row, in the latest partition.

    def class_weights(self, cases: WeightedRows) -> Floats:
        return np.bincount(self.labels[cases.rows], cases.weights, self.n_classes).astype(float)

    def partition(self, node: SplitNode, cases: WeightedRows) -> Partition:
        n_branches, n_rows = len(node.rule_value), len(cases.rows)
        rows, weights = np.empty(n_rows, np.int32), np.empty(n_rows)
        starts, shares = np.zeros(n_branches + 2, np.int32), np.zeros(n_branches)
        sums = np.zeros((n_branches + 1, self.n_classes))
        rule = self.columns[node.feature], node.rule_value, self.is_category[node.feature]
        inputs = (*rule, *cases, self.labels)
        has_gaps = _partition(*inputs, self.branch_of, rows, weights, starts, shares, sums)
        return Partition(rows, weights, starts, shares, sums[:-1], has_gaps)

    def assign(self, node: SplitNode, cases: WeightedRows) -> Partition:
        """Partition `cases`, and record them as the node's training rows."""
        partition = self.partition(node, cases)
        node.class_weights, node.has_gaps = partition.class_weights, partition.has_gaps
        return partition

    def walk(self, root: SplitNode, cases: WeightedRows) -> Iterator[tuple[SplitNode, Partition]]:
        """Every node, parents first, with its partition of the `cases` that reach it."""
        pending: list[tuple[SplitNode, Partition | None, int]] = [(root, None, 0)]
        while pending:
            node, above, branch = pending.pop()
            partition = self.partition(node, above.in_branch(branch) if above else cases)
            yield node, partition
            for branch in partition.largest_first(node.children):
                pending.append((node.children[branch], partition, branch))


@lean_kernel
def _partition(
    cells: Floats,
    rule_value: Floats,
    is_category: bool,
    rows: Ints,
    weights: Floats,
    labels: Ints,
    branch_of: Ints,
    sorted_rows: Ints,
    sorted_weights: Floats,
    starts: Ints,
    shares: Floats,
    class_weights: Floats,
) -> bool:
    """Counting-sort the rows by branch, and return whether any has a gap.

    Gaps, and levels without a branch, are sorted as one more branch. Rows in branches
    (1, gap, 0, 1) give `starts` (0, 1, 3, 4).
    """
    n_branches = len(rule_value)
    for row in rows:
        cell = cells[unsigned(row)]
        branch = first_at_least(rule_value, 0, n_branches, cell)
        known = rule_value[unsigned(branch)] == cell if is_category else cell == cell
        branch = branch if known else n_branches
        branch_of[unsigned(row)] = branch
        starts[unsigned(branch + 1)] += 1
    n_before = 0
    for at in range(1, n_branches + 2):  # starts[b + 1] will move from the start of b to its end.
        starts[at], n_before = n_before, n_before + starts[at]
    for i in range(len(rows)):
        row = unsigned(rows[i])
        row_branch = branch_of[row]
        to = unsigned(starts[unsigned(row_branch + 1)])
        starts[unsigned(row_branch + 1)] += 1
        sorted_rows[to], sorted_weights[to] = row, weights[i]
        class_weights[unsigned(row_branch), unsigned(labels[row])] += weights[i]
    _share_gaps(class_weights, shares)
    return starts[n_branches] < len(rows)


@inline
def _share_gaps(class_weights: Floats, shares: Floats) -> None:
    """Spread the last row of `class_weights` over the others, in proportion to their weights."""
    n_branches, known_weight = len(shares), 0.0
    for branch in range(n_branches):
        for k in range(class_weights.shape[1]):
            shares[branch] += class_weights[branch, k]
        known_weight += shares[branch]
    for branch in range(n_branches):
        shares[branch] = shares[branch] / known_weight if known_weight > 0 else 1 / n_branches
        for k in range(class_weights.shape[1]):
            class_weights[branch, k] += shares[branch] * class_weights[n_branches, k]


@inline
def weight_and_errors(class_weights: Floats, start: int, stop: int) -> tuple[float, float]:
    """For one leaf that holds the branches start..stop: its weight, and the misclassified part."""
    weight = majority = 0.0
    for k in range(class_weights.shape[1]):
        in_class = 0.0
        for branch in range(start, stop):
            in_class += class_weights[branch, k]
        weight, majority = weight + in_class, max(majority, in_class)
    return weight, weight - majority
