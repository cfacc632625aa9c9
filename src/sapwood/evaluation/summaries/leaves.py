"""What the sealed rows in each leaf turned out to be."""

from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.export.decision import positive_class
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.uncertainty import t_quantile, wilson
from sapwood.tree.fitted import Tree


@dataclass(frozen=True, slots=True)
class LeafOutcome:
    """The mean target, or the share of the class whose rate the leaf states, with its interval."""

    rows: int
    value: float
    interval: tuple[float, float] | None


def leaf_outcomes(
    tree: Tree, leaves: Ints, truth: Predictions, wanted: list[int]
) -> dict[int, LeafOutcome]:
    """`leaves` has the leaf of each tested row. A leaf that none reached is left out."""
    outcomes, positive = {}, positive_class(tree)
    for leaf in wanted:
        in_leaf = truth.truth[leaves == leaf]
        if not (rows := len(in_leaf)):
            continue
        if tree.classes is None:
            mean = float(in_leaf.mean())
            margin = t_quantile(rows - 1) * in_leaf.std(ddof=1) / rows**0.5 if rows > 1 else 0.0
            interval = (mean - margin, mean + margin) if margin else None
            # One row's mean would be that row's own value.
            outcomes[leaf] = LeafOutcome(rows, mean if rows > 1 else np.nan, interval)
        else:
            label = tree.classes[tree.decided_class[leaf] if positive is None else positive]
            rate = float(np.mean(in_leaf == (truth.classes or ()).index(label)))
            outcomes[leaf] = LeafOutcome(rows, rate, wilson(rate, rows))
    return outcomes
