"""Natural logarithms of p-values, which stay apart long after the p-values underflow to 0."""

import math

from sapwood.base.kernel import inline, lean_kernel, step

_CLOSE = 1e-15
_TINY = 1e-300
_MOST_TERMS = 100_000


@lean_kernel
def log_chi_square_tail(statistic: float, dof: float) -> float:
    """log P(χ² > statistic): the upper incomplete gamma function at (dof / 2, statistic / 2)."""
    if statistic <= 0 or dof <= 0:
        return 0.0
    a, x = dof / 2, statistic / 2
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:  # The lower tail's series converges here.
        term = total = 1 / a
        while term > total * _CLOSE:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-total * math.exp(log_front))
    fraction = upper = x + 1 - a
    lower = 0.0
    for i in range(1, _MOST_TERMS):
        upper, lower = _next_convergent(i * (a - i), x + 1 - a + 2 * i, upper, lower)
        fraction *= upper * lower
        if abs(upper * lower - 1) < _CLOSE:
            break
    return log_front - math.log(fraction)


@lean_kernel
def log_f_tail(statistic: float, dof: float, dof_within: float) -> float:
    """log P(F > statistic)."""
    if statistic <= 0 or dof <= 0 or dof_within <= 0:
        return 0.0
    a, b, odds = dof_within / 2, dof / 2, statistic * dof / dof_within
    if odds > (b + 1) / (a + 1):
        return _log_incomplete_beta(a, b, 1 / odds)
    return math.log1p(-min(math.exp(_log_incomplete_beta(b, a, odds)), 1 - _CLOSE))


@step
def _log_incomplete_beta(a: float, b: float, odds: float) -> float:
    """log I_x(a, b) at x = odds / (1 + odds). It converges for x below about the mean."""
    x = odds / (1 + odds)
    log_front = -a * math.log1p(1 / odds) - b * math.log1p(odds) - math.log(a)
    log_front += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for i in range(1, _MOST_TERMS):
        m = i // 2
        top = -(a + m) * (a + b + m) if i % 2 else m * (b - m)
        upper, lower = _next_convergent(top * x / ((a + i - 1) * (a + i)), 1.0, upper, lower)
        fraction *= upper * lower
        if i % 2 and abs(upper * lower - 1) < _CLOSE:
            break
    return log_front - math.log(fraction)


@inline
def _next_convergent(top: float, bottom: float, upper: float, lower: float) -> tuple[float, float]:
    """One step of Lentz's method. The continued fraction grows by the product of the two."""
    upper, lower = bottom + top / upper, bottom + top * lower
    return (upper if upper != 0 else _TINY), 1 / (lower if lower != 0 else _TINY)
