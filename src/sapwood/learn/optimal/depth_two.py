"""The best tree of depth two, by branch and bound over its root.

Adding rows never lowers the cost of the best stump on a view. So if some rows surely go left and
others surely go right, their costs bound every root that agrees. The bound is kept for each view,
and as the root narrows, all but a few views drop out of the work.

That holds only with no leaf minimum. Bounds therefore ignore the minimum, and it is applied to
the roots that pass them.
"""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.learn.optimal.histograms import (
    WHOLE,
    Histograms,
    best_stump,
    build,
    copy,
    leaf_cost,
    price,
    remoteness,
)
from sapwood.learn.optimal.meter import LIMIT, SPENT
from sapwood.learn.optimal.objective import MASS, REACH, Objective
from sapwood.learn.optimal.root_cuts import try_cuts
from sapwood.learn.optimal.root_subsets import try_subsets
from sapwood.learn.optimal.stumps import Pad, clear
from sapwood.learn.optimal.trail import (
    A_LEAF,
    CODE,
    LEFT_LEAVES,
    NOTHING,
    RIGHT_LEAVES,
    VIEW,
    Trail,
)
from sapwood.learn.optimal.views import GUIDE, SUBSETS


@lean_kernel
def solve(
    codes: Ints,
    order: Ints,
    objective: Objective,
    hists: Histograms,
    trail: Trail,
    pad: Pad,
    leaves: int,
    roots: Ints,
    floors: Floats,
    cutoff: float,
) -> float:
    """Return the least cost below `cutoff` with 2 to 4 `leaves`, and set `trail.choice`.

    `floors[v]` bounds the cost of trees whose root is on view v, on these rows or any superset.
    The search raises them. It tries the views in the order of `roots`.
    """
    rules, n_views = objective.rules, len(order)
    pad.meter[SPENT] += build(hists, codes, order, objective)
    mass, whole = 0.0, trail.costs[-1, 0]
    for row in order[0]:
        mass += objective.facts[MASS, row]
    clear(whole)
    stump_floor = price(hists, WHOLE, mass, rules, whole, pad)
    best = _choose_stump(codes, order, objective, hists, trail, pad, mass, cutoff, leaves == 2)
    if leaves == 2:
        copy(whole[:n_views], floors)
        return best
    for view in roots:
        if max(floors[view], 3 * rules.leaf_cost) >= best - rules.slack:
            continue
        n_cuts = _find_cuts(codes[view], order[view], objective, trail)
        pad.meter[SPENT] += 3 * order.shape[1] * remoteness(codes.shape[1])
        floor = stump_floor  # On these rows, a superset's root may send all one way.
        for left_leaves in range(leaves - 2, 3):
            _open(hists, trail, left_leaves, leaves - left_leaves, rules.leaf_cost)
            job = codes[view], order[view], objective, hists, trail, pad, n_cuts, best
            found, low = try_subsets(*job) if hists.role[view] == SUBSETS else try_cuts(*job)
            floor = min(floor, low, found)
            if found < best:
                best, trail.choice[VIEW] = found, view
                trail.choice[LEFT_LEAVES] = left_leaves
                trail.choice[RIGHT_LEAVES] = leaves - left_leaves
        if pad.meter[SPENT] > pad.meter[LIMIT]:
            break
        floors[view] = max(floors[view], floor)
    for view in range(n_views):
        floors[view] = max(floors[view], min(stump_floor, 3 * rules.leaf_cost))
    return best


@inline
def _choose_stump(
    codes: Ints,
    order: Ints,
    objective: Objective,
    hists: Histograms,
    trail: Trail,
    pad: Pad,
    mass: float,
    best: float,
    every_view: bool,
) -> float:
    rules, choice = objective.rules, trail.choice
    choice[VIEW], choice[LEFT_LEAVES], choice[RIGHT_LEAVES] = NOTHING, 1, 1
    leaf = leaf_cost(hists, WHOLE, mass, rules)
    if leaf < best - rules.slack:
        best, choice[VIEW] = leaf, A_LEAF
    for view in range(len(order)):
        if not every_view and trail.costs[-1, 0, view] >= best - rules.slack:
            continue
        cost, last = best_stump(hists, WHOLE, view, mass, best, rules, pad)
        ends = hists.bin_end[hists.start[view] : hists.start[view + 1]]
        trail.stump_rows[view] = ends[last]
        if cost < best - rules.slack:
            best, choice[VIEW], choice[CODE] = cost, view, codes[view, order[view, ends[last] - 1]]
            for b in range(len(ends) if hists.role[view] == SUBSETS else 0):
                trail.goes_left[codes[view, order[view, ends[b] - 1]]] = pad.goes_left[b]
    return best


@inline
def _find_cuts(codes: Ints, rows: Ints, objective: Objective, trail: Trail) -> int:
    """Fill `ends` and `running`. Cut 0 sends no row left, and the cut returned sends all."""
    cut, previous, mass, reach = 1, codes[rows[0]], 0.0, 0.0
    trail.ends[0], trail.running[0, 0], trail.running[0, 1] = 0, 0.0, 0.0
    for place in range(len(rows)):
        row = unsigned(rows[place])
        cut += codes[row] != previous
        mass, reach = mass + objective.facts[MASS, row], reach + objective.facts[REACH, row]
        at, previous = unsigned(cut), codes[row]
        trail.ends[at], trail.running[at, 0], trail.running[at, 1] = place + 1, mass, reach
    return cut


@inline
def _open(
    hists: Histograms, trail: Trail, left_leaves: int, right_leaves: int, empty: float
) -> None:
    """Put on the stack the costs of sending no row left, and of sending all."""
    n_views, first, whole = len(hists.role), trail.costs[0], trail.costs[-1, 0]
    for view in range(n_views + 1):
        for side in range(2):
            may_split = (right_leaves if side else left_leaves) == 2
            usable = view == n_views or (may_split and hists.role[view] != GUIDE)
            first[3 * side, view] = empty if usable else np.inf
            first[2 - side, view] = whole[view] if usable else np.inf
