"""Columns that name rows, or whose gaps give the outcome away."""

import json

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.data.encode import encode
from sapwood.evaluation.table_checks import leak_notice
from sapwood.metrics.predictions import Predictions
from tests import shared
from tests.cli.running import QUICK, loans


def classroom(n=12, **first):
    """Sorted by class, so a count of the rows separates the classes."""
    colour = np.random.default_rng(0).choice(["red", "green"], n)
    return pl.DataFrame({**first, "colour": colour, "y": np.where(np.arange(n) < n / 2, "a", "b")})


def gains(cli, frame, *more):
    frame.write_csv("t.csv")
    return cli("gains", "t.csv", "--target", "y", "--json", *more)


@pytest.mark.parametrize("n", [4, 17, 40])
@pytest.mark.parametrize("name", ["编号", "No.", "PassengerId", "Lp"])
def test_a_row_number_is_left_out_at_any_size_unless_kept(cli, name, n):
    frame = classroom(n, **{name: np.arange(1, n + 1)})
    dropped, kept = gains(cli, frame), gains(cli, frame, "--keep", name)
    assert (list(dropped.json["left_out"]), dropped.codes) == ([name], ["id-column"])
    assert (kept.json["left_out"], kept.codes) == ({}, [])


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_every_command_leaves_a_row_number_out(cli, command):
    classroom(Day=[f"D{i}" for i in range(1, 13)], 编号=range(1, 13)).write_csv("t.csv")
    outcome = cli(command, "t.csv", "--target", "y", *QUICK)
    assert "'Day', '编号' was left out" in " ".join((outcome.out + outcome.err).split())


@pytest.mark.parametrize("n", [10, 30])
@pytest.mark.parametrize(("name", "start"), [("dose_mg", 1), ("Year", 1990), ("hours studied", 0)])
def test_a_dose_or_a_year_stays_a_predictor(cli, name, start, n):
    outcome = gains(cli, classroom(n, **{name: np.arange(n) + start}))
    assert (outcome.json["left_out"], outcome.codes) == ({}, [])


def test_a_short_count_that_may_be_either_is_kept_with_a_warning(cli):
    amounts = classroom(fertiliser=range(1, 13)).with_columns(y=pl.col("fertiliser") * 1.5)
    for frame in (classroom(week=range(1, 13)), amounts):
        outcome = gains(cli, frame)
        assert (outcome.json["left_out"], outcome.codes) == ({}, ["possible-id"])
    assert gains(cli, amounts.drop("colour")).codes == []


def test_numbers_with_gaps_in_their_sequence(cli):
    rng = np.random.default_rng(0)
    crowded, sparse = rng.permutation(600)[:200], rng.permutation(10**6)[:200]
    frame = loans().select(
        pl.Series("ref", np.sort(sparse)),
        pl.all(),
        patient_no=sparse,
        chart=crowded,
        turnover=sparse,
        pulse=rng.integers(600, size=200),
    )
    outcome = gains(cli, frame)
    assert list(outcome.json["left_out"]) == ["patient_no"]
    doubt = outcome.json["warnings"][outcome.codes.index("possible-id")]["message"]
    assert "Column 'ref', 'chart' holds" in doubt
    result = sapwood.evaluate(
        sapwood.TreeClassifier(max_depth=1), frame.drop("y"), frame["y"], cv=2
    )
    assert {"id-column", "possible-id"} <= {warning.code for warning in result.warnings}


@pytest.mark.parametrize("name", ["__index_level_0__", "visit"])
def test_the_index_of_pandas_is_no_predictor_but_a_model_may_ask_for_it(cli, name):
    frame = loans().sort("y").with_columns(pl.int_range(pl.len()).over("y").alias(name))
    frame.write_parquet("t.parquet", metadata={"pandas": json.dumps({"index_columns": [name]})})
    assert cli.fit("--json", table="t.parquet").json["left_out"] == {name: "pandas' index"}
    cli.fit("--keep", name, table="t.parquet")
    assert name in sapwood.load("t-run").feature_names_in_
    assert len(cli("predict", "t-run", "t.parquet").rows) == len(frame)
    with pytest.warns(sapwood.SapwoodWarning, match="pandas' index"):
        sapwood.read_table("t.parquet")


def test_a_refit_has_the_columns_of_the_tested_model(cli, tmp_path):
    """As for a run whose fit did not take `pid` for an id."""
    loans().with_columns(pid=pl.int_range(200) * 7).write_csv("t.csv")
    cli.fit("--keep", "pid", "--test", "0.2")
    path = tmp_path / "t-run" / "run.json"
    record = json.loads(path.read_bytes())
    record["job"]["roles"]["keep"] = []
    path.write_text(json.dumps(record))
    cli("test", "t-run", "--refit-all", "--jobs", "1")
    (refitted,) = (tmp_path / "t-run").glob("model?*.json")
    assert "pid" in sapwood.load(refitted).feature_names_in_


def leak_in(is_filled, y):
    cells = np.where(is_filled, np.random.default_rng(1).normal(size=len(y)), np.nan)
    truth = Predictions(y, classes=tuple("abc"[: y.max() + 1]))
    return leak_notice(encode(pl.DataFrame({"cause": cells})), truth)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.5, 0.45, 0.05)])
def test_a_gap_that_rules_a_class_out_is_a_leak_and_random_gaps_are_not(shares, seed):
    rng = np.random.default_rng(seed)
    y, is_filled = rng.choice(len(shares), 1000, p=shares), rng.random(1000) < 0.25
    assert "a gap all but rules" in leak_in(is_filled | (y == y.max()), y).message
    assert leak_in(is_filled, y) is None
    assert leak_in(is_filled | ((y == y.max()) & (rng.random(1000) < 0.5)), y) is None


def test_a_value_that_rules_a_class_out_is_a_leak():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    assert "empty for" in leak_in((y == 0) & (rng.random(400) < 0.5), y).message


@pytest.mark.parametrize(
    ("case", "target", "code", "words"),
    [
        ("row_number", "熟", "id-column", "'编号' was left out"),
        ("gbsg", "status", "id-column", "'pid' was left out"),
        ("cause_of_death", "died", "possible-leak", "'cause' is filled in"),
        ("gap_code", "co", "gap-code", "--missing -200"),
    ],
)
def test_the_shared_cases(cli, case, target, code, words):
    path = shared.shared_file(f"cases/{case}.csv")
    outcome = cli("fit", path, "--target", target, "--out", "run", "--json", *QUICK)
    assert words in outcome.json["warnings"][outcome.codes.index(code)]["message"]


@pytest.mark.parametrize("name", ["", "index", "Unnamed: 0", "No.", "编号"])
def test_a_row_number_that_starts_again_is_left_out(cli, name):
    outcome = gains(cli, classroom(40, **{name: [*range(30), *range(10)]}))
    assert list(outcome.json["left_out"]) == [name or "column_1"]


def test_an_amount_called_index_and_a_repeated_step_are_used(cli):
    index = np.random.default_rng(0).integers(0, 20, 40)
    assert gains(cli, classroom(40, index=index, trial=[*range(20)] * 2)).json["left_out"] == {}


@pytest.mark.parametrize("name", ["Patientennummer", "患者番号", "Номер карты"])
def test_a_patient_number_in_another_language_is_left_out(cli, name):
    frame = classroom(40, **{name: np.arange(40) ** 2 * 37 % 9973})
    assert list(gains(cli, frame).json["left_out"]) == [name]
