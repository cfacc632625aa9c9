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
from sapwood.data.rows import Rows
from sapwood.resampling.folds import make_folds

Pairs = Sequence[tuple[Indices, Indices]]


def inner_pairs(X: Any, rows: Rows, cv: Any, seed: int, required_class: int | None) -> Pairs:
    """Training and held-out rows, numbered among those of `rows` that have weight.

    Some held-out row will be of the class `required_class`. A splitter is shown the user's own `X`.
    """
    kept = None if rows.weights is None or rows.weights.all() else np.flatnonzero(rows.weights)
    y = rows.target.values if kept is None else rows.target.values[kept]
    options: dict[str, Any] = {"classify": rows.target.classes is not None, "random_state": seed}
    structure: dict[str, Any] = {"groups": rows.groups, "time": rows.time}
    if len(y) == 1:  # There is only one tree to choose.
        return [(np.arange(1), np.arange(1))]
    pairs: Pairs = []
    if not any(map(_is_constant, structure.values())):
        if kept is None:
            pairs = make_folds(y, cv, X=X, **structure, **options).pairs
        elif rows.groups is None and rows.time is None and isinstance(cv, Integral | None):
            pairs = make_folds(y, cv, **options).pairs
        else:
            every = make_folds(rows.target.values, cv, X=X, **structure, **options).pairs
            pairs = restrict_to(every, kept, len(rows))
    if any(required_class is None or (y[test] == required_class).any() for _, test in pairs):
        return pairs
    lacking = "no row of the positive class" if len(pairs) else "no rows with weight"
    message = (
        f"The folds asked for can hold out {lacking}, so the tree was tuned on shuffled rows, "
        "and may be too large. Add groups or times, or use other folds."
    )
    warn([Notice("shuffled-tuning", message)], stacklevel=4)
    return make_folds(y, None, **options).pairs


def _is_constant(keys: np.ndarray | None) -> bool:
    """Whether all rows are of one group or time. Gaps are left for `make_folds` to name."""
    return keys is not None and keys[0] is not None and len(set(keys.tolist())) == 1


def restrict_to(pairs: Pairs, kept: Indices, n_rows: int) -> Pairs:
    new_number = np.full(n_rows, -1)
    new_number[kept] = np.arange(len(kept))
    renumbered = ((new_number[train], new_number[test]) for train, test in pairs)
    weighted = ((train[train >= 0], test[test >= 0]) for train, test in renumbered)
    return [(train, test) for train, test in weighted if len(train) and len(test)]
