"""Tables that are too wide or too long are refused before they are held."""

import gzip
import io

import polars as pl
import pytest

import sapwood
from sapwood.data.limits import MAX_COLUMNS
from sapwood.reading import load, size_limits
from sapwood.reading.formats import parquet, source
from sapwood.reading.options import ReadOptions


class Endless:
    """A stream that repeats its text, and fails if it is read too far."""

    def __init__(self, text, most):
        self.content = io.BytesIO(text * (most // len(text)))

    def read(self, size):
        return self.content.read(size) or pytest.fail("The reader went on past the limit.")


@pytest.mark.parametrize("separator", [b",", b";", b"\t", b"  "])
@pytest.mark.parametrize("end", [b"\n", b"\r", b""])
def test_a_wide_file_is_refused_from_its_start(separator, end):
    line = separator.join([b"ab"] * (MAX_COLUMNS + 1)) + end
    with pytest.raises(sapwood.InputError, match="more columns than the limit of 200,000"):
        sapwood.read_table(Endless(line, 40 << 20))


@pytest.mark.parametrize("cell", [b"a;", b'"a,b,c",', b"a,b,c\t"])
def test_marks_inside_cells_do_not_count_as_columns(cell):
    line = cell * (MAX_COLUMNS - 1) + b"a\n"
    assert list(size_limits.with_width_checked(iter([line]), ",;\t|")) == [line]


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_the_limits_themselves_are_allowed(write, monkeypatch, tmp_path):
    monkeypatch.setattr(size_limits, "MAX_COLUMNS", 3)
    monkeypatch.setattr(size_limits, "MAX_ROWS", 5)
    table, path = pl.DataFrame({name: range(6) for name in "abcd"}), tmp_path / "table"
    write(table[:5, :3], path)
    assert sapwood.read_table(path).shape == (5, 3)
    write(table[:5], path)
    with pytest.raises(sapwood.InputError, match="more columns"):
        sapwood.read_table(path)
    write(table[:, :3], path)
    with pytest.raises(sapwood.InputError, match="more rows"):
        sapwood.read_table(path)
    assert len(load.load_table(path, ReadOptions(sample=4)).frame) == 4


def test_wide_parquet_is_refused_before_its_schema_is_parsed(monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "MAX_COLUMNS", 30)
    table, path = pl.DataFrame({f"c{n}": [1, 2] for n in range(31)}), tmp_path / "table"
    table[:, :30].write_parquet(path)
    assert sapwood.read_table(path).shape == (2, 30)
    table.write_parquet(path)
    with pytest.raises(sapwood.InputError, match="more columns than the limit of 30"):
        sapwood.read_table(path)


@pytest.fixture
def few_rows(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(size_limits, "MAX_ROWS", 5_000)
    monkeypatch.setattr(load, "_ROWS_BEFORE_COUNTING", 500)


def test_a_stream_is_refused_at_the_row_limit(few_rows):
    with pytest.raises(sapwood.InputError, match="more rows than the limit of 5,000"):
        sapwood.read_table(Endless(b"1,2\n", 30_000), header=0)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_long_file_is_refused_before_its_rows_are_held(few_rows, monkeypatch, tmp_path, pack):
    (path := tmp_path / "table").write_bytes(pack(b"a,b\n" + b"1,2\n" * 5_001))
    held = []
    monkeypatch.setattr(load, "list", held.extend, raising=False)
    with pytest.raises(sapwood.InputError, match="more rows"):
        sapwood.read_table(path)
    assert sum(len(block.lines) for block in held) <= 500


def test_rows_of_several_lines_count_once(few_rows, tmp_path):
    (path := tmp_path / "table").write_bytes(b"a,b\n" + b'1,"x\ny"\n' * 5_000)
    assert len(sapwood.read_table(path)) == 5_000


@pytest.mark.parametrize("separator", ["\t", ";", "|", " "])
def test_a_line_may_be_longer_than_the_longest_cell(separator):
    rows = [[f"{'gene' * 250}{at}" for at in range(150)], ["1"] * 150, ["2"] * 150]
    text = "".join(separator.join(row) + "\n" for row in rows)
    table = sapwood.read_table(io.BytesIO(text.encode()))
    assert (table.columns, table.row(1)) == (rows[0], (2,) * 150)
