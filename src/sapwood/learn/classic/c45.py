"""C4.5 (Quinlan 1993, release 8), with the tolerances and tie rules of Weka's J48."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble, breadth_first
from sapwood.learn.classic.c45_nodes import Partition, Partitioner, SplitNode, WeightedRows
from sapwood.learn.classic.c45_prune import ErrorPruner, collapse
from sapwood.learn.classic.c45_scan import (
    CUT,
    GAIN,
    choose_column,
    find_splittable,
    required_gain,
    score_columns,
)
from sapwood.learn.settings import Settings
from sapwood.learn.sorting.columns import (
    for_column_blocks,
    keep_rows,
    partition_columns,
    sort_columns,
)
from sapwood.learn.sorting.entries import ROW_MASK, Entries
from sapwood.learn.splits import Split, build_split
from sapwood.results.gains import ScoredSplit
from sapwood.tree.fitted import Tree

# Past this many levels, those that are absent from a node get no (empty) branch there.
_MAX_EMPTY_BRANCHES = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class C45Settings(Settings):
    """Of the common limits C4.5 has only `min_leaf`, which counts weighted cases."""

    confidence: float | None  # None: do not prune.


def grow_c45(training: Rows, settings: C45Settings, threads: int = 1) -> Tree:
    partitioner = Partitioner(training)
    root = _C45Grower(partitioner, settings, threads).grow()
    root = root and collapse(root)
    if root and settings.confidence is not None:
        root = ErrorPruner(partitioner, settings.confidence).prune(root)
    if root is None:
        return assemble(None, training, criterion="entropy")
    return _as_tree(root, partitioner, training)


def c45_splits(
    training: Rows, rows: Indices, settings: C45Settings
) -> Iterator[tuple[Split, ScoredSplit]]:
    """Each column's split of `rows`, as C4.5 scores it."""
    partitioner = Partitioner(training)
    grower = _C45Grower(partitioner, settings, threads=1)
    entries = sort_columns(partitioner.columns.T, partitioner.labels)
    entries = keep_rows(entries, np.isin(np.arange(len(training)), rows))[: len(grower.by_level)]
    cases = WeightedRows(rows.astype(np.int32), partitioner.all_rows.weights[rows])
    grower.score(entries, 0, cases, partitioner.class_weights(cases))
    required = required_gain(grower.scores, grower.in_average)
    for feature in np.flatnonzero(~np.isnan(grower.scores[GAIN])).tolist():
        node = grower.split_node(feature, entries[feature])
        gain, split_information, gain_ratio, _ = grower.scores[:, feature].tolist()
        scored = ScoredSplit(
            column=partitioner.schema.columns[feature].name,
            criterion=settings.criterion,
            score=max(gain_ratio, 0.0),
            gain=max(gain, 0.0),
            split_information=split_information,
            eligible=max(gain, 0.0) >= required,
        )
        yield _as_split(node, partitioner.partition(node, cases), partitioner), scored


