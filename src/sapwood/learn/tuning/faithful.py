"""Holding shrinkage back where it would make a node contradict its own rows."""

from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.tree.fitted import HIGHEST, LOWEST, Tree
from sapwood.tree.reshape import shrink

# A class that shrinkage would have overturned keeps this lead, so that it shows: 51% to 49%.
_LEAD = 0.02


def shrink_faithfully(tree: Tree, shrinkage_rows: float) -> Tree:
    """Each node still predicts a commonest class of its rows, or a number within their range."""
    shrunk = shrink(tree, shrinkage_rows).value
    return replace(tree, value=faithful_values(tree.value, tree.observed, shrunk))


def faithful_values(value: Floats, observed: Floats, shrunk: Floats) -> Floats:
    """`value` and `observed` are those of the nodes before shrinkage."""
    if value.shape[1] > 1:
        return keeping_majority(value, shrunk)
    if observed.shape[1] == 1:  # A target of one class.
        return shrunk
    return shrunk.clip(observed[:, [LOWEST]], observed[:, [HIGHEST]])


def keeping_majority(shares: Floats, shrunk: Floats) -> Floats:
    """Move each overturned node from `shrunk` back toward its `shares`, until its majority leads.

    Shares of (0, 1) that shrank to (0.6, 0.4) become (0.49, 0.51).
    """
    is_commonest = shares >= shares.max(axis=1, keepdims=True) - 1e-12
    overturned = np.flatnonzero(~is_commonest[np.arange(len(shares)), shrunk.argmax(axis=1)])
    raw, moved, is_commonest = shares[overturned], shrunk[overturned], is_commonest[overturned]
    leader = np.where(is_commonest, moved, -1.0).argmax(axis=1)[:, None]
    raw_lead, lead = (np.take_along_axis(each, leader, axis=1) - each for each in (raw, moved))
    wanted = np.minimum(_LEAD, raw_lead)
    is_too_close = ~is_commonest & (lead < wanted)
    kept = np.divide(raw_lead - wanted, raw_lead - lead, out=np.ones_like(raw), where=is_too_close)
    bounded = shrunk.copy()
    bounded[overturned] = raw + kept.min(axis=1, keepdims=True) * (moved - raw)
    return bounded
