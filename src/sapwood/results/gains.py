"""The answer to "why this split?": what each column could have gained, and the arithmetic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sapwood.data.schema import Level
from sapwood.results.views import views

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True, kw_only=True)
class Branch:
    """Some rows: one branch of a split, or the whole node. Numbers are weighted, but for `rows`."""

    label: str  # "sunny", "≤ 2.5 or missing"
    rows: int
    weight: float
    counts: tuple[float, ...] = ()  # By class.
    centre: float | None = None  # Of a numeric target: its mean, or for absolute error its median.
    # Entropy, Gini, variance or mean absolute deviation; or this branch's part of a chi-square.
    impurity: float = 0.0
    expected: tuple[float, ...] = ()  # For chi-square: the counts if the split told nothing.


@dataclass(frozen=True, slots=True, kw_only=True)
class ScoredSplit:
    """A column's best split by one criterion."""

    column: str
    criterion: str
    score: float  # The gain, the ratio, or a test's statistic.
    branches: tuple[Branch, ...]
    # The node's impurity, the branches' weighted mean, and the difference.
    before: float | None = None
    after: float | None = None
    gain: float | None = None
    split_information: float | None = None
    dof: int | None = None
    log_p: float | None = None  # Natural. Adjusted for the search only by the criterion "chaid".
    eligible: bool = True  # False where C4.5 passes over a split for a gain below the average.

    @property
    def split(self) -> str:
        return " | ".join(branch.label for branch in self.branches)


@dataclass(frozen=True, slots=True)
class Competitor:
    """One column. `splits` has a key for each criterion by which it can be split."""

    column: str
    splits: Mapping[str, ScoredSplit]
    chosen: bool = False  # Whether the tree splits on it here.

    def __getitem__(self, criterion: str) -> ScoredSplit:
        return self.splits[criterion]


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Gains:
    """Every column at one node, the best by `criteria[0]` first. Index it by name or by rank."""

    target: str | None
    classes: tuple[Level, ...] | None
    node: int
    conditions: tuple[str, ...]  # That lead to the node.
    whole: Branch
    impurity: Mapping[str, float]  # The node's, by criterion.
    criteria: tuple[str, ...]
    columns: tuple[Competitor, ...]
    n_columns: int  # In the table. More than `columns` if only the best were asked for.

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[Competitor]:
        return iter(self.columns)

    def __getitem__(self, key: int | str) -> Competitor:
        if isinstance(key, str):
            return {one.column: one for one in self.columns}[key]
        return self.columns[key]

    def records(self) -> list[dict[str, Any]]:
        """One plain record for each column and criterion that has a split."""
        return [
            {
                "column": one.column,
                "criterion": criterion,
                "score": best.score,
                "split": best.split,
                "branches": len(best.branches),
                "gain": best.gain,
                "dof": best.dof,
                "log_p": best.log_p,
                "chosen": one.chosen,
            }
            for one in self.columns
            for criterion, best in one.splits.items()
        ]

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.records(), infer_schema_length=None)

    def steps(self, max_columns: int | None = None) -> str:
        """The arithmetic, as on a blackboard."""
        return views().steps_text(self, max_columns)

    def __repr__(self) -> str:
        return views().table_text(self)
