import json
import math
from itertools import product

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

from sapwood import (
    C45Classifier,
    CHAIDClassifier,
    CHAIDRegressor,
    InputError,
    SapwoodWarning,
    TreeClassifier,
    TreeClassifierCV,
    TreeRegressor,
)
from sapwood.base.notices import Option
from sapwood.data.encode import encode
from sapwood.data.rows import Rows
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.learn.classic.p_values import chi_square_log_p
from sapwood.learn.competitors import search
from sapwood.learn.competitors.comparison import column_gains, node_gains, split_search_of
from sapwood.report.gains_text import table_text
from tests.classic.brute_force import best_score
from tests.classic.tables import every_kind, random_table
from tests.shared import reference, table


def gains_of(X, y, **options):
    return column_gains(Rows(encode(X), encode_classes(y)), **options)


def test_weather_scores():
    gains, expected = gains_of(*table("weather_nominal")), reference("weather_attribute_scores")
    assert [one.column for one in gains] == ["outlook", "humidity", "windy", "temperature"]
    assert gains.impurity["gini"] == pytest.approx(expected["root_gini"])
    for name, known in expected["attributes"].items():
        one, test = gains[name], gains[name]["chi_square"]
        found = [one[criterion].score for criterion in gains.criteria]
        found += [one["gain_ratio"].split_information, test.dof, math.exp(test.log_p)]
        keys = (
            "information_gain",
            "gain_ratio",
            "gini_gain",
            "chi_square",
            "split_information",
            "dof",
            "p",
        )
        assert found == pytest.approx([known[key] for key in keys])
        assert {branch.label: list(branch.counts) for branch in test.branches} == known["counts"]


def test_the_blackboard():
    steps = gains_of(*table("weather_nominal")).steps()
    for line in (
        "entropy = −5/14 log₂(5/14) − 9/14 log₂(9/14) = 0.940 bits",
        "after the split = 4/14 × 0.000 + 5/14 × 0.971 + 5/14 × 0.971 = 0.694",
        "gain = 0.940 − 0.694 = 0.247",
        "ratio = 0.247 / 1.577 = 0.156",
        "Gini = 1 − (5/14)² − (9/14)² = 0.459",
        "= 3.547, on 2 degrees of freedom",
        "Best by information gain: outlook (0.247)",
    ):
        assert line in steps


@pytest.mark.parametrize(
    ("n_classes", "multiway", "seed"), list(product([0, 2, 3], [False, True], range(2)))
)
def test_every_score_is_the_best_possible(n_classes, multiway, seed, monkeypatch):
    monkeypatch.setattr(search, "_CELLS_AT_ONCE", 20)
    X, y, weights = random_table(seed, 60, n_classes)
    data, target = encode(X), (encode_classes if n_classes else encode_numbers)(y)
    gains = column_gains(Rows(data, target, weights), multiway=multiway)
    weights = np.ones(60) if weights is None else weights
    for (at, name), criterion in product(enumerate(X.columns), gains.criteria):
        found, is_category = gains[name][criterion], data.schema.is_category[at]
        best = best_score(data.values[:, at], is_category, y, weights, criterion, multiway)
        if (
            criterion == "absolute_error" and is_category and not multiway
        ):  # Ordering is a heuristic.
            assert 0 <= found.score <= best + 1e-12
        else:
            assert found.score == pytest.approx(best)
        if found.gain is not None:
            assert found.before - found.after == pytest.approx(found.gain)


@pytest.mark.parametrize(
    "model",
    [
        TreeClassifier(max_depth=3, min_samples_leaf=7, class_weight="balanced"),
        TreeClassifier(max_depth=3, criterion="gain_ratio", min_samples_leaf=0.05, multiway=True),
        TreeClassifier(max_depth=3, criterion="log_loss", multiway=True),
        TreeRegressor(max_depth=3),
        TreeRegressor(max_depth=2, criterion="absolute_error", multiway=True),
        C45Classifier(confidence=None, min_samples_leaf=8),
        CHAIDClassifier(),
        CHAIDRegressor(),
    ],
    ids=str,
)
def test_the_trees_own_column_leads_at_every_node(model):
    X, y, _ = random_table(0, 300, gaps=not isinstance(model, C45Classifier))
    tree = model.fit(X, y).tree_
    assert tree.n_leaves > 3
    for node in np.flatnonzero(tree.n_children):
        gains = model.competitors(X, y, node=node)
        assert gains[0].chosen and gains[0].column == X.columns[tree.feature[node]]
        sizes = [tree.n_rows[child] for child in tree.children(node) if tree.n_rows[child]]
        assert [branch.rows for branch in gains[0][gains.criteria[0]].branches] == sizes
        assert f"→ {gains[0].column}" in str(gains) and "Best by" in gains.steps()


