"""Branch and bound above the last two levels.

The bound is that of `depth_two`: a side costs at least what any subset of its rows does. Each
view, with each way to share the leaves between the sides, is a line of search. The lines take
turns by promise, so that the best tree so far is a good one whenever the work runs out.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.learn.optimal.meter import PATIENCE, SPENT, TRIMMED, UNPROVABLE, is_spent
from sapwood.learn.optimal.objective import REACH, Objective, leaf_loss
from sapwood.learn.optimal.plan import Plan
from sapwood.learn.optimal.shallow import CALL_WORK, Shallow
from sapwood.learn.optimal.trail import MOST_BRANCHED
from sapwood.learn.optimal.views import SUBSETS

# A line yields (stage, rank) before each step, and the lowest goes next.
Line = Iterator[tuple[int, float]]
_GREEDY_CUTS, _OTHER_CUTS, _SUBSETS = range(3)


class Bound(NamedTuple):
    """What is known of the trees on some rows, and so on any superset of them."""

    floor: float
    floors: Floats  # By root view, where the kernel tells them apart.
    view: int = -1  # The best root found, which is worth trying first on similar rows.


class Found(NamedTuple):
    bound: Bound
    cost: float = np.inf  # Infinity if nothing beat the cutoff.
    plan: Callable[[], Plan | None] = lambda: None


class _Cut(NamedTuple):
    reach: float  # Of the rows on the left.
    left: Bound
    right: Bound


@dataclass
class Search:
    shallow: Shallow
    objective: Objective
    smooth: Objective  # The greedy learner's criterion, which suggests where to look first.
    breadth: float = np.inf  # How many steps a node may take in this pass.

    def unknown(self) -> Bound:
        return Bound(0.0, self.shallow.no_floors())

    def solve(self, order: Ints, depth: int, leaves: int, cutoff: float, known: Bound) -> Found:
        """Find the best tree on the rows of `order`, if it costs less than `cutoff`."""
        rules, shallow = self.objective.rules, self.shallow
        leaves = min(leaves, 2**depth)
        depth = min(depth, leaves - 1)
        if depth > 2 and leaves >= order.shape[1]:  # The budget cannot bind, so need not be shared.
            leaves = 2**depth
        if 0 < depth <= 2:
            return self._solve_shallow(order, leaves, cutoff, known)
        shallow.meter[SPENT] += CALL_WORK + 10 * order.shape[1]
        as_leaf = leaf_loss(self.objective, order[0]) + rules.leaf_cost
        node = _Node(self, order, depth, leaves, min(cutoff, as_leaf), known.floor)
        if depth and as_leaf > 2 * rules.leaf_cost:
            node.search()
        # Under a leaf minimum more rows can cost less, so this cost bounds no superset.
        floor = node.best if depth == 0 or rules.min_leaf == 1 else known.floor
        bound = Bound(floor, np.maximum(known.floors, floor))
        return Found(bound, node.best if node.best < cutoff else np.inf, lambda: node.plan)

    def _solve_shallow(self, order: Ints, leaves: int, cutoff: float, known: Bound) -> Found:
        shallow, floors = self.shallow, known.floors.copy()
        unguided = known.view < 0 and leaves > 2
        promise = shallow.advice(order, self.smooth)[1] if unguided else floors
        # Subsets take longest, so they wait until the other views have lowered the bar.
        promise = np.where(shallow.views.role == SUBSETS, np.inf, promise)
        if known.view >= 0:
            promise[known.view] = -1.0
        root = shallow.root(order, self.objective, leaves, floors, cutoff, promise=promise)
        bound = Bound(float(floors.min()), floors, root.view if root.view >= 0 else known.view)
        return Found(bound, root.cost, lambda: shallow.plan(root, order, self.objective))


@dataclass
class _Node:
    owner: Search
    order: Ints
    depth: int
    leaves: int
    best: float
    floor: float
    plan: Plan | None = None
    _shallower: dict[int, Bound] = field(default_factory=dict)

    @property
    def bar(self) -> float:
        return self.best - self.owner.objective.rules.slack

    def search(self) -> None:
        meter, lines = self.owner.shallow.meter, self._lines()
        queue = [(turn, at) for at, line in enumerate(lines) if (turn := next(line, None))]
        heapq.heapify(queue)
        for steps in count():
            if not queue or self.floor >= self.bar or is_spent(meter):
                return
            if steps >= self.owner.breadth:
                meter[TRIMMED] = 1.0
                return
            at = heapq.heappop(queue)[1]
            if turn := next(lines[at], None):
                heapq.heappush(queue, (turn, at))

    def _lines(self) -> list[Line]:
        shallow = self.owner.shallow
        _, costs, cuts = shallow.advice(self.order, self.owner.smooth)
        most = min(2 ** (self.depth - 1), self.leaves - 1)
        shares = sorted(range(self.leaves - most, most + 1), key=lambda n: abs(2 * n - self.leaves))
        lines, ranks = [], count()
        for view in costs.argsort(kind="stable").tolist():
            in_subsets = shallow.views.role[view] == SUBSETS
            rank = 0 if in_subsets else next(ranks)
            for place, share in enumerate(shares):
                sizes = share, self.leaves - share
                if in_subsets:
                    lines.append(self._subsets(view, sizes))
                else:
                    lines.append(self._cuts(view, sizes, cuts[view], (rank + 1) * (place + 2)))
        shallow.meter[SPENT] += 2_000 * len(lines)
        return lines

    def _side(self, rows: Ints, leaves: int, cutoff: float, known: Bound) -> Found:
        if known.floor >= cutoff - self.owner.objective.rules.slack:
            return Found(known)
        order = self.owner.shallow.only(self.order if leaves > 1 else self.order[:1], rows)
        return self.owner.solve(order, self.depth - 1, leaves, cutoff, known)

    def _offer(self, view: int, goes_left: Flags | int, left: Found, right: Found) -> None:
        if left.cost + right.cost < self.bar:
            split = self.owner.shallow.split(view, goes_left)
            self.plan = replace(split, children=(left.plan(), right.plan()))
            self.best = left.cost + right.cost

    def _whole(self, leaves: int) -> Bound:
        """The bound of a side that takes every row."""
        if leaves not in self._shallower:
            known = self.owner.unknown()
            if self.depth == 3:  # Deeper, this costs more than it saves.
                found = self.owner.solve(self.order, 2, leaves, np.inf, known)
                known = found.bound
                if found.cost < self.bar:
                    self.best, self.plan = found.cost, found.plan()
            self._shallower[leaves] = known
        return self._shallower[leaves]

    def _cuts(self, view: int, sizes: tuple[int, int], greedy_rows: int, rank: float) -> Line:
        """Try the greedy cut, then bisect what lies on each side of it."""
        yield _GREEDY_CUTS, rank
        objective, rows = self.owner.objective, self.order[view]
        codes, least = self.owner.shallow.views.codes[view], objective.rules.min_leaf
        ends = np.flatnonzero(np.diff(codes[rows])) + 1
        ends = ends[(ends >= least) & (ends <= len(rows) - least)]
        running = objective.facts[REACH][rows].cumsum()
        reach, nothing = running[ends - 1], self.owner.unknown()
        self.owner.shallow.meter[SPENT] += CALL_WORK + 10 * len(rows)
        if not len(ends):
            return
        before = _Cut(0.0, nothing, self._whole(sizes[1]))
        after = _Cut(running[-1], self._whole(sizes[0]), nothing)
        spans = [(0.0, 0, len(ends), before, after)]
        while spans:
            _, start, stop, before, after = heapq.heappop(spans)
            hopeful = start + np.flatnonzero(_floors(reach[start:stop], before, after) < self.bar)
            if not len(hopeful):
                continue
            start, stop = int(hopeful[0]), int(hopeful[-1]) + 1
            at = (start + stop - 1) // 2
            if greedy_rows:
                at, greedy_rows = int(np.clip(ends.searchsorted(greedy_rows), start, stop - 1)), 0
            cut = self._try_cut(
                view, sizes, ends[at], reach[at], before, after, (at > start, at < stop - 1)
            )
            for span in (start, at, before, cut), (at + 1, stop, cut, after):
                if span[0] < span[1]:
                    heapq.heappush(spans, (_promise(*span[2:]), *span))
            if spans:
                yield _OTHER_CUTS, spans[0][0]

    def _try_cut(
        self,
        view: int,
        sizes: tuple[int, int],
        n_left: int,
        reach: float,
        before: _Cut,
        after: _Cut,
        more: tuple[bool, bool],
    ) -> _Cut:
        """`more` says if open cuts lie below and above, which this one's costs may rule out."""
        rows, (below, above) = self.order[view], more
        known_left = _between(before.left, after.left, after.reach - reach)
        known_right = _between(after.right, before.right, reach - before.reach)
        cutoff = self.best - (after.right if above else known_right).floor
        left = self._side(rows[:n_left], sizes[0], cutoff, known_left)
        cutoff = self.best - (before.left if below else left.bound).floor
        right = self._side(rows[n_left:], sizes[1], cutoff, known_right)
        self._offer(view, int(self.owner.shallow.views.codes[view, rows[n_left - 1]]), left, right)
        return _Cut(reach, left.bound, right.bound)

    def _subsets(self, view: int, sizes: tuple[int, int]) -> Line:
        """Deal the categories to the sides, largest first, for as long as patience lasts."""
        yield _SUBSETS, 0.0
        shallow, rows = self.owner.shallow, self.order[view]
        codes = shallow.views.codes[view][rows]
        counts = np.bincount(codes, minlength=shallow.views.n_codes[view])
        levels = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
        if len(levels) > MOST_BRANCHED:
            shallow.meter[UNPROVABLE] = 1.0
            return
        nothing = Found(self.owner.unknown())
        stack = [(0, 0, np.full(len(counts), -1), [nothing, nothing])] if len(levels) > 1 else []
        for steps in count():
            if not stack:
                return
            if steps >= shallow.meter[PATIENCE]:
                shallow.meter[TRIMMED] = 1.0
                return
            dealt, side, side_of, found = stack.pop()
            side_of, found = side_of.copy(), found.copy()
            side_of[levels[dealt]], cutoff = side, self.best - found[1 - side].bound.floor
            found[side] = self._side(
                rows[side_of[codes] == side], sizes[side], cutoff, found[side].bound
            )
            if dealt + 1 == len(levels):
                n_left = counts[side_of == 0].sum()
                if min(n_left, len(rows) - n_left) >= self.owner.objective.rules.min_leaf:
                    self._offer(view, side_of == 0, *found)
            elif found[0].bound.floor + found[1].bound.floor < self.bar:
                stack += [(dealt + 1, next_side, side_of, found) for next_side in (side, 1 - side)]
            yield _SUBSETS, steps


def _floors(reach: Floats, before: _Cut, after: _Cut) -> Floats:
    """A bound for each cut between two that were tried."""
    left = np.maximum(before.left.floor, after.left.floor - (after.reach - reach))
    return left + np.maximum(after.right.floor, before.right.floor - (reach - before.reach))


def _between(subset: Bound, superset: Bound, reach: float) -> Bound:
    """The bound on rows that the superset exceeds by `reach`."""
    floors = np.maximum(subset.floors, superset.floors - reach)
    return Bound(float(floors.min()), floors, subset.view if subset.view >= 0 else superset.view)


def _promise(before: _Cut, after: _Cut) -> float:
    """Low for a span that is wide, or that lies beside a good cut."""
    ends = min(cut.left.floor + cut.right.floor for cut in (before, after))
    return 3 * ends + before.left.floor + after.right.floor
