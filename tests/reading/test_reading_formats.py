"""A new format is one module and one entry in the registry, and gets all the rest for free."""

import gzip
from datetime import date

import pytest

import sapwood
from sapwood.data.encode import encode
from sapwood.reading.batches import read_batches
from sapwood.reading.formats import registry
from tests.reading import toy_format
from tests.reading.saved import as_file, codes, load

TOY = b"@toy table dose day town\n1,5 31/01/2024 Oslo\n? 03/02/2024 Rome\n2,5 ? Oslo\n"
ROWS = [(1.5, date(2024, 1, 31), "Oslo"), (None, date(2024, 2, 3), "Rome"), (2.5, None, "Oslo")]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "FORMATS", [toy_format, *registry.FORMATS])


@pytest.mark.parametrize("content", [TOY, gzip.compress(TOY)], ids=["plain", "gzip"])
def test_a_new_format_is_recognised_and_typed(content):
    assert sapwood.read_table(as_file(content)).rows() == ROWS


def test_the_other_formats_are_still_read():
    assert load("a,b\n1,x\n").frame.rows() == [(1, "x")]


def test_options_and_notices_apply_to_a_new_format():
    table = load(TOY + b"few ? Rome\n", numeric=["dose"], missing=["town=Rome"], drop=["day"])
    assert table.frame.rows() == [(1.5, "Oslo"), (None, None), (2.5, "Oslo"), (None, None)]
    assert codes(table) == ["unreadable-cells"]
    assert "'few' on line 5" in table.notices[0].message
    assert load(TOY, sample=2, date_order="dmy").frame.height == 2
    with pytest.raises(sapwood.InputError, match="not a workbook"):
        load(TOY, sheet=1)


def test_a_model_reads_new_rows_in_a_new_format():
    training = load("town,dose\nOslo,0.5\nRome,2\n")
    (batch,) = read_batches(as_file(TOY), encode(training.frame).schema, training.training_notes)
    assert batch.frame.rows() == [("Oslo", 1.5), ("Rome", None), ("Oslo", 2.5)]
    assert batch.text["dose"].to_list() == ["1,5", "?", "2,5"]
