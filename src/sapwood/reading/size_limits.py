"""Refusing a table that is too wide or too long, before it fills the memory."""

import re
from collections.abc import Iterator
from itertools import chain

from sapwood.base.notices import InputError
from sapwood.data.limits import MAX_COLUMNS, MAX_ROWS

_FIRST_LINES, _FIRST_BYTES = 10, 32 << 20


class TooManyRowsError(InputError):
    """The command line has a further remedy for this, which `read_table` lacks."""


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The table has more columns than the limit of {MAX_COLUMNS:,}. Check that it is not "
            "transposed, or save it with fewer columns."
        )


def check_length(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise TooManyRowsError(
            f"The table has more rows than the limit of {MAX_ROWS:,}. Save it with fewer rows."
        )


def with_width_checked(chunks: Iterator[bytes], separators: str) -> Iterator[bytes]:
    """The same chunks, unless the first long line plainly has too many cells.

    This spares splitting such lines. A doubtful one passes, and is judged once it is split.
    """
    start: list[bytes] = []
    n_lines = n_bytes = 0
    for chunk in chunks:
        start.append(chunk)
        n_lines += chunk.count(b"\n") or chunk.count(b"\r")
        n_bytes += len(chunk)
        if n_lines >= _FIRST_LINES or n_bytes >= _FIRST_BYTES:
            break
    line = next((line for line in b"".join(start).splitlines() if len(line) >= MAX_COLUMNS), b"")
    unquoted = re.sub(rb'"[^"]*"?', b"", line)
    counts = [unquoted.count(mark.encode()) for mark in separators]
    if not any(counts):  # Only blanks can part the cells.
        check_width(len(unquoted.split(maxsplit=MAX_COLUMNS)))
    # Any mark that is common may be the separator, with the others inside the cells.
    check_width(1 + min((count for count in counts if count > MAX_COLUMNS // 100), default=0))
    return chain(start, chunks)


def has_too_many_lines(chunks: Iterator[bytes]) -> bool:
    """Whether text has enough lines to pass the limit of rows."""
    n_lines = 0
    for chunk in chunks:
        n_lines += chunk.count(b"\n") or chunk.count(b"\r")
        if n_lines >= MAX_ROWS:
            return True
    return False
