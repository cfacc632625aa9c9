"""`sapwood fit`."""

import shlex
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from sapwood.base.notices import InputError, Notice
from sapwood.cli import console, folder, options, paths
from sapwood.cli.folder import Job, Record
from sapwood.cli.progress import working
from sapwood.cli.reading import load_dataset, read_options
from sapwood.cli.unseal import with_test
from sapwood.evaluation.parallel import on_cluster
from sapwood.export.wording import printable
from sapwood.reading.options import ReadOptions
from sapwood.report.html import run_page
from sapwood.report.summaries import Summary, fit_summary, to_json
from sapwood.report.terminal import fit_screen
from sapwood.tree.file import model_bytes
from sapwood.workflow.dataset import Dataset, Roles
from sapwood.workflow.fitting import FitResult, fit_dataset
from sapwood.workflow.learners import Recipe
from sapwood.workflow.sealing import Seal, TestSize, new_seal, parted, reuse_notice, what_changed

# These change where and how a fit runs, and not its result.
_INCIDENTAL = ("--out", "--jobs", "--scheduler")


@dataclass(frozen=True, slots=True, kw_only=True)
class FitRequest:
    arguments: list[str]
    table: str
    target: str
    task: str | None
    keep: list[str]
    out: str | None
    test: str
    growing: options.Growing
    folding: options.Folding
    columns: options.Columns
    file: options.File

    @property
    def run(self) -> Path:
        return paths.beside(self.table, "-run") if self.out is None else Path(self.out).expanduser()

    @property
    def roles(self) -> Roles:
        order = {"group": self.folding.group, "time": self.folding.time}
        return Roles(target=self.target, task=self.task, keep=self.keep, **order)

    @property
    def recipe(self) -> Recipe:
        limits: dict[str, Any] = {
            "max_leaves": options.leaf_limit(self.growing.max_leaves),
            "max_features": options.feature_limit(self.growing.max_features),
        }
        return Recipe(**asdict(self.growing) | limits)


def run_fit(request: FitRequest, as_json: bool) -> None:
    run, folding, recipe = request.run, request.folding, request.recipe
    cv, size = options.fold_count(folding.cv), options.sealed_size(request.test)
    before = folder.claim(run, request.table)
    known = before.seal if before else None
    # The same sample must be drawn again, or the seal would point at other rows.
    reading = read_options(request.file, request.columns, seed=(known or folding).seed)
    with working(f"Reading {paths.source_name(request.table)}") as status:
        dataset, digest = load_dataset(request.table, reading, request.roles)
        seal = _seal(run, known, dataset, digest, size, folding.seed)
        training, sealed = parted(dataset, seal)
        status.stage("Fitting the tree")
        with on_cluster(folding.scheduler):
            result = fit_dataset(
                training,
                recipe,
                cv=cv,
                seed=folding.seed,
                jobs=folding.jobs or -1,
                progress=status.counter("Cross-validating"),
            )
        status.stage("Writing the report")
        result = replace(result, n_sealed=len(dataset) - len(training), command=_command(request))
        with folder.changing(run):
            record = _record(request, reading, dataset, result, seal, known)
            result = console.reworded(result, *_history_notices(record, result, before))
            summary, removed = _write(run, record, result, dataset, sealed)
    if as_json:
        console.emit(to_json(summary))
    else:
        closing = _closing(run, record, result, removed)
        console.show(fit_screen(result, seal, closing, console.screen_size()))


def _seal(
    run: Path, known: Seal | None, dataset: Dataset, digest: str, size: TestSize, seed: int
) -> Seal | None:
    if known is None:
        return new_seal(dataset, digest, size, seed)
    if change := what_changed(known, dataset, digest, size):
        raise InputError(
            f"The folder {str(run)!r} holds a sealed test set, but {change}. Fit as before, or "
            "start afresh in a new folder with --out."
        )
    return known


def _command(request: FitRequest) -> str:
    kept, words = [], iter(request.arguments)
    for word in words:
        if word in _INCIDENTAL:
            next(words, None)
        elif word != "--json" and word.partition("=")[0] not in _INCIDENTAL:
            kept.append(word)
    return printable(shlex.join(["sapwood", *kept]))


def _record(
    request: FitRequest,
    reading: ReadOptions,
    dataset: Dataset,
    result: FitResult,
    seal: Seal | None,
    known: Seal | None,
) -> Record:
    """Other commands may have used the folder during the fit, so it is read again."""
    now = folder.claim(request.run, request.table)
    if now is not None and now.seal not in (known, seal):
        raise InputError(
            f"Another run sealed a different test set in {str(request.run)!r} meanwhile, so this "
            "one was not saved. Run it again, or choose another folder with --out."
        )
    path = Path(request.table).expanduser()
    table = printable(path.absolute()) if request.table != "-" and path.is_file() else None
    job = Job(
        reading=reading,
        roles=dataset.roles,
        recipe=result.recipe,
        seed=request.folding.seed,
        metrics=tuple(result.evaluation.scores),
        positive=result.evaluation.positive,
    )
    return Record(table=table, job=job, seal=seal, tests=() if now is None else now.tests)


def _history_notices(record: Record, result: FitResult, before: Record | None) -> list[Notice]:
    notices = reuse_notice(len(record.tests), record.opening_of(result.tree) is not None)
    if before and not before.seal and record.seal and before.table == record.table:
        message = (
            "An earlier fit in this folder sealed nothing, so it may have learned from the rows "
            "that are sealed now. If it guided your choices, the test score will flatter them."
        )
        notices.append(Notice("sealed-late", message))
    return notices


def _write(
    run: Path, record: Record, result: FitResult, dataset: Dataset, sealed: pl.DataFrame | None
) -> tuple[Summary, bool]:
    """Return the summary, and whether an earlier model's refit on all rows was removed."""
    notes = {"read": dataset.table.settled, "positive": record.job.positive}
    model = model_bytes(replace(result.model, notes=notes))
    summary = fit_summary(result) | {"models_tested": len(record.tests), "test": None}
    page = run_page(result)
    if sealed is not None and (opening := record.opening_of(result.tree)):
        tested = record.score(result.tree, sealed, opening.when, len(record.tests))
        summary, page = with_test(summary, page, result.tree, tested)
    files: dict[str, str | bytes | None] = {
        paths.SEALED: None if sealed is None else folder.parquet_bytes(sealed),
        paths.MODEL: model,
        paths.SUMMARY: to_json(summary),
        paths.REPORT: page,
    }
    earlier = run / paths.MODEL
    stale = (run / paths.ALL_ROWS_MODEL).exists()
    stale = stale and not (earlier.exists() and earlier.read_bytes() == model)
    folder.write(run, record, files | ({paths.ALL_ROWS_MODEL: None} if stale else {}))
    return summary, stale


def _closing(run: Path, record: Record, result: FitResult, removed: bool) -> list[tuple[str, str]]:
    name = printable(shlex.quote(str(run)))
    wrote = f"{printable(run / paths.REPORT)}, with {paths.MODEL} and {paths.SUMMARY} beside it."
    if removed:
        wrote += f" The earlier model's {paths.ALL_ROWS_MODEL} was removed."
    lines = [
        ("Wrote", wrote),
        ("Next", f"`sapwood show {name}` prints the whole tree, and exports it."),
    ]
    if record.opening_of(result.tree):
        lines.append(("", f"`sapwood test {name}` repeats this tree's test record."))
    elif record.seal is not None and not record.tests:
        lines.append(("", f"`sapwood test {name}` opens the test set: do so last, and once."))
    return lines
