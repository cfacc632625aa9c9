"""C4.5's tree while it is learned, and how rows, whole or fractional, pass through it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.data.rows import Rows
from sapwood.learn.classic.cases import case_weights
from sapwood.tree.route import first_at_least

# Weights that differ by less count as equal, as in J48.
SMALL = 1e-6


@dataclass(slots=True, eq=False)
class Fork:
    """A split. Branch i takes `rule_value[i]`: a level, or all values up to a threshold."""

    feature: int
    rule_value: Floats
    children: dict[int, "Fork"] = field(default_factory=dict)  # The other branches are leaves.
    # What the training rows left here: the weight of each class in each branch.
    table: Floats = field(init=False)
    had_gaps: bool = field(init=False)
    errors: float = field(init=False)  # Of the whole subtree.


class Cases(NamedTuple):
    rows: Ints
    weights: Floats


@dataclass(slots=True)
class Division:
    """Cases in order of branch. Those with a gap come last, and belong to every branch."""

    rows: Ints
    weights: Floats
    starts: Ints  # Of each branch, of the gaps, and the end.
    shares: Floats  # Each branch's part of a case with a gap.
    table: Floats
    has_gaps: bool

    def branch(self, branch: int) -> Cases:
        start, stop = self.starts[branch], self.starts[branch + 1]
        if not self.has_gaps or self.shares[branch] == 0:
            return Cases(self.rows[start:stop], self.weights[start:stop])
        gaps = self.starts[-2]
        return Cases(
            np.concatenate([self.rows[start:stop], self.rows[gaps:]]),
            np.concatenate([self.weights[start:stop], self.weights[gaps:] * self.shares[branch]]),
        )

    def all_but(self, branch: int) -> Cases:
        """The other branches' cases. Right only without gaps."""
        start, stop = self.starts[branch], self.starts[branch + 1]
        return Cases(
            np.concatenate([self.rows[:start], self.rows[stop:]]),
            np.concatenate([self.weights[:start], self.weights[stop:]]),
        )

    def largest_first(self, branches: Iterable[int]) -> list[int]:
        """Pushed in this order, the largest is popped last, so a chain holds few divisions."""
        return sorted(branches, key=self.shares.item, reverse=True)


class Sorter:
    """Sends training cases through forks."""

    def __init__(self, training: Rows) -> None:
        self.columns = np.require(training.data.values.T, requirements=["C", "W"])
        self.is_category = training.data.schema.is_category.tolist()
        self.labels, self.n_classes = training.target.values, training.target.n_classes
        weights = case_weights(training)
        self.everything = Cases(np.arange(len(weights), dtype=np.int32), weights.copy())
        # Each row's branch in the latest division.
        self.branch_of = np.empty(len(weights), np.int32)

    def class_weights(self, cases: Cases) -> Floats:
        return np.bincount(self.labels[cases.rows], cases.weights, self.n_classes).astype(float)

    def divide(self, fork: Fork, cases: Cases) -> Division:
        width, size = len(fork.rule_value), len(cases.rows)
        rows, weights = np.empty(size, np.int32), np.empty(size)
        starts, shares = np.zeros(width + 2, np.int32), np.zeros(width)
        table = np.zeros((width + 1, self.n_classes))
        rule = self.columns[fork.feature], fork.rule_value, self.is_category[fork.feature]
        given = (*rule, *cases, self.labels)
        has_gaps = _divide(*given, self.branch_of, rows, weights, starts, shares, table)
        return Division(rows, weights, starts, shares, table[:-1], has_gaps)

    def fill(self, fork: Fork, cases: Cases) -> Division:
        """Divide, and record the result in the fork."""
        division = self.divide(fork, cases)
        fork.table, fork.had_gaps = division.table, division.has_gaps
        return division

    def walk(self, root: Fork, cases: Cases) -> Iterator[tuple[Fork, Division]]:
        """Every fork, parents first, with its division of the cases that reach it."""
        pending: list[tuple[Fork, Division | None, int]] = [(root, None, 0)]
        while pending:
            fork, above, branch = pending.pop()
            division = self.divide(fork, above.branch(branch) if above else cases)
            yield fork, division
            for at in division.largest_first(fork.children):
                pending.append((fork.children[at], division, at))


@lean_kernel
def _divide(
    cells: Floats,
    rule_value: Floats,
    is_category: bool,
    rows: Ints,
    weights: Floats,
    labels: Ints,
    branch_of: Ints,
    grouped_rows: Ints,
    grouped_weights: Floats,
    starts: Ints,
    shares: Floats,
    table: Floats,
) -> bool:
    """A counting sort. A gap, or a level without a branch, goes after the last branch."""
    width = len(rule_value)
    for row in rows:
        cell = cells[unsigned(row)]
        branch = first_at_least(rule_value, 0, width, cell)
        known = rule_value[unsigned(branch)] == cell if is_category else cell == cell
        branch = branch if known else width
        branch_of[unsigned(row)] = branch
        starts[unsigned(branch + 1)] += 1
    place = 0
    for at in range(1, width + 2):  # starts[b + 1] will move from the start of b to its end.
        starts[at], place = place, place + starts[at]
    for i in range(len(rows)):
        row = unsigned(rows[i])
        own = branch_of[row]
        to = unsigned(starts[unsigned(own + 1)])
        starts[unsigned(own + 1)] += 1
        grouped_rows[to], grouped_weights[to] = row, weights[i]
        table[unsigned(own), unsigned(labels[row])] += weights[i]
    _share_gaps(table, shares)
    return starts[width] < len(rows)


@inline
def _share_gaps(table: Floats, shares: Floats) -> None:
    """Spread the last row of `table` over the others, in proportion to their weights."""
    width, known = len(shares), 0.0
    for branch in range(width):
        for k in range(table.shape[1]):
            shares[branch] += table[branch, k]
        known += shares[branch]
    for branch in range(width):
        shares[branch] = shares[branch] / known if known > 0 else 1 / width
        for k in range(table.shape[1]):
            table[branch, k] += shares[branch] * table[width, k]


@inline
def weight_and_errors(table: Floats, first: int, last: int) -> tuple[float, float]:
    """Of one leaf that holds the branches first..last: its weight, and that of its minority."""
    weight = right = 0.0
    for k in range(table.shape[1]):
        in_class = 0.0
        for branch in range(first, last):
            in_class += table[branch, k]
        weight, right = weight + in_class, max(right, in_class)
    return weight, weight - right
