"""Where output goes when `--out` does not say, and the report of a command with no run folder."""

import re
from pathlib import Path

from sapwood.base.notices import InputError
from sapwood.export.wording import printable
from sapwood.report.html.results import page
from sapwood.results.tables import TableComparison, TableScores
from sapwood.workflow import paths

_GENERATOR_TAG = b'<meta name="generator" content="Sapwood'


def default_path(table: str, ending: str) -> Path:
    """A name in the current folder: `data/loans.csv.gz` and `-run` give `loans-run`."""
    unpacked = re.sub(r"(?<=.)\.(gz|bz2|xz|zip)$", "", Path(table).name)
    stem = "stdin" if table == "-" else Path(unpacked).stem
    return Path(stem + ending)


def report_path(table: str, out: str | None, command: str) -> Path:
    """`out` is an HTML file, or a folder to hold one. Only a named file replaces a stranger's."""
    path = default_path(table, f"-{command}.html") if out is None else Path(out).expanduser()
    named = out is not None and (path.suffix.lower() in (".html", ".htm") or path.is_char_device())
    if out is not None and not named:
        path /= paths.REPORT
    paths.check_output(path, [table])
    if not named and path.exists() and _GENERATOR_TAG not in path.read_bytes()[:4096]:
        raise InputError(
            f"{str(path)!r} is not a report of Sapwood's, and would be overwritten. Name the "
            "report with --out."
        )
    return path


def write_report(result: TableComparison | TableScores, path: Path) -> list[tuple[str, str]]:
    """Return the screen's closing line, which says where the report is."""
    content = page(result).encode()
    with paths.writing(path) as file:
        file.write(content)
    return [("Wrote", printable(path))]
