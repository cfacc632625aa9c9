"""A search's progress on disk, as JSON lines: a header, then one line for each trial.

`_Header`, `_Line` and `_Column` define the stored format, apart from the classes that compute.
Version 1 has no `columns`.
"""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from sapwood.base.files import write_whole
from sapwood.base.notices import InputError, Message, Notice, Option, warn
from sapwood.base.types import PathLike
from sapwood.search.blocks import N_BLOCKS
from sapwood.search.measuring import Column
from sapwood.search.space import Space
from sapwood.search.study import Trial

VERSION = 2
# The part of `made_from` that version 1 lacks, whose means left out a class without a value.
MEAN_RULE = "rules for a class that is never predicted"

_ARRAYS = ("folds", "blocks", "fit_times", "score_times")
_OPTION = Option("checkpoint")
_ANOTHER_PATH = Message(_OPTION, " another path.")
_START_AGAIN = Message("Delete it to start again, or give ", _ANOTHER_PATH)


class _Header(msgspec.Struct):
    format: Literal["sapwood-search"]
    version: int
    # A hash of each thing that a score depends on, by the name that a message gives it.
    made_from: dict[str, str] = {}


class _Column(msgspec.Struct):
    mean: float | None
    folds: list[float | None]
    error: str | None


class _Line(msgspec.Struct):
    """JSON has no NaN: an undefined number is null."""

    grid: int
    places: list[int | float]  # The candidate's coordinates.
    params: str  # For people to read; `places` is what counts.
    score: float | None
    pooled: bool
    folds: list[float | None]
    blocks: list[float | None]
    leaves: float | None
    fit_times: list[float]
    score_times: list[float]
    error: str | None
    columns: dict[str, _Column] | None = None  # Every metric, by a name such as "test_recall".

    def read_columns(self) -> dict[str, Column]:
        stored = self.columns
        if stored is None:
            stored = {} if self.error else {"test_score": _Column(self.score, self.folds, None)}
        return {
            name: Column(_number(each.mean), np.array(each.folds, dtype=np.float64), each.error)
            for name, each in stored.items()
        }

    def is_complete(self, n_folds: int) -> bool:
        columns = self.read_columns().values()
        if any(len(each.folds) != n_folds for each in columns) or not (columns or self.error):
            return False
        if self.score is not None and (self.error or None in self.blocks):
            return False
        expected = (0, 0) if self.error else (n_folds, N_BLOCKS)
        is_timed = bool(self.fit_times and self.score_times)
        return is_timed and (len(self.folds), len(self.blocks)) == expected


class Checkpoint:
    def __init__(self, path: PathLike, made_from: dict[str, str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(_OPTION, f" must be the path of a file, not {path!r}.")
        self.path, self._made_from = Path(path), made_from

    def resume(self, space: Space, n_folds: int) -> list[Trial]:
        """The trials so far. Starts the file if there is none, and mends one cut short."""
        try:
            content = self.path.read_bytes() if self.path.exists() else b""
            *lines, unfinished = content.split(b"\n")
            if content and self._is_outdated(lines[0] if lines else unfinished):
                self._set_aside(content)
                content = b""
            if not content:
                header = _Header("sapwood-search", VERSION, self._made_from)
                self.path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self.path, msgspec.json.encode(header) + b"\n")
                return []
            trials = [
                self._trial(line, number, space, n_folds)
                for number, line in enumerate(lines[1:], 2)
            ]
            if unfinished:  # A kill in mid-write costs only that trial.
                write_whole(self.path, b"\n".join(lines or [unfinished]) + b"\n")
            return trials
        except OSError as error:
            raise self._unusable(error) from error

    def add(self, trials: Sequence[Trial]) -> None:
        lines = b"".join(msgspec.json.encode(_line(trial)) + b"\n" for trial in trials)
        try:
            with self.path.open("ab") as file:
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise self._unusable(error) from error

    def _set_aside(self, content: bytes) -> None:
        copy = self.path.with_name(f"{self.path.name}.v1")
        write_whole(copy, content)
        message = (
            f"The scores in {self.path} leave a class that is never predicted out of their means, "
            f"so its candidates are scored again. The old file is kept as {copy.name}."
        )
        warn([Notice("checkpoint-rescored", message)], stacklevel=5)

    def _is_outdated(self, line: bytes) -> bool:
        """Refuse a header that is not this search's. Say whether its scores no longer hold."""
        try:
            header = msgspec.json.decode(line, type=_Header)
        except ValueError:
            raise InputError(
                f"{self.path} is not a search checkpoint, and is left as it is. Give ",
                _ANOTHER_PATH,
            ) from None
        if not 1 <= header.version <= VERSION:
            raise InputError(
                f"{self.path} is a version {header.version} checkpoint, and this Sapwood reads "
                f"up to version {VERSION}. Upgrade Sapwood, or give ",
                _ANOTHER_PATH,
            )
        for part in self._made_from | header.made_from:
            if part != MEAN_RULE and header.made_from.get(part) != self._made_from.get(part):
                raise InputError(
                    f"The checkpoint {self.path} belongs to another search: it was made with "
                    f"different {part}. ",
                    _START_AGAIN,
                )
        return header.made_from.get(MEAN_RULE) != self._made_from.get(MEAN_RULE)

    def _trial(self, text: bytes, number: int, space: Space, n_folds: int) -> Trial:
        damaged = Message(f"Line {number} of the checkpoint {self.path} is damaged. ", _START_AGAIN)
        try:
            line = msgspec.json.decode(text, type=_Line)
        except ValueError:
            raise InputError(damaged) from None
        if not line.is_complete(n_folds) or not space.contains(line.grid, line.places):
            raise InputError(damaged)
        return Trial(
            candidate=space.candidate(line.grid, line.places),
            columns=line.read_columns(),
            score=_number(line.score),
            pooled=line.pooled,
            leaves=_number(line.leaves),
            error=line.error,
            **{name: np.array(getattr(line, name), dtype=np.float64) for name in _ARRAYS},
        )

    def _unusable(self, error: OSError) -> InputError:
        return InputError(
            f"The checkpoint {self.path} cannot be used: {error.strerror}. ",
            Message("Free some space, or give ", _OPTION, " a path that can be written."),
        )


def _number(stored: float | None) -> float:
    return math.nan if stored is None else stored


def _line(trial: Trial) -> _Line:
    candidate = trial.candidate
    return _Line(
        grid=candidate.grid,
        places=list(candidate.coordinates),
        params=repr(candidate.params),
        score=trial.score,
        pooled=trial.pooled,
        leaves=trial.leaves,
        error=trial.error and str(trial.error),
        columns={
            name: _Column(mean, folds.tolist(), error and str(error))
            for name, (mean, folds, error) in trial.columns.items()
        },
        **{name: getattr(trial, name).tolist() for name in _ARRAYS},
    )
