"""Choosing the separator and the quotes of delimited text, from its first lines."""

import csv
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sapwood.base.notices import Message, Notice, Option
from sapwood.reading.cell_text import is_number_like
from sapwood.reading.column_names import folded
from sapwood.reading.formats import dialects
from sapwood.reading.formats.splitter import head_rows
from sapwood.reading.header import (
    usual_width,
)
from sapwood.reading.options import WHITESPACE, ReadOptions
from sapwood.reading.raw_table import TextRow

SEPARATORS = ",;\t|"
_WIDE_COMMA = "，"  # As Chinese keyboards type it.
_INNER_BLANK = re.compile(r"\S[ \t\u3000]+\S")


class Dialect(NamedTuple):
    separator: str
    has_single_quotes: bool

    @property
    def mark(self) -> str:
        """The separator of the respelled text."""
        return {WHITESPACE: "\t", _WIDE_COMMA: ","}.get(self.separator, self.separator)

    def respelled(self, text: bytes) -> bytes:
        if self.separator == _WIDE_COMMA:
            return text.replace(_WIDE_COMMA.encode(), b",")
        if self.has_single_quotes:
            text = dialects.with_double_quotes(text, self.separator)
        return dialects.with_tabs(text) if self.separator == WHITESPACE else text

    def rows(self, head: Sequence[str]) -> list[TextRow]:
        lines = first_lines(self.respelled("".join(head).encode()), len(head))
        # Under the wrong mark, a wide table's line is one cell, and longer than `csv` allows.
        longest = csv.field_size_limit()
        is_cut = (len(line) > longest and self.mark not in line[:longest] for line in lines)
        kept = ["…\n" if cut else line for line, cut in zip(lines, is_cut, strict=True)]
        return head_rows(kept, self.mark)


def first_lines(text: bytes, count: int) -> list[str]:
    return [line.decode() + "\n" for line in text.split(b"\n", count)[:-1]]


def choose_dialect(
    head: list[str], text: bytes, separator: str | None, options: ReadOptions, notices: list[Notice]
) -> Dialect:
    def dialect(mark: str) -> Dialect:
        return Dialect(mark, options.edition >= 2 and dialects.has_single_quotes(text, mark))

    if separator:
        return dialect(separator)
    marked = _choose_separator(head, dialect)
    is_one_name = bool(head) and folded(head[0]) in map(folded, options.known_header)
    lines = [line for line in head if line.strip()]
    if options.edition < 2 or is_one_name:
        return marked
    wide = Dialect(_WIDE_COMMA, has_single_quotes=False)
    if lines and all(_WIDE_COMMA in line and marked.mark not in line for line in lines):
        return wide if usual_width(wide.rows(head))[1] == len(lines) else marked
    if 2 * sum(bool(_INNER_BLANK.search(line)) for line in lines) <= len(lines):
        return marked
    spaced = dialect(WHITESPACE)
    rows = spaced.rows(head)
    width, marked_rows = usual_width(rows)[0], marked.rows(head)
    # A few new rows show little, but one column is too few for a model that has several.
    if 1 < len(options.known_header) <= width and usual_width(marked_rows)[0] == 1:
        return spaced
    if not dialects.is_lined_up(head, marked_rows, rows):
        return marked
    n_figures = dialects.count_figures([row for row in rows if len(row.cells) == width])
    is_sure = n_figures >= min(width, 3) and not dialects.could_be_thousands(lines)
    if not is_sure and not dialects.is_aligned(lines):
        message = Message(
            f"The lines were split at their spaces, into {width} columns. Confirm it with ",
            Message(Option("separator", WHITESPACE), ", or use ", Option("separator", "tab")),
            " if each line is one phrase.",
        )
        notices.append(Notice("split-at-spaces", message))
    return spaced


def _choose_separator(head: Sequence[str], dialect: Callable[[str], Dialect]) -> Dialect:
    """The mark that gives the most rows of one width, and then the most numbers and dates."""

    def score(candidate: Dialect) -> tuple[int, float, int]:
        rows = candidate.rows(head)
        width, n_regular = usual_width(rows)
        if not n_regular or (2 * n_regular < len(rows) and len(rows[0].cells) == 1):
            return 0, 0.0, 0
        cells = [cell for row in rows[-10:] for cell in row.filled]
        # Titles may stand above the table, but from its first row on every line should fit.
        first = next(at for at, row in enumerate(rows) if len(row.cells) == width)
        misfits = len(rows) - first - n_regular
        return max(1, n_regular - misfits), sum(map(is_number_like, cells)) / len(cells), width

    marks = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in head)]
    return max(map(dialect, marks), key=score) if len(marks) > 1 else dialect(",")