def test_a_self_tuning_tree_on_every_kind_of_column():
    X, y = every_kind()
    model = TreeClassifierCV(cv=2, criterion="gini").fit(X, y > 3)
    gains = model.competitors(X, y > 3)
    assert gains[0].chosen and gains[-1].column == "empty" and not gains["empty"].splits
    assert gains["day"]["gini"].split.startswith("≤ 2024-03-0")
    assert gains.to_frame().shape == (7 * 4, 9)
    json.dumps(gains.records(), allow_nan=False)
    leaf = model.competitors(X, y > 3, node=model.tree_.n_nodes - 1)
    assert leaf.conditions and not any(one.chosen for one in leaf)


@pytest.mark.parametrize("model", [TreeClassifier(), C45Classifier(), CHAIDClassifier()], ids=str)
def test_a_shortlist_holds_the_leading_columns(model):
    X, y = table("breast_cancer")
    everything, few = (model.fit(X, y).competitors(X, y, max_columns=most) for most in (None, 4))
    assert few.columns[:4] == everything.columns[:4] and len(few) < 10
    assert f"{30 - len(few)} more columns" in str(few)
    assert few.steps().split("Best by")[1:] == everything.steps().split("Best by")[1:]


def test_the_table_says_when_the_trees_column_does_not_lead():
    X, y = table("weather_nominal")
    model = TreeClassifier(criterion="entropy", multiway=True).fit(X, y)
    assert "does not lead" not in str(model.competitors(X, y))
    assert "does not lead" in str(model.competitors(X, np.where(X["windy"] == "no", "no", "yes")))


def test_p_values_beyond_floats():
    y = np.arange(6000) % 3
    test = gains_of(y[:, None].astype(str), y)[0]["chi_square"]
    assert test.log_p == pytest.approx(chi_square_log_p(12000.0, 4.0), rel=1e-12)


def test_views_stay_small_and_inert():
    level = np.arange(3000)
    X = pl.DataFrame({"\x1b[2J漢" * 30: [f"\n漢{at}" for at in level], "same": 1})
    gains = gains_of(X, level % 2)
    text = table_text(gains, width=100)
    assert max(map(cell_len, text.splitlines())) <= 100
    assert "\x1b" not in text + gains.steps() and len(gains.steps().splitlines()) < 100
    assert "1 more column." in table_text(gains, max_columns=1)


@pytest.mark.parametrize("y", [[1] * 4, [0, 1, 0, 1]])
def test_nothing_to_gain(y):
    gains = gains_of(np.array([[0], [0], [1], [1]]), y)
    assert [best.score for best in gains[0].splits.values()] == [0] * 4
    assert "nan" not in str(gains) + gains.steps()


def test_bad_requests_are_named():
    X, y, _ = random_table(0)
    model = TreeClassifier(max_depth=1).fit(X, y)
    with pytest.raises(InputError, match="nodes 0 to 2"):
        model.competitors(X, y, node=3)
    left = model.apply(X) == 1
    with pytest.raises(InputError, match="None of these rows"):
        model.competitors(X.filter(left), y[left], node=2)
    with pytest.raises(InputError, match="criteria") as refusal:
        gains_of(X, y, criterion="squared_error")
    assert Option("criterion") in refusal.value.args[0].parts
    with pytest.raises(InputError, match="max_columns"):
        model.competitors(X, y, max_columns=0)


def test_a_criterion_without_formulas_is_not_replaced_silently():
    X, y, _ = random_table(0)
    tree, training = TreeClassifier(max_depth=1).fit(X, y).tree_, Rows(encode(X), encode_classes(y))
    with pytest.warns(SapwoodWarning, match="grown by 'hellinger'.* ranked by 'gini'"):
        gains = node_gains(tree, training, 0, split_search_of({"criterion": "hellinger"}))
    assert [notice.code for notice in gains.warnings] == ["other-criterion"]
    for params in {}, *({"criterion": name} for name in ("auto", "log_loss", "brier", "error")):
        assert not node_gains(tree, training, 0, split_search_of(params)).warnings
