"""Formats, encodings and layouts: each gives the clean file's table, or names the cause."""

import gzip
import io
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sapwood
from sapwood.base.notices import InputError, SapwoodWarning
from sapwood.reading.formats import source
from tests import shared
from tests.reading.saved import as_file, codes, load, workbook

CLEAN = "size,count,town,won\n1.5,3,Köln,yes\n2.25,,Oslo,no\n-4.5,12,Köln,no\n8.5,7,None,yes\n"
TABLE = pl.DataFrame(
    {
        "size": [1.5, 2.25, -4.5, 8.5],
        "count": [3, None, 12, 7],
        "town": ["Köln", "Oslo", "Köln", "None"],
        "won": ["yes", "no", "no", "yes"],
    }
)
ROWS = [TABLE.columns, *TABLE.rows()]
HEADER, BODY = CLEAN.split("\n", 1)


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Results of 2024\n\n" + CLEAN,
    "title with commas": "Results, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("no\n", "no\n,,,\n \n\n"),
    "empty columns": CLEAN.replace(",", ",,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER + ",\n" + BODY,
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "space before a quote": CLEAN.replace(",Oslo", ', "Oslo"'),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "full-width digits": CLEAN.replace("12", "１２").replace("2.25", "２．２５"),
    **{f"gap {gap}": CLEAN.replace(",,", f",{gap},") for gap in ("NA", "N/A", "?", "null", "nan")},
    "xlsx": workbook(data=ROWS),
    "xlsx with a title": workbook(data=[["Results"], [], *([None, *row] for row in ROWS)]),
    "xlsx after notes": workbook(notes=[["Read"], ["me"]], data=ROWS),
    "parquet": parquet(TABLE),
}


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_clean_table_without_remark(form):
    table = load(SAME[form])
    assert_frame_equal(table.frame, TABLE)
    assert not table.notices


@pytest.mark.parametrize("form", ["utf-16", "crlf", "gzip", "title", "empty rows", "spaces"])
def test_blocks_may_end_anywhere(form, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 3)
    assert_frame_equal(load(SAME[form]).frame, TABLE)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("block", [1, 5, 64, 1 << 20])
