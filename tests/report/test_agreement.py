"""Each number on a run's page is the same wherever it stands there, and in `summary.json`."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.report.metric_words import metric_title
from tests.browser import browser, page  # noqa: F401
from tests.cli.running import cli, read_json  # noqa: F401
from tests.report.runs import patients

# ruff: noqa: F811

CASES = [
    "ill --cv 3",
    "ill --min-recall 0.9",  # The default folds are repeated.
    "ill --cv 2 --min-precision 0.8 --positive no --size best",
    "ill --cv 2 --cost-ratio 3 --group ward",
    "ill --method id3 --max-leaves 12 --positive no",
    "ill --method chaid --cv 3 --time day",
    "ill --method optimal --cv 2 --max-depth 2 --metric roc_auc",
    "rare --method c45 --cv 4",
    "stage --method chaid",
    "stage --cv 2 --positive late --min-recall 0.8",
    "cost --cv 3",
    "cost --method chaid --cv 3 --group ward",
]
NUMBER = re.compile(r"(?<![\w.])-?\d(?:[\d,]*\d)?(?:\.\d+)?%?")
# For each match of a selector, the text of each of its parts.
PARTS = """(found, parts) => found.map((each) => [...each.querySelectorAll(parts)].map((part) =>
  [...part.childNodes].map((node) => node.textContent).join(" ").replace(/\\s+/g, " ").trim()))"""


def texts(page, selector, parts=":scope > *"):
    return page.eval_on_selector_all(selector, PARTS, parts)


def says(printed, value):
    """Whether a printed number is `value`, rounded to the digits that it has."""
    digits, scale = printed.rstrip("%").replace(",", ""), 100 if printed.endswith("%") else 1
    return abs(float(digits) - scale * value) <= 0.5000001 * 10 ** -len(digits.partition(".")[2])


def assert_says(text, *values):
    """The text starts with these numbers, in this order."""
    printed = NUMBER.findall(text.replace("<0.1%", "0.0%").replace(">99.9%", "100.0%"))
    assert len(printed) >= len(values) and all(map(says, printed, values)), (text, values)


def square(summary, record, label):
    """Caught, missed, false alarms and rightly cleared, from the matrix in `summary.json`."""
    counts, at = np.array(record["confusion"]["counts"]), summary["classes"].index(label)
    tp, cases, flags = counts[at, at], counts[at].sum(), counts[:, at].sum()
    return tp, cases - tp, flags - tp, counts.sum() - cases - flags + tp


def assert_verdict_agrees(text, scores):
    """After its subject, a verdict holds the lead score, its interval, and no stray number."""
    sentence = re.split(r"\. ", re.sub(r"^.*? (leaves|tree) (?!of)", "", text))[0]
    sentence = sentence.replace("<0.1%", "0.0%").replace(">99.9%", "100.0%")
    printed, lead = NUMBER.findall(sentence), next(iter(scores.values()))
    figures = [
        each[key] for each in scores.values() for key in ("value", "low", "high", "baseline")
    ]
    assert says(printed[0], lead["value"]), text
    assert all(any(says(each, f) for f in figures if f is not None) for each in printed), text


def assert_first_screen_agrees(page, summary):
    scores = {metric_title(name): score for name, score in summary["scores"].items()}
    assert page.inner_text(".verdict") == summary["verdict"]
    assert_says(summary["verdict"], summary["leaves"])
    assert_verdict_agrees(summary["verdict"], scores)
    for title, figures, meaning in texts(page, ".tile"):
        assert_says(figures, *(scores[title][key] for key in ("value", "low", "high")))
        assert_says(meaning.partition("Guessing")[2], scores[title]["baseline"])
    if summary["classes"] is None:
        return
    size = int(NUMBER.search(page.inner_text(".crowd > b"))[0].replace(",", ""))
    dots = page.eval_on_selector_all(
        ".crowd path", "all => all.map((path) => path.getAttribute('d').split('M').length - 1)"
    )
    (named,) = texts(page, ".crowd", "li b")
    assert [words.split()[0].replace("<1", "0") for words in named] == list(map(str, dots))
    assert sum(dots) == size
    assert says(str(dots[0] + sum(dots[3:])), size * summary["scores"]["accuracy"]["value"])
    if summary["positive"] is not None and "stratified" in summary["folds"]:
        recall = summary["scores"]["recall"]["value"]
        assert dots[0] == pytest.approx(recall * (dots[0] + dots[1]), abs=1)


def assert_scores_agree(page, summary, record, place):
    """`record` has the scores of cross-validation (place 0) or of the test set (place 1)."""
    rows = texts(page, f".scores >> nth={place} >> tbody tr")
    for (title, *cells), (name, score) in zip(rows, record["scores"].items(), strict=True):
        assert title.startswith(metric_title(name))
        if score["value"] is not None:
            keys = ("value", "low", "high", "baseline", "train", "spread")
            assert_says(" ".join(cells), *(score[key] for key in keys if key in score))
    if summary["classes"] is None:
        return
    counts = np.array(record["confusion"]["counts"])
    lead = page.inner_text("#scores > .lead:has-text('" + ("Each of", "Measured")[place] + "')")
    assert_says(lead, counts.sum())
    if summary["positive"] is not None:
        tp, fn, fp, tn = square(summary, record, summary["positive"])
        cells, words = texts(page, "#scores .pair")[place]
        assert_says(cells, tp, fn, fp, tn)
        assert_says(words, tp + fn, tp, fn, fp + tn, tn, fp, *[tp + fp, tp] * bool(tp + fp))
        for chart, name in (("ROC", "roc_auc"), ("Precision", "average_precision")):
            legend = page.locator(f"[data-chart^='{chart}'] .legend").nth(place).inner_text()
            assert_says(legend, record["scores"][name]["value"])
    if len(counts) > 2:
        assert_says(" ".join(texts(page, ".matrix", "td")[place]), *counts.ravel())
        for label, *cells, _ in texts(page, f".classes >> nth={place} >> tbody tr"):
            tp, fn, fp, _ = square(summary, record, label)
            assert_says(" ".join(cells), tp + fn, tp / (tp + fn), *([tp / (tp + fp)] if tp else []))


def assert_a_difference_is_explained(page, summary):
    """Scores are means of folds, and counts are not. Where that shows, both rates are given."""
    counts, name = np.array(summary["confusion"]["counts"]), "accuracy"
    rate = np.trace(counts) / counts.sum()
    if summary["positive"] is not None:
        tp, fn, *_ = square(summary, summary, summary["positive"])
        name, rate = "recall", tp / (tp + fn)
    mean, (_, is_told, both) = (
        summary["scores"][name]["value"],
        page.inner_text(".basis").partition(name),
    )
    if "stratified" in summary["folds"]:
        assert rate == pytest.approx(mean, abs=0.01)
    if is_told:
        assert_says(both, mean, rate)
    else:
        assert f"{mean:.0%}" == f"{rate:.0%}"


def assert_slider_agrees(page, summary, record):
    def assert_shows_the_matrix(label):
        tp, fn, fp, tn = square(summary, record, label)
        assert_says(page.inner_text(".slider .square"), tp, fn, fp, tn)
        ratios = [(tp + fp, tp + fn + fp + tn), (tp, tp + fn), (tp, tp + fp), (tn, tn + fp)]
        for text, (part, whole) in zip(texts(page, ".rates", "dd")[0], ratios, strict=True):
            assert_says(text, *([part / whole] if whole else []), part, whole)
        marks = {"ROC": (fp / (fp + tn), tp / (tp + fn))}
        marks |= {"Precision": (tp / (tp + fn), tp / (tp + fp))} if tp + fp else {}
        for chart, place in marks.items():
            assert page.locator(f"[data-chart^='{chart}']").first.evaluate(MARK) == pytest.approx(
                place
            )
        assert "own answers" in page.inner_text(".slider [data-when]:visible")

    labels = summary["classes"] if summary["positive"] is None else [summary["positive"]]
    for label in labels:
        if len(labels) > 1:
            page.select_option(".slider select", label)
        assert_shows_the_matrix(label)
    page.fill("#threshold", "0")
    assert page.inner_text(".slider [data-show=fn]") == "0"
    assert "no longer" in page.inner_text(".slider [data-when]:visible")
    page.click(".slider button")
    assert_shows_the_matrix(labels[-1])


# Where the slider's mark is, in the units of its chart.
MARK = """(figure) => {
  const [left, right, bottom, top] = figure.querySelector(".plot").dataset.frame.split(" ");
  const mark = figure.querySelector(".plot > :last-child");
  const [x, y] = ["cx", "cy"].map((at) => mark.getAttribute(at));
  return [(x - left) / (right - left), ((y - bottom) / (top - bottom)) * figure.dataset.top];
}"""


def assert_row_counts_agree(page, summary):
    training, sealed = summary["training_rows"], summary["sealed_rows"]
    assert training + sealed == summary["rows"]
    assert_says(page.inner_text(".context"), summary["rows"])
    assert_says(page.inner_text(".sealed"), sealed)
    assert_says(page.inner_text(".facts"), summary["rows"], training, sealed)
    assert_says(" ".join(texts(page, ".view .caption", "text")[0]), training, summary["leaves"])
    for (heading,) in texts(page, ".why >> nth=0", "summary"):
        assert_says(heading, training)


def assert_sizes_agree(page, summary):
    sizes = [each for each in summary["sizes"] if each["max_leaves"] is not None]
    if rows := texts(page, ".sizes tr"):
        assert_says(" ".join(rows[0]), *(each["max_leaves"] for each in sizes), summary["leaves"])
        for (title, *cells), name in zip(rows[1:], sizes[0]["scores"], strict=True):
            assert title == metric_title(name)
            assert_says(" ".join(cells), *(each["scores"][name] for each in sizes))


def assert_picture_rules_and_form_agree(page, summary, segments):
    """`segments` is what `sapwood segments --json` lists."""
    key = "mean" if summary["classes"] is None else "rate"
    by_number = {each["segment"]: each for each in segments}
    assert sorted(by_number) == list(range(1, summary["leaves"] + 1))
    assert sum(each["rows"] for each in segments) == summary["training_rows"]
    cards = dict(zip(numbers_of(page, ".leaf"), texts(page, ".leaf", "text"), strict=True))
    for number, _, prediction, rows, figure, *others in texts(page, ".rules tbody tr"):
        each, card = by_number[int(number)], cards[number]
        assert_says(rows, each["rows"], each["rows"] / summary["training_rows"])
        assert card[0] == number and prediction.split()[0] in card
        if each["rows"]:
            assert_says(figure, each[key])
            assert_card_agrees(" ".join(card[1:]), each, key)
        if summary["test"]:
            assert_says(others[-2], each["test_rows"])
    for numbers, card in zip(
        numbers_of(page, ".split"), texts(page, ".split", "text"), strict=True
    ):
        first, last = map(int, re.findall(r"\d+", numbers))
        under = [by_number[number] for number in range(first, last + 1)]
        rows = sum(each["rows"] for each in under)
        mean = sum(each["rows"] * (each[key] or 0) for each in under) / rows
        is_one_figure = key == "mean" or summary["positive"] is not None
        assert_says(" ".join(card[1:]), rows, *[mean] * is_one_figure)
    segment = by_number[int(NUMBER.search(page.inner_text("[data-show=segment]"))[0])]
    assert f"{segment['rows']:,} rows" in page.inner_text("[data-show=evidence]")
    if summary["positive"] is not None:
        assert f" {summary['positive']}: " in page.inner_text("[data-show=evidence]")
        assert page.inner_text(".rules thead").count(f"“{summary['positive']}”") >= 1
    if summary["test"]:
        assert sum(each["test_rows"] for each in segments) == summary["sealed_rows"]


def numbers_of(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map((node) => node.dataset.segments)")


def assert_card_agrees(card, segment, key):
    rows = segment["rows"]
    if key == "mean":
        assert_says(card, rows, segment["prediction"])
    elif re.search(r" rows? ·", card):
        assert_says(card, segment["rate"], rows, segment["rate"] * rows)
    else:  # Of many classes, each has its count.
        rate, *counts = NUMBER.findall(card.partition("model")[0])
        assert says(rate, segment["rate"]) and sum(map(int, counts)) == rows, card


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_each_number_on_the_page_is_the_same_everywhere(page, cli, seed, case):
    rng, (target, *options) = np.random.default_rng(seed), case.split()
    n_rows = int(rng.integers(300, 500))
    table = patients(n_rows, seed).with_columns(
        rare=pl.when(pl.col("cost") > pl.col("cost").quantile(0.93))
        .then(pl.lit("yes"))
        .otherwise(pl.lit("no")),
        ward=rng.integers(12, size=n_rows) ** 2 // 9,  # Of unequal sizes.
        day=np.arange(n_rows) // 7,
    )
    roles = [name for name in ("ward", "day") if name in options]
    table.select("age", "smoker", "shoe", target, *roles).write_csv("rows.csv")
    cli(
        "fit",
        "rows.csv",
        "--target",
        target,
        *options,
        "--test",
        0.2,
        "--seed",
        seed,
        "--jobs",
        1,
        "--out",
        "run",
    )

    for is_tested in (False, True):
        if is_tested:
            cli("test", "run")
        summary = read_json(Path("run/summary.json"))
        page.goto(Path("run/report.html").absolute().as_uri())
        assert_first_screen_agrees(page, summary)
        assert_row_counts_agree(page, summary)
        assert_sizes_agree(page, summary)
        assert_scores_agree(page, summary, summary, 0)
        assert_picture_rules_and_form_agree(
            page, summary, cli("segments", "run", "--json").json["segments"]
        )
        if summary["classes"]:
            assert_a_difference_is_explained(page, summary)
            assert_slider_agrees(page, summary, summary)
    assert_verdict_agrees(page.inner_text(".opened p"), summary["test"]["scores"])
    assert_scores_agree(page, summary, summary["test"], 1)

    if summary["classes"]:  # Without the fit's page, the slider is of the test set.
        Path("run/report.html").unlink()
        cli("test", "run")
        page.reload()
        assert_slider_agrees(page, summary, summary["test"])


def test_the_slider_starts_on_answers_that_follow_no_threshold(page, tmp_path):
    rng = np.random.default_rng(0)
    truth, said = rng.choice(["no", "yes"], (2, 200))
    result = sapwood.score(truth, said, proba=rng.random(200), positive="yes")
    result.to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())

    summary = {"classes": ["no", "yes"], "positive": "yes"}
    assert_slider_agrees(page, summary, {"confusion": {"counts": result.confusion.counts}})
    assert page.inner_text(".slider output") == "not set"
