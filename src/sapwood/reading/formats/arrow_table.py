"""A table from Arrow's batches, with what pandas, polars and R note about its columns."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa

from sapwood.base.notices import InputError, Message, Notice, Option, listed
from sapwood.reading.column_names import match_column
from sapwood.reading.formats.arrow_types import beyond_the_calendar, to_series
from sapwood.reading.formats.source import InputFile
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable
from sapwood.reading.size_limits import check_width

BLOCK_CELLS = 2_000_000

# Goes through a file from its start, and gives at least the named columns, or else all.
Batches = Callable[[list[str] | None], Iterator[pa.RecordBatch]]


@contextmanager
def naming_damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        *(
            OSError,
            ValueError,
            TypeError,
            LookupError,
            OverflowError,
        ),  # From notes that make no sense.
    ) as error:
        cause = ascii(str(error).partition("\n")[0][:200])[1:-1]
        raise InputError(
            f"The file cannot be read as {format_name} ({cause}). Save it again."
        ) from None


def seekable(file: InputFile) -> pa.NativeFile:
    return pa.OSFile(str(file.path)) if file.path else pa.BufferReader(file.read())


def block_rows(n_columns: int) -> int:
    return max(1, BLOCK_CELLS // max(1, n_columns))


def arrow_table(
    format_name: str,
    schema: pa.Schema,
    batches: Batches,
    options: ReadOptions,
    keep_text: bool,
    unordered: Sequence[str] = (),
) -> RawTable:
    """`unordered` names the columns whose dictionaries were not stored, and so show no order."""
    names = schema.names
    check_width(len(names))
    if not names:
        raise InputError("The file has no columns. Export it again with its data.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The file has several columns called {listed(repeated)}. Rename them.")
    notices: list[Notice] = []
    dtypes = {field.name: dtype for field in schema if (dtype := _polars_enum(field)) is not None}
    level_orders = {}
    # For new rows the model says which columns are categories.
    if options.edition >= 2 and not keep_text:
        asked = (*options.ordered, *options.categorical, *options.numeric, *options.drop)
        settled = {*dtypes, *(match_column(name, names) for name in asked)}
        declared = {
            name: each for name, each in _categoricals(schema).items() if name not in settled
        }
        dtypes |= _decimal_types(schema, settled) | _category_types(
            schema, declared, batches, unordered, notices
        )
        level_orders = _level_orders(schema, declared, batches, unordered)
    decimals = {field.name for field in schema if pa.types.is_decimal(field.type)}
    index = _pandas_notes(schema, "index_columns")  # A plain range is described there, not stored.
    return RawTable(
        names=names,
        blocks=_blocks(format_name, schema, batches, dtypes, notices),
        notices=notices,
        level_orders=level_orders,
        decimal_point_columns=decimals if options.edition >= 2 else set(),
        index_columns=[name for name in index if isinstance(name, str)],
    )


def _pandas_notes(schema: pa.Schema, key: str) -> list[Any]:
    try:
        return list(json.loads(schema.metadata[b"pandas"])[key])
    except (KeyError, TypeError, ValueError):
        return []


def _polars_enum(field: pa.Field) -> pl.DataType | None:
    """polars notes an `Enum`'s levels as `3;low4;high`, and panics if that note is damaged."""
    notes = [note for key, note in (field.metadata or {}).items() if key.startswith(b"_PL_ENUM")]
    if not notes:
        return None
    note, levels, end = notes[-1], [], 0
    while end < len(note):
        start = note.index(b";", end) + 1
        size = note[end : start - 1]
        if not size.isdigit() or (end := start + int(size)) > len(note):
            raise ValueError(f"the levels of column {field.name!r} are garbled")
        levels.append(note[start:end].decode())
    return pl.Enum(levels)


def _categoricals(schema: pa.Schema) -> dict[str, bool]:
    """Whether each categorical is ordered. In Parquet, only pandas' notes show those of numbers."""
    found = {}
    for column in _pandas_notes(schema, "columns"):
        match column:
            case {"pandas_type": "categorical", "field_name": str(name), "metadata": dict(notes)}:
                found[name] = bool(notes.get("ordered"))
    found |= {each.name: each.type.ordered for each in schema if pa.types.is_dictionary(each.type)}
    return {
        field.name: found[field.name]
        for field in schema
        if field.name in found and _has_levels(field)
    }


def _decimal_types(schema: pa.Schema, settled: Collection[str | None]) -> dict[str, pl.DataType]:
    """Decimals with a fraction become floats. Whole ones may be long codes, and keep each digit."""
    decimals = (field for field in schema if pa.types.is_decimal(field.type))
    return {
        each.name: pl.Float64() for each in decimals if each.type.scale and each.name not in settled
    }


def _has_levels(field: pa.Field) -> bool:
    """Booleans and dates are of more use as they are."""
    dtype = to_series(pa.nulls(0, field.type), field).dtype
    return dtype.is_numeric() or dtype in (pl.String, pl.Categorical)


