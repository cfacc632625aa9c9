"""Telling how many rows make the header: none, one, or the several of a survey's export."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest

from sapwood.base.notices import InputError, Message, Notice, Option
from sapwood.reading.cell_text import is_number_like
from sapwood.reading.column_names import folded
from sapwood.reading.header import (
    Header,
    clean_labels,
    find_header,
    looks_like_data,
    no_header,
    number_columns,
    present_cells,
    skipped_rows_notices,
    usual_width,
)
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import TextRow

_MOST_ROWS_FOUND = 4
# Cells of a lower row that add nothing to the name: SurveyMonkey's, Qualtrics' and pandas'.
_FILLER = re.compile(r'(Open-Ended )?Response|\{["\']?ImportId.*|Unnamed: \d+(_level_\d+)?')
_PLAIN_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LONGEST_LABEL = 30  # Under a full row of names, anything longer is the wording of a question.
_MOST_JUDGED = 200  # Columns. They are enough to tell a row's kind.

Rows = Sequence[TextRow]


def read_header(rows: Rows, options: ReadOptions, line_noun: str, notices: list[Notice]) -> Header:
    """The header among the first rows that are not blank."""
    doubts: list[Notice] = []
    judged = without_repeated_names(rows) if options.edition >= 2 and not options.header else rows
    plain = find_header(judged, options.header, line_noun, doubts)
    if options.header == 0:
        return no_header(rows) if options.edition >= 2 else plain
    if options.edition < 2 and not options.header_rows:
        notices += doubts
        return plain
    at = next(index for index, row in enumerate(rows) if row.line == plain.line)
    may_move = options.header is None
    start, stop = _find_span(rows, at, may_move)
    if count := options.header_rows:
        start = at if count == 1 else start
        if may_move and stop - start < count and _is_data(rows[at + 1 :]):
            start = max(0, at + 1 - count)
        if start + count > len(rows):
            raise InputError("The file has too few rows. Give ", Option("header_rows"), " fewer.")
        notices += doubts if count == 1 else []
        return _joined(rows[start : start + count])
    doubts += _odd_first_row_notices(rows[at + 1 :], line_noun)
    readings = [(_joined(rows[at : at + 1]), doubts)]
    first = _first_row_of_data(rows, at) if may_move else None
    if first is not None and first <= start:
        above = skipped_rows_notices(rows, first, line_noun)
        notice = _no_header_notice(rows[first], line_noun)
        readings.insert(0, (no_header(rows[first:]), [*above, notice]))
    elif stop - start > 1:
        above = skipped_rows_notices(rows, start if may_move else 0, line_noun)
        notice = _several_rows_notice(rows[start:stop], line_noun)
        readings.insert(0, (_joined(rows[start:stop]), [*above, notice]))
    if known := options.known_header:
        if as_trained := _header_as_trained(rows, at, may_move, known):
            return as_trained
        # Without a record of the header, the reading that gives the model its columns is right.
        readings += [(_joined(rows[at - 1 : at + 1]), [])] if at and may_move else []
        readings.sort(key=lambda reading: -_count_known(reading[0], known))
    header, doubts = readings[0]
    notices += doubts
    return header


def without_repeated_names(rows: Rows) -> Rows:
    """Leave out the header's copies over later blocks, which would make it look like data."""
    numbers = number_columns(rows, min(usual_width(rows)[0], _MOST_JUDGED))
    for at, row in enumerate(rows[: 2 * _MOST_ROWS_FOUND] if numbers else ()):
        words = {place for place, cell in present_cells(row) if not is_number_like(cell)}
        if len(words) > 1 and words >= set(numbers) and len(words) == len(row.cells):
            rows = [*rows[: at + 1], *(each for each in rows[at + 1 :] if each.cells != row.cells)]
    return rows


def _count_known(header: Header, known: Mapping[str, object]) -> int:
    return len({*map(folded, header.labels)} & {*map(folded, known)})


