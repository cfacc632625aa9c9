"""The slow, obvious twin of the engine: try every split, and measure it from scratch."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from sapwood import TreeClassifier, TreeRegressor
from sapwood.base.kernel import INTERPRETED

compiled_only = pytest.mark.skipif(INTERPRETED, reason="needs more rows than plain Python can grow")

CRITERIA = [
    *(("gini", 2), ("gini", 3), ("gini", 11), ("gini", 30), ("entropy", 2), ("entropy", 4)),
    *(("chi_square", 3), ("squared_error", 0), ("absolute_error", 0)),
]


def sized(n_rows, at_most=np.inf):
    """Uncompiled kernels are hundreds of times slower, so they get smaller tables."""
    return min(n_rows // 10, at_most) if INTERPRETED else n_rows


def learner(criterion, **options):
    kind = TreeRegressor if criterion.endswith("error") else TreeClassifier
    return kind(criterion=criterion, **options)


def random_table(seed, n_rows, n_classes, *, categories=True, gaps=True):
    """Columns with ties, gaps and categories, and a target that partly follows them."""
    rng = np.random.default_rng(seed)
    columns = {
        "smooth": rng.normal(size=n_rows),
        "few": rng.integers(0, 4, n_rows) * 1.0,
        "tied": rng.normal(size=n_rows).round(1),
        "sparse": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.3),
    }
    signal = columns["smooth"] + (columns["few"] == 1) + rng.normal(size=n_rows)
    if categories:
        codes = rng.integers(0, 5, n_rows)
        signal += codes % 2
        columns["kind"] = np.array(list("abcde"))[codes]
    X = pl.DataFrame(columns)
    for name in ("tied", "few", "kind") if gaps else ():
        if name in X.columns:
            absent = rng.random(n_rows) < rng.choice([0, 0.05, 0.4])
            signal += absent * rng.normal()
            X = X.with_columns(X[name].scatter(np.flatnonzero(absent), None))
    if n_classes == 0:
        return X, signal.round(rng.choice([0, 6]))
    return X, signal.argsort().argsort() * n_classes // n_rows


def loss(criterion, y, w):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ w).min()
    counts = np.bincount(y, w)
    counts = counts[counts > 0]
    shares = counts / counts.sum()
    return counts @ (1 - shares if criterion == "gini" else -np.log2(shares))


def gain(criterion, y, w, left):
    if criterion == "chi_square":
        table = np.array([np.bincount(y, w * side) for side in (left, ~left)])
        table = table[:, table.sum(axis=0) > 0]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return ((table - expected) ** 2 / expected).sum()
    return loss(criterion, y, w) - sum(loss(criterion, y[s], w[s]) for s in (left, ~left))


def every_split(column, is_category):
    missing, present = np.isnan(column), np.unique(column[~np.isnan(column)])
    if is_category:
        sides = (np.array(chosen, bool) for chosen in product((0, 1), repeat=len(present)))
        lefts = (np.isin(column, present[chosen]) for chosen in sides)
    else:
        lefts = (column <= value for value in present)
    for left in lefts:
        yield left
        if missing.any():
            yield left | missing


def best_gain(criterion, data, rows, y, w, min_leaf):
    """None when no split is allowed."""
    gains = [
        gain(criterion, y[rows], w[rows], left)
        for column, is_category in zip(data.values[rows].T, data.schema.is_category, strict=True)
        for left in every_split(column, is_category)
        if min_leaf <= left.sum() <= len(rows) - min_leaf
    ]
    return max(gains, default=None)


def rows_by_node(tree, leaves):
    rows = [[] for _ in range(tree.n_nodes)]
    for row, node in enumerate(leaves):
        while node >= 0:
            rows[node].append(row)
            node = tree.parent[node]
    return [np.array(found, dtype=int) for found in rows]


def assert_same_tree(a, b):
    for name in ("feature", "first_child", "missing_child", "rule_value", "rule_child", "n_rows"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)
    np.testing.assert_allclose(a.value, b.value, rtol=1e-11, atol=1e-12)
