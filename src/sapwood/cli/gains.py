"""`sapwood gains`."""

from sapwood.cli import console
from sapwood.cli.progress import working
from sapwood.cli.reading import load_dataset
from sapwood.data.rows import Rows
from sapwood.learn.competitors.comparison import column_gains
from sapwood.reading.options import ReadOptions
from sapwood.report.gains_text import steps_text, table_text
from sapwood.report.summaries import gains_summary, to_json
from sapwood.workflow.dataset import Roles, predictors_of


def run_gains(
    table: str,
    roles: Roles,
    options: ReadOptions,
    *,
    criterion: str | None,
    binary: bool,
    steps: bool,
    as_json: bool,
) -> None:
    with working("Weighing the columns"):
        dataset, _ = load_dataset(table, options, roles)
        predictors = predictors_of(dataset)
        training = Rows(predictors.data, dataset.target)
        gains = column_gains(training, criterion, multiway=not binary)
    if as_json:
        console.emit(to_json(gains_summary(gains, predictors)))
        return
    console.emit(steps_text(gains) if steps else table_text(gains, console.screen_size()[0]))
    for notice in predictors.notices:
        console.warning(notice)
