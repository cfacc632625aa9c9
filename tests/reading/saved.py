"""Small files for the reader's tests."""

import bz2
import gzip
import io
import lzma
import tempfile
import zipfile
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import polars as pl
import pyarrow.parquet
import pyreadstat
import xlsxwriter
import xlwt

from sapwood.reading.load import load_table
from sapwood.reading.options import ReadOptions


def as_file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def load(content, **options):
    return load_table(as_file(content), ReadOptions(**options))


def one_column(cells, separator=";"):
    """A file with the cells in column x, and a column of text beside it."""
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


def codes(result):
    return [notice.code for notice in result.notices]


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if cell == "#DIV/0!":
                        sheet.write_formula(place, column, "=1/0", None, cell)
                    else:
                        sheet.write(place, column, cell)
    return file.getvalue()


def written(write):
    """The bytes that `write(file)` writes."""
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


# The three kinds of workbook, from rows of values. A merge is (top, left, bottom, right), from 0.
_DAY_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def _filled(rows):
    for place, row in enumerate(rows):
        yield from ((place, column, cell) for column, cell in enumerate(row) if cell is not None)


def xlsx(rows, merges=(), formats=None, **options):
    file = io.BytesIO()
    plain = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, plain | {"nan_inf_to_errors": True} | options) as book:
        sheet, spellings = book.add_worksheet("data"), _DAY_FORMATS | (formats or {})
        styles = {kind: book.add_format({"num_format": each}) for kind, each in spellings.items()}
        for merge in merges:
            sheet.merge_range(*merge, "")
        for place, column, cell in _filled(rows):
            sheet.write(place, column, cell, styles.get(type(cell)))
    return file.getvalue()


def xls(rows, merges=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    styles = {kind: xlwt.easyxf(num_format_str=each) for kind, each in _DAY_FORMATS.items()}
    for top, left, bottom, right in merges:
        sheet.merged_ranges.append((top, bottom, left, right))
    for place, column, cell in _filled(rows):
        value = cell / timedelta(days=1) if isinstance(cell, timedelta) else cell
        sheet.write(place, column, value, styles.get(type(cell), xlwt.Style.default_style))
    return written(book.save)


def _ods_value(cell):
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(int(abs(cell).total_seconds()), 60)
        sign = "-" * (cell < timedelta())
        return "time", "time-value", f"{sign}PT{minutes // 60:02}H{minutes % 60:02}M{seconds:02}S"
    if isinstance(cell, bool):
        return "boolean", "boolean-value", str(cell).lower()
    if isinstance(cell, date):
        return "date", "date-value", cell.isoformat()
    return (
        ("string", "string-value", cell) if isinstance(cell, str) else ("float", "value", str(cell))
    )


def ods(rows, merges=()):
    spans = {
        (top, left): f' table:number-rows-spanned="{bottom - top + 1}"'
        f' table:number-columns-spanned="{right - left + 1}"'
        for top, left, bottom, right in merges
    }

    def element(cell, span):
        if cell is None:
            return "<table:table-cell/>"
        kind, attribute, value = _ods_value(cell)
        return (
            f'<table:table-cell office:value-type="{kind}" office:{attribute}={quoteattr(value)}'
            f"{span}><text:p>{escape(value)}</text:p></table:table-cell>"
        )

    body = "".join(
        "<table:table-row>"
        + "".join(element(cell, spans.get((place, column), "")) for column, cell in enumerate(row))
        + "</table:table-row>"
        for place, row in enumerate(rows)
    )
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest {names}></manifest:manifest>",
            "content.xml": f"<office:document-content {names}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def _csv(frame):
    return frame.write_csv().encode()


def _lined_up(frame):
    rows = [frame.columns, *frame.cast(pl.String).fill_null("NA").rows()]
    return "".join(" ".join(cell.rjust(12) for cell in row) + "\n" for row in rows).encode()


def _rows(frame):
    return [frame.columns, *frame.rows()]


# For each format, a function from a polars frame to the bytes of a file.
def by_pyreadstat(kind, frame):
    with tempfile.TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{kind}")(frame, path := Path(folder, "table"))
        return path.read_bytes()


def arff(frame):
    def kind(cells):
        if cells.dtype == pl.String:
            return "{" + ",".join(cells.drop_nulls().unique().sort()) + "}"
        return {pl.Date: "date yyyy-MM-dd", pl.Time: "date HH:mm"}.get(type(cells.dtype), "numeric")

    header = "".join(f"@attribute {cells.name} {kind(cells)}\n" for cells in frame)
    rows = frame.write_csv(include_header=False, null_value="?", time_format="%H:%M")
    return f"@relation table\n{header}@data\n{rows}".encode()


WRITERS = {
    "arff": arff,
    **{kind: partial(by_pyreadstat, kind) for kind in ("sav", "dta", "xport")},
    "csv": _csv,
    "tsv": lambda frame: frame.write_csv(separator="\t").encode(),
    "dat": _lined_up,
    "csv.gz": lambda frame: gzip.compress(_csv(frame)),
    "csv.bz2": lambda frame: bz2.compress(_csv(frame)),
    "csv.xz": lambda frame: lzma.compress(_csv(frame)),
    "zip": lambda frame: zipped({"README.txt": "Read me.", "data/table.csv": _csv(frame)}),
    "xlsx": lambda frame: xlsx(_rows(frame)),
    "xls": lambda frame: xls(_rows(frame)),
    "ods": lambda frame: ods(_rows(frame)),
    "parquet": lambda frame: written(frame.write_parquet),
    "pyarrow.parquet": lambda frame: written(
        lambda file: pyarrow.parquet.write_table(frame.to_arrow(), file, row_group_size=50)
    ),
    "arrow": lambda frame: written(lambda file: frame.write_ipc(file, compression="zstd")),
    "arrows": lambda frame: written(frame.write_ipc_stream),
    "jsonl": lambda frame: frame.write_ndjson().encode(),
    "json": lambda frame: frame.write_json().encode(),
}
