"""Where scikit-learn has the same name, we give its number or say that we do not."""

import math
import warnings
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import sapwood
from sapwood import metrics
from sapwood.metrics.registry import get_metric

X, Y = make_classification(
    300, n_informative=4, n_classes=3, weights=[0.75, 0.15], flip_y=0.1, random_state=0
)
ONE_AND_TWO = 1 + (Y > 0)


def codes_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    raised = [each.message.args[0] for each in caught if each.category is sapwood.SapwoodWarning]
    return {notice.code for notice in (*raised, *getattr(result, "warnings", ()))}


def rmse(y_true, y_pred):
    return math.sqrt(np.mean((y_true - y_pred) ** 2))


@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("labels", [None, [3, 1], [9, 0]])
def test_zero_division_and_labels_give_scikit_learns_values(zero_division, average, labels):
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([0, 1, 2], 40), rng.choice([0, 2, 3], 40)
    options = {"zero_division": zero_division, "average": average, "labels": labels}
    options["sample_weight"] = rng.random(40)
    for name in ("precision", "recall", "f1"):
        expected = getattr(peer, f"{name}_score")(truth, predicted, **options)
        np.testing.assert_allclose(getattr(metrics, name)(truth, predicted, **options), expected)


def test_zero_division_fills_one_class_and_warns_only_if_asked():
    assert metrics.precision([0, 1], [0, 0], zero_division=1) == 1
    with pytest.warns(sapwood.SapwoodWarning, match="counts as 0"):
        assert metrics.precision([0, 1], [0, 0], zero_division="warn") == 0
    with pytest.raises(sapwood.InputError, match="zero_division"):
        metrics.precision([0, 1], [0, 0], zero_division=0.5)
    assert not get_metric(partial(metrics.precision, zero_division=0)).is_foreign


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_one_against_one_auc_is_scikit_learns_and_weights_repeat_rows(average):
    rng = np.random.default_rng(1)
    truth, proba = rng.choice(4, 80, p=[0.5, 0.3, 0.1, 0.1]), rng.multinomial(5, [0.25] * 4, 80) / 5
    options, weight = {"average": average, "multi_class": "ovo"}, rng.integers(1, 4, 80)
    expected = peer.roc_auc_score(truth.repeat(weight), proba.repeat(weight, axis=0), **options)
    assert metrics.roc_auc(truth, proba, sample_weight=weight, **options) == pytest.approx(expected)


def test_f_beta_ends_at_precision_and_recall():
    truth, predicted = [1, 1, 1, 1, 0], [1, 0, 0, 0, 1]
    assert metrics.f_beta(truth, predicted, 0) == 0.5
    assert (
        metrics.f_beta(truth, predicted, math.inf)
        == metrics.f_beta(truth, predicted, 1e300)
        == 0.25
    )


@pytest.mark.parametrize("scoring", ["precision_macro", "precision_weighted"])
def test_a_search_does_not_reward_never_predicting_a_class(scoring):
    options = {"scoring": scoring, "cv": StratifiedKFold(3)}
    ours = sapwood.SearchCV(LogisticRegression(), {"C": [1e-4, 1e-2, 1]}, **options)
    theirs = GridSearchCV(LogisticRegression(), {"C": [1e-4, 1e-2, 1]}, **options)
    with warnings.catch_warnings(action="ignore"):
        scores = [each.fit(X, Y).cv_results_["mean_test_score"] for each in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-12)


def test_a_tree_tuned_for_mean_precision_counts_the_classes_that_it_never_predicts():
    tree = sapwood.TreeClassifierCV(scoring="precision_macro", cv=3, criterion="gini").fit(X, Y)
    assert tree.get_n_leaves() > 1
    assert tree.size_scores_["score"][0] == pytest.approx(np.mean(Y == 0) / 3, abs=0.01)


def test_a_comparison_counts_an_unpredicted_class_and_an_evaluation_tells_that_it_does_not():
    models = {"constant": LogisticRegression(C=1e-6), "real": LogisticRegression()}
    options = {"cv": 3, "metrics": "precision_macro"}
    compared = sapwood.compare(models, X, Y, **options).results["constant"]
    alone = sapwood.evaluate(models["constant"], X, Y, **options)
    assert compared.scores["precision_macro"].value == pytest.approx(np.mean(Y == 0) / 3)
    assert alone.scores["precision_macro"].value == pytest.approx(np.mean(Y == 0))
    assert any("as scikit-learn does" in notice.message for notice in alone.warnings)


def fits(model, tree, y, scoring, **named):
    """Every way to choose or judge a model by a metric."""
    tuned = tree(scoring=scoring, cv=2, max_depth=1, **named)
    search = sapwood.SearchCV(model, {"tol": [1e-3]}, scoring=scoring, cv=2, **named)
    options = {"cv": 2, "metrics": scoring, **named}
    return [
        lambda: tuned.fit(X, y),
        lambda: search.fit(X, y),
        lambda: sapwood.evaluate(model, X, y, **options),
        lambda: sapwood.evaluate(tuned, X, y, cv=2, metrics=["mae" if y.dtype == float else "mcc"]),
        lambda: sapwood.compare({"a": model, "b": model}, X, y, **options),
        lambda: sapwood.score(y, y[::-1], metrics=scoring, **named),
    ]


@pytest.mark.parametrize(
    ("y", "scoring", "named", "warns"),
    [
        (ONE_AND_TWO, "f1", {}, True),
        (ONE_AND_TWO, "f1", {"positive": 2}, False),
        (ONE_AND_TWO, "f1_macro", {}, False),
        (3 - ONE_AND_TWO, "f1", {}, False),
    ],
)
def test_a_positive_class_that_is_not_scikit_learns_is_told(y, scoring, named, warns):
    for call in fits(LogisticRegression(), sapwood.TreeClassifierCV, y, scoring, **named):
        assert ("other-positive" in codes_of(call)) == warns


def test_a_metric_function_tells_of_its_positive_class():
    assert codes_of(lambda: metrics.recall([1, 1, 2], [1, 2, 2])) == {"other-positive"}


@pytest.mark.parametrize(
    ("scoring", "warns"),
    [
        (rmse, True),
        (peer.make_scorer(rmse), True),
        (peer.make_scorer(rmse, greater_is_better=False), False),
        (peer.mean_squared_error, False),
    ],
)
def test_a_loss_that_would_be_maximised_is_told(scoring, warns):
    for call in fits(Ridge(), sapwood.TreeRegressorCV, X[:, 0], scoring):
        assert ("metric-direction" in codes_of(call)) == warns
