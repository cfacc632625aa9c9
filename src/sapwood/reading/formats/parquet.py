"""Parquet files, whose columns keep their stored types."""

from typing import TYPE_CHECKING

from sapwood.base.notices import InputError
from sapwood.data.limits import MAX_COLUMNS
from sapwood.reading.formats.source import InputFile
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import RawTable

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    from sapwood.reading.formats.arrow_table import arrow_table, block_rows, naming_damage

    with naming_damage("Parquet"):
        stored = _opened(file)
        schema = stored.schema_arrow
        if not schema.metadata:  # pandas' notes may stand in the file's own metadata alone.
            schema = schema.with_metadata(stored.metadata.metadata or {})
        size = block_rows(len(schema))
        table = arrow_table(
            "Parquet",
            schema,
            lambda names: stored.iter_batches(size, columns=names),
            options,
            keep_text,
            unordered=_without_dictionary(stored),
        )
        table.n_rows = stored.metadata.num_rows
    return table


def _opened(file: InputFile) -> "ParquetFile":
    from pyarrow.parquet import ParquetFile

    from sapwood.reading.formats.arrow_table import seekable

    try:
        return ParquetFile(
            seekable(file),
            coerce_int96_timestamp_unit="us",  # Spark's reach the year 9999, unlike nanoseconds.
            pre_buffer=False,
            # The schema lists its root and each column. Parsing one past the limit takes 1 GB.
            thrift_container_size_limit=MAX_COLUMNS + 1,
        )
    except OSError as error:
        if "Exceeded size limit" not in str(error):
            raise
        raise InputError(
            f"The file lists more columns than the limit of {MAX_COLUMNS:,}, or is damaged. Save "
            "it again, with fewer columns if it has so many."
        ) from None


def _without_dictionary(stored: "ParquetFile") -> list[str]:
    """The columns whose levels would come back in the order of their first rows."""
    from pyarrow.types import is_dictionary

    names = [field.name for field in stored.schema_arrow if is_dictionary(field.type)]
    if not names or not stored.num_row_groups:
        return []
    # A column's damaged metadata raises an error here, but would abort the process below.
    next(stored.iter_batches(1, row_groups=[0], columns=names), None)
    group, wanted = stored.metadata.row_group(0), set(names)
    paths = enumerate(stored.schema.column(at).path for at in range(group.num_columns))
    return [
        path for at, path in paths if path in wanted and not group.column(at).has_dictionary_page
    ]
