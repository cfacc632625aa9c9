"""The settings that go from an estimator to its grower, and what a fast path can honour of them."""

from collections.abc import Collection
from dataclasses import dataclass, fields

from sapwood.data.rows import Rows


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """How to learn one tree. Each default leaves its feature switched off."""

    criterion: str  # A name in the registry of criteria.
    multiway: bool = False
    max_depth: int | None = None
    max_leaves: int | None = None
    max_features: int | None = None
    min_split: int = 2  # In rows, as is the next.
    min_leaf: int = 1
    min_gain: float = 0.0  # The least drop in impurity, per unit of the root's weight.
    ccp_alpha: float = 0.0
    shrinkage_rows: float = 0.0
    seed: int = 0


# The limits that only decide where growth stops.
STOPPING_RULES = ("max_depth", "min_split", "min_leaf", "min_gain")
# What is done to a tree after it has grown.
POST_PROCESSING = ("ccp_alpha", "shrinkage_rows")
_HARMLESS = {"criterion", "seed", "groups", "time"}


@dataclass(frozen=True, slots=True)
class Support:
    """What a fast path opts in to: some criteria, and some fields of `Settings` and `Rows`.

    A field that it does not name must be at its default. So a new setting or a new column of
    `Rows` sends a fit down the general path, until a fast path is taught it.
    """

    criteria: Collection[str]
    features: Collection[str]

    def covers(self, settings: Settings, rows: Rows | None = None) -> bool:
        used = [f.name for f in fields(settings) if getattr(settings, f.name) != f.default]
        used += [] if rows is None else rows.per_row
        honoured = all(name in self.features or name in _HARMLESS for name in used)
        return honoured and settings.criterion in self.criteria
