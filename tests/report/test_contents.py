"""What a page holds, and how large it gets."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.base.notices import InputError
from sapwood.cli.flags import SPELLER
from sapwood.metrics.predictions import Predictions
from sapwood.report.html import results as html
from sapwood.report.html.form import form
from sapwood.report.html.rules import rule_table
from sapwood.report.html.tree import picture
from sapwood.results.evaluation import HeldOut
from tests.report.runs import (
    patient_run,
    patients,
    run,
    run_page,
    with_test,
)

LIMIT = 2_000_000


def size(text):
    return len(text.encode())


def page_of(data):
    """The page of many predictions. A few rows lend their scores, which are slow to resample."""
    few = sapwood.score([0, 1], [0, 1]) if data.classes else sapwood.score([0.5, 1.5], [0.6, 1.2])
    return html.page(replace(few, predictions=HeldOut(np.arange(len(data)), None, data)))


def decimals_in(text):
    return {float(number) for number in re.findall(r"\d+\.\d+", text.replace(",", ""))}


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_a_million_predictions_make_a_small_page_without_any_of_them(task):
    rng = np.random.default_rng(0)
    said = rng.random(1_000_000).round(9)
    if task == "classes":
        truth, proba = (rng.random(len(said)) < said).astype(int), np.column_stack([1 - said, said])
        page = page_of(Predictions(truth, proba.argmax(axis=1), proba, None, (0, 1), 1))
    else:
        page = page_of(Predictions(said + rng.normal(size=len(said)), said))
    telling = said[said.round(6) != said]

    assert size(page) < 150_000
    assert not np.isin(list(decimals_in(page)), telling).any()


def test_a_runs_page_holds_no_cell_of_any_row():
    result, tested = patient_run("cost")
    page = with_test(run_page(result), tested)
    cells = patients().select("shoe", "cost").to_numpy().ravel()

    assert not np.isclose(np.array([*decimals_in(page)])[:, None], cells, 0, 1e-6).any()
    assert not re.search(r"<input[^>]* value=|<option[^>]* selected", page)


def test_thousands_of_leaves_levels_and_a_thousand_classes_stay_within_the_limit():
    rng = np.random.default_rng(0)
    n_rows = 8_000
    X = pl.DataFrame(
        {
            "x": rng.random(n_rows),
            "town": [f"镇 number {n}" for n in rng.integers(3_000, size=n_rows)],
        }
    )
    tree = sapwood.TreeRegressor().fit(X, rng.random(n_rows)).tree_
    parts = [picture(tree, SPELLER), rule_table(tree, SPELLER), form(tree)]
    labels, proba = tuple(f"class {n}" for n in range(1_000)), rng.random((3_000, 1_000)) / 500
    scores = page_of(Predictions(np.arange(3_000) % 1_000, proba.argmax(1), proba, None, labels))

    assert tree.n_leaves > 4_000
    # A run's page has its scores twice, once the test set is opened.
    assert sum(map(size, parts)) + 2 * size(scores) < LIMIT
    assert re.search(r"\d\d largest of 1,000 classes", scores)


def test_thousands_of_columns_are_counted_and_not_all_listed():
    result, _ = patient_run("ill")
    types = tuple(replace(result.table.predictors[0], name=f"{n}" * 50) for n in range(20_000))
    table = replace(result.table, predictors=types, left_out={t.name: "an id" for t in types})
    page = run_page(replace(result, table=table))

    assert size(page) < 300_000
    assert "And 19,750 more" in page


def test_rates_are_of_the_class_that_the_user_called_positive():
    result, _ = run(patients(150).select("age", "ill"), "ill", positive="no")
    page = run_page(result)

    assert "Share “no”" in page and "% no<" in page and "% yes<" not in page


def test_a_tree_of_one_leaf_has_a_report():
    table = patients(60).select("ill", same=pl.int_range(60) % 2)
    result, _ = run(table, "ill", method="chaid")

    assert result.tree.n_leaves == 1
    assert "asks no question" in run_page(result)


@pytest.mark.parametrize(
    ("truth", "said"),
    [
        ([1.5, 1.5, 1.5], [1.5, 1.5, 1.5]),
        ([0.5], [0.25]),
        ([1e300, -1e-300, 3.5], [2.5, 1e150, 0.0]),
        ([1e15 + 0.5, 1e15 + 1.5], [1e15 + 0.5, 1e15 + 1]),
        (["a", "a"], ["a", "a"]),
        ([0, 0, 0], [0, 1, 0]),
        (["a", "b", "c"], ["c", "c", "d"]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_degenerate_predictions_have_a_page(truth, said):
    page = html.page(sapwood.score(truth, said)).partition("<body>")[2].partition("<script>")[0]

    assert "<h2>How good is it" in page
    assert not re.search(r"\bnan\b", page.replace('data-key="nan"', ""))


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent.*folder that exists"):
        sapwood.score([0, 1], [0, 1]).to_html(tmp_path / "absent" / "report.html")


def test_a_page_loads_neither_matplotlib_nor_scikit_learn():
    program = (
        "import sys, sapwood; sapwood.score([0, 1], proba=[0.2, 0.9])._repr_html_();"
        "print({'matplotlib', 'sklearn'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert done.stdout == "set()\n", done.stderr
