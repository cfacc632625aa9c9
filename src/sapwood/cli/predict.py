"""`sapwood predict`."""

import sys
from pathlib import Path

from sapwood.cli import console, paths
from sapwood.cli.options import File
from sapwood.cli.progress import working
from sapwood.cli.reading import read_options, require_input
from sapwood.cli.record import History, open_model, read_record
from sapwood.export.wording import counted
from sapwood.report.rows import TableWriter
from sapwood.workflow.predicting import Predictor


def run_predict(name: str, table: str, out: str | None, explain: bool, file: File) -> None:
    run, options = Path(name).expanduser(), read_options(file)
    model, caveat = open_model(run)
    require_input(table)
    output = None if out in (None, "-") else Path(out or "").expanduser()
    if output is not None:
        paths.check_output(output, [table, run, *_training_table(run)])
    writer = TableWriter("" if output is None else output.name)
    predictor = Predictor(model.tree, model.notes.get("read"), explain=explain)
    # A line that redraws itself would cut into rows on the same screen.
    with working("" if output is None and sys.stdout.isatty() else "Predicting") as status:
        advance = status.counter("Rows predicted") if output is not None else None
        batches = predictor.batches(table, options, typed=writer.keeps_types, progress=advance)
        if output is None:
            writer.write(batches, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with paths.writing(output) as stream:
                writer.write(batches, stream)
    for notice in (*predictor.notices, *writer.notices):
        console.warning(notice)
    if caveat:
        console.remark(caveat)
    if output is not None:
        console.remark(f"Wrote {counted(predictor.rows)} to {output}.")


def _training_table(run: Path) -> list[str]:
    folder = run.parent if run.is_file() and run.name in paths.RUN_FILES else run
    history = read_record(folder, History) if folder.is_dir() else None
    return [history.table] if history and history.table else []
