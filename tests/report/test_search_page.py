"""What a search's page and summary say of its scores, its model and its choice."""

import pickle
import re

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood import InputError, SearchCV, TreeClassifier
from sapwood.report.charts.axes import size_axis
from sapwood.report.charts.search import by_parameter
from tests.test_pickles import SAMPLE

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

X, Y = make_classification(200, 8, n_informative=4, flip_y=0.2, random_state=2)
DEPTHS = {"max_depth": [1, 2, 3, 4, 6, 8]}


def test_the_page_has_both_scores_and_the_model():
    model = make_pipeline(StandardScaler(), TreeClassifier())
    search = SearchCV(model, {"treeclassifier__max_depth": DEPTHS["max_depth"]}).fit(X, Y)
    page = search.to_html()
    shown = dict(re.findall(r'data-score="(\w+)">([\d.]+)<', page))
    corrected, flattered = f"{search.estimate_.value:.3f}", f"{search.best_score_:.3f}"
    assert shown == {"corrected": corrected, "flattered": flattered} and corrected < flattered
    assert "Tuning TreeClassifier after StandardScaler" in page


def test_both_views_say_why_the_first_rank_was_passed_over():
    search = SearchCV(TreeClassifier(), DEPTHS, rule="one_se").fit(X, Y)
    results = search.cv_results_
    top = results["rank_test_score"].argmin()
    folds = [results[f"split{fold}_test_score"][top] for fold in range(5)]
    assert top != search.best_index_
    for view in (" ".join(str(search).split()), search.to_html()):
        assert (
            f"first rank (max_depth={DEPTHS['max_depth'][top]}) scored {np.mean(folds):.3f}" in view
        )
        assert f"one standard error ({np.std(folds, ddof=1) / 5**0.5:.3f})" in view
    assert "standard error" not in str(search.set_params(rule="best").fit(X, Y))


def test_the_validation_curve_has_training_beside_held_out_losses():
    search = SearchCV(TreeClassifier(), DEPTHS, scoring=["f1", "brier"], refit="brier")
    with pytest.raises(InputError, match="return_train_score=True"):
        search.fit(X, Y).plot("validation")
    results = search.set_params(return_train_score=True).fit(X, Y).cv_results_
    for kind in ("max_depth", "validation"):
        lines = {line.get_label(): line.get_ydata() for line in search.plot(kind).lines}
        assert lines["training rows"] == pytest.approx(-results["mean_train_brier"])
        assert lines["held-out rows"] == pytest.approx(-results["mean_test_brier"])
    assert f"{results['mean_test_f1'][search.best_index_]:.3f}" in str(search)


def test_the_validation_curve_holds_other_settings_at_the_chosen_ones():
    space = DEPTHS | {"min_samples_leaf": [1, 20]}
    search = SearchCV(TreeClassifier(), space, return_train_score=True).fit(X, Y)
    results, chosen = search.cv_results_, search.best_params_["min_samples_leaf"]
    lines = {line.get_label(): line.get_ydata() for line in search.plot("max_depth").lines}
    expected = results["mean_train_score"][results["param_min_samples_leaf"] == chosen]
    assert lines["training rows"] == pytest.approx(expected)


def test_a_search_that_the_first_release_pickled_keeps_its_views():
    [search] = [e for e, _ in pickle.loads(SAMPLE.read_bytes())["fits"] if isinstance(e, SearchCV)]
    assert "Expect on new rows" in str(search) and "Seen in the search" in search.to_html()
    assert not search.multimetric_ and search.get_params()["return_train_score"] is False


def test_a_failed_value_does_not_shape_the_axis_and_a_renamed_loss_is_called_one():
    scoring = {"auc": "roc_auc", "ll": "neg_log_loss"}
    space = {"C": [-1, 0.01, 0.1, 10]}
    search = SearchCV(LogisticRegression(), space, scoring=scoring, refit="ll", cv=2)
    chart = by_parameter(search.set_params(return_train_score=True).fit(X, Y), "C")
    assert chart.x == size_axis("C", space["C"][1:]) and "Lower is better" in chart.caption
    assert "other settings are the chosen ones" in chart.caption
    assert all("Lower is better for ll." in view for view in (str(search), search.to_html()))


def test_a_gap_too_small_for_the_scores_digits_is_given_itself():
    space = {"C": [1, 1.001]}
    search = SearchCV(LogisticRegression(), space, scoring="brier", cv=2)
    search.set_params(refit=lambda results: results["rank_test_score"].argmax()).fit(X, Y)
    [gap] = re.findall(r"trails it by only (0\.\d+)", search.to_html())
    assert float(gap) == pytest.approx(np.ptp(search.cv_results_["mean_test_score"]), rel=0.05)
