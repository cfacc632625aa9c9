"""A loss, restated as sums over rows.

A leaf's loss is its rows' `MASS` less the merit of its sums:

| kind    | for                               | sums              | merit            |
|---------|-----------------------------------|-------------------|------------------|
| SIGNED  | errors between two classes        | d = (w1 - w0) / 2 | abs(d)           |
| SQUARED | regression, and two-class Brier   | s = Σ wy, and w   | s² / w           |
| ERRORS  | errors among more classes         | w of each class   | the largest      |
| BRIER   | Brier score among more classes    | w of each class   | Σ w_k² / w       |

A tree's cost is its loss plus `leaf_cost` a leaf, which is so small that it only breaks ties.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.rows import Rows

SIGNED, SQUARED, ERRORS, BRIER = range(4)
# Rows of `Objective.facts`. REACH is the most that a row can add to any tree's loss.
AMOUNT, WEIGHT, MASS, REACH = range(4)
# Rows of `Objective.tags`. SLOT is the sum that takes the row's AMOUNT. No best stump cuts
# between neighbours of one KIN, unless that is NO_KIN.
SLOT, KIN = range(2)
NO_KIN = -1


class Rules(NamedTuple):
    kind: int
    n_sums: int
    width: int  # With a leaf minimum, a count of rows follows the sums.
    min_leaf: int
    leaf_cost: float
    slack: float  # Costs closer than this differ only by rounding.


class Objective(NamedTuple):
    rules: Rules
    facts: Floats
    tags: Ints


def objective_of(training: Rows, loss: str, min_leaf: int) -> Objective:
    """`loss` is "error", or else the squared error of the target or of its class indicators."""
    y, n_classes = training.target.values, training.target.n_classes
    weight = np.ones(len(y)) if training.weights is None else training.weights
    weight = _on_grid(np.ldexp(weight, -np.frexp(weight.max())[1]), positive=True)
    kin = y if n_classes and min_leaf == 1 else NO_KIN
    if n_classes > 2:
        kind, reach = (ERRORS, weight) if loss == "error" else (BRIER, 2 * weight)
        return _objective(kind, n_classes, min_leaf, (weight, weight, weight, reach), y, kin)
    if loss == "error":
        return signed_objective(weight * (2 * y - 1), min_leaf, kin)
    y = y - np.average(y, weights=weight)
    y /= np.abs(y).max() or 1.0
    amount = _on_grid(weight * y)
    reach = weight * np.maximum(y - y.min(), y.max() - y) ** 2
    facts = amount, weight, _on_grid(amount**2 / weight), reach
    return _objective(SQUARED, 2, min_leaf, facts, 0, kin)


def signed_objective(leaning: Floats, min_leaf: int, kin: Ints | int = NO_KIN) -> Objective:
    """Each row wants the side of its sign, and costs its magnitude on the other."""
    weight = np.abs(leaning)
    return _objective(SIGNED, 1, min_leaf, (leaning / 2, weight, weight / 2, weight), 0, kin)


def _objective(
    kind: int,
    n_sums: int,
    min_leaf: int,
    facts: tuple[Floats, ...],
    slot: Ints | int,
    kin: Ints | int,
) -> Objective:
    tags = np.empty((2, len(facts[MASS])), np.int32)
    tags[SLOT], tags[KIN] = slot, kin
    leaf_cost = float(np.ldexp(1.0, np.frexp(facts[MASS].sum())[1] - 41))
    rules = Rules(kind, n_sums, n_sums + (min_leaf > 1), min_leaf, leaf_cost, leaf_cost / 16)
    return Objective(rules, np.array(facts), tags)


def _on_grid(values: Floats, *, positive: bool = False) -> Floats:
    """Round so that every sum is exact: rows can then leave a histogram without a trace."""
    exponent = np.frexp(np.abs(values).sum())[1] - 52
    steps = np.rint(np.ldexp(values, -exponent))
    return np.ldexp(np.maximum(steps, 1.0) if positive else steps, exponent)


def leaf_loss(objective: Objective, rows: Ints) -> float:
    kind, facts = objective.rules.kind, objective.facts
    sums = np.bincount(objective.tags[SLOT][rows], facts[AMOUNT][rows], 1)
    if kind in (SIGNED, ERRORS):
        merit = np.abs(sums).max()
    else:
        merit = sums @ sums / (facts[WEIGHT][rows].sum() or 1.0)
    return float(facts[MASS][rows].sum() - merit)
