"""The table as the look-ahead search reads it: a bin for each cell, and statistics for each row.

These bins are quantiles, which one sort of the values finds. The optimal search needs every
threshold and the order of the rows, so it ranks its columns in its own, slower way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.data.rows import Rows
from sapwood.data.schema import Encoded
from sapwood.learn.pruning import GrownTree
from sapwood.learn.weights import relative_weights

MAX_LEVELS = 255
_MAX_HINTS = 32
_LIGHTEST = 1e-6  # A lighter row would be lost in rounding.


class BinnedColumns(NamedTuple):
    codes: NDArray[np.uint8]  # By row and column. A column's last bin holds its missing cells.
    offsets: NDArray[np.intp]  # Where each column's bins begin in a histogram.
    is_category: Flags


class GreedyThresholds(NamedTuple):
    """Thresholds that must stay available, however coarse the bins are."""

    feature: Ints
    threshold: Floats


def greedy_thresholds(grown: GrownTree) -> GreedyThresholds:
    """The first rule value of each of a greedy tree's strongest splits."""
    nodes = np.argsort(-grown.alphas, kind="stable")[: min(_MAX_HINTS, grown.tree.n_nodes // 2)]
    return GreedyThresholds(
        grown.tree.feature[nodes], grown.tree.rule_value[grown.tree.rule_start[nodes]]
    )


def bin_columns(data: Encoded, n_bins: int, hints: GreedyThresholds) -> BinnedColumns:
    """Give each value a bin of its own, or else make `n_bins` of about equal counts."""
    codes, sizes = np.empty(data.shape, np.uint8), [0]
    for column, is_category in enumerate(data.schema.is_category):
        cells = data.values[:, column]
        present = np.sort(cells)
        present = present[: present.searchsorted(np.nan)]
        edges = _distinct(present)
        if is_category and len(edges) > MAX_LEVELS:
            edges = edges[-1:]  # Levels cannot be merged blindly, so greedy trees alone use these.
        elif not is_category and len(edges) > n_bins:
            edges = present[np.arange(1, n_bins + 1) * len(present) // n_bins - 1]
            edges = _distinct(np.sort(np.append(edges, hints.threshold[hints.feature == column])))
        codes[:, column] = edges.searchsorted(cells)
        sizes.append(len(edges) + 1)
    return BinnedColumns(codes, np.cumsum(sizes), data.schema.is_category)


def _distinct(ascending: Floats) -> Floats:
    """`np.unique` without its sort."""
    is_new = np.ones(len(ascending), np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=is_new[1:])
    return ascending[is_new]


def row_stats_of(training: Rows) -> Floats:
    """What each row adds to a histogram: 1, its weight, then weight × each output of its target.

    Many classes have an indicator each. Two have one output of ∓½, so that the size of a sum is
    half the majority's lead. A number is standardised, so that its unit changes nothing.
    """
    y, n_classes = training.target.values, training.target.n_classes
    weight = np.maximum(relative_weights(training), _LIGHTEST)
    if n_classes > 2:
        outputs = y[:, None] == np.arange(n_classes)
    elif n_classes:
        outputs = y[:, None] - 0.5
    else:
        outputs = y[:, None] - y.mean()
        outputs /= outputs.std() or 1
    return np.column_stack([np.ones(len(y)), weight, weight[:, None] * outputs])
