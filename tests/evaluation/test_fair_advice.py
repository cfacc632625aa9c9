"""Baselines that no constant model beats, and advice that can be followed."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood import SearchCV, compare, evaluate
from sapwood.evaluation.descriptions import describe_model
from sapwood.evaluation.estimates import OutOfFold
from sapwood.evaluation.narrowing import narrowing_advice
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.folds import make_folds

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

ROW = np.arange(60)
X = np.random.default_rng(0).normal(size=(60, 2))
LATE = (ROW >= 30) & (ROW % 4 == 0) | (ROW >= 50) & (ROW % 2 == 0)


def test_a_constant_model_scores_the_baseline_when_an_early_fold_has_no_positive():
    names = ["average_precision", "ks", "roc_auc", "accuracy", "f1", "brier", "log_loss"]
    scores = evaluate(DummyClassifier(), X, LATE, cv=3, time=ROW, metrics=names).scores
    assert scores["average_precision"].value > LATE[15:].mean()
    for score in scores.values():
        assert score.value == pytest.approx(score.baseline), score.metric
    search = SearchCV(DummyClassifier(), {"strategy": ["prior"]}, scoring=names[0], cv=3)
    found = search.fit(X, LATE, time=ROW).estimate_
    assert found.value == pytest.approx(found.baseline)


@pytest.mark.parametrize(
    ("classes", "per_row", "advice"),
    [
        (None, {}, "cv=10. So may more rows"),
        (None, {"groups": ROW % 4}, "cv=4. So may more groups"),
        (None, {"groups": ROW % 3}, "no more folds: it takes more groups"),
        (None, {"time": ROW // 10}, "cv=5"),
        (None, {"time": ROW // 15}, "no more folds"),
        (ROW < 6, {}, "cv=6"),
        (ROW % 45 < 12, {"time": ROW}, "no more folds"),
    ],
)
def test_only_folds_that_can_be_made_are_advised(classes, per_row, advice):
    truth = Predictions(X[:, 0])
    if classes is not None:
        truth = Predictions(classes.astype(int), classes=(0, 1))
    folds = make_folds(truth.truth, 3, classify=classes is not None, **per_row)
    assert advice in narrowing_advice(OutOfFold(truth, folds, [], per_row.get("groups")))


def test_a_wide_interval_is_told_from_a_poor_score_and_each_is_said_once():
    models = {"a": Ridge(0.1), "b": Ridge(3), "c": Ridge(6), "mean": DummyRegressor()}
    y = X[:, 0] + 0.7 * np.random.default_rng(1).normal(size=60)
    ranking = compare(models, X, y, cv=2, groups=ROW % 6, metrics="r2")
    *wide, poor = (n.message for n in ranking.warnings if n.code == "no-better-than-baseline")
    assert len(set(wide)) == 3 and all("cv=6" in each and "rely" not in each for each in wide)
    assert poor.startswith("mean: ") and "Do not rely" in poor
    for view in (" ".join(str(ranking).split()), ranking.to_html()):
        assert view.count("well above guessing") == view.count("Do not rely") == 1
        assert "The same goes for {} and {}.".format(*list(ranking)[1:3]) in view


def test_a_nested_model_is_outlined():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(tol=0.1))
    outline = describe_model(GridSearchCV(pipeline, {"logisticregression__C": [1]})).what
    assert outline == "GridSearchCV of LogisticRegression(tol=0.1) after StandardScaler"