def _category_types(
    schema: pa.Schema,
    is_ordered: dict[str, bool],
    batches: Batches,
    unordered: Sequence[str],
    notices: list[Notice],
) -> dict[str, pl.DataType]:
    dtypes: dict[str, pl.DataType] = dict.fromkeys(is_ordered, pl.Categorical())
    orders: dict[str, dict[tuple[str, ...], None]] = {
        name: {} for name, ordered in is_ordered.items() if ordered
    }
    numbers: dict[str, pl.Series] = {}
    for batch in batches(list(orders)) if orders else ():
        for name in orders:
            values, field = batch[name], schema.field(name)
            values.validate(full=True)
            if pa.types.is_dictionary(values.type):
                levels = _labels(to_series(values.dictionary, field))
                orders[name][tuple(levels.drop_nulls().unique(maintain_order=True))] = None
            else:
                cells = to_series(values, field).drop_nulls()
                numbers[name] = pl.concat([numbers.get(name, cells.clear()), cells]).unique()
    for name, found in orders.items():
        if name in numbers and numbers[name].dtype.is_numeric():
            dtypes[name] = pl.Enum(
                _labels(numbers[name].sort()).drop_nulls().unique(maintain_order=True)
            )
        elif (
            name not in (*unordered, *numbers) and (order := _common_order(list(found))) is not None
        ):
            dtypes[name] = pl.Enum(order)
        else:
            text = (
                f"Column {name!r} is ordered, but the file does not keep the order of its levels. "
            )
            remedy = Message("Give it with ", Option("ordered", {name: ["low", "high"]}), ".")
            notices.append(
                Notice("order-lost", Message(text, "It was read as categories. ", remedy))
            )
    return dtypes


def _level_orders(
    schema: pa.Schema, is_ordered: dict[str, bool], batches: Batches, unordered: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The order of unordered categoricals. Only pandas and R let a person choose one."""
    if not {b"pandas", b"r"} & {*(schema.metadata or ())}:
        return {}
    wanted = {name: True for name, ordered in is_ordered.items() if not ordered}
    as_if_ordered = _category_types(schema, wanted, batches, unordered, [])
    return {
        name: tuple(dtype.categories)
        for name, dtype in as_if_ordered.items()
        if isinstance(dtype, pl.Enum)
    }


def _common_order(orders: list[tuple[str, ...]]) -> tuple[str, ...] | None:
    """The longest order, if each of the others agrees with it."""
    longest = max(orders, key=len, default=())
    for order in orders:
        remaining = iter(longest)
        if not all(level in remaining for level in order):
            return None
    return longest


def _labels(cells: pl.Series) -> pl.Series:
    """Levels as text. pandas turns whole numbers into floats where a column has gaps."""
    if not cells.dtype.is_float():
        return cells.cast(pl.String)
    return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _blocks(
    format_name: str,
    schema: pa.Schema,
    batches: Batches,
    dtypes: dict[str, pl.DataType],
    notices: list[Notice],
) -> Iterator[CellBlock]:
    fields, row, noted = list(schema), 1, set()
    with naming_damage(format_name):
        for batch in _evenly_sized(batches(None), schema):
            columns = []
            for values, field in zip(batch.columns, fields, strict=True):
                cells = to_series(values, field)
                if field.name in dtypes:
                    cells = _labels(cells).cast(dtypes[field.name])
                elif (cells.dtype.is_temporal() or cells.dtype.is_nested()) and (
                    far := beyond_the_calendar(cells)
                ).any():
                    cells = pl.select(pl.when(~far).then(cells)).to_series()
                    if field.name not in noted:
                        notices.append(_far_date_notice(field.name, row + far.arg_true()[0]))
                    noted.add(field.name)
                columns.append(cells.alias(field.name))
            yield CellBlock.numbered(
                pl.DataFrame(dict(zip(schema.names, columns, strict=True))), row
            )
            row += batch.num_rows


def _evenly_sized(batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Cut long batches and join short ones. There is at least one, though it may have no rows."""
    size = block_rows(len(schema))
    pending: list[pa.RecordBatch] = []
    n_pending, is_empty = 0, True
    for batch in batches:
        batch.validate(full=True)  # Neither library checks offsets before it follows them.
        for start in range(0, batch.num_rows, size):
            pending.append(batch.slice(start, size))
            n_pending, is_empty = n_pending + pending[-1].num_rows, False
            if 2 * n_pending > size:
                yield _joined(pending)
                pending, n_pending = [], 0
    if pending:
        yield _joined(pending)
    elif is_empty:
        yield pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _far_date_notice(name: str, row: int) -> Notice:
    message = (
        f"Column {name!r} has dates outside the years 1 to 9999, first on row {row}. They were "
        "read as missing. Mend them, or clear the cells."
    )
    return Notice("unreadable-cells", message)
