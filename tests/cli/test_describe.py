import re
import shlex
import subprocess
import sys
from collections import Counter
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from rich.cells import cell_len

from sapwood.cli import console
from sapwood.report.terminal import wrapped
from tests.cli.running import loans

MESSY = """Clinic visits

seen;left;weight;pain;paid
03/02/2024;04/02/2024;71,5;low;true
05/03/2024;;-999;high;false
11/04/2024;01/01/2024;80,25;Low;true
"""


def columns_of(outcome):
    return {column["name"]: column for column in outcome.json["columns"]}


def test_the_json_holds_what_plain_python_counts(cli):
    frame = loans().with_columns(
        age=pl.when(pl.col("age") > 25).then("age"), day=pl.lit(date(2024, 1, 31))
    )
    frame.write_csv("t.csv", separator="\t")
    outcome = cli("describe", "t.csv", "--json", "--drop", "noise", "--ordered", "y=good,ok,bad")
    age, city, y, day = outcome.json["columns"]
    assert outcome.json | {"columns": []} == {
        **{"version": 1, "format": "delimited", "separator": "\t", "header_line": 1, "rows": 200},
        **{"sampled_rows": None, "target": None, "task": None, "columns": []},
        **{"left_out": {"noise": "dropped"}, "errors": [], "warnings": []},
    }
    ages = [each for each in frame["age"] if each is not None]
    assert age == {
        **{"name": "age", "label": None, "kind": "number", "detail": "", "levels": None},
        **{"missing": 200 - len(ages), "distinct": len(set(ages))},
        **{"min": min(ages), "max": max(ages), "error": None, "warnings": []},
    }
    assert [(e["value"], e["rows"]) for e in city["levels"]] == Counter(frame["city"]).most_common()
    counts = Counter(frame["y"])
    assert y["levels"] == [{"value": v, "rows": counts[v]} for v in ("good", "ok", "bad")]
    assert (day["kind"], day["min"]) == ("date", "2024-01-31")


def test_what_stops_a_fit_hides_nothing_and_the_remedies_settle_every_doubt(cli):
    Path("t.csv").write_text(MESSY)
    outcome = cli("describe", "t.csv", "--json")
    kinds = [column["kind"] for column in outcome.json["columns"]]
    assert kinds == ["unread", "unread", "number", "category", "boolean"]
    assert outcome.json["header_line"] == 3 and outcome.codes == ["case-twins", "gap-code"]
    refusal = cli.refused("gains", "t.csv", "--target", "paid")
    assert refusal == f"Error: {columns_of(outcome)['seen']['error']}\n"
    (error,) = outcome.json["errors"]
    assert "'03/02/2024' on line 4" in error["message"] and "'left'" in error["message"]
    doubts = [error, *outcome.json["warnings"]]
    flags = [re.search(r"--\S+ [-\w]+", each["message"])[0] for each in doubts]
    assert "Nothing is in doubt" in cli("describe", "t.csv", *shlex.split(" ".join(flags))).out


@pytest.mark.parametrize(
    ("content", "more", "code"),
    [
        ("a,a,b\n1,2,x\n5,4,y\n", [], "duplicate-name"),
        ("a,b\n1,x\n5,x\n", ["--target", "b"], "unusable-target"),
        ("a,b\n1,x\n5,y\n", ["--target", "b", "--task", "regression"], "unusable-target"),
        ("a,b\n1,x\n5,y\n", ["--target", "b", "--numeric", "b"], "unreadable-column"),
        ("id,b\n1,x\n2,y\n3,x\n", ["--target", "b"], "no-predictors"),
    ],
)
def test_an_error_is_listed_beside_every_column(cli, content, more, code):
    Path("t.csv").write_text(content)
    summary = cli("describe", "t.csv", "--json", *more).json
    assert [error["code"] for error in summary["errors"]] == [code]
    assert len(summary["columns"]) == content.split()[0].count(",") + 1
    assert "cannot be fitted yet" in cli("describe", "t.csv", *more).words


def test_a_column_of_lists_is_shown_as_unread(cli):
    pl.DataFrame({"tags": [[1], None, [2, 3]], "x": [4, 9, 2]}).write_parquet("t.parquet")
    outcome = cli("describe", "t.parquet", "--json")
    assert (outcome.json["format"], outcome.json["header_line"]) == ("parquet", None)
    tags = columns_of(outcome)["tags"]
    assert (tags["kind"], tags["missing"]) == ("unread", 1) and "--drop" in tags["error"]


