"""`plot`, and the axes that both views share."""

import warnings

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager, pyplot
from sklearn.neighbors import KNeighborsClassifier

import sapwood
from sapwood import metrics
from sapwood.base.notices import InputError
from sapwood.report.charts import catalogue
from sapwood.report.charts.axes import log_axis, number_axis
from tests.programs import absent
from tests.report.runs import patient_run, patients

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def neighbours_data():
    table = patients(90)
    return table.select("age", "shoe").to_numpy(), table["ill"].to_numpy()


def test_every_chart_of_every_result_draws_on_the_given_axes():
    X, y = neighbours_data()
    models = {"near": KNeighborsClassifier(3), "far": KNeighborsClassifier(30)}
    space = {"n_neighbors": [1, 15, 58], "weights": ["uniform", "distance"]}
    results = [patient_run(target)[0].evaluation for target in ("ill", "cost")]
    results += [sapwood.compare(models, X, y, cv=3)]
    results += [
        sapwood.SearchCV(KNeighborsClassifier(), space, cv=3, return_train_score=True).fit(X, y)
    ]
    ax, figures = pyplot.subplots()[1], pyplot.get_fignums()
    for result in results:
        for kind in (None, *catalogue(result).keys() - {"learning"}):  # It is made on request.
            ax.clear()
            assert result.plot(kind, ax=ax) is ax
            assert ax.has_data() and ax.get_title() and ax.get_xlabel()
    assert pyplot.get_fignums() == figures


def test_the_roc_line_is_the_roc_curve():
    result = patient_run("ill")[0].evaluation
    held_out = result.predictions
    curve = metrics.roc_curve(held_out.y_true, held_out.proba[:, 1], positive="yes")
    x, y = result.plot("roc").lines[-1].get_data()

    assert set(zip(x, y, strict=True)) <= set(zip(curve.fall_out, curve.recall, strict=True))
    assert np.trapezoid(y, x) == pytest.approx(np.trapezoid(curve.recall, curve.fall_out), abs=1e-3)


def test_two_models_on_one_axes_can_be_told_apart():
    ax = None
    for model in (KNeighborsClassifier(), sapwood.TreeClassifier(max_depth=2)):
        ax = sapwood.evaluate(model, *neighbours_data(), cv=3).plot("roc", ax)

    names = [line.get_label().split()[0] for line in ax.lines]
    assert names == ["chance", "KNeighborsClassifier", "TreeClassifier"]
    assert len({line.get_color() for line in ax.lines}) == 3


def test_a_search_shows_its_losses_unnegated():
    space = {"n_neighbors": [1, 5, 25]}
    search = sapwood.SearchCV(KNeighborsClassifier(), space, scoring="brier", cv=3)
    x, y = search.fit(*neighbours_data()).plot("n_neighbors").lines[0].get_data()

    assert x.tolist() == [1, 5, 25]
    assert y == pytest.approx(-search.cv_results_["mean_test_score"])


def test_chinese_and_dollar_signs_need_no_setting_up():
    if not any("CJK" in name for name in font_manager.get_font_names()):
        absent("a Noto CJK font")
    labels = ["违约", r"$\oops{$", "_正常"]
    result = sapwood.score(labels * 3, proba=np.tile(np.eye(3), (3, 1)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each letter that it lacks.
        for kind in ("confusion", "roc"):
            (ax := result.plot(kind)).figure.canvas.draw()

    assert len(ax.get_legend().get_texts()) == 4


def test_a_chart_that_cannot_be_drawn_names_those_that_can():
    result = sapwood.score([0, 1, 1], [0, 1, 0])

    assert result.plot().get_title() == "Confusion matrix"
    with pytest.raises(InputError, match=r"needs scores or probabilities.*'confusion'"):
        result.plot("roc")
    with pytest.raises(InputError, match="Did you mean 'confusion'"):
        result.plot("confussion")


@pytest.mark.parametrize("seed", range(40))
def test_an_axis_holds_its_values_and_tells_its_ticks_apart(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=3) + rng.choice([0, 1e3])) * 10.0 ** rng.integers(-12, 16)
    for axis, held in ((number_axis("", values), values), (log_axis("", abs(values)), abs(values))):
        labels = [label for _, label in axis.ticks]

        assert (axis.fraction(held) >= -1e-6).all() and (axis.fraction(held) <= 1 + 1e-6).all()
        assert len(set(labels)) == len(labels) <= 10
