"""The numbers by which people know the leaves: 1 to n, in reading order."""

from weakref import WeakKeyDictionary

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.tree.fitted import Tree

_numbers: WeakKeyDictionary[Tree, Ints] = WeakKeyDictionary()  # Rows may come one at a time.


def segment_numbers(tree: Tree) -> Ints:
    """Each leaf's number, and for any other node that of its first leaf. Do not write to it."""
    if tree not in _numbers:
        _numbers[tree] = _count_off(tree)
    return _numbers[tree]


def _count_off(tree: Tree) -> Ints:
    n_leaves = leaves_under(tree).tolist()
    numbers, first_child = [1] * tree.n_nodes, tree.first_child.tolist()
    for node, parent in enumerate(tree.parent[1:].tolist(), start=1):
        is_first = node == first_child[parent]
        numbers[node] = numbers[parent] if is_first else numbers[node - 1] + n_leaves[node - 1]
    return np.array(numbers, np.int32)


def leaves_under(tree: Tree) -> Ints:
    """How many leaves each node has beneath it, counting a leaf as 1."""
    counts, parent = tree.is_leaf.astype(int).tolist(), tree.parent.tolist()
    for node in range(tree.n_nodes - 1, 0, -1):
        counts[parent[node]] += counts[node]
    return np.array(counts, np.int32)
