"""Axes with round ends and short labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood.evaluation.summaries.errors import round_step

_SUFFIXES = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    def fraction(self, values: Any) -> Any:
        """From 0 at the low end to 1 at the high end."""
        scale = np.log if self.log else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))


def share_axis(title: str, *values: Any) -> Axis:
    """From 0 to 100%, or only as far as small `values` need."""
    high = max(_finite(values).max(initial=0), 1e-4) if values else 1.0
    if high > 0.6:
        return Axis(title, 0, 1, [(step / 4, f"{step / 4:.0%}") for step in range(5)])
    return number_axis(title, 0, high, percent=True)


def number_axis(title: str, *values: Any, percent: bool = False, min_step: float = 0.0) -> Axis:
    """An axis that holds all the values, with ticks no closer than `min_step`."""
    known = _finite(values)
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    if high - low <= abs(high) * 1e-12:
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1) * (high != 1)
    step = round_step(max((high - low) / 5.5, min_step))
    steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    size = max(abs(low), abs(high))
    ticks = [
        (n * step, _label(n * step * 100, step * 100, 0) + "%")
        if percent
        else (n * step, _label(n * step, step, size))
        for n in steps
    ]
    return Axis(title, ticks[0][0], ticks[-1][0], ticks)


def log_axis(title: str, values: Any) -> Axis:
    low, high = float(np.min(values)), float(np.max(values))
    digits = (1, 2, 5) if high / low <= 300 else (1,)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    margin = max(high / low, 4) ** 0.04
    stops = [digit * 10.0**power for power in powers for digit in digits]
    stops = [stop for stop in stops if low / margin <= stop <= high * margin] or [low]
    ticks = [(stop, _label(stop, stop, stop * 10)) for stop in stops]
    return Axis(title, low / margin, high * margin, ticks, log=True)


def size_axis(title: str, values: Any) -> Axis:
    """For counts and parameters: logarithmic where they are spread that way."""
    if np.min(values) > 0 and np.max(values) >= 30 * np.min(values):
        return log_axis(title, values)
    return number_axis(title, values, min_step=float(all(value % 1 == 0 for value in values)))


def _finite(values: Sequence[Any]) -> Any:
    joined = np.concatenate([np.ravel(np.asarray(each, dtype=float)) for each in values])
    return joined[np.isfinite(joined)]


def _label(value: float, step: float, size: float) -> str:
    if value == 0:
        return "0"
    if size >= 1e13 or step < 1e-5:
        digits = max(math.floor(math.log10(abs(value))) - math.floor(math.log10(step)), 0) + 1
        return f"{value:.{digits}g}".replace("-", "−")
    unit, suffix = next(
        ((unit, suffix) for unit, suffix in _SUFFIXES if size >= 10 * unit and step >= unit),
        (1, ""),
    )
    decimals = max(-math.floor(math.log10(step / unit) + 1e-9), 0)
    return f"{value / unit:,.{decimals}f}{suffix}".replace("-", "−")
