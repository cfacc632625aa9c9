"""What the views may read of a search."""

from typing import Any, Protocol

from sapwood.base.notices import Notice
from sapwood.results.evaluation import Score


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