def _header_as_trained(
    rows: Rows, at: int, may_move: bool, known: Mapping[str, Sequence[str]]
) -> Header | None:
    """A few new rows cannot show where their header ends, but training's header can."""
    columns = {tuple(cells) for cells in known.values()}
    for depth in range(max(map(len, columns)), 1, -1):
        wanted = {cells[:depth] for cells in columns if cells[0]}
        tops = {cells[0] for cells in wanted}
        for start in range(max(0, at + 1 - depth) if may_move else at, at + 1):
            header = _joined(rows[start : start + depth])
            shared = {cells for cells in zip(*header.rows, strict=True) if cells[0] in tops}
            if shared & wanted and 2 * len(shared & wanted) > len(shared):
                return header
    is_unnamed = all(re.fullmatch(r"column_[0-9]+", name) for name in known)
    if is_unnamed and may_move and not _count_known(_joined(rows[at : at + 1]), known):
        return no_header(rows)
    return None


def _find_span(rows: Rows, at: int, may_move: bool) -> tuple[int, int]:
    """The header's rows, which include the one that would be the header if there were only one."""
    start, stop = at, at + 1
    while may_move and start and _is_above(rows[start - 1], rows[start:stop], rows[stop:]):
        start -= 1
    while stop - start < _MOST_ROWS_FOUND and stop + 1 < len(rows):
        if not _continues(rows[start:stop], rows[stop], rows[stop + 1 :]):
            break
        stop += 1
    return start, stop


def _is_above(row: TextRow, header: Rows, body: Rows) -> bool:
    """Whether a row holds groups or questions, without which the names below are not complete."""
    if row.line + 1 < header[0].line and not any("\n" in cell for cell in row.cells):
        return False
    if len(row.filled) < 2 or len(row.cells) < len(header[0].cells):
        return False
    labels = _joined(header).labels
    names = [label for label in labels if label]
    lacking = (at for at, label in enumerate(labels) if not label and row.cell(at))
    return (
        len(set(names)) < len(names)
        or any(map(_FILLER.fullmatch, header[0].filled))
        or any(other.cell(at) for at in lacking for other in body)
    )


def _continues(header: Rows, row: TextRow, body: Rows) -> bool:
    """Whether the row below a header is more of it. A number or usual category makes it data."""
    cells = dict(present_cells(row)[:_MOST_JUDGED])
    top, width = header[0], min(len(row.cells), _MOST_JUDGED)
    # A file may repeat its whole header further down.
    body = [other for other in body if other.filled not in (row.filled, top.filled)]
    values = {at: Counter(filter(None, (other.cell(at) for other in body))) for at in cells}
    new = [at for at, cell in cells.items() if cell not in values[at]]
    if any(_FILLER.fullmatch(cells[at]) for at in new):
        return True
    numbers = set(number_columns(body, width))
    if len(header) > 1 and names_the_index(_joined(header).labels, row, body):
        return True
    if len(header) > 1 and list(cells) == [0]:  # pandas gives its index's name a row.
        return bool(new) and not is_number_like(cells[0]) and len(row.cells) > 2 and bool(numbers)
    in_groups = _grouped_columns(header, body, width)
    # The column of a tick box holds nothing but its label.
    usual = [at for at in cells if at not in new and (len(values[at]) > 1 or at not in in_groups)]
    figures = [at for at, cell in cells.items() if is_number_like(cell)]
    if usual or (figures and not _are_repeated_labels(row, figures, in_groups)):
        return False
    odd = [at for at in new if at in numbers or _are_few(values[at])]
    if in_groups:
        others = [at for at in range(width) if top.cell(at) and at not in cells]
        is_bare = any(all(other.cell(at) for other in body) for at in others)
        return in_groups <= cells.keys() and (bool(odd) or (is_bare and in_groups == cells.keys()))
    questions = [at for at in odd if _is_question(cells[at]) or _is_respelled(top, row, at)]
    if len(questions) >= 2:
        return True
    # One word such as `Answer` over several columns, or a new one over each. Units are left alone.
    is_echo = len({cells[at] for at in odd}) < len(odd)
    is_whole = len(odd) >= 3 and len(cells) == len(top.filled)
    return (is_echo or is_whole) and numbers.isdisjoint(odd)


