"""C4.5's error-based pruning, which judges each leaf by an upper bound on its true errors."""

import math
from collections.abc import Generator
from statistics import NormalDist

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import inline, lean_kernel
from sapwood.learn.classic.c45_nodes import (
    TOLERANCE,
    Partition,
    Partitioner,
    SplitNode,
    WeightedRows,
    weight_and_errors,
)

# The simpler tree wins unless it is expected to make this many more errors.
_MARGIN = 0.1 + TOLERANCE
_RAW_ERRORS_CONFIDENCE = 0.0  # Given as the confidence, this asks for the errors as counted.

# A recursive call: it yields a child with its rows, and is sent the pruned child (None: a leaf).
_PruneCall = Generator[tuple[SplitNode, WeightedRows], SplitNode | None, SplitNode | None]


def collapse(root: SplitNode) -> SplitNode | None:
    """Replace by a leaf each subtree that makes as many training errors as the leaf would."""
    nodes, collapsed = [root], set()
    for node in nodes:
        nodes.extend(node.children.values())
    for node in reversed(nodes):
        *by_branch, as_leaf = _leaf_errors(node.class_weights, _RAW_ERRORS_CONFIDENCE, 0.0)
        node.errors = _subtree_errors(node, by_branch)
        node.children = {at: child for at, child in node.children.items() if child not in collapsed}
        if node.errors >= as_leaf - 1e-3:
            collapsed.add(node)
    return None if root in collapsed else root


class ErrorPruner:
    """Subtree replacement and subtree raising, from the bottom up."""

    def __init__(self, partitioner: Partitioner, confidence: float) -> None:
        self.partitioner = partitioner
        self.confidence, self.z = float(confidence), -NormalDist().inv_cdf(confidence)

    def prune(self, root: SplitNode) -> SplitNode | None:
        """Run `_prune` on an explicit stack, since a tree may be deeper than Python's."""
        stack, result = [self._prune(root, self.partitioner.all_rows)], None
        while stack:
            try:
                stack.append(self._prune(*stack[-1].send(result)))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
        return result

    def _prune(self, node: SplitNode, cases: WeightedRows) -> _PruneCall:
        """Prune the children. Then keep the best of a leaf, the heaviest child and the node."""
        while True:
            partition = self.partitioner.assign(node, cases)
            # Share one array with the parent, so that a long chain needs no more memory.
            cases.rows[:], cases.weights[:] = partition.rows, partition.weights
            partition.rows, partition.weights = cases
            for branch, child in list(node.children.items()):
                if pruned := (yield child, partition.in_branch(branch)):
                    node.children[branch] = pruned
                else:
                    del node.children[branch]
            *by_branch, as_leaf = _leaf_errors(node.class_weights, self.confidence, self.z)
            node.errors, if_raised = _subtree_errors(node, by_branch), as_leaf
            branch = _heaviest_branch(node.class_weights) if node.children else -1
            if heaviest := node.children.get(branch):
                if_raised = self._errors_if_raised(heaviest, partition, branch)
            if as_leaf < min(node.errors, if_raised) + _MARGIN:
                return None
            if heaviest is None or if_raised >= node.errors + _MARGIN:
                return node
            node = heaviest  # It now takes all the rows, and is pruned again.

    def _errors_if_raised(self, child: SplitNode, above: Partition, branch: int) -> float:
        """The errors expected of `child`, were it given all its parent's rows."""
        if not above.has_gaps:
            added = self._added_errors(child, above.outside_branch(branch))
            if added is not None:
                return child.errors + added
        visits = self.partitioner.walk(child, WeightedRows(above.rows, above.weights))
        return sum(self._errors_at_leaves(node, found.class_weights) for node, found in visits)

    def _added_errors(self, root: SplitNode, added_rows: WeightedRows) -> float | None:
        """The further errors of a subtree that takes more rows, found by following only those.

        None if a gap turns up, since the fractions of the subtree's own rows then change too.
        """
        total, pending = 0.0, [(root, added_rows)]
        while pending:
            node, cases = pending.pop()
            partition = self.partitioner.partition(node, cases)
            if node.has_gaps or partition.has_gaps:
                return None
            total += self._errors_at_leaves(node, node.class_weights + partition.class_weights)
            total -= self._errors_at_leaves(node, node.class_weights)
            for branch, child in node.children.items():
                if partition.shares[branch] > 0:
                    pending.append((child, partition.in_branch(branch)))
        return total

    def _errors_at_leaves(self, node: SplitNode, class_weights: Floats) -> float:
        """The errors expected of those of the node's branches that are leaves."""
        errors = _leaf_errors(class_weights, self.confidence, self.z)
        return sum(errors[:-1]) - sum(errors[branch] for branch in node.children)


def _subtree_errors(node: SplitNode, by_branch: list[float]) -> float:
    """Sum the branches' errors as leaves, with a child's own errors where there is a child."""
    for branch, child in node.children.items():
        by_branch[branch] = child.errors
    return sum(by_branch)


def _heaviest_branch(class_weights: Floats) -> int:
    """The last of equals, as in J48."""
    weights = class_weights.sum(axis=1).tolist()
    heavy = max(weights) - TOLERANCE
    return max(branch for branch, weight in enumerate(weights) if weight >= heavy)


def _leaf_errors(class_weights: Floats, confidence: float, z: float) -> list[float]:
    """The errors of each branch as a leaf, and last those of one leaf for them all."""
    errors = np.empty(len(class_weights) + 1)
    _estimate_errors(class_weights, confidence, z, errors)
    return errors.tolist()


@lean_kernel
def _estimate_errors(class_weights: Floats, confidence: float, z: float, errors: Floats) -> None:
    """A leaf of n cases, e of them wrong, is charged n × the upper limit of its error rate.

    That is the rate p at which e errors or fewer have the probability `confidence`. For e = 0,
    (1 - p)ⁿ = confidence: six cases at 0.25 give p = 0.206, or 1.24 errors. From e = 1 on it is
    Wilson's approximation, and fractional rows between the two are interpolated.
    """
    n_branches = len(class_weights)
    for at in range(n_branches + 1):  # The last round pools all the branches.
        weight, wrong = weight_and_errors(class_weights, at % n_branches, min(at + 1, n_branches))
        if confidence == _RAW_ERRORS_CONFIDENCE or weight < TOLERANCE:
            errors[at] = wrong
        elif wrong >= 1:
            errors[at] = _wilson_limit(weight, wrong, z)
        else:
            if_pure = weight * (1 - confidence ** (1 / weight))
            errors[at] = if_pure + wrong * (_wilson_limit(weight, 1.0, z) - if_pure)


@inline
def _wilson_limit(weight: float, wrong: float, z: float) -> float:
    """n (c + z²/2 + z √(c (1 - c/n) + z²/4)) / (n + z²), with n = `weight` and c = `wrong` + ½."""
    corrected = wrong + 0.5
    if corrected >= weight:
        return max(weight, wrong)
    half_width = z * math.sqrt(corrected * (1 - corrected / weight) + z * z / 4)
    return (corrected + z * z / 2 + half_width) * weight / (weight + z * z)