class _C45Grower:
    """Grows depth first. A node is a range of every column's sorted entries.

    A row with a gap is copied into every child, which no other growth loop allows for.
    """

    def __init__(self, partitioner: Partitioner, settings: C45Settings, threads: int) -> None:
        self.partitioner, self.threads = partitioner, threads
        self.min_leaf = float(settings.min_leaf)
        n_columns, n_rows = partitioner.columns.shape
        kinds = [column.kind for column in partitioner.schema.columns]
        self.by_level = np.isin(kinds, ("category", "boolean"))
        categories = np.flatnonzero(partitioner.is_category).tolist()
        self.levels = {feature: _distinct(partitioner.columns[feature]) for feature in categories}
        # Columns that are nearly ids are left out of the average gain, which they would inflate.
        too_many = 0.3 * partitioner.all_rows.weights.sum()
        ordinary = [len(self.levels.get(feature, ())) < too_many for feature in range(n_columns)]
        self.in_average = np.array(ordinary) | (not any(ordinary))
        # Of the node that was scored last. The weights are by row.
        self.scores, self.weights = np.empty((4, n_columns)), np.empty(n_rows)
        # Branches yet to split: (parent, its partition, branch, its entries, their start).
        self.pending: list[tuple[SplitNode, Partition, int, Entries, int]] = []

    def grow(self) -> SplitNode | None:
        partitioner, cases = self.partitioner, self.partitioner.all_rows
        class_weights = partitioner.class_weights(cases)
        if not self._splittable(class_weights[None]):
            return None
        entries = sort_columns(partitioner.columns.T, partitioner.labels, self.threads)
        root = self._split(entries[: len(self.by_level)], 0, cases, class_weights)
        while self.pending:
            parent, partition, branch, entries, offset = self.pending.pop()
            start = offset + partition.starts.item(branch)
            if partition.has_gaps:
                stop, gaps, end = (offset + partition.starts[[branch + 1, -2, -1]]).tolist()
                entries = np.concatenate([entries[:, start:stop], entries[:, gaps:end]], axis=1)
                entries.sort(axis=1, kind="stable")  # This merges the two sorted runs.
                start = 0
            cases = partition.in_branch(branch)
            if child := self._split(entries, start, cases, parent.class_weights[branch]):
                parent.children[branch] = child
        return root

    def score(
        self, entries: Entries, start: int, cases: WeightedRows, class_weights: Floats
    ) -> None:
        """Set `scores` to each column's best split of one node."""
        n_rows, n_classes = len(cases.rows), len(class_weights)
        self.weights.put(cases.rows, cases.weights)

        def score_some(first: int, last: int) -> None:
            columns = entries, start, start + n_rows, first, last, self.by_level
            buffers = np.empty((3, n_classes)), np.empty(n_classes, np.int32), self.scores
            score_columns(*columns, self.weights, class_weights, self.min_leaf, *buffers)

        for_column_blocks(score_some, len(entries), n_rows, self.threads)

    def split_node(self, feature: int, entries: Entries) -> SplitNode:
        """The split that `score` found for a column, given that column's entries at the node."""
        cells = self.partitioner.columns[feature]
        if self.partitioner.is_category[feature]:
            levels = self.levels[feature]
            few = len(levels) <= _MAX_EMPTY_BRANCHES
            return SplitNode(feature, levels if few else _distinct(cells[entries & ROW_MASK]))
        if self.by_level[feature]:  # False and true.
            return SplitNode(feature, np.array([0.0, np.inf]))
        # J48 prunes with the midpoint. The printed threshold is chosen once pruning is over.
        cut = int(self.scores[CUT, feature])
        below, above = (cells.item(entries.item(at) & ROW_MASK) for at in (cut - 1, cut))
        middle = below / 2 + above / 2
        return SplitNode(feature, np.array([middle if below <= middle < above else below, np.inf]))

    def _split(
        self, entries: Entries, start: int, cases: WeightedRows, class_weights: Floats
    ) -> SplitNode | None:
        """Split one node if that pays, and queue those of its branches that could split too."""
        self.score(entries, start, cases, class_weights)
        feature = choose_column(self.scores, self.in_average)
        if feature < 0:
            return None
        node = self.split_node(feature, entries[feature, start : start + len(cases.rows)])
        partition = self.partitioner.assign(node, cases)
        if branches := self._splittable(node.class_weights):
            branch_of = self.partitioner.branch_of
            partition_columns(entries, start, branch_of, partition.starts, self.threads)
            for branch in partition.largest_first(branches):
                self.pending.append((node, partition, branch, entries, start))
        return node

    def _splittable(self, class_weights: Floats) -> list[int]:
        found = np.empty(len(class_weights), np.int32)
        return found[: find_splittable(class_weights, self.min_leaf, found)].tolist()


def _distinct(cells: Floats) -> Floats:
    return np.unique(cells[~np.isnan(cells)])


def _as_split(node: SplitNode, partition: Partition, partitioner: Partitioner) -> Split:
    """The rule that divides the node's rows as `partition` does. Gaps take the heaviest branch."""
    values, shares = node.rule_value, partition.shares
    if not partitioner.is_category[node.feature]:
        # Neither side is empty: both had rows when the cut was made, and raising only adds more.
        cut, end = partition.starts[1:3].tolist()
        cells = partitioner.columns[node.feature, partition.rows[:end]]
        values = np.array([cells[:cut].max(), cells[cut:].min()])
    child, missing = np.arange(len(values)), int(shares.argmax()) if partition.has_gaps else None
    schema = partitioner.schema
    return build_split(schema, node.feature, values, child, shares, missing_child=missing)


def _as_tree(root: SplitNode, partitioner: Partitioner, training: Rows) -> Tree:
    """Counts follow the printed rules. Weights and probabilities include the fractional rows."""
    splits, class_weights = {}, {}
    for node, partition in partitioner.walk(root, partitioner.all_rows):
        splits[node] = _as_split(node, partition, partitioner)
        class_weights[splits[node]] = partition.class_weights
    for node, split in splits.items():
        for branch, child in node.children.items():
            split.children[branch] = splits[child]
    tree = assemble(splits[root], training, criterion="entropy")
    below_root = [class_weights[split] for split in breadth_first(splits[root]) if split]
    totals = np.vstack([below_root[0].sum(axis=0), *below_root])
    weight = totals.sum(axis=1)
    value = totals / np.where(weight > 0, weight, 1.0)[:, None]
    impurity = 0.0 - (value * np.log2(np.where(value > 0, value, 1.0))).sum(axis=1)
    for empty in np.flatnonzero(weight == 0):
        value[empty] = value[tree.parent[empty]]
    return replace(tree, weight=weight, value=value, impurity=impurity)
