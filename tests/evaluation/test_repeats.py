import numpy as np
import pytest

import sapwood
from sapwood.evaluation.repeats import with_typical_tests


@pytest.mark.parametrize(("n_classes", "tolerance"), [(2, 0.5), (4, 1.5)])
@pytest.mark.parametrize("seed", range(4))
def test_the_kept_tests_are_real_and_count_as_the_repeats_do_on_average(seed, n_classes, tolerance):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=200)
    X = y[:, None] + rng.normal(size=(200, 3))
    result = sapwood.evaluate(sapwood.TreeClassifier(), X, y, random_state=seed)
    typical, mean = with_typical_tests(result), np.zeros((n_classes, n_classes))
    for fold in result.folds:
        np.add.at(mean, (y[fold.rows], fold.predictions.predicted), 1 / 3)

    assert len(result.folds) == 15
    assert np.abs(typical.confusion.counts - mean).max() <= tolerance
    kept = typical.predictions
    assert kept.row.tolist() == list(range(200))
    for row, fold in enumerate(result.folds[at] for at in kept.fold):
        assert (fold.predictions.proba[fold.rows == row] == kept.proba[row]).all()
        assert row in fold.rows
