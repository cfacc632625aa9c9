import math
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.metrics.thresholds import Goal
from sapwood.report.goal_text import with_goal
from sapwood.results.goal import GoalOutcome
from tests.cli.running import loans, read_json


def report():
    return unescape(Path("t-run/report.html").read_text(encoding="utf-8"))


def recall_of(confusion):
    caught, missed = confusion["counts"][0]
    return caught / (caught + missed)


@pytest.mark.parametrize(
    ("value", "low", "high", "flags", "fate"),
    [
        (0.95, 0.92, 0.97, "some", "was met at 95%."),
        (0.9, 0.85, 0.94, "some", "was met at 90%, though the gap may be chance."),
        (0.8996, 0.85, 0.94, "some", "was missed at 89.96%, though the gap may be chance."),
        (0.83, 0.78, 0.88, "some", "was missed at 83%."),
        (1.0, 0.97, 1.0, "everybody", "was met only by flagging everybody."),
        (math.nan, math.nan, math.nan, "some", "cannot be judged on these rows."),
    ],
)
def test_the_sentence_tells_a_clear_result_from_a_narrow_one(value, low, high, flags, fate):
    outcome = GoalOutcome(
        goal=Goal("min_recall", 0.9),
        confidence=None,
        flags=flags,
        value=value,
        low=low,
        high=high,
        cost_without_tree=None,
        met=None if math.isnan(value) else value >= 0.9,
    )
    assert with_goal("Fine.", outcome) == f"Fine. The goal, a recall of at least 90%, {fate}"


def test_each_view_judges_the_goal_by_its_own_held_out_rows(cli):
    # The pattern reverses in the latest rows, which are the sealed ones.
    table = loans(600).with_row_index("day")
    flipped = pl.when(pl.col("day") >= 500).then(98 - pl.col("age")).otherwise("age")
    table.with_columns(age=flipped).write_csv("t.csv")
    screen = cli.fit("--min-recall", "0.8", "--time", "day", "--test", "100").words
    summary = read_json(Path("t-run/summary.json"))
    goal, recall = summary["goal"], summary["scores"]["recall"]["value"]

    assert (goal["kind"], goal["level"], goal["flags"]) == ("min_recall", 0.8, "some")
    assert (goal["value"], goal["met"]) == (pytest.approx(recall), recall >= 0.8)
    sentence = summary["verdict"].partition(". The goal")[2]
    assert sentence.startswith(f", a recall of at least 80%, was {'met' if goal['met'] else 'mis'}")
    assert sentence in screen and sentence in report()

    screen = cli("test", "t-run").words
    test = read_json(Path("t-run/summary.json"))["test"]
    assert test["goal"]["value"] == pytest.approx(recall_of(test["confusion"]))
    assert test["goal"]["met"] is False
    sentence = test["verdict"].partition(". The goal")[2]
    assert "was missed" in sentence and sentence in screen and sentence in report()


def test_without_a_goal_none_is_stated(cli):
    loans().write_csv("t.csv")
    summary = cli.fit("--json").json
    assert summary["goal"] is None and "goal" not in summary["verdict"]


def test_a_cost_and_an_f_score_are_stated_but_set_no_level(cli):
    loans().write_csv("t.csv")
    summary = cli.fit("--cost-ratio", "3", "--json").json
    (_, missed), (alarms, _) = summary["confusion"]["counts"]
    assert summary["goal"]["value"] == pytest.approx((3 * missed + alarms) / 200)
    assert f"{(3 * missed + alarms) / 2:.1f} false alarms for 100 rows" in summary["verdict"]
    summary = cli.fit("--metric", "f2", "--json").json
    assert summary["verdict"].endswith("The goal was the highest F2.")
    assert summary["goal"]["met"] is None


