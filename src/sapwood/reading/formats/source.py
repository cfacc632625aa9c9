"""Opening a file or a stream, and turning its bytes into blocks of whole lines."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import webencodings

from sapwood.base.notices import InputError

Source = str | os.PathLike[str] | IO[bytes]

BLOCK_BYTES = 4 << 20
# Decoding copies its text twice. Copies this small stay in the cache, and need no fresh memory.
_PIECE_BYTES = 128 << 10
_GZIP = b"\x1f\x8b"
_SIGNATURES = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"PAR1\x15": "parquet"}


class Opened(NamedTuple):
    format: str  # text, workbook or parquet
    pieces: Iterator[bytes]
    path: Path | None  # Set where a library can read the same bytes from disk.


@contextmanager
def opened(source: Source) -> Iterator[Opened]:
    """Open a path, `-` for standard input, or a binary file. Its first bytes give its format."""
    with ExitStack() as stack:
        path = None
        if source == "-":
            file: IO[bytes] = sys.stdin.buffer
        elif isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            try:
                file = stack.enter_context(path.open("rb"))
            except OSError as error:
                raise InputError(
                    f"Cannot open {str(path)!r}: {error.strerror}. Give the path of a table."
                ) from None
        elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
            raise InputError(f"Give a path or a binary file, not a {type(source).__name__}.")
        else:
            file = source
        first = file.read(8)
        stream: IO[bytes] | gzip.GzipFile = file
        if first.startswith(_GZIP):
            stream = stack.enter_context(gzip.open(io.BufferedReader(_Rejoined(first, file))))
            first, path = _read(stream, 8), None
        kind = next((kind for mark, kind in _SIGNATURES.items() if first.startswith(mark)), "text")
        size = min(_PIECE_BYTES, BLOCK_BYTES)
        pieces = chain([first], iter(lambda: _read(stream, size), b""))
        yield Opened(kind, pieces, path.absolute() if path and path.is_file() else None)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, first: bytes, rest: IO[bytes]) -> None:
        self._first, self._rest = io.BytesIO(first), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._first.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _read(stream: IO[bytes] | gzip.GzipFile, size: int) -> bytes:
    try:
        return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The file is damaged or cut short ({error}). Save it again.") from None


def text_blocks(pieces: Iterator[bytes], encoding: str | None) -> Iterator[tuple[int, bytes]]:
    """Yield (number of the first line, UTF-8 text). Every line ends with a line feed."""
    label = encoding or "utf-8"
    try:
        "".encode(label)  # Unlike a lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {label!r}. Give --encoding a name such as gbk or cp1252."
        ) from None
    decoder = webencodings.IncrementalDecoder(
        webencodings.Encoding(label, codecs.lookup(label)), errors="strict"
    )
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    held: list[bytes] = []
    line, n_lines = 1, 0
    wanted = BLOCK_BYTES // 4  # The first block is short, since it is read the slow way.
    for piece in chain(pieces, [b""]):
        try:
            text = line_ends.decode(decoder.decode(piece, not piece), not piece).encode()
        except UnicodeError as error:
            held_back = line_ends.decode("", final=True).replace("\n", "\r")  # May be half of CRLF.
            before = b"".join(held).decode() + held_back
            raise _undecodable(error, decoder.encoding, line, before) from None
        wanted -= len(piece)
        n_lines += count_bytes(text, "\n")
        if wanted <= 0 and (end := text.rfind(b"\n") + 1):
            yield line, b"".join([*held, text[:end]])
            held, line, n_lines, wanted = [text[end:]], line + n_lines, 0, BLOCK_BYTES
        else:
            held.append(text)
    if rest := b"".join(held):
        yield line, rest if rest.endswith(b"\n") else rest + b"\n"


def count_bytes(content: bytes, mark: str) -> int:
    """Three times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(mark)))


def _undecodable(
    error: UnicodeError, encoding: webencodings.Encoding, line: int, rest: str
) -> InputError:
    place = ""
    if isinstance(error, UnicodeDecodeError):
        before = rest + error.object[: error.start].decode(encoding.codec_info.name, "replace")
        lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        place = (
            f": line {line + len(lines) - 1}, column {len(lines[-1]) + 1} has the byte "
            f"0x{error.object[error.start]:02x}"
        )
    return InputError(
        f"The file is not {encoding.name.upper()} text{place}. Name its encoding, such as "
        "--encoding gbk (Chinese Windows) or --encoding cp1252 (Western Windows)."
    )
