"""What stands in for a model in a fold whose training rows all have one class."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from sapwood.base.arrays import Floats
from sapwood.data.indexing import count_rows


class OneClassModel(ClassifierMixin, BaseEstimator):
    """Predicts the only class that it was shown, as a tree would. Many models refuse to.

    It gives the same kind of scores as `replaced`, so that its fold can join the others.
    """

    def __init__(self, replaced: Any, classes: Any) -> None:
        self.replaced, self.classes = replaced, classes

    @property
    def classes_(self) -> Any:
        return self.classes

    def predict(self, X: Any) -> Any:
        return np.repeat(self.classes, count_rows(X))

    @available_if(lambda self: hasattr(self.replaced, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        return np.ones((count_rows(X), 1))

    @available_if(lambda self: hasattr(self.replaced, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        return np.zeros((count_rows(X), 1))
