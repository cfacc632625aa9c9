"""Files that are not read, each named with a way to get its table out."""

import re
from typing import NoReturn

from sapwood.base.notices import InputError
from sapwood.reading.formats.source import InputFile, head_text
from sapwood.reading.options import ReadOptions

_SAVE = "Save the table as CSV, xlsx or Parquet."
_COPY = "Copy the table into a spreadsheet, and save that as xlsx or CSV."
_EXPORT = "Open it in that program, and export the table as CSV or xlsx."
_UNPACK = "Unpack it, and give the table that it holds."
_RESAVE = "Open it in Excel or LibreOffice, and save it as xlsx or CSV."
_PANDAS = 'In Python, run pandas.{}.to_parquet("table.parquet").'
_R = 'In R, run write.csv({}, "table.csv", row.names = FALSE).'

# How each file starts, what it is, and what to do. None may match the header of a CSV.
_SIGNATURES = [
    (
        rb"[XB]\n\0{0,3}[\2\3]\0|A\n[23]\n\d{6}\n\d{6}\n",
        "an R data file (RDS)",
        _R.format('readRDS("FILE")'),
    ),
    (rb"RD[XAB][23]\n[XAB]\n", "an R workspace (RData)", _R.format('get(load("FILE")[1])')),
    (
        rb"\x80[\2-\5][\x95c\]}(]",
        "a Python pickle",
        _PANDAS.format('read_pickle("FILE")')
        + " Do so only if you trust it, since a pickle can run code.",
    ),
    (
        rb"SQLite format 3\0",
        "an SQLite database",
        'Run sqlite3 -header -csv FILE "SELECT * FROM name" > table.csv.',
    ),
    (rb".{8}DUCK.\0\0\0", "a DuckDB database", "Run duckdb FILE \"COPY name TO 'table.parquet'\"."),
    (
        rb"MATLAB \d\.\d MAT-file",
        "a MATLAB file",
        'In MATLAB, load it and run writetable(name, "table.csv").',
    ),
    (
        rb"\x89HDF\r\n",
        "an HDF5 file",
        _PANDAS.format('read_hdf("FILE")') + " If pandas did not write it, use h5py.",
    ),
    (
        rb"CDF[\1\2\5]\0",
        "a NetCDF file",
        'In Python, run xarray.open_dataset("FILE").to_dataframe().to_csv("table.csv").',
    ),
    (rb"\x93NUMPY", "a NumPy array", _PANDAS.format('DataFrame(numpy.load("FILE"))')),
    (rb"ORC.{0,40}[\0\2-\x08]", "an ORC file", _PANDAS.format('read_orc("FILE")')),
    (
        rb"Obj\x01.{1,4}avro\.",
        "an Avro file",
        'In Python, run polars.read_avro("FILE").write_parquet("table.parquet").',
    ),
    (rb"FEA1\0", "a Feather file of version 1", _PANDAS.format('read_feather("FILE")')),
    (rb"PARE.{0,40}[\0\2-\x08]", "an encrypted Parquet file", "Save it again without encryption."),
    (rb"PAR1.{0,40}[\0\2-\x08]", "a Parquet file that is empty or damaged", "Save it again."),
    (rb"\0\x01\0\0Standard (Jet|ACE) DB", "a database of Microsoft Access", _EXPORT),
    (rb"[\3\4\x30-\x32\x83\x8b\xf5].[\1-\x0c][\1-\x1f].{3}\0.{4}\0\0", "a dBase file", _RESAVE),
    (rb"\x09[\0\2\4\x08][\4\6\x08\x10]\0", "a worksheet of Excel 4 or older", _RESAVE),
    (
        rb"\*\*COMPRESSED\*\* |LIB CONTROL ",
        "a SAS file made by PROC CPORT",
        "Restore it with PROC CIMPORT, and give the .sas7bdat file.",
    ),
    (
        rb"\0{12}\xc2\xea\x81\x63",
        "a SAS catalog, which holds formats and no rows",
        "Give the .sas7bdat file.",
    ),
    (rb".{8}ENCRYPTEDSAV", "an encrypted SPSS file", "Save it again without a password."),
    (rb"%PDF-\d", "a PDF document", _COPY),
    (rb"\{\\rtf1", "an RTF document", _COPY),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (
        rb".{257}ustar(\x0000|  \0)",
        "a tar archive",
        "Unpack it with tar -xf FILE, and give the table that it holds.",
    ),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "Unpack it with zstd -d FILE."),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", "Unpack it with lz4 -d FILE."),
    (rb"\x1f\x9d", "compressed with Unix compress (.Z)", "Unpack it with gzip -d FILE."),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,12}[\0\x80-\xff]|II\*\0|MM\0\*|RIFF.{4}WEBP|BM.{4}\0{4}|\0\0\0.ftyp(hei|avif)",
        "an image",
        "Get the table from the program that made it, as CSV, xlsx or Parquet.",
    ),
    (
        rb"version https://git-lfs",
        "a Git LFS pointer, which only stands for the real file",
        "Fetch that with git lfs pull.",
    ),
]
_TEXT_STARTS = [
    (
        r"<\?xml.*(urn:schemas-microsoft-com:office:spreadsheet|opendocument\.spreadsheet)",
        "a spreadsheet saved as XML",
        _RESAVE,
    ),
    (
        r"(<\?xml[^>]*>\s*)?<(!doctype html|!--|(html|head|body|meta|style|table|div)[\s>])"
        r"|MIME-Version: 1",
        "a web page (HTML), whatever its name says",
        f"If it shows the table: {_RESAVE} If not, download the raw file and not its page.",
    ),
    (r"<\?xml|<!doctype", "XML", _PANDAS.format('read_xml("FILE")')),
    (
        r"((--|/\*)[^\n]*\n\s*)*(PRAGMA \w+ ?=|BEGIN TRANSACTION;|SET \w+ ?=[^\n,]*;"
        r"|(CREATE|DROP) TABLE [^\n,]*[(;]|INSERT INTO [^\n]*VALUES)",
        "an SQL script",
        "Run it in its database, and export the table as CSV.",
    ),
    (
        r"([-+]?[\d.]+( (qid|[1-9]\d{0,8}):-?(\d|\d{3,}|\d*\.\d+))+ ?\r?\n){3}",
        "a sparse table in LIBSVM's format",
        "In Python, load it with sklearn.datasets.load_svmlight_file, and save the table as CSV.",
    ),
]
# Zip and OLE files list their parts, and these give away a document that is no workbook.
_PARTS = {
    "word/document.xml": ("a Word document", _COPY),
    "WordDocument": ("a Word document", _COPY),
    "ppt/presentation.xml": ("a PowerPoint presentation", _COPY),
    "PowerPoint Document": ("a PowerPoint presentation", _COPY),
    "opendocument.text": ("an OpenDocument text", _COPY),
    "Index/Document.iwa": ("a document of Apple Numbers", _EXPORT),
    "EncryptedPackage": (
        "a workbook that is locked by a password",
        "Save a copy without the password.",
    ),
}
_RARE_CONTROLS = re.compile(rb"[\2-\x08\x0e-\x19]")
_SAMPLE_BYTES = 4096


