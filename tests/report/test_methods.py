"""A run's page claims only what its method does."""

import html
import re
from dataclasses import replace
from functools import cache

import pytest

from tests.report.runs import patients, run, run_page

CLAIMS = {
    "tuning": {"cart", "optimal"},
    "round cut-off": {"cart"},
    "chosen as a whole": {"optimal"},
    "C4.5": {"c45"},
    "Bonferroni": {"chaid"},
    "adjusted p": {"chaid"},
    "Information gain": {"cart", "id3", "c45", "optimal"},
}


@cache
def fitted(method, target="ill"):
    params = {"max_depth": 2} if method in ("cart", "optimal") else {}
    return run(
        patients().select("age", "smoker", target), target, cv=2, method=method, params=params
    )[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def outranked(result, **changes):
    """The same fit, as if another column had led at each split."""
    turned = (replace(each, columns=each.columns[::-1]) for each in result.inspection.competitors)
    return replace(
        result, inspection=replace(result.inspection, competitors=tuple(turned), **changes)
    )


@pytest.mark.parametrize("method", ["cart", "id3", "c45", "chaid", "optimal"])
def test_a_page_makes_the_claims_of_its_own_method_alone(method):
    text = words(run_page(outranked(fitted(method))).partition("<main>")[2].partition("</main>")[0])

    assert "The top column is not the one chosen" in text
    assert method == "cart" or " ahead" not in text
    assert {claim for claim in CLAIMS if claim in text} == {
        claim for claim, methods in CLAIMS.items() if method in methods
    }


@pytest.mark.parametrize("looked_ahead", [False, True])
def test_looking_ahead_is_named_only_where_it_happened(looked_ahead):
    result = outranked(fitted("cart"))
    model = replace(result.model, fitted=result.model.fitted | {"look_ahead_": looked_ahead})

    assert "look_ahead_" in result.model.fitted
    assert (" ahead" in run_page(replace(result, model=model))) == looked_ahead


@pytest.mark.parametrize(("target", "name"), [("ill", "chi-square"), ("cost", "F")])
def test_a_chaid_split_has_one_statistic(target, name):
    page = run_page(fitted("chaid", target))
    drawn = re.findall(
        rf"{name} (\S+) \(([^)]+) df\), adjusted p", words(re.sub("<title>.*?</title>", "", page))
    )
    chosen = map(words, re.findall(r'(?s)<tr class="chosen">.*?</th>(.*?)</tr>', page))
    tabled = [re.match(r"(\S+) (\d+(?: and \d+)?) ", row).groups() for row in chosen]

    assert len(tabled) > 1 and set(tabled) <= set(drawn)


def test_a_statistic_of_sampled_rows_is_called_that():
    text = words(run_page(outranked(fitted("chaid"), n_sampled=100)))

    assert (
        "Chi-square in the sample" in text
        and "not the one chosen: these figures are of a sample." in text
    )
