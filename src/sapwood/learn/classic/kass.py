"""Kass's merging of a predictor's categories, and the tests that it rests on.

A table has a row per category. Its first entry is the category's weight. The rest are the
weights of the classes or, for a numeric target, the mean and the sum of squares about it.
"""

import math
from functools import lru_cache

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, step
from sapwood.learn.classic.tails import log_chi_square_tail, log_f_tail

WEIGHT, MEAN, SQUARES = range(3)
_TIE = 1e-12
_NOT_ALLOWED = -np.inf


@lean_kernel
def tabulate(
    category: Ints, rows: Ints, y: Floats, weights: Floats, numeric: bool, table: Floats
) -> None:
    """Add `rows` to `table`. `y` and `weights` follow `rows`; `category` covers all rows."""
    for i in range(len(rows)):
        at = category[rows[i]]
        if numeric:
            _pool(table, at, weights[i], y[i], 0.0)
        else:
            table[at, WEIGHT] += weights[i]
            table[at, 1 + int(y[i])] += weights[i]


@inline
def _pool(table: Floats, at: int, weight: float, mean: float, squares: float) -> None:
    """By differences of means, so that equal targets give a spread of exactly 0."""
    before = table[at, WEIGHT]
    table[at, WEIGHT] += weight
    gap, share = mean - table[at, MEAN], weight / table[at, WEIGHT]
    table[at, MEAN] += gap * share
    table[at, SQUARES] += squares + gap * gap * before * share


@lean_kernel
def association(table: Floats, members: Ints, numeric: bool) -> tuple[float, float]:
    """Test the rows `members` of `table`: (Pearson's χ² or the F statistic, log p)."""
    total = 0.0
    for at in members:
        total += table[at, WEIGHT]
    if numeric:
        return _f_test(table, members, total)
    statistic, n_classes = 0.0, 0
    for k in range(1, table.shape[1]):
        in_class = 0.0
        for at in members:
            in_class += table[at, k]
        if in_class > 0:
            n_classes += 1
            for at in members:
                expected = table[at, WEIGHT] * in_class / total
                if expected > 0:
                    statistic += (table[at, k] - expected) ** 2 / expected
    return statistic, log_chi_square_tail(statistic, (len(members) - 1.0) * (n_classes - 1))


@step
def _f_test(table: Floats, members: Ints, total: float) -> tuple[float, float]:
    origin, mean, between, within = table[members[0], MEAN], 0.0, 0.0, 0.0
    for at in members:
        mean += (table[at, MEAN] - origin) * table[at, WEIGHT] / total
    for at in members:
        between += table[at, WEIGHT] * (table[at, MEAN] - origin - mean) ** 2
        within += table[at, SQUARES]
    dof, dof_within = len(members) - 1.0, total - len(members)
    if between == 0 or dof_within < 1e-9:
        return 0.0, 0.0
    # The floor keeps F finite when each group is constant, so that it can be compared and saved.
    statistic = between / max(within, between * 1e-16) * dof_within / dof
    return statistic, log_f_tail(statistic, dof, dof_within)


def merge_categories(
    table: Floats, numeric: bool, n_ordered: int, alpha: float, least_weight: float
) -> Ints:
    """Return, for each category, the first category of its group. That row of `table` pools it.

    The first `n_ordered` categories may join only their neighbours; the others may join any.
    The two most alike groups merge until all differ at `alpha`, or two are left. A group under
    `least_weight` joins the one most like it.
    """
    size = len(table)
    leader, scratch = np.arange(size, dtype=np.int32), np.empty(2, np.int32)
    log_alpha = math.log(alpha) if alpha > 0 else -math.inf
    likeness = np.full((size, size), _NOT_ALLOWED)
    _merge(table, numeric, n_ordered, log_alpha, least_weight, leader, likeness, scratch)
    return leader


@lean_kernel
def _merge(
    table: Floats,
    numeric: bool,
    n_ordered: int,
    log_alpha: float,
    least_weight: float,
    leader: Ints,
    likeness: Floats,
    pair: Ints,
) -> None:
    """`likeness[a, b]`, with a < b, is the log p of two groups that may merge."""
    size = len(table)
    for a in range(size):
        _compare(table, numeric, n_ordered, leader, a, a + 1, likeness, pair)
    for n_groups in range(size, 1, -1):
        a, b = _most_alike(likeness, leader, size)
        if n_groups == 2 or likeness[a, b] <= log_alpha:
            lightest = 0
            for at in range(size):
                if leader[at] == at and table[at, WEIGHT] < table[lightest, WEIGHT]:
                    lightest = at
            if table[lightest, WEIGHT] >= least_weight * (1 - _TIE):
                return
            a, b = _most_alike(likeness, leader, lightest)
        if numeric:
            _pool(table, a, table[b, WEIGHT], table[b, MEAN], table[b, SQUARES])
        else:
            for k in range(table.shape[1]):
                table[a, k] += table[b, k]
        for at in range(size):
            likeness[at, b] = _NOT_ALLOWED
            if leader[at] == b:
                leader[at] = a
        _compare(table, numeric, n_ordered, leader, a, np.intp(0), likeness, pair)  # type: ignore[arg-type]


@step
def _compare(
    table: Floats,
    numeric: bool,
    n_ordered: int,
    leader: Ints,
    group: int,
    first: int,
    likeness: Floats,
    pair: Ints,
) -> None:
    """Test `group` against each group from `first` on that it may join."""
    for other in range(first, len(table)):
        a, b = min(group, other), max(group, other)
        if a != b and leader[other] == other and (b >= n_ordered or leader[b - 1] == a):
            pair[0], pair[1] = a, b
            likeness[a, b] = association(table, pair, numeric)[1]


@step
def _most_alike(likeness: Floats, leader: Ints, group: int) -> tuple[int, int]:
    """The first pair with the largest p: of those with `group`, or of all if it is none."""
    size, best, best_a, best_b = len(leader), _NOT_ALLOWED, 0, 0
    for a in range(size):
        if leader[a] == a:
            for b in range(a + 1, size):
                if likeness[a, b] > best + _TIE and group in (size, a, b):
                    best, best_a, best_b = likeness[a, b], a, b
    return best_a, best_b


@lru_cache(maxsize=4096)
def log_bonferroni(n_categories: int, n_groups: int, n_ordered: int) -> float:
    """The log of the number of ways in which merging could have made that many groups."""
    c, r = n_categories, n_groups
    if n_ordered == c:
        return math.log(math.comb(c - 1, r - 1))
    if n_ordered:  # The floating category stands alone, or has joined one of the groups.
        return math.log(math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1))
    if r * (1 - 1 / r) ** c < 1e-16:  # Next to no assignment leaves a group empty.
        return c * math.log(r) - math.lgamma(r + 1)
    onto = sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r))
    return math.log(onto // math.factorial(r))  # A Stirling number of the second kind.
