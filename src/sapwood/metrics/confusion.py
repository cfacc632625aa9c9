"""The confusion matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.notices import InputError
from sapwood.metrics.counts import cells_of
from sapwood.metrics.inputs import read_classes
from sapwood.metrics.predictions import Predictions


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """`counts` has the true classes down and the predicted ones across, in the order of `labels`.

    The four named cells are those of the `positive` class against the rest.
    """

    labels: tuple[Any, ...]
    counts: NDArray[Any]  # Whole numbers, unless the rows are weighted.
    positive: Any = None

    @property
    def tp(self) -> float:
        """Positive rows that are flagged."""
        return self._cell("tp")

    @property
    def fp(self) -> float:
        """Negative rows that are flagged: false alarms."""
        return self._cell("fp")

    @property
    def fn(self) -> float:
        """Positive rows that are not flagged: misses."""
        return self._cell("fn")

    @property
    def tn(self) -> float:
        """Negative rows that are not flagged."""
        return self._cell("tn")

    def _cell(self, name: str) -> float:
        if self.positive is None:
            raise InputError(
                f"With {len(self.labels)} class(es), `{name}` needs a positive class. "
                "Name one with `positive`, or read `counts`."
            )
        cell = getattr(cells_of(self.counts), name)[self.labels.index(self.positive)]
        return self.counts.dtype.type(cell).item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.counts, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.counts[index]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ConfusionMatrix)
            and (self.labels, self.positive) == (other.labels, other.positive)
            and np.array_equal(self.counts, other.counts)
        )


def confusion_of(data: Predictions) -> ConfusionMatrix:
    assert data.classes is not None
    counts = data.confusion.astype(np.int64) if data.weight is None else data.confusion
    positive = None if data.positive is None else data.classes[data.positive]
    return ConfusionMatrix(data.classes, counts, positive)


def confusion_matrix(
    y_true: Any, y_pred: Any, *, positive: Any = None, labels: Any = None, sample_weight: Any = None
) -> ConfusionMatrix:
    """Count the rows by true and predicted class. `labels` sets the order; it is sorted if not."""
    return confusion_of(
        read_classes(y_true, y_pred, positive=positive, labels=labels, sample_weight=sample_weight)
    )
