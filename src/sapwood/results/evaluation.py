"""What `evaluate` and `score` return. These hold numbers; the views are in `report`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.base.notices import Notice, nearest_names
from sapwood.metrics.confusion import ConfusionMatrix, confusion_of
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import own_metric
from sapwood.results.views import Viewable, views
from sapwood.tree.fitted import Tree

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """One metric with its 95% interval, never negated. An undefined value is NaN, with `reason`."""

    metric: str
    value: float
    low: float
    high: float
    baseline: float  # What predicting the majority class, or the mean, scores.
    method: str
    higher_is_better: bool = True
    reason: str | None = None
    train: float | None = None  # On the rows that the model was fitted to.
    folds: tuple[float, ...] = ()  # Empty for leave-one-out.

    @property
    def spread(self) -> float:
        """The standard deviation of the folds that have a score."""
        defined = [value for value in self.folds if value == value]
        return float(np.std(defined, ddof=1)) if len(defined) > 1 else np.nan

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        return views().score_line(self)


class Scores(dict[str, Score]):
    """Scores by metric, in the order asked for. scikit-learn's names find them too."""

    def _key(self, name: Any) -> Any:
        if not isinstance(name, str) or super().__contains__(name):
            return name
        return own.name if (own := own_metric(name)) else name.removeprefix("neg_")

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._key(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._key(name), default)

    def __missing__(self, name: str) -> Score:
        if name not in self:
            hint = nearest_names(str(name), list(self))
            raise KeyError(f"{name!r} was not measured; ask for it with `metrics`. {hint}")
        return self[self._key(name)]


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """One prediction for each tested row, in row order. As an array it is `y_pred`."""

    row: NDArray[np.intp]
    fold: NDArray[np.intp] | None
    encoded: Predictions = field(repr=False)

    @property
    def y_true(self) -> NDArray[Any]:
        return self.encoded.decoded(self.encoded.truth)

    @property
    def y_pred(self) -> NDArray[Any] | None:
        predicted = self.encoded.predicted
        return None if predicted is None else self.encoded.decoded(predicted)

    @property
    def proba(self) -> Floats | None:
        """One column a class. For a model without probabilities these are its margins."""
        return self.encoded.proba

    def __len__(self) -> int:
        return len(self.row)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.y_pred, dtype=dtype)

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        columns = {"row": self.row, "fold": self.fold, "y_true": self.y_true, "y_pred": self.y_pred}
        if self.proba is not None:
            prefix = "proba" if self.encoded.is_probability else "margin"
            for label, column in zip(self.encoded.classes or (), self.proba.T, strict=True):
                columns[f"{prefix}_{label}"] = column
        present = {name: v.tolist() for name, v in columns.items() if v is not None}
        return pl.DataFrame(present, strict=False)


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """What one fitted model made of its test rows."""

    rows: NDArray[np.intp]
    predictions: Predictions
    tree: Tree | None = None  # For Sapwood's own learners.
    train: dict[str, float] = field(default_factory=dict)  # By metric.
    direct: dict[str, float] = field(default_factory=dict)  # From `scorer(estimator, X, y)`.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Viewable):
    """A model's scores on rows that it had not seen.

    With repeated folds, `predictions` and `confusion` count each row once, at its first test.
    """

    scores: Scores
    warnings: tuple[Notice, ...]
    predictions: HeldOut
    n_rows: int
    method: str  # How rows were held out, in words.
    model: str | None = None
    folds: tuple[Fold, ...] = ()  # Empty for leave-one-out and for given predictions.
    fingerprint: str | None = None  # Equal for two results exactly when their folds are.

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "regression" if self.classes is None else "classification"

    @property
    def classes(self) -> tuple[Any, ...] | None:
        return self.predictions.encoded.classes

    @property
    def positive(self) -> Any:
        """The class that precision, recall and the curves are about; None if there is none."""
        place = self.predictions.encoded.positive
        return None if place is None or self.classes is None else self.classes[place]

    @property
    def confusion(self) -> ConfusionMatrix | None:
        data = self.predictions.encoded
        return None if data.classes is None or data.predicted is None else confusion_of(data)

    def to_frame(self) -> "pl.DataFrame":
        """One row a metric, as a polars table."""
        import polars as pl

        numbers = ("value", "low", "high", "baseline", "train", "spread")
        schema = {"metric": pl.String, **dict.fromkeys(numbers, pl.Float64)}
        schema |= {"method": pl.String, "reason": pl.String}
        rows = [[getattr(score, name) for name in schema] for score in self.scores.values()]
        return pl.DataFrame(rows, schema, orient="row")
