"""Multiway splits and gain ratio in `TreeClassifier` and `TreeRegressor`."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from sapwood import TreeClassifier, TreeRegressor
from sapwood.data.encode import encode
from sapwood.learn.general.growth import grow_general
from tests.classic.brute_force import best_score, split_score
from tests.classic.tables import random_table, rows_by_node
from tests.shared import table

STYLES = [
    *((name, True) for name in ("gini", "entropy", "gain_ratio", "chi_square")),
    *((name, True) for name in ("squared_error", "absolute_error")),
    ("gain_ratio", False),
]


def fitted(criterion, multiway, seed=0, n_rows=120, **options):
    numeric = criterion.endswith("error")
    X, y, weights = random_table(seed, n_rows, 0 if numeric else 2 + seed // 2 % 2)
    learner = TreeRegressor if numeric else TreeClassifier
    return (
        learner(criterion=criterion, multiway=multiway, **options).fit(X, y, weights),
        X,
        y,
        weights,
    )


def test_id3_gives_the_textbook_tree():
    X, y = table("weather_nominal")
    model = TreeClassifier(criterion="entropy", multiway=True).fit(X, y)
    tree = model.tree_
    assert [X.columns[at] for at in tree.feature if at >= 0] == ["outlook", "windy", "humidity"]
    assert (model.get_n_leaves(), model.score(X, y)) == (5, 1)
    assert tree.gain[0] / 14 == pytest.approx(0.246749819774439)


@pytest.mark.parametrize(("style", "seed"), list(product(STYLES, range(4))))
def test_each_split_scores_as_well_as_brute_force(style, seed):
    least = 1 + 3 * (style == ("gain_ratio", False) and seed > 1)
    model, X, y, weights = fitted(*style, seed, 60, max_depth=3, min_samples_leaf=least)
    tree, data, weights = model.tree_, encode(X), np.ones(60) if weights is None else weights
    rows_at = rows_by_node(tree, model.apply(X))
    for node in np.flatnonzero(tree.n_children):
        rows = rows_at[node]
        child = sum(np.isin(rows, rows_at[below]) * below for below in tree.children(node))
        columns = zip(data.values[rows].T, data.schema.is_category, strict=True)
        best = max(best_score(*column, y[rows], weights[rows], *style, least) for column in columns)
        assert split_score(child, y[rows], weights[rows], style[0]) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "chi_square", "squared_error", "absolute_error"]
)
@pytest.mark.parametrize(
    "options",
    [
        {"min_samples_leaf": 4},
        {"min_impurity_decrease": 0.01},
        {"max_leaf_nodes": 7},
        {"max_features": 1},
    ],
)
def test_without_categories_it_is_the_two_way_engine(criterion, options):
    X, y, _ = random_table(0, n_classes=0 if criterion.endswith("error") else 3)
    X = X.select("wide", "few")
    model = (TreeRegressor if criterion.endswith("error") else TreeClassifier)(
        criterion=criterion, **options
    )
    ours = grow_general(model._training_rows(X, y, None), model._settings(*X.shape))
    expected = model.fit(X, y).export("text")
    assert model._adopt(ours, y).export("text") == expected


@pytest.mark.parametrize("criterion", ["gini", "entropy", "chi_square"])
@pytest.mark.parametrize("order", [["id", "four", "two"], ["two", "four", "id"], ["id", "number"]])
def test_on_equal_gain_fewer_children_win(criterion, order):
    row = np.arange(16)
    X = (
        pl.DataFrame({"id": row, "four": row // 4, "two": row // 8})
        .cast(pl.String)
        .with_columns(number=row)
    )
    assert (
        TreeClassifier(criterion=criterion, multiway=True).fit(X[order], row // 8).get_n_leaves()
        == 2
    )


def test_gain_ratio_resists_an_id():
    X, y = table("weather_nominal")
    X, y = (
        pl.concat([X] * 30).with_columns(id=pl.int_range(420).cast(pl.String)),
        pl.concat([y] * 30),
    )
    roots = [
        TreeClassifier(criterion=c, multiway=True).fit(X, y).tree_.feature[0]
        for c in ("entropy", "gain_ratio")
    ]
    assert [X.columns[at] for at in roots] == ["id", "outlook"]


@pytest.mark.parametrize("style", STYLES)
def test_limits_hold(style):
    for most in range(2, 9):
        assert fitted(*style, max_leaf_nodes=most)[0].get_n_leaves() == most
    tree = fitted(*style, 1, min_samples_leaf=9, min_samples_split=30)[0].tree_
    assert tree.n_rows.min() >= 9 and tree.n_rows[~tree.is_leaf].min() >= 30
    assert fitted(*style, max_depth=2)[0].get_depth() == 2
    if style[0] != "chi_square":
        tree = fitted(*style, 1, min_impurity_decrease=0.01)[0].tree_
        assert tree.gain[~tree.is_leaf].min() >= 0.01 * tree.weight[0]
    roots = {
        fitted(*style, max_features=1, random_state=seed)[0].tree_.feature[0] for seed in range(8)
    }
    assert len(roots) > 2


def test_small_levels_share_a_branch():
    X = pl.DataFrame({"c": list("a" * 9 + "b" * 8 + "ccdde")})
    y = [0] * 9 + [1] * 8 + [2] * 5
    for options in {"min_samples_leaf": 3}, {"max_leaf_nodes": 3}:
        assert TreeClassifier(multiway=True, **options).fit(X, y).tree_.n_rows.tolist() == [
            22,
            9,
            8,
            5,
        ]


@pytest.mark.parametrize("style", [STYLES[1], STYLES[4], STYLES[6]])
def test_cost_complexity_pruning_is_optimal(style):
    def least_cost(tree, node, alpha):
        as_leaf = tree.weight[node] * tree.impurity[node] / tree.weight[0] + alpha
        below = sum(least_cost(tree, child, alpha) for child in tree.children(node))
        return as_leaf if tree.is_leaf[node] else min(as_leaf, below)

    full = fitted(*style, 1)[0].tree_
    for alpha in np.geomspace(0.002, 0.3, 12):
        tree = fitted(*style, 1, ccp_alpha=alpha)[0].tree_
        cost = (tree.weight * tree.impurity / tree.weight[0] + alpha)[tree.is_leaf].sum()
        assert cost == pytest.approx(least_cost(full, 0, alpha))


def test_absolute_error_predicts_medians():
    model, X, y, _ = fitted("absolute_error", True, max_depth=2)
    medians = [np.median(y[rows]) for rows in rows_by_node(model.tree_, model.apply(X))]
    assert model.tree_.value[:, 0] == pytest.approx(medians)


def test_a_deep_chain_and_thousands_of_levels():
    row = np.arange(1500)
    assert TreeClassifier(criterion="gain_ratio").fit(row[:, None], row % 2).get_depth() == 1499
    X, y = pl.DataFrame({"c": (np.arange(6000) // 2).astype(str)}), np.arange(6000) // 2 % 3
    for multiway, leaves in (True, 3000), (False, 3):
        model = TreeClassifier(criterion="gain_ratio", multiway=multiway).fit(X, y)
        assert (model.get_n_leaves(), model.score(X, y)) == (leaves, 1)


@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1), (0, 1e-12)])
def test_the_targets_offset_and_unit_do_not_matter(offset, unit):
    X, y, _ = random_table(0, n_classes=4)
    plain, moved = (
        TreeRegressor(multiway=True).fit(X, target) for target in (y, offset + unit * y)
    )
    assert plain.apply(X).tolist() == moved.apply(X).tolist()
