"""The folds on which a self-tuning tree is tuned.

It is often fitted inside someone else's folds, on whatever rows they leave. So where no fold of
the kind asked for can score a tree, it says so and carries on with shuffled ones.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sapwood.base.arrays import Indices
from sapwood.base.notices import Notice, warn
from sapwood.data.target import Target
from sapwood.resampling.folds import make_folds

Pairs = Sequence[tuple[Indices, Indices]]


def inner_pairs(
    X: Any,
    target: Target,
    kept: Indices | None,
    cv: Any,
    order: dict[str, Any],
    seed: int,
    needed: int | None,
) -> Pairs:
    """Training and held-out rows, as places among those `kept` for having weight.

    `order` holds the groups and times. Some held-out row will be of the class `needed`.
    """
    y = target.values if kept is None else target.values[kept]
    options: dict[str, Any] = {"classify": target.classes is not None, "random_state": seed}
    if len(y) == 1:  # There is only one tree to choose.
        return [(np.arange(1), np.arange(1))]
    pairs: Pairs = []
    if not any(_is_constant(keys, len(target.values)) for keys in order.values()):
        if kept is None:
            pairs = make_folds(y, cv, X=X, **order, **options).pairs
        elif all(keys is None for keys in order.values()) and isinstance(cv, Integral | None):
            pairs = make_folds(y, cv, **options).pairs
        else:
            every = make_folds(target.values, cv, X=X, **order, **options).pairs
            pairs = _among(every, kept, len(target.values))
    if any(needed is None or (y[test] == needed).any() for _, test in pairs):
        return pairs
    lacking = "no row of the positive class" if len(pairs) else "no rows with weight"
    message = (
        f"The folds asked for can hold out {lacking}, so the tree was tuned on shuffled rows, "
        "and may be too large. Add groups or times, or use other folds."
    )
    warn([Notice("shuffled-tuning", message)], stacklevel=4)
    return make_folds(y, None, **options).pairs


def _is_constant(keys: Any, n_rows: int) -> bool:
    """Whether all rows are of one group or time. Faulty keys are left for `make_folds` to name."""
    if keys is None or len(values := np.asarray(keys).ravel()) != n_rows:
        return False
    return values[0] is not None and len(set(values.tolist())) == 1


def _among(pairs: Pairs, kept: Indices, n_rows: int) -> Pairs:
    place = np.full(n_rows, -1)
    place[kept] = np.arange(len(kept))
    renumbered = ((place[train], place[test]) for train, test in pairs)
    weighted = ((train[train >= 0], test[test >= 0]) for train, test in renumbered)
    return [(train, test) for train, test in weighted if len(train) and len(test)]
