"""Merged cells, times, errors and odd dates, in each kind of workbook."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import pandas as pd
import pytest
import xlsxwriter

from sapwood import InputError
from sapwood.reading.formats.registry import open_table
from sapwood.reading.options import ReadOptions
from tests.reading.saved import as_file, codes, load, ods, workbook, written, xls, xlsx, zipped

each_kind = pytest.mark.parametrize("save", [xlsx, xls, ods])
_ = None


def cells(content, **options):
    """The first column, as the format hands it over."""
    with open_table(as_file(content), ReadOptions(**options), keep_text=True) as table:
        return next(table.blocks).cells[:, 0].to_list()


def column(*values):
    return [["x", "y"], *([value, "a"] for value in values)]


@each_kind
def test_merged_cells_are_filled_down_and_across(save):
    rows = [
        [_, "Wards in May"],
        [_, "ward", "am", "pm", "n"],
        [_, "North", "ok", "bad", 1],
        [_, _, "shut", _, 2],
        [_, _, _, _, 3],
        [_, "South", "ok", _, 4],
        [_, _, "ok", "bad", 5],
    ]
    content = save(rows, [(0, 1, 0, 4), (2, 1, 4, 1), (3, 2, 4, 3)])
    table = load(content)
    assert table.frame.columns == ["ward", "am", "pm", "n"]
    assert table.frame.rows() == [
        ("North", "ok", "bad", 1),
        ("North", "shut", "shut", 2),
        ("North", "shut", "shut", 3),
        ("South", "ok", None, 4),
        (None, "ok", "bad", 5),
    ]
    assert not table.notices
    assert load(content, edition=1).frame["ward"].null_count() == 3


@each_kind
def test_merges_for_layout_add_no_rows_or_columns(save):
    rows = [
        ["name", _, "n", "m"],
        ["a", _, 1, 4],
        [_],
        ["b", _, 2, 5],
        ["c", _, 3, 7],
        ["Source: us"],
    ]
    wide = [(row, 0, row, 1) for row in (0, 3, 4)]
    table = load(save(rows, [*wide, (1, 0, 2, 1), (1, 2, 2, 2), (1, 3, 2, 3), (5, 0, 5, 3)]))
    assert table.frame.rows() == [("a", 1, 4), ("b", 2, 5), ("c", 3, 7)]
    assert codes(table) == ["footnote"]


def test_a_merged_label_still_marks_a_totals_row():
    rows = [["a", "b", "n"], ["p", "q", 1], ["r", "s", 2], ["t", "u", 6], ["Average", _, 3]]
    table = load(xlsx(rows, [(4, 0, 4, 1)]))
    assert (table.frame.height, codes(table)) == (3, ["totals-row"])


@each_kind
@pytest.mark.parametrize("parts", [("low", "high"), (2019, 2020)])
def test_a_merged_header_of_two_rows_names_each_column(save, parts):
    rows = [["Trial"], ["arm", "before", _, "after"], [_, *parts, *parts]]
    rows += [["a", 1, 2, 3, 4], ["b", 5, 6, 7, 8]]
    table = load(save(rows, [(0, 0, 0, 4), (1, 0, 2, 0), (1, 1, 1, 2), (1, 3, 1, 4)]))
    names = [f"{group} {part}" for group in ("before", "after") for part in parts]
    assert table.frame.columns == ["arm", *names]
    assert table.frame.rows() == [("a", 1, 2, 3, 4), ("b", 5, 6, 7, 8)]


def test_data_under_a_merged_name_is_no_second_header():
    rows = [["arm", "size", _], ["a", 1, 2], ["b", 3, 4], ["a", 5, 7]]
    assert load(xlsx(rows, [(0, 1, 0, 2)])).frame.height == 3


@each_kind
def test_times_and_durations_are_clocks(save):
    assert cells(save(column(time(8, 30), time(0, 0)))) == ["08:30:00", "00:00:00"]
    lengths = [timedelta(hours=hours) for hours in (34, 0.5, 24, -6)]
    assert cells(save(column(*lengths))) == ["34:00:00", "00:30:00", "24:00:00", "-06:00:00"]


@pytest.mark.parametrize("date_1904", [False, True])
def test_both_date_systems_give_the_same_cells(date_1904):
    def read(*values, **options):
        return cells(xlsx(column(*values), date_1904=date_1904, **options))

    days = date(2024, 2, 29), datetime(2024, 1, 2, 3, 4, 5), date(1850, 6, 1)
    assert read(*days) == ["2024-02-29", "2024-01-02 03:04:05", "1850-06-01"]
    # These are formatted as times of day, so they pass midnight unseen.
    assert read(8.5 / 24, 34 / 24, 1.0, -0.25, formats={float: "hh:mm"}) == [
        *("08:30:00", "34:00:00", "24:00:00", "-06:00:00")
    ]


def test_the_first_edition_keeps_its_reading_of_durations():
    content = xlsx(column(timedelta(hours=34), timedelta(hours=2), time(8, 30)))
    assert cells(content, edition=1) == ["1900-01-01 10:00:00", "02:00:00", "08:30:00"]


@pytest.mark.parametrize("word", ["#SPILL!", "#CALC!", "#BLOCKED!", "#NEW!"])
def test_any_error_cell_is_a_gap_with_a_warning(word):
    book = zipfile.ZipFile(
        io.BytesIO(workbook(data=[[], [_, "a", "b"], [_, 1, 2], [_, 3, "#DIV/0!"]]))
    )
    parts = {name: book.read(name).replace(b"#DIV/0!", word.encode()) for name in book.namelist()}
    table = load(zipped(parts))
    assert table.frame.rows() == [(1, 2), (3, None)]
    assert codes(table) == ["error-cells"]
    assert f"'{word}' on row 4, column C" in table.notices[0].message


def test_a_stray_cell_in_the_far_corner_is_named():
    def write(file):
        with xlsxwriter.Workbook(file) as book:
            (sheet := book.add_worksheet()).write("A1", "a")
            sheet.write("XFD1048576", "b")

    with pytest.raises(InputError, match="stray cell"):
        load(written(write))


def test_an_ods_merge_that_spans_no_columns_is_filled_down():
    content = ods([["ward", "n"], ["North", 1], [_, 2], ["South", 3]], [(1, 0, 2, -1)])
    assert load(content).frame["ward"].to_list() == ["North", "North", "South"]


@pytest.mark.parametrize("index", [["ward"], ["ward", "sex"]])
@pytest.mark.parametrize("method", ["to_excel", "to_csv"])
def test_the_row_that_names_the_index_of_pandas_is_no_data(method, index):
    keys = pd.DataFrame({"ward": [*"NNNNSSSS"], "sex": [*"ffmmffmm"]})
    names = pd.MultiIndex.from_product([["before", "after"], ["low", "high"]])
    rows = [[n, n + 1, n + 2, n + 3] for n in range(8)]
    frame = pd.DataFrame(rows, keys.set_index(index).index, names)
    table = load(written(getattr(frame, method))).frame
    assert table.columns == [*index, "before low", "before high", "after low", "after high"]
    assert table["ward"].to_list() == [*"NNNNSSSS"]


@pytest.mark.parametrize(
    ("values", "is_doubted"),
    [
        ([date(1850, 3, 1), date(1870, 5, 2)], True),
        ([date(1850, 3, 1), date(1950, 5, 2), date(1960, 5, 2)], True),
        ([time(0), time(8, 30)], False),
        ([time(0), timedelta(hours=34)], False),
    ],
)
def test_early_dates_that_xls_loses_are_doubted(values, is_doubted):
    assert ("early-dates" in codes(load(xls(column(*values))))) == is_doubted


def test_an_xls_cell_beyond_the_last_column_is_damage():
    content = xls([["a", "b"], [1, 2.125]])
    cell = b"\x03\x02\x0e\x00\x01\x00"  # A number's record, in the second row. Its column follows.
    assert content.count(cell + b"\x01\x00") == 1
    with pytest.raises(InputError, match="beyond the 256 columns"):
        load(content.replace(cell + b"\x01\x00", cell + b"\x01\xe0"))
