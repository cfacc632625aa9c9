"""Whatever is typed into the form, it gives the answer of `sapwood predict` or none at all."""

import io
import math
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
import pyreadstat
import pytest

from sapwood.cli.errors import run
from sapwood.data.encode import encode_as
from sapwood.reading.batches import read_batches
from sapwood.tree.file import load_model
from sapwood.tree.numbering import segment_numbers
from sapwood.tree.route import route
from tests.browser import browser  # noqa: F401
from tests.cli.running import QUICK
from tests.firefox import german_firefox

N_ROWS, LONG = 2_400, 2**60
NUMBERS = [
    *("1,5", "1.5", "1,234", "1.234", "-2,250", "0,125", "0.125", "1.234,5", "1,234.5", "1 234"),
    *("1'234", "12,34,567", "5,", "5.", ",5", ".5", "+3", "007", "-0", "1e1", "1,5E1", "1.5e-1"),
    *("1e", "1e999", "inf", "Infinity", "0x10", "1_0", "-", ".", "--1", "5-", "(4)", "−2", "１２"),
    *("€5", "5 €", "$5", "12%", "2,5 kg", " 4 ", "\u00a04", "4\u200b", "9007199254740993", "true"),
    *("NA", "n/a", "?", "nan", "-999", "-999.0", "-999,0", "-9.99e2", "-9,9", "unknown", "few"),
]
MOMENTS = [
    *("2024-03-10", "2024-03-10 12:00", "2024-03-10T12:00", "2024-03-10T12:00:30", "2024-03-1"),
    *("2024-03-10 12:", "2024-03-10 12", "2024-03-10T", "2024-03", "2024-02-30", "2024-13-01"),
    *("2024-03-10 24:00", "2024-03-10 12:60", "2024-03-10 23:59:60", "2024-03-10 12:00 pm", "NA"),
    *("2024-03-10T12:00Z", "2024-03-10 12:00 UTC", "2024-03-10T01:00:00+05:30", "0000-01-01"),
    *("2024-03-10 23:00 -08:00", "2024-03-10 12:00+02", "2024-03-10 12:00+25:00", "9999-12-31"),
    *("2024-03-31 02:30", "2024-03-10 12:00:00.5", "2024-03-10 12:00:00.000001", "1900-01-01"),
    *("10.03.2024", "03/10/2024", "10 Mar 2024", "20240310", "45361", "1969-12-31 23:59:59.25"),
]
ODD = {
    **dict.fromkeys(("dose", "count"), NUMBERS),
    **dict.fromkeys(("day", "seen"), MOMENTS),
    "code": [
        f"{LONG + 1}",
        f"+{LONG}",
        f"{LONG}.5",
        f"{2**63}",
        f"{-(2**63)}",
        "1e18",
        "7",
        "-999",
    ],
    "shop": [
        *("shop 003", "Shop 003 ", " SHOP 004", "Shop\u00a0003", "Ｓhop 003", "Shop 3", "Shop 00"),
        *("Shop 001", "SHOP 001", "shop 001", '="Shop 003"', "NA", "Na", "nA", "unknown", "Oslo"),
    ],
}
# Types each row, and reads the answer and the cell that the form made of each field.
TRY_ROWS = """(rows) => rows.map((row) => {
  const [trial, cells] = [document.querySelector(".trial"), {}];
  for (const field of trial.querySelectorAll("[data-feature]")) {
    const name = field.parentNode.querySelector("span span").textContent;
    field.value = row[name] ?? "";
    cells[name] = readField(field).cell?.toString() ?? null;
  }
  trial.querySelector("form").dispatchEvent(new Event("input"));
  return { cells, shown: trial.querySelector(".outcome").innerText, leaf: trial.dataset.leaf };
})"""


class Run(NamedTuple):
    folder: object
    separator: str
    cells: pl.DataFrame  # The training table, as it was written.

    def write(self, rows):
        path = self.folder.parent / "new.csv"
        schema = dict.fromkeys(ODD, pl.String)
        pl.DataFrame(rows, schema).write_csv(path, separator=self.separator)
        return str(path)


def sapwood(*arguments):
    with redirect_stdout(io.StringIO()):
        assert run([*map(str, arguments)]) == 0


