import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.workflow.run import fit
from tests.cli.running import QUICK, contents, loans, read_json

RUN = Path("t-run")


def sealed_rows():
    return read_json(RUN / "run.json")["seal"]["rows"]


@pytest.mark.parametrize(("n_rows", "sealed"), [(999, 0), (1000, 200), (51_000, 10_000)])
def test_a_fifth_is_sealed_from_a_thousand_rows_up(cli, n_rows, sealed):
    loans(n_rows).select("city", "y").write_csv("t.csv")
    summary = cli.fit("--json").json
    assert (summary["sealed_rows"], summary["training_rows"]) == (sealed, n_rows - sealed)
    assert sapwood.load(RUN).tree_.n_rows[0] == n_rows - sealed


@pytest.mark.parametrize("more", [[], ["--ordered", "age"], ["--min-recall", "0.8"]])
def test_sealed_rows_reach_nothing_that_fit_writes(cli, more):
    """The latest rows are sealed whatever they hold, so each of their cells can be spoiled."""
    frame = loans(300).with_columns(day=pl.int_range(300) // 3)
    late = pl.col("day") >= 80
    spoiled = frame.with_columns(
        age=pl.when(late).then(777).otherwise("age"),
        city=pl.when(late).then(pl.lit("atlantis")).otherwise("city"),
        noise=pl.when(late).then(-999.0).otherwise("noise"),
        y=pl.when(late).then(pl.lit("bad")).otherwise("y"),
    )
    written = []
    for table in (frame, spoiled):
        table.write_csv("t.csv")
        screen = cli.fit("--time", "day", "--test", "60", *more).out
        assert sealed_rows() == [*range(240, 300)]
        files = contents(RUN)
        written.append([screen, files["model.json"], files["summary.json"], files["report.html"]])
        shutil.rmtree(RUN)
    assert written[0] == written[1]


def test_gaps_are_counted_in_the_whole_file_and_reach_no_model(cli):
    frame = loans(300).with_columns(day=pl.int_range(300) // 3)
    counts, models = [], []
    for table in (frame, frame.with_columns(age=pl.when(pl.col("day") < 80).then("age"))):
        table.write_csv("t.csv")
        summary = cli.fit("--time", "day", "--test", "60", "--json").json
        counts.append(summary["columns"][0].pop("missing"))
        models.append([summary, (RUN / "model.json").read_bytes()])
        shutil.rmtree(RUN)
    assert counts == [0, 60] and models[0] == models[1]


def test_the_model_is_that_of_the_other_rows_and_test_scores_it_on_the_sealed(cli):
    frame = loans(400)
    frame.write_csv("t.csv")
    cli.fit("--test", "0.25")
    sealed = np.isin(np.arange(400), sealed_rows())
    train, test = frame.filter(~sealed), frame.filter(sealed)
    model = sapwood.TreeClassifierCV(size="small").fit(train.drop("y"), train["y"])
    Path("t.csv").unlink()
    scores = cli("test", RUN, "--json").json["test"]["scores"]

    assert sapwood.load(RUN).export("text") == model.export("text")
    assert scores["accuracy"]["value"] == np.mean(model.predict(test) == test["y"].to_numpy())
    assert abs((test["y"] == "bad").sum() - (frame["y"] == "bad").sum() / 4) <= 1


def test_groups_are_sealed_whole_and_are_no_predictor(cli):
    shops = np.arange(300) % 30
    loans(300).with_columns(shop=shops).write_csv("t.csv")
    summary = cli.fit("--group", "shop", "--test", "0.2", "--json").json

    assert np.isin(shops, shops[sealed_rows()]).sum() == len(sealed_rows()) == 60
    assert list(summary["left_out"]) == ["shop"]
    cli("test", RUN)


def test_a_refit_keeps_the_seal_whatever_the_seed_or_the_columns(cli):
    loans().write_csv("t.csv")
    cli.fit("--test", "0.3")
    first = sealed_rows()
    for more in (["--seed", "5"], ["--drop", "noise", "--test", "60"], ["--categorical", "y"]):
        cli.fit(*more)
        assert sealed_rows() == first


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("other.csv --target y", "the table has changed"),
        ("t.csv --target city", "for the target 'y', not 'city'"),
        ("t.csv --target y --group age", "no --group"),
        ("t.csv --target y --time age", "no --time"),
        ("t.csv --target y --test 0.2", "test size was 60"),
        ("t.csv --target y --test 0", "test size was 60"),
        ("t.csv --target y --sample 150", "other rows"),
    ],
)
def test_a_change_that_would_break_the_seal_is_refused(cli, arguments, why):
    loans().write_csv("t.csv")
    loans().with_columns(pl.col("age") + 1).write_csv("other.csv")
    cli.fit("--test", "0.3")
    before = contents(RUN)
    message = cli.refused("fit", *arguments.split(), "--out", RUN)

    assert why in message and "--out" in message
    assert contents(RUN) == before


