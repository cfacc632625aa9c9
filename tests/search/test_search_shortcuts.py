"""A search over our trees must score as if every candidate had been refitted."""

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import Pipeline

from sapwood import SearchCV, TreeClassifier, TreeRegressor, evaluate
from sapwood.estimators import grow_once
from tests.shared import PENGUINS

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

TABLE = pl.read_csv(PENGUINS).drop_nulls("body_mass_g")
CHOICES = {
    "max_depth": [1, 3, None],
    "max_leaf_nodes": [3, 7, None],
    "min_samples_split": [2, 25, 0.2],
    "min_samples_leaf": [1, 6],
    "ccp_alpha": [0.0, 0.003, 0.03],
    "min_impurity_decrease": [0.0, 0.005],
    "shrinkage_rows": [0.0, 10.0],
    "max_features": [None, 2],
}


def assert_equals_refitting(tree, space, X, y, weights=None, **options):
    """Inside a Pipeline a tree gets no shortcut."""
    fast = SearchCV(tree, space, **options).fit(X, y, sample_weight=weights)
    named = {f"tree__{name}": values for name, values in space.items()}
    slow = SearchCV(Pipeline([("tree", tree)]), named, **options).fit(X, y, sample_weight=weights)
    for key in (key for key in slow.cv_results_ if "_test_" in key or "_train_" in key):
        np.testing.assert_allclose(fast.cv_results_[key], slow.cv_results_[key], 1e-9, 1e-12)
    assert fast.cv_results_["error"] == slow.cv_results_["error"]
    assert fast.best_index_ == slow.best_index_
    assert fast.estimate_.value == pytest.approx(slow.estimate_.value)
    assert fast.best_estimator_.nodes() == slow.best_estimator_[0].nodes()
    assert fast.best_estimator_.get_params() == slow.best_estimator_[0].get_params()


@pytest.mark.parametrize("scoring", [None, "f1", "roc_auc", "log_loss"])
def test_classes(scoring):
    space = CHOICES | {"class_weight": [None, "balanced"], "criterion": ["gini", "entropy"]}
    X, y = TABLE.drop("species", "bill_length_mm"), TABLE["species"]
    options = {"method": "random", "n_trials": 12, "cv": 2, "scoring": scoring}
    assert_equals_refitting(TreeClassifier(), space, X, y, **options)


@pytest.mark.parametrize(("scoring", "weighted"), [(None, False), ("mae", True)])
def test_numbers(scoring, weighted):
    X, y = TABLE.drop("body_mass_g"), TABLE["body_mass_g"] / 1000
    weights = np.arange(len(y)) % 4 if weighted else None
    options = {"method": "random", "n_trials": 12, "cv": 2, "scoring": scoring}
    assert_equals_refitting(TreeRegressor(), CHOICES, X, y, weights, **options)


def test_leave_one_out():
    rows = TABLE[::20]
    space = {"max_depth": [1, None], "ccp_alpha": [0.0, 0.1]}
    assert_equals_refitting(
        TreeClassifier(), space, rows.drop("species"), rows["species"], cv="loo"
    )


@pytest.mark.parametrize(
    "space",
    [
        {"max_depth": [0, 2], "multiway": [False, True]},
        {"categorical_features": ["auto", ["island", "sex", "body_mass_g"]]},
    ],
)
def test_candidates_beyond_the_shortcut_are_refitted(space):
    assert_equals_refitting(TreeClassifier(), space, TABLE.drop("species"), TABLE["species"], cv=2)


@pytest.mark.parametrize(("time_limit", "expected"), [(0, 1), (3600, 27)])
def test_a_time_limit_changes_no_score(time_limit, expected):
    space = {name: CHOICES[name] for name in ("max_depth", "ccp_alpha", "max_leaf_nodes")}
    X, y = TABLE.drop("species"), TABLE["species"]
    whole, timed = (
        SearchCV(TreeClassifier(), space, time_limit=limit, cv=2).fit(X, y).cv_results_
        for limit in (None, time_limit)
    )
    np.testing.assert_equal(timed["mean_test_score"], whole["mean_test_score"][:expected])


def test_one_tree_is_grown_for_each_fold_and_leaf_size(monkeypatch):
    grown, grow_tree = [], grow_once.grow_tree
    monkeypatch.setattr(grow_once, "grow_tree", lambda *args: grown.append(1) or grow_tree(*args))
    space = {name: CHOICES[name] for name in ("max_depth", "ccp_alpha", "min_samples_leaf")}
    SearchCV(TreeClassifier(), space).fit(TABLE.drop("species"), TABLE["species"])
    assert len(grown) == 5 * 2 + 1  # The last is the winner, on all rows.


@pytest.mark.parametrize("metric", ["accuracy", "f1", "precision", "roc_auc", "average_precision"])
@pytest.mark.parametrize("n_positive", [3, 20])
def test_a_lone_candidate_scores_as_evaluate_scores_it(metric, n_positive):
    rng = np.random.default_rng(0)
    y = np.arange(60) < n_positive
    X, tree = rng.normal(size=(60, 2)) + 2 * y[:, None], TreeClassifier(max_depth=2)
    found = SearchCV(tree, {}, scoring=metric).fit(X, y).estimate_
    expected = evaluate(tree, X, y, cv=5, metrics=metric).scores[metric]
    assert (found.value, found.baseline) == pytest.approx((expected.value, expected.baseline))


@pytest.mark.parametrize("cv", [3, "loo"])
@pytest.mark.parametrize("with_train", [False, True])
def test_several_metrics_and_training_scores_equal_refitting(cv, with_train):
    rows = TABLE[::20]
    space = {"max_depth": [1, 3], "shrinkage_rows": [0.0, 5.0]}
    options = {"scoring": ["precision_macro", "brier", "mcc"], "refit": "brier", "cv": cv}
    X, y, weights = rows.drop("species"), rows["species"], 1 + np.arange(len(rows)) % 3
    assert_equals_refitting(
        TreeClassifier(), space, X, y, weights, return_train_score=with_train, **options
    )
