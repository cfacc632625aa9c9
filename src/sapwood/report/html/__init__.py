"""Results as one HTML page that needs no network, and holds sums of rows but no row."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sapwood.base.files import write_whole
from sapwood.base.notices import InputError
from sapwood.report.html.rendering import Origin, as_page, as_snippet
from sapwood.report.html.results import report_of
from sapwood.report.html.run import run_report, tested_report, tested_slots
from sapwood.tree.fitted import Tree

if TYPE_CHECKING:
    from sapwood.workflow.fitting import FitResult
    from sapwood.workflow.sealing import Tested


def page(result: Any, *, source: str | None = None, target: str | None = None) -> str:
    """The report of an evaluation, a comparison or a search."""
    return as_page(report_of(result, Origin(source, target)))


def write(result: Any, path: str | os.PathLike[str] | None) -> str | None:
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


def snippet(result: Any) -> str:
    """The same for a notebook: with no script, and styles that touch nothing else."""
    return as_snippet(report_of(result, Origin(), interactive=False))


def run_page(result: "FitResult") -> str:
    return as_page(run_report(result))


def with_test(page: str, tree: Tree, tested: "Tested") -> str:
    """Put the sealed rows' results into a run's page. Any other text gives a page of them alone."""
    for name, content in tested_slots(tree, tested).items():
        start, end = f"<!--slot {name}-->", f"<!--end {name}-->"
        before, _, rest = page.partition(start)
        if end not in rest:
            return as_page(tested_report(tree, tested))
        page = before + start + str(content) + end + rest.partition(end)[2]
    return page
