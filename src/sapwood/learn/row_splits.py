"""The rule of a two-way split, for searches that know only which rows go each way."""

import numpy as np

from sapwood.base.arrays import Flags, Ints
from sapwood.data.rows import Rows
from sapwood.learn.splits import Split, build_split


def split_of_rows(
    training: Rows,
    feature: int,
    rows: Ints,
    goes_right: Flags,
    children: list[Split | None],
    side_weights: list[float] | None = None,
) -> Split:
    """The rule, in the column's own values, that parts `rows` as `goes_right` does.

    As in greedy trees, the lowest value goes left: the sides and their `children` are swapped if
    need be. Cells (1, 2, 5, NaN) that go (right, right, left, right) give `x <= 3.5`, gaps left.

    `side_weights` decide where later gaps and unseen levels go, if these rows have no gap. By
    default they are the total weights of the left and the right side.
    """
    schema, cells = training.data.schema, training.data.values[rows, feature]
    if side_weights is None:
        weights = np.ones(len(rows)) if training.weights is None else training.weights[rows]
        side_weights = [weights[~goes_right].sum(), weights[goes_right].sum()]
    if goes_right[(cells == np.fmin.reduce(cells)).argmax()]:
        goes_right, children, side_weights = ~goes_right, children[::-1], side_weights[::-1]
    missing, missing_child = np.isnan(cells), None
    if missing.any():
        missing_child = int(goes_right[missing.argmax()])
        cells, goes_right = cells[~missing], goes_right[~missing]
    if schema.is_category[feature]:
        values, first_rows = np.unique(cells, return_index=True)
        child = goes_right[first_rows].astype(np.intp)
    else:  # Only the values beside the cut matter. The gaps may be alone on the right.
        above = [cells[goes_right].min()] if goes_right.any() else []
        values = np.array([cells[~goes_right].max(), *above])
        child = np.arange(len(values))
    split = build_split(schema, feature, values, child, side_weights, missing_child=missing_child)
    split.children = children
    return split
