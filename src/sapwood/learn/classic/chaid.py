"""CHAID (Kass 1980): merge each predictor's categories, and split on the most significant."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.threads import thread_map
from sapwood.data.rows import Rows
from sapwood.data.schema import Column
from sapwood.learn.assemble import assemble
from sapwood.learn.classic.cases import case_weights, least_cases
from sapwood.learn.classic.kass import (
    MEAN,
    SQUARES,
    WEIGHT,
    association,
    log_bonferroni,
    merge_categories,
    tabulate,
)
from sapwood.learn.splits import Split
from sapwood.tree.fitted import Tree
from sapwood.tree.thresholds import thresholds_between

N_BINS = 10
# Merging compares all pairs at each step. More categories than this are first pooled.
MOST_CATEGORIES = 400
_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True, slots=True, kw_only=True)
class ChaidSettings:
    alpha_merge: float
    alpha_split: float
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    threads: int = 1


@dataclass(frozen=True, slots=True)
class Predictor:
    """A column as categories. The last one, number `len(lowest)`, is for gaps."""

    category: Ints
    ordered: bool
    # The least and greatest encoded value in each category.
    lowest: Floats
    highest: Floats


@dataclass(frozen=True, slots=True)
class _Node:
    rows: Ints
    y: Floats
    weights: Floats


@dataclass(frozen=True, slots=True)
class Grouping:
    """One predictor's merged categories at a node."""

    feature: int
    present: Ints  # The categories that hold rows, ascending.
    child: Ints  # The group of each.
    weight: Floats  # Of each group.
    statistic: float
    log_p: float  # Adjusted, and not yet capped at log 1.


def grow_chaid(training: Rows, settings: ChaidSettings) -> Tree:
    grower = _Grower(training, settings)
    holder: list[Split | None] = [None]
    pending = [(holder, 0, np.arange(len(training.data), dtype=np.int32), 0)]
    while pending:
        siblings, place, rows, depth = pending.pop()
        best = None if depth == settings.max_depth else grower.best_grouping(rows)
        if best is not None:
            split = siblings[place] = grower.split_of(best)
            for child, part in enumerate(grower.divide(rows, best)):
                pending.append((split.children, child, part, depth + 1))
    return assemble(holder[0], training, test_name="F" if grower.numeric else "chi-square")


def chaid_splits(
    settings: ChaidSettings, training: Rows, rows: np.ndarray
) -> Iterator[tuple[Split, dict[str, Any]]]:
    """Each predictor's merged categories on `rows`, with the test's result."""
    grower = _Grower(training, settings)
    for grouping in grower.groupings(rows.astype(np.int32)):
        split = grower.split_of(grouping)
        yield split, {"score": split.statistic, "log_p": split.log_p}


