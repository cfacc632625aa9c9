"""`sapwood compare`."""

from typing import Any

import joblib

from sapwood.cli import console, paths
from sapwood.cli.options import Columns, File, Folding, fold_count
from sapwood.cli.progress import working
from sapwood.cli.reading import load_dataset, read_options
from sapwood.cli.reports import report_path, write_report
from sapwood.evaluation.parallel import on_cluster
from sapwood.report.summaries import contest_summary, to_json
from sapwood.report.terminal import contest_screen
from sapwood.workflow.contenders import compare_dataset
from sapwood.workflow.dataset import Roles


def run_compare(
    table: str,
    roles: Roles,
    file: File,
    columns: Columns,
    folding: Folding,
    *,
    out: str | None,
    as_json: bool,
    **asked: Any,
) -> None:
    path, cv = report_path(table, out, "compare"), fold_count(folding.cv)
    with working(f"Reading {paths.source_name(table)}") as status:
        dataset, _ = load_dataset(table, read_options(file, columns, seed=folding.seed), roles)
        status.stage("Cross-validating")
        # These models release the GIL, and threads start sooner and stop with the process.
        with joblib.parallel_config("threading"), on_cluster(folding.scheduler):
            contest = compare_dataset(
                dataset,
                cv=cv,
                seed=folding.seed,
                jobs=folding.jobs or -1,
                progress=status.counter("Cross-validating"),
                **asked,
            )
        contest = console.reworded(contest)
        closing = write_report(contest, path, table, dataset.roles.target)
    if as_json:
        console.emit(to_json(contest_summary(contest)))
    else:
        width, _ = console.screen_size()
        console.show(contest_screen(contest, dataset.roles.target, closing, width))
