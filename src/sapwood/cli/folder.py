"""The run folder: its record, and the files that follow from it."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from sapwood.base.notices import InputError, listed
from sapwood.cli import transaction
from sapwood.cli.console import remark, reworded
from sapwood.cli.paths import RECORD, RUN_FILES, SEALED, SUMMARY, refuse_inputs, require_writable
from sapwood.cli.record import History, read_record
from sapwood.data.schema import Level
from sapwood.reading.options import ReadOptions
from sapwood.report.summaries import Summary
from sapwood.tree.fitted import Tree
from sapwood.workflow.dataset import Roles
from sapwood.workflow.learners import Recipe
from sapwood.workflow.sealing import Seal, Tested, open_seal


class Job(msgspec.Struct, frozen=True, kw_only=True):
    """The latest fit, as `test` needs to know it."""

    reading: ReadOptions
    roles: Roles
    recipe: Recipe
    seed: int
    metrics: tuple[str, ...]
    positive: Level | None


class Record(History, frozen=True, kw_only=True):
    job: Job
    seal: Seal | None

    def score(self, tree: Tree, rows: pl.DataFrame, when: str, models_seen: int) -> Tested:
        assert self.seal is not None
        asked: dict[str, Any] = {"metrics": self.job.metrics, "positive": self.job.positive}
        return reworded(
            open_seal(self.seal, rows, tree, models_seen=models_seen, when=when, **asked)
        )


def claim(folder: Path, table: str) -> Record | None:
    """The record of a folder that a fit may write to; None if it holds no run yet."""
    require_writable(folder)
    for name in RUN_FILES:
        refuse_inputs(folder / name, [table])
    if (record := read_record(folder, Record)) is not None:
        return record
    # Looking again tells another fit's first files from a stranger's.
    taken = [name for name in RUN_FILES if (folder / name).exists()]
    if taken and (record := read_record(folder, Record)) is None:
        raise InputError(
            f"{str(folder)!r} is not a run folder, as it has no {RECORD}, and its {listed(taken)} "
            "would be overwritten. Choose another folder with --out."
        )
    return record


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with transaction.locked(folder, lambda: remark(f"Waiting for another run in {folder}.")):
        yield


def write(folder: Path, record: Record, files: Mapping[str, str | bytes | None]) -> None:
    contents = {
        name: text.encode() if isinstance(text, str) else text for name, text in files.items()
    }
    try:
        transaction.commit(folder, {RECORD: msgspec.json.encode(record) + b"\n", **contents})
    except OSError as error:
        raise OSError(
            error.errno, f"Cannot write to {str(folder)!r}: {error.strerror}. The run is intact"
        ) from None


def parquet_bytes(rows: pl.DataFrame) -> bytes:
    rows.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def read_sealed(folder: Path, seal: Seal, tree: Tree) -> pl.DataFrame:
    needed = {*tree.schema.names, seal.target, seal.group or seal.target}
    try:
        rows = pl.read_parquet(io.BytesIO((folder / SEALED).read_bytes()))
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise _damaged(folder / SEALED) from None
    if len(rows) != len(seal.rows) or not needed <= set(rows.columns):
        raise _damaged(folder / SEALED)
    return rows


def read_summary(folder: Path) -> Summary:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        summary["warnings"] = [{**each, "code": each["code"]} for each in summary["warnings"]]
    except (OSError, ValueError, TypeError, KeyError):
        raise _damaged(folder / SUMMARY) from None
    return summary


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{str(path)!r} is missing or damaged, or belongs to another model. Run the same "
        "`sapwood fit` again, which keeps the seal and the test record."
    )