def names_the_index(labels: Sequence[str], row: TextRow, body: Rows) -> bool:
    """Whether a row only names the first columns, which have no names, as pandas' index does."""
    n_unnamed = next((at for at, label in enumerate(labels) if label), 0)
    return 0 < n_unnamed == len(row.filled) and all(
        (cell := row.cell(at))
        and not is_number_like(cell)
        and all(other.cell(at) != cell for other in body)
        for at in range(n_unnamed)
    )


def _are_few(categories: Counter[str]) -> bool:
    """Whether a column repeats its cells so much that a new one is odd."""
    return categories.total() >= max(6, 3 * len(categories))


def _odd_first_row_notices(rows: Rows, line_noun: str) -> list[Notice]:
    """Note a first row that stays as data, though nothing in it is like the rows below."""
    if len(rows) < 2 or _is_data(rows):
        return []
    row, below = rows[0], rows[1:]
    counts = [
        Counter(cell for other in below if (cell := other.cell(at)) and not is_number_like(cell))
        for at, _ in present_cells(row)[:_MOST_JUDGED]
    ]
    if not all(counts) or sum(map(_are_few, counts)) < 2:
        return []
    message = Message(
        f"{line_noun.capitalize()} {row.line} ({row.preview()}) is unlike the rows below, but was "
        "read as data. If it belongs to the header, use ",
        Message(Option("header_rows", 2), ". If not, confirm it with ", Option("header_rows", 1)),
        ".",
    )
    return [Notice("header-rows", message)]


def _grouped_columns(header: Rows, body: Rows, width: int) -> set[int]:
    """The columns that share a name with a neighbour, or hold cells under none."""
    labels = [*_joined(header).labels, *[""] * width]
    pairs = (
        (at - 1, at)
        for at in range(1, width)
        if any(labels[:at]) and labels[at] in ("", labels[at - 1])
        if any(row.cell(at) for row in body)
    )
    return {at for pair in pairs for at in pair}


def _are_repeated_labels(row: TextRow, figures: list[int], in_groups: set[int]) -> bool:
    """Whether numbers are labels, as in 2023, 2024, 2023, 2024 beside an empty first cell."""
    counts = Counter(row.cell(at) for at in figures)
    is_repeated = len(counts) > 1 and min(counts.values()) == max(counts.values()) > 1
    return is_repeated and in_groups >= set(figures) and not row.cell(0)


def _is_question(cell: str) -> bool:
    return cell.endswith(("?", "？")) or len(cell) > _LONGEST_LABEL


def _is_respelled(top: TextRow, row: TextRow, at: int) -> bool:
    """As `Start Date` is under `StartDate`."""
    return folded(row.cell(at)).replace(" ", "") == folded(top.cell(at)).replace(" ", "")


def _is_data(rows: Rows) -> bool:
    return bool(rows) and looks_like_data(rows[0], rows[1:])


def _first_row_of_data(rows: Rows, at: int) -> int | None:
    """Where data start in a file without a header. Rows with gaps may have passed for titles."""
    width = len(rows[at].cells)
    full = (index for index in range(at + 1) if len(rows[index].cells) == width)
    first = next(index for index in full if index == at or len(rows[index].filled) > 1)
    return first if _is_first_of_its_kind(rows[first], rows[first + 1 :]) else None


