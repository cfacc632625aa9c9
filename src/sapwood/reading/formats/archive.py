"""Finding the one table in a zip archive."""

import re
import zipfile
from pathlib import PurePosixPath

from sapwood.base.notices import InputError, listed

# Workbooks and other documents are zip archives too.
_DOCUMENT_PARTS = {
    "[Content_Types].xml",
    "xl/workbook.xml",
    "mimetype",
    "Index/Document.iwa",
    "META-INF/manifest.xml",
}
_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|Thumbs\.db$|desktop\.ini$)|/$")
_NOTE_SUFFIX = re.compile(
    r"\.(md|rst|names?|info|pdf|docx?|odt|rtf|html?|xml|png|jpe?g|svg|r|rmd|py|ipynb|do|sps|sas|bib|cff|ya?ml)"
)
_NOTE = re.compile(r"read[ _-]?me|code[ _-]?book|data[ _-]?dictionary|^(licen[cs]e|datapackage)$")
# A CSV with one of these names may well be a table.
_PLAIN_NOTE = re.compile(
    r"licen[cs]e|citation|copying|changelog|description|metadata|^(index|info|notes?|about)$|names$"
)


def table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The member that holds the table, or None if the archive as a whole is a document."""
    if _DOCUMENT_PARTS.intersection(archive.namelist()):
        return None
    members = [each for each in archive.infolist() if not _LITTER.search(each.filename)]
    if not members:
        raise InputError("The zip archive holds no files. Give the path of a table.")
    tables = [each for each in members if not _is_note(each.filename)] or members
    if len(tables) > 1:
        raise InputError(
            f"The zip archive holds {len(tables):,} files that may be the table: "
            f"{listed([each.filename for each in tables], 12)}. Unzip it, and give one of them."
        )
    if tables[0].flag_bits & 1:
        raise InputError("The zip archive is locked by a password. Unzip it, and give its table.")
    return tables[0]


def _is_note(name: str) -> bool:
    path = PurePosixPath(name.lower())
    is_plain_note = path.suffix in ("", ".txt") and _PLAIN_NOTE.search(path.stem)
    return bool(is_plain_note or _NOTE_SUFFIX.fullmatch(path.suffix) or _NOTE.search(path.stem))
