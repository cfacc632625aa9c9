"""The confusion matrix."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.notices import InputError
from sapwood.base.types import ColumnLike, Label
from sapwood.metrics.counts import one_vs_rest_counts
from sapwood.metrics.inputs import read_classes
from sapwood.metrics.predictions import Predictions


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """The rows counted by true and predicted class. It can be indexed like its `counts`.

    `tp`, `fp`, `fn` and `tn` are the counts of the positive class against the rest, and raise
    `InputError` if there is none.

    Attributes
    ----------
    labels : tuple
        The classes, in the order of the rows and columns.
    counts : ndarray
        True classes down and predicted ones across. They are whole unless rows are weighted.
    positive : label or None
        The positive class.
    """

    labels: tuple[Label, ...]
    counts: NDArray[Any]
    positive: Label | None = None

    @property
    def tp(self) -> float:
        """The true positives: positive rows that are predicted positive."""
        return self._cell("tp")

    @property
    def fp(self) -> float:
        """The false positives, or false alarms: negative rows that are predicted positive."""
        return self._cell("fp")

    @property
    def fn(self) -> float:
        """The false negatives, or misses: positive rows that are predicted negative."""
        return self._cell("fn")

    @property
    def tn(self) -> float:
        """The true negatives: negative rows that are predicted negative."""
        return self._cell("tn")

    def _cell(self, name: str) -> float:
        if self.positive is None:
            raise InputError(
                f"With {len(self.labels)} class(es), `{name}` needs a positive class. "
                "Name one with `positive`, or read `counts`."
            )
        cell = getattr(one_vs_rest_counts(self.counts), name)[self.labels.index(self.positive)]
        return self.counts.dtype.type(cell).item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.counts, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.counts[index]

    def __len__(self) -> int:
        return len(self.counts)

    def __getattr__(self, name: str) -> Any:
        """So that scikit-learn's `tn, fp, fn, tp = matrix.ravel()` and its like work."""
        if name not in ("ravel", "flatten", "sum", "shape", "dtype"):
            raise AttributeError(f"A ConfusionMatrix has no attribute {name!r}. Use its `counts`.")
        return getattr(self.counts, name)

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
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> ConfusionMatrix:
    """Count the rows by true and predicted class.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted class of each row.
    positive : label, optional
        The class of `tp`, `fp`, `fn` and `tn`. Of two, the default is 1 or True, else the rarer.
    labels : sequence, optional
        The classes in the order wanted. By default they are sorted.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    ConfusionMatrix
        The counts, with true classes down and predicted ones across.

    Examples
    --------
    >>> from sapwood import metrics
    >>> matrix = metrics.confusion_matrix([1, 1, 0, 0], [1, 0, 0, 0])
    >>> matrix.counts.tolist(), matrix.fn
    ([[2, 0], [1, 1]], 1)
    """
    return confusion_of(read_classes(y_true, y_pred, None, positive, labels, sample_weight))
