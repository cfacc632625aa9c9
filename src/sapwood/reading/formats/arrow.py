"""Arrow's own files and streams, and Feather, which is another name for the files."""

from collections.abc import Iterator

from sapwood.reading.formats.source import InputFile
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import RawTable

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def recognises(head: bytes) -> bool:
    # A stream starts with the length of its schema, which is padded to eight bytes.
    is_stream = head.startswith(_STREAM) and head[7:8] < b"\x10" and b"\0\0\0" in head[8:12]
    return is_stream or head.startswith(_FILE)


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    import pyarrow as pa

    from sapwood.reading.formats.arrow_table import arrow_table, naming_damage, seekable

    is_file = file.head.startswith(_FILE)

    def reader() -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
        content.seek(0)
        return pa.ipc.open_file(content) if is_file else pa.ipc.open_stream(content)

    def batches(names: list[str] | None) -> Iterator[pa.RecordBatch]:
        stored = reader()
        return map(stored.get_batch, range(stored.num_record_batches)) if is_file else iter(stored)

    with naming_damage("Arrow"):
        content = seekable(file)
        return arrow_table("Arrow", reader().schema, batches, options, keep_text)
