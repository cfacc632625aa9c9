"""Choosing where to cut a score, for a goal stated in the user's terms."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, warn
from sapwood.metrics.curves import read_against_rest

# A rate that meets its goal on paper must not miss it by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Goal:
    kind: Literal["min_recall", "min_precision", "cost_ratio", "beta"]
    level: float

    def __post_init__(self) -> None:
        is_share = self.kind.startswith("min_")
        is_number = isinstance(self.level, Real) and 0 < self.level < math.inf
        if not is_number or (is_share and self.level > 1):
            allowed = "above 0 and at most 1, such as 0.9" if is_share else "a number above 0"
            raise InputError(f"{self.kind} must be {allowed}, not {self.level!r}.")

    @classmethod
    def among(cls, **options: float | None) -> "Goal | None":
        """The one goal that is set, if any."""
        given: dict[Any, float] = {k: level for k, level in options.items() if level is not None}
        if len(given) > 1:
            raise InputError(f"One threshold cannot serve {' and '.join(given)}. Set only one.")
        return cls(*given.popitem()) if given else None


class OperatingPoint(NamedTuple):
    threshold: float  # Flag scores of at least this; infinity flags nobody.
    recall: float
    precision: float  # NaN when nobody is flagged.
    flagged: float  # As a share of all rows.
    met: bool  # False only for a precision that no threshold reaches; this is then the best.


def operating_point(
    goal: Goal, scores: Floats, positives: Floats, negatives: Floats
) -> OperatingPoint:
    """The best cut of distinct scores, highest first, with some positive weight among them.

    Of cuts that serve the goal equally, it is the one that flags the fewest rows.
    """
    found, alarms = np.append(0, positives.cumsum()), np.append(0, negatives.cumsum())
    flagged, total = found + alarms, found[-1]
    precision = found / np.where(flagged > 0, flagged, np.inf)
    met = True
    match goal.kind:
        case "min_recall":
            merit = (found >= total * goal.level * (1 - _ROUNDING)).astype(np.float64)
        case "min_precision":
            met = bool(precision.max() >= goal.level * (1 - _ROUNDING))
            needed = goal.level if met else precision.max()
            merit = np.where(precision >= needed * (1 - _ROUNDING), found, 0.0)
        case "cost_ratio":
            merit = goal.level * found - alarms
        case "beta":
            merit = found / (goal.level**2 * total + flagged)
    cut = int(np.argmax(merit >= merit.max() * (1 - _ROUNDING)))
    return OperatingPoint(
        threshold=float(scores[cut - 1]) if cut else math.inf,
        recall=float(found[cut] / total),
        precision=float(precision[cut]) if cut else math.nan,
        flagged=float(flagged[cut] / flagged[-1]),
        met=met,
    )


def choose_threshold(
    y_true: Any,
    proba: Any,
    *,
    min_recall: float | None = None,
    min_precision: float | None = None,
    cost_ratio: float | None = None,
    beta: float | None = None,
    positive: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> float:
    """The threshold t for which flagging `proba >= t` best serves one goal on these rows.

    `min_recall` flags the fewest rows at that recall, and `min_precision` catches the most at
    that precision. `cost_ratio` is the cost of a miss in false alarms. `beta` maximises F-beta.
    Infinity means that nobody should be flagged. Use scores of rows that the model has not seen.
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
