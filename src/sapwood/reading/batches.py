"""Reading new rows by a model's types, a batch at a time, in bounded memory."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.notices import InputError, Notice, listed, nearest_names
from sapwood.data.schema import Column, Schema
from sapwood.reading.column_names import match_column, missing_words
from sapwood.reading.columns import measures, typed
from sapwood.reading.columns.conventions import Conventions
from sapwood.reading.columns.dates import MOMENT, iso_moments
from sapwood.reading.columns.levels import match_levels
from sapwood.reading.columns.wording import Wording
from sapwood.reading.formats.source import Source
from sapwood.reading.non_data_rows import data_rows
from sapwood.reading.options import ReadOptions
from sapwood.reading.sheets import CellBlock, Sheet, open_sheet
from sapwood.reading.tidy import GAPS

_REMEDY = "Mend them, or confirm each with --missing WORD."
_TRUTH = measures.TRUTH | {"1": True, "0": False, "1.0": True, "0.0": False}
_TRUTH |= {"yes": True, "no": False, "t": True, "f": False, "y": True, "n": False}


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    frame: pl.DataFrame  # The schema's columns, under its names, for `encode_as`.
    text: pl.DataFrame  # Every column of the file, as it was written.
    cells: pl.DataFrame  # The same, but a Parquet file's columns keep their types.
    lines: np.ndarray
    notices: tuple[Notice, ...]  # Those that no earlier batch gave.


def read_batches(
    source: Source,
    schema: Schema,
    settled: Mapping[str, Any] | None = None,
    options: ReadOptions | None = None,
    needed: Collection[str] | None = None,
) -> Iterator[Batch]:
    """Yield every row of a file, in order. `settled` is the training table's record.

    Columns outside `needed` are not read: they may be absent or broken, and come back empty.
    """
    options = options or ReadOptions()
    missing, facts = _recall(settled or {}, schema)
    said: set[object] = set()
    with open_sheet(source, options, keep_text=True) as sheet:
        places = _match_columns(sheet, schema, schema.names if needed is None else needed)
        sheet.refuse_duplicates(places.values())
        gaps = missing_words([*missing, *options.missing], sheet.names)
        count = 0
        for rows in data_rows(sheet, keep_all=True):
            if not len(rows.lines):
                continue
            count += len(rows.lines)
            conventions = Conventions(sheet, rows.cells, options)
            columns, found = [], {notice.code: notice for notice in reversed(sheet.notices)}
            for known in schema.columns:
                if known.name not in places:
                    columns.append(pl.Series(known.name, dtype=pl.Float64).clear(len(rows.lines)))
                    continue
                name = places[known.name]
                cells = typed.plain_cells(rows.cells[name])
                column = Wording(cells, rows.lines, sheet.unit, gaps[name], facts[known.name])
                columns.append(_read_as(column, known, conventions).alias(known.name))
                found |= {f"{notice.code} {name}": notice for notice in column.notices}
            yield Batch(
                frame=pl.DataFrame(columns),
                text=_as_text(rows),
                cells=rows.cells,
                lines=rows.lines.to_numpy(),
                notices=tuple(notice for key, notice in found.items() if key not in said),
            )
            said.update(found)
            sheet.notices.clear()
    if not count:
        raise InputError("The table has no rows below its header. Export it again with its data.")


def _recall(settled: Mapping[str, Any], schema: Schema) -> tuple[list[str], dict[str, Any]]:
    """Check the record, which comes from a model file, and copy each column's facts."""
    try:
        missing = [word.strip() for word in settled.get("missing", ())]
        usual, own = {"unit": "", **settled.get("options", {})}, settled.get("columns", {})
        facts = {name: usual | own.get(name, {}) for name in schema.names}
        for found in facts.values():
            ReadOptions(decimal=found.get("decimal"), date_order=found.get("date_order"))
    except (AttributeError, TypeError, InputError):
        raise InputError(
            "The model's record of how its table was read is damaged. Fit the model again."
        ) from None
    return missing, facts


