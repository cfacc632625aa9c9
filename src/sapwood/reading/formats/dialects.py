"""Two ways of writing text that are respelled as plain CSV: single quotes, and lined-up columns."""

import re
from collections.abc import Sequence

from sapwood.reading.header import usual_width
from sapwood.reading.options import WHITESPACE
from sapwood.reading.raw_table import TextRow

_WORD = re.compile(rb'"(?:[^"\\\n]|\\.|"")*"(?!\S)|\S+')
# The space of Chinese keyboards, and a no-break space that does not group digits.
_OTHER_SPACE = re.compile("\u3000|\u00a0(?![0-9]{3})".encode())
_FIGURE = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eEdD][-+]?\d+)?|[?.]|NA|NaN|nan")
_GROUPED_DIGITS = re.compile(r"-?\d{1,3}( \d{3})+([.,]\d+)?")


def _quoted_cells(separator: str) -> re.Pattern[bytes]:
    """Matches a cell in double quotes, or one in single quotes with its content as group 1."""
    if separator == WHITESPACE:
        start, end = r"(?<!\S)", r"(?!\S)"
    else:
        mark = re.escape(separator)
        start, end = rf"(?<![^{mark}\n]) *", rf" *(?![^{mark}\n])"
    # A cell that lacks its closing quote, such as '90s, stops at the next cell that opens one.
    opening = r"\s'" if separator == WHITESPACE else rf"{mark} *'(?!{end})"
    content = rf"(?:''(?!{end})|''(?=')|\\.|(?!{opening})[^'\n]|'(?!{end}))*+"
    return re.compile(rf"""{start}(?:"(?:[^"]|"")*+"|'({content})'{end})""".encode())


def has_single_quotes(text: bytes, separator: str) -> bool:
    """Whether cells are quoted as in `'low','a, b'`, and not just a few of them by chance."""
    if b"'" not in text:
        return False
    pattern = _quoted_cells(separator)
    quoted = [match[1] for match in pattern.finditer(text)]
    if not quoted or 2 * quoted.count(None) > len(quoted):
        return False
    rest, lines = pattern.sub(b"\0", text), [line for line in text.splitlines() if line.strip()]
    if 2 * sum(b"\0" in line for line in rest.splitlines()) >= len(lines):
        return True
    # Weka quotes just those cells that hold a space or the separator.
    mark = b" " if separator == WHITESPACE else separator.encode()
    is_needed = all(
        cell is None or b" " in cell or mark in cell or b"\\" in cell for cell in quoted
    )
    has_bare_phrase = separator != WHITESPACE and re.search(rb"\w \w", rest.partition(b"\n")[2])
    return is_needed and not has_bare_phrase


def with_double_quotes(text: bytes, separator: str) -> bytes:
    def respelled(match: re.Match[bytes]) -> bytes:
        if match[1] is None:
            return match[0]
        content = re.sub(rb"\\(['\"\\%])|'(')", rb"\1\2", match[1])
        return b'"' + content.replace(b'"', b'""') + b'"'

    return _quoted_cells(separator).sub(respelled, text)


def with_tabs(text: bytes) -> bytes:
    """Put one tab for each run of spaces and tabs. A comment stays one cell."""

    def cells(line: bytes) -> list[bytes]:
        if line.startswith((b"# ", b"% ", b"|")):
            return [b" ".join(line.split())]
        return _WORD.findall(line.replace(b'\\"', b'""')) if b'"' in line else line.split()

    if not text.isascii():
        text = _OTHER_SPACE.sub(b" ", text)
    return b"\n".join(b"\t".join(cells(line)) for line in text.split(b"\n"))


def is_lined_up(head: Sequence[str], marked: Sequence[TextRow], spaced: Sequence[TextRow]) -> bool:
    """Whether blanks part the cells. The rows are split at the likeliest mark, and at blanks."""
    width, n_regular = usual_width(spaced)
    rows = [row for row in spaced if len(row.cells) == width]
    if n_regular < 2 or n_regular < 0.9 * len(spaced) - 3 or 2 * n_regular <= len(spaced):
        return False
    lines = [head[row.line - 1] for row in rows]
    marked_width, n_marked = usual_width(marked)
    n_figures = count_figures(rows)
    if 2 * n_marked > len(marked):
        if not any("\t" in line for line in lines) and (n_figures < 2 or n_figures < width - 1):
            return False
        if any(re.search(r"^[,;|]|[,;|]$", cell) for row in rows for cell in row.cells):
            return False
        # Tabs that give every row one width are separators, and two together leave a gap.
        is_even = all(len(row.cells) == marked_width for row in marked if row.line >= rows[0].line)
        if is_even and all("\t" in line for line in lines):
            return width >= marked_width + 3 and n_figures >= width - marked_width + 1
        is_ragged = any(len(row.cells) > width for row in marked) or width >= marked_width
        return is_ragged and n_regular >= n_marked and n_figures > 0 and rows[-1] is spaced[-1]
    if could_be_thousands(lines) and (len(spaced[0].cells) != width or n_regular < 6):
        return False
    # The name over a column of phrases, such as `12 kg`, seldom has as many words as they do.
    first = spaced[0]
    has_row_names = len(first.cells) == width - 1 and head[first.line - 1].startswith('"')
    lacks_names = any(map(_FIGURE.fullmatch, rows[0].cells)) or not n_figures
    is_short = len(first.cells) < width and not has_row_names
    if is_short and lacks_names and n_figures < min(width, 3) and not is_aligned(lines):
        return False
    return n_figures > 0 or (width > 2 and n_regular > 4) or is_aligned(lines)


def could_be_thousands(lines: Sequence[str]) -> bool:
    """Whether each line below the first may be one number, as `12 500` is."""
    return all(_GROUPED_DIGITS.fullmatch(line.strip()) for line in lines[1:])


def count_figures(rows: Sequence[TextRow]) -> int:
    """How many columns hold nothing but bare numbers, apart from the first row and its copies."""
    below = [row.cells for row in rows[1:] if row.cells != rows[0].cells]
    columns = zip(*(below or [row.cells for row in rows[1:]]), strict=False)
    return sum(all(map(_FIGURE.fullmatch, cells)) for cells in columns)


def is_aligned(lines: Sequence[str]) -> bool:
    """Whether most lines have blanks or quotes as no phrase would."""
    return 2 * sum(bool(re.search(r'\S(  +|\t)\S|" | "', line)) for line in lines) > len(lines)
