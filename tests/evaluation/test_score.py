import numpy as np
import pytest
from scipy.special import expit

from sapwood import InputError, TreeClassifier, TreeRegressor, metrics, score
from sapwood.evaluation.scoring import score_tree


def codes(result):
    return {warning.code for warning in result.warnings}


def test_calling_everybody_well_is_shown_for_what_it_is():
    result = score(["ill"] * 10 + ["well"] * 990, ["well"] * 1000)
    scores = result.scores
    assert (scores["accuracy"].value, scores["accuracy"].baseline) == (0.99, 0.99)
    assert (scores["recall"].value, scores["f1"].value) == (0, 0)
    assert np.isnan(scores["precision"].value)
    assert scores["precision"].reason == "no row is predicted positive"
    assert codes(result) == {"no-better-than-baseline", "imbalanced", "class-never-predicted"}
    assert list(scores)[:2] == ["recall", "precision"]
    assert "Positive class: ill" in str(result)


def test_twenty_of_twenty_right_has_wilsons_interval():
    accuracy = score([0, 1] * 10, [0, 1] * 10).scores["accuracy"]
    assert (accuracy.low, accuracy.high, accuracy.method) == (
        pytest.approx(0.8389, abs=5e-5),
        1,
        "Wilson",
    )


@pytest.mark.parametrize(
    "given",
    [
        {"y_true": [0, 1] * 10, "proba": [0.0, 1.0] * 10},
        {"y_true": [0, 1] * 10, "proba": [1.0, 0.0] * 10},
        {"y_true": [0, 1] * 10, "proba": [0.5] * 20},
        {"y_true": [0, 1] * 10, "proba": [0.2, 0.8] * 10, "groups": np.arange(20) // 2},
        {"y_true": [0, 1, 2] * 5, "proba": np.tile(np.eye(3), (5, 1))},
        {"y_true": [1], "proba": [0.7]},
        {"y_true": [0.5, 1.5, 4.0], "y_pred": [0.5, 1.5, 4.0]},
        {"y_true": [0.1] * 3, "y_pred": [0.2] * 3},
    ],
)
def test_no_interval_has_zero_width(given):
    result = score(**given)
    defined = [each for each in result.scores.values() if each.reason is None]
    assert len(defined) >= 3
    for each in defined:
        assert each.low <= each.value <= each.high, each
        assert each.high - each.low > 1e-3, each
    assert defined[0].metric in str(result)


def test_a_constant_target_has_no_r2():
    r2 = score([0.1] * 3, [0.2] * 3).scores["r2"]
    assert np.isnan(r2.value)
    assert "all the same" in r2.reason


def test_each_score_is_its_function_with_its_own_kind_of_interval():
    rng = np.random.default_rng(0)
    risk = rng.random(300)
    y = rng.random(300) < risk
    result = score(y, proba=risk)
    scores, matrix = result.scores, result.confusion
    assert matrix == metrics.confusion_matrix(y, risk >= 0.5)
    assert scores["log_loss"].value == metrics.log_loss(y, risk)
    delong = metrics.delong_interval(y, risk)  # With many positives, ours comes close to it.
    assert (scores["auc"].low, scores["auc"].high) == pytest.approx(delong, abs=0.01)
    for name, hits, misses in [
        ("recall", matrix.tp, matrix.fn),
        ("precision", matrix.tp, matrix.fp),
        ("specificity", matrix.tn, matrix.fp),
        ("fall_out", matrix.fp, matrix.tn),
    ]:
        expected = metrics.wilson_interval(hits, hits + misses)
        assert (scores[name].low, scores[name].high) == pytest.approx(expected)
    expected = metrics.bootstrap_interval("f1", y, risk >= 0.5)
    assert (scores["f1"].low, scores["f1"].high) == pytest.approx(expected, abs=0.01)
    assert not result.warnings
    assert result.to_frame()["value"].to_list() == [each.value for each in scores.values()]


def test_intervals_from_counts_cover_the_truth_when_positives_are_few():
    rng = np.random.default_rng(0)

    def draw(n):
        signal = 2 * rng.normal(size=n) - 3.5
        return rng.random(n) < expit(signal), signal > -1.5

    names = ["f1", "mcc", "balanced_accuracy"]
    everybody = draw(200_000)
    truth = [getattr(metrics, name)(*everybody) for name in names]
    results = [score(*draw(100), metrics=names).scores for _ in range(100)]
    for name, true in zip(names, truth, strict=True):
        assert np.mean([each[name].low <= true <= each[name].high for each in results]) >= 0.9


def test_copies_of_rows_do_not_narrow_the_interval_when_grouped():
    y, pred = np.random.default_rng(0).integers(2, size=(2, 60))
    once = score(y, pred).scores["accuracy"]
    grouped = score(y.repeat(9), pred.repeat(9), groups=np.arange(60).repeat(9)).scores["accuracy"]
    assert (grouped.low, grouped.high) == pytest.approx((once.low, once.high), abs=0.02)


@pytest.mark.parametrize(
    ("y", "pred", "task"),
    [
        ([1, 2, 3], [1, 2, 2], "classification"),
        ([1, 2, 3], [1.1, 2, 2], "regression"),
        (np.arange(50), np.arange(50), "regression"),
        (np.arange(300) % 30, np.arange(300) % 30, "classification"),
    ],
)
def test_the_task_follows_the_values_unless_a_metric_settles_it(y, pred, task):
    assert score(y, pred).task == task
    assert score(y, pred, metrics="mae").task == "regression"


def test_one_column_for_one_class_of_many_is_scored_against_the_rest():
    result = score(list("abcc"), proba=[0.1, 0.6, 0.9, 0.4], positive="c")
    assert result.classes == ("not c", "c")
    assert (result.scores["accuracy"].value, result.scores["roc_auc"].value) == (0.5, 0.75)


def test_margins_are_only_ranked():
    assert list(score([0, 1, 1], proba=[-2, 3, 1]).scores) == ["roc_auc", "average_precision"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "nothing to score"),
        ({"y_pred": [0.2, 0.7]}, "pass them with `proba`"),
        ({"y_pred": [0, 1], "metrics": "roc_auc"}, "needs `proba`"),
        ({"proba": [0.2, 0.7], "metrics": "rmse"}, "scores numbers"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(given, message):
    with pytest.raises(InputError, match=message):
        score([0, 1], **given)


def test_a_test_set_takes_its_baseline_and_positive_class_from_the_training_rows():
    X = np.arange(10.0)[:, None]
    tree = TreeClassifier().fit(X, ["a"] * 7 + ["b"] * 3).tree_
    result = score_tree(tree, X[5:], ["a", "new", "b", "b", "b"])
    assert result.positive == "b"
    assert result.confusion.counts.tolist() == [[1, 0, 0], [0, 3, 0], [1, 0, 0]]
    assert score_tree(tree, X[6:], list("abbb")).scores["accuracy"].baseline == 0.25

    result = score_tree(TreeRegressor().fit(X, X[:, 0]).tree_, X[8:], [8, 10])
    assert (result.scores["mae"].value, result.scores["mae"].baseline) == (0.5, 4.5)


def test_labels_print_as_text():
    assert "\x1b" not in str(score(["\x1b[31mred", "b", "b"], ["b"] * 3))


def test_a_results_predictions_count_as_one_column_a_class():
    truth, proba = [0, 1, 2, 1], [[0.8, 0.1, 0.1], [0.3, 0.4, 0.3], [0.1, 0.1, 0.8], [0, 1, 0]]
    again = score(truth, proba=score(truth, proba=proba).predictions, positive=1)
    assert again.classes == (0, 1, 2)
    assert again.scores["recall"].value == 1
