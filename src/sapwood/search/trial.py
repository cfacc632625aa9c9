"""What is known of a candidate once it has been tried."""

import math
from dataclasses import dataclass, field

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.search.space import Candidate


def _nothing() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, kw_only=True, eq=False, slots=True)
class Trial:
    """Scores here are signed so that greater is better. A failed trial has only its `error`."""

    candidate: Candidate
    score: float = math.nan
    pooled: bool = False  # `score` is of all held-out rows together, not the mean of `folds`.
    folds: Floats = field(default_factory=_nothing)
    # What each block of rows would score alone. Weighted by size, they average to `score`.
    blocks: Floats = field(default_factory=_nothing)
    leaves: float = math.nan  # The mean over the folds, if the model is a tree.
    fit_times: Floats = field(default_factory=_nothing)
    score_times: Floats = field(default_factory=_nothing)
    error: str | None = None

    @property
    def usable(self) -> bool:
        return math.isfinite(self.score)
