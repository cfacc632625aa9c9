from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from sapwood import information
from sapwood.data.encode import encode
from sapwood.workflow.sklearn_models import NumericEncoder, sklearn_pipeline
from tests.cli.running import QUICK, loans
from tests.shared import PENGUINS, table_path


def test_score_tells_the_truth_about_the_one_percent_disease(cli):
    pl.DataFrame({"y": ["ill"] * 10 + ["well"] * 990, "p": "well"}).write_csv("t.csv")
    outcome = cli("score", "t.csv", "--truth", "y", "--predicted", "p", "--json")
    scores = outcome.json["scores"]

    assert (scores["accuracy"]["value"], scores["accuracy"]["baseline"]) == (0.99, 0.99)
    assert (scores["recall"]["value"], scores["precision"]["value"]) == (0, None)
    assert "class-never-predicted" in outcome.codes
    assert "catches none" in cli("score", "t.csv", "--truth", "y", "--predicted", "p").words
    assert Path("t-score.html").is_file()


def test_score_needs_to_know_whose_probability_it_is(cli):
    frame = loans().with_columns(risk=1 - pl.col("age") / 100)
    frame.write_csv("t.csv")
    arguments = "score", "t.csv", "--truth", "y", "--proba", "risk", "--json"

    assert "--positive" in cli.refused(*arguments)
    area = cli(*arguments, "--positive", "bad").json["scores"]["roc_auc"]["value"]
    assert area == pytest.approx(metrics.roc_auc_score(frame["y"] == "bad", frame["risk"]))
    assert "nothing to score" in cli.refused("score", "t.csv", "--truth", "y")
    assert "same labels" in cli.refused("score", "t.csv", "--truth", "y", "--predicted", "risk")


def test_one_probability_of_three_classes_is_scored_as_that_class_or_not(cli):
    pl.DataFrame({"y": list("abc") * 20, "probability_b": [0.1, 0.9, 0.2] * 20}).write_csv("t.csv")
    result = cli("score", "t.csv", "--truth", "y", "--proba", "probability_b")
    assert "gets y (b or not) right for 100%" in result.out


def test_score_reads_what_predict_writes(cli):
    cli("fit", PENGUINS, "--target", "species", "--out", "run", *QUICK)
    cli("predict", "run", PENGUINS, "--out", "p.csv")
    rows = pl.read_csv("p.csv")
    proba = [word for name in rows.columns[:-4:-1] for word in ("--proba", name)]
    scores = cli("score", "p.csv", "--truth", "species", *proba, "--json").json["scores"]

    assert scores["accuracy"]["value"] == (rows["species"] == rows["prediction"]).mean()
    assert scores["log_loss"]["value"] == pytest.approx(
        metrics.log_loss(rows["species"], rows[:, -3:])
    )
    one = cli("score", "p.csv", "--truth", "species", "--proba", "probability_Gentoo", "--json")
    assert one.json["positive"] == "Gentoo"


def test_score_of_numbers_drops_and_counts_incomplete_rows(cli):
    Path("t.csv").write_text("y,p,junk,junk\n1,1.5,,\n2,2,,\n,3,,\n4,,,\n6,5,,\n")
    outcome = cli("score", "t.csv", "--truth", "Y", "--predicted", "p", "--json")

    assert (outcome.json["rows"], outcome.json["scored_rows"]) == (5, 3)
    assert outcome.json["scores"]["mae"]["value"] == 0.5
    assert {"missing-target", "missing-value"} <= set(outcome.codes)


def test_a_report_replaces_only_a_report_unless_it_is_named(cli):
    loans().write_csv("t.csv")
    arguments = "score", "t.csv", "--truth", "y", "--predicted", "y"
    cli(*arguments)
    cli(*arguments)
    Path("t-score.html").write_text("mine")

    assert "--out" in cli.refused(*arguments)
    assert Path("t-score.html").read_text() == "mine"
    cli(*arguments, "--out", "folder")
    assert Path("folder/report.html").is_file()
    cli.fit()
    assert "part of a run folder" in cli.refused(*arguments, "--out", "t-run")


