"""A rollout: growing a small tree best first, on histograms. The search runs hundreds of them.

A split is one flag for each bin, set where the bin goes right. That covers thresholds, subsets
and gaps. Its gain is the squared error that it removes. Its net gain is that less a penalty for
selection bias: the more splits a column offers, the more its best one removes from mere noise.

The greedy engine could grow these trees too, but it has no such penalty, and sets up too much for
so many small ones.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import lean_kernel, signed, subroutine, unsigned
from sapwood.learn.lookahead.bins import BinnedColumns
from sapwood.learn.settings import Settings
from sapwood.learn.sorting.levels import ROWS, SUMS, WEIGHT

NODE = np.dtype(
    [
        ("feature", "i8"),
        ("child", "i8"),  # The first of two; 0 at a leaf.
        ("start", "i8"),  # A node's rows are a range of `rows`.
        ("end", "i8"),
        ("max_depth", "i8"),  # How many more levels may grow under it.
        ("root_side", "i8"),  # The child of the root that it lies under.
        ("histogram", "i8"),  # Its place in `histograms`.
        ("net_gain", "f8"),
        ("gain", "f8"),
    ]
)
ANY_COLUMN = -1
# Targets and weights are near 1, so a smaller difference than this is rounding.
TOLERANCE = 1e-9


class Rollout:
    """The working arrays of `roll_out`, which also hold the last tree that it grew.

    `run` takes the kernel's arguments from `row_stats` on. `settings` gives the limits on rows.
    """

    def __init__(
        self,
        bins: BinnedColumns,
        width: int,
        max_leaves: int,
        settings: Settings,
        bias_penalty: float = 0.0,
        accuracy_bonus: float = 0.0,
    ) -> None:
        (n_rows, n_columns), max_bins = bins.codes.shape, int(np.diff(bins.offsets).max())
        self.nodes = np.zeros(2 * max_leaves, NODE)
        self.goes_right = np.zeros((2 * max_leaves, max_bins), np.bool_)
        self.totals = np.ones((2 * max_leaves, width))  # Each node's sums of `row_stats`.
        self.root_gains = np.empty(n_columns)
        self.leaf_of_row = np.empty(n_rows, np.int32)
        fixed: list[Any] = [
            *(bins.codes, bins.offsets * width, bins.is_category),
            *(self.nodes, self.goes_right, self.totals, self.root_gains, self.leaf_of_row),
            np.empty((max_leaves + 1, bins.offsets[-1] * width)),
            np.empty(max_bins + 1, np.intp),
            np.zeros((3, max(max_bins, width))),
            *(min(n_rows + 1, settings.min_split), min(n_rows + 1, settings.min_leaf)),
            *(bias_penalty, accuracy_bonus),
        ]
        self.run: Callable[..., tuple[float, int]] = partial(roll_out, *fixed)


@lean_kernel
def roll_out(
    codes: NDArray[np.uint8],
    offsets: NDArray[np.intp],
    is_category: Flags,
    nodes: np.ndarray,
    goes_right: Flags,
    totals: Floats,
    root_gains: Floats,
    leaf_of_row: Ints,
    histograms: Floats,
    order: NDArray[np.intp],
    scratch: Floats,
    min_split: int,
    min_leaf: int,
    bias_penalty: float,
    accuracy_bonus: float,
    row_stats: Floats,
    columns: NDArray[np.intp],
    rows: Ints,
    max_depth: int,
    max_leaves: int,
    root_column: int,
    min_share: float,
    max_share: float,
) -> tuple[float, int]:
    """Grow a tree on `rows`. Return (its score, the splits under the root's left child).

        score = Σ net gain of the splits + accuracy_bonus × Σ largest |sum| of each leaf

    The second term grows with the weight of the rows that the leaves classify right.

    With ANY_COLUMN as `root_column`, each column's net gain at the root is left in `root_gains`.
    Later calls on the same rows may name the column instead, and reuse the root's histogram.
    The root's cut has a share of the rows from `min_share` to `max_share` before it.

    This is one long function because each level of calls adds seconds to the first compilation.
    """
    width, root = row_stats.shape[1], nodes[0]
    root["start"], root["end"], root["max_depth"], root["histogram"] = 0, len(rows), max_depth, 0
    score, n_left_splits, n_leaves, parent_histogram = 0.0, 0, 1, 0
    smaller = larger = 0
    while True:
        # Find the best split of each new node. The larger one's histogram comes by subtraction.
        for is_larger in range(1 + (n_leaves > 1)):
            at = larger if is_larger else smaller
            node, total, split = nodes[at], totals[at], goes_right[at]
            node["child"], node["net_gain"] = 0, -np.inf
            histogram, node_rows = histograms[node["histogram"]], rows[node["start"] : node["end"]]
            n_rows, weight, squared_error = len(node_rows), 0.0, 0.0
            for row in node_rows:
                leaf_of_row[unsigned(row)] = at
                weight += row_stats[unsigned(row), WEIGHT]
            total[ROWS], total[WEIGHT] = n_rows, weight
            for k in range(SUMS, width):
                summed = squares = 0.0
                for row in node_rows:
                    summed += row_stats[unsigned(row), k]
                    squares += row_stats[unsigned(row), k] ** 2 / row_stats[unsigned(row), WEIGHT]
                total[k] = summed
                squared_error += squares - summed * summed / weight
            if n_leaves == max_leaves or node["max_depth"] == 0:
                continue
            if is_larger:
                _subtract(histograms[parent_histogram], histograms[n_leaves], histogram)
            elif at or root_column == ANY_COLUMN:
                _build_histogram(histogram, codes, offsets, columns, row_stats, node_rows)
            if n_rows < min_split or squared_error <= TOLERANCE:
                continue
            noise = bias_penalty * squared_error / (n_rows - 1)
            low, high = float(min_leaf), float(n_rows - min_leaf)  # Limits on the left rows.
            if at == 0:
                low, high = max(low, min_share * n_rows), min(high, max_share * n_rows)
            for j in columns:
                if at == 0 and root_column != ANY_COLUMN and j != root_column:
                    continue
                bins, to_beat = histogram[offsets[j] : offsets[j + 1]], node["net_gain"] + TOLERANCE
                net_gain, gain = _best_split(
                    bins, is_category[j], total, low, high, noise, to_beat, order, scratch, split
                )
                if at == 0:
                    root_gains[j] = net_gain
                if net_gain > to_beat:
                    node["feature"], node["net_gain"], node["gain"] = j, net_gain, gain

        # Split the best leaf, or finish.
        at, best = 0, -np.inf
        for leaf in range(2 * n_leaves - 1):
            if nodes[leaf]["child"] == 0 and nodes[leaf]["net_gain"] > best + TOLERANCE:
                at, best = leaf, nodes[leaf]["net_gain"]
        if n_leaves == max_leaves or best == -np.inf:
            for leaf in range(2 * n_leaves - 1):
                majority = 0.0
                for k in range(SUMS, width):
                    majority = max(majority, abs(totals[leaf, k]))
                score += accuracy_bonus * majority * (nodes[leaf]["child"] == 0)
            return score, n_left_splits
        node, left = nodes[at], 2 * n_leaves - 1
        start, middle, end = node["start"], node["start"], node["end"]
        for i in range(start, end):
            row = rows[unsigned(i)]
            rows[unsigned(i)], rows[unsigned(middle)] = rows[unsigned(middle)], row
            middle += not goes_right[at, codes[unsigned(row), node["feature"]]]
        node["child"], score, n_leaves = left, score + best, n_leaves + 1
        n_left_splits += at > 0 and node["root_side"] == 0
        for side in range(2):
            child = nodes[left + side]
            child["start"], child["end"] = middle if side else start, end if side else middle
            child["max_depth"] = node["max_depth"] - 1
            child["root_side"] = node["root_side"] if at else side
        smaller = left + (2 * middle > start + end)
        larger, parent_histogram = 2 * left + 1 - smaller, node["histogram"]
        # The larger child takes over its parent's histogram, unless that is the root's.
        nodes[smaller]["histogram"] = n_leaves
        nodes[larger]["histogram"] = parent_histogram if at else 1


@subroutine
def _subtract(parent: Floats, sibling: Floats, histogram: Floats) -> None:
    for i in range(len(histogram)):
        histogram[i] = parent[i] - sibling[i]


@subroutine
def _build_histogram(
    histogram: Floats,
    codes: NDArray[np.uint8],
    offsets: NDArray[np.intp],
    columns: NDArray[np.intp],
    row_stats: Floats,
    rows: Ints,
) -> None:
    width = row_stats.shape[1]
    for i in range(len(histogram)):
        histogram[i] = 0.0
    for row in rows:
        stats, row_codes = row_stats[unsigned(row)], codes[unsigned(row)]
        weight, first_sum = stats[WEIGHT], stats[SUMS]
        for j in columns:
            at = offsets[unsigned(j)] + signed(row_codes[unsigned(j)]) * width
            histogram[unsigned(at + ROWS)] += 1.0
            histogram[unsigned(at + WEIGHT)] += weight
            histogram[unsigned(at + SUMS)] += first_sum
            for k in range(SUMS + 1, width):
                histogram[unsigned(at + k)] += stats[unsigned(k)]


@subroutine
def _best_split(
    bins: Floats,
    is_category: bool,
    total: Floats,
    min_left: float,
    max_left: float,
    noise: float,
    to_beat: float,
    order: NDArray[np.intp],
    scratch: Floats,
    goes_right: Flags,
) -> tuple[float, float]:
    """Return (net gain, gain) of one column's best split. Write it out if it passes `to_beat`.

    With sums s_k and weight w on the left, S_k and W in all, and the share p = w / W:

        gain = Σ_k (s_k - p S_k)² / (w (1 - p))

    So the targets (0, 0 | 1, 1) gain (0 - 1)² / 1 = 1, which is all their squared error.

    Numbers are scanned in order, and again with the gaps first if there are any. Categories are
    sorted along the direction in which the most distinct of them differs from the rest. With many
    classes they are sorted once more, along the direction in which the best cut's sides differ.
    """
    key, left, direction, width, n = scratch[0], scratch[1], scratch[2], len(total), 0
    for at in range(0, len(bins), width):  # List the n bins that hold rows.
        order[unsigned(n)] = at
        n += bins[unsigned(at + ROWS)] > 0
    if n < 2:
        return -np.inf, 0.0
    # The factor is about what the best of the column's splits removes from noise of variance 1.
    penalty = noise * (0.64 * n - 0.28 if is_category else 1.0 + 0.85 * np.log(n - 1.0))
    farthest = -1.0
    for at in order[: n if is_category else 0]:
        share, squares = bins[at + WEIGHT] / total[WEIGHT], 0.0
        for k in range(SUMS, width):
            left[k] = bins[at + k] - share * total[k]
            squares += left[k] ** 2 / max(share * (1 - share), TOLERANCE)
        for k in range(SUMS, width if squares > farthest + TOLERANCE else 0):
            direction[k], farthest = left[k], squares
    has_gaps, best = order[n - 1] == len(bins) - width, -np.inf
    for scan in range(1 + (width > SUMS + 1 and n > 2 if is_category else has_gaps)):
        for i in range(n if is_category or scan else 0):  # An insertion sort.
            at, place, position = order[i], i, -1.0 * (i == n - 1)
            if is_category:
                position = 0.0
                for k in range(SUMS, width):
                    position += bins[at + k] * direction[k]
                position /= bins[at + WEIGHT]
            while place and key[place - 1] > position:
                key[place], order[place] = key[place - 1], order[place - 1]
                place -= 1
            key[place], order[place] = position, at
        for k in range(width):
            left[k] = 0.0
        cut, n_left, weight, first_sum, per_weight = -1, 0.0, 0.0, 0.0, 1 / total[WEIGHT]
        for i in range(n - 1):
            at = order[i]
            n_left += bins[unsigned(at + ROWS)]
            weight += bins[unsigned(at + WEIGHT)]
            first_sum += bins[unsigned(at + SUMS)]
            share = weight * per_weight
            squares = (first_sum - share * total[SUMS]) ** 2
            for k in range(SUMS + 1, width):
                left[unsigned(k)] += bins[unsigned(at + k)]
                squares += (left[unsigned(k)] - share * total[unsigned(k)]) ** 2
            divisor = max(weight * (1 - share), TOLERANCE)
            if squares > (best + TOLERANCE) * divisor and min_left <= n_left <= max_left:
                best, cut, left[SUMS] = squares / divisor, i, first_sum
                for k in range(SUMS, width if is_category else 0):
                    direction[k] = left[k] - share * total[k]
        if cut >= 0 and best - penalty > to_beat:
            for i in range(n):
                goes_right[order[i] // width] = i > cut
    return best - penalty, best
