"""Bands, leaf numbers, and the figures that the text and the pictures show or leave out."""

import re
from dataclasses import replace
from datetime import date
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import sapwood
from sapwood.data.encode import encode_as
from sapwood.export import export
from sapwood.export.display import Display
from sapwood.learn.splits import Split
from sapwood.tree.conditions import nodes_to
from sapwood.tree.fitted import Decision
from sapwood.tree.numbering import segment_numbers
from sapwood.tree.route import route
from tests.cli.running import cli  # noqa: F401
from tests.export.trees import built, cut, random_tree

# ruff: noqa: F811

FORMATS = ("text", "svg", "dot")


def labels(text):
    """The conditions of a printed tree, with their stems."""
    return [
        re.split(r"(?<=[^│ ])  ", line)[0] for line in text.splitlines() if re.search("[├└]", line)
    ]


def words(tree, format, **options):
    """What a reader sees of an export, without its markup."""
    written = export(tree, format, **options)
    if format == "svg":
        texts = ElementTree.fromstring(written).findall(".//{*}text")
        written = " ".join(text.text for text in texts)
    return " ".join(written.replace("\\n", " ").split())


def grouped(*groups):
    """A tree on x with a leaf for each group of targets."""
    root = None
    for at in reversed(range(len(groups) - 1)):
        root = cut(0, at, None, root)
    x, y = zip(*((at, value) for at, group in enumerate(groups) for value in group), strict=True)
    return built(root, {"x": list(x)}, list(y), regression=isinstance(y[0], float))


def answers(n_yes, n_rows):
    return ["yes"] * n_yes + ["no"] * (n_rows - n_yes)


@pytest.mark.parametrize("seed", range(40))
def test_a_row_meets_one_band_of_each_question_and_ends_where_predict_sends_it(seed):
    tree, rows = random_tree(seed, depth=5)
    values = encode_as(rows[:60], tree.schema)[0]
    display = Display(tree, [None, 7][seed % 2], details=seed % 3 == 0)
    below = {
        band.node: [b for b in display.bands if b.parent == band.node] for band in display.bands
    }
    for row, leaf in zip(values.tolist(), route(tree, values), strict=True):
        band = display.bands[0]
        while not band.is_end:
            [band] = [b for b in below[band.node] if b.condition.holds(row[b.condition.feature])]
        assert band.node in nodes_to(tree, leaf)
        assert segment_numbers(tree)[leaf] in band.segments
    assert [n for end in display.ends for n in end.segments] == [*range(1, tree.n_leaves + 1)]


def meets(label, row):
    """Read a printed condition as a person would."""
    name = re.search(r"\b(age|shop)\b", label)[0]
    if row[name] is None:
        return label.endswith(("or missing", "is missing")) or label.endswith("is anything")
    label = label.removesuffix(" or missing")
    if label.endswith(" missing"):
        return label.endswith("not missing")
    if name == "age":
        return eval(label, {}, row)
    return (row[name] in re.findall(r"s\d", label)) != (" not " in label)


@pytest.mark.parametrize("seed", range(10))
def test_the_printed_words_lead_every_row_to_its_leafs_number(seed):
    rng = np.random.default_rng(seed)
    age, shop = rng.integers(18, 70, 300).astype(float), rng.integers(10, size=300)
    y = np.sin(age / 6) + shop % 4 / 2 + rng.normal(size=300) / 2
    age[rng.random(300) < 0.1] = np.nan
    X = pl.DataFrame({"age": age, "shop": [f"s{code}" for code in shop]}).fill_nan(None)
    model = sapwood.TreeRegressor(max_leaf_nodes=20).fit(X, y)
    lines = model.export().splitlines()[1:]
    # Every age with every shop, so that some rows bring a level that a node never saw.
    new = X.select(pl.col("age").unique()).join(X.select(pl.col("shop").unique()), how="cross")
    assert len(lines) < model.tree_.n_nodes - 1

    parsed = [re.match(r"([│ ]*)[├└] (.*?)  +(?:→ +(\d+))?", line).groups() for line in lines]
    for row, leaf in zip(new.to_dicts(), model.apply(new), strict=True):
        depth, reached = 0, []
        for stems, label, number in parsed:
            depth = min(depth, len(stems))
            if len(stems) == depth and meets(label, row):
                depth += 2
                reached += [int(number)] if number else []
        assert reached == [segment_numbers(model.tree_)[leaf]]


def test_consecutive_cuts_are_bands_under_one_question():
    root = cut(0, 35, cut(0, 25, missing_child=1, saw_missing=True), saw_missing=True)
    tree = built(root, {"age": [20, 30, None, 40]}, list("abba"))
    assert labels(export(tree)) == ["├ age <= 25", "├ 25 < age <= 35 or missing", "└ age > 35"]
    assert labels(export(tree, max_leaves=2)) == ["├ age <= 35 or missing", "└ age > 35"]
    for format in ("svg", "dot"):
        assert words(tree, format).count("age?") == 1
        assert "> 25 and ≤ 35 or missing" in words(tree, format)


