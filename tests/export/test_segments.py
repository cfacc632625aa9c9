"""Segments: their figures, their numbers in every view, and which rules may be joined."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import sapwood
from sapwood import InputError
from sapwood.data.encode import encode_as
from sapwood.export import export
from sapwood.export.alike import are_alike
from sapwood.export.explain import explain
from sapwood.export.records import node_records
from sapwood.export.rules import rule_regions
from sapwood.export.segments import segments
from sapwood.tree.conditions import walk
from sapwood.tree.route import route
from tests.export.checks import LANGUAGES, run_exports
from tests.export.trees import built, cut, random_tree
from tests.report.runs import patients

COLUMNS = "age", "smoker", "shoe"
LEARNERS = [
    (sapwood.TreeClassifier(max_leaf_nodes=6), "ill"),
    (sapwood.TreeClassifierCV(cv=3), "ill"),
    (sapwood.TreeClassifierCV(cv=3, positive="middle"), "stage"),
    (sapwood.C45Classifier(), "stage"),
    (sapwood.CHAIDClassifier(), "ill"),
    (sapwood.CHAIDRegressor(), "cost"),
    (sapwood.TreeRegressor(max_leaf_nodes=6), "cost"),
]


def covered_by_each_rule(tree, **options):
    lists = re.findall(r"^ +segments? ([\d, ]+)$", export(tree, "rules", **options), re.MULTILINE)
    return [[*map(int, numbers.split(","))] for numbers in lists]


def in_a_row(*leaves, regression=False):
    """A tree with one leaf for each list of targets, in that order."""
    root = None
    for at in reversed(range(len(leaves) - 1)):
        root = cut(0, at + 0.5, None, root)
    x = np.repeat(np.arange(len(leaves)), [*map(len, leaves)])
    return built(root, {"x": x}, [y for leaf in leaves for y in leaf], regression=regression)


def risk(cases, rows):
    return [1] * cases + [0] * (rows - cases)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("seed", range(3))
def test_exported_code_counts_the_leaves_off_in_reading_order(seed, language):
    tree, rows = random_tree(seed)
    in_order = [node for node, _, _ in walk(tree) if tree.is_leaf[node]]
    leaves = route(tree, encode_as(rows, tree.schema)[0])
    [numbers] = run_exports(tree, rows, language, ["segment"])
    assert numbers == [in_order.index(leaf) + 1 for leaf in leaves]


@pytest.mark.parametrize("seed", range(10))
def test_rules_records_and_explanations_give_a_row_one_number(seed):
    tree, rows = random_tree(seed)
    in_order = [node for node, _, _ in walk(tree) if tree.is_leaf[node]]
    listed, records = segments(tree), node_records(tree)
    by_number = {each["segment"]: each for each in listed}
    assert sorted(by_number) == list(range(1, tree.n_leaves + 1)) and str(listed)
    assert all(each["segment"] is None for each in records if not each["is_leaf"])
    rules = list(zip(rule_regions(tree), covered_by_each_rule(tree), strict=True))
    values = encode_as(rows[:40], tree.schema)[0]
    for row, leaf in zip(values, route(tree, values), strict=True):
        number, why = in_order.index(leaf) + 1, explain(tree, row)
        [covered] = [ns for (path, _), ns in rules if all(path[f].holds(row[f]) for f in path)]
        assert number in covered and why.segment == records[leaf]["segment"] == number
        assert str(why.evidence).endswith(f"; segment {number}")
        segment, evidence = by_number[number], why.evidence
        assert (segment["rows"], segment["prediction"]) == (evidence.rows, why.prediction)
        stated = [segment.get("rate"), segment.get("mean"), segment["low"], segment["high"]]
        ends = evidence.interval or (None, None)
        assert stated == pytest.approx([evidence.rate, evidence.mean, *ends])


@pytest.mark.parametrize(("learner", "target"), LEARNERS)
def test_the_figures_are_those_of_each_segments_rows(learner, target):
    training, test = patients(400), patients(150, seed=1)
    learner.fit(training[COLUMNS], training[target])
    listed = learner.segments(test[COLUMNS], test[target])
    assert [{k: v for k, v in each.items() if "test_" not in k} for each in listed] == (
        learner.segments()
    )
    key = "mean" if target == "cost" else "rate"
    is_ranked = target != "stage" or getattr(learner, "positive", None) is not None
    order = [each[key if is_ranked else "rows"] for each in listed if each["rows"]]
    assert order == sorted(order, reverse=True) and len(order) > 2
    for prefix, table in (("", training), ("test_", test)):
        numbers, so_far = learner.segment(table[COLUMNS]), np.zeros(len(table), bool)
        for each in listed:
            y = (table[target] if key == "mean" else table[target] == each["rate_of"]).to_numpy()
            inside = numbers == each["segment"]
            so_far |= inside
            expected = {
                "rows": inside.sum(),
                "share": inside.mean(),
                key: y[inside].mean() if inside.any() else None,
                "lift": y[inside].mean() / y.mean() if inside.any() else None,
                "cumulative_share": so_far.mean(),
                "cumulative_target_share": y[so_far].sum() / y.sum() if is_ranked else None,
                "low": None,
                "high": None,
            }
            if key == "mean" and inside.sum() > 1:
                interval = stats.ttest_1samp(y[inside], 0).confidence_interval()
                expected["low"], expected["high"] = interval
            elif key == "rate" and inside.any():
                found = stats.binomtest(int(y[inside].sum()), int(inside.sum()))
                expected["low"], expected["high"] = found.proportion_ci(method="wilson")
            assert {name: each[prefix + name] for name in expected} == pytest.approx(expected)


def test_segments_are_plain_records_that_print_as_a_table():
    table = patients(200)
    tree = sapwood.TreeClassifier(max_leaf_nodes=3).fit(table[COLUMNS], table["ill"])
    listed = tree.segments()
    assert json.loads(json.dumps(listed)) == pickle.loads(pickle.dumps(listed)) == listed
    assert pl.DataFrame(listed).to_dicts() == pd.DataFrame(listed).to_dict("records") == listed
    assert all(each["rule"] in str(listed) for each in listed) and "flatter" in str(listed)
    with pytest.raises(InputError, match="both X and y"):
        tree.segments(table[COLUMNS])


@pytest.mark.parametrize(
    ("leaves", "lifts", "shares"),
    [
        ([[1, 1], [3, 3]], [1.5, 0.5], [0.75, 1]),
        ([[-1, -1], [-3, -3]], [0.5, 1.5], [0.25, 1]),
        ([[-1, -1], [1, 1]], [None] * 2, [None] * 2),
        ([[-1, 2], [3, 3]], [None] * 2, [None] * 2),
        ([[0, 0], [0, 0]], [None] * 2, [None] * 2),
    ],
)
def test_lift_and_shares_of_a_total_need_a_target_of_one_sign(leaves, lifts, shares):
    listed = segments(in_a_row(*leaves, regression=True))
    assert [each["lift"] for each in listed] == lifts
    assert [each["cumulative_target_share"] for each in listed] == shares
    assert ("mean nothing here" in str(listed)) == (lifts[0] is None)


def test_weights_change_no_figure_and_the_table_says_so():
    plain, weighted = (
        segments(built(cut(0, 1.5), {"x": [1, 1, 2, 2]}, [0, 1, 1, 1], weights=weights))
        for weights in (None, np.array([9.0, 1, 1, 1]))
    )
    assert [each["rate"] for each in weighted] == [each["rate"] for each in plain] == [1, 0.5]
    assert "weights" in str(weighted) and "weights" not in str(plain)


def test_a_rule_gives_the_models_probability_only_where_the_rows_would_mislead():
    y, weights = [0, 0, 0, 1, 0, 0, 1], np.array([1.0, 1, 1, 2, 1, 1, 8])
    tree = built(cut(0, 1.5), {"x": [1, 1, 1, 1, 2, 2, 2]}, y, weights=weights)
    assert re.findall(r"model says (\d+)", export(tree, "rules")) == ["80"]
    assert re.findall(r"model says (\d+)", export(tree, "rules", details=True)) == ["40", "80"]
    assert "*" not in export(tree, "rules") and "1.5 *" in export(tree, "rules", details=True)


def test_leaves_without_rows_keep_their_numbers_and_come_last():
    # No row can be both up to 1.5 and above 5, and none in training was above 9.
    root = cut(0, 1.5, cut(0, 5.0), cut(0, 9.0, missing_child=1))
    tree = built(root, {"x": [1, 1, 2, 2]}, [0, 0, 1, 1])
    found = [(each["segment"], each["rule"], each["rate"]) for each in segments(tree)]
    assert found == [
        (3, "1.5 < x <= 9", 1),
        (1, "x <= 1.5", 0),
        (2, "no row", None),
        (4, "x > 9", None),
    ]
    assert covered_by_each_rule(tree, merge=False) == [[1], [3], [4]]


@pytest.mark.parametrize(
    ("leaves", "rules"),
    [
        ([risk(0, 5), risk(2, 5)], [[1, 2]]),
        ([risk(0, 50), risk(20, 50)], [[1], [2]]),
        ([risk(30, 1000), risk(33, 1000), risk(190, 1000)], [[1, 2], [3]]),
        # Each is like its neighbour, but the ends differ.
        ([risk(20, 200), risk(5, 30), risk(50, 200)], [[1], [2, 3]]),
        # The classes that are not predicted trade places.
        ([[0] * 60 + [1] * 40, [0] * 60 + [2] * 40], [[1], [2]]),
    ],
)
def test_rules_are_joined_only_where_chance_explains_the_difference(leaves, rules):
    assert covered_by_each_rule(in_a_row(*leaves)) == rules


def test_many_small_leaves_do_not_hide_a_difference():
    tree = in_a_row(*[risk(0, 5)] * 10, *[risk(2, 5)] * 10)
    leaves = [node for node, _, _ in walk(tree) if tree.is_leaf[node]]
    assert are_alike(tree, leaves[:1], leaves[-1:])
    assert not are_alike(tree, leaves[:10], leaves[10:])


def test_two_leaves_are_alike_when_pearsons_test_says_so():
    rng, verdicts = np.random.default_rng(0), set()
    for cases in rng.integers(1, 30, size=(40, 2)).tolist():
        tree = in_a_row(risk(cases[0], 60), risk(cases[1], 90))
        p_value = stats.chi2_contingency(tree.observed[1:], correction=False).pvalue
        assert are_alike(tree, [1], [2]) == (p_value >= 0.05)
        verdicts.add(p_value >= 0.05)
    assert len(verdicts) == 2


def test_equal_medians_are_not_joined_when_the_means_differ():
    x, y = np.repeat([0, 1], 100), [0.0] * 160 + [50.0] * 40
    tree = built(cut(0, 0.5), {"x": x}, y, regression=True)
    tree.value[:] = 0
    assert covered_by_each_rule(tree) == [[1], [2]]
