"""What the views may read of a search."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import Notice
from sapwood.results.evaluation import Score


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """How a search came to its winner."""

    name: str  # The deciding metric's in `cv_results_`, as "score" is in "mean_test_score".
    signs: dict[str, int]  # By each such name, -1 if the scores there are negated, or else 1.
    rule: str  # "best", "one_se" or "function".
    top: int  # The row of the highest score.
    failed: tuple[int, ...] = ()  # The rows whose score is only `error_score`.
    margin: float = math.nan  # How far below that a simpler candidate could still win.
    leaves: tuple[float, float] = (math.nan, math.nan)  # Of the winner and the top, if trees.


class FittedSearch(Protocol):
    """The attributes of a fitted `SearchCV` that say what it tried and chose."""

    estimator: Any
    method: str
    cv_results_: dict[str, Any]
    n_splits_: int
    best_index_: int
    best_params_: dict[str, Any]
    estimate_: Score
    positive_: Any
    warnings_: tuple[Notice, ...]


def choice_of(search: Any) -> Choice:
    """A search that an older release pickled has no record of it, and only one metric."""
    if hasattr(search, "_choice"):
        return search._choice
    top = int(search.cv_results_["rank_test_score"].argmin())
    sign = 1 if search.estimate_.higher_is_better else -1
    return Choice(name="score", signs={"score": sign}, rule=search.rule, top=top)


def has_training_scores(search: FittedSearch) -> bool:
    return f"mean_train_{choice_of(search).name}" in search.cv_results_


def search_scores(search: FittedSearch, name: str | None = None, rows: str = "test") -> Floats:
    """Each candidate's uncorrected score, not negated, or NaN. By default the deciding one."""
    choice = choice_of(search)
    name = choice.name if name is None else name
    scores = choice.signs[name] * search.cv_results_[f"mean_{rows}_{name}"]
    scores[list(choice.failed)] = np.nan
    return np.where(np.isfinite(scores), scores, np.nan)
