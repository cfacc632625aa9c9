"""Python's handle on the depth-two kernel: its scratch space, and its answers as plans."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import lean_kernel, unsigned
from sapwood.learn.optimal.depth_two import solve
from sapwood.learn.optimal.histograms import Histograms
from sapwood.learn.optimal.meter import SPENT, new_meter
from sapwood.learn.optimal.objective import Objective
from sapwood.learn.optimal.plan import Plan
from sapwood.learn.optimal.stumps import Pad
from sapwood.learn.optimal.trail import A_LEAF, MOST_BRANCHED, NOTHING, Trail
from sapwood.learn.optimal.views import GUIDE, SUBSETS, Views

# What Python spends around each kernel call, in the meter's steps.
CALL_WORK = 60_000
# The subsets of this many categories are searched to the end even in the first pass.
_FEW_CATEGORIES = 5


class Root(NamedTuple):
    """The kernel's answer. It leaves the stumps below the root to be found again."""

    view: int  # Or A_LEAF, or NOTHING.
    cost: float  # Infinity with NOTHING.
    goes_left: Flags | int  # By code, or the last code on the left.
    leaves: tuple[int, int]


class Shallow:
    """Finds trees of depth one or two on any subset of a table's rows.

    A subset is given as an `order`: for each view, its rows by ascending code.
    """

    def __init__(self, views: Views, most_sums: int, meter: Floats) -> None:
        self.views, self.meter = views, meter
        n_views, n_rows = views.codes.shape
        n_bins, most_codes = int(views.n_codes.sum()) + 1, int(views.n_codes.max())
        levels = int(views.n_codes[views.role == SUBSETS].max(initial=0))
        stack = max(min(levels, MOST_BRANCHED), n_rows.bit_length()) + 4
        self._hists = Histograms(
            role=views.role,
            sums=np.empty((3, n_bins * (most_sums + 1))),
            start=np.empty(n_views + 2, np.int32),
            bin_end=np.empty(n_bins, np.int32),
            cell=np.empty((n_views + 1, n_rows), np.int32),
        )
        self._trail = Trail(
            costs=np.empty((stack, 4, n_views + 1)),
            spans=np.empty((stack, 4), np.int32),
            dealing=np.empty((2, stack), np.int32),
            ends=np.empty(most_codes + 1, np.int32),
            running=np.empty((most_codes + 1, 2)),
            held=np.empty(n_views + 1, np.int32),
            stump_rows=np.empty(n_views, np.int32),
            choice=np.zeros(4, np.int32),
            goes_left=np.zeros(levels, np.bool_),
        )
        self._scratch = np.empty(levels, np.int32), np.empty(levels), np.empty(levels, np.bool_)
        needless = (views.role == GUIDE) & (views.n_codes <= _FEW_CATEGORIES)
        self._no_floors = np.where(needless, np.inf, 0.0)

    def no_floors(self) -> Floats:
        """Floors that claim nothing, but close the views that no root needs."""
        return self._no_floors.copy()

    def root(
        self,
        order: Ints,
        objective: Objective,
        leaves: int,
        floors: Floats,
        cutoff: float = np.inf,
        *,
        promise: Floats | None = None,
        meter: Floats | None = None,
    ) -> Root:
        """Find the best root for 2 to 4 leaves, and raise `floors`. Low `promise` goes first."""
        meter = self.meter if meter is None else meter
        meter[SPENT] += CALL_WORK
        roots = (floors if promise is None else promise).argsort(kind="stable").astype(np.int32)
        pad = Pad(np.empty(objective.rules.width), *self._scratch, meter)
        tables = self.views.codes, order, objective, self._hists, self._trail, pad
        cost = solve(*tables, leaves, roots, floors, float(cutoff))
        view, code, left_leaves, right_leaves = self._trail.choice.tolist()
        in_subsets = view >= 0 and self.views.role[view] == SUBSETS
        goes_left = self._trail.goes_left.copy() if in_subsets else code
        return Root(
            view, np.inf if view == NOTHING else cost, goes_left, (left_leaves, right_leaves)
        )

    def plan(self, root: Root, order: Ints, objective: Objective) -> Plan | None:
        if root.view in (A_LEAF, NOTHING):
            return None
        plan = self.split(root.view, root.goes_left)
        children: list[Plan | None] = [None, None]
        for side, rows in enumerate(plan.sides(self.views, order[0])):
            if root.leaves[side] == 2:
                below = self.only(order, rows)
                stump = self.root(below, objective, 2, self.no_floors())
                children[side] = self.plan(stump, below, objective)
        return replace(plan, children=(children[0], children[1]))

    def split(self, view: int, goes_left: Flags | int) -> Plan:
        codes = self.views.code_of_rank[view]
        by_rank = codes <= goes_left if isinstance(goes_left, int) else goes_left[codes]
        return Plan(self.views.column[view], by_rank)

    def advice(self, order: Ints, objective: Objective) -> tuple[Root, Floats, Ints]:
        """The best stump, each view's cost and each view's best cut, at no risk to the proof."""
        meter, costs = new_meter(np.inf), self.no_floors()
        root = self.root(order, objective, 2, costs, meter=meter)
        self.meter[SPENT] += meter[SPENT]
        return root, costs, self._trail.stump_rows.copy()

    def only(self, order: Ints, rows: Ints) -> Ints:
        """The order of a subset of its rows."""
        kept = np.zeros(self.views.codes.shape[1], np.bool_)
        kept[rows] = True
        cells = np.empty(len(order) * len(rows) + 1, np.int32)
        _keep(order.ravel(), kept, cells)
        self.meter[SPENT] += order.size
        return cells[:-1].reshape(len(order), len(rows))


@lean_kernel
def _keep(rows: Ints, kept: Flags, out: Ints) -> None:
    at = 0
    for row in rows:
        out[unsigned(at)] = row
        at += kept[unsigned(row)]