@pytest.mark.parametrize(("start", "column"), [(b"", 1), ("é,".encode(), 3)])
def test_a_bad_byte_is_placed_wherever_blocks_end(line_end, block, start, column, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    with pytest.raises(InputError, match=f"line 301, column {column} has the byte 0xff"):
        load((b"a,b" + line_end) * 300 + start + b"\xff" + line_end)


@pytest.mark.parametrize("form", ["clean", "gzip", "xlsx", "parquet"])
def test_paths_and_standard_input_are_read_by_content(form, tmp_path, monkeypatch):
    path = tmp_path / "表 [1]*.dat"
    path.write_bytes(as_file(SAME[form]).read())
    assert_frame_equal(sapwood.read_table(path), TABLE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(as_file(SAME[form])))
    assert_frame_equal(sapwood.read_table("-"), TABLE)


@pytest.mark.parametrize(
    ("content", "code", "place"),
    [
        (CLEAN + "Total,22,,\n", "totals-row", "Line 6"),
        (CLEAN + "Mean,7.3,,yes\n", "totals-row", "Line 6"),
        (CLEAN + "7.75,22,合计,\n", "totals-row", "Line 6"),
        (workbook(data=[*ROWS, [], ["Sum", 22]]), "totals-row", "Row 7"),
        (HEADER + "\nkg,-,,\n" + BODY, "units-row", "Line 2"),
        (CLEAN + "\nSource: our survey\n", "footnote", "line 7"),
        (CLEAN + "Source: our survey,,,\n", "footnote", "Line 6"),
        (CLEAN.replace("8.5", HEADER + "\n8.5"), "repeated-header", "Line 5"),
        ("Measures,,Labels,\n" + CLEAN, "rows-above-header", "line 1"),
        ("Exported,2024-01-01\nBy,Ann\n" + CLEAN, "rows-above-header", "line 3"),
        (TABLE.to_pandas().to_csv(), "unnamed-column", "first column"),
        (workbook(data=ROWS, more=ROWS), "several-sheets", "`sheet`"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_is_not_data_is_left_out_with_a_notice(content, code, place):
    table = load(content)
    assert_frame_equal(table.frame, TABLE)
    assert codes(table) == [code]
    assert place in table.notices[0].message


def test_rows_that_only_resemble_totals_or_units_stay():
    assert load("knee,age\ntotal,60\npartial,70\nnone,55\ntotal,64\n").frame.height == 4
    assert load("age,ill\nunknown,yes\n60,no\n70,yes\n64,no\n").frame.height == 4
    table = load("a,b\n1,10\n2,20\n4,30\n7,60\n")
    assert (table.frame.height, codes(table)) == (4, ["totals-row"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (workbook(data=[]), "empty"),
        (parquet(TABLE.clear()), "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 cell.*column 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cell.*column 3"),
        ('a,b,c\n"x,\ny",2,3\n4,5\n', "line 4 has 2 cell"),
        ("a,b\n1,2\nnote\n3,4\n", "line 3 has 1 cell"),
        ("a\n1,5\n2,5\n3,5\n", "line 2 has 2 cell.*`separator`"),
        ("a\nx\ny, z\n", "line 3 has 2 cell"),
        ("a,b,a\n1,2,3\n", "line 1 .*columns 1 and 3 are both 'a'"),
        ('a,b\n1,2\n3,"x\n4,y\n', "quote opens on line 3"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "quote opens on line 2"),
        (CLEAN.encode("cp1252"), "line 2, column 8.*encoding='gbk'.*encoding='cp1252'"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "encoding='utf-16-le'"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (workbook(data=ROWS)[:900], "workbook"),
        (parquet(TABLE)[:-20], "Parquet"),
        (parquet(pl.DataFrame({"a": [[1]]})), "'a' holds List.*`drop`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"encoding": "hex"}, "no encoding 'hex'"),
        ({"sheet": "a"}, "not a workbook"),
        ({"header": 40}, "line 40"),
        ({"decimal": "x"}, "`decimal` must be"),
        ({"drop": ["twon"]}, "Did you mean .*'town'"),
        ({"numeric": ["size"], "categorical": ["SIZE"]}, "two types"),
    ],
)
def test_a_wrong_option_names_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN, **options)


def test_a_path_that_is_no_file_is_bad_input(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot open"):
            sapwood.read_table(path)


def test_the_options_that_messages_name_then_work():
    assert_frame_equal(load(CLEAN.encode("cp1252"), encoding="cp1252").frame, TABLE)
    assert load("a\n1,5\n2,5\n", separator=";").frame["a"].to_list() == [1.5, 2.5]
    assert codes(load("a b\nx y\n")) == ["one-column"]
    assert load("a b\n1  2\n", separator=" ").frame.rows() == [(1, 2)]
    assert codes(load(BODY)) == ["header-like-data"]
    assert load(BODY, header=0).frame.rows() == TABLE.rows()
    assert_frame_equal(load("a,a,b,b\n" + CLEAN, header=2).frame, TABLE)
    book = workbook(first=[["a", "b"], [1, 2]], Data=ROWS)
    for sheet in ("data", 2, "2"):
        assert_frame_equal(load(book, sheet=sheet).frame, TABLE)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        load(book, sheet="dta")


def test_chinese_is_the_same_from_xlsx_utf8_and_gbk():
    table = pl.DataFrame(
        {"年龄": [31, 45, 28], "城市": ["北京", "上海", None], "结果": ["良好", "违约", "良好"]}
    )
    text = table.write_csv()
    assert_frame_equal(load(text).frame, table)
    assert_frame_equal(load(text.encode("gbk"), encoding="gbk").frame, table)
    assert_frame_equal(load(workbook(表=[table.columns, *table.rows()])).frame, table)
    with pytest.raises(InputError, match="encoding='gbk'"):
        load(text.encode("gbk"))


def test_lines_count_titles_blanks_and_breaks_in_cells():
    assert load('a,b\n"x\ny",1\nz,2\n').lines.tolist() == [2, 4]
    assert load('Title\n\n"a\nc",b\n"x\ny",1\n\nz,2\n').lines.tolist() == [5, 8]
    assert load(workbook(data=[[], ["a", "b"], [1, 2], [], [3, 4]])).lines.tolist() == [3, 5]


def test_a_workbook_keeps_digits_dates_and_late_text():
    rows = [[1 / 3, 1e-12, date(2024, 1, 2), "007", 1.234, "2,5", 1]] * 1200
    table = load(workbook(data=[list("abcdefg"), *rows, [*rows[0][:-1], "many"]]))
    assert table.frame.row(0) == (1 / 3, 1e-12, date(2024, 1, 2), "007", 1.234, 2.5, 1)
    assert codes(table) == ["unreadable-cells"]
    assert "'many' on row 1202" in table.notices[0].message
    broken = load(workbook(data=[["a", "b"], [1, 2], [3, "#DIV/0!"]]))
    assert "'#DIV/0!' on row 3, column B" in broken.notices[0].message


def test_parquet_keeps_its_types():
    stored = pl.DataFrame(
        {
            "small": pl.Series([1, 2], dtype=pl.UInt8),
            "float": pl.Series([0.5, float("nan")], dtype=pl.Float32),
            "money": [Decimal("1.250"), Decimal("2.125")],
            "when": pl.Series([datetime(2024, 1, 1, 5, tzinfo=UTC), None]).dt.convert_time_zone(
                "Asia/Tokyo"
            ),
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "size": pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])),
        }
    )
    frame = load(parquet(stored)).frame
    assert frame.rows() == [
        (1, 0.5, 1.25, datetime(2024, 1, 1, 5), "1", "low"),
        (2, None, 2.125, None, "2", "high"),
    ]
    assert frame.schema["size"] == stored.schema["size"]


def test_names_match_in_any_case_and_dropped_columns_cannot_stop_a_run():
    table = load("Age,when\n1,01/02/2024\n2,03/04/2024\n", drop=["WHEN"])
    assert (table.find(" AGE"), table.frame.columns) == ("Age", ["Age"])
    assert load("a,b,a\n1,2,3\n", drop=["a"]).frame.columns == ["b"]
    with pytest.raises(InputError, match="left out"):
        table.find("when")
    with pytest.raises(InputError, match="could be 'ab', 'AB'"):
        load("ab,AB\n1,2\n").find("Ab")


def test_read_table_raises_notices_as_warnings():
    with pytest.warns(SapwoodWarning, match="totals-row"):
        frame = sapwood.read_table(as_file(CLEAN + "Total,22,,\n"), categorical="count")
    assert frame["count"].to_list() == ["3", None, "12", "7"]


@pytest.mark.parametrize("name", shared.TABLES)
def test_a_real_table_reads_as_polars_reads_it(name):
    path = shared.table_path(name)
    expected = pl.read_csv(path, infer_schema_length=None)
    table = load(path.read_bytes())
    assert_frame_equal(table.frame, expected, check_dtypes=False, check_exact=True)
    assert [t == pl.String for t in table.frame.dtypes] == [t == pl.String for t in expected.dtypes]
    assert not table.notices
