"""Cells that look like something else: the codes 1.10 and NA, and years of two digits."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.base.notices import InputError
from sapwood.cli.errors import run
from sapwood.reading.formats import source
from tests.reading.new_rows import read_new
from tests.reading.saved import as_file, codes, load, one_column

VERSIONS = ["1.1", "1.10", "1.2", "1.20"] * 3


def named(name, cells):
    return name + one_column(cells, ",")[1:]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("x", VERSIONS), ("x", ["1e3", "1000", "12"] * 3), ("icd9", ["250.0", "250.00", "401.9"])],
)
def test_codes_that_are_one_number_stay_apart(name, cells):
    table = load(named(name, cells))
    assert (table.frame[name].to_list(), codes(table)) == (cells, ["number-twins"])
    assert not load(named(name, cells), categorical=[name]).notices
    assert load(named(name, cells), numeric=[name]).frame[name].dtype.is_numeric()
    assert load(named(name, cells), edition=1).frame[name].dtype.is_numeric()


def test_a_rare_twin_among_many_codes_gets_a_notice():
    cells = [f"{17 * n}.{n % 9 + 1}" for n in range(1, 50)] * 4 + ["17.20"]
    assert codes(load(one_column(cells))) == ["number-twins"]


def test_a_twin_is_found_late_in_a_long_file(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 40_000)
    assert load("x,y\n" + "1.1,a\n" * 9_000 + "1.10,b\n" * 9_000).frame["x"].n_unique() == 2


@pytest.mark.parametrize("seed", range(10))
def test_measurements_in_two_spellings_raise_no_alarm(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(20, 3, rng.integers(60, 900)).round(1 + seed % 2)
    cells = [f"{value:.2f}" if rng.random() < 0.5 else f"{value:g}" for value in values]
    table = load(one_column(cells))
    assert (table.frame["x"].to_list(), codes(table)) == (values.tolist(), [])
    assert not load(one_column(["2", "2.0", "2.5", "3.00", "3"] * 4)).notices


def test_a_new_code_is_not_silently_taken_for_its_twin():
    training = one_column(["1.1", "2.10", "a", "b", "c"])
    batch = read_new(training, one_column(["1.10", "2.1"]))
    assert (batch.frame["x"].to_list(), codes(batch)) == (["1.10", "2.10"], ["number-twins"])
    assert read_new(training, one_column(["1.10"]), {"edition": 1}).frame["x"][0] == "1.1"


REGIONS = "region,n,grade\nEU,1,1\nNA,NA,2\nAS,3,NA\n"


def test_na_among_regions_is_a_doubt_that_either_option_settles():
    (notice,) = load(REGIONS).notices
    assert (notice.code, "not_missing=['region=NA']" in notice.message) == ("gap-word", True)
    assert not load(REGIONS, missing=["region=NA"]).notices
    assert sapwood.read_table(as_file(REGIONS), not_missing="NA").row(1) == ("NA", None, 2)
    assert not load("state,n\nTX,1\nNA,NA\nOH,3\n").notices


def test_a_word_kept_in_one_column_makes_it_categories():
    frame = load(REGIONS, not_missing=["grade=NA"]).frame
    assert (frame["grade"].to_list(), frame["region"][1]) == (["1", "2", "NA"], None)
    assert load(REGIONS, ordered={"region": ["NA", "EU", "AS"]}).frame["region"][1] == "NA"


def test_a_class_spelled_na_goes_through_fit_test_and_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"1-May-{30 + n % 60},{'NA' if n % 60 < 30 else 'EU'}\n" for n in range(120)]
    Path("t.csv").write_text("day,region\n" + "".join(rows))
    fit = ["fit", "t.csv", "--target", "region", "--max-leaves", "2", "--cv", "2", "--out", "run"]
    assert run(fit) != 0
    assert "--not-missing region=NA" in " ".join(capsys.readouterr().err.split())
    assert run([*fit, "--not-missing", "region=NA", "--century", "1900", "--test", "0.2"]) == 0
    capsys.readouterr()
    assert run(["test", "run"]) == 0
    assert "100% of the sealed rows" in capsys.readouterr().out
    Path("new.csv").write_text("day\n2-May-05\n2-May-88\n")
    assert run(["predict", "run", "new.csv", "--out", "out.csv"]) == 0
    assert pl.read_csv("out.csv")["prediction"].to_list() == ["NA", "EU"]


def years(name, short_years, **options):
    table = load(named(name, [f"23-May-{year:02}" for year in short_years]), **options)
    return table.frame[name].dt.year().to_list()


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("x", [1935, 1962, 1980]),
        ("x", [1995, 2000, 2024]),
        ("x", [1970, 2024]),
        ("x", list(range(1922, 2001, 3))),
        ("birth", [1931, 1938]),
        ("DOB", list(range(1915, 2006, 5))),
        ("maturity", [2025, 2054]),
    ],
)
def test_the_century_suits_the_column(name, full):
    assert years(name, [year % 100 for year in full]) == full


def test_the_century_can_be_set_for_all_columns_or_one():
    assert years("x", [5, 62], century=["1900"]) == [1905, 1962]
    assert years("x", [5, 62], century=["x=2000", "1900"]) == [2005, 2062]
    assert years("x", [5, 62], edition=1) == [2005, 2062]
    assert not load(one_column(["23-May-62"]), century=["1900"]).notices
    with pytest.raises(InputError, match="such as 1900, not '19'"):
        sapwood.read_table(as_file("a\n1\n"), century=19)


@pytest.mark.parametrize(("edition", "year"), [(1, 2028), (2, 1928)])
def test_new_rows_take_the_century_of_training(edition, year):
    training = one_column(["23-May-35", "1-May-80"])
    batch = read_new(training, one_column(["2-May-28"]), {"edition": edition})
    assert (batch.frame["x"][0].year, codes(batch)) == (year, [])


def test_dollars_have_no_decimal_comma():
    table = load('pay,x\n"$89,724 ",1.5\n"$3,914",2\n')
    assert (table.frame["pay"].to_list(), codes(table)) == ([89_724, 3_914], [])
    assert codes(load('pay,x\n"€89,724",1\n')) == ["ambiguous-number"]


@pytest.mark.parametrize("cell", ["23MAY62", "23may1962", "23MAY1962:00:00:00"])
def test_dates_as_sas_and_stata_export_them(cell):
    text = f"born,n\n{cell},1\n{cell.replace('23', '02')},2\n"
    assert [str(day) for day in load(text).frame["born"]] == ["1962-05-23", "1962-05-02"]
    assert load(text, edition=1).frame["born"][0] == cell


@pytest.mark.parametrize(("sign", "is_doubted"), [("R$ ", True), ("€", True), ("$", False)])
def test_a_point_before_three_digits_of_euros_or_reais_is_doubted(sign, is_doubted):
    table = load(f"pay,n\n{sign}3.195,1\n{sign}12.500,2\n")
    assert codes(table) == ["ambiguous-number"] * is_doubted
