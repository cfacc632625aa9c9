import numpy as np
import polars as pl
import pytest

from sapwood import C45Classifier, InputError
from sapwood.data.encode import encode
from sapwood.tree.conditions import walk
from tests.classic.slow_c45 import SlowC45
from tests.classic.tables import random_table
from tests.shared import reference, table


@pytest.mark.parametrize("name", ["weather_nominal", "iris", "german_credit", "breast_cancer"])
@pytest.mark.parametrize(("setting", "confidence"), [("default", 0.25), ("unpruned", None)])
def test_gives_j48s_tree(name, setting, confidence):
    X, y = table(name)
    expected, model = (
        reference(f"j48_{name}")[setting],
        C45Classifier(confidence=confidence).fit(X, y),
    )
    assert (model.get_n_leaves(), model.tree_.n_nodes) == (expected["leaves"], expected["size"])
    assert model.predict(X).tolist() == expected["predicted"]


@pytest.mark.parametrize(("name", "leaves"), [("vote", (6, 19)), ("soybean", (60, 120))])
def test_gives_j48s_leaf_counts_on_tables_with_gaps(name, leaves):
    """The counts are from `python -m benchmarks.classic agreement`."""
    X, y = table(name)
    assert (
        tuple(C45Classifier(confidence=c).fit(X, y).get_n_leaves() for c in (0.25, None)) == leaves
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_equals_plain_recursion(gaps):
    n_raised = 0
    for seed in range(12):
        X, y, weights = random_table(seed, gaps=gaps)
        data, confidence, least = (
            encode(X),
            [0.25, 0.1, 0.5, None][seed % 4 if seed < 4 else 0],
            1 + seed % 3,
        )
        slow = SlowC45(data.values, data.schema.is_category, y, weights, confidence, least)
        model = C45Classifier(confidence=confidence, min_samples_leaf=least)
        tree = model.fit(X, y, weights).tree_
        leaves = [node for node, _, _ in walk(tree) if tree.is_leaf[node]]
        np.testing.assert_allclose(
            (tree.value * tree.weight[:, None])[leaves], slow.leaf_classes(), atol=1e-9
        )
        n_raised += slow.n_raised
    assert n_raised > 0


def test_a_gap_is_shared_in_training_and_takes_one_branch_in_prediction():
    X = pl.DataFrame({"c": ["a"] * 6 + ["b"] * 3 + [None] * 3})
    model = C45Classifier().fit(X, [0] * 6 + [1] * 3 + [0, 0, 1])
    assert model.tree_.weight.tolist() == pytest.approx([12, 8, 4])
    assert model.tree_.n_rows.tolist() == [12, 9, 3]
    assert model.predict_proba(X[-1:])[0] == pytest.approx([(6 + 4 / 3) / 8, (2 / 3) / 8])
    assert "c is a or missing" in model.export("text")


def test_a_numeric_cut_pays_for_being_chosen():
    x, y = np.arange(12.0)[:, None], [0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 0]
    assert C45Classifier(confidence=None).fit(x, y).get_n_leaves() == 1
    assert C45Classifier(confidence=None).fit(x > 5, y).get_n_leaves() == 2


def test_a_chain_deeper_than_pythons_stack():
    x = np.arange(1100 * 30.0)
    model = C45Classifier().fit(x[:, None], x // 30 % 2)
    assert model.get_depth() == 1099
    assert model.score(x[:, None], x // 30 % 2) == 1


def test_absent_levels_of_a_wide_column_get_no_branch():
    level = np.repeat(np.arange(600), 4)
    X = pl.DataFrame({"half": level < 300, "level": level.astype(str), "noise": ["a", "b"] * 1200})
    y = np.where(level < 300, level % 2, 2)
    model = C45Classifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (301, 1)


@pytest.mark.parametrize("confidence", [0, 0.6, -1, "low"])
def test_confidence_is_checked(confidence):
    with pytest.raises(InputError, match="confidence"):
        C45Classifier(confidence=confidence).fit([[0], [1]], [0, 1])
