"""With metadata routing on, each part gets what it asked for, as under GridSearchCV."""

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood import InputError, SearchCV, TreeClassifier, evaluate

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = make_classification(90, 5, flip_y=0.3, random_state=0)
W, V = np.random.default_rng(0).uniform(0.1, 5, (2, 90))
WEIGHTS = {True: W, False: None, "other": V}
GROUPS, GRID = np.arange(90) % 9, {"C": [0.01, 1.0]}
# From 1.10 on, scikit-learn's own models ask for weights unless this is off.
NO_AUTO_REQUESTS = dict.fromkeys({"enable_metadata_auto_requests"} & {*sklearn.get_config()}, False)


@pytest.fixture(autouse=True)
def routing():
    with sklearn.config_context(enable_metadata_routing=True, **NO_AUTO_REQUESTS):
        yield


def asking(model, fit, score):
    return model.set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)


def scorer(request, name="accuracy"):
    return get_scorer(name).set_score_request(sample_weight=request)


def both(model, grid, params, cv=None, **options):
    ours, theirs = (
        kind(model, grid, cv=cv or KFold(3), return_train_score=True, **options).fit(X, Y, **params)
        for kind in (SearchCV, GridSearchCV)
    )
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("mean_t", "split")):
            np.testing.assert_allclose(ours.cv_results_[key], expected, 0, 1e-12, err_msg=key)
    return ours, theirs


@pytest.mark.parametrize("fit", [True, False, "other"])
@pytest.mark.parametrize("score", [True, False, "other"])
@pytest.mark.parametrize("kind", ["linear", "tree", "pipeline"])
def test_weights_go_where_they_are_requested(fit, score, kind):
    model, grid = asking(LogisticRegression(), fit, score), GRID
    options = {}
    if kind == "tree":
        model, grid = asking(TreeClassifier(), fit, score), {"max_depth": [1, 3]}
    elif kind == "pipeline":
        options = {"scoring": scorer(score)}
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model, grid = make_pipeline(scaler, model), {"logisticregression__C": GRID["C"]}
    given = {True: {"sample_weight": W}, False: {}, "other": {"other": V}}
    ours, _ = both(model, grid, given[fit] | given[score], **options)
    winner = (
        sklearn.clone(model)
        .set_params(**ours.best_params_)
        .fit(X, Y, **given[fit] if kind == "pipeline" else {"sample_weight": WEIGHTS[fit]})
    )
    np.testing.assert_allclose(ours.predict_proba(X), winner.predict_proba(X))
    expected = accuracy_score(Y, winner.predict(X), sample_weight=WEIGHTS[score])
    assert ours.score(X, Y, **given[score]) == pytest.approx(expected)


def test_each_scorer_and_the_splitter_get_their_own():
    def profit(y_true, y_pred, stake):
        return accuracy_score(y_true, y_pred, sample_weight=stake) * stake.sum()

    scoring = {
        "plain": scorer(False),
        "weighted": scorer(True, "neg_log_loss"),
        "profit": make_scorer(profit).set_score_request(stake="money"),
    }
    model = LogisticRegression().set_fit_request(sample_weight=False)
    params = {"sample_weight": W, "money": V, "site": GROUPS}
    cv = GroupKFold(3).set_split_request(groups="site")
    ours, _ = both(model, GRID, params, cv, scoring=scoring, refit="profit")
    assert ours.score(X, Y, money=V) == pytest.approx(profit(Y, ours.predict(X), V))
    assert np.isnan(ours.estimate_.baseline) and "<html" in ours.to_html()


def test_an_unset_request_or_an_unwanted_argument_is_refused():
    model = LogisticRegression().set_fit_request(sample_weight=True)
    with pytest.raises(UnsetMetadataPassedError, match="set_score_request"):
        SearchCV(model, GRID).fit(X, Y, sample_weight=W)
    with pytest.raises(TypeError, match="stake"):
        SearchCV(model, GRID).fit(X, Y, stake=W)
    off = sklearn.config_context(enable_metadata_routing=False)
    with off, pytest.raises(InputError, match="enable_metadata_routing"):
        SearchCV(model, GRID).fit(X, Y).score(X, Y, stake=W)


def test_with_no_request_at_all_weights_go_everywhere_with_a_warning():
    search = SearchCV(LogisticRegression(), GRID, cv=KFold(3)).fit(X, Y, sample_weight=W)
    asked, _ = both(asking(LogisticRegression(), True, True), GRID, {"sample_weight": W})
    assert search.best_score_ == pytest.approx(asked.best_score_, abs=1e-12)
    codes = [{notice.code for notice in each.warnings_} for each in (search, asked)]
    assert codes[0] - codes[1] == {"weights-unrequested"}


def test_a_search_is_a_step_in_the_routing_of_others():
    def scores(kind):
        model = LogisticRegression().set_fit_request(sample_weight="other")
        search = kind(model, GRID, scoring=scorer(True, "neg_log_loss"), cv=GroupKFold(2))
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), search)
        params = {"sample_weight": W, "other": V, "groups": GROUPS}
        return cross_validate(pipeline, X, Y, cv=GroupKFold(3), params=params)["test_score"]

    np.testing.assert_allclose(scores(SearchCV), scores(GridSearchCV), 0, 1e-12)


def test_a_search_that_makes_its_own_folds_asks_for_the_groups():
    search = SearchCV(LogisticRegression(), GRID, cv=3)
    within = make_pipeline(sklearn.clone(search)).fit(X, Y, groups=GROUPS)[-1]
    assert (
        within.best_score_ == search.fit(X, Y, GROUPS).best_score_ != search.fit(X, Y).best_score_
    )


def test_evaluate_keeps_weights_from_a_model_that_declines_them():
    model = LogisticRegression().set_fit_request(sample_weight=False)
    weighted, plain = (evaluate(model, X, Y, cv=3, sample_weight=w) for w in (W, None))
    np.testing.assert_array_equal(weighted.predictions.proba, plain.predictions.proba)


def test_a_checkpoint_belongs_to_its_requests(tmp_path):
    def fit(in_scoring):
        model = asking(LogisticRegression(), True, in_scoring)
        return SearchCV(model, GRID, checkpoint=tmp_path / "trials").fit(X, Y, sample_weight=W)

    assert fit(True).best_score_ == fit(True).best_score_
    with pytest.raises(InputError, match="different requests"):
        fit(False)
