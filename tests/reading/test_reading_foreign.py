"""A file that is not read is named, and binary data is never taken for text in another encoding."""

import gzip
import io
import pickle
import sqlite3
import tarfile

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

from sapwood import InputError
from tests.reading.saved import load, written, zipped

TABLE = pl.DataFrame({"a": [1, 2]})
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (a)")
    return connection.serialize()


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"), io.BytesIO())


def picture(kind):
    return written(lambda file: Figure((0.1, 0.1)).savefig(file, format=kind))


# Written by each format's own library where that is at hand, or else from its published header.
FILES = {
    "PROC CPORT": lambda: b"**COMPRESSED** " * 5,
    "SAS catalog": lambda: bytes(12) + bytes.fromhex("c2ea8163b31411cf"),
    "encrypted SPSS": lambda: b"\x1c" + bytes(7) + b"ENCRYPTEDSAV",
    "RDS.*readRDS": lambda: gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0"),
    "RData.*load": lambda: gzip.compress(b"RDX3\nX\n\0\0\0\3"),
    "pickle.*trust": lambda: pickle.dumps(TABLE.to_pandas()),
    "SQLite": database,
    "DuckDB": lambda: b"\x91" * 8 + b"DUCK@" + bytes(40),
    "HDF5": lambda: b"\x89HDF\r\n\x1a\n" + bytes(8),
    "MATLAB": lambda: b"MATLAB 5.0 MAT-file, Platform: posix",
    "NumPy": lambda: written(lambda file: np.save(file, np.ones(3))),
    "NumPy array": lambda: written(lambda file: np.savez(file, np.ones(3))),
    "ORC": lambda: b"ORC\n\x06\x12\x04\x08\x02P\0",
    "Avro": lambda: written(TABLE.write_avro),
    "PDF": lambda: picture("pdf"),
    "an image": lambda: picture("png"),
    "image": lambda: picture("jpg"),
    "Word": lambda: zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
    "Word document": lambda: OLE + "WordDocument".encode("utf-16-le"),
    "password": lambda: OLE + "EncryptedPackage".encode("utf-16-le"),
    "Numbers": lambda: zipped({"Index/Document.iwa": "", "preview.jpg": ""}),
    "Access": lambda: b"\0\1\0\0Standard ACE DB\0",
    "dBase": lambda: b"\3\x7c\2\x1d\2\0\0\0\x41\0\x0b\0" + bytes(20),
    "7z": lambda: b"7z\xbc\xaf\x27\x1c\0\4",
    "RAR": lambda: b"Rar!\x1a\x07\1\0",
    "tar archive": lambda: written(tar),
    "Zstandard": lambda: pa.compress(b"a,b\n1,2\n", "zstd", asbytes=True),
    "HTML": lambda: "\n<html xmlns:x='urn:excel'><table>é".encode("cp1252"),
    "web page": lambda: "<table><tr><td>1".encode("utf-16"),
    "saved as XML": lambda: (
        b'<?xml version="1.0"?>\n<W xmlns="urn:schemas-microsoft-com:office:spreadsheet">'
    ),
    "is XML": lambda: b'<?xml version="1.0"?>\n<rows/>',
    "SQL script": lambda: "-- MySQL dump\n\n/*!40101 SET x */;\nDROP TABLE IF EXISTS `t`;\n",
    "an SQL": lambda: "\n".join(sqlite3.connect(":memory:").iterdump()),
    "LIBSVM": lambda: "+1 1:0.5 3:1 \n-1 2:-.25\n+1 1:1 12:250\n",
    "git lfs pull": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 9\n",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_a_format_that_is_not_read_is_named(name, encoding):
    with pytest.raises(InputError, match=name) as caught:
        load(FILES[name](), encoding=encoding)
    assert "encoding" not in str(caught.value)


@pytest.mark.parametrize("seed", range(10))
def test_unknown_binary_data_gets_no_advice_on_encodings(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=200), rng.integers(0, 300, 200), rng.integers(0, 2, 200, dtype="i2")
    for content in (rng.bytes(500), bytes(99), *(each.tobytes() for each in numbers)):
        with pytest.raises(InputError, match="binary data"):
            load(content)


@pytest.mark.parametrize(
    "name",
    [
        "ORC",
        "ORCID",
        "BMI",
        "PAR1",
        "PARENT",
        "X",
        "A",
        "RDX2",
        "CDF",
        "<5",
        "[mm]",
        "{id}",
        "BZh9",
    ],
)
def test_a_header_like_a_signature_is_still_text(name):
    assert load(f"{name},b\n1,x\n2,y\n").frame.columns == [name, "b"]
    assert load(f"{name}\n2\n3\n").frame.columns == [name]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "gbk", "shift_jis"])
def test_text_in_any_encoding_is_not_called_binary(encoding):
    content = "名前,年\n山田,1\n上田,2\n".encode(encoding)
    assert load(content, encoding=encoding).frame.rows() == [("山田", 1), ("上田", 2)]