def _is_first_of_its_kind(row: TextRow, below: Rows) -> bool:
    """Whether a row that would be the header is plainly one more row of data."""
    below = [other for other in below if other.filled != row.filled]
    cells = dict(present_cells(row)[:_MOST_JUDGED])
    if len(cells) < 2 or len(below) < 3:
        return False
    words = [at for at, cell in cells.items() if not is_number_like(cell)]
    values = {at: {other.cell(at) for other in below} for at in words}
    usual = [at for at in words if cells[at] in values[at]]
    odd = [at for at in words if at not in usual and 3 * len(values[at]) <= len(below)]
    numbers = number_columns(below, min(len(row.cells), _MOST_JUDGED))
    if not numbers or len(words) == len(cells):
        return len(usual) >= 2 and len(usual) >= 4 * (len(words) - len(usual))
    if set(numbers) & set(words) - set(usual):
        return False
    if len(usual) > len(odd):
        return True
    # Names that are numbers, such as years, doses or wavelengths, stand in order.
    figures = [float(cell) for cell in cells.values() if _PLAIN_NUMBER.fullmatch(cell)]
    rises = {a < b for a, b in pairwise(figures) if a != b}
    is_in_order = len(rises) < 2 and len(set(figures)) == len(figures)
    return not odd and (not is_in_order or _lie_within(cells, numbers, below))


def _lie_within(cells: dict[int, str], numbers: list[int], below: Rows) -> bool:
    """Whether a row is all numbers, some with fractions, and each near those of its column."""
    if cells.keys() != set(numbers) or not any("." in cell for cell in cells.values()):
        return False
    for at in numbers:
        column = [float(cell) for row in below if _PLAIN_NUMBER.fullmatch(cell := row.cell(at))]
        if not column or not _PLAIN_NUMBER.fullmatch(cells[at]):
            return False
        spread = max(column) - min(column)
        if not min(column) - spread <= float(cells[at]) <= max(column) + spread:
            return False
    return True


def _joined(rows: Rows) -> Header:
    """Make one name of each column's cells. A group's name stands only over its first column."""
    written = [clean_labels(row.cells) for row in rows]
    columns = [list(cells) for cells in zip_longest(*written, fillvalue="")]
    levels = tuple(list(level) for level in zip(*columns, strict=True))
    if len(rows) == 1:
        return Header(rows[0].line, written[0], levels)
    parts = [["" if _FILLER.fullmatch(cell) else cell for cell in cells] for cells in columns]
    tops, lowest = [cells[0] for cells in parts], Counter(cells[-1] for cells in parts)
    # Qualtrics has a full row of short names, and then the wording of the questions.
    has_wording = any(
        _is_question(cell) or _is_respelled(rows[0], rows[1], at) or "ImportId" in rows[-1].cell(at)
        for at, cell in present_cells(rows[1])
    )
    if has_wording and all(tops) and len(set(tops)) == len(tops):
        return Header(rows[-1].line, tops, levels)
    # Where groups repeat their labels, one that occurs once is a column of its own.
    is_grid = all(levels[-1]) and any(lowest[cells[-1]] > 1 and not cells[0] for cells in parts)
    for left, cells in pairwise(parts):
        for level in range(len(rows) - 1):
            if cells[level] or not any(cells[level:]) or (is_grid and lowest[cells[-1]] == 1):
                break
            cells[level] = left[level]
    labels = [" ".join(dict.fromkeys(filter(None, cells))) for cells in parts]
    return Header(rows[-1].line, labels, levels)


def _several_rows_notice(rows: Rows, line_noun: str) -> Notice:
    text = (
        f"The header was taken to fill {line_noun}s {rows[0].line} to {rows[-1].line}, so "
        f"{line_noun} {rows[-1].line} ({rows[-1].preview()}) is not data. Confirm it with "
    )
    remedy = Message(Option("header_rows", len(rows)), ", or use ", Option("header_rows", 1), ".")
    return Notice("header-rows", Message(text, remedy))


def _no_header_notice(row: TextRow, line_noun: str) -> Notice:
    message = Message(
        f"{line_noun.capitalize()} {row.line} ({row.preview()}) looks like data, so the columns "
        "were called column_1, column_2 and so on. Confirm it with ",
        Message(Option("header", 0), ", or use ", Option("header", row.line)),
        " if these are the names.",
    )
    return Notice("header-like-data", message)
