"""What is measured of a fit besides its scores: how it learns, and which columns it relies on."""

from dataclasses import dataclass

from sapwood.results.gains import Gains


@dataclass(frozen=True, slots=True)
class LearningPoint:
    """The scores of a tree that was fitted on `n_rows` rows."""

    n_rows: int
    training: float
    validation: float


@dataclass(frozen=True, slots=True)
class Importance:
    """Permutation importance: how far the held-out score falls when a column is shuffled."""

    feature: int
    drop: float
    low: float  # The middle 80% of the folds.
    high: float


@dataclass(frozen=True, slots=True)
class Recurrence:
    """How many of the folds' trees split on a node's column, for most of that node's rows."""

    node: int
    same_depth: int
    any_depth: int
    thresholds: tuple[float, float] | None  # The lowest and highest at the same depth.


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    metric: str  # Of `learning_curve` and `importances`.
    n_folds: int
    n_curve_folds: int
    learning_curve: tuple[LearningPoint, ...]
    importances: tuple[Importance, ...]  # The largest first.
    recurrences: tuple[Recurrence, ...]  # Of the top splits.
    competitors: tuple[Gains, ...]  # Of the top splits.
    n_sampled: int | None  # How many rows `competitors` saw, if not all.
