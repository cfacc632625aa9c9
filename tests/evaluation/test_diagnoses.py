import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from sapwood import TreeClassifier, TreeRegressor, evaluate, score
from sapwood.data.encode import encode
from sapwood.evaluation.diagnoses import diagnose_scores, with_goal_advice
from sapwood.evaluation.ids import id_columns
from tests import shared

TABLE_CODES = {"possible-leak", "id-column", "duplicate-rows", "ordered-rows"}


def healthy(seed=0, n=400, numbers=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    signal = 2 * X[:, 0] + X[:, 1] + rng.normal(size=n)
    return X, signal if numbers else (signal > 0).astype(int)


def found(X, y, depth=3, **options):
    learner = TreeRegressor if np.asarray(y).dtype.kind == "f" else TreeClassifier
    result = evaluate(learner(max_depth=depth), X, y, **{"cv": 5, **options})
    return {warning.code: warning.message for warning in result.warnings}


@pytest.mark.parametrize("numbers", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_healthy_data_raises_nothing(seed, numbers):
    assert not found(*healthy(seed, numbers=numbers), cv=None)


@pytest.mark.parametrize("numbers", [False, True])
@pytest.mark.parametrize("cv", [2, 3, 10, 50])
def test_few_or_many_folds_raise_nothing_by_themselves(cv, numbers):
    assert not found(*healthy(numbers=numbers), cv=cv)


@pytest.mark.parametrize("name", shared.TABLES)
def test_real_tables_raise_no_table_warning(name):
    X, y = shared.table(name)
    y = y.cast(pl.Float64) if name in shared.REGRESSION else y
    assert not TABLE_CODES & found(X, y, depth=1, cv=2).keys()


@pytest.mark.parametrize("numbers", [False, True])
def test_a_full_tree_on_noise_overfits_and_is_no_better_than_guessing(numbers):
    X, y = healthy(0, numbers=numbers)[0], healthy(1, numbers=numbers)[1]
    assert {"overfit", "no-better-than-baseline"} <= found(X, y, depth=None).keys()
    assert "overfit" not in found(X, y, depth=1)


def test_a_group_that_behaves_differently_unsettles_the_folds():
    X, y = healthy()
    site = np.arange(400) % 5
    assert "unstable-folds" not in found(X, y, groups=site)
    assert "unstable-folds" in found(X, np.where(site == 0, 1 - y, y), groups=site)


def test_imbalance_puts_recall_precision_and_average_precision_first():
    X, signal = healthy(numbers=True)
    result = evaluate(TreeClassifier(max_depth=2), X, signal > 4, cv=5)
    assert list(result.scores)[:3] == ["recall", "precision", "average_precision"]
    assert "imbalanced" in {warning.code for warning in result.warnings}


@pytest.mark.parametrize(("cleared", "warned"), [(0, True), (2, True), (30, False)])
def test_flagging_nearly_everybody_is_noticed(cleared, warned):
    result = score([0] * 100 + [1] * 30, [0] * cleared + [1] * (130 - cleared))
    assert ("flags-everybody" in {warning.code for warning in result.warnings}) == warned


@pytest.mark.parametrize("n", [100, 60_000])
def test_a_leak_is_named_in_whatever_form_it_comes(n):
    X, signal = healthy(n=n, numbers=True)
    y, noise = signal > (0 if n == 100 else 6.5), np.random.default_rng(1).normal(size=n)
    leaks = {
        "copy": y + 0.01 * noise,
        "word": np.where(y, "paid", np.where(noise > 0, "open", "void")),
        "gap": np.where(y, noise, np.nan),
    }
    for name, leak in leaks.items():
        table = pl.DataFrame({"a": X[:, 0], name: leak})
        assert (
            f"Column {name!r} alone" in found(table, y, cv=2, metrics="accuracy")["possible-leak"]
        )
    assert "'x4'" in found(np.c_[X, np.exp(signal)], signal, cv=2, metrics="r2")["possible-leak"]


def test_a_shared_trend_is_no_leak_but_a_copy_of_the_series_is():
    rng = np.random.default_rng(0)
    y = np.linspace(0, 100, 400) + rng.normal(0, 0.2, 400)
    table = pl.DataFrame({"trend": y + rng.normal(0, 1, 400), "copy": y * 2})
    assert "Column 'copy' alone" in found(table, y, cv=2)["possible-leak"]
    order = np.argsort(y)
    assert "'trend', 'copy'" in found(table[order], y[order], cv=2)["possible-leak"]


def test_a_sorted_target_is_ordered_but_no_leak():
    X, y = healthy()
    order = np.argsort(y)
    X, y = np.c_[X, np.ones(400)][order], y[order]
    assert found(X, y).keys() == {"ordered-rows"}
    assert "ordered-rows" not in found(X, y, time=np.arange(400))


def test_a_drifting_target_is_ordered():
    X, y = healthy(numbers=True)
    assert "ordered-rows" in found(X, y + np.linspace(0, 4, 400))


def test_two_rare_rows_side_by_side_are_no_order():
    y = np.zeros(400, dtype=int)
    y[[200, 201]] = 1
    assert "ordered-rows" not in found(healthy()[0], y)


def test_ids_are_unique_text_or_consecutive_whole_numbers_and_never_dates():
    rng = np.random.default_rng(0)
    number = rng.permutation(200)
    day = np.datetime64("2020-01-01") + number
    table = pl.DataFrame(
        {
            "row": number + 1000,
            "long": number + 2**60,
            "sampled": rng.permutation(250)[:200].astype(float),
            "name": [f"p{i}" for i in number],
            "day": day,
            "day as text": day.astype(str),
            "price": rng.permutation(100_000)[:200],
            "age": rng.integers(200, size=200),
            "height": number + 0.5,
            "town": [f"t{i % 50}" for i in number],
        }
    )
    assert id_columns(encode(table)) == ["row", "long", "sampled", "name"]
    assert id_columns(encode(table[:10])) == []
    assert "'row'" in found(table, healthy(n=200)[1])["id-column"]


def test_copies_are_found_behind_an_id_but_chance_repeats_are_not():
    X, y = healthy()
    rows = np.random.default_rng(0).permutation(np.r_[0:400, 0:60])
    assert "60 of the 460" in found(np.c_[X[rows], np.arange(460)], y[rows])["duplicate-rows"]
    assert "duplicate-rows" not in found(X.round(), y)
    one_hot = np.eye(12)[np.random.default_rng(0).integers(12, size=(400, 2))].reshape(400, -1)
    assert "duplicate-rows" not in found(one_hot, y)


def test_input_that_is_no_table_is_still_evaluated():
    y = healthy(n=60)[1]
    documents = [f"{'good' if label else 'bad'} film {row}" for row, label in enumerate(y)]
    result = evaluate(make_pipeline(CountVectorizer(), MultinomialNB()), documents, y, cv=3)
    assert result.scores["accuracy"].value == 1


def diagnosed(truth, predicted):
    """The warnings that a fitted model would get for these predictions, and the predictions."""
    result = score(truth, predicted, positive=1)
    data = result.predictions.encoded
    return diagnose_scores(result.scores["balanced_accuracy"], data, len(data)), data


def test_a_remedy_is_given_in_the_terms_of_each_front_end():
    notices, _ = diagnosed([0, 0, 1, 1], [0, 0, 0, 0])
    [message] = [each.message for each in notices if each.code == "class-never-predicted"]
    assert message.endswith("(`min_recall` or `cost_ratio`), or give the class more weight.")
    assert message.spelled(lambda option: option.name.upper()).endswith(
        "(MIN_RECALL or COST_RATIO)."
    )


@pytest.mark.parametrize(
    ("truth", "predicted", "without_goal", "with_goal"),
    [
        ([0, 0, 1, 1], [0, 0, 0, 0], "Lower the threshold", "flag more rows"),
        ([0, 0, 1, 1], [1, 1, 1, 1], "Raise the threshold", "flag fewer rows"),
        ([0, 2, 1, 1], [0, 0, 1, 1], "Name such a class", "serves one class alone"),
    ],
)
def test_the_advice_points_toward_the_missed_class(truth, predicted, without_goal, with_goal):
    plain, data = diagnosed(truth, predicted)
    advised = with_goal_advice(plain, data)
    before, after = (
        next(each.message for each in notices if each.code == "class-never-predicted")
        for notices in (plain, advised)
    )
    assert without_goal in before
    assert with_goal in after and "`min_" not in after
