"""Natural logarithms of p-values, which stay apart long after the p-values underflow to 0.

SciPy's underflow, and a kernel cannot call them. These use the series and continued fractions for
the incomplete gamma and beta functions.
"""

import math

from sapwood.base.kernel import inline, lean_kernel, subroutine

_PRECISION = 1e-15
_TINY = 1e-300
_MAX_TERMS = 100_000


@lean_kernel
def chi_square_log_p(statistic: float, dof: float) -> float:
    """log P(χ² > statistic): the upper incomplete gamma function at (dof / 2, statistic / 2)."""
    if statistic <= 0 or dof <= 0:
        return 0.0
    a, x = dof / 2, statistic / 2
    log_factor = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:  # The lower tail's series converges here.
        term = total = 1 / a
        while term > total * _PRECISION:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-total * math.exp(log_factor))
    fraction = c = x + 1 - a
    d = 0.0
    for i in range(1, _MAX_TERMS):
        c, d = _lentz_step(i * (a - i), x + 1 - a + 2 * i, c, d)
        fraction *= c * d
        if abs(c * d - 1) < _PRECISION:
            break
    return log_factor - math.log(fraction)


@lean_kernel
def f_log_p(statistic: float, dof: float, dof_within: float) -> float:
    """log P(F > statistic) = log I_x(dof_within / 2, dof / 2), at x = 1 / (1 + odds)."""
    if statistic <= 0 or dof <= 0 or dof_within <= 0:
        return 0.0
    a, b, odds = dof_within / 2, dof / 2, statistic * dof / dof_within
    if odds > (b + 1) / (a + 1):
        return _log_incomplete_beta(a, b, 1 / odds)
    return math.log1p(-min(math.exp(_log_incomplete_beta(b, a, odds)), 1 - _PRECISION))


@subroutine
def _log_incomplete_beta(a: float, b: float, odds: float) -> float:
    """log I_x(a, b) at x = odds / (1 + odds). It converges for x below about the mean."""
    x = odds / (1 + odds)
    log_factor = -a * math.log1p(1 / odds) - b * math.log1p(odds) - math.log(a)
    log_factor += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    fraction, c, d = 1.0, 1.0, 0.0
    for i in range(1, _MAX_TERMS):
        m = i // 2
        numerator = -(a + m) * (a + b + m) if i % 2 else m * (b - m)
        c, d = _lentz_step(numerator * x / ((a + i - 1) * (a + i)), 1.0, c, d)
        fraction *= c * d
        if i % 2 and abs(c * d - 1) < _PRECISION:
            break
    return log_factor - math.log(fraction)


@inline
def _lentz_step(numerator: float, denominator: float, c: float, d: float) -> tuple[float, float]:
    """Add one term to a continued fraction, by Lentz's method: its value is multiplied by c × d."""
    c, d = denominator + numerator / c, denominator + numerator * d
    return (c if c != 0 else _TINY), 1 / (d if d != 0 else _TINY)
