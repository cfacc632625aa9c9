"""The summaries behind the charts, against row-by-row arithmetic and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics

from sapwood.evaluation.summaries import errors as errors
from sapwood.evaluation.summaries import ranking as ranked
from sapwood.metrics.predictions import Predictions


def scored(seed, n_rows=500, scale=1.0, is_probability=True):
    rng = np.random.default_rng(seed)
    risk = rng.random(n_rows).round(2 if seed % 2 else 12) * scale
    truth = (rng.random(n_rows) < risk / scale).astype(np.intp)
    risk = risk if is_probability else risk - scale / 3
    weight = rng.integers(3, size=n_rows).astype(float) if seed % 3 == 2 else None
    proba = np.column_stack([1 - risk, risk])
    return Predictions(truth, proba.argmax(1), proba, weight, (0, 1), 1, is_probability)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("scale", "is_probability"), [(1, True), (0.03, True), (4e3, False)])
def test_the_sliders_counts_are_those_of_flagging_at_each_threshold(seed, scale, is_probability):
    data = scored(seed, 200, scale, is_probability)
    risk, weight = data.proba[:, 1], np.ones(200) if data.weight is None else data.weight
    steps = ranked.threshold_grid(data, 1)
    counts = ranked.threshold_counts(data, 1, steps)
    flagged = risk >= steps[:, None]

    assert 50 < len(steps) < 1_010
    assert np.diff(steps) == pytest.approx(steps[1] - steps[0])
    assert steps[0] <= risk[weight > 0].min() and steps[-1] >= risk[weight > 0].max()
    assert counts.true_positives.tolist() == (flagged @ (weight * data.truth)).tolist()
    assert counts.false_positives.tolist() == (flagged @ (weight * (1 - data.truth))).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_thinned_curve_keeps_to_the_whole_one(seed):
    data = scored(seed, 20_000)
    given = {"y_true": data.truth, "y_score": data.proba[:, 1], "sample_weight": data.weight}
    fall_out, recall, _ = metrics.roc_curve(**given, drop_intermediate=False)
    curves = ranked.ranking_curves(data, 1)
    kept = set(zip(curves.fall_out.round(9), curves.recall.round(9), strict=True))
    nearest = np.hypot(fall_out[1:, None] - curves.fall_out, recall[1:, None] - curves.recall)

    assert len(kept) < 1_500
    assert kept <= set(zip(fall_out.round(9), recall.round(9), strict=True))
    assert nearest.min(axis=1).max() < 0.01
    assert curves.roc_auc == pytest.approx(metrics.roc_auc_score(**given))
    assert curves.average_precision == pytest.approx(metrics.average_precision_score(**given))


def test_reliability_is_scikit_learns_calibration_with_wilson_intervals():
    data = scored(0)
    found = ranked.reliability_curve(data)
    observed, predicted = calibration.calibration_curve(
        data.truth, data.proba[:, 1], n_bins=10, strategy="quantile"
    )
    wilson = stats.binomtest(round(observed[3] * 50), 50).proportion_ci(method="wilson")

    assert found.observed == pytest.approx(observed)
    assert found.predicted == pytest.approx(predicted)
    assert (found.low[3], found.high[3]) == pytest.approx(tuple(wilson))


def test_class_records_name_the_commonest_mistake():
    truth, predicted = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([0, 2, 2, 1, 1, 1, 1])
    first, second = ranked.class_scores(Predictions(truth, predicted, classes=(7, 8, 9)), 2)

    assert first == ranked.ClassScores(0, 4, 0.25, 1.0, 2, 2)
    assert second == ranked.ClassScores(1, 2, 1.0, 0.5, None, 0)


@pytest.mark.parametrize("seed", range(10))
def test_a_crowd_adds_up_and_is_out_by_less_than_one(seed):
    counts = np.random.default_rng(seed).integers(1, 300, 4).astype(float)
    crowd = ranked.apportion(counts, 100)

    assert crowd.sum() == 100
    assert np.abs(crowd - 100 * counts / counts.sum()).max() < 1


def test_bands_are_the_means_and_percentiles_of_like_predictions():
    rng = np.random.default_rng(0)
    predicted = rng.permutation(np.repeat([1.0, 2.0, 3.0, 4.0, 9.0], [50, 3, 60, 40, 2]))
    truth = predicted + rng.normal(size=len(predicted))
    bands = errors.prediction_bands(Predictions(truth, predicted), truth)

    # The few rows that predict 2 or 9 hide among their neighbours.
    groups = [np.isin(predicted, values) for values in ([1], [2, 3], [4, 9])]
    assert bands.predicted == pytest.approx([predicted[rows].mean() for rows in groups])
    assert bands.mean == pytest.approx([truth[rows].mean() for rows in groups])
    for rows, low, high in zip(groups, bands.low, bands.high, strict=True):
        assert np.mean(truth[rows] < low) < 0.1 <= np.mean(truth[rows] <= low)
        assert np.mean(truth[rows] < high) < 0.9 <= np.mean(truth[rows] <= high)


def test_the_density_counts_each_row_in_its_own_cell():
    rng = np.random.default_rng(0)
    predicted, truth = rng.normal(size=2_000), np.append(rng.normal(1, 2, 1_999), 1e6)
    density = errors.joint_histogram(Predictions(truth, predicted))
    expected = np.zeros_like(density.shares)
    for cell in zip(*np.digitize([predicted, truth], density.edges) - 1, strict=True):
        if min(cell) >= 0 and max(cell) < len(expected):
            expected[cell] += 1 / 2_000

    assert density.edges[-1] < 20
    assert density.shares == pytest.approx(expected)
    assert density.outside == pytest.approx(1 - expected.sum())


def test_whole_weights_act_like_repeated_rows():
    rng = np.random.default_rng(0)
    truth, predicted, times = rng.normal(size=90), rng.normal(size=90), rng.integers(4, size=90)
    weighted = Predictions(truth, predicted, weight=times.astype(float))
    repeated = Predictions(truth.repeat(times), predicted.repeat(times))

    assert errors.absolute_error_quantiles(weighted, (0.5, 0.8)) == pytest.approx(
        errors.absolute_error_quantiles(repeated, (0.5, 0.8))
    )
    assert errors.residual_histogram(weighted).shares == pytest.approx(
        errors.residual_histogram(repeated).shares
    )
