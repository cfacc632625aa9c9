"""The features that the search splits on. Each codes one column's values as small integers.

- A numeric column gives an ORDERED feature, which is cut at a code. With gaps it gives two: one
  with the gaps last, and one with them first.
- A column of three or more categories gives a CATEGORICAL feature, which is split into any two
  sets of codes, and a TARGET_ORDERED one, which is cut like a number. The second adds no split
  that the first lacks, but finds good ones early.

A node's rows are passed around as `sorted_rows`: for each feature, the rows by ascending code.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.data.rows import Rows

ORDERED, CATEGORICAL, TARGET_ORDERED = range(3)

# Histograms hold at most about this many sums. Past it, neighbouring values share a code.
MAX_SUMS = 1 << 25


@dataclass(frozen=True, slots=True)
class Features:
    ranks: Ints  # (columns, rows): each cell's place in `distinct`.
    distinct: list[Floats]  # Each column's values, ascending, then NaN if it has gaps.
    column: list[int]  # This field and those below have an entry for each feature.
    kind: NDArray[np.int8]
    code_of_rank: list[Ints]
    n_codes: Ints
    codes: Ints  # (features, rows)
    sorted_rows: Ints  # (features, rows)
    pooled: bool  # Whether some values share a code to save memory, which forfeits the proof.


def features_of(training: Rows) -> Features:
    ranks, distinct, rows_by_rank = _rank(training.data.values)
    max_codes = _max_codes([len(values) for values in distinct], training.target.n_classes + 3)
    found: list[tuple[int, int, Ints]] = []  # Column, kind, and the code of each rank.
    pooled = False
    for column, values in enumerate(distinct):
        codes = np.arange(len(values), dtype=np.int32)
        if len(values) <= 2:
            # A constant column is of no use, but the kernels need at least one feature.
            if len(values) == 2 or column == 0:
                found.append((column, ORDERED, codes))
        elif training.data.schema.is_category[column]:
            found.append((column, CATEGORICAL, codes))
            found.append((column, TARGET_ORDERED, _order_by_target(ranks[column], training)))
        else:
            has_gaps = bool(np.isnan(values[-1]))
            if len(values) > max_codes:
                codes, pooled = codes // np.int32(-(-len(values) // max_codes)), True
                codes[-1] = codes[-2] + has_gaps
            found.append((column, ORDERED, codes))
            if has_gaps:
                found.append((column, ORDERED, np.append(codes[:-1] + 1, np.int32(0))))
    columns, kinds, code_of_rank = map(list, zip(*found, strict=True))
    codes, by_code = np.empty((len(found), len(training)), np.int32), rows_by_rank[columns]
    for feature, (column, rows) in enumerate(zip(columns, by_code, strict=True)):
        code_of_rank[feature].take(ranks[column], out=codes[feature], mode="clip")
        if feature and column == columns[feature - 1]:  # A second feature is not in rank order.
            rows[:] = rows[codes[feature][rows].argsort(kind="stable")]
    n_codes, kind = codes.max(axis=1) + 1, np.array(kinds, np.int8)
    return Features(ranks, distinct, columns, kind, code_of_rank, n_codes, codes, by_code, pooled)


def _rank(values: Floats) -> tuple[Ints, list[Floats], Ints]:
    """Return each column's ranks, distinct values and sorted rows, from one sort of it."""
    ranks, sorted_rows = np.empty((2, *values.shape[::-1]), np.int32)
    distinct, is_new = [], np.ones(len(values), np.bool_)
    for column, cells in enumerate(values.T):
        sorted_rows[column] = rows = cells.argsort()
        ascending = cells[rows]
        is_new[1:] = (ascending[1:] != ascending[:-1]) & ~np.isnan(ascending[:-1])
        ranks[column][rows] = is_new.cumsum() - 1
        distinct.append(ascending[is_new])
    return ranks, distinct, sorted_rows


def _max_codes(n_values: list[int], sums_per_bin: int) -> int:
    limit = max(n_values)
    while limit > 16 and sum(min(n, limit) for n in n_values) * sums_per_bin > MAX_SUMS:
        limit //= 2
    return limit


def _order_by_target(ranks: Ints, training: Rows) -> Ints:
    """Code categories by their mean target, or the first principal component of class shares."""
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
