"""The best division of categories for the root of a depth-two tree."""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, step
from sapwood.learn.optimal.histograms import (
    RIGHT,
    Histograms,
    add_rows,
    allowed_cost,
    copy,
    least,
    price,
)
from sapwood.learn.optimal.meter import LIMIT, PATIENCE, SPENT, TRIMMED, UNPROVABLE
from sapwood.learn.optimal.objective import Objective
from sapwood.learn.optimal.stumps import Pad, clear, sort_by
from sapwood.learn.optimal.trail import MOST_BRANCHED, Trail


@step
def try_subsets(
    codes: Ints,
    rows: Ints,
    objective: Objective,
    hists: Histograms,
    trail: Trail,
    pad: Pad,
    n_levels: int,
    best: float,
) -> tuple[float, float]:
    """Deal categories to the sides, largest first. Return what `try_cuts` does."""
    rules, ends, floor = objective.rules, trail.ends, np.inf
    if n_levels > MOST_BRANCHED:
        pad.meter[UNPROVABLE] = 1.0
        return best, floor
    levels, tries = trail.dealing[0][:n_levels], trail.dealing[1]
    for level in range(n_levels):
        levels[level], pad.key[level] = level, ends[level] - ends[level + 1]
    sort_by(levels, pad.key)
    for emptied in range(2):
        clear(hists.sums[emptied][: hists.start[-1] * rules.width])
    copy(trail.costs[0, 3], trail.costs[0, RIGHT])
    dealt, tries[0], patience = 0, 0, pad.meter[PATIENCE]
    left_mass = right_mass = 0.0
    while dealt >= 0 and pad.meter[SPENT] <= pad.meter[LIMIT]:
        level, costs = levels[dealt], trail.costs[dealt + 1]
        side: int = np.intp(tries[dealt])  # type: ignore[assignment]
        members = rows[ends[level] : ends[level + 1]]
        mass = trail.running[level + 1, 0] - trail.running[level, 0]
        if side > 0:  # Take the category back from the side last tried.
            pad.meter[SPENT] += _deal(hists, side - 1, members, costs[side - 1], objective, -1.0)
            left_mass, right_mass = left_mass - mass * (side == 1), right_mass - mass * (side == 2)
        if side == 2 or (side == 1 and dealt == 0):  # Mirror images need no second look.
            dealt -= 1
            continue
        if patience <= 0:
            pad.meter[TRIMMED] = 1.0
            break
        tries[dealt], patience = side + 1, patience - 1
        left_mass, right_mass = left_mass + mass * (side == 0), right_mass + mass * (side == 1)
        masses, bar = (left_mass, right_mass), best - rules.slack
        copy(trail.costs[dealt, 1 - side], costs[1 - side])
        other = least(costs[1 - side])
        for view in range(costs.shape[1]):
            before = trail.costs[dealt, side, view]
            costs[side, view] = before if before + other < bar else np.inf
        pad.meter[SPENT] += _deal(hists, side, members, costs[side], objective, 1.0)
        cost = other + price(hists, side, masses[side], rules, costs[side], pad)
        if cost < bar and dealt + 1 < n_levels:
            dealt += 1
            tries[dealt] = 0
        elif cost < bar:
            floor = min(floor, cost)
            if cost < best - rules.slack and rules.min_leaf > 1:
                cost = allowed_cost(hists, masses, costs, best, rules, pad)
            if cost < best - rules.slack:
                best = cost
                for place in range(n_levels):
                    trail.goes_left[codes[rows[ends[levels[place]]]]] = tries[place] == 1
    return best, floor


@inline
def _deal(
    hists: Histograms, side: int, rows: Ints, costs: Floats, objective: Objective, sign: float
) -> float:
    work = 0.0
    for view in range(len(costs)):
        if costs[view] < np.inf or view == len(hists.role):
            work += add_rows(hists.sums[side], hists.cell[view], rows, objective, sign)
    return work
