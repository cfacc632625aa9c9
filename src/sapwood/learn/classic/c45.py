"""C4.5 (Quinlan 1993, release 8), with the tolerances and tie rules of Weka's J48."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.data.rows import Rows
from sapwood.data.schema import Schema
from sapwood.learn.assemble import assemble, level_order
from sapwood.learn.classic.c45_prune import Pruner, collapse_useless
from sapwood.learn.classic.c45_scan import (
    CUT,
    GAIN,
    RATIO,
    SPREAD,
    choose_column,
    find_splittable,
    least_gain,
    score_columns,
)
from sapwood.learn.classic.cases import least_cases
from sapwood.learn.classic.forks import Cases, Division, Fork, Sorter
from sapwood.learn.sorting.columns import keep_rows, sort_columns
from sapwood.learn.sorting.entries import ROW_MASK, Entries
from sapwood.learn.sorting.regroup import over_lines, regroup
from sapwood.learn.splits import Split
from sapwood.tree.fitted import Tree
from sapwood.tree.thresholds import thresholds_between

# Past this many levels, those that are absent from a node get no (empty) branch there.
MOST_EMPTY_BRANCHES = 100


def grow_c45(
    training: Rows, confidence: float | None, min_samples_leaf: float, threads: int = 1
) -> Tree:
    sorter = Sorter(training)
    root = _Grower(training, sorter, min_samples_leaf, threads).grow()
    root = root and collapse_useless(root)
    if root and confidence is not None:
        root = Pruner(sorter, confidence).prune(root)
    return (
        _fitted(root, sorter, training) if root else assemble(None, training, criterion="entropy")
    )


def c45_splits(
    min_samples_leaf: float, training: Rows, rows: np.ndarray
) -> Iterator[tuple[Split, dict[str, Any]]]:
    """Each column's split of `rows`, with C4.5's own figures."""
    grower = _Grower(training, Sorter(training), min_samples_leaf, 1)
    sorter, keep = grower.sorter, np.isin(np.arange(len(training.data)), rows)
    entries = keep_rows(sort_columns(sorter.columns.T, sorter.labels), keep)[: len(sorter.columns)]
    cases = Cases(rows.astype(np.int32), sorter.everything.weights[rows])
    grower.score(entries, 0, cases, sorter.class_weights(cases))
    enough = least_gain(grower.scores, grower.in_average)
    for feature in np.flatnonzero(~np.isnan(grower.scores[GAIN])).tolist():
        fork = Fork(feature, grower.rule(feature, entries[feature]))
        gain, ratio = (
            max(grower.scores.item(GAIN, feature), 0.0),
            max(grower.scores.item(RATIO, feature), 0.0),
        )
        figures = {"score": ratio, "gain": gain, "eligible": gain >= enough}
        figures["split_information"] = grower.scores.item(SPREAD, feature)
        yield _printed(fork, sorter.divide(fork, cases), sorter, training.data.schema), figures


class _Grower:
    """A node is a range of every column's sorted entries."""

    def __init__(self, training: Rows, sorter: Sorter, min_leaf: float, threads: int) -> None:
        self.sorter, self.threads = sorter, threads
        self.least = least_cases(min_leaf, sorter.everything.weights)
        kinds = [column.kind for column in training.data.schema.columns]
        n_columns, n_rows = sorter.columns.shape
        self.by_level = np.isin(kinds, ("category", "boolean"))
        self.levels = {
            at: _distinct(sorter.columns[at]) for at in range(n_columns) if sorter.is_category[at]
        }
        # Columns that are nearly ids would lift the average gain beyond all others.
        many = 0.3 * sorter.everything.weights.sum()
        ordinary = [len(self.levels.get(at, ())) < many for at in range(n_columns)]
        self.in_average = np.array(ordinary) | (not any(ordinary))
        self.scores, self.weight_of = np.empty((4, n_columns)), np.empty(n_rows)
        # Nodes yet to split: a parent, its division, the branch, and where the parent's range is.
        self.pending: list[tuple[Fork, Division, int, Entries, int]] = []

    def grow(self) -> Fork | None:
        cases, sorter = self.sorter.everything, self.sorter
        classes = sorter.class_weights(cases)
        if not self._splittable(classes[None]):
            return None
        entries = sort_columns(sorter.columns.T, sorter.labels, self.threads)[: len(self.by_level)]
        root = self._split(entries, 0, cases, classes)
        while self.pending:
            parent, division, branch, entries, start = self.pending.pop()
            first = start + division.starts.item(branch)
            if division.has_gaps:
                last, gaps, end = (start + division.starts.item(at) for at in (branch + 1, -2, -1))
                entries = np.concatenate([entries[:, first:last], entries[:, gaps:end]], axis=1)
                entries.sort(axis=1, kind="stable")  # Which merges the two runs.
                first = 0
            if child := self._split(entries, first, division.branch(branch), parent.table[branch]):
                parent.children[branch] = child
        return root

    def _splittable(self, table: Floats) -> list[int]:
        found = np.empty(len(table), np.int32)
        return found[: find_splittable(table, self.least, found)].tolist()

    def score(self, entries: Entries, start: int, cases: Cases, classes: Floats) -> None:
        size, n_classes = len(cases.rows), len(classes)
        self.weight_of.put(cases.rows, cases.weights)

        def work(first: int, last: int) -> None:
            node = entries, start, start + size, first, last, self.by_level, self.weight_of, classes
            scratch = np.empty((3, n_classes)), np.empty(n_classes, np.int32)
            score_columns(*node, self.least, *scratch, self.scores)

        over_lines(work, len(entries), size, self.threads)

    def _split(self, entries: Entries, start: int, cases: Cases, classes: Floats) -> Fork | None:
        """Split one node if that pays, and queue those of its children that could split too."""
        self.score(entries, start, cases, classes)
        feature = choose_column(self.scores, self.in_average)
        if feature < 0:
            return None
        fork = Fork(feature, self.rule(feature, entries[feature, start : start + len(cases.rows)]))
        division = self.sorter.fill(fork, cases)
        if branches := self._splittable(fork.table):
            regroup(entries, start, self.sorter.branch_of, division.starts, self.threads)
            for branch in division.largest_first(branches):
                self.pending.append((fork, division, branch, entries, start))
        return fork

    def rule(self, feature: int, entries: Entries) -> Floats:
        cells = self.sorter.columns[feature]
        if self.sorter.is_category[feature]:
            levels = self.levels[feature]
            few = len(levels) <= MOST_EMPTY_BRANCHES
            return levels if few else _distinct(cells[entries & ROW_MASK])
        if self.by_level[feature]:  # False and true.
            return np.array([0.0, np.inf])
        cut = int(self.scores[CUT, feature])
        below, above = (cells.item(entries.item(at) & ROW_MASK) for at in (cut - 1, cut))
        middle = below / 2 + above / 2
        return np.array([middle if below <= middle < above else below, np.inf])


