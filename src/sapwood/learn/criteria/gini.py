"""Gini's impurity, Σ p·(1 − p). It is the squared error of one 0/1 column for each class."""

from sapwood.learn.criteria.squared_error import SquaredError


class Gini(SquaredError):
    name, task = "gini", "classification"

    def row_loss(self, truth: float, prediction: float) -> float:
        return 1 - prediction
