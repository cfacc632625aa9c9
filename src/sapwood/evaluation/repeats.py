"""One prediction for each row, where repeated folds have made several."""

from dataclasses import replace

import numpy as np

from sapwood.metrics.predictions import Predictions
from sapwood.results.evaluation import Evaluation, HeldOut


def with_typical_tests(result: Evaluation) -> Evaluation:
    """Keep one test of each row, so chosen that the confusion matrix is the mean of the repeats.

    The first repeat alone can catch 87% where the score, a mean of all the folds, is 91%. So each
    row takes the test whose cell of the matrix has so far had the least of its due, as in error
    diffusion. Three rows that are each caught in two repeats of three give two caught, one missed.
    """
    n_rows, sizes = len(result.predictions), [len(fold.rows) for fold in result.folds]
    if result.confusion is None or sum(sizes) <= n_rows:
        return result
    pooled = Predictions.joined([fold.predictions for fold in result.folds])
    assert pooled.predicted is not None
    # Every repeat tests every row once, so this has a line for each row.
    row_of = np.concatenate([fold.rows for fold in result.folds])
    tests = np.argsort(row_of, kind="stable").reshape(n_rows, -1)
    answers, kept = pooled.predicted[tests], tests[:, 0].copy()
    owed = np.zeros((pooled.n_classes, pooled.n_classes))
    for row in np.flatnonzero(np.ptp(answers, axis=1)):
        owed_in_class = owed[pooled.truth[kept[row]]]
        np.add.at(owed_in_class, answers[row], 1 / tests.shape[1])
        kept[row] = tests[row, owed_in_class[answers[row]].argmax()]
        owed_in_class[pooled.predicted[kept[row]]] -= 1
    fold_of = np.repeat(np.arange(len(sizes)), sizes)
    return replace(result, predictions=HeldOut(row_of[kept], fold_of[kept], pooled.take(kept)))
