"""Confusion matrices that are too large to show whole."""

import numpy as np
import pytest
from matplotlib import pyplot

import sapwood
from sapwood.evaluation.summaries.matrix import shown_matrix
from sapwood.report.scores_text import confusion_lines
from tests.browser import browser, page  # noqa: F401


def scored(n_classes):
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(n_classes), rng.integers(n_classes, size=600)]
    guess = np.where(rng.random(len(y)) < 0.6, y, rng.integers(n_classes, size=len(y)))
    names = np.array([f"a long name for class {code:02}" for code in range(n_classes)])
    return sapwood.score(names[y], names[guess], metrics="accuracy")


def assert_adds_up(table, result):
    """The last row and column are the sums, and those of the rows are the classes' true sizes."""
    table, sizes = np.array(table), np.sort(result.confusion.counts.sum(axis=1))[::-1]
    assert (table[:-1].sum(axis=0) == table[-1]).all()
    assert (table[:, :-1].sum(axis=1) == table[:, -1]).all()
    assert table[-1, -1] == result.n_rows
    named = len(sizes) if len(table) - 1 == len(sizes) else len(table) - 2
    assert sorted(table[:named, -1], reverse=True) == sizes[:named].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_merging_classes_is_counting_the_rows_under_one_name(seed):
    y, guess = np.random.default_rng(seed).integers(9, size=(2, 200))
    shown = shown_matrix(sapwood.metrics.confusion_matrix(y, guess).counts, 5)
    renamed = [np.where(np.isin(each, shown.codes), each, 99) for each in (y, guess)]
    assert shown.counts.tolist() == sapwood.metrics.confusion_matrix(*renamed).counts.tolist()
    assert (shown.n_others, shown.others_right) == (5, np.sum((y == guess) & (renamed[0] == 99)))


@pytest.mark.parametrize(("n_classes", "width"), [(3, 200), (19, 92), (60, 92), (60, 60)])
def test_the_terminal_shows_what_fits_with_true_totals(n_classes, width):
    result = scored(n_classes)
    lines = confusion_lines(result.confusion, width)
    assert max(map(len, lines)) <= width
    rows = [line.split() for line in lines if line.startswith(("truly", "total"))]
    assert_adds_up([list(map(int, row[-len(rows) :])) for row in rows], result)


def test_the_plot_has_totals_and_tells_errors_from_hits():
    ax = (result := scored(60)).plot("confusion")
    table = np.zeros((26, 26), dtype=int)
    for text in ax.texts:
        table[text.get_position()[::-1]] = int(text.get_text())
    assert_adds_up(table, result)
    red, _, blue = ax.images[0].get_array().T
    assert (blue > red)[range(24), range(24)].all() and (red > blue)[:24, 24].any()
    assert ax.get_xticklabels()[-2].get_text() == "other (36 classes)"
    pyplot.close(ax.figure)


@pytest.mark.parametrize("n_classes", [4, 19, 60])
def test_the_page_has_totals_and_keeps_the_names_in_view_on_a_phone(page, tmp_path, n_classes):  # noqa: F811
    (result := scored(n_classes)).to_html(tmp_path / "report.html")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    rows = page.eval_on_selector_all(
        ".matrix tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    assert_adds_up([[int(cell or 0) for cell in row[1:]] for row in rows[1:]], result)

    assert page.eval_on_selector(".matrix-frame", "e => (e.scrollLeft = 9999, e.scrollLeft)") > 0
    name = page.locator(".matrix th[scope=row]").first.bounding_box()
    assert name["x"] >= 0 and name["x"] + name["width"] < 375 / 2
    colours = page.eval_on_selector_all(
        ".matrix tr:nth-child(2) td[style]",
        "cells => cells.map(cell => cell.style.backgroundColor.match(/\\d+/g).map(Number))",
    )
    assert [blue > red for red, _, blue in colours] == [True] + [False] * (len(colours) - 1)
    assert len(colours) > 1
