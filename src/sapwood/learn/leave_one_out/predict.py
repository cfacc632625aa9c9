"""Sending all held-out rows down together, for as long as they choose the same splits."""

from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import flat
from sapwood.data.rows import Rows
from sapwood.learn.greedy.column_cache import ColumnCache
from sapwood.learn.greedy.criteria import measure_of
from sapwood.learn.greedy.growth import limits_of
from sapwood.learn.greedy.records import NODE
from sapwood.learn.greedy.search import sorted_table
from sapwood.learn.leave_one_out.alone import follow_alone
from sapwood.learn.leave_one_out.together import ALONE, choose_together, unpack
from sapwood.learn.settings import Settings
from sapwood.learn.sorting.columns import keep_rows
from sapwood.learn.sorting.entries import MISSING_RANK, RANK_SHIFT, ROW_MASK, Entries
from sapwood.tree.thresholds import scales_of

# Fewer rows than this are quicker alone.
_LEAST_TOGETHER = 12
_CELLS_PER_CALL = 1 << 23


@dataclass(frozen=True, slots=True)
class _Group:
    """Rows that each reach this node of their own tree. `entries` still holds them."""

    entries: Entries
    rows: Entries
    depth: int
    kept_share: float


def covers(training: Rows, growth: Settings) -> bool:
    """Whether a row's prediction depends on its own path alone, and this module can follow it."""
    kinds, y = {column.kind for column in training.data.schema.columns}, training.target.values
    # Without its only row of a third class, a table's categories are searched as for two.
    loses_a_class = training.target.n_classes == 3 and np.bincount(y).min() == 1
    return (
        growth.criterion in ("gini", "entropy", "chi_square", "squared_error")
        and growth.max_leaves is None
        and training.weights is None
        and "long" not in kinds
        and not (loses_a_class and "category" in kinds)
        and len(y) > 1
    )


def leave_one_out(training: Rows, growth: Settings, shrinkage_rows: float) -> Floats:
    """Each row's probabilities or value, from the tree that all other rows give."""
    walk = _Walk(training, growth, float(shrinkage_rows))
    rows = np.arange(len(training.data))
    groups = [_Group(ColumnCache(training, shared=False).entries(None), rows, 0, 1.0)]
    while groups:
        groups += walk.advance(groups.pop())
    return walk.predicted


class _Walk:
    def __init__(self, training: Rows, growth: Settings, strength: float) -> None:
        (n_rows, n_columns), schema = training.data.shape, training.data.schema
        y, n_classes = training.target.values, training.target.n_classes
        self._targets = np.eye(n_classes)[y] if n_classes else y[:, None].copy()
        self._y, self.predicted = y, np.zeros_like(self._targets)
        # The engine measures two-class Gini on one column, in its own unit.
        self._summed = self._targets[:, 1:] if n_classes == 2 else self._targets
        measure = measure_of(training, growth.criterion, n_rows - 1, None)
        self._limits = limits_of(growth, training, measure.unit)
        self._strength, self._seed = strength, growth.seed % 2**32
        self._can_share = (
            growth.criterion in ("gini", "squared_error") and self._limits.max_features == n_columns
        )
        self._categories = np.flatnonzero(schema.is_category)
        self._table = *flat(training.data.values), schema.is_category, scales_of(schema)
        room, rows = np.empty((n_columns + 2, n_rows), np.int64), np.arange(n_rows, dtype=np.int32)
        self._own = sorted_table(measure.criterion(n_rows), room, training, rows)
        self._nodes, self._rules = (
            np.zeros(3, NODE),
            np.empty(len(self._own.levels.order), np.int32),
        )
        self._residual = np.empty(self._summed.shape)
        self._marked = np.zeros(n_rows, np.bool_)
        self._bar, self._choice = np.empty(n_rows), np.empty(n_rows, np.int64)

    def advance(self, group: _Group) -> list[_Group]:
        """Finish the rows that must go alone, and return the groups that the others form."""
        members, limits = group.entries[-2] & ROW_MASK, self._limits
        n_others = len(members) - 1
        is_small = n_others < max(limits.min_split, 2 * limits.min_leaf)
        is_pure = (self._y[members] == self._y[members[0]]).all()
        if is_small or is_pure or group.depth >= limits.max_depth:
            self._add_means(members, group.rows, group.kept_share)
            return []
        if not self._is_shared(group):
            self._finish(group, group.rows)
            return []
        choices = self._choose(group, members)
        kept = n_others / (n_others + self._strength)
        distinct, sizes = np.unique(choices, return_counts=True)
        shared = distinct[(sizes > 2) & (distinct != ALONE)]
        together = np.isin(choices, shared)
        self._finish(group, group.rows[~together])
        if kept != group.kept_share:
            self._add_means(members, group.rows[together], group.kept_share - kept)
        return [
            _Group(self._child(group, choice), group.rows[choices == choice], group.depth + 1, kept)
            for choice in shared.tolist()
        ]

    def _add_means(self, members: Entries, rows: Entries, factor: float) -> None:
        """Each row gets the mean of the others: those before it, plus those after it."""
        targets = self._targets[members]
        origin = np.sort(targets[:, 0])[len(members) // 2] if targets.shape[1] == 1 else 0.0
        gaps = np.zeros((len(members) + 2, targets.shape[1]))
        gaps[1:-1] = targets - origin
        place = np.searchsorted(members, rows)
        others = gaps.cumsum(axis=0)[place] + gaps[::-1].cumsum(axis=0)[::-1][place + 2]
        self.predicted[rows] += factor * (origin + others / (len(members) - 1))

    def _is_shared(self, group: _Group) -> bool:
        if not self._can_share or len(group.rows) < _LEAST_TOGETHER:
            return False
        ends = group.entries[self._categories][:, [0, -1]] >> RANK_SHIFT
        return bool((ends[:, 0] == ends[:, 1]).all())

    def _choose(self, group: _Group, members: Entries) -> Entries:
        gaps = self._summed[members] - self._summed[members[0]]
        self._residual[members] = gaps - gaps.mean(axis=0)
        self._marked[group.rows] = True
        limits, columns = self._limits, group.entries[:-1]
        choose_together(
            columns.ravel(),
            len(columns) - 1,
            self._residual,
            self._marked,
            limits.min_leaf,
            limits.min_gain,
            np.empty(gaps.shape[1]),
            self._bar,
            self._choice,
        )
        self._marked[group.rows] = False
        return self._choice[group.rows]

    def _child(self, group: _Group, choice: int) -> Entries:
        column, n_left, missing_left, child = unpack(choice)
        line = group.entries[column]
        goes_left = np.arange(len(line)) < n_left
        if missing_left:
            goes_left |= line >> RANK_SHIFT == MISSING_RANK
        rows = line[goes_left != child] & ROW_MASK
        self._marked[rows] = True
        entries = keep_rows(group.entries, self._marked)
        self._marked[rows] = False
        return entries

    def _finish(self, group: _Group, rows: Entries) -> None:
        columns = group.entries[:-1].ravel()
        step = max(1, _CELLS_PER_CALL // len(columns))
        for at in range(0, len(rows), step):
            follow_alone(
                self._own._replace(stride=group.entries.shape[1] - 1),
                columns,
                rows[at : at + step],
                group.depth,
                self._seed,
                group.kept_share,
                self._strength,
                self._limits,
                self._table,
                self._targets,
                self.predicted,
                self._nodes,
                self._rules,
            )