def recognises(head: bytes) -> bool:
    return _identify(head) is not None


def read(file: InputFile, options: ReadOptions, keep_text: bool) -> NoReturn:
    raise _refusal(*_identify(file.head) or ())


def refuse_other_documents(content: bytes) -> None:
    """Name a file that is packed as a workbook is, but could not be opened as one."""
    for part, (name, remedy) in _PARTS.items():
        if part.encode() in content or part.encode("utf-16-le") in content:
            raise _refusal(name, remedy)


def _refusal(name: str, remedy: str) -> InputError:
    return InputError(f"This file is {name}. Sapwood cannot read it. {remedy}")


def _identify(head: bytes) -> tuple[str, str] | None:
    for signature, name, remedy in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return name, remedy
    text = head_text(head).lstrip()
    for start, name, remedy in _TEXT_STARTS:
        if re.match(start, text, re.DOTALL | re.IGNORECASE):
            return name, remedy
    if _is_binary(head[:_SAMPLE_BYTES]):
        return "binary data of an unknown kind", f"Open it in the program that made it. {_SAVE}"
    return None


def _is_binary(sample: bytes) -> bool:
    """Whether no encoding would make text of these bytes. A stray control byte proves nothing."""
    controls = _RARE_CONTROLS.findall(sample)
    first_line = sample.partition(b"\n")[0]
    is_narrow_text = (len(set(controls)) < 3 or 100 * len(controls) < len(sample)) and (
        4 * first_line.count(b"\0") <= len(first_line)
    )
    wide = (
        sample.decode(f"utf-{form}", "replace") for form in ("16-le", "16-be", "32-le", "32-be")
    )
    return not is_narrow_text and all(
        re.search("[\0\2-\x08\x0e-\x19\ufffd].", text, re.DOTALL) for text in wide
    )
