"""The best stump, or single split, on one feature's histogram.

A histogram is flat, with `width` sums for each bin, and `total` holds the sums of all its bins.
Scores are those that `losses` defines: the higher, the lower the loss.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, signed, subroutine, unsigned
from sapwood.learn.optimal.budget import MAX_SUBSETS, SPENT, TRUNCATED, UNPROVABLE
from sapwood.learn.optimal.losses import (
    BINARY_ERROR,
    MULTI_BRIER,
    MULTI_ERROR,
    SQUARED_ERROR,
    LossParams,
)

# Where no ordering is known to hold the best subset, all are tried, up to this many categories.
MAX_ENUMERATED = 20
_TINY = 1e-300  # Added to weights, so that an empty side scores 0.


class Scratch(NamedTuple):
    """Working arrays for the search of one stump, and the budget that it is charged to."""

    left: Floats  # The sums of the left side.
    present: Ints  # The bins that hold rows.
    sort_key: Floats
    goes_left: Flags  # The best subset, by bin.
    budget: Floats


@inline
def split_score(left: Floats, total: Floats, params: LossParams) -> float:
    """The score of two leaves. With `total` as `left`, it is that of one leaf."""
    if params.kind == BINARY_ERROR:
        return abs(left[0]) + abs(total[0] - left[0])
    if params.kind == SQUARED_ERROR:
        right = total[0] - left[0]
        return left[0] * left[0] / (left[1] + _TINY) + right * right / (total[1] - left[1] + _TINY)
    left_score = right_score = 0.0
    if params.kind == MULTI_ERROR:
        for k in range(unsigned(params.n_sums)):
            left_score, right_score = max(left_score, left[k]), max(right_score, total[k] - left[k])
        return left_score + right_score
    left_weight = right_weight = 0.0
    for k in range(unsigned(params.n_sums)):
        right = total[k] - left[k]
        left_score, right_score = left_score + left[k] * left[k], right_score + right * right
        left_weight, right_weight = left_weight + left[k], right_weight + right
    return left_score / (left_weight + _TINY) + right_score / (right_weight + _TINY)


@inline
def _has_enough_rows(left: Floats, total: Floats, params: LossParams, min_leaf: int) -> bool:
    n_left = left[unsigned(params.width - 1)]
    return min_leaf == 1 or min(n_left, total[unsigned(params.width - 1)] - n_left) >= min_leaf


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
def best_binary_score(hist: Floats, total: Floats, width: int, categorical: bool) -> float:
    """A faster `best_cut` or `best_subset` for BINARY_ERROR with no leaf minimum.

    A cut with d on the left and D in all scores |d| + |D - d| = max(|D|, |2d - D|), so only the
    extremes of the running sum matter: bins (2, -3, 2) run (2, -1, 1), and score 2 × 2 - 1 = 3.
    Categories each go to the side of their sign, and score 2 + 3 + 2.
    """
    running = highest = lowest = 0.0
    if categorical:
        for at in range(0, len(hist), width):
            running += abs(hist[unsigned(at)])
        return running
    for at in range(0, len(hist), width):
        running += hist[unsigned(at)]
        highest, lowest = max(highest, running), min(lowest, running)
    return max(2 * highest - total[0], total[0] - 2 * lowest)


@inline
def best_squared_score(hist: Floats, total: Floats, width: int) -> float:
    """A faster `best_cut` for SQUARED_ERROR with no leaf minimum, at one division a bin.

    With sum s and weight w on the left, and S and W in all, a cut scores

        s² / w + (S - s)² / (W - w) = (S² + (sW - Sw)² / (w (W - w))) / W
    """
    left_sum = left_weight = best = 0.0
    total_sum, total_weight = total[0], total[1]
    for at in range(0, len(hist), width):
        left_sum, left_weight = left_sum + hist[unsigned(at)], left_weight + hist[unsigned(at + 1)]
        gap = left_sum * total_weight - total_sum * left_weight
        best = max(best, gap * gap / (left_weight * (total_weight - left_weight) + _TINY))
    return (best + total_sum * total_sum) / (total_weight + _TINY)


@subroutine
def best_cut(
    hist: Floats, total: Floats, params: LossParams, min_leaf: int, left: Floats
) -> tuple[float, int]:
    """Return (score, last bin on the left): the middle one, if several in a row are as good."""
    clear(left)
    best, first, last = -np.inf, 0, 0
    for b in range(len(hist) // params.width - 1):
        _add_bin(left, hist, b, 1.0)
        score = split_score(left, total, params)
        if score >= best and _has_enough_rows(left, total, params, min_leaf):
            if score > best:
                best, first, last = score, b, b
            elif last == b - 1:
                last = b
    return best, (first + last) // 2


@subroutine
def best_subset(
    hist: Floats, total: Floats, params: LossParams, min_leaf: int, to_beat: float, scratch: Scratch
) -> float:
    """Return the best score of any set of categories, and mark them in `scratch.goes_left`.

    A few categories are enumerated. More are sorted and cut, and enumerated only if that may have
    missed a score above `to_beat`. If they are then too many, the budget records the omission.
    """
    n_present, budget = 0, scratch.budget
    for b in range(len(hist) // params.width):
        scratch.goes_left[b], scratch.present[n_present], has_rows = False, b, False
        for k in range(params.width):
            has_rows |= hist[b * params.width + k] != 0
        n_present += has_rows
    if n_present < 2:
        return -np.inf
    present, best = scratch.present[:n_present], -np.inf
    n_subsets = 1 << min(n_present - 1, 40)
    if n_subsets > (params.n_sums + 2) * n_present // 2:
        best, upper_bound = _best_sorted_cut(hist, total, params, min_leaf, present, scratch)
        if upper_bound <= max(best, to_beat) + params.tolerance:
            return best
        if n_present > MAX_ENUMERATED or n_subsets > 8 * budget[MAX_SUBSETS]:
            budget[UNPROVABLE if n_present > MAX_ENUMERATED else TRUNCATED] = 1.0
            return best
    clear(scratch.left)
    # A subset has a bit for each category. In Gray code (001, 011, 010, 110...) each differs from
    # the last by one category: that of the lowest bit set in the count.
    subset = winner = 0
    for count in range(1, n_subsets):
        moved = 0
        while not count >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        _add_bin(scratch.left, hist, signed(present[moved]), 1.0 if subset >> moved & 1 else -1.0)
        score = split_score(scratch.left, total, params)
        if score > best and _has_enough_rows(scratch.left, total, params, min_leaf):
            best, winner = score, subset
    for place in range(n_present if winner else 0):
        scratch.goes_left[present[place]] = winner >> place & 1
    budget[SPENT] += n_subsets * (6 + 1.5 * params.width)
    return best


@inline
def _best_sorted_cut(
    hist: Floats, total: Floats, params: LossParams, min_leaf: int, present: Ints, scratch: Scratch
) -> tuple[float, float]:
    """Return the best score of a cut in the sorted categories, and an upper bound on any subset's.

    With no leaf minimum, one ordering holds the best subset (Breiman's theorem) for every loss but
    MULTI_BRIER, which tries an ordering for each class.
    """
    best = upper_bound = -np.inf
    kind, width = params.kind, params.width
    first, second = _best_pair(hist, total, params, present) if kind == MULTI_ERROR else (0, 0)
    n_orderings = params.n_sums if kind == MULTI_BRIER else 1
    for ordering in range(n_orderings):
        for b in present:
            scratch.sort_key[b] = _sort_key(hist[b * width :], params, first + ordering, second)
        sort_by(present, scratch.sort_key)
        clear(scratch.left)
        n_left = 0
        for place in range(len(present) - 1):
            _add_bin(scratch.left, hist, signed(present[place]), 1.0)
            score = split_score(scratch.left, total, params)
            upper_bound = max(upper_bound, score)
            if score > best and _has_enough_rows(scratch.left, total, params, min_leaf):
                best, n_left = score, place + 1
        for place in range(len(present) if n_left else 0):
            scratch.goes_left[present[place]] = place < n_left
    scratch.budget[SPENT] += len(present) * n_orderings * (25 + 2 * width)
    if kind == MULTI_ERROR:
        scratch.budget[SPENT] += len(present) * params.n_sums**2 / 2
    if kind == MULTI_BRIER:  # Two leaves cannot beat a leaf for each category.
        upper_bound = 0.0
        for b in present:
            upper_bound += split_score(hist[b * width :], hist[b * width :], params)
    return best, upper_bound


@inline
def _sort_key(sums: Floats, params: LossParams, first_class: int, second_class: int) -> float:
    if params.kind == BINARY_ERROR:
        return sums[0]
    if params.kind == SQUARED_ERROR:
        return sums[0] / sums[1]
    if params.kind == MULTI_ERROR:
        return sums[first_class] - sums[second_class]
    weight = 0.0
    for k in range(params.n_sums):
        weight += sums[k]
    return sums[first_class] / weight


@inline
def _best_pair(hist: Floats, total: Floats, params: LossParams, present: Ints) -> tuple[int, int]:
    """The two classes that get most rows correct when each category takes the better of them."""
    best, pair = -1.0, (0, 0)
    for first in range(params.n_sums):
        for second in range(first):
            if total[first] + total[second] > best:
                correct = 0.0
                for b in present:
                    correct += max(hist[b * params.width + first], hist[b * params.width + second])
                if correct > best:
                    best, pair = correct, (first, second)
    return pair


@subroutine
def sort_by(items: Ints, key: Floats) -> None:
    """Shell sort: Numba's own sorts allocate, and take seconds to compile.

    The greedy trees' sort of levels orders equal keys differently, so it would give other trees.
    """
    gap = len(items)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 8 else 1
        for end in range(gap, len(items)):
            item, at = items[end], end
            while at >= gap and key[items[at - gap]] > key[item]:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item
