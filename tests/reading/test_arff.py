"""Weka's ARFF: its syntax, and the types that it declares."""

import gzip
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from sapwood import InputError
from sapwood.reading.formats import arff
from tests.reading.saved import codes, load


def file(*attributes, rows):
    header = "".join(f"@attribute {each}\n" for each in attributes)
    return f"% A comment\n\n@RELATION 'a table'\n{header}@Data\n{rows}\n"


def test_declared_types_outrank_the_look_of_the_cells():
    table = load(
        file(
            "doors {4, 2,1.10,1.1}",
            "size REAL % In metres.",
            "n integer [0, 9]",
            "zip string",
            "region{NA,'?',EU}",
            rows="4,1.234,007,1234,NA\n1.10,?,2,5678,'?'\n1.1,1e3,3,?,?",
        )
    )
    assert table.frame.rows() == [
        ("4", 1.234, 7, "1234", "NA"),
        ("1.10", None, 2, "5678", "?"),
        ("1.1", 1000.0, 3, None, None),
    ]
    assert table.types[0].order == ("4", "2", "1.10", "1.1")
    assert (table.default_target, table.lines.tolist(), codes(table)) == (
        "region",
        [10, 11, 12],
        [],
    )


@pytest.mark.parametrize(
    ("row", "text"),
    [
        (r"'it\'s, 5% {off}',1", "it's, 5% {off}"),
        (r'"a \"b\" \\ \u00e9\tc" , 1 % why', 'a "b" \\ é\tc'),
        ("plain\t1", "plain"),
        ("two words, 1,", "two words"),
        ("O'Neil,1", "O'Neil"),
        ("x,1,{1}", "x"),
    ],
)
def test_quotes_escapes_and_comments(row, text):
    table = load(file("'the name' string", '"n" numeric', rows=row))
    assert table.frame.to_dicts() == [{"the name": text, "n": 1}]


def test_a_sparse_row_leaves_out_zeros_and_first_levels():
    rows = "{0 2.5, 2 'b c'}\n{}\n{1 ?}\n7,8,z"
    table = load(file("a numeric", "b numeric", "c {z,'b c'}", rows=rows))
    assert table.frame.rows() == [(2.5, 0, "b c"), (0, 0, "z"), (0, None, "z"), (7, 8, "z")]


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        ("", "2024-02-03T04:05:06", datetime(2024, 2, 3, 4, 5, 6)),
        ('"dd/MM/yyyy"', "03/02/2024", date(2024, 2, 3)),
        ("MM/dd/yyyy", "03/02/2024", date(2024, 3, 2)),
        ("yyyy-MM", "2024-02", date(2024, 2, 1)),
        ("'d MMM yyyy HH:mm Z'", "'3 Feb 2024 10:00 +0200'", datetime(2024, 2, 3, 8)),
        ("HH:mm", "01:30", 5400),
    ],
)
def test_dates_follow_their_declared_format(declared, cell, value):
    assert load(file(f"d date {declared}", rows=f"{cell}\n?")).frame["d"].to_list() == [value, None]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: ("% A long story.\n" * 20_000 + text).encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("utf-8-sig"),
    ],
)
def test_it_is_recognised_however_it_is_saved(saved):
    assert load(saved(file("a {é,b}", rows="é"))).frame.rows() == [("é",)]


def test_a_csv_whose_first_name_starts_with_a_percent_sign_is_not_arff():
    assert load("%fat,@relation x\n1,2\n").frame.columns == ["%fat", "@relation x"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (file("a {x,y}", rows="x\nz"), "Line 7 has 'z' for 'a', which is not among 'x', 'y'"),
        (file("a numeric", rows="few"), "'few' for 'a', which is not a number"),
        (file("a date", rows="today"), "not a date"),
        (file("a date 'yyyy G'", rows="1"), "'G', which is not read"),
        (file("a numeric", "b numeric", rows="1"), "Line 7 has 1 value"),
        (file("a string", rows="'open"), "never closed"),
        (file("a numeric", rows="1,{2.5}"), "instance weight 2.5"),
        (file("a numeric", rows="{0 1}, {3}"), "instance weight 3"),
        (file("a numeric", rows="{1 1}"), "index from 0 to 0"),
        (file("bag relational", rows=""), "is relational"),
        (file("my name numeric", rows="1"), "name with spaces in quotes"),
        (file("a real", "a real", rows="1,1"), "declares 'a' again"),
        (file("a numeric", rows=""), "no rows"),
        ("@relation r\n@attribute a numeric\n", "no @data"),
    ],
)
def test_what_cannot_be_read_is_named(text, words):
    with pytest.raises(InputError, match=words):
        load(text)


@pytest.mark.parametrize("seed", range(5))
def test_any_text_comes_back_from_dense_and_sparse_rows(seed, monkeypatch):
    monkeypatch.setattr(arff, "BLOCK_CELLS", 14)
    rng = np.random.default_rng(seed)
    texts = ["a" + "".join(rng.choice(list("b ,'\"%{}\\?é"), 5)) + "z" for _ in range(30)]
    numbers = rng.integers(0, 3, 30).tolist()
    quoted = ["'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'" for text in texts]
    rows = [
        f"{text},{n}" if rng.random() < 0.5 else f"{{0 {text}{f',1 {n}' * bool(n)}}}"
        for text, n in zip(quoted, numbers, strict=True)
    ]
    table = load(file(f"t {{{','.join(quoted)}}}", "n numeric", rows="\n".join(rows)))
    assert table.frame.equals(pl.DataFrame({"t": texts, "n": numbers}))


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file_is_read_or_refused(seed):
    rng = np.random.default_rng(seed)
    rows = "x,1,'a b',2024-01-01\n{1 2,2 c}\n?,?,?,?,{1}"
    text = file("a {x,'y z'}", "b real", "c string", "d date yyyy-MM-dd", rows=rows)
    for _ in range(100):
        marks = list(text)
        for at in rng.integers(25, len(marks), 2):
            marks[at] = rng.choice(["", *"{}',%?\\ \n@y\""])
        try:
            assert load("".join(marks)).frame.height
        except InputError:
            continue


def test_a_name_like_a_pattern_is_checked_and_stays_the_target():
    header = "@relation r\n@attribute x real\n@attribute ^a.*$ {p,q}\n@data\n1,p\n"
    assert load(header).default_target == "^a.*$_"
    with pytest.raises(InputError, match="Line 6 has 'r'"):
        load(header + "2,r\n")