@pytest.fixture(scope="module", params=[(",", "."), (";", ",")], ids=["point", "comma"])
def fitted(request, tmp_path_factory):
    """A run on a table that has each kind of typed field, all of which the target depends on."""
    (separator, mark), rng = request.param, np.random.default_rng(0)
    draws = {name: rng.integers(360, size=N_ROWS).tolist() for name in ODD}
    shops = ["SHOP 001", "Na", *(f"Shop {n:03}" for n in range(1, 359))]
    start, unit = datetime(2024, 1, 1), " €" * (mark == ",")
    spellings = {
        "dose": lambda n: f"{n / 50:.2f}{unit}".replace(".", mark),
        "count": lambda n: str(n * 7) if n % 50 else "-999",
        "day": lambda n: f"{start + timedelta(days=n // 2):%Y-%m-%d}",
        "seen": lambda n: f"{start + timedelta(minutes=617 * n):%Y-%m-%dT%H:%M}+01:00",
        "code": lambda n: str(LONG + n - 180),
        "shop": lambda n: shops[n],
    }
    cells = pl.DataFrame({name: list(map(spellings[name], draws[name])) for name in ODD})
    y = sum((np.array(draws[name]) > 140) * 1.2**place for place, name in enumerate(ODD))
    table = tmp_path_factory.mktemp("form") / "rows.csv"
    cells.with_columns(y=(100 * y).round().astype(int)).write_csv(table, separator=separator)
    gaps = [f"--missing={word}" for word in ("-999", "unknown", "dose=-9,9", "day=1900-01-01")]
    size = ("--max-leaves", 40, "--task", "regression", "--test", 0)
    sapwood("fit", table, "--target", "y", *gaps, *size, *QUICK, "--out", table.parent / "run")
    return Run(table.parent / "run", separator, cells)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """A German browser, an hour from UTC. `test_pages.py` tries the form in an English one."""
    if request.param == "firefox":
        with german_firefox(tmp_path_factory.mktemp("profile")) as firefox:
            yield firefox
    else:
        german = {"locale": "de-DE", "timezone_id": "Europe/Berlin"}
        with request.getfixturevalue("browser").new_page(offline=True, **german) as page:
            yield page


@pytest.fixture
def form(tab, fitted):
    tab.goto((fitted.folder / "report.html").as_uri())
    return tab


def plain_rows(fitted, n_rows, seed):
    """Training rows with a few blanks, and without what the form refuses: units and gap words."""
    rng = np.random.default_rng(seed)
    return [
        {name: "" if rng.random() < 0.1 or text == "-999" else text.removesuffix(" €")
         for name, text in row.items()}
        for row in fitted.cells.sample(n_rows, seed=seed).iter_rows(named=True)
    ]  # fmt: skip


def assert_agrees_with_predict(fitted, rows, outcomes):
    """The rows are read as one file. Each field must hold the very cell that `predict` reads."""
    model, path = load_model(fitted.folder / "model.json"), fitted.write(rows)
    tree = model.tree
    (batch,) = read_batches(path, tree.schema, model.notes["read"])
    values = encode_as(batch.frame, tree.schema)[0]
    assert not batch.notices
    for row, outcome, cells, leaf in zip(rows, outcomes, values, route(tree, values), strict=True):
        for column, cell in zip(tree.schema.columns, cells.tolist(), strict=True):
            typed = outcome["cells"][column.name]
            if math.isnan(cell) or typed is None:
                assert math.isnan(cell) and typed is None, (row, column.name)
            elif column.kind != "long":
                assert float(typed) == cell, (row, column.name)
            elif abs(int(typed)) < 2**62:  # Beyond, `predict` clips.
                assert int(typed) == column.decode(cell), row
        assert outcome["leaf"] == str(leaf), row
        assert f"Segment {segment_numbers(tree)[leaf]}." in outcome["shown"]


