"""What a criterion must say. The general grower needs nothing else to grow its trees.

A set of rows is described by its weight and its sums. For classes there is one sum a class, the
weight of that class. For numbers there is one sum, Σ w·(y − the node's mean).

The methods that take `self` are compiled into the grower, so they must be code that Numba takes
and that allocates nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, unsigned
from sapwood.data.schema import Task


class NodeSums(NamedTuple):
    """The node that is being split."""

    loss: float  # The weighted sum of `row_loss`. It is 0 only if the node is pure.
    weight: float
    totals: Floats  # Its sums.
    present: Ints  # The indices of the sums in use: the classes that it holds, or only 0.
    # For numbers, the mean is `origin + offset`. The origin is one of the node's own targets, so
    # that a target such as 1e12 + noise keeps its digits.
    origin: float
    offset: float
    x_log_x: Floats  # A table for the function of that name.


@dataclass(frozen=True, slots=True, eq=False)
class NodeRows:
    """The training rows of a grown tree, by node."""

    parent: Ints  # Of each node.
    leaves: Ints  # Of each row, as are the next two.
    y: np.ndarray
    weights: Floats | None
    n_rows: Ints  # Of each node, as are the next two.
    mean: Floats  # Weighted. It has a column for each class's share, or one for the number.
    variance: Floats | None  # None for classes.


class _NoFields(NamedTuple):
    """Numba compiles a kernel for each class of named tuple, and so for each criterion."""


class Criterion(_NoFields):
    """A subclass sets `name` and `task`, and writes `row_loss` and `branch_gain`."""

    name: ClassVar[str]
    task: ClassVar[Task]
    # The metric by which tuning judges held-out rows. None is the Brier score or squared error.
    scoring: ClassVar[str | Callable[..., float] | None] = None
    gain_per_impurity: ClassVar[float] = 1.0  # The gain that lowers weight × impurity by 1.

    def row_loss(self, truth: float, prediction: float) -> float:
        """The loss of one row. For classes, `truth` is 1 and `prediction` its class's share."""
        raise NotImplementedError

    def branch_gain(self, node: NodeSums, sums: Floats, weight: float) -> float:
        """One branch's part of a split's gain, which is the drop from `node.loss`."""
        raise NotImplementedError

    def split_score(self, node: NodeSums, gain: float, split_information: float) -> float:
        """What the splits of one node are ranked by."""
        return gain

    @classmethod
    def node_values(cls, nodes: NodeRows) -> tuple[Floats, Floats]:
        """What each node predicts, and its impurity, by which the tree is pruned.

        By default these are the mean and the variance, or the class shares and Gini's impurity.
        """
        if nodes.variance is not None:
            return nodes.mean, nodes.variance
        return nodes.mean, expected_loss(nodes.mean, 1 - nodes.mean)

    # With many classes, a scan is faster if the gain can be updated one class at a time. A
    # criterion opts in by writing the next two. They only rule cuts out, so they may round.

    def class_term(self, node: NodeSums, k: int, total: float) -> float:
        """What a branch's k-th sum adds to its `terms`."""
        return 0.0

    def purity(self, node: NodeSums, terms: float, weight: float) -> float:
        """A split gains its branches' purity less the node's. It must rise with `terms`."""
        return np.nan

    @classmethod
    def scanner(cls, y: np.ndarray, weights: Floats | None) -> Any:
        """For a loss that sums cannot give: a scanner of its own, as `absolute_error` has."""
        return None


def expected_loss(shares: Floats, losses: Floats) -> Floats:
    # A product sums short rows faster than `sum`, and adding 0 turns -0.0 into 0.0.
    return (shares * losses) @ np.ones(shares.shape[1]) + 0.0


def x_log_x_table(n_rows: int) -> Floats:
    """x·log x for the whole numbers up to `n_rows`. It serves only unweighted rows."""
    counts = np.arange(min(n_rows + 1, 1 << 20), dtype=np.float64)
    return counts * np.log(np.maximum(counts, 1.0))


@inline
def x_log_x(table: Floats, x: float) -> float:
    if x < len(table):
        return table[unsigned(int(x))] if x > 0 else 0.0
    return x * np.log(x) if x > 0 else 0.0
