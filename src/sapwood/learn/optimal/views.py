"""Columns as the search sees them.

A view gives each row a code, and is split either at a code or into any two sets of codes.
A numeric column with gaps has two views, with the gaps last and first. A column of three or
more categories has a SUBSETS view, and a GUIDE that orders them by the target. The guide adds no
split, but finds good ones early.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.data.rows import Rows

ORDERED, SUBSETS, GUIDE = range(3)

# Histograms hold at most about this many sums. Past it, neighbouring values share a code.
MOST_SUMS = 1 << 25


@dataclass(frozen=True, slots=True)
class Views:
    ranks: Ints  # (columns, rows): each cell's place in `distinct`.
    distinct: list[Floats]  # Each column's values, ascending, then NaN if it has gaps.
    column: list[int]
    role: NDArray[np.int8]
    code_of_rank: list[Ints]
    n_codes: Ints
    codes: Ints  # (views, rows)
    order: Ints  # (views, rows): the rows, by ascending code.
    coarse: bool  # Whether some thresholds were given up for memory.


def views_of(training: Rows) -> Views:
    ranks, distinct, orders = _rank(training.data.values)
    is_category = training.data.schema.is_category
    most_codes = _most_codes([len(values) for values in distinct], training.target.n_classes + 3)
    found: list[tuple[int, int, Ints, bool]] = []  # Column, role, codes, and if in rank order.
    coarse = False
    for column, values in enumerate(distinct):
        codes = np.arange(len(values), dtype=np.int32)
        if len(values) <= 2:
            # A constant column is of no use, but the kernels need one view.
            if len(values) == 2 or column == 0:
                found.append((column, ORDERED, codes, True))
        elif is_category[column]:
            found.append((column, SUBSETS, codes, True))
            found.append((column, GUIDE, _by_target(ranks[column], training), False))
        else:
            has_gaps = bool(np.isnan(values[-1]))
            if len(values) > most_codes:
                codes, coarse = codes // np.int32(-(-len(values) // most_codes)), True
                codes[-1] = codes[-2] + has_gaps
            found.append((column, ORDERED, codes, True))
            if has_gaps:
                found.append((column, ORDERED, np.append(codes[:-1] + 1, np.int32(0)), False))
    columns, roles, code_of_rank, in_order = map(list, zip(*found, strict=True))
    row_codes, order = np.empty((len(found), ranks.shape[1]), np.int32), orders[columns]
    for view, column in enumerate(columns):
        code_of_rank[view].take(ranks[column], out=row_codes[view], mode="clip")
        if not in_order[view]:
            order[view] = order[view][np.argsort(row_codes[view][order[view]], kind="stable")]
    n_codes, role = row_codes.max(axis=1) + 1, np.array(roles, np.int8)
    return Views(ranks, distinct, columns, role, code_of_rank, n_codes, row_codes, order, coarse)


def _rank(values: Floats) -> tuple[Ints, list[Floats], Ints]:
    ranks, orders = np.empty((2, *values.shape[::-1]), np.int32)
    distinct, is_new = [], np.ones(len(values), np.bool_)
    for column, cells in enumerate(values.T):
        orders[column] = order = cells.argsort()
        ascending = cells[order]
        is_new[1:] = (ascending[1:] != ascending[:-1]) & ~np.isnan(ascending[:-1])
        ranks[column][order] = is_new.cumsum() - 1
        distinct.append(ascending[is_new])
    return ranks, distinct, orders


def _most_codes(sizes: list[int], width: int) -> int:
    most = max(sizes)
    while most > 16 and sum(min(size, most) for size in sizes) * width > MOST_SUMS:
        most //= 2
    return most


def _by_target(ranks: Ints, training: Rows) -> Ints:
    """Order categories by their mean target, or along the main axis of their class shares."""
    y, n_classes, weights = training.target.values, training.target.n_classes, training.weights
    sizes = np.bincount(ranks, weights)
    if n_classes <= 2:
        key = np.bincount(ranks, y if weights is None else y * weights) / sizes
    else:
        cells = ranks.astype(np.intp) * n_classes + y
        totals = np.bincount(cells, weights, len(sizes) * n_classes).reshape(-1, n_classes)
        shares = totals / sizes[:, None] - totals.sum(axis=0) / sizes.sum()
        axis = np.linalg.eigh((shares.T * sizes) @ shares)[1][:, -1]
        # An eigenvector's sign and last digits depend on the machine.
        key = np.round(shares @ axis, 9)
        key *= np.sign(key[np.abs(key).argmax()])
    return key.argsort(kind="stable").argsort().astype(np.int32)
