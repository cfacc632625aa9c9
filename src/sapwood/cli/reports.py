"""The report of a command that has no run folder."""

from pathlib import Path
from typing import Any

from sapwood.base.notices import InputError
from sapwood.cli import paths
from sapwood.export.wording import printable
from sapwood.report.html import page

_OURS = b'<meta name="generator" content="Sapwood'


def report_path(table: str, out: str | None, command: str) -> Path:
    """`out` is an HTML file, or a folder to hold one. A name that we chose must be ours to take."""
    path = paths.beside(table, f"-{command}.html") if out is None else Path(out).expanduser()
    named = out is not None and (path.suffix.lower() in (".html", ".htm") or path.is_char_device())
    if out is not None and not named:
        path /= paths.REPORT
    paths.check_output(path, [table])
    if not named and path.exists() and _OURS not in path.read_bytes()[:4096]:
        raise InputError(
            f"{str(path)!r} is not a report of Sapwood's, and would be overwritten. Name the "
            "report with --out."
        )
    return path


def write_report(result: Any, path: Path, table: str, target: str) -> list[tuple[str, str]]:
    """Return the closing line that says so."""
    content = page(result, source=printable(paths.source_name(table)), target=target).encode()
    with paths.writing(path) as file:
        file.write(content)
    return [("Wrote", printable(path))]
