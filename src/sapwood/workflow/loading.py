"""Loading a dataset from a file or a pipe, with a digest of its bytes for the seal."""

import hashlib
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from sapwood.reading.load import load_table
from sapwood.reading.options import ReadOptions
from sapwood.workflow.dataset import Dataset, Roles, make_dataset
from sapwood.workflow.paths import require_input, source_name


def load_dataset(table: str, options: ReadOptions, roles: Roles) -> Dataset:
    require_input(table)
    path = Path(table).expanduser()
    if table == "-" or path.is_fifo() or path.is_char_device():
        with nullcontext(sys.stdin.buffer) if table == "-" else path.open("rb") as pipe:
            reader: Any = _HashingReader(pipe)
            loaded, digest = load_table(reader, options), reader.digest
    else:
        loaded = load_table(table, options)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    return make_dataset(loaded, roles, options, source_name(table), digest.hexdigest())


class _HashingReader:
    """Hashes a pipe as it is read, since it cannot be read again."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        self.digest.update(content := self._stream.read(size))
        return content
