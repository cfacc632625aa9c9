"""C4.5's pruning, which needs no validation rows: each leaf is judged by a bound on its errors."""

import math
from collections.abc import Generator
from statistics import NormalDist

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, lean_kernel
from sapwood.learn.classic.forks import SMALL, Cases, Division, Fork, Sorter, weight_and_errors

# The simpler tree wins unless it is expected to make this many more errors.
_SLACK = 0.1 + SMALL
_AS_COUNTED = 0.0  # In place of a confidence: plain training errors.

# Yields a child to prune with its cases, is sent what is left of it, and returns the same.
_Pruning = Generator[tuple[Fork, Cases], Fork | None, Fork | None]


def collapse_useless(root: Fork) -> Fork | None:
    """Drop each subtree that makes as many training errors as a leaf would."""
    forks, useless = [root], set()
    for fork in forks:
        forks.extend(fork.children.values())
    for fork in reversed(forks):
        *as_leaves, as_one_leaf = _errors(fork.table, _AS_COUNTED, 0.0)
        fork.errors = _with_subtrees(fork, as_leaves)
        fork.children = {at: child for at, child in fork.children.items() if child not in useless}
        if fork.errors >= as_one_leaf - 1e-3:
            useless.add(fork)
    return None if root in useless else root


def _with_subtrees(fork: Fork, as_leaves: list[float]) -> float:
    for branch, child in fork.children.items():
        as_leaves[branch] = child.errors
    return sum(as_leaves)


class Pruner:
    def __init__(self, sorter: Sorter, confidence: float) -> None:
        self.sorter = sorter
        self.bound = float(confidence), -NormalDist().inv_cdf(confidence)

    def prune(self, root: Fork) -> Fork | None:
        """Run `_prune` on a stack of our own, since a tree may be deeper than Python's."""
        stack, result = [self._prune(root, self.sorter.everything)], None
        while stack:
            try:
                stack.append(self._prune(*stack[-1].send(result)))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
        return result

    def _prune(self, fork: Fork, cases: Cases) -> _Pruning:
        """Prune the children. Then keep the best of a leaf, the heaviest branch and the fork."""
        while True:
            division = self.sorter.fill(fork, cases)
            # Share one array with the parent, so that a long chain needs no more memory.
            cases.rows[:], cases.weights[:] = division.rows, division.weights
            division.rows, division.weights = cases
            for branch, child in list(fork.children.items()):
                if kept := (yield child, division.branch(branch)):
                    fork.children[branch] = kept
                else:
                    del fork.children[branch]
            *as_leaves, as_one_leaf = _errors(fork.table, *self.bound)
            fork.errors, raised = _with_subtrees(fork, as_leaves), as_one_leaf
            branch = _heaviest(fork.table) if fork.children else -1
            if heaviest := fork.children.get(branch):
                added = None if division.has_gaps else self._added(heaviest, division, branch)
                raised = self._afresh(heaviest, cases) if added is None else heaviest.errors + added
            if as_one_leaf < min(fork.errors, raised) + _SLACK:
                return None
            if heaviest is None or raised >= fork.errors + _SLACK:
                return fork
            fork = heaviest

    def _afresh(self, root: Fork, cases: Cases) -> float:
        """The errors expected of a subtree, were it given `cases` instead of its own."""
        walk = self.sorter.walk(root, cases)
        return sum(self._at_leaves(fork, division.table) for fork, division in walk)

    def _added(self, root: Fork, above: Division, own_branch: int) -> float | None:
        """The further errors of a subtree that also took its siblings' cases.

        This follows only those cases. None if a gap turns up, since every share then changes.
        """
        total, pending = 0.0, [(root, above.all_but(own_branch))]
        while pending:
            fork, cases = pending.pop()
            division = self.sorter.divide(fork, cases)
            if fork.had_gaps or division.has_gaps:
                return None
            total += self._at_leaves(fork, fork.table + division.table)
            total -= self._at_leaves(fork, fork.table)
            for branch, child in fork.children.items():
                if division.shares[branch] > 0:
                    pending.append((child, division.branch(branch)))
        return total

    def _at_leaves(self, fork: Fork, table: Floats) -> float:
        errors = _errors(table, *self.bound)
        return sum(errors[:-1]) - sum(errors[branch] for branch in fork.children)


def _heaviest(table: Floats) -> int:
    """The last of equals, as in J48."""
    weights = table.sum(axis=1).tolist()
    heavy = max(weights) - SMALL
    return max(branch for branch, weight in enumerate(weights) if weight >= heavy)


def _errors(table: Floats, confidence: float, z: float) -> list[float]:
    """The errors of each branch as a leaf, and last those of one leaf for them all."""
    errors = np.empty(len(table) + 1)
    _estimate_errors(table, confidence, z, errors)
    return errors.tolist()


@lean_kernel
def _estimate_errors(table: Floats, confidence: float, z: float, errors: Floats) -> None:
    width = len(table)
    for at in range(width + 1):
        weight, wrong = weight_and_errors(table, at % width, min(at + 1, width))
        if confidence == _AS_COUNTED or weight < SMALL:
            errors[at] = wrong
        elif wrong >= 1:
            errors[at] = _upper_limit(weight, wrong, z)
        else:  # Exact for no error, and a straight line from there to one error.
            spotless = weight * (1 - confidence ** (1 / weight))
            errors[at] = spotless + wrong * (_upper_limit(weight, 1.0, z) - spotless)


@inline
def _upper_limit(weight: float, wrong: float, z: float) -> float:
    """Wilson's limit with continuity correction, as a weight."""
    corrected = wrong + 0.5
    if corrected >= weight:
        return max(weight, wrong)
    reach = z * math.sqrt(corrected * (1 - corrected / weight) + z * z / 4)
    return (corrected + z * z / 2 + reach) * weight / (weight + z * z)
