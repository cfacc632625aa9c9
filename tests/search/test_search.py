import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk_metrics
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sapwood import InputError, SapwoodWarning, SearchCV, TreeClassifier, TreeRegressor
from tests.evaluation.spies import FITS, Bowl, line

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

X, y = make_classification(120, 6, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(autouse=True)
def _forget_fits():
    FITS.clear()


def codes(search):
    return [notice.code for notice in search.warnings_]


def assert_same_results(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys() | {"error"}
    for key, column in theirs.cv_results_.items():
        if key.endswith("_score"):
            np.testing.assert_allclose(ours.cv_results_[key], column, atol=1e-12, err_msg=key)
        elif key.startswith("param"):
            assert str(ours.cv_results_[key]) == str(column)


@pytest.mark.parametrize(
    "scoring",
    [
        *(None, "f1", "roc_auc", "average_precision", "neg_log_loss", "jaccard"),
        sk_metrics.make_scorer(sk_metrics.fbeta_score, beta=2),
        lambda model, X, y: model.score(X, y) - 0.01 * model.get_depth(),
    ],
)
def test_classification_results_are_scikit_learns(scoring):
    space = [{"max_depth": [1, 3], "min_samples_leaf": [2, 9]}, {"criterion": ["entropy"]}]
    ours = SearchCV(TREE, space, scoring=scoring, cv=FOLDS).fit(X, y)
    theirs = GridSearchCV(TREE, space, scoring=scoring, cv=FOLDS).fit(X, y)

    assert_same_results(ours, theirs)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.score(X, y) == pytest.approx(theirs.scorer_(ours.best_estimator_, X, y))


@pytest.mark.parametrize(
    ("scoring", "cv"),
    [
        (None, FOLDS),
        ("neg_root_mean_squared_error", RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)),
        ("neg_mean_absolute_error", ShuffleSplit(1, random_state=0)),
        ("neg_median_absolute_error", FOLDS),
    ],
)
def test_weighted_regression_results_are_scikit_learns(scoring, cv):
    X, y = make_regression(80, 5, noise=30, bias=1e6, random_state=0)
    weights, space = np.arange(80) % 3 + 0.5, {"alpha": [0.1, 10.0, 100.0]}
    ours = SearchCV(Ridge(), space, scoring=scoring, cv=cv).fit(X, y, sample_weight=weights)
    theirs = GridSearchCV(Ridge(), space, scoring=scoring, cv=cv).fit(X, y, sample_weight=weights)

    assert_same_results(ours, theirs)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert 0 <= ours.estimate_.low < ours.estimate_.value < ours.estimate_.high


@parametrize_with_checks(
    [SearchCV(tree, {"max_depth": [4]}, cv=2) for tree in (TreeClassifier(), TreeRegressor())]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_a_pipelines_steps_can_be_searched_and_stay_untouched():
    steps = [SVC(), SVC(kernel="linear")]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", TREE)])
    space = {"model": steps, "model__C": [0.1, 1], "scale": [StandardScaler(), MinMaxScaler()]}
    search = SearchCV(pipeline, space, cv=2).fit(pd.DataFrame(X, columns=list("abcdef")), y)

    assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == 8
    assert search.feature_names_in_.tolist() == list("abcdef")
    assert not any(hasattr(step, "classes_") or step.C != 1 for step in steps)
    assert pickle.loads(pickle.dumps(search)).estimate_ == search.estimate_


def test_xgboost_is_searched_on_text_labels():
    xgboost = pytest.importorskip("xgboost")
    model, labels = xgboost.XGBClassifier(n_estimators=3, n_jobs=1), np.array(["no", "yes"])[y]
    search = SearchCV(model, {"max_depth": [1, 2]}, cv=2).fit(X, labels)
    assert search.classes_.tolist() == ["no", "yes"]
    assert search.score(X, labels) == np.mean(search.predict(X) == labels) > 0.7


def test_leave_one_out_pools_r2():
    x = np.repeat(np.arange(4.0), 3)
    search = SearchCV(DecisionTreeRegressor(), {"max_depth": [1, 2]}, cv="loo")
    search.fit(x[:, None], 10 * x)
    assert search.cv_results_["mean_test_score"] == pytest.approx([0.712, 1.0], abs=5e-4)
    assert search.best_params_ == {"max_depth": 2}
    assert search.estimate_.method.startswith("pooled")
    assert search.estimate_.low < search.estimate_.high


def test_folds_without_a_positive_row_are_pooled():
    y = np.arange(20) >= 17
    for scoring in ("f1", "roc_auc", "average_precision"):
        search = SearchCV(TREE, {"max_depth": [1]}, scoring=scoring).fit(y[:, None] * 9.0, y)
        assert (search.best_score_, codes(search)) == (1.0, ["score-pooled", "rare-class"])
        assert search.estimate_.low < 0.8


def test_of_tied_candidates_the_simplest_wins_in_any_order():
    X, y = np.repeat([[0.0], [9.0]], 15, axis=0), np.repeat([0, 1], 15)
    for depths in permutations([None, 2, 5]):
        space = {"max_depth": depths, "min_samples_leaf": [1, 3][:: 1 if depths[0] else -1]}
        search = SearchCV(TREE, space, cv=2).fit(X, y)
        assert search.best_params_ == {"max_depth": 2, "min_samples_leaf": 3}
        assert set(search.cv_results_["rank_test_score"]) == {1}
    for step in (1, -1):
        space = {"svc__C": [10, 1][::step], "svc__kernel": ["rbf", "linear"][::step]}
        search = SearchCV(make_pipeline(SVC()), space, cv=2).fit(X, y)
        assert search.best_params_ == {"svc__C": 1, "svc__kernel": "linear"}


def test_the_one_standard_error_rule():
    X, y = make_regression(150, 2, noise=60, random_state=1)
    sizes = np.array([1, 3, 6, 10, 15, 25, 40, 80])
    search = SearchCV(KNeighborsRegressor(), {"n_neighbors": sizes}, rule="one_se").fit(X, y)
    means = search.cv_results_["mean_test_score"]
    error = search.cv_results_["std_test_score"][means.argmax()] / np.sqrt(5 - 1)
    expected = sizes[means >= means.max() - error].max()
    assert search.best_params_["n_neighbors"] == expected > sizes[means.argmax()]


def test_the_positive_class_is_the_rarer_and_is_stated():
    labels = np.where(X[:, 0] + y > 1.2, "违约", "良好")
    for positive, expected in ((None, "违约"), ("良好", "良好")):
        search = SearchCV(TREE, {"max_depth": [2]}, scoring="f1", cv=FOLDS, positive=positive)
        scorer = sk_metrics.make_scorer(sk_metrics.f1_score, pos_label=expected)
        peer = GridSearchCV(TREE, {"max_depth": [2]}, scoring=scorer, cv=FOLDS).fit(X, labels)
        assert search.fit(X, labels).best_score_ == pytest.approx(peer.best_score_)
        assert f"Positive class: {expected}" in str(search)


def test_no_winner_comes_from_undefined_scores():
    rare = np.arange(120) % 10 == 0
    search = SearchCV(TREE, {"min_samples_leaf": [60, 1]}, scoring="precision").fit(X, rare)
    assert search.best_params_ == {"min_samples_leaf": 1}
    assert codes(search) == ["score-undefined", "score-pooled"]
    with pytest.raises(InputError, match="no row is predicted positive"):
        SearchCV(TREE, {"min_samples_leaf": [60]}, scoring="precision").fit(X, rare)


def test_a_failing_candidate_is_recorded_and_the_search_goes_on():
    with pytest.warns(SapwoodWarning, match="1 of 3 candidates failed.*must not be negative"):
        search = SearchCV(Bowl(), {"a": [4, -1, 3]}).fit(*line())
    assert search.best_params_ == {"a": 3}
    assert search.cv_results_["error"] == [None, "ValueError: a must not be negative", None]
    assert search.cv_results_["rank_test_score"].tolist() == [2, 3, 1]
    with pytest.raises(InputError, match=r"All 2 .* must not be negative"):
        SearchCV(Bowl(), {"a": [-1, -2]}).fit(*line())


@pytest.mark.parametrize("method", ["random", "bayes"])
@pytest.mark.parametrize(
    ("space", "n_trials", "expected"),
    [
        ({"a": stats.randint(0, 8), "b": list(range(10))}, 50, 50),
        ([{"a": [1, 2, 2, 3]}, {"a": range(13)}], 50, 13),
        ({"a": stats.binom(3, 0.5)}, 20, 4),
    ],
)
def test_no_point_is_fitted_twice(method, space, n_trials, expected):
    SearchCV(Bowl(), space, method, n_trials, cv=2, refit=False).fit(*line())
    assert (len(FITS), len(set(FITS))) == (2 * expected, expected)


def test_a_grid_is_whole_without_repeats():
    space = [{"a": stats.randint(0, 6), "b": np.arange(10)}, {"a": [1], "b": [1, 11]}]
    assert len(SearchCV(Bowl(), space, cv=2).fit(*line()).cv_results_["params"]) == 61


def test_random_draws_follow_their_distribution():
    space = {"a": stats.loguniform(1e-3, 1e3), "b": stats.Uniform(a=2, b=4)}
    results = SearchCV(Bowl(), space, "random", 150, cv=2).fit(*line()).cv_results_
    assert stats.kstest(results["param_a"].data, space["a"].cdf).pvalue > 0.01
    assert stats.kstest(results["param_b"].data, "uniform", (2, 2)).pvalue > 0.01


def test_bayes_closes_in_on_the_best():
    space = {"a": stats.uniform(-5, 50), "b": [*range(0, 50, 2), *range(1, 50, 2)]}
    errors = {}
    for method in ("bayes", "random"):
        search = SearchCV(Bowl(), space, method, 40, scoring="mae", cv=2).fit(*line())
        errors[method] = np.nan_to_num(-search.cv_results_["mean_test_score"], nan=np.inf)
    assert np.median(errors["bayes"][20:]) < np.median(errors["random"][20:]) / 2


@pytest.mark.parametrize("method", ["random", "bayes"])
def test_the_seed_decides_the_result_and_n_jobs_does_not(method):
    space = {"max_depth": stats.randint(1, 9), "ccp_alpha": stats.uniform(0, 0.02)}
    search = SearchCV(TreeClassifier(), space, method, 13, cv=2).fit(X, y)
    threaded = clone(search).set_params(n_jobs=3).fit(X, y)
    reseeded = clone(search).set_params(random_state=1).fit(X, y)
    assert threaded.cv_results_["params"] == search.cv_results_["params"]
    assert threaded.estimate_ == search.estimate_
    assert reseeded.cv_results_["params"] != search.cv_results_["params"]


@pytest.mark.parametrize("method", ["grid", "random", "bayes"])
def test_a_spent_time_limit_starts_no_further_candidate(method):
    search = SearchCV(Bowl(), {"a": range(99)}, method, None, time_limit=0).fit(*line())
    assert len(search.cv_results_["params"]) == 1
    assert codes(search) == ["search-stopped"] * (method == "grid")


def test_progress(capsys):
    calls = []
    SearchCV(Bowl(), {"a": [1, 2, 3]}, progress=lambda *call: calls.append(call)).fit(*line())
    assert calls == [(1, 3), (2, 3), (3, 3)]
    assert capsys.readouterr() == ("", "")
    SearchCV(Bowl(), {"a": [1, 2, 3]}, progress=True).fit(*line())
    out, err = capsys.readouterr()
    assert not out and "3/3" in err


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ({"a": [0.5, 1, 2]}, "top"),
        ({"b": [7, 20, 50]}, "bottom"),
        ({"b": stats.loguniform(8, 1000)}, "bottom"),
        ({"a": [1, 3, 9]}, None),
        ({"a": [0, 7, 9]}, None),
        ({"a": [1, 8, 9]}, None),
        ({"pause": [1e-9, 2e-9, 3e-9]}, None),
    ],
)
def test_search_edge_speaks_only_when_better_values_may_lie_beyond(space, words):
    search = SearchCV(Bowl(), space, "random", 30, cv=2).fit(*line())
    assert codes(search) == ["search-edge"] * bool(words)
    assert all(words in notice.message for notice in search.warnings_)


