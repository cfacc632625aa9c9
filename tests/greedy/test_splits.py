import numpy as np
import polars as pl
import pytest

from sapwood import TreeClassifier
from sapwood.data.encode import encode
from sapwood.learn.sorting.columns import keep_rows, sort_columns
from sapwood.learn.sorting.entries import (
    LABEL_MASK,
    LABEL_SHIFT,
    MISSING_RANK,
    RANK_SHIFT,
    ROW_MASK,
)
from sapwood.learn.sorting.levels import EXHAUSTIVE_LEVELS
from tests.greedy.brute import (
    CRITERIA,
    assert_same_tree,
    best_gain,
    compiled_only,
    gain,
    learner,
    random_table,
    rows_by_node,
    sized,
)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "n_classes"), CRITERIA)
@pytest.mark.parametrize(
    ("seed", "n_rows", "depth"), [(0, 12, 12), (1, 40, 40), (2, 90, 4), (3, 400, 2)]
)
def test_every_split_gains_as_much_as_brute_force(
    criterion, n_classes, weighted, seed, n_rows, depth
):
    n_rows = min(n_rows, 120) if criterion == "absolute_error" else n_rows
    min_leaf = (1, 1, 7, 1)[seed]
    # Ordering the levels is exact only without a leaf minimum, and never for absolute error.
    exact_subsets = criterion != "absolute_error" and (min_leaf == 1 or n_classes > 2)
    X, y = random_table(seed + 10 * n_classes, n_rows, n_classes, categories=exact_subsets)
    w = np.random.default_rng(seed).exponential(size=n_rows) if weighted else np.ones(n_rows)
    model = learner(criterion, max_depth=depth, min_samples_leaf=min_leaf).fit(X, y, w)
    tree, data = model.tree_, encode(X)
    rows = rows_by_node(tree, model.apply(X))
    assert [len(found) for found in rows] == tree.n_rows.tolist()
    assert tree.n_rows.min() >= min_leaf
    for node in np.flatnonzero(tree.depth < depth):
        here = rows[node]
        best = best_gain(criterion, data, here, y, w, min_leaf)
        if tree.is_leaf[node]:
            assert best is None or len(set(y[here])) == 1
        else:
            left = np.isin(here, rows[tree.first_child[node]])
            assert gain(criterion, y[here], w[here], left) == pytest.approx(best, abs=1e-9)


def test_absolute_error_takes_the_best_cut_of_levels_ordered_by_median():
    rng = np.random.default_rng(0)
    codes, w = rng.integers(0, 7, 141), np.ones(141)
    y = rng.normal(size=7)[codes] * 3 + rng.normal(size=141)
    model = learner("absolute_error", max_depth=1, categorical_features=[0]).fit(codes[:, None], y)
    order = np.argsort([np.quantile(y[codes == k], 0.5, method="lower") for k in range(7)])
    best = max(gain("absolute_error", y, w, np.isin(codes, order[:k])) for k in range(1, 7))
    assert model.tree_.gain[0] == pytest.approx(best)


def test_the_heuristic_for_many_levels_comes_close_to_the_best_subset():
    n_levels, shares = EXHAUSTIVE_LEVELS + 1, []
    subsets = (np.arange(1, 2 ** (n_levels - 1))[:, None] >> np.arange(n_levels)) & 1
    for seed in range(12):
        rng = np.random.default_rng(seed)
        codes = rng.integers(0, n_levels, 600)
        y = (rng.dirichlet(np.ones(5), n_levels).cumsum(1)[codes] < rng.random((600, 1))).sum(1)
        counts = np.zeros((n_levels, 5))
        np.add.at(counts, (codes, y), 1)
        sides = subsets @ counts, (1 - subsets) @ counts, counts.sum(0, keepdims=True)
        left, right, whole = ((side**2).sum(1) / side.sum(1) for side in sides)
        model = TreeClassifier(max_depth=1).fit(pl.DataFrame({"c": codes.astype(str)}), y)
        shares.append(model.tree_.gain[0] / (left + right - whole).max())
    assert min(shares) > 0.95
    assert np.mean(np.isclose(shares, 1)) >= 0.75


