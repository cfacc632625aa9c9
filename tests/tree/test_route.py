import numpy as np
import pytest

from sapwood import TreeClassifier
from sapwood.data.encode import encode
from sapwood.tree import route as routing
from tests.greedy.brute import random_table


def leaf_of(tree, row):
    """Follow the rules as `Tree` defines them."""
    node = 0
    while not tree.is_leaf[node]:
        cell, (values, children) = row[tree.feature[node]], tree.rule(node)
        fits = values == cell if tree.schema.is_category[tree.feature[node]] else cell <= values
        child = children[fits.argmax()] if fits.any() else tree.missing_child[node]
        node = tree.first_child[node] + child
    return node


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("options", [{}, {"max_depth": 1}, {"multiway": True}], ids=str)
def test_rows_side_by_side_reach_the_leaves_that_they_reach_alone(options, order, monkeypatch):
    monkeypatch.setattr(routing, "_ROWS_PER_CALL", 170)
    X, y = random_table(0, 900, 3)
    tree, rng = TreeClassifier(**options).fit(X[:500], y[:500]).tree_, np.random.default_rng(0)
    values = np.array(encode(X).values, order=order)
    for odd in (np.nan, np.inf, -np.inf, 77.0):
        values[rng.random(values.shape) < 0.03] = odd
    expected = np.array([leaf_of(tree, row) for row in values])
    np.testing.assert_array_equal(routing.route(tree, values), expected)
    for n_rows in (0, 1, 23, 24, 25, 400):
        rows = rng.integers(0, 900, n_rows, dtype=np.int32)
        np.testing.assert_array_equal(routing.route(tree, values, rows), expected[rows])
