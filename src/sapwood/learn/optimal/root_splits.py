"""The best root of a depth-two tree on one feature: a threshold, or a set of categories.

Both searches take the `codes` and sorted `rows` of that feature, and the incumbent's cost as
`best`. They return the new incumbent's cost, and the least cost seen with no leaf minimum.
`branch_and_bound` runs the same two searches in Python, where each side is a search of its own.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, signed, subroutine
from sapwood.learn.optimal.budget import LIMIT, MAX_SUBSETS, SPENT, TRUNCATED, UNPROVABLE
from sapwood.learn.optimal.histograms import (
    LEFT,
    PARENT,
    RIGHT,
    Histograms,
    add_rows,
    bins_of,
    copy,
    cost_with_min_leaf,
    minimum,
    update_costs,
)
from sapwood.learn.optimal.losses import Loss
from sapwood.learn.optimal.stumps import Scratch, clear, sort_by

# Above the last level, subsets are searched only among this many categories or fewer.
MAX_CATEGORIES = 64
# Entries of `RootSearch.incumbent`. LAST_CODE is the last code on the left of a threshold.
FEATURE, LAST_CODE, LEFT_LEAVES, RIGHT_LEAVES = range(4)
NO_SPLIT, NOT_FOUND = -1, -2  # In place of a feature: a leaf is best, or nothing beat the bound.
# The cost vectors of an interval of cuts: each side's at the cut before it, and at the one after.
LEFT_BEFORE, RIGHT_BEFORE, LEFT_AFTER, RIGHT_AFTER = range(4)
# The cuts that describe an interval: the one before it, its first, its last and the one after it.
_BEFORE, _FIRST, _LAST, _AFTER = range(4)


class RootSearch(NamedTuple):
    """The state of the depth-two search, and its answer."""

    parent_costs: Floats  # The cost vector of all the node's rows.
    costs: Floats  # A stack: four cost vectors for each interval, or two for each category placed.
    intervals: Ints  # A stack of the intervals of cuts that are left to try.
    placements: Ints  # The categories by falling size, and how many sides each has tried.
    n_left: Ints  # For each cut of the root's feature, how many rows lie before it...
    left_totals: Floats  # ...and their total BASE_LOSS and MAX_LOSS.
    n_left_filled: Ints  # How many of those rows each LEFT histogram holds now; -1 if it is stale.
    stump_n_left: Ints  # How many rows each ordered feature's best stump sends left.
    incumbent: Ints  # The root of the best tree so far.
    goes_left: Flags  # By code, if the incumbent's feature is categorical.


@subroutine
def search_thresholds(
    codes: Ints,
    rows: Ints,
    loss: Loss,
    hists: Histograms,
    state: RootSearch,
    scratch: Scratch,
    n_cuts: int,
    best: float,
) -> tuple[float, float]:
    """Bisect an ordered feature's cuts, depth first, until the bounds prune every interval.

    Trying cut 4 of the interval 1..7 leaves 1..3 on the stack with 5..7 above it. The costs at
    cut 4 then bound the first from after, and the second from before.
    """
    params, budget, lower_bound = loss.params, scratch.budget, np.inf
    stack, left_base_loss = state.intervals, state.left_totals[:, 0]
    for feature in range(len(state.n_left_filled)):
        state.n_left_filled[feature] = -1
    stack[0, _BEFORE], stack[0, _FIRST] = 0, 1
    stack[0, _LAST], stack[0, _AFTER] = n_cuts - 1, n_cuts
    top = 0
    while top >= 0 and budget[SPENT] <= budget[LIMIT]:
        costs, interval = state.costs[top], stack[top]
        budget[SPENT] += 40 + 8 * costs.shape[1] + interval[_LAST] - interval[_FIRST]
        if not _prune(costs, interval, state.left_totals[:, 1], best - params.tolerance):
            top -= 1
            continue
        cut, next_costs = (interval[_FIRST] + interval[_LAST]) // 2, state.costs[top + 1]
        for side in range(2):
            copy(costs[LEFT_AFTER + side], next_costs[LEFT_AFTER + side])
        budget[SPENT] += _move_cut(hists, state.n_left_filled, rows, state.n_left[cut], costs, loss)
        hists.base_loss[LEFT] = left_base_loss[cut]
        hists.base_loss[RIGHT] = left_base_loss[n_cuts] - left_base_loss[cut]
        cost = 0.0
        for side in range(2):
            cost += update_costs(hists, side, params, costs[LEFT_AFTER + side], scratch)
            copy(costs[LEFT_AFTER + side], next_costs[LEFT_BEFORE + side])
        lower_bound = min(lower_bound, cost)
        if cost < best - params.tolerance and params.min_leaf > 1:
            cost = cost_with_min_leaf(hists, next_costs, best, params, scratch)
        if cost < best - params.tolerance:
            best, state.incumbent[LAST_CODE] = cost, codes[rows[state.n_left[cut] - 1]]
        top += 1
        stack[top, _BEFORE], stack[top, _FIRST] = cut, cut + 1
        stack[top, _LAST], stack[top, _AFTER] = interval[_LAST], interval[_AFTER]
        interval[_LAST], interval[_AFTER] = cut - 1, cut
    return best, lower_bound


@inline
def _prune(costs: Floats, interval: Ints, max_loss: Floats, to_beat: float) -> bool:
    """Drop the cuts and features that cannot cost less than `to_beat`. Return if any are left.

    A side costs at least what a subset of its rows does, and at least what a superset does less
    the most that the extra rows can lose (the similarity bound). With m as `max_loss`, the running
    total of that, a cut c between the cuts b and a has

        left(c)  >= max(left(b),  left(a)  - (m[a] - m[c]))
        right(c) >= max(right(a), right(b) - (m[c] - m[b]))

    This holds for each feature's stump, and so for the best of them.
    """
    before, after = interval[_BEFORE], interval[_AFTER]
    first, last = interval[_FIRST], interval[_LAST]
    if first > last:
        return False
    for feature in range(costs.shape[1]):  # What is pruned at one end is pruned at both.
        for side in range(2):
            if max(costs[side, feature], costs[LEFT_AFTER + side, feature]) == np.inf:
                costs[side, feature] = costs[LEFT_AFTER + side, feature] = np.inf
    left, right = minimum(costs[LEFT_BEFORE]), minimum(costs[RIGHT_AFTER])
    if left + right >= to_beat:
        return False
    left_0 = minimum(costs[LEFT_AFTER]) - max_loss[after]  # The similarity bounds where m is 0.
    right_0 = minimum(costs[RIGHT_BEFORE]) + max_loss[before]
    while max(left, left_0 + max_loss[first]) + max(right, right_0 - max_loss[first]) >= to_beat:
        first += 1
        if first > last:
            return False
    while max(left, left_0 + max_loss[last]) + max(right, right_0 - max_loss[last]) >= to_beat:
        last -= 1
    interval[_FIRST], interval[_LAST] = first, last
    left, right = max(left, left_0 + max_loss[first]), max(right, right_0 - max_loss[last])
    for feature in range(costs.shape[1]):
        by_similarity = costs[LEFT_AFTER, feature] - max_loss[after] + max_loss[first]
        if max(costs[LEFT_BEFORE, feature], by_similarity) + right >= to_beat:
            costs[LEFT_BEFORE, feature] = costs[LEFT_AFTER, feature] = np.inf
        by_similarity = costs[RIGHT_BEFORE, feature] - max_loss[last] + max_loss[before]
        if max(costs[RIGHT_AFTER, feature], by_similarity) + left >= to_beat:
            costs[RIGHT_BEFORE, feature] = costs[RIGHT_AFTER, feature] = np.inf
    return True


@inline
def _move_cut(
    hists: Histograms, n_left_filled: Ints, rows: Ints, n_left: int, costs: Floats, loss: Loss
) -> float:
    """Make the unpruned histograms hold each side of a cut. Return the work done.

    The left one moves from its last cut, or starts again from empty or full if that is nearer.
    The right one is the parent's less the left one.
    """
    width, n_features, work = loss.params.width, len(hists.feature_kind), 0.0
    for feature in range(n_features + 1):
        needs_right = feature == n_features or costs[RIGHT, feature] < np.inf
        if not needs_right and costs[LEFT, feature] == np.inf:
            continue
        bins = bins_of(hists.first_bin, feature, width)
        left, parent = hists.sums[LEFT][bins], hists.sums[PARENT][bins]
        filled = signed(n_left_filled[feature])
        if filled < 0 or min(n_left, len(rows) - n_left) + len(left) // 4 < abs(n_left - filled):
            filled = 0 if 2 * n_left < len(rows) else len(rows)
            for at in range(len(left)):
                left[at] = parent[at] if filled else 0.0
        moved = rows[min(filled, n_left) : max(filled, n_left)]
        sign, n_left_filled[feature] = 1.0 if n_left > filled else -1.0, n_left
        work += add_rows(hists.sums[LEFT], hists.row_offset[feature], moved, loss, sign)
        if needs_right:
            right = hists.sums[RIGHT][bins]
            for at in range(len(left)):
                right[at] = parent[at] - left[at]
            work += 0.3 * len(left)
    return work


@subroutine
def search_subsets(
    codes: Ints,
    rows: Ints,
    loss: Loss,
    hists: Histograms,
    state: RootSearch,
    scratch: Scratch,
    n_categories: int,
    best: float,
) -> tuple[float, float]:
    """Place the categories left or right one by one, largest first, and backtrack.

    The rows placed so far bound every way to place the rest. So if A on the left and B on the
    right already cost as much as the incumbent, no split that parts A from B is tried.
    """
    params, budget, n_left, lower_bound = loss.params, scratch.budget, state.n_left, np.inf
    if n_categories > MAX_CATEGORIES:
        budget[UNPROVABLE] = 1.0
        return best, lower_bound
    by_size, sides_tried = state.placements[0][:n_categories], state.placements[1]
    for category in range(n_categories):
        by_size[category] = category
        scratch.sort_key[category] = n_left[category] - n_left[category + 1]
    sort_by(by_size, scratch.sort_key)
    for emptied in range(2):
        clear(hists.sums[emptied][: hists.first_bin[-1] * params.width])
        hists.base_loss[emptied] = 0.0
    copy(state.costs[0, RIGHT_AFTER], state.costs[0, RIGHT])  # Both sides start empty.
    n_placed, sides_tried[0], tries_left = 0, 0, budget[MAX_SUBSETS]
    while n_placed >= 0 and budget[SPENT] <= budget[LIMIT]:
        category, side = by_size[n_placed], signed(sides_tried[n_placed])
        members, costs = rows[n_left[category] : n_left[category + 1]], state.costs[n_placed + 1]
        base_loss = state.left_totals[category + 1, 0] - state.left_totals[category, 0]
        if side > 0:  # Take the category back from the side last tried.
            budget[SPENT] += _add_category(hists, side - 1, members, costs[side - 1], loss, -1.0)
            hists.base_loss[side - 1] -= base_loss
        if side == 2 or (side == 1 and n_placed == 0):  # Mirror images need no second look.
            n_placed -= 1
            continue
        if tries_left <= 0:
            budget[TRUNCATED] = 1.0
            break
        sides_tried[n_placed], tries_left = side + 1, tries_left - 1
        copy(state.costs[n_placed, 1 - side], costs[1 - side])
        other_side, to_beat = minimum(costs[1 - side]), best - params.tolerance
        for feature in range(costs.shape[1]):
            before = state.costs[n_placed, side, feature]
            costs[side, feature] = before if before + other_side < to_beat else np.inf
        budget[SPENT] += _add_category(hists, side, members, costs[side], loss, 1.0)
        hists.base_loss[side] += base_loss
        cost = other_side + update_costs(hists, side, params, costs[side], scratch)
        if cost < to_beat and n_placed + 1 < n_categories:
            n_placed += 1
            sides_tried[n_placed] = 0
        elif cost < to_beat:
            lower_bound = min(lower_bound, cost)
            if params.min_leaf > 1:
                cost = cost_with_min_leaf(hists, costs, best, params, scratch)
            if cost < to_beat:
                best = cost
                for place in range(n_categories):
                    state.goes_left[codes[rows[n_left[by_size[place]]]]] = sides_tried[place] == 1
    return best, lower_bound


@inline
def _add_category(
    hists: Histograms, side: int, rows: Ints, costs: Floats, loss: Loss, sign: float
) -> float:
    """Add rows to a side's totals and unpruned histograms, or remove them. Return the work done."""
    work = 0.0
    for feature in range(len(costs)):
        if costs[feature] < np.inf or feature == len(hists.feature_kind):
            work += add_rows(hists.sums[side], hists.row_offset[feature], rows, loss, sign)
    return work
