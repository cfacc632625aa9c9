"""What a comparison concludes, and models that cannot be fitted in some fold."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sapwood import (
    InputError,
    SearchCV,
    TreeClassifier,
    TreeRegressor,
    TreeRegressorCV,
    compare,
    evaluate,
)
from sapwood.evaluation.comparison import compare_models
from tests.browser import browser, page  # noqa: F401


def numbers(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X @ [2, 1, 1] + rng.normal(size=n_rows)


def codes(result):
    return [each.code for each in result.warnings]


def test_too_few_folds_cannot_decide_and_the_remedy_does():
    models = {"linear": Ridge(), "tree": TreeRegressor(max_depth=3)}
    few = compare(models, *numbers(200, 1), cv=2)
    gap = few.difference("tree", "linear")
    assert gap.value < -0.1 and gap.tie and few.tied == ("tree",) and few.winner is None
    assert few.standing("tree") == "undecided" and gap.detectable > -gap.value
    for view in (str(few), few.to_html()):
        assert "Undecided" in view and "cv=10" in view
        assert "A tie" not in view and "simpler" not in view

    more = compare(models, *numbers(200, 1), cv=10)
    assert (more.winner, more.standing("tree")) == ("linear", "worse")
    assert "cannot-decide" not in codes(more)


@pytest.mark.parametrize("metric", ["r2", "mae"])
def test_models_are_about_equal_only_when_the_whole_interval_is_negligible(metric):
    ranking = compare({"a": Ridge(), "b": LinearRegression()}, *numbers(500), metrics=metric)
    best, other = ranking
    score, gap = ranking[best].scores[metric], ranking.difference(other, best)
    assert ranking.negligible == pytest.approx(abs(score.value - score.baseline) / 20)
    assert max(-gap.low, gap.high) < ranking.negligible
    assert ranking.to_frame()["standing"].to_list() == [None, "about equal"]
    assert str(ranking).startswith("A tie") and "cannot-decide" not in codes(ranking)


def test_a_real_gap_is_never_called_about_equal():
    models = {"linear": Ridge(), "stump": TreeRegressor(max_depth=1)}
    for seed in range(20):
        ranking = compare(models, *numbers(40, seed), cv=2 + seed % 2, metrics="r2")
        assert ranking.standing(list(ranking)[1]) in ("worse", "undecided")


def test_more_folds_are_not_advised_where_there_can_be_no_more():
    models = {"linear": Ridge(), "tree": TreeRegressor(max_depth=3)}
    for cv in (2, 5, "loo"):
        ranking = compare(models, *numbers(30), cv=cv, groups=np.arange(30) % 2, metrics="r2")
        assert codes(ranking)[0] == "cannot-decide" and "cv=" not in ranking.warnings[0].message


def test_each_model_is_described_with_its_tuning():
    search = SearchCV(Ridge(), {"alpha": [1, 10]}, cv=2)
    models = {"plain": Ridge(3), "search": search, "own": RidgeCV(), "tree": TreeRegressorCV()}
    ranking = compare(models, *numbers(40), cv=2, metrics="r2")
    tuned = {name for name, each in ranking.descriptions.items() if each.tuning}
    assert tuned == {"search", "own", "tree"}
    assert "plain: Ridge(alpha=3). Not tuned." in str(ranking)
    assert "Tuned in each fold: alpha, by a search." in ranking.to_html()


def test_progress_is_counted_for_each_model():
    seen = []

    def progress_of(name):
        return lambda done, total: seen.append((name, done, total))

    compare_models({"a": Ridge(), "b": Ridge(9)}, *numbers(30), cv=2, progress_of=progress_of)
    assert seen == [("a", 0, 2), ("a", 1, 2), ("b", 0, 2), ("b", 1, 2), ("b", 2, 2)]


@pytest.mark.parametrize("width", [375, 1366])
def test_the_page_draws_each_difference_where_its_axis_says(page, tmp_path, width):  # noqa: F811
    models = {"linear": Ridge(), "tree": TreeRegressor(), "stump": TreeRegressor(max_depth=1)}
    (ranking := compare(models, *numbers(200), cv=5)).to_html(tmp_path / "report.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())

    def centres(selector):
        boxes = [each.bounding_box() for each in page.locator(selector).all()]
        return [box["x"] + box["width"] / 2 for box in boxes]

    ticks = [float(text.replace("−", "-")) for text in page.locator(".axis span").all_inner_texts()]
    drawn = np.interp(centres(".ranking circle"), centres(".axis span"), ticks)
    gaps = [ranking.difference(name, "linear").value for name in list(ranking)[1:]]
    assert 0 in ticks and drawn == pytest.approx(gaps, abs=0.005)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        SVC(),
        HistGradientBoostingClassifier(max_iter=2),
        SearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        TreeClassifier(),
    ],
)
def test_a_fold_that_trains_on_one_class_predicts_that_class(model):
    X, time = numbers(90)[0], np.arange(90)
    y = np.where((time >= 45) & (time % 2 == 0), "late", "early")
    result = evaluate(model, X, y, cv=2, time=time)
    assert set(result.folds[0].predictions.y_true) == {"early", "late"}
    assert not result.folds[0].predictions.predicted.any()
    assert result.scores["roc_auc"].folds[0] == 0.5
    assert ("log_loss" in result.scores) != isinstance(model, SVC)
    assert "class-absent" in codes(result)


def test_a_model_that_fails_in_a_fold_is_named():
    X, y = numbers(20)
    with pytest.raises(
        InputError, match=r"KNeighborsClassifier failed in fold 1 of 2.*n_neighbors"
    ):
        evaluate(KNeighborsClassifier(15), X, y > 0, cv=2)
    with pytest.raises(InputError, match=r"near failed.*leave it out") as caught:
        compare({"guess": DummyClassifier(), "near": KNeighborsClassifier(15)}, X, y > 0, cv=2)
    assert type(caught.value.__cause__) is ValueError
