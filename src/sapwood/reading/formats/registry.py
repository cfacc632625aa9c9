"""The file formats, and the contract that each one's module fulfils."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from sapwood.base.notices import InputError, Option
from sapwood.reading.formats import (
    arff,
    arrow,
    delimited,
    foreign,
    json_records,
    packages,
    parquet,
    workbook,
)
from sapwood.reading.formats.source import InputFile, Source, open_file
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import RawTable
from sapwood.reading.size_limits import check_width


class FileFormat(Protocol):
    """A module with these two functions. Decompression and typing are done for it."""

    __name__: str

    def recognises(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes is in this format."""

    def read(self, file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
        """The file's columns, or an `InputError` that says what is wrong with it.

        With `keep_text`, cells that the file stores as text must stay text, since they will be
        written out again. Without it, a format may parse numbers itself to save time.
        """


# The first to recognise a file reads it. Delimited text takes anything, so it stays last.
FORMATS: list[FileFormat] = [
    packages,
    arff,
    workbook,
    parquet,
    arrow,
    json_records,
    foreign,
    delimited,
]


@contextmanager
def open_table(source: Source, options: ReadOptions, *, keep_text: bool) -> Iterator[RawTable]:
    with open_file(source) as file:
        file_format = next(each for each in FORMATS if each.recognises(file.head))
        if options.sheet is not None and file_format is not workbook:
            raise InputError(
                "This file is not a workbook, so it has no sheets. Leave out ", Option("sheet"), "."
            )
        table = file_format.read(file, options, keep_text)
        table.format = table.format or file_format.__name__.rpartition(".")[2]
        check_width(len(table.names))
        table.rename_patterns()
        table.name_the_unnamed(options.edition)
        yield table
