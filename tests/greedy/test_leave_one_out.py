import numpy as np
import pytest

from sapwood import TreeClassifier, TreeRegressor, evaluate
from sapwood.data.encode import encode
from sapwood.learn.leave_one_out import walk
from tests.greedy.brute import learner, random_table, sized

SETTINGS = [
    {},
    {"max_depth": 3, "shrinkage_rows": 10},
    {"min_samples_leaf": 7},
    {"min_samples_split": 0.15, "min_impurity_decrease": 0.004},
    {"max_features": 2, "shrinkage_rows": 3},
]


def refitted(model, X, y):
    data, rows, found = encode(X), np.arange(len(y)), []
    for row in rows:
        model.fit(data.take(rows != row), y[rows != row])
        found.append(model.tree_.value[model.apply(data.take([row]))[0]])
    return np.array(found)


@pytest.mark.parametrize("categories", [False, True])
@pytest.mark.parametrize("setting", range(len(SETTINGS)))
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 4), ("entropy", 3), ("squared_error", 0)]
)
def test_leave_one_out_equals_refitting_row_for_row(criterion, n_classes, setting, categories):
    X, y = random_table(
        setting + n_classes,
        max(24, sized(80 if categories else 220)),
        n_classes,
        categories=categories,
    )
    model = learner(criterion, **SETTINGS[setting])
    np.testing.assert_allclose(model._leave_one_out(X, y), refitted(model, X, y), atol=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_shared_work_is_exact_amid_ties_gaps_and_outliers(seed, monkeypatch):
    monkeypatch.setattr(walk, "_MIN_SHARED_ROWS", 1)
    rng = np.random.default_rng(seed)
    X = rng.integers(0, rng.choice([3, 8, 100]), (40, 3)) * 1.0
    y = (X[:, 0] > X[:, 1]) + rng.integers(0, 2, 40) * (seed % 3 > 0)
    X[rng.random(X.shape) < rng.choice([0, 0.02, 0.3])] = np.nan
    if seed % 2:
        model, y = TreeRegressor(), y + 1e9 * (np.arange(40) == seed) * (seed % 5 == 0)
    else:
        model = TreeClassifier(min_samples_leaf=1 + seed % 4)
    np.testing.assert_allclose(model._leave_one_out(X, y), refitted(model, X, y), rtol=1e-12)


def test_the_held_out_row_does_not_shape_the_threshold():
    X, y = np.array([[0], [1], [9], [10]]), [0, 0, 0, 1]
    assert TreeClassifier()._leave_one_out(X, y).argmax(axis=1).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "options",
    [{}, {"ccp_alpha": 0.01}, {"max_leaf_nodes": 4}, {"class_weight": "balanced"}],
    ids=str,
)
def test_evaluate_refits_only_for_settings_that_look_beyond_the_path(options, monkeypatch):
    X, y = random_table(0, 40, 2)
    expected = refitted(TreeClassifier(**options), X, y)
    fits, learn = [], TreeClassifier._learn
    monkeypatch.setattr(TreeClassifier, "_learn", lambda *given: fits.append(1) or learn(*given))
    result = evaluate(TreeClassifier(**options), X, y, cv="loo")
    np.testing.assert_allclose(result.predictions.proba, expected, atol=1e-12)
    assert (len(fits) >= 40) == bool(options)
