"""Excel workbooks, of which one sheet is read as cells of text."""

import io
import posixpath
import re
import zipfile
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl

from sapwood.base.notices import InputError, Message, Notice, Option, listed, nearest_names
from sapwood.reading.cell_text import blank_rows
from sapwood.reading.column_names import match_column
from sapwood.reading.columns.numbers import AMBIGUOUS_MARK
from sapwood.reading.formats.source import InputFile
from sapwood.reading.header import HEAD_ROWS, find_header, name_columns
from sapwood.reading.options import ReadOptions
from sapwood.reading.raw_table import CellBlock, RawTable

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_ERROR_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]*)'
)


def recognises(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))  # A zip archive, or an old xls.


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> RawTable:
    """Every cell is read as text, whatever `keep_text` says."""
    import fastexcel

    content, sheet = file.read(), options.sheet
    notices: list[Notice] = []
    try:
        book = fastexcel.read_excel(content)
        name = _first_table(book, notices) if sheet is None else _find_sheet(book, sheet)
        text = _load(book, name, "string")
        if blank_rows(text).all():
            remedy = Message("Choose another with ", Option("sheet"), ".")
            raise InputError(f"Sheet {name!r} is empty: it has no rows. ", remedy)
        stored = _load(book, name, "float")
        text = pl.DataFrame([_exact_text(cells, stored[cells.name]) for cells in text])
        _note_error_cells(content, name, notices)
        decimal_point_columns = _point_columns(book, name, text)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"The file cannot be read as a workbook ({str(error).splitlines()[0]}). It may be "
            "damaged, locked by a password or another kind of archive. Save it as xlsx or CSV."
        ) from None
    block = CellBlock.numbered(text)
    head = block.filter(~blank_rows(text)).slice(0, HEAD_ROWS + (options.header or 0))
    header = find_header(head.text_rows(), options.header, "row", notices)
    return name_columns(header, iter([block.slice(header.line)]), notices, decimal_point_columns)


def _load(book: "ExcelReader", name: str, dtype: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)  # type: ignore[call-overload]
    frame: pl.DataFrame = sheet.to_polars()
    return frame.rename({name: str(position) for position, name in enumerate(frame.columns)})


def _find_sheet(book: "ExcelReader", sheet: str | int) -> str:
    names = book.sheet_names
    if isinstance(sheet, str) and (found := match_column(sheet, names)):
        return found
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    remedy = Message(" Give ", Option("sheet"), " a name, or a place counted from 1.")
    raise InputError(f"There is no sheet {sheet!r}. {nearest_names(str(sheet), names)}", remedy)


def _first_table(book: "ExcelReader", notices: list[Notice]) -> str:
    """The first sheet that holds a table. Notes have one column, or hardly any rows."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    shapes = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and sheet.height:
            shapes[name] = (sheet.height, sheet.width)
    tables = [name for name, shape in shapes.items() if min(shape) > 1]
    if not book.sheet_names:
        raise InputError("The workbook has no sheets. Export it again.")
    name = (tables or list(shapes) or book.sheet_names)[0]
    if others := [other for other in shapes if other != name and (other in tables or not tables)]:
        text = f"Sheet {name!r} was read, but the workbook also has {listed(others)}. Choose one "
        notices.append(Notice("several-sheets", Message(text, "with ", Option("sheet"), ".")))
    return name


def _exact_text(cells: pl.Series, stored: pl.Series) -> pl.Series:
    """fastexcel spells a stored number to nine decimals, so spell those again in full."""
    rounded = (cells.cast(pl.Float64, strict=False) != stored).fill_null(False)
    text = stored.cast(pl.String).zip_with(rounded & stored.is_finite(), cells)
    # A workbook stores a time of day on day zero, and a date as its midnight.
    text = text.str.replace(r"^1899-12-3[01] (\d\d:\d\d:\d\d)", "$1")
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").alias(cells.name)


def _point_columns(book: "ExcelReader", name: str, text: pl.DataFrame) -> set[str]:
    """The columns in which a cell like `1.234` is a stored number, and so has a decimal point."""
    ambiguous = text.select(pl.all().str.contains(AMBIGUOUS_MARK))
    if not any(cells.any() for cells in ambiguous):
        return set()
    stored = _load(book, name, "boolean")  # Numbers have a truth value, and text has none.
    return {cells.name for cells in ambiguous if (cells & stored[cells.name].is_not_null()).any()}


def _note_error_cells(content: bytes, name: str, notices: list[Notice]) -> None:
    """fastexcel reads `#DIV/0!` as an empty cell, so look for such cells in the sheet's XML."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
            link_id = next(value for key, value in attributes.items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            part = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
            markup = archive.read(posixpath.join("/xl", part)[1:])
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        return  # An xls or ods workbook, which is laid out in another way.
    found = _ERROR_CELL.findall(markup) if b't="e"' in markup else []
    if errors := [(column, row, word) for column, row, word in found if word != b"#N/A"]:
        column, row, word = (part.decode(errors="replace") for part in errors[0])
        message = (
            f"{len(errors):,} cell(s) hold a formula's error, first {word!r} on row {row}, column "
            f"{column}. They were read as missing. Mend the formulas, or clear the cells."
        )
        notices.append(Notice("error-cells", message))
