"""A confusion matrix of a size that can be shown, whose totals are still those of all the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.export.wording import count
from sapwood.tree.declared_order import in_order


class ShownMatrix(NamedTuple):
    """The largest classes, and then one row and one column for any others."""

    codes: list[int]
    counts: Floats
    n_others: int
    # The last cell holds both hits and mix-ups among the other classes. These are the hits.
    others_right: float

    @property
    def other_name(self) -> str:
        return f"other ({self.n_others:,} classes)"

    @property
    def note(self) -> str:
        if not self.n_others:
            return ""
        return (
            f"Where other meets other, {count(self.others_right)} of {count(self.counts[-1, -1])} "
            "rows got their own class."
        )


def shown_matrix(counts: Floats, most: int, classes: Sequence[object] = ()) -> ShownMatrix:
    """At most `most` rows and columns. The others are thus never a single class."""
    if len(counts) <= most:
        codes = in_order(classes, range(len(counts)))
        return ShownMatrix(codes, counts[np.ix_(codes, codes)], 0, 0.0)
    codes = in_order(classes, np.argsort(-counts.sum(axis=1), kind="stable")[: most - 1].tolist())
    place = np.full(len(counts), most - 1)
    place[codes] = np.arange(most - 1)
    merged = np.zeros((most, most), dtype=counts.dtype)
    np.add.at(merged, (place[:, None], place), counts)
    others = place == most - 1
    return ShownMatrix(codes, merged, int(others.sum()), counts.diagonal()[others].sum())


def with_totals(counts: Floats) -> Floats:
    """With a last column of the rows' sums, and a last row of the columns'."""
    wider = np.column_stack([counts, counts.sum(axis=1)])
    return np.vstack([wider, wider.sum(axis=0)])
