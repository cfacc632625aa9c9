"""JSON lines, or a JSON array: each object is a row, and its keys name the columns."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from sapwood.base.notices import InputError
from sapwood.reading.formats.source import InputFile, head_text, text_blocks
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable
from sapwood.reading.size_limits import check_length, check_width

_BLOCK_ROWS = 20_000
_REMEDY = (
    'Save one object for each row, as pandas\' to_json(orient="records", lines=True) does, or '
    "save the table as CSV."
)


def recognises(head: bytes) -> bool:
    return re.match(r'\s*(\[\s*\{|\{\s*"|\[\s*\[\s*["\d-])', head_text(head)) is not None


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    """The last row may bring a new key, so all are read before the first is handed over."""
    text = text_blocks(file.chunks, options.encoding)
    is_array = head_text(file.head).lstrip().startswith("[")
    records = _array_records(text) if is_array else _line_records(text)
    names: dict[str, None] = {}
    with_floats: set[str] = set()
    blocks: list[CellBlock] = []
    n_rows = 0
    while numbered := list(islice(records, _BLOCK_ROWS)):
        lines, rows = zip(*numbered, strict=True)
        n_rows += len(rows)
        if options.sample is None and not keep_text:
            check_length(n_rows)
        if n_rows == 1 and not is_array:
            _refuse_document(rows[0])
        columns = _columns(rows)
        names |= dict.fromkeys(columns)
        check_width(len(names))
        with_floats |= {name for name, cells in columns.items() if float in map(type, cells)}
        cells = {name: _as_text(cells) for name, cells in columns.items()}
        blocks.append(CellBlock(pl.DataFrame(cells), pl.Series(lines)))
    if not names:
        raise InputError("The JSON has no keys to name the columns. ", _REMEDY)
    return RawTable(
        format="json",
        names=list(names),
        blocks=(_with_all_columns(block, names) for block in blocks),
        line_noun="row" if is_array else "line",
        decimal_point_columns=with_floats,
    )


def _line_records(text: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for first, block in text:
        for line, record in enumerate(block.decode().split("\n"), first):
            if record.strip():
                yield line, _as_record(_parse(record, line), f"Line {line}")


def _array_records(text: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for row, record in enumerate(_parse(b"".join(block for _, block in text).decode(), 1), 1):
        yield row, _as_record(record, f"Item {row}")


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        fault = f"line {first_line + error.lineno - 1}, column {error.colno}: {error.msg}"
    except (ValueError, RecursionError):
        fault = "a number is too long, or the nesting too deep"
    raise InputError(f"The file cannot be read as JSON lines or a JSON array ({fault}). ", _REMEDY)


def _as_record(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place} of the JSON is not an object with named values. ", _REMEDY)
    check_width(len(value))
    return value


def _refuse_document(record: dict[str, Any]) -> None:
    """A lone object may hold a whole table, as pandas' `to_json()` writes it by default."""
    inner = [value for value in record.values() if isinstance(value, dict | list)]
    lists = [value for value in inner if isinstance(value, list) and value]
    if len(inner) == len(record) or any(isinstance(each[0], dict | list) for each in lists):
        raise InputError("The file is one JSON object, and not a row on each line. ", _REMEDY)


def _columns(rows: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each key's values. An object inside a row gives columns such as `address.town`."""
    rows = list(rows)
    keys = dict.fromkeys(key for row in rows for key in row)
    check_width(len(keys))
    pending = [(key, [row.get(key) for row in rows]) for key in reversed(keys)]
    columns: dict[str, list[Any]] = {}
    while pending:
        name, cells = pending.pop()
        if dict in map(type, cells):
            objects = [cell if isinstance(cell, dict) else {} for cell in cells]
            keys = dict.fromkeys(key for each in objects for key in each)
            check_width(len(columns) + len(keys))
            pending += [
                (f"{name}.{key}", [each.get(key) for each in objects]) for key in reversed(keys)
            ]
            cells = [None if isinstance(cell, dict) else cell for cell in cells]
            if cells.count(None) == len(cells):
                continue
        name = _encodable(name)
        if name in columns:
            raise InputError(f"Two keys of the JSON both give the column {name!r}. Rename one.")
        columns[name] = cells
    return columns


def _as_text(cells: list[Any]) -> pl.Series:
    return pl.Series([None if cell is None else _spelled(cell) for cell in cells], dtype=pl.String)


def _spelled(value: Any) -> str:
    if type(value) in (int, float):
        return repr(value)
    return _encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    """JSON can spell half of an emoji, which is no character."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _with_all_columns(block: CellBlock, names: Iterable[str]) -> CellBlock:
    present = block.cells.to_dict()
    empty = pl.Series(dtype=pl.String).clear(len(block.lines))
    return CellBlock(pl.DataFrame({name: present.get(name, empty) for name in names}), block.lines)
