"""A new metric is one definition and one line, and messages name their arguments as data."""

import pytest

import sapwood
from sapwood import InputError, metrics
from sapwood.base.notices import Option
from sapwood.metrics.inputs import read_classes
from sapwood.metrics.registry import METRICS, builtin_metric, get_metric, rate_metric


def negative_predictive_value(cells):
    return cells.tn, cells.tn + cells.fn


@pytest.fixture
def npv(monkeypatch):
    metric = rate_metric("npv", negative_predictive_value, "no row is predicted negative")
    monkeypatch.setitem(METRICS, "npv", metric)
    yield
    builtin_metric.cache_clear()


def test_a_new_rate_is_scored_averaged_and_given_the_right_interval(npv):
    y, pred = [1] * 4 + [0] * 6, [1, 1, 1, 0, 1, 1, 0, 0, 0, 0]
    score = sapwood.score(y, pred, metrics=["npv"]).scores["npv"]
    assert (score.value, score.method) == (4 / 5, "Wilson")
    assert (score.low, score.high) == metrics.wilson_interval(4, 5)
    assert get_metric("npv_macro")(read_classes(y, pred)) == pytest.approx((4 / 5 + 3 / 5) / 2)
    assert get_metric("npv")(read_classes(y, [1] * 10)).reason == "no row is predicted negative"


@pytest.mark.parametrize("name", ["accuracy_macro", "f1_macro_micro", "auc_macro", "_macro"])
def test_only_rates_and_areas_take_an_average(name):
    assert builtin_metric(name) is None


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (lambda: metrics.recall([0, 1], [0]), ["y_true", "y_pred"]),
        (lambda: metrics.recall([0, 1], [0.2, 0.9]), ["y_pred"]),
        (lambda: metrics.roc_auc(["a", "b"], [0.1, 0.2]), ["proba", "positive"]),
        (lambda: metrics.choose_threshold([0, 1], [0, 1], min_recall=90), ["min_recall"]),
        (
            lambda: metrics.choose_threshold([0, 1], [0, 1], min_recall=1, cost_ratio=2),
            ["min_recall", "cost_ratio"],
        ),
    ],
)
def test_an_error_holds_the_arguments_that_it_names(call, options):
    with pytest.raises(InputError) as caught:
        call()
    assert [part.name for part in caught.value.args[0].parts if isinstance(part, Option)] == options


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(sapwood.SapwoodWarning) as caught:
        metrics.r2([1, 1], [1, 2])
        metrics.precision([0, 1], [0, 0])
        metrics.roc_curve([1, 1], [0.2, 0.4])
    assert [warning.filename for warning in caught] == [__file__] * 3