class _Grower:
    def __init__(self, training: Rows, settings: ChaidSettings) -> None:
        self.settings, self.schema = settings, training.data.schema
        self.weights, self.y = case_weights(training), training.target.values.astype(np.float64)
        self.numeric = training.target.classes is None
        self.width = 1 + (training.target.n_classes or 2)
        self.least_split = least_cases(settings.min_samples_split, self.weights)
        self.least_leaf = least_cases(settings.min_samples_leaf, self.weights)
        self.predictors = thread_map(
            lambda at: categorize(
                self.schema.columns[at], training.data.values[:, at], self.weights
            ),
            range(len(self.schema.columns)),
            settings.threads,
        )

    def groupings(self, rows: Ints) -> list[Grouping]:
        """The merged categories of each predictor that can split `rows`."""
        y, weights = self.y[rows], self.weights[rows]
        low, high = y.min(), y.max()
        if low == high or weights.sum() < max(self.least_split, 2 * self.least_leaf) * (1 - 1e-12):
            return []
        node = _Node(rows, (y - low) / (high - low) if self.numeric else y, weights)
        threads = self.settings.threads if len(rows) >= _ROWS_FOR_THREADS else 1
        found = thread_map(partial(self._group, node), range(len(self.predictors)), threads)
        return [grouping for grouping in found if grouping is not None]

    def best_grouping(self, rows: Ints) -> Grouping | None:
        """The least adjusted p, if it is significant. Of equals: fewest groups, first column."""
        groupings = [grouping for grouping in self.groupings(rows) if grouping.statistic > 1e-12]
        if not groupings or self.settings.alpha_split == 0:
            return None
        least = min(grouping.log_p for grouping in groupings)
        if min(least, 0.0) > math.log(self.settings.alpha_split):
            return None
        equals = (one for one in groupings if one.log_p <= least + 1e-10 * (1 + abs(least)))
        return min(equals, key=lambda grouping: len(grouping.weight))

    def _group(self, node: _Node, feature: int) -> Grouping | None:
        predictor = self.predictors[feature]
        gap = len(predictor.lowest)
        table = np.zeros((gap + 1, self.width))
        tabulate(predictor.category, node.rows, node.y, node.weights, self.numeric, table)
        present = np.flatnonzero(table[:, WEIGHT]).astype(np.int32)
        if len(present) < 2:
            return None
        n_ordered = len(present) - int(present[-1] == gap) if predictor.ordered else 0
        table, pool = table[present], np.arange(len(present))
        if len(present) > MOST_CATEGORIES and not predictor.ordered:
            table, pool = _pooled(table, self.numeric)
        alpha = self.settings.alpha_merge
        leader = merge_categories(table, self.numeric, n_ordered, alpha, self.least_leaf)
        leaders = np.flatnonzero(leader == np.arange(len(leader))).astype(np.int32)
        if len(leaders) < 2:
            return None
        statistic, log_p = association(table, leaders, self.numeric)
        log_p += log_bonferroni(len(present), len(leaders), n_ordered)
        child = np.searchsorted(leaders, leader[pool]).astype(np.int32)
        return Grouping(feature, present, child, table[leaders, WEIGHT], statistic, log_p)

    def divide(self, rows: Ints, grouping: Grouping) -> list[Ints]:
        predictor = self.predictors[grouping.feature]
        child_of = np.zeros(len(predictor.lowest) + 1, np.int16)
        child_of[grouping.present] = grouping.child
        child = child_of[predictor.category[rows]]
        return np.split(rows[np.argsort(child, kind="stable")], np.bincount(child).cumsum()[:-1])

    def split_of(self, grouping: Grouping) -> Split:
        predictor = self.predictors[grouping.feature]
        known = grouping.present < len(predictor.lowest)
        present, child = grouping.present[known], grouping.child[known]
        values = predictor.lowest[present]
        if predictor.ordered:
            ends = np.flatnonzero(np.diff(child))
            below = predictor.highest[present[ends]]
            cuts = thresholds_between(
                self.schema.columns[grouping.feature], below, values[ends + 1]
            )
            values, child = np.append(cuts, np.inf), np.arange(len(ends) + 1, dtype=np.int32)
        return Split(
            feature=grouping.feature,
            rule_value=values,
            rule_child=child,
            children=[None] * len(grouping.weight),
            missing_child=int(grouping.weight.argmax() if known[-1] else grouping.child[-1]),
            saw_missing=not known[-1],
            statistic=grouping.statistic,
            log_p=min(grouping.log_p, 0.0),
        )


def categorize(column: Column, cells: Floats, weights: Floats) -> Predictor:
    """Keep categories as they are, and cut anything else at the gaps nearest its quantiles."""
    if column.kind == "category":
        levels = np.arange(len(column.levels), dtype=np.float64)
        return Predictor(np.fmin(cells, len(levels)).astype(np.int32), False, levels, levels)
    known = ~np.isnan(cells)
    distinct, rank = np.unique(cells[known], return_inverse=True)
    n_bins = MOST_CATEGORIES if column.kind == "ordered" else N_BINS
    ends = np.arange(len(distinct))
    if len(distinct) > n_bins:
        ends = _quantile_ends(np.bincount(rank, weights[known]), n_bins)
    sizes = np.diff(ends, prepend=-1)
    category = np.full(len(cells), len(ends), np.int32)
    category[known] = np.repeat(np.arange(len(ends)), sizes)[rank]
    return Predictor(category, True, distinct[ends - sizes + 1], distinct[ends])


def _quantile_ends(weights: np.ndarray, n_bins: int) -> np.ndarray:
    """The last item of each of at most `n_bins` runs of about equal weight."""
    reached = weights.cumsum()
    wanted = reached[-1] * np.arange(1, n_bins) / n_bins
    nearest = np.searchsorted((reached[:-2] + reached[1:-1]) / 2, wanted * (1 - 1e-12))
    return np.append(np.unique(nearest), len(weights) - 1)


def _pooled(table: Floats, numeric: bool) -> tuple[Floats, np.ndarray]:
    """Line the categories up by their targets, and pool neighbours: (table, pool of each)."""
    weight = table[:, WEIGHT]
    if numeric:
        key = table[:, MEAN]
    else:  # By commonest class, and then by its share.
        key = table[:, 1:].argmax(axis=1) + table[:, 1:].max(axis=1) / weight / 2
    order = np.argsort(key, kind="stable")
    # Half of the cuts even out the weights. The others part the most different neighbours.
    steps = np.argsort(-np.diff(key[order]), kind="stable")[: MOST_CATEGORIES // 2]
    ends = np.union1d(_quantile_ends(weight[order], MOST_CATEGORIES // 2), steps)
    pool = np.empty(len(table), np.intp)
    pool[order] = np.searchsorted(ends, np.arange(len(table)))
    pooled: np.ndarray = np.column_stack([np.bincount(pool, entry) for entry in table.T])
    if numeric:
        pooled[:, MEAN] = np.bincount(pool, weight * key) / pooled[:, WEIGHT]
        pooled[:, SQUARES] += np.bincount(pool, weight * (key - pooled[pool, MEAN]) ** 2)
    return pooled, pool
