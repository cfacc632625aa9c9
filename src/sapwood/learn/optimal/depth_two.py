"""The kernel that finds the best tree of depth two, by branch and bound over its root.

Adding rows never lowers the cost of the best stump on a feature. So if some rows surely go left
and others surely go right, their costs are a lower bound for every root that agrees. The bound is
kept for each feature, and as the root narrows, all but a few features are pruned.

That holds only with no leaf minimum. Bounds therefore ignore the minimum, and it is applied to
the roots that pass them.
"""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.learn.optimal.budget import LIMIT, SPENT
from sapwood.learn.optimal.features import CATEGORICAL, TARGET_ORDERED
from sapwood.learn.optimal.histograms import (
    PARENT,
    Histograms,
    best_stump,
    build_histograms,
    cache_miss_factor,
    copy,
    leaf_cost,
    update_costs,
)
from sapwood.learn.optimal.losses import BASE_LOSS, MAX_LOSS, Loss
from sapwood.learn.optimal.root_splits import (
    FEATURE,
    LAST_CODE,
    LEFT_LEAVES,
    NO_SPLIT,
    NOT_FOUND,
    RIGHT_LEAVES,
    RootSearch,
    search_subsets,
    search_thresholds,
)
from sapwood.learn.optimal.stumps import Scratch, clear


@lean_kernel
def solve_depth_two(
    codes: Ints,
    sorted_rows: Ints,
    loss: Loss,
    hists: Histograms,
    state: RootSearch,
    scratch: Scratch,
    max_leaves: int,
    root_features: Ints,
    lower_bounds: Floats,
    upper_bound: float,
) -> float:
    """Return the least cost below `upper_bound` with at most 2 to 4 leaves.

    The root of that tree is left in `state.incumbent`. The `root_features` are tried in turn.
    `lower_bounds[f]` bounds the cost of the trees whose root is on feature f, on these rows or any
    superset of them, and the search raises it.
    """
    params, budget, incumbent = loss.params, scratch.budget, state.incumbent
    budget[SPENT] += build_histograms(hists, codes, sorted_rows, loss)
    base_loss, n_features = 0.0, len(sorted_rows)
    for row in sorted_rows[0]:
        base_loss += loss.row_stats[BASE_LOSS, row]
    hists.base_loss[PARENT] = base_loss
    clear(state.parent_costs)
    stump_bound = update_costs(hists, PARENT, params, state.parent_costs, scratch)

    # The first incumbent is a leaf or a stump.
    incumbent[FEATURE], incumbent[LEFT_LEAVES], incumbent[RIGHT_LEAVES] = NOT_FOUND, 1, 1
    best, cost = upper_bound, leaf_cost(hists, PARENT, params)
    if cost < best - params.tolerance:
        best, incumbent[FEATURE] = cost, NO_SPLIT
    for feature in range(n_features):
        if max_leaves > 2 and state.parent_costs[feature] >= best - params.tolerance:
            continue
        cost, last = best_stump(hists, PARENT, feature, best, params, scratch)
        ends = hists.bin_end[hists.first_bin[feature] : hists.first_bin[feature + 1]]
        state.stump_n_left[feature], rows = ends[last], sorted_rows[feature]
        if cost < best - params.tolerance:
            best, incumbent[FEATURE] = cost, feature
            incumbent[LAST_CODE] = codes[feature, rows[ends[last] - 1]]
            for b in range(len(ends) if hists.feature_kind[feature] == CATEGORICAL else 0):
                state.goes_left[codes[feature, rows[ends[b] - 1]]] = scratch.goes_left[b]
    if max_leaves == 2:
        copy(state.parent_costs[:n_features], lower_bounds)
        return best

    for root in root_features:
        if max(lower_bounds[root], 3 * params.leaf_penalty) >= best - params.tolerance:
            continue
        n_cuts = _find_cuts(codes[root], sorted_rows[root], loss, state)
        budget[SPENT] += 3 * sorted_rows.shape[1] * cache_miss_factor(codes.shape[1])
        categorical = hists.feature_kind[root] == CATEGORICAL
        lower_bound = stump_bound  # On these rows, a superset's root may send all one way.
        for left_leaves in range(max_leaves - 2, 3):
            right_leaves = max_leaves - left_leaves
            _push_extreme_cuts(hists, state, left_leaves, right_leaves, params.leaf_penalty)
            inputs = codes[root], sorted_rows[root], loss, hists, state, scratch, n_cuts, best
            cost, bound = search_subsets(*inputs) if categorical else search_thresholds(*inputs)
            lower_bound = min(lower_bound, bound, cost)
            if cost < best:
                best, incumbent[FEATURE] = cost, root
                incumbent[LEFT_LEAVES], incumbent[RIGHT_LEAVES] = left_leaves, right_leaves
        if budget[SPENT] > budget[LIMIT]:
            break
        lower_bounds[root] = max(lower_bounds[root], lower_bound)
    for root in range(n_features):
        lower_bounds[root] = max(lower_bounds[root], min(stump_bound, 3 * params.leaf_penalty))
    return best


@inline
def _find_cuts(codes: Ints, rows: Ints, loss: Loss, state: RootSearch) -> int:
    """Fill `n_left` and `left_totals`. Cut 0 sends no row left, and the cut returned sends all."""
    n_left, totals = state.n_left, state.left_totals
    cut, previous, base_loss, max_loss = 1, codes[rows[0]], 0.0, 0.0
    n_left[0], totals[0, 0], totals[0, 1] = 0, 0.0, 0.0
    for place in range(len(rows)):
        row = unsigned(rows[place])
        cut += codes[row] != previous
        base_loss += loss.row_stats[BASE_LOSS, row]
        max_loss += loss.row_stats[MAX_LOSS, row]
        at, previous = unsigned(cut), codes[row]
        n_left[at], totals[at, 0], totals[at, 1] = place + 1, base_loss, max_loss
    return cut


@inline
def _push_extreme_cuts(
    hists: Histograms, state: RootSearch, left_leaves: int, right_leaves: int, empty_cost: float
) -> None:
    """Start the stack with the costs of sending no row left, and of sending all.

    The empty side is then LEFT_BEFORE (0) or RIGHT_AFTER (3), and the full side LEFT_AFTER (2) or
    RIGHT_BEFORE (1). A side that may have only one leaf starts with every stump pruned.
    """
    kind, costs = hists.feature_kind, state.costs[0]
    for feature in range(len(kind) + 1):
        for side in range(2):
            splits = (right_leaves if side else left_leaves) == 2
            kept = feature == len(kind) or (splits and kind[feature] != TARGET_ORDERED)
            costs[3 * side, feature] = empty_cost if kept else np.inf
            costs[2 - side, feature] = state.parent_costs[feature] if kept else np.inf
