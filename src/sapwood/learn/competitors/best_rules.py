"""One column's best split by each criterion, in plain NumPy.

The engine finds only the winner, for one criterion. This compares them all and compiles nothing.
A table has a line a branch: its weight in each class, or its weight and its sum of residuals.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Indices
from sapwood.data.rows import Rows
from sapwood.learn.greedy.class_subsets import EXHAUSTIVE_LEVELS
from sapwood.learn.sorting.entries import TIE
from sapwood.learn.splits import Split
from sapwood.tree.thresholds import thresholds_between

_CELLS_AT_ONCE = 1 << 21
_MOST_ORDERS = 20


def x_log_x(x: Floats) -> Floats:
    return x * np.log2(np.where(x > 0, x, 1.0))


def table_scores(tables: Floats, classify: bool) -> dict[str, Floats]:
    """Score a stack of tables, shaped (splits, branches, sums). No branch is empty."""
    if not classify:
        weight, residual = np.maximum(tables[..., 0], 1e-300), tables[..., 1]
        return {"squared_error": (residual**2 / weight).sum(axis=1) / weight.sum(axis=1)}
    total = tables[0].sum()
    shares = tables[:, :, tables[0].any(axis=0)] / total
    branches, classes = np.maximum(shares.sum(axis=2), 1e-300), shares[0].sum(axis=0)
    spread = -x_log_x(branches).sum(axis=1)
    gain = np.maximum(x_log_x(shares).sum(axis=(1, 2)) + spread - x_log_x(classes).sum(), 0.0)
    squares = ((shares - branches[..., None] * classes) ** 2 / branches[..., None]).sum(axis=1)
    return {
        "entropy": gain,
        "gain_ratio": gain / np.maximum(spread, 1e-7),
        "gini": squares.sum(axis=1),
        "chi_square": squares @ (total / classes),
    }


@dataclass(frozen=True, slots=True)
class Tally:
    """Rows as terms to add into tables. The last sum counts rows."""

    y: NDArray
    weights: Floats
    n_classes: int

    def table(self, line: Indices, n_lines: int, rows: Indices | slice = slice(None)) -> Floats:
        y, weights = self.y[rows], self.weights[rows]
        if k := self.n_classes:
            sums = np.bincount(line * k + y, weights, n_lines * k).reshape(n_lines, k)
        else:
            sums = np.column_stack([np.bincount(line, w, n_lines) for w in (weights, weights * y)])
        return np.column_stack([sums, np.bincount(line, minlength=n_lines)])


def tally_of(training: Rows, weights: Floats) -> Tally:
    y = training.target.values
    if not training.target.n_classes:
        y = y - y[0]
        y = y - np.average(y, weights=weights)
    return Tally(y, weights, training.target.n_classes)


class _Contest:
    """Keeps each criterion's first best two-way split."""

    def __init__(self, tally: Tally, min_leaf: int) -> None:
        self.whole = tally.table(np.zeros(len(tally.y), np.intp), 1)[0]
        self.classify, self.min_leaf = tally.n_classes > 0, min_leaf
        self.best: dict[str, tuple[float, int, int]] = {}

    def enter(self, left: Floats, group: int, first: int = 0) -> None:
        """Each line of `left` is one side of a split, known as (group, first + its place)."""
        rows = left[:, -1]
        allowed = np.flatnonzero((rows >= self.min_leaf) & (self.whole[-1] - rows >= self.min_leaf))
        if len(allowed) == 0:
            return
        tables = np.stack([left[allowed, :-1], (self.whole - left[allowed])[:, :-1]], axis=1)
        tables = np.maximum(tables, 0.0) if self.classify else tables
        for criterion, scores in table_scores(tables, self.classify).items():
            top = scores.max()
            tie = TIE * (max(top, 1.0) if self.classify else top)
            if criterion not in self.best or top > self.best[criterion][0] + tie:
                self.best[criterion] = top, group, first + allowed[np.argmax(scores >= top - tie)]

    def winners(self) -> Iterator[tuple[str, int, int]]:
        return ((criterion, group, at) for criterion, (_, group, at) in self.best.items())


# By criterion: the best score, and its split.
Rules = dict[str, tuple[float, Split]]


