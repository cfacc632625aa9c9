"""Awkward and damaged files of every format, each made from a seed."""

import bz2
import gzip
import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl

from tests.reading.saved import WRITERS, zipped

NAMES = [
    *("a", "b", "c", "d", "A", "", " ", "id", "date", "birth date", "x y", "1", "1.5", "NA", "*"),
    *("^a.*$", "column_1", "编号", "Total", "a\nb", 'a"b', "a,b", "__index_level_0__", "é" * 300),
]
# The cells of a column come mostly from one family, so that every type gets to be inferred.
FAMILIES = [
    ["0", "1", "2", "-1", "17", "-999", "9999", "007", "+3", "１２", "9223372036854775808"],
    ["1.1", "1.10", "1.234", "0.5", ".5", "5.", "1e9", "1e999", "-0.0", "inf", "1,234.5", "4e-324"],
    ["1,5", "1,234", "1.234,5", "1 234,5", "1'234", "12,34,567", "(1,5)", "1,5-", "−2,5"],
    ["$89,724", "$5", "€2", "-$1.50", "12%", "1.5 kg", "3 m²", "<5", "5+", "¥1,000", "US$ 4"],
    [
        "2024-01-31",
        "2024-02-30",
        "0000-01-01",
        "9999-12-31",
        "2024-1-2",
        "2024年1月2日",
        "20240131",
    ],
    ["01/02/2024", "13/02/2024", "02/13/24", "23-May-62", "29-Feb-00", "1.2.03", "Jan 2024"],
    ["2024-01-31T10:00:00", "2024-01-31 10:00+05:30", "9999-12-31 23:59:60Z", "1/2/24 1:00 PM"],
    ["08:30", "8:30:15 PM", "34:00:00", "25:61", "-1:00", "00:00:00.5", "9" * 20 + ":00", "1:2"],
    ["true", "FALSE", "yes", "No", "T", "y"],
    ["low", "Low", "high", "'clear'", "'a,b'", "O'Neil", '"q"', "two words", "中", "=1+1", "x^"],
]
STRAYS = [
    *("", "", "", " ", "NA", "?", "null", "-", ".", "nan", "#N/A", "#SPILL!", "Total", "Response"),
    *(
        "\0",
        "\ufeff",
        "\u202e",
        "\n",
        "\r",
        "\t",
        '"',
        "'",
        "\\",
        "%",
        "{",
        "}",
        "@data",
        "a" * 999,
    ),
]
LINES = [
    *("", " ", "A title", "# note", "% note", "sep=;", "Total,1,2", ",,,", "kg,cm,,", "|1x3", '"'),
    *("@relation r", "@attribute a {x,y}", "@attribute b date", "{0 1, 9 x}", '{"a": [1]}', "[{"),
]
STORED = [
    (pl.Int64, [0, 1, 2, -999, 2**63 - 1, -(2**63)]),
    (pl.UInt64, [0, 1, 2**64 - 1]),
    (pl.Int8, [0, 1, 2, -128]),
    (pl.Float64, [0.0, 1.5, -2.25, 1e308, -1e308, 5e-324, float("nan"), float("inf")]),
    (pl.Float32, [0.1, 1.0, 3e38]),
    (pl.Decimal(38, 3), [Decimal("1.234"), Decimal("0.1"), Decimal(10**34)]),
    (pl.Boolean, [True, False]),
    (pl.Date, [date(2024, 1, 31), date(1899, 12, 30), date.min, date.max]),
    (pl.Datetime("us"), [datetime(2024, 1, 31, 10), datetime.min, datetime.max]),
    (pl.Datetime("ns", "Asia/Kolkata"), [datetime(2024, 1, 31, 10), datetime(1700, 1, 1)]),
    (pl.Time, [time(0), time(8, 30), time.max]),
    (pl.Duration("ms"), [timedelta(hours=34), timedelta(days=-1), timedelta(days=10**8)]),
    (pl.Categorical, ["1", "2", "NA", "b"]),
    (pl.Enum(["low", "NA", "high", ""]), ["low", "NA", "high", ""]),
    (pl.Binary, [b"a", b"\xff"]),
    (pl.List(pl.Int64), [[], [1, 2]]),
    (pl.Struct({"a": pl.Int64}), [{"a": 1}]),
    (pl.Null, [None]),
]
OPTIONS = {
    "encoding": ["cp1252", "gbk", "utf-16-le", "idna"],
    "sheet": ["1", "2", "Sheet1"],
    "separator": [",", ";", "tab", " ", "'", "whitespace"],
    "header": [0, 1, 2, 99],
    "categorical": [["a"], ["b", "c"]],
    "numeric": [["a"], ["d"]],
    "ordered": [{"b": []}, {"c": ["low", "high"]}],
    "missing": [["1"], ["-999", "a=low"]],
    "not_missing": [["NA"], ["a=?"]],
    "header_rows": [1, 2, 3],
    "century": [["1900"], ["a=1950"]],
    "date_order": ["dmy", "mdy", "ymd"],
    "decimal": [".", ","],
    "drop": [["a"]],
    "sample": [1, 5],
}


