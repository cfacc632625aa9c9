"""The grower's record of each node, and each thread's state."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Ints
from sapwood.base.kernel import inline, signed
from sapwood.learn.limits import next_seed

# A node is NEW until searched, READY once its best split is known, and then SPLIT or TERMINAL.
# A DEFERRED node is left to another kind of table, which suits its size better.
NEW, READY, SPLIT, TERMINAL, DEFERRED = range(5)
BITSET_ROWS = 16  # A node of up to this many rows can be grown to its leaves in one step.

# A node's rule is a run of its worker's `rules`. Each item is 2 × row + child: the row stands for
# its value in the split's column, and the child is where that value goes.
NODE = np.dtype(
    [
        ("gain", "f8"),
        ("start", "i4"),  # The number of training rows to its left.
        ("size", "i4"),
        ("location", "i4"),  # Its offset in the sorted columns, or its histogram's slot.
        ("depth", "i4"),
        ("seed", "u4"),  # Depends on the path alone, so that limits do not change the draws.
        ("feature", "i4"),
        ("n_left", "i4"),  # On bins, the rows that go left. Else the present cells below a cut.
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
NodeRecord = Any  # One item of such an array.

COUNTS = np.dtype(
    [
        ("next_node", "i8"),  # The worker may fill the nodes from here...
        ("node_end", "i8"),  # ...up to here.
        ("rules", "i8"),
        ("splits", "i8"),
        ("waiting", "i8"),
        ("ready", "i8"),
        ("deferred", "i8"),
        ("worker", "i8"),
    ]
)


class GrowerState(NamedTuple):
    """One worker thread's open nodes and rules. All workers share `nodes` and `leaf_start`."""

    nodes: Nodes
    leaf_start: Ints  # Each row's leaf, by its `start`.
    rules: Ints
    waiting: Ints  # A stack of new nodes.
    ready: Ints  # With a leaf limit, a heap of the nodes whose split is known.
    deferred: Ints
    counts: Any  # A record of COUNTS, which says how much of each of these is in use.


@inline
def begin_children(parent: NodeRecord, left: NodeRecord, right: NodeRecord, n_left: int) -> None:
    left["start"], right["start"] = parent["start"], parent["start"] + n_left
    left["size"], right["size"] = n_left, parent["size"] - n_left
    left["depth"] = right["depth"] = parent["depth"] + 1
    left["state"] = right["state"] = NEW
    seed = signed(parent["seed"])
    left["seed"], right["seed"] = next_seed(seed, signed(1)), next_seed(seed, signed(2))
