"""What became of the rows: caught, missed, falsely flagged or rightly cleared."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.evaluation.summaries.ranking import apportion, outcome_counts
from sapwood.metrics.predictions import Predictions


def flags(data: Predictions, code: int) -> tuple[float, float]:
    """The true and the false positives of one class against the rest."""
    right = data.confusion[code, code]
    return right, data.confusion[:, code].sum() - right


def follows_threshold(data: Predictions, code: int, threshold: float) -> bool:
    """Whether the rows predicted as a class are just those whose score reaches the threshold."""
    assert data.proba is not None
    reaches = data.proba[:, code] >= threshold
    return data.predicted is None or np.array_equal(reaches, data.predicted == code)


def outcomes_among(folds: Sequence[Predictions], size: int) -> tuple[NDArray[np.intp], Floats]:
    """`outcome_counts` for `size` rows, as whole numbers and exactly.

    They are means of the folds, as scores are, and the right answers round as the accuracy does.
    """
    counts = np.array([outcome_counts(fold) for fold in folds])
    exact = size * (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    is_right = np.array([True, False, False, True][: len(exact)])
    whole, n_right = np.zeros(len(exact), np.intp), round(exact[is_right].sum())
    for part, total in ((is_right, n_right), (~is_right, size - n_right)):
        whole[part] = apportion(exact[part], total) if total else 0
    return whole, exact