def _match_columns(sheet: Sheet, schema: Schema, needed: Collection[str]) -> dict[str, str]:
    """The file's name for each needed column."""
    names = schema.names
    if not schema.named and not set(names) <= set(sheet.names):
        if len(sheet.names) != len(names):
            raise InputError(
                f"The model was fitted on {len(names)} columns without names, but the table has "
                f"{len(sheet.names)}. Give those columns in their order, or name them x0, x1, …"
            )
        return {name: own for name, own in zip(names, sheet.names, strict=True) if name in needed}
    # A column that has one model column's exact name cannot stand in for another.
    spare, present = sorted(set(sheet.names) - set(names)), set(sheet.names)
    places = {name: name if name in present else match_column(name, spare) for name in needed}
    if absent := [name for name in names if name in places and places[name] is None]:
        raise InputError(
            f"The table lacks the column(s) {listed(absent)}, which the model uses. "
            f"{nearest_names(absent[0], spare or sheet.names)} Add it, even if empty."
        )
    return {name: own for name, own in places.items() if own is not None}


def _read_as(column: Wording, known: Column, conventions: Conventions) -> pl.Series:
    dtype = column.cells.dtype
    if known.kind in ("number", "long"):
        values = typed.as_numbers(column, conventions, _REMEDY)
        _note_fractions(column, values, known)
        return _unless_all_words(column, values, "numbers")
    if known.kind in ("date", "datetime") and dtype.is_temporal():
        return column.cells.cast(MOMENT)
    column.cells = column.cells.cast(pl.String)
    if known.kind in ("category", "ordered"):
        return _read_levels(column, [str(level) for level in known.levels])
    if known.kind == "boolean":
        noun, values = "true or false", measures.read_truth(column, _TRUTH)
    elif not column.missing and (moments := iso_moments(column.cells)) is not None:
        return moments.cast(MOMENT)
    else:
        noun, values = "dates", measures.read_moments(column, conventions)
    values = measures.spread_noting_words(column, values, noun, _REMEDY)
    return _unless_all_words(column, values, noun)


def _note_fractions(column: Wording, values: pl.Series, known: Column) -> None:
    """A workbook stores 12% as 0.12, where its CSV export has `12%`."""
    was_percent = column.facts["unit"] == "%" and (known.high or 0) > 1
    if not (was_percent and (values != 0).any() and (values.abs() <= 1).all()):
        return
    if not column.cells.cast(pl.String).str.contains("[%％]").any():
        column.note(
            "mixed-units",
            f"held percentages in training, such as {known.high:g}%, but from {column.place(0)} "
            "none of its numbers exceeds 1. If they are fractions, multiply them by 100.",
        )


def _unless_all_words(column: Wording, values: pl.Series, noun: str) -> pl.Series:
    """A few stray words are gaps, but a column of nothing else is the wrong column."""
    if not values.count() and column.notices and column.text.count() > 3:
        raise InputError(
            f"Column {column.name!r} held {noun} in training, but here it has none: it starts with "
            f"{column.at(0)}. Check that it is the same column."
        )
    return values


def _read_levels(column: Wording, levels: list[str]) -> pl.Series:
    """Spell each cell as its level. An unseen category stays as it is, for `encode_as` to name."""
    # A model fitted in Python may have `NA` or `?` as a category.
    column.gaps = GAPS - set(levels)
    matched = match_levels(column, levels)
    return column.spread(matched.fill_null(column.words))


def _as_text(rows: CellBlock) -> pl.DataFrame:
    def spelled(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            words = [None if cell is None else str(cell) for cell in cells.to_list()]
            return pl.Series(cells.name, words, dtype=pl.String)
        return cells.cast(pl.String)

    return pl.DataFrame([spelled(cells) for cells in rows.cells])
