"""Reading the table that a command was given."""

import hashlib
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from sapwood.base.notices import InputError
from sapwood.cli.options import Columns, File
from sapwood.cli.paths import source_name
from sapwood.export.wording import printable
from sapwood.reading.load import load_table
from sapwood.reading.options import ReadOptions, parse_ordered
from sapwood.workflow.dataset import Dataset, Roles, read_dataset


def read_options(file: File, columns: Columns | None = None, /, **further: Any) -> ReadOptions:
    given = asdict(file) | further
    if columns is not None:
        given |= asdict(columns) | {"ordered": parse_ordered(columns.ordered or ())}
    return ReadOptions(**{name: value for name, value in given.items() if value is not None})


def require_input(table: str) -> None:
    if table == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("'-' reads standard input, but nothing is piped in. Give a table's path.")


def load_dataset(table: str, options: ReadOptions, roles: Roles) -> tuple[Dataset, str]:
    """The dataset, and a digest of the bytes that it was read from."""
    require_input(table)
    path = Path(table).expanduser()
    if table != "-" and (path.is_file() or not (path.is_fifo() or path.is_char_device())):
        loaded = load_table(table, options)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    else:
        with ExitStack() as stack:
            stream: Any = _Digesting(
                sys.stdin.buffer if table == "-" else stack.enter_context(path.open("rb"))
            )
            loaded, digest = load_table(stream, options), stream.digest
    return read_dataset(loaded, printable(source_name(table)), roles, options), digest.hexdigest()


class _Digesting:
    """A pipe can be read only once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        self.digest.update(content := self._stream.read(size))
        return content
