"""Opening a file or a stream, and turning its bytes into blocks of whole lines."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import webencodings

from sapwood.base.notices import InputError, Message, Option
from sapwood.base.types import PathLike

Source = PathLike | IO[bytes]

BLOCK_BYTES = 4 << 20
# Decoding copies its text twice. Copies this small stay in the cache, and need no fresh memory.
_CHUNK_BYTES = 128 << 10
_GZIP = b"\x1f\x8b"


class InputFile(NamedTuple):
    """An open file, already decompressed. Its content can be read once."""

    head: bytes  # Its start, by which a format recognises it. `chunks` includes these bytes.
    chunks: Iterator[bytes]
    path: Path | None  # Set where a library can read the same bytes from disk.

    def read(self) -> bytes:
        return b"".join(self.chunks)


@contextmanager
def open_file(source: Source) -> Iterator[InputFile]:
    """Open a path, `-` for standard input, or a binary file."""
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
            stream = stack.enter_context(gzip.open(io.BufferedReader(_PrefixedStream(first, file))))
            first, path = _read(stream, 8), None
        size = min(_CHUNK_BYTES, BLOCK_BYTES)
        rest = iter(lambda: _read(stream, size), b"")
        head = [first, *islice(rest, 1)]
        on_disk = path.absolute() if path and path.is_file() else None
        yield InputFile(b"".join(head), chain(head, rest), on_disk)


class _PrefixedStream(io.RawIOBase):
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


def text_blocks(chunks: Iterator[bytes], encoding: str | None) -> Iterator[tuple[int, bytes]]:
    """Yield blocks of whole lines, as (number of the first line, UTF-8 text with line feeds)."""
    label = encoding or "utf-8"
    try:
        "".encode(label)  # Unlike a lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        remedy = Message("Give ", Option("encoding"), " a name such as gbk or cp1252.")
        raise InputError(f"There is no encoding {label!r}. ", remedy) from None
    decoder = webencodings.IncrementalDecoder(
        webencodings.Encoding(label, codecs.lookup(label)), errors="strict"
    )
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    pending: list[bytes] = []
    line, n_lines = 1, 0
    bytes_to_go = BLOCK_BYTES // 4  # The first block is short, since it is parsed as text only.
    for chunk in chain(chunks, [b""]):
        try:
            text = line_ends.decode(decoder.decode(chunk, not chunk), not chunk).encode()
        except UnicodeError as error:
            line_end = line_ends.decode("", final=True).replace("\n", "\r")  # May be half of CRLF.
            before = b"".join(pending).decode() + line_end
            raise _undecodable(error, decoder.encoding, line, before) from None
        bytes_to_go -= len(chunk)
        n_lines += count_bytes(text, "\n")
        if bytes_to_go <= 0 and (end := text.rfind(b"\n") + 1):
            yield line, b"".join([*pending, text[:end]])
            pending, line, n_lines, bytes_to_go = [text[end:]], line + n_lines, 0, BLOCK_BYTES
        else:
            pending.append(text)
    if rest := b"".join(pending):
        yield line, rest if rest.endswith(b"\n") else rest + b"\n"


def count_bytes(content: bytes, mark: str) -> int:
    """Count one ASCII character, three times as fast as `bytes.count` does."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(mark)))


def _undecodable(
    error: UnicodeError, encoding: webencodings.Encoding, line: int, decoded: str
) -> InputError:
    """Locate the bad byte. `decoded` is the text from `line` up to the chunk that holds it."""
    location = ""
    if isinstance(error, UnicodeDecodeError):
        before = decoded + error.object[: error.start].decode(encoding.codec_info.name, "replace")
        lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        location = (
            f": line {line + len(lines) - 1}, column {len(lines[-1]) + 1} has the byte "
            f"0x{error.object[error.start]:02x}"
        )
    return InputError(
        f"The file is not {encoding.name.upper()} text{location}. Name its encoding, such as ",
        Message(Option("encoding", "gbk"), " (Chinese Windows) or "),
        Message(Option("encoding", "cp1252"), " (Western Windows)."),
    )
