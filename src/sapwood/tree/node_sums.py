"""Summing rows into the nodes that they pass through."""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.instructions import prefetch
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.tree.fitted import DEVIATION, HIGHEST, LOWEST, MEAN

_UNWEIGHTED = np.empty(0)


def class_totals(
    parent: Ints, leaves: Ints, labels: Ints, n_classes: int, weights: Floats | None = None
) -> Floats:
    """The weight of each class in each node, given each row's leaf."""
    cell = leaves.astype(np.intp) * n_classes + labels
    totals = np.bincount(cell, weights, len(parent) * n_classes).astype(np.float64, copy=False)
    return summed_upward(parent, totals.reshape(-1, n_classes))


def summed_upward(parent: Ints, totals: Floats) -> Floats:
    """Add each node's row of `totals` to its ancestors' rows, in place."""
    _add_to_parents(parent, totals)
    return totals


@lean_kernel
def _add_to_parents(parent: Ints, totals: Floats) -> None:
    for node in range(len(parent) - 1, 0, -1):
        for k in range(totals.shape[1]):
            totals[parent[node], k] += totals[node, k]


def node_moments(
    parent: Ints, leaves: Ints, y: Floats, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each node's weight, and its MEAN, DEVIATION, LOWEST and HIGHEST (0 where it has no rows)."""
    weight, moments = np.zeros(len(parent)), np.zeros((len(parent), 4))
    # Where an offset dwarfs the spread, taking it off is exact and saves the digits of the means.
    offset = y[0] if len(y) and y.max() - y.min() < abs(y[0]) / 2 else 0.0
    weights = _UNWEIGHTED if weights is None else weights
    _gather_moments(parent, leaves, y - offset, weights, weight, moments)
    if offset:
        moments[:, [MEAN, LOWEST, HIGHEST]] += offset * (weight[:, None] > 0)
    return weight, moments


@lean_kernel
def _gather_moments(
    parent: Ints, leaves: Ints, y: Floats, weights: Floats, weight: Floats, moments: Floats
) -> None:
    for row in range(len(y)):
        w = weights[row] if len(weights) else 1.0
        upcoming = leaves[unsigned(min(row + 16, len(y) - 1))]
        prefetch(weight, upcoming)
        prefetch(moments, 4 * upcoming)
        _merge(weight, moments, unsigned(leaves[row]), w, (y[row], 0.0, y[row], y[row]))
    for later in range(len(parent) - 1, -1, -1):
        node = unsigned(later)
        if weight[node] > 0:
            pooled = moments[node]
            if later > 0:
                part = pooled[MEAN], pooled[DEVIATION], pooled[LOWEST], pooled[HIGHEST]
                _merge(weight, moments, unsigned(parent[node]), weight[node], part)
            pooled[DEVIATION] = np.sqrt(pooled[DEVIATION] / weight[node])


@inline
def _merge(
    weight: Floats, moments: Floats, node: int, w: float, part: tuple[float, float, float, float]
) -> None:
    """Pool by differences of means, so that a constant has a deviation of exactly 0.

    DEVIATION holds the sum of squares until the node is complete.
    """
    mean, squares, lowest, highest = part
    pooled, before = moments[node], weight[node]
    weight[node] += w
    if before == 0:
        pooled[MEAN], pooled[DEVIATION], pooled[LOWEST], pooled[HIGHEST] = part
        return
    difference, share = mean - pooled[MEAN], w / weight[node]
    pooled[MEAN] += difference * share
    pooled[DEVIATION] += squares + difference * difference * before * share
    pooled[LOWEST], pooled[HIGHEST] = min(pooled[LOWEST], lowest), max(pooled[HIGHEST], highest)
