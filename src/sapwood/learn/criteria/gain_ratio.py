"""Quinlan's gain ratio: the information gain over the entropy of the branches' sizes."""

from sapwood.learn.criteria.contract import NodeSums
from sapwood.learn.criteria.entropy import Entropy


class GainRatio(Entropy):
    name = "gain_ratio"

    def split_score(self, node: NodeSums, gain: float, split_information: float) -> float:
        # Times the loss, so that the score has the range and the ties of a gain. The floor is
        # under one row's in any table: without it, a weightless branch magnifies rounding.
        return gain * node.loss / max(split_information, 1e-7 * node.weight)
