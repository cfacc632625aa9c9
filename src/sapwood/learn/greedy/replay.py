"""Reading the tree that tighter limits would have given off one that is already grown."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Flags
from sapwood.base.kernel import uncompiled
from sapwood.learn.greedy.grower import priority
from sapwood.learn.greedy.scanners.dispatch import SCANNED_CRITERIA
from sapwood.learn.pruning import GrownTree
from sapwood.learn.settings import POST_PROCESSING, STOPPING_RULES, Settings, Support
from sapwood.tree.reshape import collapsed_into

REPLAY_SUPPORT = Support(
    SCANNED_CRITERIA, {*STOPPING_RULES, *POST_PROCESSING, "max_leaves", "max_features", "weights"}
)


def without_post_processing(settings: Settings) -> Settings:
    return replace(settings, ccp_alpha=0.0, shrinkage_rows=0.0)


def without_stopping_limits(settings: Settings) -> Settings:
    """Settings that are equal after this form a family: they differ only in where growth stops."""
    return replace(settings, max_depth=None, max_leaves=None, min_split=2, min_gain=0.0)


def loosest_limits(family: Sequence[Settings]) -> Settings:
    """The settings of the smallest tree that holds all the trees of a family."""
    depths, leaves = [each.max_depth for each in family], [each.max_leaves for each in family]
    # Another limit can spend the same leaves elsewhere, so a leaf limit is shared only alone.
    only_leaves_differ = len({replace(settings, max_leaves=None) for settings in family}) == 1
    return replace(
        family[0],
        max_depth=max(filter(None, depths)) if all(depths) else None,
        max_leaves=max(filter(None, leaves)) if all(leaves) and only_leaves_differ else None,
        min_split=min(settings.min_split for settings in family),
        min_gain=min(settings.min_gain for settings in family),
    )


def splits_under(grown: GrownTree, settings: Settings) -> Flags:
    """Which nodes of `grown` are splits in the tree that `settings` give."""
    tree = grown.tree
    # Depth and rows only tighten on the way down, so these two need no walk.
    splits = ~tree.is_leaf & (tree.n_rows >= settings.min_split)
    if settings.max_depth is not None:
        splits &= tree.depth < settings.max_depth
    if settings.min_gain > 0:
        splits &= grown.gain >= settings.min_gain * grown.gain_unit
        splits &= collapsed_into(tree.parent, ~splits) == np.arange(tree.n_nodes)
    if settings.max_leaves is None or np.count_nonzero(splits) < settings.max_leaves:
        return splits
    chosen, frontier = np.zeros_like(splits), [(0, 0, 0)]
    ranks = uncompiled(priority)(grown.gain.view(np.int64))
    for _ in range(settings.max_leaves - 1):
        node = heapq.heappop(frontier)[2]
        chosen[node] = True
        for child in tree.children(node):
            if splits[child]:
                heapq.heappush(frontier, (-ranks[child], grown.start[child], child))
    return chosen
