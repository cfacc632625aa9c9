"""Information gain. Rows of weight W, with n in each class, have a loss of W·log W − Σ n·log n."""

import math

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.kernel import unsigned
from sapwood.learn.criteria.contract import Criterion, NodeRows, NodeSums, expected_loss, x_log_x


class Entropy(Criterion):
    name, task = "entropy", "classification"
    gain_per_impurity = math.log(2)  # Gains are in nats, and impurity is in bits.

    def row_loss(self, truth: float, prediction: float) -> float:
        return -np.log(prediction)

    def branch_gain(self, node: NodeSums, sums: Floats, weight: float) -> float:
        terms = 0.0
        for k in node.present:
            terms += x_log_x(node.x_log_x, sums[unsigned(k)])
        return terms + node.loss * (weight / node.weight) - x_log_x(node.x_log_x, weight)

    @classmethod
    def node_values(cls, nodes: NodeRows) -> tuple[Floats, Floats]:
        shares = nodes.mean
        return shares, expected_loss(shares, -np.log2(np.where(shares > 0, shares, 1.0)))

    def class_term(self, node: NodeSums, k: int, total: float) -> float:
        return x_log_x(node.x_log_x, total)

    def purity(self, node: NodeSums, terms: float, weight: float) -> float:
        return terms - x_log_x(node.x_log_x, weight)
