"""Small files for the reader's tests."""

import io

import xlsxwriter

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
