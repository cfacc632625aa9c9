"""New rows are read by the model's types, and samples are drawn without loading the rest."""

import gzip
import io
import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from sapwood.base.notices import InputError
from sapwood.data.encode import encode, encode_as
from sapwood.reading.batches import read_batches
from sapwood.reading.formats import arrow_table, source
from tests.reading.saved import as_file, codes, load, workbook

HEADER = "pay;day;code;grade;ok;town\n"
LINES = [
    "1.234,5;31/01/2024;007;1;true;Oslo\n",
    "1.200;03/02/2024;12;2;false;None\n",
    "2,125;;;1;;\n",
    "gone;04/05/2024;007;2;true;Oslo\n",
]
TRAINING = load(HEADER + "".join(LINES), categorical=["grade"], missing=["gone"])
ENCODED = encode(TRAINING.frame)


def batches(content, **more):
    training_notes = json.loads(json.dumps(TRAINING.training_notes))
    return list(read_batches(as_file(content), ENCODED.schema, training_notes, **more))


def assert_encodes_as(batch, rows):
    values, unseen = encode_as(batch.frame, ENCODED.schema)
    np.testing.assert_array_equal(values, ENCODED.values[rows])
    assert not unseen


@pytest.mark.parametrize("row", range(len(LINES)))
def test_one_row_is_read_as_it_was_in_the_whole_table(row):
    (batch,) = batches(HEADER + LINES[row])
    assert_encodes_as(batch, [row])
    assert not batch.notices


def test_other_spellings_names_and_formats_reach_the_same_values():
    (batch,) = batches("id,TOWN,ok,Grade,code,day,pay\n 01 ,oslo,1,1.0,7,2024-01-31,1234.5\n")
    assert_encodes_as(batch, [0])
    assert batch.text.row(0)[1:] == ("oslo", "1", "1.0", "7", "2024-01-31", "1234.5")
    assert batch.text["id"][0] == " 01 "
    names = TRAINING.frame.columns
    assert_encodes_as(batches(workbook(new=[names, [1234.5, 45322, 7, 1, True, "Oslo"]]))[0], [0])
    stored = io.BytesIO()
    TRAINING.frame.with_columns(pl.col("grade").cast(pl.Float64), x=[1]).write_parquet(stored)
    assert_encodes_as(batches(stored.getvalue())[0], slice(None))


def test_a_file_in_another_convention_is_not_misread_in_silence():
    (batch,) = batches(HEADER.replace(";", ",") + "1.234,01/31/2024,007,1,true,Oslo\n")
    assert batch.frame.row(0)[:2] == (1.234, datetime(2024, 1, 31))
    assert codes(batch) == ["ambiguous-number", "ambiguous-date"]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ('a,b\n"1,250",0.5\n"2,500",1.5\n', ",", [1.25, 2.5]),
        ("a,b\n1.250,x\n2.500,y\n", ",", [1250, 2500]),
        ("a;b\n1,5;x\n2.5;y\n3.5;y\n4,5;x\n5,5;x\n", ".", [None, 2.5, 3.5, None, None]),
        ("a;b\n1.250;0,5\n2.500;1,5\n", ".", [1.25, 2.5]),
    ],
)
def test_a_decimal_mark_chosen_against_the_table_holds_for_new_rows(text, decimal, expected):
    table = load(text, decimal=decimal, numeric=["a"])
    (batch,) = read_batches(as_file(text), encode(table.frame).schema, table.training_notes)
    assert batch.frame["a"].to_list() == table.frame["a"].to_list() == expected
    assert codes(batch) == codes(table)


def test_fractions_for_percentages_are_noted():
    table = load("a,b\n12%,x\n50%,y\n")
    schema = encode(table.frame).schema
    for cell, expected in (("0.12", ["mixed-units"]), ("12", []), ("0.5%", [])):
        (batch,) = read_batches(as_file(f"a,b\n{cell},x\n"), schema, table.training_notes)
        assert codes(batch) == expected


