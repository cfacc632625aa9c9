"""The few facts about a workbook that its library does not give, from the XML inside it."""

import io
import re
import zipfile
import zlib
from datetime import datetime
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook

from sapwood.reading.formats.merged_cells import Merge

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class WorkbookParts:
    ERRORS = (
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        ValueError,
        OverflowError,
        OSError,
        EOFError,
        NotImplementedError,
    )

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._names = self._open().namelist() if content.startswith(b"PK") else []
        self.is_ods = "content.xml" in self._names

    def _open(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._content))

    @cached_property
    def day_zero(self) -> datetime:
        """The day from which dates are counted. Old Macs set it to 1904."""
        markup = self._open().read("xl/workbook.xml") if "xl/workbook.xml" in self._names else b""
        is_1904 = re.search(rb"""date1904=["'](1|true)""", markup)
        return datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 31)

    def day_numbers(self, name: str) -> list[list[Any]] | None:
        """An xlsx sheet's rows with dates as stored: without its styles, they are plain numbers."""
        if "xl/styles.xml" not in self._names:
            return None
        archive, plain = self._open(), io.BytesIO()
        with zipfile.ZipFile(plain, "w") as copy:
            for part in set(self._names) - {"xl/styles.xml"}:
                copy.writestr(part, archive.read(part))
        plain.seek(0)
        sheet = CalamineWorkbook.from_filelike(plain).get_sheet_by_name(
            name, load_merged_cells=False
        )
        return sheet.to_python()

    def merges(self, sheet: CalamineSheet) -> list[Merge]:
        """The merged cells, by row number and by position among the columns that are in use."""
        ranges = self._ods_ranges(sheet.name) if self.is_ods else sheet.merged_cell_ranges
        first = sheet.start[1] if sheet.start else 0
        return [
            Merge(top + 1, bottom + 1, left - first, min(right - first, sheet.width - 1))
            for (top, left), (bottom, right) in ranges
            if 0 <= left - first < sheet.width and top <= bottom and left <= right
        ]

    def _ods_ranges(self, name: str) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        markup = self._open().read("content.xml")
        if b"-spanned=" not in markup:
            return []

        def count(element: ElementTree.Element, attribute: str) -> int:
            # pandas writes that a cell of its index spans no columns.
            return max(1, int(element.get(f"{_TABLE}number-{attribute}", 1)))

        ranges, row, is_wanted = [], 0, False
        for event, element in ElementTree.iterparse(io.BytesIO(markup), ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                row, is_wanted = 0, element.get(f"{_TABLE}name") == name
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element if is_wanted else ():
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        ranges.append(((row, column), (row + height - 1, column + width - 1)))
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
        return ranges
