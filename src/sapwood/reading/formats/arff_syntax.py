"""Splitting the lines of an ARFF file into values, with Weka's quotes, escapes and comments."""

import re
from collections.abc import Sequence
from functools import cache

from sapwood.base.notices import InputError
from sapwood.reading.cell_text import shortened

Row = Sequence[str | None]

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[,{{}}'"]|[^\s,{{}}%]+""")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(\{{|[^\s%\[]*)(.*)")
_NEEDS_TOKENS = re.compile(r"""[\s'"{}%]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "SSS": "%f", "a": "%p"},
    **{"EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z"},
}


def attribute_parts(number: int, text: str) -> tuple[str, str, str]:
    """The name, the type in lower case or `{`, and the rest: a list, or a date's format."""
    if not (parts := _ATTRIBUTE.match(text)) or not (name := _unquoted(parts[1]).strip()):
        raise InputError(f"The attribute on line {number} has no name. Give it one.")
    kind, rest = parts[2].lower(), parts[3]
    return name, kind, _text(_tokens(number, rest)) if kind == "date" else rest


def nominal_values(number: int, text: str) -> list[str]:
    """`text` follows the opening brace."""
    tokens = _tokens(number, text)
    if "}" not in tokens:
        raise InputError(f"The list on line {number} is not closed. End the line with }}.")
    return [_text(field) for field in _fields(tokens[: tokens.index("}")])]


def row_values(number: int, line: str, zeros: Row) -> tuple[Row, str]:
    """A dense or sparse row's values, with None for a gap, and its weight."""
    weight = "1"
    if not _NEEDS_TOKENS.search(line):
        values = [None if value == "?" else value for value in line.split(",") if value]
    else:
        tokens = _tokens(number, line)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weight, tokens = tokens[-2], tokens[:-3]
        if tokens[0] == "{":
            return _sparse_values(number, tokens, zeros), weight
        values = [*map(_value, _fields(tokens) if len(zeros) > 1 else [tokens])]
    if len(values) != len(zeros):
        raise InputError(
            f"Line {number} has {len(values):,} value(s), but the header declares {len(zeros):,}. "
            "Write ? for a gap, and put a value that holds a comma or % in quotes."
        )
    return values, weight


def _sparse_values(number: int, tokens: list[str], zeros: Row) -> Row:
    if "}" not in tokens or {*tokens[tokens.index("}") + 1 :]} - {","}:
        raise InputError(f"The sparse row on line {number} does not end with }}. Mend it.")
    values = list(zeros)
    for index, *value in _fields([*tokens[1 : tokens.index("}")], ","]):
        if not (value and re.fullmatch("[0-9]{1,9}", index) and int(index) < len(values)):
            raise InputError(
                f"The sparse row on line {number} has {shortened(' '.join([index, *value]))!r}. "
                f"Write an index from 0 to {len(values) - 1}, a space and a value."
            )
        values[int(index)] = _value(value)
    return values


def _tokens(number: int, text: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise InputError(f"Line {number} opens a quote that is never closed. Close it.")
    return tokens


def _fields(tokens: list[str]) -> list[list[str]]:
    """The words between commas. Where there is no comma, spaces separate the values."""
    if "," not in tokens:
        return [[token] for token in tokens]
    fields: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            fields.append([])
        else:
            fields[-1].append(token)
    return [field for field in fields if field]  # Weka takes a run of commas for one.


def _value(words: list[str]) -> str | None:
    """In quotes, a question mark is a value."""
    return None if words == ["?"] else _text(words)


def _text(words: list[str]) -> str:
    return " ".join(map(_unquoted, words))


def _unquoted(word: str) -> str:
    if word[0] not in "'\"":
        return word
    text = _ESCAPE.sub(_unescaped, word[1:-1])
    # Java writes a character past 16 bits as two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 1:
        return _ESCAPED.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))


@cache
def strptime_format(java_format: str) -> str:
    """Turn a pattern of Java's SimpleDateFormat into one of Python's."""

    def translated(part: re.Match[str]) -> str:
        if not part[1]:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if field := _DATE_FIELDS.get(part[0]) or _DATE_FIELDS.get(part[1]):
            return field
        raise InputError(
            f"The date format {shortened(java_format)!r} has {part[0]!r}, which is not read. Write "
            "the dates as yyyy-MM-dd HH:mm:ss, or declare the attribute a string."
        )

    return re.sub(r"'[^']*'|%|([A-Za-z])\1*", translated, java_format)
