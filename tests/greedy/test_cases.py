"""Small inputs on which other tools go wrong."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sapwood
from sapwood import SapwoodWarning, TreeClassifier, TreeRegressor
from tests.greedy.brute import compiled_only


def column(values):
    return np.array(values)[:, None]


@pytest.mark.parametrize(
    "x",
    [
        1_700_000_000 + np.array([0, 10, 20, 30]),
        [1.0, np.nextafter(1.0, 2)],
        [1e308, 1.7e308],
        [-1.7e308, 1.7e308],
        [0.0, 5e-324],
        2**60 + np.arange(4),
        [-(2**62), 0, 2**62, 2**62 + 1, 2**62 + 2, 2**62 + 3],
        np.array(["2024-01-01T00:00:00.000001", "2024-01-01T00:00:00.000002"], "datetime64[us]"),
    ],
    ids=str,
)
def test_only_the_order_of_values_matters(x):
    y = np.arange(len(x)) >= len(x) // 2
    model = TreeClassifier().fit(column(x), y)
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(column(x)), y)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1), (0, 1e-30), (-1e15, 1), (0, 1e100)])
def test_the_targets_offset_and_unit_do_not_matter(criterion, offset, unit):
    y = offset + unit * np.array([0, 0, 0, 0, 0, 1, 1, 1])
    tree = TreeRegressor(criterion=criterion).fit(column(range(8)), y).tree_
    assert (tree.n_leaves, tree.rule_value[0]) == (2, 4.5)
    expected = 0.234375 * unit**2 if criterion == "squared_error" else 0.375 * unit
    assert tree.impurity[0] == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_constant_target_gives_one_leaf(criterion):
    model = TreeRegressor(criterion=criterion).fit(column(range(30)), [99999.9] * 30)
    assert model.get_n_leaves() == 1
    assert model.predict([[3]]) == [99999.9]


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [(0.1, 0.2, 0.15), (0.002, 0.003, 0.0025), (1, 30, 16), (-1, 1, 0), (940, 1070, 1000)],
)
def test_a_threshold_is_a_short_decimal_and_goes_left(low, high, threshold):
    model = TreeClassifier().fit([[low], [high]], [0, 1])
    assert model.tree_.rule_value[0] == threshold
    assert model.predict([[threshold], [np.nextafter(threshold, np.inf)]]).tolist() == [0, 1]


def test_a_split_can_ask_whether_a_value_is_missing():
    model = TreeClassifier().fit(column([1, 2, np.nan, np.nan]), [0, 0, 1, 1])
    assert model.predict(column([-9, 1e300, np.nan])).tolist() == [0, 0, 1]
    assert "is missing" in model.export("text")


@pytest.mark.parametrize(("weights", "expected"), [(None, 1), ([5, 1, 1], 0)])
def test_a_gap_that_training_never_saw_goes_to_the_heavier_child(weights, expected):
    model = TreeClassifier().fit(column([1, 2, 3]), [0, 1, 1], weights)
    assert model.predict([[np.nan]]) == [expected]


def test_a_tie_goes_to_the_first_column_and_the_lowest_cut():
    x = np.arange(4.0)
    tree = TreeClassifier(max_depth=1).fit(np.column_stack([x, -x, x]), [0, 1, 1, 0]).tree_
    assert (tree.feature[0], tree.rule_value[0]) == (0, 0.5)


def test_a_split_stays_when_both_sides_predict_the_same_class():
    model = TreeClassifier().fit(column([0] * 5 + [1] * 5), [0] * 8 + [1, 1])
    assert model.predict_proba([[0], [1]])[:, 1].tolist() == [0, 0.4]


def test_class_weights_leave_the_real_counts():
    tree = TreeClassifier(class_weight="balanced").fit(column([0] * 10), [0] * 9 + [1]).tree_
    assert tree.observed.tolist() == [[9, 1]]
    assert tree.value[0] == pytest.approx([0.5, 0.5])


def test_categories_split_into_subsets_and_an_unseen_one_follows_the_gaps():
    model = TreeClassifier().fit({"c": list("aabbccddaa")}, [0, 0, 1, 1, 0, 0, 1, 1, 0, 0])
    assert model.get_n_leaves() == 2
    assert model.predict({"c": [*"abcd", None]}).tolist() == [0, 1, 0, 1, 0]
    with pytest.warns(SapwoodWarning, match="'z'"):
        assert model.predict({"c": ["z"]}) == [0]


def test_three_categories_give_three_pure_leaves():
    X, y = {"c": list("aabbcc")}, [0, 0, 1, 1, 2, 2]
    model = TreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (3, 1)


@pytest.mark.parametrize("n_levels", [300, pytest.param(20_000, marks=compiled_only)])
def test_any_number_of_categories_splits_in_one_step(n_levels):
    codes = np.arange(n_levels).repeat(2)
    X = pl.DataFrame({"c": codes.astype(str)})
    model = TreeClassifier().fit(X, codes % 2)
    assert (model.get_n_leaves(), model.score(X, codes % 2)) == (2, 1)


def test_ordered_categories_keep_their_order():
    sizes = pd.Categorical(["small", "medium", "large"], ["small", "medium", "large"], ordered=True)
    assert TreeClassifier().fit(pd.DataFrame({"s": sizes}), [0, 1, 0]).get_n_leaves() == 3
    assert (
        TreeClassifier().fit(pd.DataFrame({"s": sizes.as_unordered()}), [0, 1, 0]).get_n_leaves()
        == 2
    )


def test_dates_split_at_round_moments():
    days = TreeClassifier().fit({"d": [date(2020, 1, 1), date(2020, 1, 9)]}, [0, 1]).tree_
    assert days.schema.columns[0].decode(days.rule_value[0]) == date(2020, 1, 5)
    X = {"t": [datetime(2020, 1, 1, 9, 41, 7), datetime(2020, 1, 1, 10, 3, 2)]}
    times = TreeClassifier().fit(X, [0, 1]).tree_
    assert times.schema.columns[0].decode(times.rule_value[0]) == datetime(2020, 1, 1, 10)


@compiled_only
def test_a_chain_ten_thousand_deep_fits_saves_loads_and_predicts(tmp_path):
    X, y = column(range(10_001)), np.arange(10_001) % 2
    model = TreeClassifier().fit(X, y)
    assert model.get_depth() == 10_000
    model.save(tmp_path / "chain.json")
    np.testing.assert_array_equal(sapwood.load(tmp_path / "chain.json").predict(X), y)
