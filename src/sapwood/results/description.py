"""How a file was read, column by column, with nothing fitted."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from sapwood.base.notices import Notice
from sapwood.data.schema import Level, Task

if TYPE_CHECKING:
    from sapwood.reading.columns.description import ColumnType
    from sapwood.reading.load import Layout


@dataclass(frozen=True, slots=True, kw_only=True)
class ColumnSummary:
    type: ColumnType
    n_distinct: int  # Gaps do not count.
    range: tuple[float, float] | tuple[date, date] | None  # Of numbers and dates.
    # Of the other kinds, with their rows: in their order if they have one, or else commonest first.
    levels: tuple[tuple[Level, int], ...] | None
    warnings: tuple[Notice, ...]  # The reader's, about this column's cells alone.
    error: str | None  # Why it could not be read.


@dataclass(frozen=True, slots=True, kw_only=True)
class TableDescription:
    source: str  # The file's name.
    layout: Layout
    n_rows: int  # All that were read.
    n_sampled: int | None  # None if no sample was drawn.
    target: str | None
    task: Task | None
    columns: tuple[ColumnSummary, ...]  # Those that were read, in the file's order.
    left_out: dict[str, str]  # Column -> why a fit would not use it.
    errors: tuple[Notice, ...]  # Each would stop a fit.
    warnings: tuple[Notice, ...]
