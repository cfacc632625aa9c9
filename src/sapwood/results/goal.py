"""A goal, and how a tree fared against it on held-out rows."""

from dataclasses import dataclass
from typing import Literal

from sapwood.metrics.thresholds import Goal


@dataclass(frozen=True, slots=True, kw_only=True)
class GoalOutcome:
    goal: Goal
    confidence: float | None  # The probability with which a recall was asked to hold.
    flags: Literal["nobody", "some", "everybody"]  # What the final tree does.
    # The held-out recall, precision or F score, or the cost of a row in false alarms.
    value: float
    low: float  # The ends of its 95% interval. A cost has none, so they are NaN.
    high: float
    cost_without_tree: float | None  # Of flagging every row or none, whichever is cheaper.
    met: bool | None  # None if the goal sets no level, or these rows cannot tell.

    @property
    def within_chance(self) -> bool:
        """Whether other rows might well have given the opposite verdict."""
        return self.met is not None and self.low < self.goal.level <= self.high
