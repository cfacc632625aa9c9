"""Finding the header among the first rows of a file, and naming the columns."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from sapwood.base.notices import InputError, Notice
from sapwood.reading.tidy import GAPS, is_figure, shortened, tidy

HEAD_ROWS = 200


class Record(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    def cell(self, place: int) -> str:
        return self.cells[place].strip() if place < len(self.cells) else ""


class Header(NamedTuple):
    line: int  # The data starts below this line.
    labels: list[str]  # Empty where a column has no name.


def usual_width(records: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells, titles aside, and how many records have it."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_header(
    records: Sequence[Record], line: int | None, unit: str, notices: list[Notice]
) -> Header:
    """Choose the header among records that are not blank, unless the user gave its line."""
    if not records:
        raise InputError("The file is empty: it has no header and no rows. Export it again.")
    if line == 0:
        return Header(0, [f"column_{place + 1}" for place in range(usual_width(records)[0])])
    if line is None:
        place = _header_place(records)
        notices.extend(_doubts(records, place, unit))
        record = records[place]
    elif chosen := [record for record in records if record.line == line]:
        record = chosen[0]
    else:
        raise InputError(f"There are no column names on {unit} {line}. Give --header another.")
    labels = tidy(pl.Series(record.cells, dtype=pl.String)).str.replace_all(r"\s+", " ").to_list()
    return Header(record.line, labels)


def _header_place(records: Sequence[Record]) -> int:
    """The first record that fills most of the table's width, or a fuller row of labels below."""
    width = usual_width(records)[0]
    sizes = [len(record.filled) for record in records]
    fullest = min(max(sizes), width)
    place = next(place for place, size in enumerate(sizes) if 2 * size > fullest)
    for later in range(place + 1, len(records) - 1):
        if sizes[place] < sizes[later] <= width:
            if looks_like_data(records[later], records[later + 1 :]):
                break
            place = later
    below = records[place + 1 :]
    if sum(len(record.cells) == 1 for record in below) * 2 > len(below) or not below:
        return 0 if len(records[0].cells) == 1 else place  # One column, with a stray separator.
    # A lone name over rows of data is the header of a ragged table, and no title.
    if place == 1 and _heads_figures(records[1], records[2:]) and not _has_label(records[1]):
        return 0
    return place


def _has_label(record: Record) -> bool:
    return not all(map(is_figure, record.filled))


def looks_like_data(record: Record, others: Sequence[Record]) -> bool:
    """Whether a record has a figure, or a cell that other rows have in the same column."""
    cells = [(place, record.cell(place)) for place in range(len(record.cells))]
    return any(
        is_figure(cell) or any(other.cell(place) == cell for other in others)
        for place, cell in cells
        if cell not in GAPS and cell != "-"
    )


def figure_columns(records: Sequence[Record], width: int) -> list[int]:
    """The places of the columns that hold mostly numbers or dates."""
    columns = (
        [cell for record in records[:20] if (cell := record.cell(place)) not in GAPS]
        for place in range(width)
    )
    return [at for at, cells in enumerate(columns) if 2 * sum(map(is_figure, cells)) > len(cells)]


def _heads_figures(record: Record, below: Sequence[Record]) -> bool:
    places = figure_columns(below, len(record.cells))
    return bool(places) and all(is_figure(record.cell(place)) for place in places)


def _doubts(records: Sequence[Record], place: int, unit: str) -> list[Notice]:
    header, notices = records[place], []
    # A title fills one cell, and needs no remark.
    if skipped := [record for record in records[:place] if len(record.filled) > 1]:
        message = (
            f"The column names were taken from {unit} {header.line}, and {unit} {skipped[0].line} "
            f"({shortened(', '.join(skipped[0].filled))!r}) was left out. If that is wrong, give "
            f"the {unit} of the names with --header."
        )
        notices.append(Notice("rows-above-header", message))
    if _heads_figures(header, records[place + 1 :]):
        message = (
            f"The header on {unit} {header.line} ({shortened(', '.join(header.filled))!r}) looks "
            f"like data. Use --header 0 if the columns have no names, or --header {header.line} "
            "if these are the names."
        )
        notices.append(Notice("header-like-data", message))
    return notices