def test_dates_ordered_levels_and_categories_form_bands_too():
    def banded(x):
        return labels(sapwood.TreeRegressor().fit({"x": x}, [0, 0, 1, 1, 5, 5]).export())

    days = [date(2024, 1, day) for day in (1, 2, 3, 4, 5, 6)]
    assert banded(days)[1] == "├ 2024-01-02 < x <= 2024-01-04"
    ordered = pl.Series(list("FEDCBA"), dtype=pl.Enum(list("FEDCBA")))
    assert banded(ordered) == ["├ x in {F, E}", "├ x in {D, C}", "└ x in {B, A}"]
    assert banded(list("adbecf")) == ["├ x in {a, d}", "├ x in {b, e}", "└ x in {c, f}"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_tested_split_keeps_its_statistic(format):
    root = cut(0, 2.5, cut(0, 1.5, statistic=7.25, log_p=-1.0), statistic=12.5, log_p=-2.0)
    tree = built(root, {"x": [1, 2, 3]}, list("aba"), test_name="chi-square")
    assert "chi-square 12.5" in words(tree, format) and "chi-square 7.25" in words(tree, format)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("max_leaves", [None, 2])
@pytest.mark.parametrize(
    ("y", "root", "inner"),
    [
        (["no"] * 5 + ["yes"] * 3, "38% yes", "75%"),
        (list("aaaabccc"), "50% a", "75%"),
        ([1.0] * 4 + [2.0, 4.0, 6.0, 16.0], "mean 4", "mean 7"),
    ],
)
def test_inner_and_folded_nodes_show_their_rate_or_mean(format, max_leaves, y, root, inner):
    columns = {"x": range(8), "z": range(8)}
    tree = built(cut(0, 3, None, cut(1, 5)), columns, y, regression=isinstance(y[0], float))
    seen = words(tree, format, max_leaves=max_leaves)
    assert root in seen and inner in seen
    assert ("2-3" in seen) == (max_leaves == 2)


def test_the_picture_numbers_its_leaves_in_reading_order():
    tree = random_tree(3)[0]
    leaves = ElementTree.fromstring(export(tree, "svg")).findall("*[@class='node leaf']")
    shown = {int(leaf.get("data-node")): int(leaf.find("{*}text").text) for leaf in leaves}
    assert shown == {node: segment_numbers(tree)[node] for node in np.flatnonzero(tree.is_leaf)}


@pytest.mark.parametrize("format", FORMATS)
def test_marks_and_model_values_that_change_no_answer_are_only_in_the_details(format):
    model = sapwood.TreeClassifier(shrinkage_rows=5).fit(
        {"x": range(20)}, ["no"] * 12 + ["yes"] * 8
    )
    plain, detailed = (words(model.tree_, format, details=flag) for flag in (False, True))
    assert "*" not in plain and "model" not in plain
    assert "* Missing values go this way" in detailed and "88%" in detailed


@pytest.mark.parametrize("format", FORMATS)
def test_the_model_is_shown_where_a_label_goes_against_the_counts(format):
    x, y = [0] * 10 + [1] * 10, answers(0, 10) + answers(4, 10)
    tree = sapwood.TreeClassifier(class_weight="balanced").fit({"x": x}, y).tree_
    assert "40%" in words(tree, format) and "73%" in words(tree, format)
    assert "after weights or shrinkage" in words(tree, format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_threshold_is_stated_in_the_terms_that_explain_the_flags(format):
    tree = replace(grouped(answers(2, 100), answers(12, 100)), decision=Decision(1, 0.1))
    assert "its share of a leaf's rows is at least 10%" in words(tree, format)
    assert "model" not in words(tree, format)

    raised = replace(tree, value=np.array([[0.7, 0.3], [0.9, 0.1], [0.45, 0.55]]))
    seen = words(replace(raised, decision=Decision(1, 0.5)), format)
    assert "model's probability of it is at least 0.5" in seen and "55%" in seen
    folded = words(replace(raised, decision=Decision(1, 0.5)), format, max_leaves=1)
    assert "model's probability of it is at least 0.5" in folded


def test_rounding_never_carries_a_rate_across_the_threshold():
    tree = replace(grouped(answers(116, 1000), answers(124, 1000)), decision=Decision(1, 0.12))
    assert "11.6%" in export(tree)
    assert "12.4%" in export(replace(tree, decision=Decision(1, 0.122)))


@pytest.mark.parametrize(("predicted", "has_mean"), [(11.3, False), (14.0, True)])
def test_a_mean_stands_beside_a_prediction_only_if_they_really_differ(predicted, has_mean):
    tree = grouped([0.0, 1.0, 2.0] * 4, [10.0, 11.0, 12.0] * 4)
    tree = replace(tree, value=np.array([[6.0], [1.0], [predicted]]))
    assert ("mean" in export(tree).splitlines()[0].partition("#")[2]) == has_mean
    assert ("mean 11" in words(tree, "svg")) == has_mean


def test_a_list_of_categories_is_wrapped_before_it_is_cut():
    names = [f"district {at}" for at in range(12)]
    split = Split(feature=0, rule_value=range(12), rule_child=[0, 1] * 6, children=[None] * 2)
    text = export(built(split, {"x": names}, [0, 1] * 6), width=80)
    assert all(re.search(rf"{name}\b", text) for name in names)
    assert max(map(cell_len, text.splitlines())) <= 80


def test_the_command_shows_the_details_on_request(cli):
    sapwood.TreeClassifier().fit({"x": [1, 2]}, ["a", "b"]).save("tree.json")
    assert "*" not in cli("show", "tree.json").out
    assert "* Missing values go this way" in cli("show", "tree.json", "--details").out
    assert "does not apply to sql" in cli.refused("show", "tree.json", "--details", "--format=sql")
