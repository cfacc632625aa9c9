"""Reading the tree that tighter limits would have given off one that is already grown."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Flags
from sapwood.base.kernel import plain
from sapwood.learn.greedy.growth import Grown
from sapwood.learn.greedy.priority import priority
from sapwood.learn.settings import Settings
from sapwood.tree.reshape import stand_ins


def shared_part(growth: Settings) -> Settings:
    """Settings with the same shared part differ only in where they stop."""
    return replace(growth, max_depth=None, max_leaves=None, min_split=2, min_gain=0.0)


def loosest(growths: Sequence[Settings]) -> Settings:
    """The least growth that holds all of these, which have one shared part."""
    depths, leaves = [g.max_depth for g in growths], [g.max_leaves for g in growths]
    # Another limit can spend the same leaves elsewhere, so a leaf limit is shared only alone.
    only_leaves_differ = len({replace(growth, max_leaves=None) for growth in growths}) == 1
    return replace(
        growths[0],
        max_depth=max(filter(None, depths)) if all(depths) else None,
        max_leaves=max(filter(None, leaves)) if all(leaves) and only_leaves_differ else None,
        min_split=min(growth.min_split for growth in growths),
        min_gain=min(growth.min_gain for growth in growths),
    )


def splits_under(grown: Grown, growth: Settings) -> Flags:
    """Which nodes of `grown` are splits in the tree that `growth` gives."""
    tree = grown.tree
    # Depth and rows only tighten on the way down, so these two need no walk.
    splits = ~tree.is_leaf & (tree.n_rows >= growth.min_split)
    if growth.max_depth is not None:
        splits &= tree.depth < growth.max_depth
    if growth.min_gain > 0:
        splits &= grown.gain >= growth.min_gain * grown.gain_unit
        splits &= stand_ins(tree.parent, ~splits) == np.arange(tree.n_nodes)
    if growth.max_leaves is None or np.count_nonzero(splits) < growth.max_leaves:
        return splits
    chosen, frontier = np.zeros_like(splits), [(0, 0, 0)]
    ranks = plain(priority)(grown.gain.view(np.int64))
    for _ in range(growth.max_leaves - 1):
        node = heapq.heappop(frontier)[2]
        chosen[node] = True
        for child in tree.children(node):
            if splits[child]:
                heapq.heappush(frontier, (-ranks[child], grown.start[child], child))
    return chosen
