"""The table as the look-ahead search reads it: a byte a cell, and a line of sums a row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.data.rows import Rows
from sapwood.data.schema import Encoded
from sapwood.learn.greedy.growth import Grown

MOST_LEVELS = 255
_MOST_HINTS = 32


class Bins(NamedTuple):
    codes: NDArray[np.uint8]  # By row and column. A column's last bin holds its missing cells.
    offsets: NDArray[np.intp]  # Where each column's bins begin in a histogram.
    is_category: Flags


class Hints(NamedTuple):
    """Thresholds that must stay available, however coarse the bins are."""

    feature: Ints
    threshold: Floats


def hints_of(grown: Grown) -> Hints:
    """The first rule value of each of a greedy tree's strongest splits."""
    nodes = np.argsort(-grown.alphas, kind="stable")[: min(_MOST_HINTS, grown.tree.n_nodes // 2)]
    return Hints(grown.tree.feature[nodes], grown.tree.rule_value[grown.tree.rule_start[nodes]])


def bin_columns(data: Encoded, n_bins: int, hints: Hints) -> Bins:
    """Give each value a bin of its own, or else make `n_bins` of about equal counts."""
    is_category, sizes = data.schema.is_category, [0]
    codes = np.empty(data.shape, np.uint8)
    for j, by_level in enumerate(is_category):
        cells = data.values[:, j]
        present = np.sort(cells)
        present = present[: present.searchsorted(np.nan)]
        edges = _distinct(present)
        if by_level and len(edges) > MOST_LEVELS:
            edges = edges[-1:]  # Levels cannot be merged blindly, so greedy trees alone use these.
        elif not by_level and len(edges) > n_bins:
            edges = present[np.arange(1, n_bins + 1) * len(present) // n_bins - 1]
            edges = _distinct(np.sort(np.append(edges, hints.threshold[hints.feature == j])))
        codes[:, j] = edges.searchsorted(cells)
        sizes.append(len(edges) + 1)
    return Bins(codes, np.cumsum(sizes), is_category)


def _distinct(ascending: Floats) -> Floats:
    first = np.ones(len(ascending), np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
    return ascending[first]


def lines_of(training: Rows) -> Floats:
    """What each row adds to a histogram: 1, its weight, then weight × each part of its target.

    Two classes are ∓½, so that a sum's size is a majority's lead. Weights and numbers are brought
    near 1, so that their units change nothing.
    """
    y, n_classes = training.target.values, training.target.n_classes
    weight = np.ones(len(y)) if training.weights is None else training.weights
    weight = np.maximum(weight / weight.max(), 1e-6)  # A lighter row would be lost in rounding.
    if n_classes > 2:
        parts = y[:, None] == np.arange(n_classes)
    elif n_classes:
        parts = y[:, None] - 0.5
    else:
        parts = y[:, None] - y.mean()
        parts /= parts.std() or 1
    return np.column_stack([np.ones(len(y)), weight, weight[:, None] * parts])
