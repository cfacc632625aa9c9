"""How the classic learners read weights: as numbers of cases."""

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.data.rows import Rows

_MOST_CASES = 1e15  # Beyond this, one case is lost in rounding.


def case_weights(training: Rows) -> Floats:
    """A weight of 3 stands for three rows. Weights that average under 1 are scaled up to it.

    Tests and error estimates depend on the number of cases, and boosting's weights sum to 1.
    """
    if training.weights is None:
        return np.ones(len(training.data))
    relative = training.weights / training.weights.max()
    weights = relative * max(training.weights.max(), 1 / relative.mean())
    if (weights / _MOST_CASES).sum() > 1:
        raise InputError(
            f"sample_weight counts cases here, and it sums to over {_MOST_CASES:g}. Scale it down."
        )
    return training.weights if training.weights.mean() >= 1 else weights
