"""The table of a category column's levels in one node, and the pieces that search it."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, subroutine

# A level's statistics: its rows, its weight, then the criterion's sums.
ROWS, WEIGHT, SUMS = range(3)
# With three or more classes, every subset is tried up to this many levels in a node.
EXHAUSTIVE_LEVELS = 16


class Levels(NamedTuple):
    """Buffers for the levels present in a node. Missing cells count as a level, the last."""

    table: Floats  # Each level's statistics.
    start: Ints  # Where each level's run of entries begins; one more ends the last run.
    key: Floats  # What the levels are sorted by.
    order: Ints
    goes_right: Flags  # The best subset so far.
    trial: Flags  # The subset that is being tried.


def allocate_levels(max_levels: int, n_sums: int) -> Levels:
    return Levels(
        np.empty((max_levels + 1, SUMS + n_sums)),  # The last row sums the left side.
        np.empty(max_levels + 1, np.int32),
        np.empty(max_levels),
        np.empty(max_levels, np.int32),
        np.empty(max_levels, np.bool_),
        np.empty(max_levels, np.bool_),
    )


@inline
def level_key(ratio: float) -> float:
    """Rounded, so that equal ratios are equal in whatever order their rows were summed."""
    return np.rint(ratio * 2.0**30)


@subroutine
def sort_levels(key: Floats, order: Ints, n_levels: int) -> None:
    """Shell sort by key, and equal keys by level."""
    for level in range(n_levels):
        order[level] = level
    gap = 1
    while 3 * gap + 1 < n_levels:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, n_levels):
            level, at = order[i], i
            while at >= gap:
                other = order[at - gap]
                if key[other] < key[level] or (key[other] == key[level] and other < level):
                    break
                order[at] = other
                at -= gap
            order[at] = level
        gap //= 3


@subroutine
def split_at_prefix(order: Ints, n_levels: int, n_left: int, goes_right: Flags) -> None:
    """Send the first `n_left` levels of `order` left, and the others right."""
    for i in range(n_levels):
        goes_right[order[i]] = i >= n_left
