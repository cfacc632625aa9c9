"""The best single split of one histogram, which is flat: `width` sums for each bin."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, step, unsigned
from sapwood.learn.optimal.meter import PATIENCE, SPENT, TRIMMED, UNPROVABLE
from sapwood.learn.optimal.objective import BRIER, ERRORS, SIGNED, SQUARED, Rules

# Where no ordering is known to hold the best subset, all are tried, up to this many categories.
MOST_ENUMERATED = 20
_TINY = 1e-300  # Added to weights, so that an empty side has merit 0.


class Pad(NamedTuple):
    """Scratch space for splits into subsets."""

    sums: Floats
    present: Ints
    key: Floats
    goes_left: Flags  # The answer, by bin.
    meter: Floats


@inline
def split_merit(left: Floats, total: Floats, rules: Rules) -> float:
    """The merit of two leaves. With `left` as `total`, that of one."""
    if rules.kind == SIGNED:
        return abs(left[0]) + abs(total[0] - left[0])
    if rules.kind == SQUARED:
        rest = total[0] - left[0]
        return left[0] * left[0] / (left[1] + _TINY) + rest * rest / (total[1] - left[1] + _TINY)
    on_left = on_right = 0.0
    if rules.kind == ERRORS:
        for k in range(unsigned(rules.n_sums)):
            on_left, on_right = max(on_left, left[k]), max(on_right, total[k] - left[k])
        return on_left + on_right
    left_weight = right_weight = 0.0
    for k in range(unsigned(rules.n_sums)):
        rest = total[k] - left[k]
        on_left, on_right = on_left + left[k] * left[k], on_right + rest * rest
        left_weight, right_weight = left_weight + left[k], right_weight + rest
    return on_left / (left_weight + _TINY) + on_right / (right_weight + _TINY)


@inline
def _fits(left: Floats, total: Floats, rules: Rules, min_leaf: int) -> bool:
    count = left[unsigned(rules.width - 1)]
    return min_leaf == 1 or min(count, total[unsigned(rules.width - 1)] - count) >= min_leaf


@inline
def _add_bin(sums: Floats, hist: Floats, b: int, sign: float) -> None:
    at = unsigned(b * len(sums))
    for k in range(unsigned(len(sums))):
        sums[k] += sign * hist[at + k]


@inline
def clear(values: Floats) -> None:
    for k in range(len(values)):
        values[k] = 0.0


@inline
def signed_merit(hist: Floats, total: Floats, width: int, subsets: bool) -> float:
    """The best merit with no leaf minimum. It needs only the extremes of the running sum."""
    running = highest = lowest = 0.0
    if subsets:
        for at in range(0, len(hist), width):
            running += abs(hist[unsigned(at)])
        return running
    for at in range(0, len(hist), width):
        running += hist[unsigned(at)]
        highest, lowest = max(highest, running), min(lowest, running)
    return max(2 * highest - total[0], total[0] - 2 * lowest)


@inline
def squared_merit(hist: Floats, total: Floats, width: int) -> float:
    """The best merit of a cut with no leaf minimum, at one division a bin."""
    amount = weight = best = 0.0
    whole, whole_weight = total[0], total[1]
    for at in range(0, len(hist), width):
        amount, weight = amount + hist[unsigned(at)], weight + hist[unsigned(at + 1)]
        gap = amount * whole_weight - whole * weight
        best = max(best, gap * gap / (weight * (whole_weight - weight) + _TINY))
    return (best + whole * whole) / (whole_weight + _TINY)


@step
def best_cut(
    hist: Floats, total: Floats, rules: Rules, min_leaf: int, sums: Floats
) -> tuple[float, int]:
    """Return (merit, last bin on the left): the middle one, if several in a row are as good."""
    clear(sums)
    best, first, last = -np.inf, 0, 0
    for b in range(len(hist) // rules.width - 1):
        _add_bin(sums, hist, b, 1.0)
        merit = split_merit(sums, total, rules)
        if merit >= best and _fits(sums, total, rules, min_leaf):
            if merit > best:
                best, first, last = merit, b, b
            elif last == b - 1:
                last = b
    return best, (first + last) // 2


@step
def best_subset(
    hist: Floats, total: Floats, rules: Rules, min_leaf: int, needed: float, pad: Pad
) -> float:
    """Return the best merit, and mark its bins in `pad.goes_left`.

    The meter is told if a subset with a merit above `needed` may have been missed.
    """
    n_present = 0
    for b in range(len(hist) // rules.width):
        pad.goes_left[b], pad.present[n_present], filled = False, b, False
        for k in range(rules.width):
            filled |= hist[b * rules.width + k] != 0
        n_present += filled
    if n_present < 2:
        return -np.inf
    present, best = pad.present[:n_present], -np.inf
    n_subsets = 1 << min(n_present - 1, 40)
    if n_subsets > (rules.n_sums + 2) * n_present // 2:
        best, ceiling = _best_of_orderings(hist, total, rules, min_leaf, present, pad)
        if ceiling <= max(best, needed) + rules.slack:
            return best
        if n_present > MOST_ENUMERATED or n_subsets > 8 * pad.meter[PATIENCE]:
            pad.meter[UNPROVABLE if n_present > MOST_ENUMERATED else TRIMMED] = 1.0
            return best
    clear(pad.sums)
    members = chosen = 0
    for turn in range(1, n_subsets):  # A Gray code: one category changes sides each turn.
        moved = 0
        while not turn >> moved & 1:
            moved += 1
        members ^= 1 << moved
        sign = 1.0 if members >> moved & 1 else -1.0
        _add_bin(pad.sums, hist, np.intp(present[moved]), sign)  # type: ignore[arg-type]
        merit = split_merit(pad.sums, total, rules)
        if merit > best and _fits(pad.sums, total, rules, min_leaf):
            best, chosen = merit, members
    for place in range(n_present if chosen else 0):
        pad.goes_left[present[place]] = chosen >> place & 1
    pad.meter[SPENT] += n_subsets * (6 + 1.5 * rules.width)
    return best


@inline
def _best_of_orderings(
    hist: Floats, total: Floats, rules: Rules, min_leaf: int, present: Ints, pad: Pad
) -> tuple[float, float]:
    """Return the best merit found by cutting sorted categories, and a ceiling on any subset's.

    With no leaf minimum, one ordering holds the best subset for every loss but BRIER.
    """
    best = ceiling = -np.inf
    first, second = _best_pair(hist, total, rules, present) if rules.kind == ERRORS else (0, 0)
    n_orderings = rules.n_sums if rules.kind == BRIER else 1
    for ordering in range(n_orderings):
        for b in present:
            pad.key[b] = _key(hist[b * rules.width :], rules, first + ordering, second)
        sort_by(present, pad.key)
        clear(pad.sums)
        n_left = 0
        for place in range(len(present) - 1):
            _add_bin(pad.sums, hist, np.intp(present[place]), 1.0)  # type: ignore[arg-type]
            merit = split_merit(pad.sums, total, rules)
            ceiling = max(ceiling, merit)
            if merit > best and _fits(pad.sums, total, rules, min_leaf):
                best, n_left = merit, place + 1
        for place in range(len(present) if n_left else 0):
            pad.goes_left[present[place]] = place < n_left
    pad.meter[SPENT] += len(present) * n_orderings * (25 + 2 * rules.width)
    if rules.kind == ERRORS:
        pad.meter[SPENT] += len(present) * rules.n_sums**2 / 2
    if rules.kind == BRIER:  # Two leaves cannot beat a leaf for each category.
        ceiling = 0.0
        for b in present:
            ceiling += split_merit(hist[b * rules.width :], hist[b * rules.width :], rules)
    return best, ceiling


@inline
def _key(sums: Floats, rules: Rules, first: int, second: int) -> float:
    if rules.kind == SIGNED:
        return sums[0]
    if rules.kind == SQUARED:
        return sums[0] / sums[1]
    if rules.kind == ERRORS:
        return sums[first] - sums[second]
    weight = 0.0
    for k in range(rules.n_sums):
        weight += sums[k]
    return sums[first] / weight


@inline
def _best_pair(hist: Floats, total: Floats, rules: Rules, present: Ints) -> tuple[int, int]:
    """The two classes that get most rows right when each category takes the better of them."""
    best, pair = -1.0, (0, 0)
    for first in range(rules.n_sums):
        for second in range(first):
            if total[first] + total[second] > best:
                right = 0.0
                for b in present:
                    right += max(hist[b * rules.width + first], hist[b * rules.width + second])
                if right > best:
                    best, pair = right, (first, second)
    return pair


@step
def sort_by(items: Ints, key: Floats) -> None:
    """Shell's sort: Numba's own sorts allocate, and take seconds to compile."""
    gap = len(items)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 8 else 1
        for end in range(gap, len(items)):
            item, at = items[end], end
            while at >= gap and key[items[at - gap]] > key[item]:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item