def test_every_row_keeps_its_place():
    (batch,) = batches(HEADER + LINES[0] + ";;;;;\n\n" + LINES[1] + "Total;;;;;\n;;;;;\n")
    assert batch.lines.tolist() == [2, 3, 5, 6]
    assert set(codes(batch)) == {"empty-row", "empty-last-rows", "totals-row", "unreadable-cells"}
    (spaced,) = batches(workbook(new=[["pay", "id"], [1, 1], [], [None, 2]]), needed=["pay"])
    assert spaced.lines.tolist() == [2, 4]
    (single,) = batches("pay\n1\n\n2\n\n", needed=["pay"])
    assert single.frame["pay"].to_list() == [1, None, 2]


def test_only_needed_columns_must_be_present_and_sound():
    text = "town,day\n" + "Rome,soon\nOslo,late\nOslo,never\nOslo,now\n"
    (batch,) = batches(text, needed=["town"])
    assert batch.frame["town"][0] == "Rome"
    assert not batch.notices
    assert encode_as(batch.frame, ENCODED.schema)[0].shape == (4, 6)
    assert batches("town,x,x\nOslo,1,2\n", needed=["town"])[0].text.row(0) == ("Oslo", "1", "2")
    with pytest.raises(InputError, match="duplicate name"):
        batches("town,town\nOslo,Rome\n", needed=["town"])
    with pytest.raises(InputError, match=r"lacks the column.* 'pay'"):
        batches(text)
    with pytest.raises(InputError, match="'day' held dates in training"):
        batches(text, needed=["day"])
    with pytest.raises(InputError, match="no rows"):
        batches(HEADER)


def test_a_model_from_python_keeps_its_own_categories():
    schema = encode({"land": ["NA", " DE"], "n": [1, 2]}, ["n"]).schema
    (batch,) = read_batches(as_file("land,n\nNA,2.0\nDE,?\n"), schema)
    np.testing.assert_array_equal(encode_as(batch.frame, schema)[0], [[1, 1], [0, np.nan]])
    (batch,) = read_batches(as_file("a,b\n1,2\n"), encode(np.eye(2)).schema)
    assert batch.frame.to_dicts() == [{"x0": 1, "x1": 2}]


@pytest.mark.parametrize(
    "training_notes", [{"missing": [1]}, {"columns": []}, {"columns": {"pay": {"decimal": "x"}}}]
)
def test_a_damaged_record_is_refused(training_notes):
    with pytest.raises(InputError, match="damaged"):
        list(read_batches(as_file(HEADER + LINES[0]), ENCODED.schema, training_notes))


@pytest.mark.parametrize("block", [3_000, 20_000])
def test_a_long_file_streams_and_says_each_thing_once(block, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    text = HEADER + ("".join(LINES) * 99 + "".join(LINES).replace("gone", "much")) * 15
    file = as_file(text)
    next(read_batches(file, ENCODED.schema, TRAINING.training_notes))
    assert file.tell() < len(text) / 3
    parts = batches(gzip.compress(text.encode()))
    values = np.vstack([encode_as(part.frame, ENCODED.schema)[0] for part in parts])
    np.testing.assert_array_equal(values, np.tile(ENCODED.values, (1500, 1)))
    assert [code for part in parts for code in codes(part)] == ["unreadable-cells"]


def test_a_sample_is_the_rows_with_the_smallest_seeded_keys(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 12_000)
    monkeypatch.setattr(arrow_table, "BLOCK_CELLS", 1400)
    table = pl.DataFrame({"n": range(6000)}).with_columns(half=pl.col("n") / 2)
    stored = io.BytesIO()
    table.write_parquet(stored)
    expected = np.sort(np.argsort(np.random.default_rng(5).random(6000))[:100])
    for content, first_line in ((table.write_csv(), 2), (stored.getvalue(), 1)):
        sample = load(content, sample=100, seed=5)
        assert sample.frame.equals(table[expected])
        assert (sample.lines == expected + first_line).all()
        assert sample.rows_read == 6000
        assert load(content, sample=7000).frame.equals(table)