def random_case(rng):
    """A kind of file, its content, and the options to read it with."""
    options = {name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < 0.03}
    kind = "typed text" if rng.random() < 0.3 else rng.choice(sorted(WRITERS))
    content = typed_text(rng) if kind == "typed text" else saved_table(rng, WRITERS[kind])
    if rng.random() < (0.2 if kind == "typed text" else 0.5):
        content = damaged_member(rng, content) if content[:2] == b"PK" else damaged(rng, content)
    if rng.random() < 0.05:
        content = rng.choice([gzip.compress, bz2.compress, lambda c: zipped({"t": c})])(content)
    return kind, damaged(rng, content) if rng.random() < 0.05 else content, options


def random_shape(rng):
    names = list("abcdefg"[: rng.randint(1, 7)])
    names = [rng.choice(NAMES) if rng.random() < 0.1 else name for name in names]
    return names, rng.choice([0, 1, 2, 3, 5, 5, 12, 12, 30, 30, 1_200 if rng.random() < 0.1 else 8])


def text_cells(rng, n_rows):
    family, mess = rng.choice(FAMILIES), rng.choice([0, 0, 0.05, 0.3])
    usual = rng.sample(family, rng.randint(1, 4))
    if rng.random() < 0.3:
        usual = [re.sub(r"\d", lambda _: rng.choice("0129"), usual[0]) for _ in range(25)]
    others = STRAYS + rng.choice(FAMILIES)
    return [rng.choice(others if rng.random() < mess else usual) for _ in range(n_rows)]


def typed_text(rng):
    """Text as people and programs lay it out, with nothing escaped."""
    names, n_rows = random_shape(rng)
    rows = [names] * rng.choice([0, 1, 1, 1, 1, 2])
    rows += zip(*(text_cells(rng, n_rows) for _ in names), strict=True)
    separator = rng.choice([",", ",", ";", "\t", "|", ", ", " ", "   ", "\t\t"])
    cell = rng.choice(["{}", "{}", "{}", '"{}"', "'{}'", "{:>12}"])
    lines = [separator.join(map(cell.format, row)) for row in rows]
    for _ in range(rng.choice([0, 0, 1, 3])):
        extra = rng.choice([*LINES, *lines[:1] * 5])
        lines.insert(rng.choice([0, 1, len(lines), rng.randint(0, len(lines))]), extra)
    text = rng.choice(["\n", "\n", "\r\n", "\r"]).join(lines) + rng.choice(["\n", "\n", "", "\x1a"])
    return text.encode(rng.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16", "gbk"]), "replace")


def saved_table(rng, write):
    """Tables are drawn until the format can hold one."""
    while True:
        names, n_rows = random_shape(rng)
        columns = {}
        for name in names:
            dtype, values = rng.choice(STORED)
            values = [None, *rng.sample(values, rng.randint(1, len(values))) * 3]
            stored = pl.Series(rng.choices(values, k=n_rows), dtype=dtype)
            text = pl.Series(text_cells(rng, n_rows), dtype=pl.String)
            columns[name] = rng.choice([stored, text])
        try:
            return write(pl.DataFrame(columns))
        except (Exception, pl.exceptions.PanicException):
            continue


def damaged(rng, content):
    """A few changes of the kinds that a bad disk, a cut download or an editor makes."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, size = rng.randint(0, len(content)), rng.choice([1, 1, 2, 4, 8, 64])
        digits = [found.span() for found in re.finditer(rb"\d+", content[:20_000])]
        match rng.randrange(8):
            case 0:
                del content[at:]
            case 1:
                del content[at : at + size]
            case 2:
                content[at:at] = content[rng.randint(0, at) :][:size]
            case 3:
                content[at:at] = rng.choice(STRAYS + LINES).encode()
            case 4 if digits:
                content[slice(*rng.choice(digits))] = rng.choice([b"0", b"-1", b"99999", b"9" * 20])
            case 5:
                content[at : at + size] = rng.choice([b"\0", b"\xff", b"\x7f"]) * size
            case _:
                content[at : at + size] = rng.randbytes(size)
    return bytes(content)


def damaged_member(rng, content):
    """Damage inside a sound archive, since a checksum would stop any other at the door."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheets = [name for name in members if "sheet" in name or "content" in name]
    name = rng.choice([*members, *sheets * 5])
    if rng.random() < 0.1:
        del members[name]
    else:
        members[name] = damaged(rng, members[name])
    return zipped(members)
