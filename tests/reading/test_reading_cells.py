"""How columns are typed, and what is said when a cell could be read in two ways."""

from dataclasses import astuple
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.base.notices import InputError
from sapwood.reading.formats import source
from sapwood.reading.options import parse_ordered
from tests.reading.saved import as_file, codes, load, one_column

DAYS = [date(2024, 1, 31), date(2024, 2, 3)]
MOMENTS = [datetime(2024, 1, 31, 13, 5), datetime(2024, 2, 3, 0, 30)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,000"], [1234.5, 1000.0]),
        (["1.234,5", "1.000"], [1234.5, 1000.0]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1\u202f234,5", "2"], [1234.5, 2.0]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567.0]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["12%", "7.5 %"], [12.0, 7.5]),
        (["$1,200.50", "-$3", "($4)", "$-5", "6"], [1200.5, -3.0, -4.0, -5.0, 6.0]),
        (["3,50 €", "4 €"], [3.5, 4.0]),
        (["￥１２", "￥−3"], [12, -3]),
        (["5-", "+6", "1E3"], [-5, 6, 1000]),
        (["1,5E-03", "2"], [0.0015, 2.0]),
        (["1.0", "2.0", "n/a"], [1, 2, None]),
        (["9007199254740993", " 1"], [9007199254740993, 1]),
        (["007", "12", "NA"], ["007", "12", None]),
        (["038", "250.10"], ["038", "250.10"]),
        (['=""007""', '=""12""'], ["007", "12"]),
        (["００７", "12"], ["007", "12"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["0", "0.5", "00.25"], [0.0, 0.5, 0.25]),
        (["None", "Na", "?", "null", "-"], ["None", "Na", None, None, "-"]),
        (["5A", "6A", "1st"], ["5A", "6A", "1st"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["2011-12", "2012-13"], ["2011-12", "2012-13"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-01-31", "2024-02-03"], DAYS),
        (["2024/1/31", "2024/2/3"], DAYS),
        (["31/01/2024", "03/02/2024"], DAYS),
        (["1/31/2024", "2/3/2024"], DAYS),
        (["31.01.2024", "3.2.2024"], DAYS),
        (["31-Jan-2024", "3rd February 2024"], DAYS),
        (["Jan 31, 2024", "Saturday, February 3, 2024"], DAYS),
        (["2024年1月31日", "2024年02月03日"], DAYS),
        (["2024-01", "2024-02"], [date(2024, 1, 1), date(2024, 2, 1)]),
        (["2024-01-31 13:05:00", "2024-02-03 00:30:00"], MOMENTS),
        (["1/31/2024 1:05 PM", "2/3/2024 12:30 AM"], MOMENTS),
        (["2024-01-31T21:05:00+08:00", "2024-02-03T00:30:00.000Z"], MOMENTS),
    ],
    ids=lambda value: str(value[0]),
)
def test_a_spelling_gives_its_value_without_remark(cells, values):
    table = load(one_column(cells))
    assert [repr(value) for value in table.frame["x"]] == [repr(value) for value in values]
    assert not table.notices


@pytest.mark.parametrize(
    ("cells", "values", "code", "words"),
    [
        (["1", "2", "few", "4"], [1, 2, None, 4], "unreadable-cells", "'few' on line 4"),
        (["1.5", "2.5", "3,5"], [1.5, 2.5, None], "unreadable-cells", "'3,5' on line 4"),
        (["1.5", "-inf"], [1.5, None], "infinite-value", "line 3"),
        (["$2", "∞"], [2, None], "infinite-value", "line 3"),
        (["Male", "F", "male"], ["Male", "F", "male"], "case-twins", "'male' on line 4"),
        (["0", "1", "3+"] * 4, ["0", "1", "3+"] * 4, "mixed-column", "numeric=['x']"),
        (["$1", "€2"], [1, 2], "mixed-units", "'€2' on line 3"),
        (["12%", "0.5"], [12, 0.5], "mixed-units", "'0.5' on line 3"),
        (["1.5 kg", "2.5 kg"], [1.5, 2.5], "unit-in-cells", "categorical=['x']"),
        (["1.234", "5"], [1.234, 5], "ambiguous-number", "decimal=','"),
        (["03.02.2024"], DAYS[1:], "ambiguous-date", "date_order='dmy'"),
        (["31/01/24", "03/02/24"], DAYS, "two-digit-year", "2024-01-31"),
        (["2024-01-31", "2024-02-03", "2024-02-30"], [*DAYS, None], "unreadable-cells", "line 4"),
        (["", "NA"], [None, None], "empty-column", "drop=['x']"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_column_is_never_silent(cells, values, code, words):
    table = load(one_column(cells))
    assert (table.frame["x"].to_list(), codes(table)) == (values, [code])
    assert words in table.notices[0].message
    assert "'x'" in table.notices[0].message


def test_day_and_month_that_could_swap_need_the_option():
    text = one_column(["01/01/2024", "03/02/2024"])
    with pytest.raises(InputError, match=r"'x' has '03/02/2024' on line 3.*date_order='dmy'"):
        load(text)
    assert load(text, date_order="dmy").frame["x"][1] == date(2024, 2, 3)
    assert load(text, date_order="mdy").frame["x"][1] == date(2024, 3, 2)
    assert load(one_column(["24/01/31"]), date_order="ymd").frame["x"][0] == DAYS[0]
    with pytest.raises(
        InputError, match=r"day first in .* line 2 and the month first in .* line 3"
    ):
        load(one_column(["31/01/2024", "01/31/2024"]))
    helped = load("a,b\n03/02/2024,31/01/2024\n")
    assert (helped.frame["a"][0], codes(helped)) == (DAYS[1], ["ambiguous-date"])


def test_year_first_does_not_settle_dates_whose_year_is_last():
    table = load("a,b,c\n24/02/03,03/02/2024,2024/02/03\n", date_order="ymd")
    assert table.frame.row(0) == (DAYS[1],) * 3
    assert codes(table) == ["two-digit-year", "ambiguous-date"]
    assert "'b' has '03/02/2024' on line 2" in table.notices[1].message
    assert not load(one_column(["31/01/2024", "03/02/2024"]), date_order="ymd").notices


def test_a_comma_that_could_be_either_needs_the_option_or_other_columns():
    text = one_column(["5", "1,234"])
    with pytest.raises(InputError, match=r"'x' has '1,234' on line 3.*decimal=','"):
        load(text)
    assert load(text, decimal=".").frame["x"][1] == 1234
    assert load(text, decimal=",").frame["x"][1] == 1.234
    assert load("a;b;c\n1,234;2,5;1.234\n").frame.row(0) == (1.234, 2.5, 1234)
    quoted = load(one_column(["1,234"], ","))
    assert (quoted.frame["x"][0], codes(quoted)) == (1234, ["ambiguous-number"])
    assert not load(one_column(["1.234"], ",")).notices


@pytest.mark.parametrize(
    ("usual", "late", "value", "notices"),
    [
        ("1", "1.5", 1.5, []),
        ("1", "007", "007", []),
        ("1.5", "NA", None, []),
        ("1.5", "inf", None, ["infinite-value"]),
        ("1.5", '"1,200.5"', 1200.5, []),
        ("1.5", "2.5 or so", None, ["unreadable-cells"]),
        ("1.5", " 2.5 ", 2.5, []),
    ],
)
def test_a_late_cell_counts_like_an_early_one(usual, late, value, notices, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100_000)
    row = f"{usual},a\n"
    table = load("x,y\n" + row * 49_999 + f"{late},b\n" + row * 20_000)
    assert (table.frame["x"][49_999], codes(table)) == (value, notices)
    assert float(table.frame["x"][30_000]) == float(usual)
    assert all("line 50001" in notice.message for notice in table.notices)


def test_options_override_the_types_and_the_types_are_stated():
    table = load(
        "zip,code,size,dose,age\n1.0,007,Low,-999,0\n2,08,high,gone,30\n1,9,low,2.5,40\n",
        categorical=["ZIP"],
        numeric=["code"],
        ordered=parse_ordered(["size=low, mid, high"]),
        missing=["-999.0", "gone", "Age=0"],
    )
    assert table.frame.rows() == [
        ("1", 7, "low", None, None),
        ("2", 8, "high", None, 30),
        ("1", 9, "low", 2.5, 40),
    ]
    assert table.frame.schema["size"] == pl.Enum(["low", "mid", "high"])
    assert not table.notices
    assert [astuple(kind)[:4] for kind in table.types] == [
        ("zip", "category", "2 level(s), as asked", 0),
        ("code", "number", "as asked", 0),
        ("size", "ordered", "low < mid < high, as asked", 0),
        ("dose", "number", "", 2),
        ("age", "number", "", 1),
    ]


@pytest.mark.parametrize("many", [list, np.array, pl.Series, dict.fromkeys, iter])
def test_options_take_any_collection_of_words(many):
    file = as_file("x,y,z\n1,-999,a\n2,5,b\n")
    table = sapwood.read_table(
        file, categorical=many(["x"]), missing=many([-999]), drop=many(["z"])
    )
    assert table.rows() == [("1", None), ("2", 5)]


def test_an_override_that_cannot_hold_is_refused():
    text = one_column(["low", "top"])
    with pytest.raises(InputError, match="'top' on line 3, which is not among"):
        load(text, ordered={"x": ["low", "high"]})
    with pytest.raises(InputError, match="lowest to highest"):
        load(text, ordered={"x": []})
    with pytest.raises(InputError, match="no numbers"):
        load(text, numeric=["x"])
    assert load(one_column([10, 9]), ordered={"x": []}).frame.schema["x"] == pl.Enum(["9", "10"])


def test_the_year_0_is_no_date():
    table = load("day,n\n" + "2024-01-31,1\n" * 30 + "0000-01-01,2\n")
    assert table.frame["day"][-2:].to_list() == [DAYS[0], None]
    assert codes(table) == ["unreadable-cells"]
