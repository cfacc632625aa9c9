"""Parquet and Arrow files keep the types that they store, and no type causes a panic."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sapwood import InputError
from sapwood.data.encode import encode
from sapwood.reading.batches import read_batches
from sapwood.reading.formats import arrow_table
from sapwood.report.table_writer import TableWriter
from tests.reading.new_rows import read_new
from tests.reading.saved import WRITERS, as_file, codes, load, written


def parquet(table, **options):
    return written(lambda file: pq.write_table(table, file, **options))


def arrow(table):
    def write(file):
        with pa.ipc.new_stream(file, table.schema) as stream:
            stream.write_table(table, max_chunksize=1)

    return written(write)


def table_of(values):
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.table({"x": values})
    return pa.Table.from_pandas(pd.DataFrame({"x": values}))


each_format = pytest.mark.parametrize("save", [parquet, arrow])
SIZES = ["low", "mid", "high"]
KEPT = {
    "decimal": (pa.array([Decimal("1.250"), Decimal("2.125")]), [1.25, 2.125]),
    "whole decimal": (pa.array([Decimal(2**60 + 1), None]), [2**60 + 1, None]),
    "decimal256": (pa.array([Decimal("1.5")], pa.decimal256(50, 2)), [1.5]),
    "float16": (pa.array(np.array([0.5], "f2")), [0.5]),
    "uint64": (pa.array([2**64 - 1, 1], pa.uint64()), [str(2**64 - 1), "1"]),
    "integer categorical": (pd.Categorical([30, None, 10]), ["30", None, "10"]),
    "float categorical": (pd.Categorical([1.0, 2.5]), ["1", "2.5"]),
    "boolean categorical": (pd.Categorical([True, False]), [True, False]),
    "offset": (pd.to_datetime(["2024-01-01T05:30+05:30"]), [datetime(2024, 1, 1)]),
    "unknown zone": (pa.array([0], pa.timestamp("s", "Mars/Olympus")), [datetime(1970, 1, 1)]),
    "date64": (pa.array([date(2024, 1, 2)], pa.date64()), [date(2024, 1, 2)]),
    "duration": (pa.array([timedelta(hours=34), -timedelta(seconds=1.5)]), [122_400, -1.5]),
    "time": (pa.array([time(8, 30), time(0, 0, 1, 500_000)]), [30_600, 1.5]),
    "interval": (pd.arrays.IntervalArray.from_tuples([(0, 1.5), None]), ["(0.0, 1.5]", None]),
    "endless duration": (pa.array([2**62, 1], pa.duration("ms")), [None, 0.001]),
    "null": (pa.nulls(2), [None, None]),
    "uuid": (pa.array([UUID(int=1).bytes], pa.uuid()), [str(UUID(int=1))]),
    "bool8": (pa.array([1, 0], pa.bool8()), [True, False]),
    "json": (pa.array(["{}"], pa.json_()), ["{}"]),
}
NESTED = {
    "list": pa.array([[1, 2]]),
    "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    "zone in a list": pa.array([[0]], pa.list_(pa.timestamp("us", "+05:30"))),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2))),
    "bytes": pa.array([b"\xff"]),
}


@each_format
@pytest.mark.parametrize("kind", KEPT)
def test_a_stored_type_is_kept(save, kind, capfd):
    values, expected = KEPT[kind]
    # The mark is for text, and must not touch a stored number.
    assert load(save(table_of(values)), decimal=",").frame["x"].to_list() == expected
    assert not capfd.readouterr().err


@each_format
@pytest.mark.parametrize("kind", NESTED)
def test_a_nested_column_must_be_dropped(save, kind):
    content = save(pa.table({"x": NESTED[kind], "y": [1]}))
    with pytest.raises(InputError, match=r"'x' holds .*`drop`"):
        load(content)
    assert load(content, drop=["x"]).frame.rows() == [(1,)]


@each_format
@pytest.mark.parametrize(
    "values", [*(each for each, _ in KEPT.values()), *NESTED.values()], ids=[*KEPT, *NESTED]
)
def test_any_column_is_copied_beside_predictions(save, values, capfd):
    table = table_of(values)
    content = save(table.append_column("y", pa.array([1] * len(table))))
    (batch,) = read_batches(as_file(content), encode(pl.DataFrame({"y": [1, 2]})).schema)
    for name, cells in (("a.csv", batch.text), ("a.parquet", batch.cells)):
        copy = load(written(lambda file: TableWriter(name).write([cells], file)), drop=["x"])  # noqa: B023
        assert copy.frame.height == len(table)
    assert not capfd.readouterr().err


@each_format
def test_an_ordered_categorical_keeps_its_order(save, monkeypatch):
    monkeypatch.setattr(arrow_table, "BLOCK_CELLS", 2)
    sizes = pd.Categorical(["high", None, "low", "low"], SIZES, ordered=True)
    grades = pd.Categorical([10, 2, None, 1], ordered=True)
    content = save(pa.Table.from_pandas(pd.DataFrame({"size": sizes, "grade": grades})))
    frame = load(content).frame
    assert frame.dtypes == [pl.Enum(SIZES), pl.Enum(["1", "2", "10"])]
    assert frame.rows() == [("high", "10"), (None, "2"), ("low", None), ("low", "1")]
    assert load(content, edition=1).frame.dtypes == [pl.String, pl.Int64]
    batches = read_batches(as_file(content), encode(frame).schema)
    assert pl.concat(batch.frame for batch in batches).rows() == frame.rows()


def test_a_stored_decimal_has_a_point_whatever_the_training_table_had():
    content = parquet(table_of(KEPT["decimal"][0]))
    assert read_new("x;y\n1,5;a\n1.200,5;b\n", content, {"drop": ["y"]}).frame["x"].to_list() == [
        1.25,
        2.125,
    ]


def test_a_time_is_written_out_with_its_fraction():
    batch = read_new("x\n1\n2\n", parquet(table_of(KEPT["time"][0])))
    assert batch.text["x"].to_list() == ["08:30:00", "00:00:01.500"]


def test_the_bands_of_pandas_cut_keep_their_order():
    content = arrow(table := table_of(pd.cut([50, 3], [0, 5, 10, 100])))
    pa.unregister_extension_type("pandas.interval")  # As at the command line, without pandas.
    try:
        frame = load(content).frame
    finally:
        pa.register_extension_type(table["x"].type.value_type)
    assert frame["x"].dtype == pl.Enum(["(0, 5]", "(5, 10]", "(10, 100]"])
    assert frame["x"].to_list() == ["(10, 100]", "(0, 5]"]


def test_an_order_that_the_file_lost_is_not_made_up():
    sizes = table_of(pd.Categorical(["high", "low", "mid"], SIZES, ordered=True))
    backwards = table_of(pd.Categorical(["low"], SIZES[::-1], ordered=True))
    for content in (
        parquet(sizes, use_dictionary=False),
        arrow(pa.concat_tables([sizes, backwards])),
    ):
        table = load(content)
        assert (table.frame.dtypes, codes(table)) == ([pl.String], ["order-lost"])
        assert not load(content, ordered={"x": SIZES}).notices


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-MAR", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
)
def test_a_period_is_its_first_moment(frequency):
    periods = pd.PeriodIndex(["1961-05-17 10:11:12", "2024-02-29", None], freq=frequency)
    found = load(parquet(table_of(periods))).frame["x"].cast(pl.Datetime)
    assert found.to_list() == [periods[0].start_time, periods[1].start_time, None]


def test_int96_timestamps_reach_the_year_9999():
    moments = [datetime(9999, 12, 31, 23, 59, 59), datetime(1, 1, 1), datetime(2024, 1, 2, 3)]
    content = parquet(
        table_of(pa.array(moments)), use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert load(content).frame["x"].to_list() == moments


@pytest.mark.parametrize(
    ("kind", "far"), [(pa.date32(), 2**31 - 1), (pa.timestamp("us"), 2**63 - 1)]
)
def test_a_date_at_infinity_is_a_gap_with_a_warning(kind, far):
    table = load(parquet(table_of(pa.array([0, far, -far], kind))))
    assert table.frame["x"].is_null().to_list() == [False, True, True]
    assert codes(table) == ["unreadable-cells"]


@each_format
def test_repeated_names_are_refused(save):
    with pytest.raises(InputError, match="several columns called 'a'"):
        load(save(pa.table([[1], [2]], names=["a", "a"])))


@each_format
def test_digits_stored_as_text_beside_numbers_are_codes(save):
    text = {"zip": ["10001", None, "94110"], "power": ["88", "?", "95"], "pay": ["1.5", "2", "3"]}
    content = save(pa.table(text | {"n": [1, 2, 4]}))
    table = load(content)
    assert table.frame.dtypes == [pl.String, pl.Int64, pl.Float64, pl.Int64]
    assert codes(table) == ["digits-as-text"]
    assert not load(content, numeric=["zip"]).notices
    assert load(content, edition=1).frame["zip"].dtype == pl.Int64
    # Where every column is text, nobody chose that type.
    assert load(save(pa.table(text))).frame["zip"].dtype == pl.Int64


@pytest.mark.parametrize("kind", ["csv", "parquet", "arrow", "jsonl"])
def test_a_column_without_a_name_is_read_as_in_a_text_file(kind):
    table = load(WRITERS[kind](pl.DataFrame({"a": [1, 2, 2], "": ["x", "y", "x"], "c": [3, 3, 4]})))
    assert (table.frame.columns, codes(table)) == (["a", "column_2", "c"], ["unnamed-column"])
    indexed = load(WRITERS[kind](pl.DataFrame({"": [0, 1, 2], "a": [1, 2, 2]})))
    assert indexed.frame.columns == ["a"]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Categorical])
def test_parquet_whose_column_contradicts_its_schema_is_refused(dtype):
    table = pl.DataFrame({"a": ["1", "2", None]}).cast(dtype).to_arrow()
    content = written(lambda file: pq.write_table(table, file))
    optional, required = b"\x25\x02\x18\x01a", b"\x25\x00\x18\x01a"
    assert optional in content
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        load(content.replace(optional, required))


def test_the_levels_that_polars_notes_are_read_or_refused():
    dtype = pl.Enum(["中;1", "low", "12"])
    table = pl.DataFrame({"a": pl.Series(["low", "12"], dtype=dtype)}).to_arrow()

    def read(metadata):
        schema = pa.schema([table.schema.field(0).with_metadata(metadata)])
        stored = pa.Table.from_arrays(table.columns, schema=schema)
        return load(written(lambda file: pq.write_table(stored, file))).frame

    ((key, note),) = table.schema.field(0).metadata.items()
    assert read({key: note}).schema["a"] == dtype
    for damaged in (b"x" + note, note[:-1], note + b"3;low", b"-2;", b"1;\xff"):
        with pytest.raises(InputError, match="cannot be read as Parquet"):
            read({key: damaged})
