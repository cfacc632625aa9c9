"""Zip archives, compression and JSON."""

import json

import polars as pl
import pytest

import sapwood
from sapwood.reading import size_limits
from sapwood.reading.formats import json_records
from tests.reading.saved import WRITERS, codes, load, zipped

TABLE = pl.DataFrame({"a": [1, 2, 4], "b": ["x", "y", "x"]})
CSV = WRITERS["csv"](TABLE)


@pytest.mark.parametrize("inner", ["csv", "csv.gz", "xlsx", "ods", "parquet", "jsonl", "zip"])
def test_a_zip_gives_its_one_table_in_any_format(inner, tmp_path):
    litter = ["d/", "__MACOSX/d/._t", "d/.DS_Store", "ReadMe.txt", "LICENSE", "t.names", "Index"]
    members = dict.fromkeys([*litter, "codebook.csv", "paper.pdf"], "")
    (path := tmp_path / "t").write_bytes(zipped(members | {"d/t": WRITERS[inner](TABLE)}))
    assert sapwood.read_table(path).equals(TABLE)
    assert load(path.read_bytes()).frame.equals(TABLE)


def test_the_only_file_of_a_zip_is_read_whatever_its_name():
    assert load(zipped({"readme.txt": CSV})).frame.equals(TABLE)


def locked(content):
    at = content.index(b"PK\x01\x02") + 8
    return content[:at] + b"\x01" + content[at + 1 :]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            zipped({"train.csv": CSV, "test.txt": CSV, "README": ""}),
            "2 files.*'train.csv', 'test.txt'",
        ),
        (zipped({"pay.csv": CSV, "job_description.csv": CSV}), "2 files"),
        (zipped({}), "holds no files"),
        (zipped({"a.csv": CSV})[:-9], "cut short"),
        (locked(zipped({"a.csv": CSV})), "password"),
        (WRITERS["csv.xz"](TABLE)[:-20], "cut short"),
        (WRITERS["csv.bz2"](TABLE)[:-20], "cut short"),
        ('{"a": 1}\n\n{"a": 2', "line 3, column 8"),
        ('{"a": 1}\n[2]', "Line 2 .* not an object"),
        ("[[1, 2], [3, 4]]", "Item 1 .* not an object"),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', 'orient="records"'),
        ('{"n": 2, "data": [{"a": 1}, {"a": 2}]}', 'orient="records"'),
        ('{\n "a": [1, 2]\n}', 'orient="records"'),
        ('{"a.b": 1, "a": {"b": 2}}', "both give the column 'a.b'"),
        ("[{}]", "no keys"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_container_without_one_table_says_why(content, message):
    with pytest.raises(sapwood.InputError, match=message):
        load(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_array", [False, True])
def test_json_keys_may_differ_by_row(encoding, as_array, monkeypatch):
    monkeypatch.setattr(json_records, "_BLOCK_ROWS", 2)
    rows = [
        {"dose": 1.234, "ok": True, "home": {"town": "Köln"}},
        {"ok": None, "dose": float("nan"), "home": None},
        {"dose": 2, "ok": False, "late": "007"},
    ]
    text = json.dumps(rows, indent=1) if as_array else "\r\n".join(map(json.dumps, rows))
    table = load(text.encode(encoding), decimal=",")
    assert table.frame.to_dict(as_series=False) == {
        "dose": [1.234, None, 2],
        "ok": [True, None, False],
        "home.town": ["Köln", None, None],
        "late": [None, None, "007"],
    }
    assert not codes(table)


@pytest.mark.parametrize("form", ["zip", "xlsx", "xls", "ods", "arrow", "arrows", "jsonl", "json"])
def test_the_limits_hold_in_each_format(form, monkeypatch):
    content = WRITERS[form](TABLE)
    for limit, size, message in ("MAX_COLUMNS", 2, "more columns"), ("MAX_ROWS", 3, "more rows"):
        monkeypatch.setattr(size_limits, limit, size - 1)
        with pytest.raises(sapwood.InputError, match=message):
            load(content)
        monkeypatch.setattr(size_limits, limit, size)
        assert load(content).frame.equals(TABLE)
