"""The numbers by which people know the leaves: 1 to n, in reading order."""

from weakref import WeakKeyDictionary

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.tree.declared_order import children_in_order
from sapwood.tree.fitted import Tree

_numbers: WeakKeyDictionary[Tree, Ints] = WeakKeyDictionary()  # Rows may come one at a time.


def segment_numbers(tree: Tree) -> Ints:
    """Each leaf's number, and for any other node that of its first leaf. Do not write to it."""
    if tree not in _numbers:
        _numbers[tree] = _count_off(tree)
    return _numbers[tree]


def _count_off(tree: Tree) -> Ints:
    n_leaves = leaves_under(tree).tolist()
    numbers = [1] * tree.n_nodes
    for node in np.flatnonzero(tree.n_children).tolist():
        number = numbers[node]
        for child in children_in_order(tree, node):
            numbers[child], number = number, number + n_leaves[child]
    return np.array(numbers, np.int32)


def leaves_under(tree: Tree) -> Ints:
    """How many leaves each node has beneath it, counting a leaf as 1."""
    counts, parent = tree.is_leaf.astype(int).tolist(), tree.parent.tolist()
    for node in range(tree.n_nodes - 1, 0, -1):
        counts[parent[node]] += counts[node]
    return np.array(counts, np.int32)
