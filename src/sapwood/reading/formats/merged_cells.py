"""Merged cells: in the header they group the names, and below it they stand for many cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.reading.cell_text import is_blank
from sapwood.reading.header import Header, clean_labels, looks_like_data
from sapwood.reading.header_rows import names_the_index
from sapwood.reading.non_data_rows import is_total_label
from sapwood.reading.raw_table import CellBlock, TextRow

_MAX_HEADER_ROWS = 4


class Merge(NamedTuple):
    """The first and last row number, and the first and last position of a column."""

    top: int
    bottom: int
    left: int
    right: int


def filled_in(block: CellBlock, merges: Sequence[Merge], labels: Sequence[str]) -> CellBlock:
    """Copy each merged value to the empty cells that it covers.

    A note or a total's label stays one cell, and a row with nothing of its own stays empty.
    """
    cells, lines = block
    if not merges or not cells.height:
        return block
    blank = np.column_stack([is_blank(column).to_numpy() for column in cells])
    n_filled = (~blank).sum(axis=1)
    copies: dict[int, dict[int, str]] = {}  # By column, and then by row.
    first = lines[0]
    for top, bottom, left, right in merges:
        row = top - first
        if not 0 <= row < cells.height or blank[row, left] or (n_filled[row] == 1 and left < right):
            continue
        value = cells[row, left]
        if top == bottom and is_total_label(value):
            continue
        span = slice(row, bottom - first + 1)
        # A column without a name only makes its neighbour wider.
        for column in (
            left,
            *(at for at in range(left + 1, right + 1) if any(labels[at : at + 1])),
        ):
            empty = row + np.flatnonzero(blank[span, column] & (n_filled[span] > 0))
            copies.setdefault(column, {}).update(dict.fromkeys(empty.tolist(), value))
    columns = cells.get_columns()
    for column, values in copies.items():
        if values:
            columns[column] = columns[column].clone().scatter(list(values), list(values.values()))
    return CellBlock(pl.DataFrame(columns), lines)


def merged_header(rows: Sequence[TextRow], merges: Sequence[Merge]) -> Header | None:
    """The header, if it has several rows and merged cells put its names into groups."""
    merges = [merge for merge in merges if rows[0].line <= merge.top <= rows[-1].line]
    if not merges:
        return None
    start = next((at for at, row in enumerate(rows) if _starts_table(row, merges)), len(rows))
    end = start
    while end + 1 < min(len(rows) - 1, start + _MAX_HEADER_ROWS):
        if not _continues_header(rows[end], rows[end + 1], rows[end + 2 :], merges):
            break
        end += 1
    if end == start:
        return None
    levels = [_spread(row, merges) for row in rows[start : end + 1]]
    names = [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*levels, strict=True)]
    if end + 2 < len(rows) and names_the_index(names, rows[end + 1], rows[end + 2 :]):
        end += 1
        names = [name or rows[end].cell(at) for at, name in enumerate(names)]
    written = tuple(clean_labels(row.cells) for row in rows[start : end + 1])
    return Header(rows[end].line, clean_labels(names), written)


def _spread(row: TextRow, merges: Sequence[Merge]) -> list[str]:
    """A row's cells, with each merged one in all the columns that it covers."""
    cells = [cell.strip() for cell in row.cells]
    for top, _, left, right in merges:
        if top == row.line:
            cells[left : right + 1] = [cells[left]] * (right - left + 1)
    return cells


def _starts_table(row: TextRow, merges: Sequence[Merge]) -> bool:
    """Titles have one cell, and lines such as `Date: 1 May` have a colon."""
    if len(row.filled) < 2 or any(cell.endswith((":", "：")) for cell in row.filled):
        return False
    return 2 * sum(map(bool, _spread(row, merges))) > len(row.cells)


def _continues_header(
    above: TextRow, row: TextRow, below: Sequence[TextRow], merges: Sequence[Merge]
) -> bool:
    """Whether a row names the columns of a group in the row above."""
    groups = [
        range(left, right + 1)
        for top, bottom, left, right in merges
        if top == above.line and bottom + 1 == row.line and above.cell(left)
    ]
    grouped = {
        at for group in groups if sum(bool(row.cell(at)) for at in group) > 1 for at in group
    }
    if not grouped:
        return False
    # Names may be years. Then the row is empty wherever the names above need no second part.
    single = [at for at in range(len(row.cells)) if above.cell(at) and at not in grouped]
    return (bool(single) and not any(map(row.cell, single))) or not looks_like_data(row, below)