@pytest.mark.parametrize(
    ("goal", "words", "met"),
    [
        (("--min-recall", "0.99"), "was met only by flagging everybody", True),
        (("--min-precision", "0.99"), "was missed: the final tree flags nobody", False),
    ],
)
def test_a_goal_out_of_reach_does_not_deny_a_split_that_predicts(cli, goal, words, met):
    x = np.arange(400) % 2
    y = np.arange(400) // 2 % 10 < np.where(x, 6, 2)
    pl.DataFrame({"x": x, "y": y}).write_csv("t.csv")
    summary = cli.fit(*goal, "--json").json

    assert "No split predicts" not in summary["verdict"] and words in summary["verdict"]
    assert summary["goal"]["met"] is met


@pytest.mark.parametrize("more", [(), ("--method", "optimal", "--max-depth", "2")])
def test_a_confidence_lasts_through_small_folds_the_test_and_the_refit(cli, more):
    loans(190).write_csv("t.csv")
    sure = "--min-recall", "0.9", "--recall-confidence", "0.95"
    summary = cli.fit(*sure, "--test", "30", "--json", *more).json
    assert summary["goal"]["confidence"] == 0.95 and summary["proved_optimal"] is None

    assert "at least 90% with 95% confidence" in cli("test", "t-run", "--refit-all").words
    refitted = sapwood.load("t-run/model-all-rows.json")
    assert refitted.tree_.n_rows[0] == 190
    assert more or refitted.recall_confidence == 0.95


def test_a_confidence_that_cannot_be_had_is_refused_in_flags(cli):
    loans(60).with_row_index("shop").write_csv("t.csv")

    def refusal(*more):
        error = cli.refused("fit", "t.csv", "--target", "y", "--recall-confidence", "0.95", *more)
        return " ".join(error.split())

    assert "needs --min-recall" in refusal()
    assert "--recall-confidence 0.95 needs 29 positive rows" in refusal("--min-recall", "0.9")
    assert "cannot be used with --group" in refusal("--min-recall", "0.9", "--group", "shop")
    assert "has no --recall-confidence" in refusal("--method", "c45")


def smooth_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3))
    y = rng.random(700) < 1 / (1 + np.exp(-X @ [1.5, 1, 0.7]))
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y)


@pytest.mark.parametrize(
    "goal",
    [
        ("--min-recall", "0.9"),
        ("--min-precision", "0.7"),
        ("--cost-ratio", "3"),
        ("--metric", "f2"),
    ],
)
def test_the_sizes_of_a_goal_agree_with_the_page_and_with_a_refit(cli, goal):
    smooth_table().write_csv("t.csv")

    def sizes(*more):
        summary = cli.fit(*goal, *more, "--json").json
        (kept, alarms), (missed, caught) = summary["confusion"]["counts"]
        held_out = {
            "share_flagged": (alarms + caught) / (kept + alarms + missed + caught),
            "recall": summary["scores"]["recall"]["value"],
            "cost": (3 * missed + alarms) / (kept + alarms + missed + caught),
            "f2": summary["goal"]["value"],
        }
        [metric] = summary["sizes"][0]["scores"]
        scores = {each["max_leaves"]: each["scores"][metric] for each in summary["sizes"]}
        assert scores[None] == pytest.approx(held_out[metric])
        return scores

    promised, refit = sizes(), sizes("--max-leaves", "4")
    assert promised[4] - promised[16] == pytest.approx(refit[None] - refit[16])


def test_a_confidence_promises_no_other_size_and_is_not_told_to_set_a_goal(cli):
    y = np.arange(300) % 5 == 0
    smooth_table().head(300).with_columns(y=y).write_csv("t.csv")
    sure = "--min-recall", "0.9", "--recall-confidence", "0.95", "--test", "40"
    fitted = cli.fit(*sure).words
    summary = read_json(Path("t-run/summary.json"))
    assert len(summary["sizes"]) == 1 and summary["larger_tree"] is None
    assert "--max-leaves" not in fitted
    for screen in fitted, cli("test", "t-run").words:
        assert "Change the goal to flag fewer rows" in screen
        assert "the threshold (" not in screen
