"""One node's histograms: building them, moving rows in and out, and pricing their stumps.

A vector of costs has an entry for each view: the cost of the best stump on it, or of a leaf if
that is less. A last entry is for a plain leaf, whose histogram is one bin with the totals.
Infinity marks an entry that can no longer be part of a better tree.
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, step, unsigned
from sapwood.learn.optimal.meter import SPENT
from sapwood.learn.optimal.objective import (
    AMOUNT,
    KIN,
    NO_KIN,
    SIGNED,
    SLOT,
    SQUARED,
    WEIGHT,
    Objective,
    Rules,
)
from sapwood.learn.optimal.stumps import (
    Pad,
    best_cut,
    best_subset,
    clear,
    signed_merit,
    split_merit,
    squared_merit,
)
from sapwood.learn.optimal.views import SUBSETS

# Numba would compile a step again for each plain integer constant that it is given.
LEFT, RIGHT, WHOLE, NO_MINIMUM = (cast(int, np.intp(value)) for value in (0, 1, 2, 1))


class Histograms(NamedTuple):
    role: NDArray[np.int8]
    sums: Floats  # LEFT, RIGHT and WHOLE: each view's bins in turn.
    start: Ints  # Each view's first bin.
    bin_end: Ints  # How many of the node's rows are in this bin of its view or an earlier one.
    cell: Ints  # (views + 1, rows): where in `sums` each row's amount goes.


@inline
def bins_of(start: Ints, view: int, width: int) -> slice:
    return slice(start[view] * width, start[view + 1] * width)


@inline
def least(costs: Floats) -> float:
    lowest = np.inf
    for cost in costs:
        lowest = min(lowest, cost)
    return lowest


@inline
def copy(source: Floats, target: Floats) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inline
def remoteness(n_rows: int) -> float:
    """How much slower it is to reach a row once the table outgrows the caches."""
    return min(1 + n_rows / 50_000, 4.0)


@step
def add_rows(sums: Floats, cell: Ints, rows: Ints, objective: Objective, sign: float) -> float:
    """Return the work done."""
    rules, amount, weight = objective.rules, objective.facts[AMOUNT], objective.facts[WEIGHT]
    if rules.kind == SQUARED:
        for row in rows:
            at = unsigned(cell[unsigned(row)])
            sums[at] += sign * amount[unsigned(row)]
            sums[at + unsigned(1)] += sign * weight[unsigned(row)]
    else:
        for row in rows:
            sums[unsigned(cell[unsigned(row)])] += sign * amount[unsigned(row)]
    if rules.min_leaf > 1:
        slot = objective.tags[SLOT]
        for row in rows:
            sums[unsigned(cell[unsigned(row)] - slot[unsigned(row)] + rules.n_sums)] += sign
    each = 1.3 + 0.5 * (rules.kind == SQUARED) + 1.5 * (rules.min_leaf > 1)
    return 15 + len(rows) * each * remoteness(len(cell))


@step
def build(hists: Histograms, codes: Ints, order: Ints, objective: Objective) -> float:
    """Bin the rows of `order`, fill the WHOLE histograms and return the work done."""
    n_views, width, slot = len(order), objective.rules.width, objective.tags[SLOT]
    work = 4.0 * order.size * remoteness(len(slot))
    hists.start[0] = 0
    for view in range(n_views + 1):
        rows, first = order[min(view, n_views - 1)], hists.start[view]
        ends, cell = hists.bin_end[first:], hists.cell[view]
        ends[0], n_bins = len(rows), 1
        if view < n_views:
            n_bins = _find_bins(codes[view], rows, ends)
            if hists.role[view] != SUBSETS:
                n_bins = _merge_kin(objective.tags[KIN], rows, ends[:n_bins])
        hists.start[view + 1], b = first + n_bins, 0
        for place in range(len(rows)):
            b += place == ends[unsigned(b)]
            row = unsigned(rows[place])
            cell[row] = (first + b) * width + slot[row]
        clear(hists.sums[WHOLE][bins_of(hists.start, view, width)])
        work += add_rows(hists.sums[WHOLE], cell, rows, objective, 1.0)
    return work


@inline
def _find_bins(codes: Ints, rows: Ints, ends: Ints) -> int:
    n_bins, previous = 0, codes[rows[0]]
    for place in range(len(rows)):
        code = codes[unsigned(rows[place])]
        n_bins += code != previous
        ends[unsigned(n_bins)], previous = place + 1, code
    return n_bins + 1


@inline
def _merge_kin(kin: Ints, rows: Ints, ends: Ints) -> int:
    """Join neighbouring bins that hold one and the same class. Return how many are left."""
    if kin[rows[0]] == NO_KIN:
        return len(ends)
    n_bins, begin, previous = 0, 0, NO_KIN
    for end in ends:
        own, mixed = kin[unsigned(rows[unsigned(begin)])], False
        for place in range(begin + 1, end):
            if kin[unsigned(rows[unsigned(place)])] != own:
                mixed = True
                break
        n_bins += mixed | (own != previous)
        ends[unsigned(n_bins - 1)], begin, previous = end, end, NO_KIN if mixed else own
    return n_bins


@inline
def leaf_cost(hists: Histograms, side: int, mass: float, rules: Rules) -> float:
    total = hists.sums[side][bins_of(hists.start, len(hists.role), rules.width)]
    return mass - split_merit(total, total, rules) + rules.leaf_cost


@inline
def scan_work(n_sums: int, rules: Rules) -> float:
    """The work of one general scan of a histogram."""
    return 20 + n_sums * (1.2 + 3.0 / rules.width)


@step
def price(
    hists: Histograms, side: int, mass: float, rules: Rules, costs: Floats, pad: Pad
) -> float:
    """Update the finite `costs` of one side, with no leaf minimum. Return the least."""
    n_views, width = len(hists.role), rules.width
    total, leaf = (
        hists.sums[side][bins_of(hists.start, n_views, width)],
        leaf_cost(hists, side, mass, rules),
    )
    lowest, work = np.inf, 60.0 + 6 * n_views
    for view in range(n_views + 1):
        if costs[view] == np.inf:
            continue
        merit = -np.inf
        if view < n_views and leaf > 2 * rules.leaf_cost:
            hist, subsets = (
                hists.sums[side][bins_of(hists.start, view, width)],
                hists.role[view] == SUBSETS,
            )
            if rules.kind == SIGNED:
                merit = signed_merit(hist, total, width, subsets)
                work += 10 + 1.2 * len(hist)
            elif subsets:
                merit = best_subset(hist, total, rules, NO_MINIMUM, mass - leaf, pad)
                work += 30 + len(hist)
            elif rules.kind == SQUARED:
                merit = squared_merit(hist, total, width)
                work += 10 + len(hist)
            else:
                merit = best_cut(hist, total, rules, NO_MINIMUM, pad.sums)[0]
                work += scan_work(len(hist), rules)
        costs[view] = min(leaf, mass - merit + 2 * rules.leaf_cost)
        lowest = min(lowest, costs[view])
    pad.meter[SPENT] += work
    return lowest


@step
def best_stump(
    hists: Histograms, side: int, view: int, mass: float, bar: float, rules: Rules, pad: Pad
) -> tuple[float, int]:
    """Return (cost, last bin on the left) under the leaf minimum; exact if it is below `bar`."""
    hist = hists.sums[side][bins_of(hists.start, view, rules.width)]
    total = hists.sums[side][bins_of(hists.start, len(hists.role), rules.width)]
    pad.meter[SPENT] += scan_work(len(hist), rules)
    mass += 2 * rules.leaf_cost
    if hists.role[view] == SUBSETS:
        return mass - best_subset(hist, total, rules, rules.min_leaf, mass - bar, pad), 0
    merit, last = best_cut(hist, total, rules, rules.min_leaf, pad.sums)
    return mass - merit, last


@step
def allowed_cost(
    hists: Histograms,
    masses: tuple[float, float],
    costs: Floats,
    bar: float,
    rules: Rules,
    pad: Pad,
) -> float:
    """The cost of both sides' best stumps under the leaf minimum; exact if it is below `bar`.

    `costs` holds each side's costs with no minimum.
    """
    n_views = len(hists.role)
    spent, to_come = 0.0, least(costs[RIGHT])
    for side in range(2):
        if (
            hists.sums[side][bins_of(hists.start, n_views, rules.width)][rules.n_sums]
            < rules.min_leaf
        ):
            return np.inf
        best = leaf_cost(hists, side, masses[side], rules)
        for view in range(n_views):
            needed = min(best, bar - spent - to_come)
            if costs[side, view] < needed:
                best = min(best, best_stump(hists, side, view, masses[side], needed, rules, pad)[0])
        spent, to_come = spent + best, 0.0
    return spent
