"""Names that look like patterns, very long text, narrow encodings and writes that fail."""

import errno
import io
import os
from pathlib import Path

import polars as pl
import pytest

import sapwood
from sapwood.reading import size_limits
from sapwood.report.abridging import abridged_tree
from sapwood.report.table_writer import TableWriter
from sapwood.workflow.run import transaction
from tests.cli.running import QUICK, contents, loans, process

PATTERNS = ["^a.*$"]


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("role", ["city", "y", "group", "time"])
def test_a_name_like_a_pattern_changes_no_prediction(cli, name, role):
    table = loans().with_columns(group=pl.int_range(200) % 20, time=pl.int_range(200) // 4)
    outputs = []
    for run, called in (("plain", role), ("odd", name)):
        table.rename({role: called}).write_csv(f"{run}.csv")
        target = called if role == "y" else "y"
        folds = [f"--{role}", called] if role in ("group", "time") else []
        sealing = ["--test", "0.2", "--max-depth", "2", "--out", run]
        fitted = cli("fit", f"{run}.csv", "--target", target, *folds, *QUICK, *sealing, "--json")
        outputs.append(cli("predict", run, f"{run}.csv").rows)
    assert ("pattern-name" in fitted.codes) == (name != "*")
    assert outputs[1].equals(outputs[0].rename({role: name}))
    assert cli("test", "odd").out
    assert cli("segments", "odd").out


@pytest.mark.parametrize("name", PATTERNS)
def test_the_other_commands_take_a_name_like_a_pattern(cli, name):
    table = loans().with_columns(risk=1 - pl.col("age") / 100)
    table.rename({"risk": name}).write_parquet("odd.parquet")
    table.write_parquet("plain.parquet")
    scoring = ("--truth", "y", "--positive", "bad", "--json", "--proba")
    odd = cli("score", "odd.parquet", *scoring, name).json
    plain = cli("score", "plain.parquet", *scoring, "risk").json
    differing = {key for key in plain if odd[key] != plain[key]}
    assert differing <= {"warnings", "source", "probability_columns", "report"}
    cli("gains", "odd.parquet", "--target", "y")
    cli("compare", "odd.parquet", "--target", "y", "--drop", name, *QUICK)
    cli.fit("--out", "run", table="odd.parquet")
    cli("predict", "run", "odd.parquet", "--out", "out.parquet")
    assert pl.read_parquet("out.parquet")[name].to_list() == table["risk"].to_list()


def test_a_model_from_python_predicts_from_a_name_like_a_pattern(cli):
    tree = sapwood.TreeClassifier().fit({"^a$": ["u", "v"]}, ["p", "q"])
    tree.save("model.json")
    Path("t.csv").write_text("^a$,b\nv,1\nu,2\nw,3\n")
    assert cli("predict", "model.json", "t.csv").rows["prediction"][:2].to_list() == ["q", "p"]


def test_a_renamed_pattern_is_never_taken_for_another_column():
    with pytest.raises(sapwood.InputError, match="already called"):
        sapwood.read_table(io.BytesIO(b"^a$,^a$_\n1,2\n"))


def test_a_repeated_header_is_found_by_the_names_in_the_file():
    with pytest.warns(sapwood.SapwoodWarning):
        table = sapwood.read_table(io.BytesIO(b"^a$,b\n1,2\n3,4\n^a$,b\n5,6\n"))
    assert table.rows() == [(1, 2), (3, 4), (5, 6)]


def test_many_columns_without_names_get_one_warning():
    with pytest.warns(sapwood.SapwoodWarning, match="and 3 more") as caught:
        sapwood.read_table(io.BytesIO(b"a,,,,,,,,\n" + b"1,2,3,4,5,6,7,8,9\n" * 3), header=1)
    assert len(caught) == 1


def test_too_many_rows_can_be_sampled(cli, monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_ROWS", 199)
    loans().write_csv("t.csv")
    assert "--sample" in cli.refused("fit", "t.csv", "--target", "y")
    cli.fit("--sample", "100", "--max-depth", "1")


def test_a_parquet_write_that_fails_is_a_system_error():
    class FullDisk(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="Cannot write the Parquet file"):
        TableWriter("out.parquet").write([loans()], FullDisk())


@pytest.mark.parametrize("word", ["x", "a_long_word_of_free_text "])
def test_long_names_and_categories_leave_the_screens_short(cli, word):
    long = word * (4_000 // len(word))
    table = loans().with_columns(pl.col("city", "y") + long + ".")
    table.rename({"city": f"c{long}c"}).write_csv("t.csv")
    screens = [cli.fit("--out", "run", "--test", "0.2"), cli("test", "run")]
    assert [len(each.out + each.err) < 12_000 for each in screens] == [True, True]
    assert len(cli.refused("fit", "t.csv", "--target", "absent")) < 2_000
    assert f"bad{long}." in cli("show", "run", "--format", "sql").out


def test_categories_that_differ_only_in_the_middle_stay_apart():
    levels = [f"{'a' * 200}{middle}{'z' * 200}" for middle in "12"]
    tree = abridged_tree(sapwood.TreeClassifier().fit({"c": levels}, [0, 1]).tree_)
    first, second = tree.schema.columns[0].levels
    assert first != second
    assert len(first) < 110


def test_the_tree_is_drawn_in_plain_characters_in_cp1252(tmp_path):
    loans().with_columns(pl.col("y") + "é").write_csv(tmp_path / "t.csv")
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = process("fit", "t.csv", "--target", "y", *QUICK, cwd=tmp_path, env=narrow)
    screen = done.stdout.decode("cp1252")
    assert "\\u" not in screen
    assert "\n+ " in screen
    assert "badé" in screen


@pytest.mark.parametrize("undoable", [True, False])
def test_a_locked_model_leaves_the_run_as_the_message_says(cli, monkeypatch, undoable):
    loans().write_csv("t.csv")
    cli.fit("--out", "run")
    before, replace = contents(Path("run")), Path.replace

    def locking(source, target):
        if target == Path("run/model.json") or (source.parent.name, target.parent.name) == stuck:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    stuck = None if undoable else ("old", "run")
    monkeypatch.setattr(transaction, "_can_link", lambda _: False)
    monkeypatch.setattr(Path, "replace", locking)
    again = ("fit", "t.csv", "--target", "y", *QUICK, "--out", "run", "--max-depth", "1")
    error = cli(*again, status=1).err
    assert ("The run is intact" in error) == (contents(Path("run")) == before) == undoable
    assert ("partly changed" in error) != undoable
