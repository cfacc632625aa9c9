"""The settings that go from an estimator to its grower, unchanged."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """How to grow. Row limits are counts, and `min_gain` is per unit of the root's weight."""

    criterion: str
    max_depth: int | None = None
    max_leaves: int | None = None
    max_features: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    min_gain: float = 0.0
    seed: int = 0