def test_it_leaves_out_what_a_fit_would_and_finds_leaks_with_a_target(cli):
    frame = loans().with_columns(pl.int_range(200).alias("row no"), copy=pl.col("y") == "bad")
    frame.write_csv("t.csv")
    assert cli("describe", "t.csv", "--json").codes == ["id-column"]
    outcome = cli("describe", "t.csv", "--target", "Y", "--json")
    assert outcome.codes == ["id-column", "possible-leak"]
    assert outcome.json["left_out"] == {"row no": "looks like an id"}
    flags = [re.search(r"(--.*)\.$", each["message"])[1] for each in outcome.json["warnings"]]
    settled = cli("describe", "t.csv", "--target", "y", "--json", *shlex.split(" ".join(flags)))
    assert settled.codes == [] and settled.json["left_out"] == {"copy": "dropped"}
    assert "Did you mean 'city'" in cli.refused("describe", "t.csv", "--target", "cty")


@pytest.mark.parametrize("width", [48, 60, 80, 120])
def test_lines_fit_the_screen_and_stay_aligned_with_any_names(cli, monkeypatch, width):
    monkeypatch.setattr(console, "screen_size", lambda: console.ScreenSize(width, 40))
    rng = np.random.default_rng(width)
    cells = {
        "年龄": rng.normal(size=50),
        "请问您对本次服务的总体满意程度如何" * 2: rng.choice(["非常满意" * 12, "一般"], 50),
        "a long name, " * 6: rng.choice([f"level {at}" for at in range(20)], 50),
        "[red]\x1b[2J": rng.choice(["\x1b[2J", "x"], 50),
    }
    pl.DataFrame(cells).write_parquet("t.parquet")
    screen = cli("describe", "t.parquet").out
    assert max(map(cell_len, screen.splitlines())) <= width
    assert "\x1b" not in screen and "[red]" in screen
    starts = re.findall(r"^(.*  )(?:kind|number|category) ", screen, re.M)
    assert len(starts) == 5 and len(set(map(cell_len, starts))) == 1


def test_a_wide_table_fits_a_screen_that_shows_its_doubtful_column(cli):
    cells = {f"c{at}": [0.5, 1.5, 0.25] for at in range(300)} | {"c250": ["a", "A", "b"]}
    pl.DataFrame(cells).write_csv("t.csv")
    screen = cli("describe", "t.csv").out
    assert len(screen.splitlines()) < 50 and "\nc250 " in screen and "270 more" in screen
    assert len(re.findall(r"^c\d+ ", cli("describe", "t.csv", "--all").out, re.M)) == 300


def test_a_remedy_is_not_broken_inside_its_quotes():
    for width in range(30, 60):
        lines = wrapped("If it is a real predictor, add --keep 'the  row no'.", width)
        assert any("--keep 'the  row no'" in line for line in lines)


def test_each_format_has_its_documented_name(cli):
    frame = pl.DataFrame({"x": [0.5, 2.5, 1.5], "y": ["a", "b", "a"]})
    writers = {
        "delimited": frame.write_csv,
        "workbook": frame.write_excel,
        "parquet": frame.write_parquet,
        "arrow": frame.write_ipc,
        "json": frame.write_ndjson,
        "stata": partial(pyreadstat.write_dta, frame),
        "sas": partial(pyreadstat.write_xport, frame),
    }
    for name, write in writers.items():
        write(f"{name}.table")
        assert cli("describe", f"{name}.table", "--json").json["format"] == name


def test_labels_declared_orders_and_a_default_target_are_shown(cli):
    frame = pl.DataFrame({"q1": [2.0, 2.0, 1.0], "y": [0.5, 1.5, 0.25]})
    labels = {"q1": {1: "never", 2: "always"}}
    pyreadstat.write_sav(frame, "t.sav", column_labels=["Cooks", ""], variable_value_labels=labels)
    assert columns_of(cli("describe", "t.sav", "--json"))["q1"]["label"] == "Cooks"
    screen = cli("describe", "t.sav").words
    assert "Format: SPSS" in screen and re.search(r'never \(1\).*always \(2\).*"Cooks"', screen)
    Path("t.arff").write_text(
        "@relation r\n@attribute x real\n@attribute y {b,a}\n@data\n7,a\n3,b\n"
    )
    summary = cli("describe", "t.arff", "--json").json
    assert (summary["format"], summary["target"]) == ("arff", "y")
    assert cli("describe", "t.arff", "--json", "--drop", "y").json["target"] is None


def test_it_loads_no_learner(tmp_path):
    loans().write_csv(tmp_path / "t.csv")
    program = (
        "import sys; from sapwood.cli.errors import run;"
        "assert run(['describe', sys.argv[1], '--target', 'y']) == 0;"
        "assert not {'sklearn', 'sapwood.learn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "t.csv"], check=True)
