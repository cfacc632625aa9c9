"""Growing a small tree best first, on histograms. The search runs this hundreds of times.

A rule is one flag a bin, set where the bin goes right. That covers thresholds, subsets and gaps.
Its worth is the squared error that it removes, less a charge for luck: the more rules a column
offers, the more its best one removes from mere noise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import lean_kernel, step, unsigned
from sapwood.learn.lookahead.bins import Bins
from sapwood.learn.sorting.levels import ROWS, SUMS, WEIGHT

NODE = np.dtype(
    [
        ("feature", "i8"),
        ("child", "i8"),  # The first of two; 0 at a leaf.
        ("start", "i8"),  # A node's rows are a range of `rows`.
        ("end", "i8"),
        ("levels", "i8"),  # How many more levels may grow under it.
        ("branch", "i8"),  # The child of the root that it lies under.
        ("histogram", "i8"),
        ("worth", "f8"),
        ("gain", "f8"),  # The worth before the charge.
    ]
)
ANY_COLUMN = -1
# Targets and weights are near 1, so a smaller lead than this is rounding.
TIE = 1e-9


class Roller:
    """Room for up to `size` leaves. `roll` takes `roll_out`'s arguments from `lines` on."""

    def __init__(
        self,
        bins: Bins,
        width: int,
        size: int,
        *,
        min_split: int = 2,
        min_leaf: int = 1,
        caution: float = 0.0,
        bonus: float = 0.0,
    ) -> None:
        (n_rows, n_columns), widest = bins.codes.shape, int(np.diff(bins.offsets).max())
        self.nodes = np.zeros(2 * size, NODE)
        self.goes_right = np.zeros((2 * size, widest), np.bool_)
        self.sums = np.ones((2 * size, width))
        self.ranking = np.empty(n_columns)
        self.leaf_of = np.empty(n_rows, np.int32)
        fixed: list[Any] = [
            *(bins.codes, bins.offsets * width, bins.is_category),
            *(self.nodes, self.goes_right, self.sums),
            np.empty((size + 1, bins.offsets[-1] * width)),
            np.empty(widest + 1, np.intp),
            np.zeros((3, max(widest, width))),
            *(self.ranking, self.leaf_of, min_split, min_leaf, caution, bonus),
        ]
        self.roll: Callable[..., tuple[float, int]] = partial(roll_out, *fixed)


@lean_kernel
def roll_out(
    codes: NDArray[np.uint8],
    offsets: NDArray[np.intp],
    is_category: Flags,
    nodes: np.ndarray,
    goes_right: Flags,
    sums: Floats,
    histograms: Floats,
    order: NDArray[np.intp],
    room: Floats,
    ranking: Floats,
    leaf_of: Ints,
    min_split: int,
    min_leaf: int,
    caution: float,
    bonus: float,
    lines: Floats,
    columns: NDArray[np.intp],
    rows: Ints,
    levels: int,
    size: int,
    first: int,
    low: float,
    high: float,
) -> tuple[float, int]:
    """Grow up to `size` leaves on `rows`. Return (merit, splits under the root's left child).

    The merit is the worth of all rules, plus `bonus` × the weight that the leaves classify right.
    With ANY_COLUMN as `first`, each column's worth at the root is left in `ranking`. Later calls
    on the same rows may name the root's column instead, and reuse the root's histogram. The root's
    cut leaves a share of the rows from `low` to `high` before it.

    This is one long function because each level of calls adds seconds to the first compilation.
    """
    width, root = lines.shape[1], nodes[0]
    root["start"], root["end"], root["levels"], root["histogram"] = 0, len(rows), levels, 0
    total, on_left, n_leaves, whole = 0.0, 0, 1, 0
    small = large = 0
    while True:
        for turn in range(1 + (n_leaves > 1)):  # The newest nodes, the smaller first.
            at = large if turn else small
            node, own, rule = nodes[at], sums[at], goes_right[at]
            node["child"], node["worth"] = 0, -np.inf
            histogram, error = histograms[node["histogram"]], 0.0
            part = rows[node["start"] : node["end"]]
            weight = 0.0
            for row in part:
                leaf_of[unsigned(row)] = at
                weight += lines[unsigned(row), WEIGHT]
            own[ROWS], own[WEIGHT] = len(part), weight
            for k in range(SUMS, width):
                summed = squares = 0.0
                for row in part:
                    summed += lines[unsigned(row), k]
                    squares += lines[unsigned(row), k] ** 2 / lines[unsigned(row), WEIGHT]
                own[k] = summed
                error += squares - summed * summed / weight
            if n_leaves == size or node["levels"] == 0:
                continue
            if turn:
                _subtract(histograms[whole], histograms[n_leaves], histogram)
            elif at or first == ANY_COLUMN:
                _fill(histogram, codes, offsets, columns, lines, part)
            if len(part) < min_split or error <= TIE:
                continue
            noise = caution * error / (len(part) - 1)
            least, most = float(min_leaf), float(len(part) - min_leaf)
            if at == 0:
                least, most = max(least, low * len(part)), min(most, high * len(part))
            for j in columns:
                if at == 0 and first != ANY_COLUMN and j != first:
                    continue
                column, bar = histogram[offsets[j] : offsets[j + 1]], node["worth"] + TIE
                worth, gain = _best_rule(
                    column, is_category[j], own, least, most, noise, bar, order, room, rule
                )
                if at == 0:
                    ranking[j] = worth
                if worth > bar:
                    node["feature"], node["worth"], node["gain"] = j, worth, gain

        at, best = 0, -np.inf
        for leaf in range(2 * n_leaves - 1):
            if nodes[leaf]["child"] == 0 and nodes[leaf]["worth"] > best + TIE:
                at, best = leaf, nodes[leaf]["worth"]
        if n_leaves == size or best == -np.inf:
            for leaf in range(2 * n_leaves - 1):
                right = 0.0
                for k in range(SUMS, width):
                    right = max(right, abs(sums[leaf, k]))
                total += bonus * right * (nodes[leaf]["child"] == 0)
            return total, on_left
        node, child = nodes[at], 2 * n_leaves - 1
        start, middle, end, whole = node["start"], node["start"], node["end"], node["histogram"]
        for i in range(start, end):
            row = rows[unsigned(i)]
            rows[unsigned(i)], rows[unsigned(middle)] = rows[unsigned(middle)], row
            middle += not goes_right[at, codes[unsigned(row), node["feature"]]]
        node["child"], total, n_leaves = child, total + best, n_leaves + 1
        on_left += at > 0 and node["branch"] == 0
        for side in range(2):
            below = nodes[child + side]
            below["start"], below["end"] = middle if side else start, end if side else middle
            below["levels"], below["branch"] = node["levels"] - 1, node["branch"] if at else side
        small = child + (2 * middle > start + end)
        large = 2 * child + 1 - small
        nodes[small]["histogram"], nodes[large]["histogram"] = n_leaves, whole if at else 1


