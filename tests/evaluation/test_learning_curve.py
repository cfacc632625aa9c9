"""`evaluate(..., learning_curve=True)`, against refitting on the rows that each model was given."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from sapwood import InputError, TreeClassifier, evaluate
from tests.test_pickles import SAMPLE

X, Y = make_classification(200, 5, flip_y=0.1, random_state=0)
ROW, TRAINED = np.arange(200), []


class Mean(RegressorMixin, BaseEstimator):
    """Its only column is the row's number, and it records those that it is fitted on."""

    def fit(self, X, y, sample_weight=None):
        TRAINED.append(X[:, 0])
        self.mean_ = np.average(y, weights=sample_weight)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def curve_and_rows(**options):
    TRAINED.clear()
    result = evaluate(Mean(), ROW[:, None], X[:, 0], 3, "mae", learning_curve=True, **options)
    refits = [TRAINED[at : at + 3] for at in range(3, len(TRAINED), 3)]
    return result, zip(result.learning_curve.points, refits, strict=True)


def test_each_point_is_the_weighted_score_of_refits_and_the_last_is_the_result():
    y, weights = X[:, 0], 1.0 + ROW % 5
    result, points = curve_and_rows(sample_weight=weights)

    def error(train, rows):
        mean = np.average(y[train], weights=weights[train])
        return np.average(np.abs(y[rows] - mean), weights=weights[rows])

    for point, trains in points:
        pairs = zip(trains, result.folds, strict=True)
        expected = np.mean([(len(t), error(t, t), error(t, fold.rows)) for t, fold in pairs], 0)
        assert astuple(point) == pytest.approx((round(expected[0]), *expected[1:]))
    score = result.scores["mae"]
    assert (point.training, point.validation) == pytest.approx((score.train, score.value))


def test_smaller_tables_are_whole_groups_that_are_not_tested():
    groups = np.array([f"site {row % 40}" for row in ROW])
    result, points = curve_and_rows(groups=groups)
    for _, trains in points:
        for train, fold in zip(trains, result.folds, strict=True):
            assert set(groups[train]).isdisjoint(groups[fold.rows])
            assert len(set(groups[train])) == np.ceil(len(train) / 5)


def test_smaller_tables_are_the_latest_rows_before_the_test():
    order = np.random.default_rng(0).permutation(200)
    result, points = curve_and_rows(time=np.datetime64("2020-01-01") + order)
    for _, trains in points:
        for train, fold in zip(trains, result.folds, strict=True):
            start = order[fold.rows].min()
            assert sorted(order[train]) == list(range(start - len(train), start))


@pytest.mark.parametrize("cv", [None, "loo"])
def test_the_curve_is_drawn_and_does_not_depend_on_workers(cv):
    one, two = (evaluate(TreeClassifier(), X, Y, cv, n_jobs=n, learning_curve=True) for n in (1, 2))
    assert one.learning_curve == two.learning_curve and one.learning_curve.n_folds == 5
    training, held_out = (line.get_ydata() for line in one.plot("learning").lines[:2])
    assert list(training) == [1.0] * 6
    assert list(held_out) == [point.validation for point in one.learning_curve.points]
    assert 'data-chart="Learning curve"' in one.to_html()


def test_sizes_that_the_model_cannot_take_are_left_out():
    def result(n_neighbors):
        return evaluate(KNeighborsClassifier(n_neighbors), X, Y, 5, learning_curve=True)

    assert [point.n_rows for point in result(30).learning_curve.points] == [40, 80, 120, 160]
    assert "no-learning-curve" in [notice.code for notice in result(150).warnings]


def test_a_result_without_a_curve_says_how_to_get_one():
    for result in (
        evaluate(TreeClassifier(), X, Y, 2),
        pickle.loads(SAMPLE.read_bytes())["evaluation"],
    ):
        assert "Learning curve" not in result.to_html()
        with pytest.raises(InputError, match="learning_curve=True"):
            result.plot("learning")
