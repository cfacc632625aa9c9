import numpy as np
import pytest

from sapwood import TreeClassifier
from sapwood.tree.conditions import walk
from sapwood.tree.numbering import segment_numbers


@pytest.mark.parametrize("seed", range(10))
def test_leaves_are_numbered_in_reading_order(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 5, (80, 3)), rng.integers(0, 3, 80)
    tree = TreeClassifier(multiway=True, categorical_features=[0]).fit(X, y).tree_
    leaves = [node for node, _, _ in walk(tree) if tree.is_leaf[node]]
    assert segment_numbers(tree)[leaves].tolist() == list(range(1, tree.n_leaves + 1))
