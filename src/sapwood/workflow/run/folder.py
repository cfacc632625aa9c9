"""What the jobs that write a run folder share."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import msgspec

from sapwood.results.fit import FitResult
from sapwood.results.sealed import SealedScores
from sapwood.tree.file import StoredModel, model_bytes
from sapwood.workflow import paths
from sapwood.workflow.dataset import Dataset
from sapwood.workflow.run import transaction
from sapwood.workflow.run.record import RunRecord


class RunViews(Protocol):
    """What a front end supplies to render the text of `summary.json` and of `report.html`."""

    def of_fit(self, result: FitResult) -> tuple[str, str]: ...

    def with_test(self, summary: str, page: str, test: SealedScores) -> tuple[str, str]: ...


def write_run(folder: Path, record: RunRecord, files: transaction.Files) -> None:
    """Write the record and `files` at one stroke. A file that is None is removed."""
    try:
        transaction.commit(folder, {paths.RECORD: msgspec.json.encode(record) + b"\n", **files})
    except transaction.PartlyChangedError:
        raise
    except OSError as error:
        words = f"Cannot write to {str(folder)!r}: {error.strerror}. The run is intact"
        name = Path(error.filename2 or error.filename or "").name
        if isinstance(error, PermissionError) and name in paths.RUN_FILES:
            words += f". Close any program that has {name} open, and run the command again"
        raise OSError(error.errno, words) from None


def model_file(model: StoredModel, dataset: Dataset, record: RunRecord, **notes: object) -> bytes:
    """The model, with what `predict` and `show` need to know of the run."""
    notes = {"read": dataset.table.training_notes, "positive": record.fit.positive, **notes}
    return model_bytes(replace(model, notes=notes))
