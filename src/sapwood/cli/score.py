"""`sapwood score`."""

from typing import Any

from sapwood.base.notices import InputError
from sapwood.cli import console
from sapwood.cli.options import Columns, File
from sapwood.cli.progress import working
from sapwood.cli.reading import read_options, require_input
from sapwood.cli.reports import report_path, write_report
from sapwood.reading.load import load_table
from sapwood.report.summaries import score_summary, to_json
from sapwood.report.terminal import score_screen
from sapwood.workflow.scoring import score_columns


def run_score(
    table: str, file: File, columns: Columns, *, out: str | None, as_json: bool, **asked: Any
) -> None:
    if asked["predicted"] is None and not asked["proba"]:
        raise InputError("There is nothing to score. Name a column with --predicted or --proba.")
    require_input(table)
    path = report_path(table, out, "score")
    named = (asked["truth"], asked["predicted"], asked["group"], *asked["proba"])
    needed = [name for name in named if name is not None]
    with working("Scoring"):
        loaded = load_table(table, read_options(file, columns, seed=asked["seed"], columns=needed))
        result = console.reworded(score_columns(loaded, **asked))
        truth = loaded.find(asked["truth"])
        closing = write_report(result, path, table, truth)
    if as_json:
        console.emit(to_json(score_summary(result, loaded.rows_read)))
    else:
        width, _ = console.screen_size()
        console.show(score_screen(result, truth, closing, width))
