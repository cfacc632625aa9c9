"""Choosing the decision threshold that best serves a goal, such as a minimum recall."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, Option, warn
from sapwood.base.types import ColumnLike, Label, TableLike
from sapwood.metrics.inputs import read_against_rest

# A rate that meets its goal on paper must not miss it by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Goal:
    """What a threshold is chosen for: an argument of `choose_threshold`, and its value."""

    kind: Literal["min_recall", "min_precision", "cost_ratio", "beta"]
    level: float

    def __post_init__(self) -> None:
        is_share = self.kind.startswith("min_")
        is_number = isinstance(self.level, Real) and 0 < self.level < math.inf
        if not is_number or (is_share and self.level > 1):
            allowed = "above 0 and at most 1, such as 0.9" if is_share else "a number above 0"
            raise InputError(Option(self.kind), f" must be {allowed}, not {self.level!r}.")

    @classmethod
    def among(cls, **options: float | None) -> Goal | None:
        """The one goal that is set, if any."""
        given: dict[Any, float] = {k: level for k, level in options.items() if level is not None}
        if len(given) > 1:
            # An estimator's beta comes from its metric, and is no option of its own.
            names = ["F-beta" if kind == "beta" else Option(kind) for kind in given]
            joined = [part for name in names for part in (" and ", name)][1:]
            raise InputError("One threshold cannot serve ", *joined, ". Set only one.")
        return cls(*given.popitem()) if given else None


class OperatingPoint(NamedTuple):
    """A threshold, and what flagging the scores at or above it achieves.

    Attributes
    ----------
    threshold : float
        Infinity flags no row.
    recall, precision : float
        Precision is NaN when no row is flagged.
    flagged : float
        The share of all rows that are flagged.
    met : bool
        False only if no threshold reaches the precision wanted. This is then the most precise.
    """

    threshold: float
    recall: float
    precision: float
    flagged: float
    met: bool


def operating_point(
    goal: Goal, scores: Floats, positives: Floats, negatives: Floats
) -> OperatingPoint:
    """The best threshold, given `Predictions.tally` of a class that has some weight.

    Of thresholds that serve the goal equally, it is the one that flags the fewest rows.
    """
    tp, fp = np.append(0, positives.cumsum()), np.append(0, negatives.cumsum())
    flagged, all_positives = tp + fp, tp[-1]
    precision = tp / np.where(flagged > 0, flagged, np.inf)
    met = True
    match goal.kind:
        case "min_recall":
            utility = (tp >= all_positives * goal.level * (1 - _ROUNDING)).astype(np.float64)
        case "min_precision":
            met = bool(precision.max() >= goal.level * (1 - _ROUNDING))
            needed = goal.level if met else precision.max()
            utility = np.where(precision >= needed * (1 - _ROUNDING), tp, 0.0)
        case "cost_ratio":
            utility = goal.level * tp - fp
        case "beta":  # F-beta, less its constant factor of 1 + β².
            utility = tp / (goal.level**2 * all_positives + flagged)
    best = int(np.argmax(utility >= utility.max() * (1 - _ROUNDING)))
    return OperatingPoint(
        threshold=float(scores[best - 1]) if best else math.inf,
        recall=float(tp[best] / all_positives),
        precision=float(precision[best]) if best else math.nan,
        flagged=float(flagged[best] / flagged[-1]),
        met=met,
    )


def choose_threshold(
    y_true: ColumnLike,
    proba: ColumnLike | TableLike,
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    cost_ratio: float | None = None,
    beta: float | None = None,
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Return the threshold t for which flagging `proba >= t` best serves one goal.

    Set exactly one of the four goals, and use scores of rows that the model has not seen.

    Parameters
    ----------
    y_true, proba : array-like
        Each row's class, and its score: one column for the positive class, or one a class.
    min_recall : float, optional
        Flag the fewest rows that catch this share of the positive rows.
    min_precision : float, optional
        Catch the most positive rows while this share of the flagged rows is positive.
    cost_ratio : float, optional
        Minimise cost_ratio·FN + FP: a miss costs as much as this many false alarms.
    beta : float, optional
        Maximise F-beta.
    positive : label, optional
        The class to score against the rest. One column needs it, unless the labels are like 0/1.
    labels : sequence, optional
        The classes of the columns of `proba`. By default they follow its names, or sorted order.
    sample_weight : array-like, optional
        The weight of each row.

    Returns
    -------
    float
        The highest of the best thresholds. Infinity means that no row should be flagged; it is
        also returned, with a warning, when no threshold reaches `min_precision`.

    Examples
    --------
    >>> from sapwood import metrics
    >>> metrics.choose_threshold([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8], min_recall=0.9)
    0.3
    """
    goal = Goal.among(
        min_recall=min_recall, min_precision=min_precision, cost_ratio=cost_ratio, beta=beta
    )
    if goal is None:
        raise InputError("Set a goal: min_recall, min_precision, cost_ratio or beta.")
    data, column = read_against_rest(y_true, proba, positive, labels, sample_weight)
    if not data.support[column]:
        raise InputError("No row is positive, so no threshold can be chosen. Add positive rows.")
    point = operating_point(goal, *data.tally(column))
    if not point.met:
        message = (
            f"No threshold reaches a precision of {goal.level:g}, so nobody is flagged. The best "
            f"is {point.precision:.3g}, at {point.threshold:g}. Lower the goal."
        )
        warn([Notice("goal-not-met", message)])
        return math.inf
    if point.flagged == 1:
        message = "Only flagging every row serves this goal. Lower it, or improve the model."
        warn([Notice("flags-everybody", message)])
    return point.threshold