def test_search_edge_ignores_a_gain_that_is_lost_in_the_noise():
    X, y = make_regression(100, 3, noise=5, random_state=0)
    near, far = (SearchCV(Ridge(), {"alpha": a}).fit(X, y) for a in ([0.6, 0.7], [20, 200]))
    assert (near.best_index_, codes(near)) == (0, [])
    assert (far.best_index_, codes(far)) == (0, ["search-edge"])


def test_without_a_refit_there_is_a_choice_but_no_model():
    search = SearchCV(Bowl(), {"a": [2, 3]}, refit=False).fit(*line())
    assert (search.best_params_, len(FITS)) == ({"a": 3}, 10)
    assert not hasattr(search, "predict") and not hasattr(search, "best_estimator_")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"space": {"svc__C": range(1000), "svc__tol": range(10**9)}}, "limit is 100,000"),
        ({"space": {"svc__C": stats.expon()}, "method": "bayes", "n_trials": None}, "time_limit"),
        ({"space": {"C": [1]}}, "Did you mean 'svc__C'"),
        ({"space": {"svc__gama": [1]}}, "'svc__gamma'"),
        ({"space": {"svc__kernel": "rbf"}}, r"write \['rbf'\]"),
        ({"space": {"svc__C": []}}, "empty"),
        ({"space": {"svc__C": stats.loguniform(1, 9)}}, "a grid cannot list"),
        ({"space": [1, 2]}, "must map"),
        ({"method": "optuna"}, "'bayes'"),
        ({"rule": "1se"}, "'one_se'"),
        ({"n_trials": 0}, "n_trials"),
        ({"time_limit": -1}, "time_limit"),
        ({"scoring": "rmse"}, "scores numbers"),
        ({"scoring": ["f1", "recall"]}, "must name the metric"),
        ({"scoring": "log_loss"}, "needs probabilities"),
        ({"scoring": "roc_auc", "cv": "loo"}, "biased"),
    ],
)
def test_bad_input_is_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        SearchCV(make_pipeline(SVC()), **{"space": {"svc__C": [1]}, **options}).fit(X, y)


