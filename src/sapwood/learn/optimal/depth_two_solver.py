"""Python's side of the depth-two kernel: its working arrays, and its answers as subtrees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import lean_kernel, unsigned
from sapwood.learn.optimal.budget import CALL_WORK, SPENT, new_budget
from sapwood.learn.optimal.depth_two import solve_depth_two
from sapwood.learn.optimal.features import CATEGORICAL, TARGET_ORDERED, Features
from sapwood.learn.optimal.histograms import Histograms
from sapwood.learn.optimal.losses import Loss
from sapwood.learn.optimal.root_splits import MAX_CATEGORIES, NOT_FOUND, RootSearch
from sapwood.learn.optimal.stumps import Scratch
from sapwood.learn.optimal.subtrees import Subtree

# The subsets of this many categories are searched to the end even in the first pass.
_FEW_CATEGORIES = 5


class Root(NamedTuple):
    """The kernel's answer. The stumps below the root are found again only if they are wanted."""

    feature: int  # Or NO_SPLIT or NOT_FOUND, which are negative.
    cost: float  # Infinity with NOT_FOUND.
    goes_left: Flags | int  # By code, or the last code on the left.
    side_leaves: list[int]


class DepthTwoSolver:
    """Finds the best tree of depth one or two on any subset of a table's rows."""

    def __init__(self, features: Features, n_sums: int, budget: Floats) -> None:
        self.features, self.budget = features, budget
        (n_features, n_rows), n_codes = features.codes.shape, features.n_codes
        n_bins, n_cuts = int(n_codes.sum()) + 1, int(n_codes.max()) + 1
        n_categories = int(n_codes[features.kind == CATEGORICAL].max(initial=0))
        stack_size = max(min(n_categories, MAX_CATEGORIES), n_rows.bit_length()) + 4
        self._hists = Histograms(
            feature_kind=features.kind,
            sums=np.empty((3, n_bins * (n_sums + 1))),
            base_loss=np.empty(3),
            first_bin=np.empty(n_features + 2, np.int32),
            bin_end=np.empty(n_bins, np.int32),
            row_offset=np.empty((n_features + 1, n_rows), np.int32),
        )
        self._state = RootSearch(
            parent_costs=np.empty(n_features + 1),
            costs=np.empty((stack_size, 4, n_features + 1)),
            intervals=np.empty((stack_size, 4), np.int32),
            placements=np.empty((2, stack_size), np.int32),
            n_left=np.empty(n_cuts, np.int32),
            left_totals=np.empty((n_cuts, 2)),
            n_left_filled=np.empty(n_features + 1, np.int32),
            stump_n_left=np.empty(n_features, np.int32),
            incumbent=np.zeros(4, np.int32),
            goes_left=np.zeros(n_categories, np.bool_),
        )
        self._by_category = [np.empty(n_categories, dtype) for dtype in (np.int32, float, bool)]
        redundant = (features.kind == TARGET_ORDERED) & (n_codes <= _FEW_CATEGORIES)
        self._trivial_bounds = np.where(redundant, np.inf, 0.0)

    def trivial_bounds(self) -> Floats:
        """Lower bounds that claim nothing, except to prune the features that no root needs."""
        return self._trivial_bounds.copy()

    def best_root(
        self,
        sorted_rows: Ints,
        loss: Loss,
        max_leaves: int,
        lower_bounds: Floats,
        upper_bound: float = np.inf,
        priority: Floats | None = None,
        budget: Floats | None = None,
    ) -> Root:
        """Run the kernel, which raises `lower_bounds`. Features of low `priority` go first."""
        budget, state = self.budget if budget is None else budget, self._state
        budget[SPENT] += CALL_WORK
        roots = (lower_bounds if priority is None else priority).argsort(kind="stable")
        present, sort_key, in_subset = self._by_category
        scratch = Scratch(np.empty(loss.params.width), present, sort_key, in_subset, budget)
        arrays = self.features.codes, sorted_rows, loss, self._hists, state, scratch
        cost = solve_depth_two(
            *arrays, max_leaves, roots.astype(np.int32), lower_bounds, float(upper_bound)
        )
        feature, last_code, *side_leaves = state.incumbent.tolist()
        categorical = feature >= 0 and self.features.kind[feature] == CATEGORICAL
        goes_left = state.goes_left.copy() if categorical else last_code
        return Root(feature, np.inf if feature == NOT_FOUND else cost, goes_left, side_leaves)

    def greedy_stumps(self, sorted_rows: Ints, loss: Loss) -> tuple[Root, Floats, Ints]:
        """Return the best stump, and for each feature its best stump's cost and rows on the left.

        These only guide the search, so subsets that are skipped here do not forfeit the proof.
        """
        budget, costs = new_budget(), self.trivial_bounds()
        root = self.best_root(sorted_rows, loss, 2, costs, budget=budget)
        self.budget[SPENT] += budget[SPENT]
        return root, costs, self._state.stump_n_left.copy()

    def subtree(self, root: Root, sorted_rows: Ints, loss: Loss) -> Subtree | None:
        """The whole tree of which `best_root` gave the root."""
        if root.feature < 0:
            return None
        stump = self.stump(root.feature, root.goes_left)
        children = list(stump.children)
        for side, (_, rows) in enumerate(stump.branches(self.features, sorted_rows[0])):
            if root.side_leaves[side] == 2:
                child_rows = self.restrict(sorted_rows, rows)
                child = self.best_root(child_rows, loss, 2, self.trivial_bounds())
                children[side] = self.subtree(child, child_rows, loss)
        return replace(stump, children=children)

    def stump(self, feature: int, goes_left: Flags | int) -> Subtree:
        """The split that a `Root` with these fields stands for, with two leaves below it."""
        codes = self.features.code_of_rank[feature]
        by_rank = codes <= goes_left if isinstance(goes_left, int) else goes_left[codes]
        return Subtree(self.features.column[feature], by_rank)

    def restrict(self, sorted_rows: Ints, rows: Ints) -> Ints:
        """Keep only `rows` in each feature's sorted rows."""
        is_kept = np.zeros(self.features.codes.shape[1], np.bool_)
        is_kept[rows] = True
        kept = np.empty(len(sorted_rows) * len(rows) + 1, np.int32)
        _filter_rows(sorted_rows.ravel(), is_kept, kept)
        self.budget[SPENT] += sorted_rows.size
        return kept[:-1].reshape(len(sorted_rows), len(rows))


@lean_kernel
def _filter_rows(rows: Ints, is_kept: Flags, kept: Ints) -> None:
    """Every row is written, to avoid a branch, so `kept` needs one spare place."""
    at = 0
    for row in rows:
        kept[unsigned(at)] = row
        at += is_kept[unsigned(row)]
