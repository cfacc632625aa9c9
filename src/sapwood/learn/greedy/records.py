"""What the grower knows about each node, where it notes that, and the limits that it obeys."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Ints
from sapwood.base.kernel import inline, signed

# A node that is ASIDE is left for a table that suits it better.
NEW, READY, SPLIT, CLOSED, ASIDE = range(5)

# A node's rule is a run of its worker's rule pool, where each item is a row that stands for its
# value, doubled, plus the child that the value goes to.
NODE = np.dtype(
    [
        ("gain", "f8"),
        ("start", "i4"),  # The number of training rows to its left.
        ("size", "i4"),
        ("place", "i4"),  # Where the table at hand keeps its cells or sums.
        ("depth", "i4"),
        ("seed", "u4"),  # Depends on the path alone, so that limits do not change the draws.
        ("feature", "i4"),
        ("n_left", "i4"),  # On bins, the rows that go left. Else the cells before a threshold.
        ("first_child", "i4"),
        ("rule_start", "i4"),
        ("rule_size", "i4"),
        ("worker", "i4"),
        ("missing_child", "i1"),
        ("saw_missing", "?"),
        ("state", "i1"),
    ],
    align=True,
)
Nodes = NDArray[Any]

# The places in `Ledger.counts`. The worker may fill the nodes from NEXT_NODE up to NODE_END.
NEXT_NODE, NODE_END, N_RULES, N_SPLITS, N_WAITING, N_READY, N_ASIDE, WORKER = range(8)


class GrowerState(NamedTuple):
    """One worker's notes. All workers share `nodes` and `leaf_start`."""

    nodes: Nodes
    leaf_start: Ints  # Each row's leaf, by its `start`.
    rules: Ints
    waiting: Ints  # A stack of new nodes.
    ready: Ints  # With a leaf limit, a heap of the nodes whose split is known.
    aside: Ints
    counts: NDArray[np.int64]


class Limits(NamedTuple):
    max_depth: int
    max_leaves: int  # 0 for no limit; otherwise the best split goes first.
    max_features: int
    min_split: int
    min_leaf: int
    min_gain: float  # In the criterion's own unit.


@inline
def may_split(limits: Limits, n_rows: int, depth: int) -> bool:
    return depth < limits.max_depth and n_rows >= max(limits.min_split, 2 * limits.min_leaf)


@inline
def next_seed(seed: int, salt: int) -> int:
    """Mix into 32 well-spread bits."""
    mixed = (seed + salt * 0x9E37_79B9) & 0xFFFF_FFFF
    mixed = ((mixed ^ mixed >> 16) * 0x21F0_AAAD) & 0xFFFF_FFFF
    mixed = ((mixed ^ mixed >> 15) * 0x735A_2D97) & 0xFFFF_FFFF
    return mixed ^ mixed >> 15


@inline
def begin_children(parent: Any, left: Any, right: Any, n_left: int) -> None:
    left["start"], right["start"] = parent["start"], parent["start"] + n_left
    left["size"], right["size"] = n_left, parent["size"] - n_left
    left["depth"] = right["depth"] = parent["depth"] + 1
    left["state"] = right["state"] = NEW
    seed = signed(parent["seed"])
    left["seed"], right["seed"] = next_seed(seed, signed(1)), next_seed(seed, signed(2))
