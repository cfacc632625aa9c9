"""`sapwood test`."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from sapwood.base.notices import InputError
from sapwood.cli import console, folder, paths
from sapwood.cli.folder import Record
from sapwood.cli.progress import working
from sapwood.cli.reading import load_dataset
from sapwood.cli.record import Opening, identity, read_record
from sapwood.export.wording import printable
from sapwood.report import html
from sapwood.report.summaries import Summary, notice_records, tested_summary, to_json
from sapwood.report.terminal import tested_screen
from sapwood.tree.file import load_model, model_bytes
from sapwood.tree.fitted import Tree
from sapwood.workflow.sealing import SEALED_FROM, Seal, Tested, reuse_notice, what_changed


def run_test(
    name: str, *, again: bool, refit_all: bool, table: str | None, jobs: int, as_json: bool
) -> None:
    run = Path(name).expanduser()
    if table is not None and not refit_all:
        raise InputError("--table serves only --refit-all: the sealed rows are in the run folder.")
    _sealed_record(run)
    paths.require_writable(run)
    with working("Scoring the sealed rows") as status, folder.changing(run):
        (record, seal), tree = _sealed_record(run), load_model(run / paths.MODEL).tree
        opening = record.opening_of(tree)
        if opening is None and record.tests and not again:
            raise _needs_again(len(record.tests))
        when = opening.when if opening else f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        seen = len(record.tests) + (opening is None)
        tested = record.score(tree, folder.read_sealed(run, seal, tree), when, seen)
        summary, page = with_test(folder.read_summary(run), _page(run), tree, tested)
        if opening is None:
            fresh = Opening(identity(tree), when, tree.n_leaves, summary["test"]["scores"])
            record = msgspec.structs.replace(record, tests=(*record.tests, fresh))
        files: dict[str, str | bytes] = {paths.SUMMARY: to_json(summary), paths.REPORT: page}
        closing = [("Wrote", f"{printable(run / paths.REPORT)}, now with these results.")]
        if refit_all:
            status.stage("Refitting on all rows")
            files[paths.ALL_ROWS_MODEL] = _refitted(record, seal, table, jobs or -1)
            untested = "was refitted on all rows. It is untested: these scores are not its own."
            closing.append(("", f"{printable(run / paths.ALL_ROWS_MODEL)} {untested}"))
        # The scores are shown only once they are on record.
        folder.write(run, record, files)
    if as_json:
        console.emit(to_json(summary))
    else:
        width, _ = console.screen_size()
        console.show(tested_screen(tested, tree, opening is not None, closing, width))


def with_test(summary: Summary, page: str, tree: Tree, tested: Tested) -> tuple[Summary, str]:
    """The summary and the report of a fit, once its model has been tested."""
    reuse = notice_records(reuse_notice(tested.models_seen, this_one_too=True))
    others = [each for each in summary["warnings"] if each["code"] != "test-reused"]
    news = {"models_tested": tested.models_seen, "test": tested_summary(tested)}
    return summary | news | {"warnings": reuse + others}, html.with_test(page, tree, tested)


def _sealed_record(run: Path) -> tuple[Record, Seal]:
    record = read_record(run, Record) if run.is_dir() else None
    if record is None:
        raise InputError(f"{str(run)!r} is not a run folder. Give one that `sapwood fit` wrote.")
    if record.seal is None:
        raise InputError(
            f"The run {str(run)!r} has no sealed test set: fit seals one from {SEALED_FROM:,} rows "
            "up, unless --test says otherwise. Rely on its cross-validated scores, or fit with "
            "--test 0.2."
        )
    return record, record.seal


def _needs_again(seen: int) -> InputError:
    models = "1 other model has" if seen == 1 else f"{seen} other models have"
    return InputError(
        f"The model has changed, and {models} already seen the test set. Choosing among models by "
        "their test scores makes those scores too good. To score this one all the same, add "
        "--again; every later output will give the count."
    )


def _page(run: Path) -> str:
    path = run / paths.REPORT
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _refitted(record: Record, seal: Seal, table: str | None, jobs: int) -> bytes:
    from sapwood.workflow.fitting import refit_all

    job = record.job
    if table is None and (record.table is None or not Path(record.table).exists()):
        where = (
            "came from a stream" if record.table is None else f"is no longer at {record.table!r}"
        )
        raise InputError(f"--refit-all needs the table, which {where}. Give it with --table.")
    dataset, digest = load_dataset(table or record.table or "", job.reading, job.roles)
    if change := what_changed(seal, dataset, digest, None):
        raise InputError(
            f"--refit-all needs the table of the fit, but {change}. Give the original with --table."
        )
    model = refit_all(dataset, job.recipe, job.seed, jobs)
    notes = {"read": dataset.table.settled, "positive": job.positive, "untested": True}
    return model_bytes(replace(model, notes=notes))
