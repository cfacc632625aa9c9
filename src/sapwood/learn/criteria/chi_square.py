"""Pearson's chi-square of the table of branches by classes, Σ (observed − expected)² / expected."""

from sapwood.base.arrays import Floats
from sapwood.base.kernel import unsigned
from sapwood.learn.criteria.contract import NodeSums
from sapwood.learn.criteria.gini import Gini


class PearsonChiSquare(Gini):
    """Gini's gain with each class's part divided by its share. Nodes report Gini's impurity."""

    name = "chi_square"

    def row_loss(self, truth: float, prediction: float) -> float:
        return 1.0  # A two-way split's chi-square is at most the node's weight.

    def branch_gain(self, node: NodeSums, sums: Floats, weight: float) -> float:
        gain = 0.0
        for k in node.present:
            total = node.totals[unsigned(k)]
            residual = sums[unsigned(k)] - total * (weight / node.weight)
            gain += 1 / (total / node.weight) * residual * (residual / weight)
        return gain

    def class_term(self, node: NodeSums, k: int, total: float) -> float:
        return total * total * (node.weight / node.totals[k])
