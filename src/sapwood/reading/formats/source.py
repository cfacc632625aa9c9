"""Opening a file or a stream, and turning its bytes into blocks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import webencodings

from sapwood.base.notices import InputError, Message, Option
from sapwood.base.types import PathLike
from sapwood.reading.formats.archive import table_in

Source = PathLike | IO[bytes]

BLOCK_BYTES = 4 << 20
# Decoding copies its text twice. Copies this small stay in the cache, and need no fresh memory.
_CHUNK_BYTES = 128 << 10
_SIGNATURE_BYTES = 10
_MAX_LAYERS = 3  # Such as a gzipped table in a zip archive. An archive can hold itself.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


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
        stream, first = file, _read(file, _SIGNATURE_BYTES)
        for _ in range(_MAX_LAYERS):
            if first.startswith(_ZIP):
                stream = stream if path and stream.seekable() else _in_memory(first, stream)
                if (inner := _unzipped(stream)) is None:
                    stream.seek(len(first))
                    break
            elif (inner := _decompressed(first, stream)) is None:
                break
            stream = stack.enter_context(inner)
            first, path = _read(stream, _SIGNATURE_BYTES), None
        size = min(_CHUNK_BYTES, BLOCK_BYTES)
        rest = iter(lambda: _read(stream, size), b"")
        head = [first, *islice(rest, 1)]
        on_disk = path.absolute() if path and path.is_file() else None
        yield InputFile(b"".join(head), chain(head, rest), on_disk)


def _decompressed(first: bytes, rest: IO[bytes]) -> IO[bytes] | None:
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, first):
            return decompress(io.BufferedReader(_PrefixedStream(first, rest)))
    return None


def _in_memory(first: bytes, rest: IO[bytes]) -> IO[bytes]:
    """A zip archive lists its files at its end, which a pipe cannot seek."""
    return io.BytesIO(b"".join([first, *iter(lambda: _read(rest, BLOCK_BYTES), b"")]))


def _unzipped(stream: IO[bytes]) -> IO[bytes] | None:
    try:
        archive = zipfile.ZipFile(stream)
        member = table_in(archive)
        return None if member is None else archive.open(member)
    except InputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
        raise InputError(
            f"This zip archive or workbook cannot be opened ({error}). It may be damaged or cut "
            "short. Save it again, or unzip it and give its table."
        ) from None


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


def _read(stream: IO[bytes], size: int) -> bytes:
    try:
        return stream.read(size)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"The file is damaged or cut short ({error}). Save it again.") from None


def head_text(head: bytes) -> str:
    """The start of a file as text, well enough to recognise a format by."""
    return webencodings.decode(head[:4096], webencodings.UTF8, errors="replace")[0]


def unknown_encoding_error(name: str) -> InputError:
    remedy = Message("Give ", Option("encoding"), " a name such as gbk or cp1252.")
    return InputError(f"There is no encoding {name!r}. ", remedy)


def text_blocks(chunks: Iterator[bytes], encoding: str | None) -> Iterator[tuple[int, bytes]]:
    """Yield blocks of whole lines, as (number of the first line, UTF-8 text with line feeds)."""
    label = encoding or "utf-8"
    try:
        "a".encode(label, "replace")  # Unlike a lookup, this refuses codecs not meant for files.
    except (LookupError, ValueError):
        raise unknown_encoding_error(label) from None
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
