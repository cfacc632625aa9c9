"""Reading a whole table, or a sample of its rows, into typed columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.notices import InputError, Notice, listed, warn
from sapwood.base.threads import thread_map
from sapwood.reading.column_names import find_column, missing_words
from sapwood.reading.columns import typed
from sapwood.reading.columns.conventions import Conventions
from sapwood.reading.columns.levels import categories
from sapwood.reading.columns.typed import ColumnType
from sapwood.reading.columns.wording import Wording
from sapwood.reading.formats.source import Source
from sapwood.reading.non_data_rows import data_rows, unlabelled_total
from sapwood.reading.options import ReadOptions
from sapwood.reading.sheets import CellBlock, Sheet, joined, open_sheet

_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadedTable:
    frame: pl.DataFrame
    notices: tuple[Notice, ...]
    types: tuple[ColumnType, ...]  # One for each column of the frame.
    lines: np.ndarray  # Where each row starts in the file, from 1.
    unit: str  # What `lines` count: "line" in a text file, else "row".
    rows_read: int  # More than the frame has, after sampling.
    names: tuple[str, ...]  # Every column of the file, in the frame or not.
    settled: dict[str, Any]  # For `read_batches`, so that new files are read the same way.

    def find(self, name: str) -> str:
        """The name of a column of the frame, given in any letter case."""
        found = find_column(name, self.names)
        if found not in self.frame.columns:
            raise InputError(f"Column {found!r} is needed, but it was left out. Do not drop it.")
        return found


def read_table(
    path: Source,
    encoding: str | None = None,
    sheet: str | int | None = None,
    *,
    separator: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    ordered: Mapping[str, Sequence[object]] | None = None,
    missing: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
) -> pl.DataFrame:
    """Read CSV, TSV (gzipped or not), xlsx or Parquet as the command line does.

    What is doubtful raises a `SapwoodWarning`, and what cannot be read an `InputError`. Each names
    the option that settles it: `--date-order dmy` is `date_order="dmy"` here, and so on.
    """
    options = ReadOptions(
        encoding=encoding,
        sheet=sheet,
        separator=separator,
        header=header,
        decimal=decimal,
        date_order=date_order,
        categorical=_words(categorical),
        numeric=_words(numeric),
        ordered=ordered or {},
        missing=_words(missing),
        drop=_words(drop),
    )
    table = load_table(path, options)
    warn(table.notices)
    return table.frame


def _words(given: object) -> list[str]:
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return [str(item) for item in given]


def load_table(source: Source, options: ReadOptions | None = None) -> LoadedTable:
    options = options or ReadOptions()
    with open_sheet(source, options, keep_text=False) as sheet:
        wanted = _wanted_columns(sheet, options)
        stated = _stated_types(sheet.names, options)
        parts = data_rows(sheet, keep_all=False)
        if options.sample is None:
            rows = joined(list(parts))
            rows_read = len(rows.lines)
        else:
            rows, rows_read = _sample(parts, options.sample, options.seed)
    if not rows_read:
        raise InputError(
            f"The table has no rows below its header ({listed(sheet.names)}). Export it again "
            "with its data."
        )
    conventions = Conventions(sheet, rows.cells, options)
    gaps = missing_words(options.missing, sheet.names)

    def read(name: str) -> tuple[pl.Series, ColumnType, Wording]:
        column = Wording(typed.plain_cells(rows.cells[name]), rows.lines, sheet.unit, gaps[name])
        values = _read_column(column, rows.cells[name].dtype, stated.get(name), conventions)
        return values, typed.column_type(values, column), column

    threads = pl.thread_pool_size() if len(rows.lines) > _ROWS_WORTH_THREADS else 1
    results = thread_map(read, wanted, threads)
    results = [result for result in results if not _is_row_number(result[0], sheet, len(wanted))]
    frame = pl.DataFrame([values for values, _, _ in results])
    columns = [column for _, _, column in results]
    notices = [*sheet.notices, *(notice for column in columns for notice in column.notices)]
    return LoadedTable(
        frame=frame,
        notices=(
            *notices,
            *_empty_columns(frame),
            *unlabelled_total(frame, rows.lines, sheet.unit),
        ),
        types=tuple(kind for _, kind, _ in results),
        lines=rows.lines.to_numpy(),
        unit=sheet.unit,
        rows_read=rows_read,
        names=tuple(sheet.names),
        settled=_settled(columns, options),
    )


def _wanted_columns(sheet: Sheet, options: ReadOptions) -> list[str]:
    names = sheet.names
    chosen = {find_column(name, names) for name in options.columns} or set(names)
    chosen -= {find_column(name, names) for name in options.drop}
    sheet.refuse_duplicates(chosen)
    chosen -= {name for copies in sheet.repeated.values() for name in copies.values()}
    if not chosen:
        raise InputError("Every column was dropped. Give --drop fewer columns.")
    return [name for name in names if name in chosen]


def _stated_types(names: list[str], options: ReadOptions) -> dict[str, str | list[object]]:
    """For each column that the user typed, its flag, or its levels if it is ordered."""
    stated: dict[str, str | list[object]] = {}
    requests: list[tuple[str, str | list[object]]] = [
        *((name, "--categorical") for name in options.categorical),
        *((name, "--numeric") for name in options.numeric),
        *((name, list(levels)) for name, levels in options.ordered.items()),
    ]
    for name, kind in requests:
        if stated.setdefault(find_column(name, names), kind) != kind:
            raise InputError(
                f"Column {name!r} was given two types. Name it in only one of --categorical, "
                "--numeric and --ordered."
            )
    return stated


def _read_column(
    column: Wording,
    stored: pl.DataType,
    stated: str | list[object] | None,
    conventions: Conventions,
) -> pl.Series:
    if stated is None and isinstance(stored, pl.Enum):
        return column.cells.set(column.cells.is_in(column.missing).fill_null(False), None).cast(
            stored
        )
    if stated is None:
        return categories(column) if stored == pl.Categorical else typed.infer(column, conventions)
    column.facts["reason"] = "as asked"
    if stated == "--numeric":
        values = typed.as_numbers(column, conventions, "Mend them, or confirm each with --missing.")
        if column.notices and not values.count():
            raise InputError(
                f"Column {column.name!r} has no numbers: its first cell is {column.at(0)}. Leave "
                f"out {column.flag('--numeric')}."
            )
        return values
    column.cells = column.cells.cast(pl.String)
    if isinstance(stated, list):
        return typed.as_ordered(column, stated)
    return categories(column, as_codes=True)


def _sample(parts: Iterator[CellBlock], size: int, seed: int) -> tuple[CellBlock, int]:
    """Give every row a random key and keep the smallest, in file order. Return the count too."""
    random = np.random.default_rng(seed)
    held: list[CellBlock] = []
    keys, bar, count = np.empty(0), 1.0, 0
    for rows in parts:
        drawn = random.random(len(rows.lines))
        count += len(drawn)
        held.append(_copied(rows.where(pl.Series(drawn < bar))))
        keys = np.concatenate([keys, drawn[drawn < bar]])
        if len(keys) > 2 * size:
            bar = np.partition(keys, size)[size]
            held, keys = [_copied(joined(held).where(pl.Series(keys < bar)))], keys[keys < bar]
    chosen = np.zeros(len(keys), dtype=bool)
    chosen[np.argsort(keys, kind="stable")[:size]] = True
    return joined(held).where(pl.Series(chosen)), count


def _copied(rows: CellBlock) -> CellBlock:
    """Filtered text still points into its whole block, and would keep that in memory."""
    return CellBlock(rows.cells.with_columns(pl.col(pl.String) + ""), rows.lines)


def _is_row_number(values: pl.Series, sheet: Sheet, n_columns: int) -> bool:
    """Note a column without a name. pandas and R write their row numbers so, in front."""
    if values.name not in sheet.unnamed:
        return False
    counts_rows = (
        values.name == sheet.names[0]
        and n_columns > 1
        and len(values) > 2
        and values.dtype == pl.Int64
        and values.n_unique() == values.count() == len(values)
    )
    message = (
        "The first column has no name and looks like row numbers, so it was left out. To use it, "
        "name it in the file."
        if counts_rows
        else f"A column has no name, so it is called {values.name!r}. Name it in the file, or "
        f"leave it out with --drop {values.name}."
    )
    sheet.notices.append(Notice("unnamed-column", message))
    return counts_rows


def _empty_columns(frame: pl.DataFrame) -> list[Notice]:
    empty = [values.name for values in frame if not values.count()]
    message = f"Column {listed(empty)} has no values. Fill it in, or leave it out with --drop."
    return [Notice("empty-column", message)] if empty else []


def _settled(columns: Sequence[Wording], options: ReadOptions) -> dict[str, Any]:
    facts = {
        column.name: {key: value for key, value in column.facts.items() if key != "reason"}
        for column in columns
    }
    given = {"decimal": options.decimal, "date_order": options.date_order}
    return {
        "missing": list(options.missing),
        "options": {key: value for key, value in given.items() if value},
        "columns": {name: found for name, found in facts.items() if found},
    }
