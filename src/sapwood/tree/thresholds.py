"""Choosing the number that stands in a rule. The same number is printed and predicts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.kernel import inline, lean_kernel, subroutine
from sapwood.data.schema import DAY, Column, Schema

# How a column's thresholds are rounded.
_DECIMAL, _WHOLE, _TIME, LONG = range(4)
_ROUNDINGS = {
    "number": _DECIMAL,
    "long": LONG,
    "date": _TIME,
    "datetime": _TIME,
    "boolean": _WHOLE,
    "ordered": _WHOLE,
    "category": _WHOLE,
}
_TIME_UNITS = np.array([DAY, 3_600e6, 60e6, 1e6, 1e3, 1.0])
# Exact as doubles, so dividing a whole number by one gives what its decimal text would.
_POWERS = np.array([float(10**digits) for digits in range(23)])


def roundings_of(schema: Schema) -> NDArray[np.int8]:
    """The `rounding` of each column, for `round_threshold`."""
    return np.array([_ROUNDINGS[column.kind] for column in schema.columns], dtype=np.int8)


def threshold_between(column: Column, below: float, above: float) -> float:
    """For two of a column's values, a round number t with below <= t < above."""
    if column.kind == "long":
        wholes: Any = column.decode(below), column.decode(above)
        return _long_between(*wholes)
    return _round_threshold(_ROUNDINGS[column.kind], float(below), float(above))


def _long_between(below: int, above: int) -> float:
    """The roundest integer in the middle quarter of the gap, encoded as a long."""
    middle, tolerance = (below + above) // 2, (above - below) // 8
    candidates = (round(middle, -digits) for digits in range(19, -1, -1))
    threshold = next(whole for whole in candidates if abs(whole - middle) <= tolerance)
    return float(np.copysign(np.int64(abs(threshold)).view(np.float64), threshold))


@lean_kernel
def _round_threshold(rounding: int, low: float, high: float) -> float:
    return round_threshold(rounding, low, high)


@subroutine
def round_threshold(rounding: int, low: float, high: float) -> float:
    """A round t with low <= t < high. Long integers need `threshold_between` instead."""
    if rounding == _DECIMAL:
        return _short_decimal(low, high)
    return _round_time(low, high) if rounding == _TIME else np.floor((low + high) / 2)


@inline
def _short_decimal(low: float, high: float) -> float:
    """The shortest decimal in the middle quarter of the gap: 2.5 for (2, 3), 16 for (1, 30)."""
    middle, tolerance = low / 2 + high / 2, high / 8 - low / 8  # Halved first, against overflow.
    if tolerance > 0:
        # A step above twice the tolerance has at most one multiple in range: start there.
        coarsest = ((_binary_exponent(tolerance) + 1) * 1233 >> 12) + 1  # 1233 / 4096 is log10(2).
        for exponent in range(coarsest, coarsest - 4, -1):
            digits = abs(exponent)
            power = _POWERS[digits] if digits < len(_POWERS) else np.float64(10) ** float(digits)
            if exponent >= 0:
                rounded = np.rint(middle / power) * power
            else:
                rounded = np.rint(middle * power) / power
            if abs(rounded - middle) <= tolerance and low <= rounded < high:
                return rounded + 0.0  # Never -0.0.
    return middle if low <= middle < high else low


@inline
def _binary_exponent(size: float) -> int:
    """`frexp`'s exponent, read from the bits unless the number is subnormal."""
    field = np.float64(size).view(np.int64) >> 52
    return int(field) - 1022 if field else math.frexp(size)[1]


@inline
def _round_time(low: float, high: float) -> float:
    """The roundest moment in the gap: a midnight if there is one, or else an hour, and so on."""
    for unit in _TIME_UNITS:
        before = np.floor((low + high) / 2 / unit) * unit
        for moment in (before, before + unit):
            if low <= moment < high:
                return moment
    return low
