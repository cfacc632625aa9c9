"""The best threshold for the root of a depth-two tree."""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, step
from sapwood.learn.optimal.histograms import (
    LEFT,
    RIGHT,
    WHOLE,
    Histograms,
    add_rows,
    allowed_cost,
    bins_of,
    copy,
    least,
    price,
)
from sapwood.learn.optimal.meter import LIMIT, SPENT
from sapwood.learn.optimal.objective import Objective
from sapwood.learn.optimal.stumps import Pad
from sapwood.learn.optimal.trail import CODE, Trail


@step
def try_cuts(
    codes: Ints,
    rows: Ints,
    objective: Objective,
    hists: Histograms,
    trail: Trail,
    pad: Pad,
    n_cuts: int,
    best: float,
) -> tuple[float, float]:
    """Bisect an ordered view's cuts. Return the best cost, and the least with no leaf minimum."""
    rules, spans, floor = objective.rules, trail.spans, np.inf
    for view in range(len(trail.held)):
        trail.held[view] = -1
    spans[0, 0], spans[0, 1], spans[0, 2], spans[0, 3] = 0, 1, n_cuts - 1, n_cuts
    top = 0
    while top >= 0 and pad.meter[SPENT] <= pad.meter[LIMIT]:
        box, span = trail.costs[top], spans[top]
        pad.meter[SPENT] += 40 + 8 * box.shape[1] + span[2] - span[1]
        if not _narrow(box, span, trail.running[:, 1], best - rules.slack):
            top -= 1
            continue
        cut, upper = (span[1] + span[2]) // 2, trail.costs[top + 1]
        for side in range(2):
            copy(box[2 + side], upper[2 + side])
        pad.meter[SPENT] += _move_cut(hists, trail.held, rows, trail.ends[cut], box, objective)
        masses = trail.running[cut, 0], trail.running[n_cuts, 0] - trail.running[cut, 0]
        cost = 0.0
        for side in range(2):
            cost += price(hists, side, masses[side], rules, box[2 + side], pad)
            copy(box[2 + side], upper[side])
        floor = min(floor, cost)
        if cost < best - rules.slack and rules.min_leaf > 1:
            cost = allowed_cost(hists, masses, upper, best, rules, pad)
        if cost < best - rules.slack:
            best, trail.choice[CODE] = cost, codes[rows[trail.ends[cut] - 1]]
        top += 1
        spans[top, 0], spans[top, 1], spans[top, 2], spans[top, 3] = cut, cut + 1, span[2], span[3]
        span[2], span[3] = cut - 1, cut
    return best, floor


@inline
def _narrow(box: Floats, span: Ints, reach: Floats, bar: float) -> bool:
    """Drop the cuts and views that cannot cost less than `bar`. Return whether any are left.

    A side costs at least what a subset of it does, and what a superset does less the reach of
    the rows between.
    """
    before, first, last, after = span[0], span[1], span[2], span[3]
    if first > last:
        return False
    for view in range(box.shape[1]):
        for side in range(2):
            if max(box[side, view], box[2 + side, view]) == np.inf:
                box[side, view] = box[2 + side, view] = np.inf
    left, right = least(box[0]), least(box[3])
    if left + right >= bar:
        return False
    left_base, right_base = least(box[2]) - reach[after], least(box[1]) + reach[before]
    while max(left, left_base + reach[first]) + max(right, right_base - reach[first]) >= bar:
        first += 1
        if first > last:
            return False
    while max(left, left_base + reach[last]) + max(right, right_base - reach[last]) >= bar:
        last -= 1
    span[1], span[2] = first, last
    left, right = max(left, left_base + reach[first]), max(right, right_base - reach[last])
    for view in range(box.shape[1]):
        if max(box[0, view], box[2, view] - reach[after] + reach[first]) + right >= bar:
            box[0, view] = box[2, view] = np.inf
        if max(box[3, view], box[1, view] - reach[last] + reach[before]) + left >= bar:
            box[1, view] = box[3, view] = np.inf
    return True


@inline
def _move_cut(
    hists: Histograms, held: Ints, rows: Ints, n_left: int, box: Floats, objective: Objective
) -> float:
    """Make the histograms still in use hold each side of a cut. Return the work done."""
    width, totals, work = objective.rules.width, len(hists.role), 0.0
    for view in range(totals + 1):
        on_right = view == totals or box[RIGHT, view] < np.inf
        if not on_right and box[LEFT, view] == np.inf:
            continue
        bins = bins_of(hists.start, view, width)
        left, right, whole = (
            hists.sums[LEFT][bins],
            hists.sums[RIGHT][bins],
            hists.sums[WHOLE][bins],
        )
        now = np.intp(held[view])
        if now < 0 or min(n_left, len(rows) - n_left) + len(left) // 4 < abs(n_left - now):
            now = 0 if 2 * n_left < len(rows) else len(rows)  # type: ignore[assignment]
            for at in range(len(left)):
                left[at] = whole[at] if now else 0.0
        moved, sign = rows[min(now, n_left) : max(now, n_left)], 1.0 if n_left > now else -1.0
        work += add_rows(hists.sums[LEFT], hists.cell[view], moved, objective, sign)
        held[view] = n_left
        if on_right:
            for at in range(len(left)):
                right[at] = whole[at] - left[at]
            work += 0.3 * len(left)
    return work
