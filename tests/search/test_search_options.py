"""Several metrics, training scores, failures and fit parameters, against GridSearchCV."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from sapwood import InputError, SearchCV, TreeClassifier, evaluate
from tests.evaluation.spies import FITS, Bowl, line
from tests.search.test_search_checkpoint import outcome

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = make_classification(90, 5, flip_y=0.2, random_state=0)
CV, GRID = KFold(3), {"C": [0.001, 0.1, 10.0]}
SEVERAL = {"hits": "accuracy", "loss": "neg_log_loss"}
SAMPLE = Path(__file__).with_name("checkpoint_v2.jsonl")


class Offset(RegressorMixin, BaseEstimator):
    """It predicts the mean of a fit parameter, and can fail where it trains on the first row."""

    def __init__(self, scale=1.0, fragile=False):
        self.scale, self.fragile = scale, fragile

    def fit(self, X, y, shift=0.0, factor=1.0):
        if self.fragile and X[0, 0] == 0:
            raise ZeroDivisionError("the first row")
        assert np.ndim(shift) == 0 or len(shift) == len(X)
        self.value_ = self.scale * factor * np.mean(shift)
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


ROWS = np.arange(30.0)[:, None], np.arange(30.0) % 7


def both(model, grid, data=(X, Y), params=None, **options):
    kinds = SearchCV, GridSearchCV
    ours, theirs = (k(model, grid, cv=CV, **options).fit(*data, **params or {}) for k in kinds)
    assert list(ours.cv_results_) == [*theirs.cv_results_, "error"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("mean_t", "std_t", "split")):
            np.testing.assert_allclose(ours.cv_results_[key], expected, 0, 1e-12, err_msg=key)
    return ours, theirs


def counts(estimator, X, y):
    (_, fp), (_, tp) = confusion_matrix(y, estimator.predict(X))
    return {"fp": fp, "tp": tp}


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (SEVERAL, "loss"),
        (["f1", "neg_brier_score"], "neg_brier_score"),
        (counts, "tp"),
        ({"score": "f1", "other": "recall"}, "score"),
        (None, True),
    ],
)
def test_the_results_and_attributes_are_those_of_scikit_learn(scoring, refit):
    options = {"scoring": scoring, "refit": refit, "return_train_score": True}
    ours, theirs = both(LogisticRegression(), GRID, **options)
    assert ours.multimetric_ == theirs.multimetric_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    ours.best_estimator_ = theirs.best_estimator_  # Ties are broken in another way.
    assert pickle.loads(pickle.dumps(ours)).score(X, Y) == pytest.approx(theirs.score(X, Y))
    if isinstance(theirs.scorer_, dict):
        for name, scorer in theirs.scorer_.items():
            expected = scorer(theirs.best_estimator_, X, Y)
            assert ours.scorer_[name](theirs.best_estimator_, X, Y) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["grid", "random", "bayes"])
@pytest.mark.parametrize("model", [LogisticRegression(), TreeClassifier()])
def test_further_scores_change_neither_the_choice_nor_its_estimate(method, model):
    space = {"C": np.logspace(-3, 1, 12)} if hasattr(model, "C") else {"max_depth": range(1, 13)}
    common = {"method": method, "n_trials": 11, "rule": "one_se", "cv": 2}
    alone = SearchCV(model, space, scoring={"loss": "log_loss"}, **common).fit(X, Y)
    options = {"scoring": SEVERAL, "refit": "loss", "return_train_score": True}
    among = SearchCV(model, space, **options, **common).fit(X, Y)
    assert (among.best_params_, among.estimate_) == (alone.best_params_, alone.estimate_)
    assert among.cv_results_["params"] == alone.cv_results_["params"]


def test_workers_give_the_same_results():
    options = {"scoring": SEVERAL, "refit": "loss", "return_train_score": True, "error_score": 0}
    one, two = (
        SearchCV(TreeClassifier(), {"max_depth": [-1, 1, 2]}, n_jobs=n, **options).fit(X, Y)
        for n in (1, 2)
    )
    assert outcome(one) == outcome(two)


def test_a_function_chooses_and_is_promised_no_more_than_the_best():
    def search(refit):
        return SearchCV(LogisticRegression(), GRID, scoring=SEVERAL, refit=refit).fit(X, Y)

    best, worst = search("hits"), search(lambda results: results["mean_test_hits"].argmin())
    assert worst.best_index_ == best.cv_results_["mean_test_hits"].argmin() != best.best_index_
    assert worst.best_params_["C"] == worst.best_estimator_.C and not hasattr(worst, "best_score_")
    assert worst.estimate_.value <= best.cv_results_["mean_test_hits"].min()
    assert search(lambda results: best.best_index_).estimate_ == best.estimate_
    assert search(False).estimate_ == best.estimate_


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scoring": SEVERAL, "refit": "recall"}, "one of 'hits', 'loss'"),
        ({"scoring": counts}, "one of 'fp', 'tp'"),
        ({"scoring": []}, "`scoring` is empty"),
        ({"scoring": ["f1", "f1"]}, "Two metrics"),
        ({"refit": lambda results: 3}, "from 0 to 2"),
        ({"refit": lambda results: 0, "space": {"C": [-1, 1]}}, "failed"),
        ({"refit": len, "rule": "one_se"}, "Leave one of them out"),
        ({"error_score": "ignore"}, "'raise' or a number"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        SearchCV(LogisticRegression(), **{"space": GRID} | options).fit(X, Y)


@pytest.mark.parametrize("error_score", [np.nan, 0.0, -99])
def test_a_failed_fold_gets_the_error_score_and_its_candidate_cannot_win(error_score):
    options = {"scoring": "neg_mean_squared_error", "return_train_score": True, "refit": False}
    grid = {"fragile": [True, False]}
    ours, _ = both(Offset(), grid, ROWS, error_score=error_score, **options)
    assert ours.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert ours.best_params_ == {"fragile": False} and "fragile=True" not in str(ours)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_the_first_error_can_be_raised_as_it_is(cv, tmp_path):
    search = SearchCV(Offset(), {"fragile": [False, True]}, cv=cv, checkpoint=tmp_path / "trials")
    search.fit(*ROWS)
    with pytest.raises(ZeroDivisionError, match="first row"):
        search.set_params(error_score="raise").fit(*ROWS)
    with pytest.raises(InputError, match=r"^`max_depth`"):
        SearchCV(TreeClassifier(), {"max_depth": [1, -1]}, cv=cv, error_score="raise").fit(X, Y)


def test_a_metric_that_does_not_decide_fails_alone():
    search = SearchCV(SVC(), GRID, scoring=SEVERAL, refit="hits").fit(X, Y)
    assert np.isnan(search.cv_results_["mean_test_loss"]).all() and search.best_score_ > 0.6
    assert "needs probabilities" in search.warnings_[0].message


def test_fit_parameters_are_cut_for_each_fold_and_belong_to_the_checkpoint(tmp_path):
    params, grid = {"shift": np.sqrt(ROWS[0][:, 0]), "factor": 0.5}, {"scale": [1, 2, 3]}
    ours, theirs = both(Offset(), grid, ROWS, params)
    assert ours.best_estimator_.value_ == theirs.best_estimator_.value_
    ours.set_params(checkpoint=tmp_path / "trials").fit(*ROWS, **params)
    for other in ({}, params | {"shift": params["shift"][::-1]}):
        with pytest.raises(InputError, match="different arguments of fit"):
            ours.fit(*ROWS, **other)


def test_a_precomputed_kernel_is_cut_both_ways():
    both(SVC(kernel="precomputed"), GRID, (X @ X.T, Y), scoring="roc_auc")
    by_kernel = evaluate(SVC(kernel="precomputed"), X @ X.T, Y, cv=3, metrics="accuracy")
    by_rows = evaluate(SVC(kernel="linear"), X, Y, cv=3, metrics="accuracy")
    assert by_kernel.scores["accuracy"].folds == by_rows.scores["accuracy"].folds
    with pytest.raises(InputError, match="square"):
        SearchCV(SVC(kernel="precomputed"), GRID).fit(X, Y)


def test_an_open_last_step_is_filled_and_the_winner_transforms():
    space = {"model": [LinearDiscriminantAnalysis()]}
    ours, theirs = both(Pipeline([("model", None)]), space, scoring="accuracy")
    np.testing.assert_array_equal(ours.transform(X), theirs.transform(X))
    assert "search of LinearDiscriminantAnalysis:" in str(ours)


def sample_search(path, **options):
    usual = {"scoring": ["r2", "mae"], "refit": "mae", "return_train_score": True, "cv": KFold(2)}
    return SearchCV(Bowl(), {"a": [-1, 2.5, 4]}, checkpoint=path, **usual | options)


def test_the_saved_sample_of_several_metrics_resumes(tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    FITS.clear()
    resumed = sample_search(path).fit(*line())
    assert FITS == [(4, 5), (4, 5), (2.5, 5)]
    for key, expected in sample_search(None).fit(*line()).cv_results_.items():
        if "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(resumed.cv_results_[key], expected)
    for name, value in {"refit": "r2", "return_train_score": False}.items():
        with pytest.raises(InputError, match=f"another search.*{name}"):
            sample_search(path, **{name: value}).fit(*line())


@pytest.mark.parametrize("scoring", [None, counts])
def test_a_resumed_search_keeps_its_failures(tmp_path, scoring):
    options = {"scoring": scoring, "refit": False, "error_score": 0, "checkpoint": tmp_path / "c"}
    search = SearchCV(LogisticRegression(), {"C": [-1, 1]}, **options)
    assert outcome(search.fit(X, Y)) == outcome(search.fit(X, Y))