def best_rules(column: Rows, tally: Tally, multiway: bool, min_leaf: int) -> Rules:
    """The best splits of a one-column table. Empty if it cannot be split."""
    cells = column.data.values[:, 0]
    order = np.argsort(cells, kind="stable")
    distinct, rank = np.unique(cells[order], return_inverse=True)  # Gaps are one value, the last.
    if len(distinct) < 2:
        return {}
    contest = _Contest(tally, min_leaf)
    if not column.data.schema.is_category[0]:
        _enter_cuts(contest, tally, order, rank, len(distinct) - int(np.isnan(distinct[-1])))
        splits = ((name, _cut(column, distinct, side, at)) for name, side, at in contest.winners())
    elif multiway:
        child = _own_branches(np.bincount(rank), min_leaf)
        table = tally.table(child[rank], int(child.max()) + 1, order)[None, :, :-1]
        scores, split = table_scores(table, contest.classify), _grouped(distinct, child)
        return {name: (score[0], split) for name, score in scores.items() if child.any()}
    else:
        subsets = _best_subsets(contest, tally.table(rank, len(distinct), order))
        splits = ((name, _grouped(distinct, child)) for name, child in subsets)
    return {name: (contest.best[name][0], split) for name, split in splits}


def _enter_cuts(
    contest: _Contest, tally: Tally, order: Indices, rank: Indices, n_known: int
) -> None:
    """Try each cut with the gaps on the right (group 0), and then on the left (group 1)."""
    gaps = order[np.searchsorted(rank, n_known) :]
    of_gaps = tally.table(np.zeros(len(gaps), np.intp), 1, gaps)
    stride = max(1, _CELLS_AT_ONCE // len(contest.whole))
    for gaps_left in range(1 + (len(gaps) > 0)):
        below = of_gaps * gaps_left
        for first in range(0, n_known, stride):
            last = min(first + stride, n_known)
            span = slice(*np.searchsorted(rank, [first, last]))
            block = tally.table(rank[span] - first, last - first, order[span])
            below = below[-1] + block.cumsum(axis=0)
            contest.enter(below, gaps_left, first)


def _cut(column: Rows, distinct: Floats, gaps_left: int, at: int) -> Split:
    below, above = distinct[at : at + 1], distinct[at + 1 : at + 2]
    cuts: list[float] = []
    if not np.isnan(above[0]):  # Or else the split is between values and gaps.
        cuts += thresholds_between(column.data.schema.columns[0], below, above).tolist()
    return Split(
        feature=0,
        rule_value=[*cuts, np.inf],
        rule_child=range(len(cuts) + 1),
        children=[None, None],
        missing_child=1 - gaps_left,
    )


def _own_branches(rows: Indices, min_leaf: int) -> Indices:
    """A child for each level. The smallest share one if they are under `min_leaf`."""
    order = np.argsort(rows, kind="stable")
    n_small = np.count_nonzero(rows < min_leaf)
    if n_small:
        n_small = max(n_small, np.searchsorted(rows[order].cumsum(), min_leaf) + 1)
    child = np.arange(len(rows))
    child[order[:n_small]] = order[:n_small].min(initial=len(rows))
    return np.unique(child, return_inverse=True)[1]


def _best_subsets(contest: _Contest, table: Floats) -> Iterator[tuple[str, Indices]]:
    """Every subset of a few levels; else the cuts of the levels ordered by each class's share."""
    n_levels, sums = len(table), table[:, :-1]
    several = contest.classify and np.count_nonzero(sums.any(axis=0)) > 2
    if several and n_levels <= EXHAUSTIVE_LEVELS:
        subsets = np.arange(1, 1 << n_levels - 1)[:, None] >> np.arange(n_levels) & 1
        stride = max(1, _CELLS_AT_ONCE // table.shape[1])
        for first in range(0, len(subsets), stride):
            contest.enter(subsets[first : first + stride] @ table, 0, first)
        return ((name, subsets[at] ^ subsets[at, 0]) for name, _, at in contest.winners())
    if contest.classify:
        commonest = np.argsort(-sums.sum(axis=0), kind="stable")[: _MOST_ORDERS if several else 1]
        keys = sums[:, commonest].T / sums.sum(axis=1)
    else:
        keys = sums[None, :, 1] / sums[:, 0]
    orders = np.argsort(keys, axis=1, kind="stable")
    for group, order in enumerate(orders):
        contest.enter(table[order].cumsum(axis=0), group)
    sides = ((name, orders[group].argsort() > at) for name, group, at in contest.winners())
    return ((name, (side != side[0]).astype(np.intp)) for name, side in sides)


def _grouped(distinct: Floats, child: Indices) -> Split:
    known = ~np.isnan(distinct)
    return Split(
        feature=0,
        rule_value=distinct[known],
        rule_child=child[known],
        children=[None] * (int(child.max()) + 1),
        missing_child=int(child[-1]),
    )
