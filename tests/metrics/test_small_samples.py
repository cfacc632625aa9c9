"""The intervals of `score` hold when a few rows or groups decide it."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import KFold

import sapwood
from benchmarks import score_coverage
from sapwood.metrics import influence
from sapwood.metrics.ks_interval import ks_interval
from sapwood.metrics.predictions import Predictions


@pytest.mark.parametrize("area", list(influence._AREA_LAWS))
def test_slopes_are_what_a_little_more_weight_does(area):
    tally = np.random.default_rng(0).integers(0, 4, size=(2, 12)) + np.array([[0.0], [0.5]])
    nudges = 1e-7 * np.eye(24).reshape(24, 2, 12)
    expected = [(area(*(tally + nudge)) - area(*tally)) / 1e-7 for nudge in nudges]
    assert np.ravel(influence._AREA_LAWS[area].slopes(*tally)) == pytest.approx(expected, abs=1e-6)


def test_the_ks_interval_is_that_of_resampling_one_at_a_time():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3 == 0
    scores = rng.normal(size=300) + y

    def gap(rows):
        above = scores[rows, None] >= scores
        return above[y[rows]].mean(axis=0) - above[~y[rows]].mean(axis=0)

    seen = gap(np.arange(300))
    errors = np.array([gap(rng.integers(300, size=300)) - seen for _ in range(500)])
    value, high, magnified = (np.quantile(abs(seen + k * errors).max(1), 0.975) for k in (0, 1, 6))
    data = Predictions(y * 1, None, np.column_stack([-scores, scores]), None, (0, 1), 1)
    ours = ks_interval("auto", data, np.arange(300), 1000, rng, 0.95)
    assert ours == pytest.approx((value - (magnified - value) / 6, high), abs=0.02)


def test_equal_groups_give_students_interval_of_their_means_on_a_log_scale():
    errors = np.random.default_rng(0).random((5, 40)) + np.arange(5)[:, None]
    groups, means = np.repeat(np.arange(5), 40), errors.mean(axis=1)
    mae = sapwood.score(errors.ravel(), 0 * groups, groups=groups, metrics="mae").scores["mae"]
    factor = math.exp(stats.t.ppf(0.975, 4) * stats.sem(means) / means.mean())
    assert (mae.low, mae.high) == pytest.approx((means.mean() / factor, means.mean() * factor))


@pytest.mark.parametrize(
    "law",
    [
        partial(score_coverage.few_positives, 10, 100, 0.9),
        partial(score_coverage.few_groups, 5, 30),
    ],
)
def test_intervals_cover_and_still_say_something(law, monkeypatch):
    monkeypatch.setattr(score_coverage, "OF_CLASSES", ("roc_auc", "accuracy", "log_loss"))
    monkeypatch.setattr(score_coverage, "POPULATION", 200_000)
    for name, _, covers, width in score_coverage.coverage(law, 400, seed=1):
        assert covers >= 0.92 and width < 0.45, name


def test_noise_does_not_beat_the_baseline_where_classes_are_equal_and_folds_unstratified():
    rng, leads = np.random.default_rng(0), []
    for _ in range(40):
        X, y = rng.normal(size=(60, 3)), rng.permutation(np.arange(60) % 2)
        tree = sapwood.TreeClassifier(max_depth=2)
        score = sapwood.evaluate(tree, X, y, cv=KFold(5), metrics="accuracy").scores["accuracy"]
        leads.append(score.value - score.baseline)
    assert np.mean(leads) < 0.01
