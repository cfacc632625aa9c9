import pickle
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, f1_score, get_scorer, hinge_loss, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from sapwood import (
    InputError,
    TreeClassifier,
    TreeClassifierCV,
    TreeRegressor,
    compare,
    evaluate,
    metrics,
)
from sapwood.evaluation.cross_validation import cross_validate
from sapwood.metrics import mcnemar_test
from tests.shared import PENGUINS


def classes(n=120, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, (2 * X[:, 0] + X[:, 1] + rng.normal(size=n) > shift).astype(int)


def codes(result):
    return {warning.code for warning in result.warnings}


def stump():
    return TreeClassifier(max_depth=1)


@pytest.mark.parametrize(
    ("model", "baseline", "names"),
    [
        (TreeClassifier(max_depth=2), DummyClassifier(), ["accuracy", "f1_macro", "neg_log_loss"]),
        (SVC(), DummyClassifier(), ["roc_auc", "average_precision", "jaccard"]),
        (Ridge(), DummyRegressor(), ["r2", "neg_mean_squared_error", "neg_median_absolute_error"]),
    ],
)
def test_folds_training_scores_and_baselines_agree_with_scikit_learn(model, baseline, names):
    X, y = classes(shift=0.7)
    cv = ms.KFold(4, shuffle=True, random_state=1)
    result = evaluate(model, X, y, cv=cv, metrics=names)
    theirs = ms.cross_validate(model, X, y, cv=cv, scoring=names, return_train_score=True)
    nothing = ms.cross_validate(baseline, X, y, cv=cv, scoring=names)
    for name in names:
        score = result.scores[name]
        assert score.higher_is_better != name.startswith("neg_")
        sign = 1 if score.higher_is_better else -1
        assert score.folds == pytest.approx(sign * theirs[f"test_{name}"])
        assert score.value == pytest.approx(sign * theirs[f"test_{name}"].mean())
        assert score.train == pytest.approx(sign * theirs[f"train_{name}"].mean())
        assert score.baseline == pytest.approx(sign * nothing[f"test_{name}"].mean())
    assert np.asarray(result.predictions) == pytest.approx(ms.cross_val_predict(model, X, y, cv=cv))


@pytest.mark.parametrize(("order", "freedom"), [({}, 9), ({"groups": np.arange(120) // 30}, 3)])
def test_the_interval_is_the_corrected_t_where_the_folds_disagree(order, freedom):
    X, y = classes()
    y[:30] = 1 - y[:30]
    cv = 4 if order else ms.KFold(4)
    score = evaluate(LogisticRegression(), X, y, cv=cv, metrics="brier", **order).scores["brier"]
    reach = stats.t.ppf(0.975, freedom) * np.std(score.folds, ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    assert score.high == pytest.approx(score.value + reach)
    assert score.method == "mean of 4 folds; corrected t interval"


def test_folds_that_agree_still_leave_an_interval():
    y = np.arange(20) % 2
    result = evaluate(stump(), y[:, None], y)
    assert result.scores["accuracy"].low == pytest.approx(0.8389, abs=5e-5)
    assert all(score.low < score.high for score in result.scores.values())


def test_weights_reach_both_the_fit_and_the_score():
    X, y = classes()
    weight, train, test = (
        np.random.default_rng(0).exponential(size=120),
        np.arange(80),
        np.arange(80, 120),
    )
    result = evaluate(LogisticRegression(), X, y, cv=[(train, test)], sample_weight=weight)
    model = LogisticRegression().fit(X[train], y[train], sample_weight=weight[train])
    expected = -get_scorer("neg_log_loss")(model, X[test], y[test], sample_weight=weight[test])
    assert result.scores["log_loss"].value == pytest.approx(expected)
    assert result.predictions.row.tolist() == test.tolist()


def test_three_positives_in_five_folds_are_pooled():
    x = np.r_[np.arange(17.0), 100, 101, 102]
    scores = evaluate(stump(), x[:, None], x > 50, cv=5).scores
    assert (scores["f1"].value, scores["roc_auc"].value) == (1, 1)
    assert scores["f1"].method.startswith("pooled")
    assert scores["f1"].low < 0.7


def test_leave_one_out_withholds_the_auc_and_keeps_a_fair_baseline():
    result = evaluate(stump(), np.ones((10, 1)), [0, 1] * 5, cv="loo")
    auc = result.scores["roc_auc"]
    assert np.isnan(auc.value)
    assert "biased" in auc.reason
    assert result.scores["accuracy"].baseline == 0.5


def test_pooling_never_ranks_rows_that_different_models_scored():
    result = evaluate(DummyClassifier(), np.ones((20, 1)), [1] * 3 + [0] * 17, cv=5)
    assert result.scores["roc_auc"].value == 0.5


@pytest.mark.parametrize(("depth", "expected"), [(1, 0.712), (2, 1.0)])
def test_leave_one_out_pools_r2(depth, expected):
    x = np.repeat(np.arange(4.0), 3)
    score = evaluate(TreeRegressor(max_depth=depth), x[:, None], 10 * x, cv="loo").scores["r2"]
    assert score.value == pytest.approx(expected, abs=5e-4)
    assert score.method.startswith("pooled")


def test_a_learners_own_leave_one_out_replaces_the_refits():
    class Shortcut(TreeClassifier):
        def _leave_one_out(self, X, y, sample_weight):
            return np.eye(2)[1 - y] if self.max_depth == 1 else None

    X, y = classes(30)
    for depth, fits in [(1, 1), (2, 31)]:
        totals = []
        measured = cross_validate(
            [Shortcut(max_depth=depth)],
            X,
            y,
            cv="loo",
            progress=lambda _, n, seen=totals: seen.append(n),
        )
        assert totals == [fits] * fits
        assert (measured[0].result.scores["accuracy"].value == 0) == (depth == 1)


def test_sorted_rows_are_shuffled_and_mentioned():
    x = np.arange(50.0)
    result = evaluate(TreeRegressor(), x[:, None], x, cv=5)
    assert result.scores["r2"].value > 0.98
    assert "ordered-rows" in codes(result)


def test_copies_of_noise_are_noticed_and_score_half_when_grouped():
    rng = np.random.default_rng(0)
    copy = rng.permutation(np.arange(100).repeat(3))
    X, y = rng.normal(size=(100, 3))[copy], rng.integers(2, size=100)[copy]
    plain, grouped = (evaluate(TreeClassifier(), X, y, groups=g) for g in (None, copy))
    assert plain.scores["accuracy"].value > 0.9
    assert "duplicate-rows" in codes(plain)
    assert grouped.scores["accuracy"].low < 0.5 < grouped.scores["accuracy"].high < 0.75
    assert "duplicate-rows" not in codes(grouped)


def test_the_rarer_label_is_positive_and_stated():
    X, y = classes(shift=1.0)
    named = evaluate(stump(), X, np.array(["良好", "违约"])[y], cv=ms.KFold(3))
    assert named.positive == "违约"
    assert "Positive class: 违约" in str(named)
    assert named.scores["f1"] == evaluate(stump(), X, y, cv=ms.KFold(3)).scores["f1"]


class Spy(TransformerMixin, BaseEstimator):
    """Records the row numbers, in the first column, that it is fitted on."""

    fitted_on: ClassVar[list] = []

    def fit(self, X, y=None):
        self.fitted_on.append(set(X[:, 0].astype(int).tolist()))
        return self

    def transform(self, X):
        return X[:, 1:]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("order", [{}, {"groups": np.arange(60) // 3}, {"time": np.arange(60)}])
def test_a_pipelines_preprocessing_never_sees_validation_rows(nested, order):
    X, y = classes(60)
    model = make_pipeline(Spy(), stump())
    if nested:
        model = ms.GridSearchCV(model, {"treeclassifier__max_depth": [1, 2]}, cv=2)
    Spy.fitted_on.clear()
    result = evaluate(model, np.c_[np.arange(60), X], y, cv=3, **order)
    each = 5 if nested else 1
    assert len(Spy.fitted_on) == 3 * each
    for fit, seen in enumerate(Spy.fitted_on):
        tested = result.folds[fit // each].rows
        assert seen.isdisjoint(tested)
        if "groups" in order:
            assert {row // 3 for row in seen}.isdisjoint(tested // 3)
        if "time" in order:
            assert max(seen) < tested.min()


def test_an_unseeded_model_scores_alike_on_any_number_of_workers():
    model = ExtraTreeClassifier()
    with parallel_config("threading"):
        one, two = (evaluate(model, *classes(), cv=4, n_jobs=n) for n in (1, 2))
    assert one.scores == two.scores
    assert model.random_state is None
    assert not hasattr(model, "tree_")
    assert evaluate(model, *classes(), cv=4, random_state=1).fingerprint != one.fingerprint


def test_every_kind_of_table_gives_the_same_result():
    frame = pl.read_csv(PENGUINS)
    names = frame.drop("species").columns
    pandas, arrow = pd.read_csv(PENGUINS), frame.to_arrow()
    tables = [(frame[names], frame), (pandas[names], pandas), (arrow.select(names), arrow)]
    results = [evaluate(TreeClassifier(max_depth=3), X, t["species"], cv=3) for X, t in tables]
    assert results[0].scores == results[1].scores == results[2].scores
    assert str(pickle.loads(pickle.dumps(results[0]))) == str(results[0])
    assert results[0].predictions.to_frame()["y_true"].to_list() == frame["species"].to_list()


def test_repeats_count_each_row_once_and_keep_each_folds_tree():
    X, y = classes()
    result = evaluate(stump(), X, y)
    assert len(result.folds) == len(result.scores["accuracy"].folds) > 5
    assert len(result.predictions) == result.confusion.counts.sum() == 120
    for number, fold in enumerate(result.folds[:5]):
        refit = stump().fit(np.delete(X, fold.rows, axis=0), np.delete(y, fold.rows))
        assert np.array_equal(fold.tree.value, refit.tree_.value)
        assert np.array_equal(
            result.predictions.proba[fold.rows], refit.predict_proba(X[fold.rows])
        )
        assert (result.predictions.fold[fold.rows] == number).all()


@pytest.mark.parametrize("kind", ["ours", "scikit-learn", "xgboost"])
def test_a_class_absent_from_training_gets_probability_zero(kind):
    X, y = classes(60)
    labels = np.array(["b", "c"])[y]
    labels[7] = "a"
    model = stump() if kind == "ours" else LogisticRegression()
    if kind == "xgboost":
        model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)
    result = evaluate(model, X, labels, cv=3)
    assert result.predictions.proba[7, 0] == 0
    assert result.scores["accuracy"].value > 0.65
    assert "class-absent" in codes(result)


def test_functions_and_scorers_are_metrics():
    def leaves(estimator, X, y):
        return estimator.get_n_leaves()

    asked = {"size": leaves, "theirs": f1_score, "ours": "f1"}
    scores = evaluate(stump(), *classes(), cv=3, metrics=asked).scores
    assert scores["size"].value == 2
    assert scores["theirs"].folds == pytest.approx(scores["ours"].folds)


def test_a_model_without_probabilities_gets_the_metrics_that_apply():
    scores = evaluate(SVC(), *classes(), cv=3).scores
    assert "roc_auc" in scores
    assert "log_loss" not in scores


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": SVC(), "metrics": "brier"}, "needs probabilities"),
        ({"estimator": SVC}, "with brackets"),
        ({"estimator": "tree"}, "not a classifier"),
        ({"estimator": Ridge(), "positive": 1}, "no positive class"),
        ({"metrics": "r2"}, "scores numbers"),
        ({"metrics": []}, "empty"),
        ({"metrics": [lambda a, b: 0, lambda a, b: 1]}, "Two metrics"),
        ({"y": [0, 1]}, "120 rows but y has 2"),
        ({"y": [1] * 120}, "nothing to tell apart"),
        ({"positive": "yes"}, "not among the labels"),
        ({"groups": [1, 2]}, "one value for each row"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y = classes()
    with pytest.raises(InputError, match=message):
        evaluate(**{"estimator": stump(), "X": X, "y": y, **change})


def test_compare_is_the_corrected_paired_t_allowing_for_three_pairs():
    X, y = classes(300)
    models = {"guess": DummyClassifier(), "stump": stump(), "linear": LogisticRegression()}
    ranking = compare(models, X, y, cv=10, metrics=["brier", "accuracy"])
    assert list(ranking) == ["linear", "stump", "guess"] == ranking.to_frame()["model"].to_list()
    assert (
        ranking["stump"].scores
        == evaluate(stump(), X, y, cv=10, metrics=["brier", "accuracy"]).scores
    )
    gaps = np.subtract(*(ranking[name].scores["brier"].folds for name in ("stump", "linear")))
    error = gaps.std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)
    difference = ranking.difference("stump", "linear")
    assert difference.p_value == pytest.approx(3 * 2 * stats.t.sf(gaps.mean() / error, 9))
    assert (difference.low, difference.high) == pytest.approx(
        stats.t.interval(1 - 0.05 / 3, 9, gaps.mean(), error)
    )
    assert ranking.difference("linear", "stump").low == pytest.approx(-difference.high)
    assert ranking.difference("linear", "guess", "accuracy").value > 0.2
    assert ranking.winner == "linear"


@pytest.mark.parametrize("cv", [5, "loo"])
def test_equal_models_have_no_winner(cv):
    ranking = compare({"a": stump(), "b": stump()}, *classes(40), cv=cv)
    difference = ranking.difference("a", "b")
    assert (difference.value, difference.p_value, ranking.winner) == (0, 1, None)
    assert difference.low < 0 < difference.high
    assert str(ranking).startswith("Undecided")  # Forty rows cannot show that they are equal.


def test_models_of_noise_seldom_have_a_winner():
    models = {depth: TreeClassifier(max_depth=depth) for depth in (1, 6)}
    wins = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(100, 3)), rng.integers(2, size=100)
        wins += not compare(models, X, y, cv=5, metrics="accuracy").difference("1", "6").tie
    assert wins <= 2


def test_no_winner_comes_from_undefined_scores():
    X, y = classes(shift=1.0)
    never = {"a": DummyClassifier(), "b": DummyClassifier()}
    ranking = compare(never, X, y, cv=3, metrics="precision")
    assert ranking.best is ranking.winner is None
    assert str(ranking).startswith("No winner")
    assert list(compare({**never, "c": stump()}, X, y, cv=3, metrics="precision")) == list("cab")


def test_flagging_everybody_does_not_win_on_imbalanced_classes():
    models = {
        "all": DummyClassifier(strategy="constant", constant=1),
        "tree": DecisionTreeClassifier(max_depth=2),
    }
    ranking = compare(models, *classes(400, shift=3.5), cv=3)
    assert (ranking.metric, ranking.best) == ("average_precision", "tree")
    assert [w.code for w in ranking.warnings].count("imbalanced") == 1
    assert any(
        w.code == "flags-everybody" and w.message.startswith("all:") for w in ranking.warnings
    )


def test_compare_refuses_what_it_cannot_pair():
    for models in ({"a": stump()}, [stump(), stump()], stump(), {"a": stump(), "b": Ridge()}):
        with pytest.raises(InputError):
            compare(models, *classes())
    with pytest.raises(InputError, match="Did you mean 'Ridge'"):
        compare([Ridge(), TreeRegressor()], *classes(), cv=2).difference("ridge", "TreeRegressor")


def test_one_split_is_compared_by_resampling_its_rows():
    X, y = classes(600)
    split = [(np.arange(300), np.arange(300, 600))]
    ranking = compare([stump(), LogisticRegression()], X, y, cv=split, metrics="accuracy")
    theirs = mcnemar_test(
        y[300:], *(result.predictions.y_pred for result in ranking.results.values())
    )
    ours = ranking.difference(*ranking)
    assert (ours.value, ours.low, ours.high) == pytest.approx(theirs[:3], abs=0.01)


def test_one_class_against_the_rest_has_the_rest_as_its_baseline():
    y = np.repeat(list("abc"), [40, 30, 30])
    result = evaluate(stump(), classes(100)[0], y, cv=5, positive="a")
    assert result.scores["accuracy"].baseline == pytest.approx(0.6)


def test_a_goal_keeps_one_positive_class_in_every_fold():
    X, _ = classes(40)
    labels = np.where(np.argsort(np.argsort(X[:, 0])) < 19, "b", "a")
    rare_a = np.r_[np.flatnonzero(labels == "b")[:15], np.flatnonzero(labels == "a")[:8]]
    split = [(rare_a, np.setdiff1d(np.arange(40), rare_a))]
    result = evaluate(TreeClassifierCV(min_recall=0.9), X, labels, cv=split)
    assert result.positive == result.classes[result.folds[0].tree.decision.positive] == "b"
    assert evaluate(TreeClassifierCV(positive="a"), X, labels, cv=split).positive == "a"


def test_our_own_functions_keep_the_positive_class_that_was_asked_for():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = np.where(X[:, 0] + rng.normal(size=90) > 0.7, "rare", "common")
    asked = {"f3": metrics.f3, "mean": partial(metrics.recall, average="macro")}
    tree, options = TreeClassifier(max_depth=2), {"cv": 3, "positive": "common"}
    given = evaluate(tree, X, y, metrics=asked, **options).scores
    named = evaluate(tree, X, y, metrics=["f3", "recall_macro"], **options).scores
    assert given["f3"].folds == named["f3"].folds
    assert given["mean"].folds == named["recall_macro"].folds


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (partial(metrics.roc_auc, positive="ill"), "roc_auc"),
        (partial(metrics.brier, positive="ill"), "brier"),
        (partial(metrics.fall_out, positive="ill"), "fall_out"),
        (partial(average_precision_score, pos_label="ill"), "average_precision"),
    ],
)
def test_a_function_told_its_positive_class_gets_that_class_and_keeps_its_direction(function, name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = np.where(X[:, 0] + rng.normal(size=90) > 0.7, "ill", "well")
    asked = {"given": function, "named": name}
    given, named = evaluate(LogisticRegression(), X, y, cv=3, metrics=asked).scores.values()
    assert given.folds == pytest.approx(named.folds)
    assert given.higher_is_better == named.higher_is_better


@pytest.mark.parametrize("model", [SVC(), LogisticRegression()])
def test_a_scorer_of_margins_gives_scikit_learns_values_without_the_sign(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 2))
    y = X[:, 0] + rng.normal(size=90) > 0
    hinge = make_scorer(hinge_loss, response_method="decision_function", greater_is_better=False)
    found = evaluate(model, X, y, cv=ms.KFold(3), metrics=hinge).scores["hinge_loss"]
    assert found.folds == pytest.approx(
        -ms.cross_val_score(model, X, y, cv=ms.KFold(3), scoring=hinge)
    )
    assert not found.higher_is_better


@pytest.mark.parametrize("kind", [dict, pl.LazyFrame])
def test_a_dict_of_columns_and_a_lazy_frame_are_tables(kind):
    columns, y = {"x": [0, 1, None, 3] * 5, "c": list("abbab") * 4}, [0, 0, 1, 1] * 5
    results = [evaluate(TreeClassifier(), make(columns), y, cv=2) for make in (kind, pl.DataFrame)]
    assert results[0].to_frame().equals(results[1].to_frame())


def test_a_results_predictions_stand_for_their_probabilities_where_scores_are_needed():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X.sum(axis=1) > 0
    result = evaluate(LogisticRegression(), X[:, :1], y, cv=2)
    held_out = result.predictions
    assert metrics.roc_auc(y, held_out) == metrics.roc_auc(y, held_out.proba)
    assert metrics.roc_auc(y, held_out) != metrics.roc_auc(y, held_out.y_pred)
    assert result.scores.get("auc") is result.scores["roc_auc"]