def _distinct(cells: Floats) -> Floats:
    return np.unique(cells[~np.isnan(cells)])


def _printed(fork: Fork, division: Division, sorter: Sorter, schema: Schema) -> Split:
    """The fork as a rule, with a plain threshold that divides its training rows the same way."""
    width, rule_value = len(fork.rule_value), fork.rule_value
    if not sorter.is_category[fork.feature]:
        cells = sorter.columns[fork.feature, division.rows[: division.starts[2]]]
        below, above = cells[: division.starts[1]], cells[division.starts[1] :]
        if len(below) and len(above):
            gap = below.max(keepdims=True), above.min(keepdims=True)
            rule_value = np.append(thresholds_between(schema.columns[fork.feature], *gap), np.inf)
    return Split(
        feature=fork.feature,
        rule_value=rule_value,
        rule_child=range(width),
        children=[None] * width,
        missing_child=int(division.shares.argmax()),
        saw_missing=division.has_gaps,
    )


def _fitted(root: Fork, sorter: Sorter, training: Rows) -> Tree:
    """Counts follow the printed rules. Weights and probabilities include the fractional rows."""
    splits, tables = {}, {}
    for fork, division in sorter.walk(root, sorter.everything):
        splits[fork] = _printed(fork, division, sorter, training.data.schema)
        tables[splits[fork]] = division.table
    for fork, split in splits.items():
        for branch, child in fork.children.items():
            split.children[branch] = splits[child]
    tree = assemble(splits[root], training, criterion="entropy")
    below_root = [tables[split] for split in level_order(splits[root]) if split]
    return _with_class_weights(tree, np.vstack([below_root[0].sum(axis=0), *below_root]))


def _with_class_weights(tree: Tree, totals: Floats) -> Tree:
    weight = totals.sum(axis=1)
    value = totals / np.where(weight > 0, weight, 1.0)[:, None]
    impurity = 0.0 - (value * np.log2(np.where(value > 0, value, 1.0))).sum(axis=1)
    for empty in np.flatnonzero(weight == 0):
        value[empty] = value[tree.parent[empty]]
    return replace(tree, weight=weight, value=value, impurity=impurity)