@pytest.mark.parametrize("target", ["y", "age"])
def test_compare_runs_every_usual_model_on_a_raw_table(cli, target):
    frame = loans(150)
    gaps = [frame[name].scatter(range(0, 150, 9), None) for name in ("city", "noise")]
    frame.with_columns(gaps).write_csv("t.csv")
    summary = cli("compare", "t.csv", "--target", target, *QUICK, "--json").json
    fitted = cli("fit", "t.csv", "--target", target, *QUICK, "--json").json

    assert set(summary["models"]) == {"tree", "linear", "svm", "forest", "boosting"}
    assert summary["models"]["tree"]["scores"] == fitted["scores"]
    values = [each["scores"][summary["metric"]]["value"] for each in summary["models"].values()]
    assert values == sorted(values, reverse=True)
    assert Path("t-compare.html").is_file()


@pytest.mark.parametrize("search", ["grid", "random", "bayes"])
def test_compare_searches_in_each_fold_and_takes_the_classic_trees(cli, search):
    loans(120).write_csv("t.csv")
    more = "--models", "linear,chaid", "--search", search, "--trials", "3", "--metric", "roc_auc"
    words = cli("compare", "t.csv", "--target", "y", *QUICK, *more).words
    assert all(word in words for word in ("linear", "chaid", "roc_auc", "(baseline) 0.500"))


@pytest.mark.parametrize("name", ["linear", "svm", "forest", "boosting"])
@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("n_rows", [100, 100_000])
def test_every_search_space_names_real_parameters(name, task, n_rows):
    pipeline, space = sklearn_pipeline(name, task, n_rows, True)
    assert set(space) <= set(pipeline.get_params())


def test_other_models_learn_their_numbers_from_the_training_fold():
    data = encode(pl.DataFrame({"x": [1, 3, None, 100, None], "c": ["a", "b", "b", "z", None]}))
    numbers = NumericEncoder().fit(data.take(slice(3))).transform(data.take(slice(2, 5)))
    assert numbers.tolist() == [[2, 1, 1, 0], [100, 0, 0, 0], [2, 1, 0, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_other_models_get_each_column_in_its_place_with_the_commonest_category_first(seed):
    rng = np.random.default_rng(seed)
    towns = pl.Series([f"t{n}" for n in rng.integers(70, size=400)])
    frame = pl.DataFrame({"town": towns, "x": rng.random(400), "few": towns.str.slice(1, 1)})
    frame = frame.with_columns(each.scatter(rng.integers(400, size=seed), None) for each in frame)
    data = encode(frame.with_columns(late=pl.when(pl.int_range(400) >= 300).then("few"), z="x"))
    train, expected = data.take(slice(300)), []
    for seen, cells, is_category in zip(
        train.values.T, data.values.T, data.schema.is_category, strict=True
    ):
        if is_category:
            counts = Counter(sorted(seen[~np.isnan(seen)]))
            expected += [cells == level for level, _ in counts.most_common(50)]
        else:
            expected.append(np.where(np.isnan(cells), np.nanmedian(seen), cells))
        expected += [np.isnan(cells)] if np.isnan(seen).any() else []

    assert np.array_equal(NumericEncoder().fit(train).transform(data), np.transpose(expected))


@pytest.mark.parametrize(
    ("models", "message"), [("tree,forrest", "'forest'"), ("tree", "two or more")]
)
def test_compare_names_a_wrong_model(cli, models, message):
    loans().write_csv("t.csv")
    assert message in cli.refused("compare", "t.csv", "--target", "y", "--models", models)


def test_gains_are_those_of_the_information_measures(cli):
    path = table_path("weather_nominal")
    frame, records = (
        pl.read_csv(path),
        cli("gains", path, "--target", "play", "--json").json["gains"],
    )
    found = {each["column"]: each["score"] for each in records if each["criterion"] == "entropy"}

    expected = {name: information.information_gain(frame[name], frame["play"]) for name in found}
    assert len(found) == 4 and np.allclose([*found.values()], [*expected.values()])
    assert "0.247" in cli("gains", path, "--target", "play").out
    assert "0.940" in cli("gains", path, "--target", "play", "--steps").out
