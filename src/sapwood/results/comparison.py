"""What `compare` returns."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sapwood.base.notices import InputError, Message, Notice, nearest_names
from sapwood.metrics.uncertainty import LEVEL
from sapwood.results.evaluation import Evaluation
from sapwood.results.views import Viewable

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One model's score less another's. The interval and p-value allow for all pairs compared."""

    metric: str
    value: float
    low: float
    high: float
    p_value: float

    @property
    def tie(self) -> bool:
        """Whether these rows fail to tell the two apart."""
        return not self.p_value < 1 - LEVEL


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Viewable):
    """`results` run from the best to the worst by `metric`. Undefined scores come last."""

    metric: str
    results: dict[str, Evaluation]
    _differences: dict[tuple[str, str, str], Difference] = field(repr=False)

    @property
    def best(self) -> str | None:
        """The model with the best score, however slight its lead."""
        name, result = next(iter(self.results.items()))
        return None if math.isnan(result.scores[self.metric].value) else name

    @property
    def tied(self) -> tuple[str, ...]:
        """The other models that cannot be told from the best."""
        names = list(self.results)
        return tuple(name for name in names[1:] if self.difference(names[0], name).tie)

    @property
    def winner(self) -> str | None:
        """The model that beats every other beyond chance, or None for a tie."""
        return None if self.tied else self.best

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """What holds for every model is said once, and the rest under the model's name."""
        times = Counter(notice for result in self.results.values() for notice in result.warnings)
        shared = [notice for notice, count in times.items() if count == len(self.results)]
        own = [
            Notice(notice.code, Message(f"{name}: ", notice.message))
            for name, result in self.results.items()
            for notice in result.warnings
            if notice not in shared
        ]
        return (*shared, *own)

    def __getitem__(self, name: str) -> Evaluation:
        if name not in self.results:
            hint = nearest_names(str(name), list(self.results))
            raise InputError(f"No model is called {name!r}. {hint}")
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def difference(self, first: str, second: str, metric: str | None = None) -> Difference:
        """The first model's score less the second's, by the corrected paired t test."""
        key, _ = (self[name].scores[metric or self.metric].metric for name in (first, second))
        if first == second:
            raise InputError(f"Both names are {first!r}. Name two different models.")
        return self._differences[first, second, key]

    def to_frame(self) -> "pl.DataFrame":
        """One row a model, with its difference from the first, as a polars table."""
        import polars as pl

        rows, leader = [], next(iter(self.results))
        for name, result in self.results.items():
            score = result.scores[self.metric]
            gap = None if name == leader else self.difference(name, leader)
            rows.append(
                {"model": name, "metric": self.metric}
                | {
                    key: getattr(score, key)
                    for key in ("value", "low", "high", "baseline", "train")
                }
                | {"difference": gap and gap.value, "p_value": gap and gap.p_value}
                | {"tie": gap and gap.tie}
            )
        return pl.DataFrame(rows)
