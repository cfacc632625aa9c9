"""The KS statistic with its intervals, and the cumulative gains and lift curves."""

import math

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import sapwood
from sapwood import SapwoodWarning, metrics
from sapwood.report.charts import catalogue


def tied_scores(seed, shift=1.0, n=150):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    return y, np.round(rng.normal(size=n) + shift * y, seed % 3), rng.integers(4, size=n)


@pytest.mark.parametrize("shift", [-1, 0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_ks_is_scipys_two_sample_statistic_and_weights_repeat_rows(seed, shift):
    y, scores, weight = tied_scores(seed, shift)

    def by_scipy(y, scores):
        return pytest.approx(ks_2samp(scores[y == 1], scores[y == 0], method="asymp").statistic)

    assert metrics.ks(y, scores) == by_scipy(y, scores)
    assert metrics.ks(y, scores, sample_weight=weight) == by_scipy(
        y.repeat(weight), scores.repeat(weight)
    )


def test_ks_of_many_classes_is_the_mean_of_each_against_the_rest():
    rng = np.random.default_rng(0)
    y, proba = rng.integers(3, size=90), rng.dirichlet(np.ones(3), size=90)
    each = [ks_2samp(proba[y == k, k], proba[y != k, k]).statistic for k in range(3)]
    assert metrics.ks(y, proba, average=None) == pytest.approx(each)
    score = sapwood.score(y, proba=proba, metrics="ks").scores["ks"]
    assert score.low < score.value == pytest.approx(np.mean(each)) and score.value < score.high


def test_ks_is_0_for_one_score_and_undefined_for_one_class():
    assert metrics.ks([0, 1, 1, 0], [0.3] * 4) == 0
    with pytest.warns(SapwoodWarning, match="both positive and negative"):
        assert math.isnan(metrics.ks([1, 1], [0.2, 0.4]))


@pytest.mark.parametrize("shift", [0, 1])
def test_the_interval_of_ks_holds_the_truth_although_the_value_runs_high(shift):
    truth, missed = math.erf(shift / 2 / 2**0.5), 0
    for seed in range(40):
        y, scores, _ = tied_scores(3 * seed + 2, shift)
        low, high = metrics.bootstrap_interval("ks", y, scores, n_resamples=100)
        missed += not low <= truth <= high
    assert missed <= 5


def test_repeating_the_rows_of_a_group_does_not_narrow_the_interval_of_ks():
    y, scores, _ = tied_scores(2)
    once = sapwood.score(y, proba=scores, metrics="ks").scores["ks"]
    rows = np.arange(len(y)).repeat(20)
    grouped = sapwood.score(y[rows], proba=scores[rows], metrics="ks", groups=rows).scores["ks"]
    assert (grouped.low, grouped.high) == pytest.approx((once.low, once.high), abs=0.03)


@pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")
@pytest.mark.parametrize("seed", range(3))
def test_small_folds_of_noise_do_not_pass_for_skill(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 2)), np.arange(200) % 2
    evaluated = sapwood.evaluate(LogisticRegression(), X, y, cv=5, metrics="ks").scores["ks"]
    search = sapwood.SearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=5, scoring="ks").fit(X, y)
    for score in (evaluated, search.estimate_):
        assert score.low == score.baseline == 0 and score.value > 0.15
    models = {"fitted": LogisticRegression(), "guess": DummyClassifier()}
    assert sapwood.compare(models, X, y, cv=5, metrics="ks").difference("fitted", "guess").tie


@pytest.mark.parametrize("seed", range(4))
def test_the_lift_curve_counts_the_weight_at_or_above_each_score(seed):
    y, scores, weight = tied_scores(seed)
    curve = metrics.lift_curve(y, scores, sample_weight=weight)
    assert curve.thresholds.tolist() == sorted(set(scores[weight > 0]), reverse=True)
    for flagged, recall, lift, threshold in zip(*curve, strict=True):
        taken = weight * (scores >= threshold)
        assert flagged == pytest.approx(taken.sum() / weight.sum())
        assert recall == pytest.approx(taken @ y / (weight @ y))
        assert lift == pytest.approx(np.average(y, weights=taken) / np.average(y, weights=weight))


def test_the_charts_take_tied_rows_in_no_order():
    # Two segments: 10 rows with 6 positives, and 40 with 4. The positives come first in each.
    y, risk = [1] * 6 + [0] * 4 + [1] * 4 + [0] * 36, [0.6] * 10 + [0.1] * 40
    charts = catalogue(sapwood.score(y, proba=risk))
    gains, lift = (charts[name]().series[-1] for name in ("cumulative_gains", "lift"))
    assert gains.x == pytest.approx([0, 0.2, 1]) and gains.y == pytest.approx([0, 0.6, 1])
    assert np.interp([0.01, 0.2, 0.6, 1], lift.x, lift.y) == pytest.approx([3, 3, 0.8 / 0.6, 1])
