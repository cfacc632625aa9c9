"""Which of two candidates is the simpler model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.types import Estimator
from sapwood.resampling.codes import ranks
from sapwood.search.fingerprints import canonical
from sapwood.search.space import size_of
from sapwood.search.study import Trial

# Parameters of scikit-learn's models, the boosting libraries' and ours. None means no limit.
_SIMPLER_WHEN_SMALL = {
    *("max_depth", "depth", "max_leaf_nodes", "max_leaves", "num_leaves", "max_features"),
    *("n_estimators", "max_iter", "iterations", "learning_rate", "eta", "C", "gamma", "degree"),
    *("n_components", "k", "percentile", "n_features_to_select", "n_knots", "n_bins"),
    *("hidden_layer_sizes", "confidence", "alpha_split", "alpha_merge"),
}
_SIMPLER_WHEN_LARGE = {
    *("min_samples_leaf", "min_samples_split", "min_impurity_decrease", "ccp_alpha"),
    *("min_weight_fraction_leaf", "shrinkage_rows", "alpha", "n_neighbors", "var_smoothing"),
    *("reg_alpha", "reg_lambda", "l2_regularization", "l2_leaf_reg", "min_child_weight"),
    *("min_child_samples", "min_split_gain", "min_split_loss", "epsilon", "reg_param"),
}


def simplest_first(trials: Sequence[Trial], estimator: Estimator) -> list[Trial]:
    """Order by leaves, then by what the parameters say, then by name: never by place in a grid."""
    params = [trial.candidate.params for trial in trials]
    complexity = np.zeros(len(trials))
    for name in sorted({name for each in params for name in each}):
        if direction := _direction(name, estimator):
            complexity += direction * _relative_sizes([each.get(name, ...) for each in params])
    leaves = np.array([trial.leaves for trial in trials])
    if np.isnan(leaves).any():
        leaves[:] = 0
    names = np.array([canonical(each) for each in params])
    order = np.lexsort((names, complexity.round(9), leaves))
    return [trials[index] for index in order]


def _direction(name: str, estimator: Estimator) -> int:
    """1 if a larger value makes a more complex model, -1 if a simpler one, and 0 if unknown."""
    owner, _, bare_name = name.rpartition("__")
    if bare_name == "gamma":  # A kernel's width in an SVM, but the price of a split in XGBoost.
        model = estimator.get_params().get(owner) if owner else estimator
        return -1 if hasattr(model, "get_booster") else 1
    return (bare_name in _SIMPLER_WHEN_SMALL) - (bare_name in _SIMPLER_WHEN_LARGE)


def _relative_sizes(values: list[Any]) -> Floats:
    """Each value's rank from 0 to 1. One with no size, such as "sqrt", stands in the middle."""
    sizes = np.array([size_of(value) for value in values], dtype=np.float64)
    sized = ~np.isnan(sizes)
    distinct, rank_of = ranks(sizes[sized])
    relative = np.full(len(values), 0.5)
    relative[sized] = rank_of / max(1, len(distinct) - 1)
    return relative