def test_a_model_is_tested_once_and_a_changed_one_is_counted(cli):
    loans(400).write_csv("t.csv")
    cli.fit("--test", "100")
    first = cli("test", RUN, "--json").json
    files = contents(RUN)
    assert "repeats the record" in cli("test", RUN).words
    assert contents(RUN) == files
    assert cli.fit("--test", "100", "--json").json == first
    assert "test-reused" not in cli("show", RUN).err

    changed = cli.fit("--max-leaves", "2", "--json")
    assert "test-reused" in changed.codes and changed.json["test"] is None
    assert "--again" in cli.refused("test", RUN)
    assert len(read_json(RUN / "run.json")["tests"]) == 1

    assert "2 models have seen" in cli("test", RUN, "--again").words
    later = [cli("test", RUN).words, cli("show", RUN).err, cli("predict", RUN, "t.csv").err]
    later += [(RUN / name).read_text(encoding="utf-8") for name in ("summary.json", "report.html")]
    later.append(cli.fit().words)
    assert all("2 models have seen" in output for output in later)
    assert cli("test", RUN, "--json").json["test"]["scores"] == first["test"]["scores"]


def test_without_a_seal_there_is_nothing_to_test_and_a_late_one_is_doubted(cli):
    loans().write_csv("t.csv")
    cli.fit()
    assert "no sealed test set" in cli.refused("test", RUN)
    assert "not a run folder" in cli.refused("test", "elsewhere")
    assert "sealed-late" in cli.fit("--test", "40", "--json").codes


def test_refit_all_writes_a_separate_untested_model(cli):
    loans(300).write_csv("t.csv")
    cli.fit("--test", "60", "--max-depth", "2", "--ordered", "city=north,south,west")
    tested, whole = contents(RUN)["model.json"], RUN / "model-all-rows.json"
    Path("t.csv").rename("moved.csv")
    loans(300, seed=1).write_csv("other.csv")
    assert "--table" in cli.refused("test", RUN, "--refit-all")
    assert "has changed" in cli.refused("test", RUN, "--refit-all", "--table", "other.csv")
    assert read_json(RUN / "run.json")["tests"] == []

    assert "untested" in cli("test", RUN, "--refit-all", "--table", "moved.csv").words
    assert contents(RUN)["model.json"] == tested
    assert (sapwood.load(whole).tree_.n_rows[0], sapwood.load(whole).max_depth) == (300, 2)
    assert "untested" in cli("predict", whole, "moved.csv").err
    assert "removed" in cli.fit("--out", RUN, "--max-depth", "1", table="moved.csv").words
    assert not whole.exists()


def during_the_next_fit(monkeypatch, action):
    real = fit.fit_dataset

    def interrupted(*arguments, **options):
        monkeypatch.setattr(fit, "fit_dataset", real)
        action()
        return real(*arguments, **options)

    monkeypatch.setattr(fit, "fit_dataset", interrupted)


def test_a_test_made_during_a_fit_stays_on_record(cli, monkeypatch):
    loans().write_csv("t.csv")
    cli.fit("--test", "40")
    during_the_next_fit(monkeypatch, lambda: cli("test", RUN))

    assert "test-reused" in cli.fit("--max-leaves", "2", "--json").codes
    assert len(read_json(RUN / "run.json")["tests"]) == 1


def test_of_two_first_fits_with_different_seals_the_later_gives_way(cli, monkeypatch):
    loans().write_csv("t.csv")
    during_the_next_fit(monkeypatch, lambda: cli.fit("--test", "40", "--seed", "1"))

    assert "Another run" in cli.refused("fit", "t.csv", "--target", "y", "--test", "40", *QUICK)
    assert read_json(RUN / "run.json")["seal"]["seed"] == 1
