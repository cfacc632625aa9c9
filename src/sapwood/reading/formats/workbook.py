"""Reading a sheet of a workbook as cells of text."""

import io
import posixpath
import re
import zipfile
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl

from sapwood.base.notices import InputError, Notice, listed, nearest_names
from sapwood.reading.column_names import match_column
from sapwood.reading.columns.numbers import EITHER_WAY
from sapwood.reading.tidy import blank_rows

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_ERROR_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>([^<]*)'
)


def read_sheet(
    content: bytes, sheet: str | int | None, notices: list[Notice]
) -> tuple[pl.DataFrame, set[str]]:
    """Return a sheet from its first row, and the columns where `1.234` is a stored number."""
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        name = (
            _first_table(book, notices) if sheet is None else _find_sheet(sheet, book.sheet_names)
        )
        text = _load(book, name, "string")
        if blank_rows(text).all():
            raise InputError(
                f"Sheet {name!r} is empty: it has no rows. Choose another with --sheet."
            )
        stored = _load(book, name, "float")
        text = pl.DataFrame([_exact(cells, stored[cells.name]) for cells in text])
        _note_error_cells(content, name, notices)
        return text, _pointed_columns(book, name, text)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"The file cannot be read as a workbook ({str(error).splitlines()[0]}). It may be "
            "damaged, locked by a password or another kind of archive. Save it as xlsx or CSV."
        ) from None


def _load(book: "ExcelReader", name: str, dtype: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)  # type: ignore[call-overload]
    frame: pl.DataFrame = sheet.to_polars()
    return frame.rename({name: str(place) for place, name in enumerate(frame.columns)})


def _find_sheet(sheet: str | int, names: list[str]) -> str:
    if isinstance(sheet, str) and (found := match_column(sheet, names)):
        return found
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(
        f"There is no sheet {sheet!r}. {nearest_names(str(sheet), names)} Give --sheet a name, or "
        "a place counted from 1."
    )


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
        message = (
            f"Sheet {name!r} was read, but the workbook also has {listed(others)}. Choose one "
            "with --sheet."
        )
        notices.append(Notice("several-sheets", message))
    return name


def _exact(cells: pl.Series, stored: pl.Series) -> pl.Series:
    """fastexcel spells a stored number to nine decimals, so spell those again in full."""
    rounded = (cells.cast(pl.Float64, strict=False) != stored).fill_null(False)
    text = stored.cast(pl.String).zip_with(rounded & stored.is_finite(), cells)
    # A workbook stores a time of day on day zero, and a date as its midnight.
    text = text.str.replace(r"^1899-12-3[01] (\d\d:\d\d:\d\d)", "$1")
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1").alias(cells.name)


def _pointed_columns(book: "ExcelReader", name: str, text: pl.DataFrame) -> set[str]:
    doubtful = text.select(pl.all().str.contains(EITHER_WAY))
    if not any(cells.any() for cells in doubtful):
        return set()
    stored = _load(book, name, "boolean")  # Numbers have a truth value, and text has none.
    return {cells.name for cells in doubtful if (cells & stored[cells.name].is_not_null()).any()}


def _note_error_cells(content: bytes, name: str, notices: list[Notice]) -> None:
    """fastexcel reads `#DIV/0!` as an empty cell, so look for such cells in the sheet's XML."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            keys = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
            wanted = next(value for key, value in keys.items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            part = next(link.attrib["Target"] for link in links if link.get("Id") == wanted)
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
