"""What a report finds out about a fit, against refitting and walking the trees row by row."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import clone

from sapwood.evaluation.summaries.leaves import leaf_outcomes
from sapwood.export.explain import explain
from sapwood.tree.route import route
from sapwood.workflow import inspection
from sapwood.workflow.fold_trees import importances, recurrences, top_splits
from tests.report.runs import patient_run, patients, run

METRICS = {"ill": "roc_auc", "stage": "accuracy", "cost": "r2"}


def plainly_scored(tree, values, y):
    leaves = route(tree, values)
    if tree.classes is None:
        return metrics.r2_score(y, tree.value[leaves, 0])
    if len(tree.classes) == 2:
        return metrics.roc_auc_score(y == "yes", tree.value[leaves, tree.classes.index("yes")])
    return metrics.accuracy_score(y, np.array(tree.classes)[tree.decided_class[leaves]])


@pytest.mark.parametrize("target", METRICS)
def test_importance_is_the_score_lost_by_shuffling_a_column(target):
    result, _ = patient_run(target)
    folds, y, rng = inspection.fold_trees(result), result.y.to_numpy(), np.random.default_rng(1)
    truth = inspection.true_values_of(result)
    found = importances(folds, result.data.values, truth, METRICS[target], rng)

    def lost(fold, feature):
        rows = np.tile(fold.rows, 60)
        shuffled = result.data.values[rows]
        shuffled[:, feature] = rng.permutation(shuffled[:, feature])
        intact = plainly_scored(fold.tree, result.data.values[fold.rows], y[fold.rows])
        return intact - plainly_scored(fold.tree, shuffled, y[rows])

    assert [each.feature for each in found[:2]] == [0, 1]
    for each in found:
        expected = np.mean([lost(fold, each.feature) for fold in folds])
        assert each.drop == pytest.approx(expected, rel=0.06, abs=0.01)


@pytest.mark.parametrize("target", METRICS)
def test_the_learning_curve_is_the_recipe_refitted_on_fewer_rows(target):
    result, _ = patient_run(target)
    fold, truth = inspection.fold_trees(result)[0], inspection.true_values_of(result)
    order = inspection.training_order(result, fold, truth, np.random.default_rng(5))
    points = inspection.learning_curve(
        result, [fold], truth, METRICS[target], np.random.default_rng(5)
    )
    values, y = result.data.values, result.y.to_numpy()

    assert len(points) == 4 and points[-1].rows == len(y) - len(fold.rows)
    for point in points:
        rows = np.sort(order[: point.rows])
        tree = clone(result.estimator).fit(result.data.take(rows), y[rows]).tree_
        assert point.training == pytest.approx(plainly_scored(tree, values[rows], y[rows]))
        assert point.validation == pytest.approx(
            plainly_scored(tree, values[fold.rows], y[fold.rows])
        )


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_smaller_table_keeps_clear_of_the_tested_groups_and_of_the_future(role):
    table = patients(150).select("age", "ill").with_columns(key=np.arange(150) * 7 % 50)
    result, _ = run(table, "ill", **{role: "key"})
    keys, truth = table["key"].to_numpy(), inspection.true_values_of(result)
    for fold in inspection.fold_trees(result):
        order = inspection.training_order(result, fold, truth, np.random.default_rng(0))

        assert len(order) == fold.tree.n_rows[0]
        assert set(keys[order]).isdisjoint(keys[fold.rows])
        assert np.count_nonzero(np.diff(keys[order])) == len(set(keys[order])) - 1
        assert role == "group" or keys[order[0]] == keys[order].max() < keys[fold.rows].min()


@pytest.mark.parametrize("target", METRICS)
def test_recurrence_counts_the_trees_that_ask_the_same_of_most_rows(target):
    result, _ = patient_run(target)
    tree, values = result.tree, result.data.values[:120]
    others = [fold.tree for fold in result.evaluation.folds]
    own, *paths = ([explain(each, row).path for row in values] for each in (tree, *others))

    for found in recurrences(tree, top_splits(tree, 7), others, values):
        here = [row for row, path in enumerate(own) if found.node in path]
        feature, depth, same, on_the_way = tree.feature[found.node], tree.depth[found.node], 0, 0
        for other, ways in zip(others, paths, strict=True):
            asked = [other.feature[list(ways[row])].tolist() for row in here]
            on_the_way += 2 * sum(feature in each for each in asked) > len(here)
            same += 2 * sum(each[depth : depth + 1] == [feature] for each in asked) > len(here)
        assert (found.same, found.on_the_way) == (same, on_the_way)


def test_leave_one_out_which_keeps_no_trees_is_still_inspected():
    result, _ = run(patients(40).select("age", "shoe", "ill"), "ill", cv="loo", method="chaid")
    found = inspection.inspect_fit(result)

    assert found.n_folds == 5
    assert found.importances[0].feature == 0


@pytest.mark.parametrize("target", METRICS)
def test_a_leafs_outcome_is_that_of_the_sealed_rows_in_it(target):
    result, tested = patient_run(target)
    tree, held_out = result.tree, tested.evaluation.predictions
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    found = leaf_outcomes(tree, tested.leaves, held_out.encoded, leaves)

    assert sum(outcome.rows for outcome in found.values()) == 100
    for leaf, outcome in found.items():
        true, said = (each[tested.leaves == leaf] for each in (held_out.y_true, held_out.y_pred))
        counted = true if target == "cost" else true == ("yes" if target == "ill" else said)
        hidden = target == "cost" and len(true) == 1
        assert outcome.value == pytest.approx(np.nan if hidden else counted.mean(), nan_ok=True)
