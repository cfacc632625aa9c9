"""The report's picture of the tree: folding it, finding a path in it, and printing it."""

import functools
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import sapwood
from sapwood.tree.numbering import segment_numbers
from tests.browser import browser, page  # noqa: F401
from tests.programs import absent
from tests.report.runs import show
from tests.report.test_pages import tree_page

# ruff: noqa: F811

LAPTOP, PHONE = {"width": 1366, "height": 700}, {"width": 390, "height": 700}


@functools.cache
def house_prices(n_leaves):
    rng = np.random.default_rng(0)
    area, year, quality = (rng.integers(100, size=3000) for _ in range(3))
    district = rng.integers(14, size=3000)
    price = 1000 * (area + year + quality + 20 * (district % 5) + rng.normal(size=3000))
    X = {"living_area": area, "year_built": year, "overall_quality": quality}
    X["district"] = [f"District {code}" for code in district]
    return sapwood.TreeRegressor(max_leaf_nodes=n_leaves).fit(X, price)


def opened(page, tmp_path, n_leaves, screen):
    page.set_viewport_size(screen)
    show(page, tmp_path, tree_page(house_prices(n_leaves).tree_))


def test_a_question_stays_where_it_is_when_it_is_folded_and_unfolded(page, tmp_path):
    opened(page, tmp_path, 32, LAPTOP)
    page.add_style_tag(content="main { padding-block: 800px }")  # The rest of a report.
    for question in page.locator(".node.split").all()[:4]:
        question.evaluate("element => element.scrollIntoView({ block: 'center' })")
        place = question.bounding_box()
        for is_open in ("false", "true"):
            question.click()
            assert question.get_attribute("aria-expanded") == is_open
            assert question.bounding_box()["y"] == pytest.approx(place["y"], abs=2)


@pytest.mark.parametrize(("screen", "typed"), [(LAPTOP, None), (LAPTOP, "99"), (PHONE, "0")])
def test_the_link_from_the_form_shows_the_path_and_its_leaf(page, tmp_path, screen, typed):
    opened(page, tmp_path, 32, screen)
    for field in page.locator("#try input[data-feature]").all() if typed else []:
        field.fill(typed)
    page.click("text=See the path")

    leaf, leaf_card = int(page.get_attribute(".trial", "data-leaf")), page.locator(".leaf.on-path")
    assert leaf_card.get_attribute("data-segments") == str(
        segment_numbers(house_prices(32).tree_)[leaf]
    )
    menu = page.locator("nav").bounding_box()["height"]
    for card in page.locator(".node.on-path").all():
        box = card.bounding_box()
        assert menu <= box["y"] <= screen["height"] - box["height"]
    box = leaf_card.bounding_box()
    assert 0 <= box["x"] <= screen["width"] - box["width"]


def printed(page, tmp_path, paper):
    """Each piece of text in the PDF, with its page and its size in points."""
    program = shutil.which("pdftohtml") or absent("Poppler")
    page.add_style_tag(content="header, footer { display: none }")
    page.pdf(path=tmp_path / "report.pdf", format=paper)
    command = [program, "-xml", "-stdout", "-i", "-zoom", "3", tmp_path / "report.pdf"]
    pdf = ElementTree.fromstring(subprocess.run(command, capture_output=True, check=True).stdout)
    sizes = {font.get("id"): float(font.get("size")) / 3 for font in pdf.iter("fontspec")}
    return [
        ("".join(text.itertext()), int(sheet.get("number")), sizes[text.get("font")])
        for sheet in pdf.iter("page")
        for text in sheet.iter("text")
    ]


@pytest.mark.parametrize(
    ("n_leaves", "screen", "paper"),
    [(3, LAPTOP, "A4"), (6, PHONE, "A4"), (8, PHONE, "Letter"), (24, PHONE, "Letter")],
)
def test_a_tree_prints_whole_and_legibly_on_one_page(page, tmp_path, n_leaves, screen, paper):
    opened(page, tmp_path, n_leaves, screen)
    if page.is_visible("text=Fold a level"):
        page.click("text=Fold a level")
    on_screen = page.locator(".leaf:visible").count()
    texts, sheets, sizes = zip(*printed(page, tmp_path, paper), strict=True)

    assert set(sheets) == {1} and min(sizes) >= 7
    for node in house_prices(n_leaves).nodes():
        assert not node["is_leaf"] or f"{node['prediction']:,.0f}" in " ".join(texts)
    assert page.locator(".leaf:visible").count() == on_screen
