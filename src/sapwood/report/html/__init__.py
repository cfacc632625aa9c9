"""Results as one HTML page that needs no network, and holds summaries of rows but no row."""

import os
from pathlib import Path

from sapwood.base.files import write_whole
from sapwood.base.notices import InputError
from sapwood.report.html.rendering import as_page, as_snippet
from sapwood.report.html.results import Reportable, report_of
from sapwood.report.html.run import run_report, sealed_report, sealed_slots
from sapwood.report.speller import Speller
from sapwood.results.fit import FitResult
from sapwood.results.sealed import SealedScores


def page(result: Reportable) -> str:
    """The report of an evaluation, a comparison or a search."""
    return as_page(report_of(result))


def write(result: Reportable, path: str | os.PathLike[str] | None) -> str | None:
    """Write the report. Without a path, return it."""
    if path is None:
        return page(result)
    final = Path(path).expanduser()
    if final.is_dir() or not final.parent.is_dir():
        raise InputError(
            f"A report cannot be written to {str(final)!r}. Name a file in a folder that exists."
        )
    write_whole(final, page(result))
    return None


def snippet(result: Reportable) -> str:
    """The same for a notebook: with no script, and styles that touch nothing else."""
    return as_snippet(report_of(result, interactive=False))


def run_page(result: FitResult, speller: Speller) -> str:
    return as_page(run_report(result, speller))


def with_test(page: str, test: SealedScores, speller: Speller) -> str:
    """Put the sealed rows' results into a run's page. Any other text gives a page of them alone."""
    for name, content in sealed_slots(test, speller).items():
        start, end = f"<!--slot {name}-->", f"<!--end {name}-->"
        before, _, rest = page.partition(start)
        if end not in rest:
            return as_page(sealed_report(test, speller))
        page = before + start + str(content) + end + rest.partition(end)[2]
    return page
