"""Squared error.

A branch of weight W whose residuals from the node's mean sum to s has a mean s / W away from the
node's, so it gains s² / W. For y = (1, 1, 4, 6) cut in the middle, the residuals sum to -4 and 4,
and the gain is 16/2 + 16/2 = 16: the loss falls from 18 to 2.
"""

from typing import ClassVar

from sapwood.base.arrays import Floats
from sapwood.base.kernel import unsigned
from sapwood.data.schema import Task
from sapwood.learn.criteria.contract import Criterion, NodeSums


class SquaredError(Criterion):
    name = "squared_error"
    task: ClassVar[Task] = "regression"

    def row_loss(self, truth: float, prediction: float) -> float:
        return (truth - prediction) ** 2

    def branch_gain(self, node: NodeSums, sums: Floats, weight: float) -> float:
        gain = 0.0
        for k in node.present:
            residual = sums[unsigned(k)] - node.totals[unsigned(k)] * (weight / node.weight)
            gain += residual * (residual / weight)
        return gain

    def class_term(self, node: NodeSums, k: int, total: float) -> float:
        return total * total

    def purity(self, node: NodeSums, terms: float, weight: float) -> float:
        return terms / weight
