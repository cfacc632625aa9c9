"""Claiming, locking, writing and reading the files of a run folder."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import msgspec
import polars as pl

from sapwood.base.notices import InputError, listed
from sapwood.results.fit import FitResult
from sapwood.results.sealed import Seal, SealedScores
from sapwood.tree.file import StoredModel, model_bytes
from sapwood.tree.fitted import Tree
from sapwood.workflow import paths
from sapwood.workflow.dataset import Dataset
from sapwood.workflow.monitor import Monitor
from sapwood.workflow.run import transaction
from sapwood.workflow.run.record import RunRecord, read_record


class RunViews(Protocol):
    """What a front end supplies to render the text of `summary.json` and of `report.html`."""

    def of_fit(self, result: FitResult) -> tuple[str, str]: ...

    def with_test(self, summary: str, page: str, test: SealedScores) -> tuple[str, str]: ...


def claim(folder: Path, table: str) -> RunRecord | None:
    """The record of a folder that a fit may write to; None if it holds no run yet."""
    paths.require_writable(folder)
    for name in paths.RUN_FILES:
        paths.refuse_inputs(folder / name, [table])
    # The files are listed first, so that another fit's first files are not taken for a stranger's.
    taken = [name for name in paths.RUN_FILES if (folder / name).exists()]
    record = read_record(folder, RunRecord)
    if taken and record is None:
        cause = (
            f"{str(folder)!r} is not a run folder, as it has no {paths.RECORD}, and its "
            f"{listed(taken)} would be overwritten."
        )
        raise InputError(cause, " Choose another folder with ", paths.OUT, ".")
    return record


@contextmanager
def locked(folder: Path, monitor: Monitor) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with transaction.locked(
        folder, lambda: monitor.remark(f"Waiting for another run in {folder}.")
    ):
        yield


def write_run(folder: Path, record: RunRecord, files: Mapping[str, str | bytes | None]) -> None:
    """Write the record and `files` at one stroke. A file that is None is removed."""
    contents = {
        name: text.encode() if isinstance(text, str) else text for name, text in files.items()
    }
    try:
        transaction.commit(folder, {paths.RECORD: msgspec.json.encode(record) + b"\n", **contents})
    except OSError as error:
        raise OSError(
            error.errno, f"Cannot write to {str(folder)!r}: {error.strerror}. The run is intact"
        ) from None


def model_file(model: StoredModel, dataset: Dataset, record: RunRecord, **notes: object) -> bytes:
    """The model, with what `predict` and `show` need to know of the run."""
    notes = {"read": dataset.table.training_notes, "positive": record.fit.positive, **notes}
    return model_bytes(replace(model, notes=notes))


def sealed_file(rows: pl.DataFrame) -> bytes:
    rows.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def read_sealed(folder: Path, seal: Seal, tree: Tree) -> pl.DataFrame:
    path, needed = folder / paths.SEALED, {*tree.schema.names, seal.target, seal.group} - {None}
    try:
        rows = pl.read_parquet(io.BytesIO(path.read_bytes()))
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise _damaged(path) from None
    if len(rows) != len(seal.rows) or not needed <= set(rows.columns):
        raise _damaged(path)
    return rows


def read_summary(folder: Path) -> str:
    """The text of `summary.json`, once it is known to have the warnings that a test updates."""
    try:
        summary = json.loads((folder / paths.SUMMARY).read_bytes())
        summary["warnings"] = [{**each, "code": each["code"]} for each in summary["warnings"]]
    except (OSError, ValueError, TypeError, KeyError):
        raise _damaged(folder / paths.SUMMARY) from None
    return json.dumps(summary)


def read_report(folder: Path) -> str:
    path = folder / paths.REPORT
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{str(path)!r} is missing or damaged, or belongs to another model. Run the same "
        "`sapwood fit` again, which keeps the seal and the test record."
    )