def test_the_third_argument_of_fit_is_the_groups():
    X, groups = np.arange(24.0)[:, None], np.arange(24) // 8
    search = SearchCV(Ridge(), {"alpha": [1, 2]}, cv="loo").fit(X, X[:, 0] % 8, groups)
    assert search.n_splits_ == 3


@pytest.mark.parametrize("name", ["model", "steps"])
def test_a_step_that_the_space_swaps_in_is_seeded(name):
    def scores(step):
        space = {name: [step if name == "model" else [("model", step)]]}
        search = SearchCV(Pipeline([("model", SVC())]), space, cv=FOLDS, random_state=7).fit(X, y)
        return search.best_score_, search.best_estimator_[-1].random_state

    assert scores(ExtraTreeClassifier()) == scores(ExtraTreeClassifier(random_state=7))


def test_xgboost_takes_text_labels_when_the_space_swaps_it_in():
    xgboost = pytest.importorskip("xgboost")
    model, labels = xgboost.XGBClassifier(n_estimators=3, n_jobs=1), np.array(["no", "yes"])[y]
    search = SearchCV(Pipeline([("model", SVC())]), {"model": [model]}, cv=2).fit(X, labels)
    assert (search.predict(X) == "yes").tolist() == (model.fit(X, y).predict(X) == 1).tolist()


@pytest.mark.parametrize("method", ["grid", "random"])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_distribution_of_listed_values_gives_just_those(method, frozen):
    listed = stats.rv_discrete(values=([0.5, 2, 5], [0.3, 0.3, 0.4]))
    space = {"max_features": listed() if frozen else listed}
    tried = SearchCV(TREE, space, method, cv=2).fit(X, y).cv_results_["params"]
    assert sorted(repr(each["max_features"]) for each in tried) == ["0.5", "2", "5"]


def test_a_loss_of_margins_is_negated_as_in_scikit_learn():
    hinge = sk_metrics.make_scorer(
        sk_metrics.hinge_loss, response_method="decision_function", greater_is_better=False
    )
    ours, theirs = (
        search(SVC(), {"C": [0.01, 1]}, scoring=hinge, cv=FOLDS).fit(X, y)
        for search in (SearchCV, GridSearchCV)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert ours.estimate_.value > 0
