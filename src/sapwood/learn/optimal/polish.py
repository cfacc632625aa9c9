"""Choosing among splits of equal loss.

Many trees make the same number of errors, and the search returns the first that it meets. Here
each split in turn is chosen afresh with all below it fixed (as in tree alternating optimisation),
by loss first and Brier score second, and in the middle of a run of equally good thresholds.
A tree that is not yet optimal may also lower its loss.
"""

from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.target import Target
from sapwood.learn.optimal.branching import Search
from sapwood.learn.optimal.meter import LIMIT, STOPPED
from sapwood.learn.optimal.objective import WEIGHT, leaf_loss, signed_objective
from sapwood.learn.optimal.plan import Plan, leaf_rows

_TIE_WEIGHT = 1e-6


@dataclass(frozen=True)
class Polisher:
    search: Search
    target: Target

    def polished(self, plan: Plan | None, order: Ints) -> Plan | None:
        shallow = self.search.shallow
        if plan is None or shallow.meter[LIMIT] == STOPPED:
            return plan
        plan = self._better_root(plan, order)
        left, right = (
            child and self.polished(child, shallow.only(order, rows))
            for child, rows in zip(plan.children, plan.sides(shallow.views, order[0]), strict=True)
        )
        return replace(plan, children=(left, right))

    def _better_root(self, plan: Plan, order: Ints) -> Plan:
        shallow, rules, rows = self.search.shallow, self.search.objective.rules, order[0]
        leaning = np.zeros(len(self.target.values))  # What each row saves by going left.
        sides = plan.sides(shallow.views, rows)
        for sign, child, own in zip((-1, 1), plan.children, sides, strict=True):
            pairs = leaf_rows(child, shallow.views, own), leaf_rows(child, shallow.views, rows)
            for members, visitors in zip(*pairs, strict=True):
                leaning[visitors] += sign * self._losses(members, visitors)
        leaning *= self.search.objective.facts[WEIGHT]
        root = shallow.advice(order, signed_objective(leaning, rules.min_leaf))[0]
        if root.view < 0:
            return plan
        rival = shallow.split(root.view, root.goes_left)
        left = rival.sides(shallow.views, rows)[0]
        if leaning[left].sum() < 0:
            rival = replace(rival, goes_left=~rival.goes_left)
        elif np.array_equal(left, sides[0]):
            return plan
        rival = replace(rival, children=plan.children)
        (loss, brier), (rival_loss, rival_brier) = (
            self._scores(plan, rows),
            self._scores(rival, rows),
        )
        if abs(rival_loss - loss) > rules.slack:
            return rival if rival_loss < loss else plan
        return rival if rival_brier <= brier + self.search.smooth.rules.slack else plan

    def _losses(self, members: Ints, visitors: Ints) -> Floats:
        """What the leaf of `members` would lose on each visitor, per unit of weight."""
        y, weights = self.target.values, self.search.objective.facts[WEIGHT][members]
        if not self.target.n_classes:
            return (y[visitors] - np.average(y[members], weights=weights)) ** 2
        shares = np.bincount(y[members], weights, self.target.n_classes) / weights.sum()
        losses = 1 - 2 * shares + (shares * shares).sum()
        if self.search.objective is not self.search.smooth:
            losses = (np.arange(len(shares)) != shares.argmax()) + _TIE_WEIGHT * losses
        return losses[y[visitors]]

    def _scores(self, plan: Plan, rows: Ints) -> tuple[float, float]:
        objective, smooth = self.search.objective, self.search.smooth
        leaves = list(leaf_rows(plan, self.search.shallow.views, rows))
        if min(map(len, leaves)) < objective.rules.min_leaf:
            return np.inf, np.inf
        loss = sum(leaf_loss(objective, leaf) for leaf in leaves)
        return loss, sum(leaf_loss(smooth, leaf) for leaf in leaves)
