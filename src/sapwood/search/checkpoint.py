"""A search's progress on disk, as JSON lines: a header, then one line for each trial."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from sapwood.base.files import write_whole
from sapwood.base.notices import InputError
from sapwood.search.space import Space
from sapwood.search.trial import Trial

VERSION = 1

_ARRAYS = ("folds", "blocks", "fit_times", "score_times")
_WAY_OUT = "Delete it to start again, or give checkpoint another path."


class _Header(msgspec.Struct):
    format: Literal["sapwood-search"]
    version: int
    # A hash of each thing that a score depends on, by the name that a message gives it.
    made_from: dict[str, str] = {}


class _Line(msgspec.Struct):
    """JSON has no NaN: an undefined number is null."""

    grid: int
    places: list[int | float]
    params: str  # For people to read; `places` is what counts.
    score: float | None
    pooled: bool
    folds: list[float | None]
    blocks: list[float | None]
    leaves: float | None
    fit_times: list[float]
    score_times: list[float]
    error: str | None


class Checkpoint:
    def __init__(self, path: Any, made_from: dict[str, str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint must be the path of a file, not {path!r}.")
        self.path, self._made_from = Path(path), made_from

    def resume(self, space: Space, n_folds: int, n_blocks: int) -> list[Trial]:
        """The trials so far. Starts the file if there is none, and mends one cut short."""
        try:
            content = self.path.read_bytes() if self.path.exists() else b""
            if not content:
                header = _Header("sapwood-search", VERSION, self._made_from)
                self.path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self.path, msgspec.json.encode(header) + b"\n")
                return []
            *lines, torn = content.split(b"\n")
            self._check_header(lines[0] if lines else torn)
            trials = [
                self._trial(line, number, space, (n_folds, n_blocks))
                for number, line in enumerate(lines[1:], 2)
            ]
            if torn:  # A kill in mid-write costs only that trial.
                write_whole(self.path, b"\n".join(lines or [torn]) + b"\n")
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

    def _check_header(self, line: bytes) -> None:
        try:
            header = msgspec.json.decode(line, type=_Header)
        except ValueError:
            raise InputError(
                f"{self.path} is not a search checkpoint, and is left as it is. "
                "Give checkpoint another path."
            ) from None
        if header.version != VERSION:
            raise InputError(
                f"{self.path} is a version {header.version} checkpoint, and this Sapwood reads "
                f"version {VERSION}. Upgrade Sapwood, or give checkpoint another path."
            )
        for part, ours in self._made_from.items():
            if header.made_from.get(part) != ours:
                raise InputError(
                    f"The checkpoint {self.path} belongs to another search: it was made with "
                    f"different {part}. {_WAY_OUT}"
                )

    def _trial(self, text: bytes, number: int, space: Space, sizes: tuple[int, int]) -> Trial:
        damaged = f"Line {number} of the checkpoint {self.path} is damaged. {_WAY_OUT}"
        try:
            line = msgspec.json.decode(text, type=_Line)
        except ValueError:
            raise InputError(damaged) from None
        lengths = len(line.folds), len(line.blocks)
        whole = lengths == ((0, 0) if line.error else sizes) and line.fit_times and line.score_times
        if not whole or not space.holds(line.grid, line.places):
            raise InputError(damaged)
        if line.score is not None and (line.error or None in line.blocks):
            raise InputError(damaged)
        return Trial(
            candidate=space.candidate(line.grid, line.places),
            score=math.nan if line.score is None else line.score,
            pooled=line.pooled,
            leaves=math.nan if line.leaves is None else line.leaves,
            error=line.error,
            **{name: np.array(getattr(line, name), dtype=np.float64) for name in _ARRAYS},
        )

    def _unusable(self, error: OSError) -> InputError:
        return InputError(
            f"The checkpoint {self.path} cannot be used: {error.strerror}. "
            "Free some space, or give checkpoint a path that can be written."
        )


def _line(trial: Trial) -> _Line:
    candidate = trial.candidate
    return _Line(
        grid=candidate.grid,
        places=list(candidate.places),
        params=repr(candidate.params),
        score=trial.score,
        pooled=trial.pooled,
        leaves=trial.leaves,
        error=trial.error,
        **{name: getattr(trial, name).tolist() for name in _ARRAYS},
    )