def test_plain_rows_get_the_answer_and_evidence_of_the_command(form, fitted):
    rows = plain_rows(fitted, 60, seed=1)
    outcomes, out = form.evaluate(TRY_ROWS, rows), fitted.folder.parent / "out.csv"
    sapwood("predict", fitted.folder, fitted.write(rows), "--explain", "--out", out)

    assert_agrees_with_predict(fitted, rows, outcomes)
    for outcome, evidence in zip(outcomes, pl.read_csv(out)["evidence"], strict=True):
        words, _, segment = evidence.rpartition("; segment ")
        assert f"Segment {segment}. In training: {words}." in outcome["shown"]


def test_an_odd_cell_is_read_as_predict_reads_it_or_is_refused(form, fitted):
    odd = [(name, text) for name in ODD for text in ODD[name]]
    rows = [
        row | dict([cell]) for row, cell in zip(plain_rows(fitted, len(odd), 2), odd, strict=True)
    ]
    taken = []
    for row, (name, _), outcome in zip(rows, odd, form.evaluate(TRY_ROWS, rows), strict=True):
        if outcome["leaf"]:
            taken.append((row, outcome))
        else:
            assert outcome["shown"].startswith(f"{name}: ") and "Predicted" not in outcome["shown"]

    assert len(odd) / 5 < len(taken) < len(odd) / 2
    assert_agrees_with_predict(fitted, *zip(*taken, strict=True))
    # Alone in a file, a number has no others to settle its meaning.
    for row, outcome in taken:
        if {row["dose"], row["count"]} & set(NUMBERS):
            assert_agrees_with_predict(fitted, [row], [outcome])


def test_keys_mean_the_same_in_every_locale(form, fitted):
    def press(name, keys):
        form.type(f"#try [data-feature='{list(ODD).index(name)}']", keys)
        return form.evaluate("() => document.querySelector('.outcome').innerText")

    mark, other = ",." if fitted.separator == ";" else ".,"
    assert form.evaluate("() => [(1.5).toLocaleString(), new Date(0).getHours()]") == ["1,5", 1]
    assert "seen: Type a whole date and time" in press("seen", "2024-03-10 12:")
    assert "seen is 2024-03-10 10:00:00 UTC" in press("seen", "00+02:00")
    assert "shop is Shop 003\n" in press("shop", "shop 003 ")
    assert f"dose is 1{mark}5, which is ≤" in press("dose", f"1{mark}5")
    assert f"count: Type a number such as 1234{mark}5" in press("count", f"1{other}5")
    assert "Times are in UTC" in form.evaluate("() => document.querySelector('#try').innerText")


def test_a_time_is_read_as_predict_reads_it_or_is_refused(tab, tmp_path):
    rows = "".join(f"{n // 6}:{n % 6}0,{n > 70}\n" for n in range(140))
    (table := tmp_path / "rows.csv").write_text("at,late\n" + rows)
    sapwood("fit", table, "--target", "late", "--test", 0, *QUICK, "--out", tmp_path / "run")
    taken = ["8:30", "08:30:15", "8:30:15 PM", "12:05am", "34:00:00", "30600"]
    refused = ["13:00 pm", "8:60", "8:", "1,5"]
    tab.goto((tmp_path / "run" / "report.html").as_uri())
    outcomes = tab.evaluate(TRY_ROWS, [{"at": text} for text in taken + refused])

    model, new = load_model(tmp_path / "run" / "model.json"), "\n".join(["at", *taken]).encode()
    (batch,) = read_batches(io.BytesIO(new), model.tree.schema, model.notes["read"])
    expected = [*map(str, batch.frame["at"]), *[None] * len(refused)]
    assert [outcome["cells"]["at"] for outcome in outcomes] == expected


def test_a_code_that_the_file_declares_missing_is_refused(tab, tmp_path):
    rows = pl.DataFrame({"age": range(80), "old": [int(age > 40) for age in range(80)]})
    gaps = {"age": [-1, {"lo": 900, "hi": math.inf}]}
    pyreadstat.write_sav(rows, table := tmp_path / "rows.sav", missing_ranges=gaps)
    sapwood("fit", table, "--target", "old", *QUICK, "--out", tmp_path / "run")
    tab.goto((tmp_path / "run" / "report.html").as_uri())
    outcomes = tab.evaluate(TRY_ROWS, [{"age": text} for text in ("899", "900", "999", "-1")])
    assert [outcome["cells"]["age"] for outcome in outcomes] == ["899", None, None, None]
