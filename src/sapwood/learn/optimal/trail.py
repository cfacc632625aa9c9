"""The state of the depth-two search, and its answer."""

from typing import NamedTuple

from sapwood.base.arrays import Flags, Floats, Ints

# Above the last level, subsets are searched only among this many categories or fewer.
MOST_BRANCHED = 64
# Entries of `Trail.choice`. CODE is the last code on the left of an ordered view.
VIEW, CODE, LEFT_LEAVES, RIGHT_LEAVES = range(4)
A_LEAF, NOTHING = -1, -2  # In place of a view.


class Trail(NamedTuple):
    # A stack of cost vectors. For an interval of cuts: the left and right sides' at the cut
    # before it, then at the cut after it. The last entry keeps the whole node's.
    costs: Floats
    # For each interval: the cut before it, its first and last cuts, and the cut after it.
    spans: Ints
    dealing: Ints  # For subsets: the categories by size, and how many sides each has tried.
    ends: Ints  # How many of the root view's rows lie before each possible cut.
    running: Floats  # The MASS and the REACH of those rows.
    held: Ints  # How many of the root view's rows each LEFT histogram holds.
    stump_rows: Ints  # How many rows each ordered view's best stump sends left.
    choice: Ints
    goes_left: Flags  # By code, if the chosen view splits into subsets.
