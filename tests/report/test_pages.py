"""Reports in a real browser. The `page` fixture fails on any request or console error."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import metrics
from sapwood.cli.flags import SPELLER
from sapwood.data.encode import encode_as
from sapwood.export.targets import summaries_of
from sapwood.export.wording import exact, percent
from sapwood.report.html.form import form, form_script
from sapwood.report.html.rendering import Report, Section, script
from sapwood.report.html.tree import picture
from sapwood.tree.route import route
from tests import shared
from tests.browser import browser, label_faults, page  # noqa: F401
from tests.export.trees import random_tree
from tests.report.runs import (
    long_name_run,
    patient_rows,
    patient_run,
    patients,
    run,
    run_page,
    show,
    training_rows,
    with_test,
)

# ruff: noqa: F811

PARTS = ["verdict", "tree", "rules", "scores", "curves", "size", "columns", "try", "data"]
AWKWARD = [
    *("<script>alert(1)</script>", "O'Brien", 'a"b', "=1+1", "back\\slash", "new\nline", "收入"),
    *("</script><img src=x onerror=alert(1)>", "<!--end rules-->", "{{ 7 * 7 }}"),
]
# Types each row into the form, as text, and reads the leaf and the prediction that it shows.
TRY_ROWS = """(rows) => rows.map((row) => {
  for (const field of document.querySelectorAll("#try [data-feature]")) {
    const text = row[field.dataset.feature];
    const option = [...(field.options ?? [])].find((each) => each.textContent === text);
    field.value = field.options ? (option?.value ?? "") : text;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const trial = document.querySelector(".trial");
  return [Number(trial.dataset.leaf), trial.querySelector("output").textContent];
})"""


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def tree_page(tree):
    sections = [("tree", picture(tree, SPELLER)), ("try", form(tree))]
    parts = [Section(name, name, name, body) for name, body in sections]
    empty = dict.fromkeys(("title", "context", "verdict", "warnings", "summary"), "")
    return Report(**empty, sections=parts, scripts=[script("picture"), form_script(SPELLER)]).page()


def assert_form_predicts(page, tree, values):
    def typed(column, cell):
        if math.isnan(cell):
            return ""
        return exact(column.decode(cell))

    rows = [list(map(typed, tree.schema.columns, row)) for row in values.tolist()]
    expected = [
        [leaf, summaries_of(tree).prediction_words(leaf)] for leaf in route(tree, values).tolist()
    ]
    assert page.evaluate(TRY_ROWS, rows) == expected


@pytest.mark.parametrize("target", ["ill", "stage", "cost"])
def test_a_run_has_all_nine_parts_and_fits_a_laptop_and_a_phone(page, tmp_path, target):
    result, tested = patient_run(target)
    show(page, tmp_path, with_test(run_page(result), tested))

    assert page.eval_on_selector_all("main > [id]", "all => all.map(each => each.id)") == PARTS
    assert page.locator("#curves figure").count() == (6 if target == "cost" else 10)
    assert page.locator("#size figure").count() == 3
    first = result.tree.schema.names[result.tree.feature[0]]
    assert page.locator(".why[open] .chosen th").inner_text().split()[0] == first
    assert "nan" not in page.inner_text("body").lower().split()
    assert label_faults(page) == []
    assert_form_predicts(page, result.tree, patient_rows(target).data.values[:60])
    page.set_viewport_size({"width": 360, "height": 740})
    assert not overflows(page)
    tabs = [tab.bounding_box() for tab in page.locator("nav a").all()]
    assert len(tabs) == len(PARTS) and all(0 <= t["x"] <= 360 - t["width"] for t in tabs)


@pytest.mark.parametrize(("target", "label"), [("ill", "yes"), ("stage", "late")])
def test_the_slider_agrees_with_metrics(page, tmp_path, target, label):
    result, _ = patient_run(target)
    held_out, classes = result.evaluation.predictions, result.evaluation.classes
    show(page, tmp_path, run_page(result))
    if len(classes) > 2:
        page.select_option(".slider select", label)

    for threshold in ("0", "0.07", "0.29", "0.5", "0.83"):
        page.fill("#threshold", threshold)
        flagged = held_out.proba[:, classes.index(label)] >= float(threshold)
        cells = metrics.confusion_matrix(held_out.y_true == label, flagged)
        expected = {name: str(getattr(cells, name)) for name in ("tp", "fp", "fn", "tn")}
        expected |= {"threshold": threshold, "flagged": f"{flagged.mean():.1%}"}
        for name in ("recall", "precision", "specificity"):
            expected[name] = f"{getattr(metrics, name)(held_out.y_true == label, flagged):.1%}"
        shown = "all => Object.fromEntries(all.map(e => [e.dataset.show, e.textContent]))"
        assert page.eval_on_selector_all(".slider [data-show]:not(small)", shown) == expected


@pytest.mark.parametrize("seed", range(4))
def test_the_form_agrees_with_predict_on_every_kind_of_column(page, tmp_path, seed):
    tree, rows = random_tree(seed)
    show(page, tmp_path, tree_page(tree))

    assert_form_predicts(page, tree, encode_as(rows[:50], tree.schema)[0])
    assert label_faults(page) == []


def test_one_of_many_levels_is_typed_in(page, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=3_000)
    X = pl.DataFrame({"town": [f"town {code}" for code in codes]})
    tree = sapwood.TreeRegressor(max_depth=2).fit(X, codes % 7).tree_
    show(page, tmp_path, tree_page(tree))

    assert page.locator("#try select").count() == 0
    assert_form_predicts(page, tree, np.append(np.arange(0.0, 390, 9), np.nan)[:, None])


def test_the_32_leaves_of_ames_never_overlap_however_they_are_folded(page, tmp_path):
    X, y = shared.table("ames")
    tree = sapwood.TreeRegressor(max_leaf_nodes=32).fit(X, y).tree_
    show(page, tmp_path, tree_page(tree))
    svg, leaves = page.locator(".view svg"), page.locator(".node.leaf:visible")
    whole = svg.bounding_box()
    assert leaves.count() == 32 and label_faults(page) == []

    for _ in range(tree.depth.max() - 1):
        page.click("text=Fold a level")
        assert label_faults(page) == []
    assert leaves.count() == 0 and svg.bounding_box()["height"] < whole["height"] / 4
    page.locator('[data-node="1"]').press("Enter")
    assert page.locator('[data-parent="1"]:visible').count() == 2

    page.click("text=Unfold all")
    page.click("[aria-label='Zoom in']")
    assert leaves.count() == 32 and label_faults(page) == []
    assert svg.bounding_box()["width"] == pytest.approx(1.25 * whole["width"], abs=2)


def test_rules_sort_by_any_figure_and_show_the_test_set_once_it_is_opened(page, tmp_path):
    result, tested = patient_run("ill")
    tree, sealed = result.tree, run_page(result)
    opened = with_test(sealed, tested)
    assert "Test rows" not in sealed and "100 rows are sealed" in sealed
    assert with_test(opened, tested) == opened
    show(page, tmp_path, opened)

    page.click(".rules button:text-is('Rows')")
    rows = page.eval_on_selector_all(
        ".rules tbody tr",
        "all => all.map(row => [+row.dataset.leaf, row.lastElementChild.innerText])",
    )
    sizes = [tree.n_rows[leaf] for leaf, _ in rows]
    assert sizes == sorted(tree.n_rows[tree.is_leaf], reverse=True)
    leaf, words = rows[0]
    truth = tested.evaluation.predictions.y_true[tested.leaves == leaf]
    assert words.split()[0] == percent(np.mean(truth == "yes"))


@pytest.mark.parametrize("width", [390, 760, 1024, 1366])
def test_a_long_class_name_leaves_the_rules_their_room(page, tmp_path, width):
    result, tested = long_name_run()
    page.set_viewport_size({"width": width, "height": 800})
    show(page, tmp_path, with_test(run_page(result), tested))

    table, rule = (page.locator(each).first.bounding_box() for each in (".rules", ".rules .if"))
    assert table["x"] + table["width"] <= width and rule["width"] > width / 5
    assert page.locator(".rules .number").first.is_visible() and "*" not in page.inner_text(
        "#rules"
    )


def test_a_deleted_report_is_replaced_by_one_of_the_test_set(page, tmp_path):
    result, tested = patient_run("ill")
    show(page, tmp_path, with_test("", tested))

    assert percent(tested.evaluation.scores["accuracy"].value) in page.inner_text(".verdict")
    assert page.locator(".rules tbody tr").count() == result.tree.n_leaves


def test_users_text_stays_text(page, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(AWKWARD), size=300)
    columns = {
        name: np.array(AWKWARD)[(codes + n) % len(AWKWARD)] for n, name in enumerate(AWKWARD)
    }
    result, tested = run(pl.DataFrame(columns), AWKWARD[0], test=50, method="id3")
    rows = training_rows(pl.DataFrame(columns), AWKWARD[0], test=50)
    text = run_page(replace(result, command=" ".join(AWKWARD)))
    show(page, tmp_path, with_test(text, tested))

    assert page.locator("img").count() == 0
    assert page.locator("script:not([type])").count() == 1
    assert AWKWARD[0] in page.title()
    for part in ("#tree", "#rules", "#scores", "#try", "#data"):
        words = "".join(page.text_content(part).split())
        assert all("".join(exact(name).split()) in words for name in AWKWARD), part
    assert_form_predicts(page, result.tree, rows.data.values[:20])


@pytest.mark.parametrize("target", ["ill", "cost"])
def test_reports_of_other_models_open_cleanly(page, tmp_path, target):
    from sklearn import dummy, neighbors, svm

    table = patients(120)
    X, y = table.select("age", "shoe").to_numpy(), table[target].to_numpy()
    kind = "Classifier" if target == "ill" else "Regressor"
    near, guess = getattr(neighbors, f"KNeighbors{kind}")(), getattr(dummy, f"Dummy{kind}")()
    models = {AWKWARD[0]: near, "guess": guess, "svm": svm.SVC() if target == "ill" else svm.SVR()}
    ranking = sapwood.compare(models, X, y, cv=3)
    space = {"n_neighbors": [1, 5, 60], "weights": ["uniform", "distance"]}
    search = sapwood.SearchCV(near, space, cv=3).fit(X, y)

    for result in (ranking, *ranking.results.values(), search):
        result.to_html(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        # An SVM's margins rank the rows, but are no probabilities to calibrate.
        has_margins = target == "ill" and result is ranking["svm"]
        n_charts = 3 if target == "cost" or result is search else 5
        assert page.locator("figure").count() == n_charts - has_margins
        assert label_faults(page) == [] and not overflows(page)

    notebook = "".join(result._repr_html_() for result in (ranking, ranking["svm"], search))
    show(page, tmp_path, f'<meta charset="utf-8"><h1 id="mine">Notes</h1>{notebook}')
    assert page.locator("script, .sw [id]").count() == 0
    assert page.eval_on_selector("#mine", "own => getComputedStyle(own).fontSize") == "32px"