@step
def _subtract(whole: Floats, part: Floats, rest: Floats) -> None:
    for i in range(len(rest)):
        rest[i] = whole[i] - part[i]


@step
def _fill(
    histogram: Floats,
    codes: NDArray[np.uint8],
    offsets: NDArray[np.intp],
    columns: NDArray[np.intp],
    lines: Floats,
    rows: Ints,
) -> None:
    width = lines.shape[1]
    for i in range(len(histogram)):
        histogram[i] = 0.0
    for row in rows:
        line, cells = lines[unsigned(row)], codes[unsigned(row)]
        weight, amount = line[WEIGHT], line[SUMS]
        for j in columns:
            at = offsets[unsigned(j)] + cells[unsigned(j)] * width
            histogram[unsigned(at + ROWS)] += 1.0
            histogram[unsigned(at + WEIGHT)] += weight
            histogram[unsigned(at + SUMS)] += amount
            for k in range(SUMS + 1, width):
                histogram[unsigned(at + k)] += line[unsigned(k)]


@step
def _best_rule(
    column: Floats,
    by_level: bool,
    total: Floats,
    least: float,
    most: float,
    noise: float,
    bar: float,
    order: NDArray[np.intp],
    room: Floats,
    goes_right: Flags,
) -> tuple[float, float]:
    """Return (worth, gain) of the column's best rule. Write it out if its worth passes `bar`."""
    key, left, direction, width, n = room[0], room[1], room[2], len(total), 0
    for at in range(0, len(column), width):
        order[unsigned(n)] = at
        n += column[unsigned(at + ROWS)] > 0
    if n < 2:
        return -np.inf, 0.0
    # About what the best of the column's rules removes from noise of variance 1.
    charge = noise * (0.64 * n - 0.28 if by_level else 1.0 + 0.85 * np.log(n - 1.0))
    oddest = -1.0
    for at in order[: n if by_level else 0]:
        share, squares = column[at + WEIGHT] / total[WEIGHT], 0.0
        for k in range(SUMS, width):
            left[k] = column[at + k] - share * total[k]
            squares += left[k] ** 2 / max(share * (1 - share), TIE)
        for k in range(SUMS, width if squares > oddest + TIE else 0):
            direction[k], oddest = left[k], squares
    has_gaps, best = order[n - 1] == len(column) - width, -np.inf
    for turn in range(1 + (width > SUMS + 1 and n > 2 if by_level else has_gaps)):
        for i in range(n if by_level or turn else 0):
            # Levels go along the gap between the oddest of them and the rest, then along the gap
            # that the best cut opened. On other columns the second turn puts missing cells first.
            at, place, along = order[i], i, -1.0 * (i == n - 1)
            if by_level:
                along = 0.0
                for k in range(SUMS, width):
                    along += column[at + k] * direction[k]
                along /= column[at + WEIGHT]
            while place and key[place - 1] > along:
                key[place], order[place] = key[place - 1], order[place - 1]
                place -= 1
            key[place], order[place] = along, at
        for k in range(width):
            left[k] = 0.0
        cut, rows, weight, amount, scale = -1, 0.0, 0.0, 0.0, 1 / total[WEIGHT]
        for i in range(n - 1):
            at = order[i]
            rows += column[unsigned(at + ROWS)]
            weight += column[unsigned(at + WEIGHT)]
            amount += column[unsigned(at + SUMS)]
            share = weight * scale
            squares = (amount - share * total[SUMS]) ** 2
            for k in range(SUMS + 1, width):
                left[unsigned(k)] += column[unsigned(at + k)]
                squares += (left[unsigned(k)] - share * total[unsigned(k)]) ** 2
            spread = max(weight * (1 - share), TIE)
            if squares > (best + TIE) * spread and least <= rows <= most:
                best, cut, left[SUMS] = squares / spread, i, amount
                for k in range(SUMS, width if by_level else 0):
                    direction[k] = left[k] - share * total[k]
        if cut >= 0 and best - charge > bar:
            for i in range(n):
                goes_right[order[i] // width] = i > cut
    return best - charge, best