COLUMNS = {
    "continuous": lambda rng, n: rng.normal(size=n),
    "few values": lambda rng, n: rng.integers(-3, 4, n) / 10,
    "signed zeros": lambda rng, n: rng.choice([0.0, -0.0, 1.0], n) * rng.integers(1, n, n),
    "last bits apart": lambda rng, n: 1 + rng.integers(0, n, n) * 2.0**-52,
    "some last bits apart": lambda rng, n: (
        rng.integers(1, n // 2, n) * (1 + rng.integers(0, 3, n) * 2.0**-51)
    ),
    "skewed": lambda rng, n: np.exp(8 * rng.normal(size=n)) * rng.choice([-1, 1, 1], n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.08),
    "common and rare": lambda rng, n: rng.zipf(1.6, n) * 1.0,
    "widest": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "narrowest": lambda rng, n: rng.integers(-n, n, n) * 5e-324,
    "extremes": lambda rng, n: rng.normal(size=n) * rng.choice([1e-310, 1, 1e307], n),
}


@pytest.mark.parametrize("n_rows", [5, 300, 5000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_sorted_columns_equal_a_stable_argsort(kind, n_rows):
    rng = np.random.default_rng(n_rows)
    column, labels = COLUMNS[kind](rng, n_rows), rng.integers(0, 9, n_rows, dtype=np.int32)
    column[rng.random(n_rows) < 0.1] = np.nan
    entries = sort_columns(column[:, None], labels)
    order = column.argsort(kind="stable")
    ranks = np.where(np.isnan(column), MISSING_RANK, np.unique(column, return_inverse=True)[1])
    np.testing.assert_array_equal(entries[0] & ROW_MASK, order)
    np.testing.assert_array_equal(entries[0] >> RANK_SHIFT, ranks[order])
    np.testing.assert_array_equal(entries[0] >> LABEL_SHIFT & LABEL_MASK, labels[order])
    keep = rng.random(n_rows) < 0.7
    np.testing.assert_array_equal(keep_rows(entries, keep)[0], entries[0][keep[order]])


@pytest.mark.parametrize("shape", ["plain", "outlier", "noise"])
@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
def test_column_bounds_never_hide_the_best_column(criterion, shape):
    """Equal weights turn the bounds off, and must give the same tree."""
    n_rows = sized(6000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    X[:, 1], X[:, 2] = X[:, 0] + rng.normal(size=n_rows) / 1000, X[:, 2].round(1)
    y = rng.normal(size=n_rows) + (shape != "noise") * (X[:, 0] + X[:, 2])
    y += 1e7 * (X[:, 3] > 3) * (shape == "outlier")
    y = y > 0 if criterion == "gini" else y
    for min_leaf in (1, 30):
        model = learner(criterion, min_samples_leaf=min_leaf)
        assert_same_tree(model.fit(X, y).tree_, model.fit(X, y, np.full(n_rows, 2)).tree_)


def test_levels_with_equal_means_keep_their_order_however_they_are_summed():
    """The leaf minimum sends a level of zeros along with the ones, and their order says which."""
    for sizes in ([3, 4, 5, 6, 7, 9], [7, 3, 6, 4, 5, 11], [5, 6, 4, 7, 3, 13]):
        codes = np.repeat(np.arange(6), sizes)
        model = TreeClassifier(max_depth=1, min_samples_leaf=sizes[5] + 1, categorical_features=[0])
        leaves = model.fit(codes[:, None], codes == 5).apply(np.arange(6)[:, None])
        assert (leaves == leaves[5]).tolist() == [False] * 4 + [True] * 2


def test_of_two_equal_gains_the_one_further_left_is_taken_first():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 0], [1, 1], [1, 1]])
    # Both second splits gain 2, but the right one's node has more error left over.
    y = np.array([0, 2, 90, 110, 90 + 2**0.5, 110 + 2**0.5])
    tree = learner("squared_error", max_leaf_nodes=3).fit(X, y).tree_
    assert tree.is_leaf.tolist() == [False, False, True, True, True]


@pytest.mark.parametrize(("criterion", "n_classes"), [CRITERIA[0], ("squared_error", 0)])
def test_a_light_side_is_still_split_off(criterion, n_classes):
    X = np.arange(96.0)[:, None]
    y = (X[:, 0] >= 64) * 1
    for seed in range(40):
        w = np.random.default_rng(seed).uniform(0.5, 1.5, 96) * np.where(y, 1e-8, 1)
        np.testing.assert_allclose(learner(criterion).fit(X, y, w).predict(X), y)


@compiled_only
def test_mirrored_columns_tie_in_a_large_and_nearly_pure_node():
    x, y = np.arange(400_000.0), np.zeros(400_000, int)
    for place in range(1001, 400_000, 31_013):
        y[:] = 0
        y[place] = 1
        model = TreeClassifier(criterion="entropy", max_depth=1)
        assert model.fit(np.column_stack([x, -x]), y).tree_.feature[0] == 0
