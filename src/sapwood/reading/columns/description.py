"""Describing the type that a column was given, for the user to check."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sapwood.reading.columns.conventions import ORDER_NAMES
from sapwood.reading.columns.text_column import TextColumn
from sapwood.reading.declaration import Declaration


@dataclass(frozen=True, slots=True)
class ColumnType:
    name: str
    kind: str  # number, boolean, date, datetime, ordered or category
    detail: str  # Such as "decimal comma, in €".
    missing: int  # The number of missing values.
    label: str = ""  # What the file says that the column holds.
    order: tuple[str, ...] = ()  # The order in which to show its categories, if one is declared.


def describe_column(values: pl.Series, column: TextColumn) -> ColumnType:
    dtype, notation, details = values.dtype, column.notation, []
    if isinstance(dtype, pl.Enum):
        kind = "ordered"
        details.append(in_order(dtype.categories.to_list()))
    elif dtype == pl.String:
        kind = "category"
        levels = values if column.type_reason else column.labels  # Codes may have been respelled.
        details.append(f"{levels.n_unique() - levels.has_nulls():,} level(s)")
    elif dtype.is_temporal():
        kind = "date" if dtype == pl.Date else "datetime"
        details.append(ORDER_NAMES.get(notation.get("date_order", ""), ""))
    elif dtype == pl.Boolean:
        kind = "boolean"
    else:
        kind = "number"
        details.append("times, in seconds" if "clock" in notation else "")
        details.append("decimal comma" if notation.get("decimal") == "," else "")
        details.append(f"in {notation['unit']}" if notation.get("unit") else "")
    detail = ", ".join(filter(None, [*details, column.type_reason]))
    label = column.context.table.declared.get(column.name, Declaration()).label
    return ColumnType(values.name, kind, detail, values.null_count(), label, column.order)


def in_order(levels: Sequence[str]) -> str:
    """Ordered levels as "low < mid < high", shortened if they are many."""
    return " < ".join(levels if len(levels) < 8 else [*levels[:5], "…", levels[-1]])
