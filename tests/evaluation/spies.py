"""Models that record how a search treats them."""

import time

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

FITS = []


class Bowl(RegressorMixin, BaseEstimator):
    """Predicts the first column, with an error that vanishes at a = 3, b = 5."""

    stop_after = None

    def __init__(self, a=3, b=5, pause=0.0):
        self.a, self.b, self.pause = a, b, pause

    def fit(self, X, y):
        if len(FITS) == self.stop_after:
            raise KeyboardInterrupt
        FITS.append((self.a, self.b))
        if self.a < 0:
            raise ValueError("a must not be negative")
        time.sleep(self.pause)
        self.offset_ = np.hypot(self.a - 3, self.b - 5)
        return self

    def predict(self, X):
        return X[:, 0] + self.offset_


class RowSpy(TransformerMixin, BaseEstimator):
    """Notes the first column of the rows that each fit learns from, and those it then meets."""

    def fit(self, X, y=None):
        self.seen_ = X[:, 0].astype(int)
        return self

    def fit_transform(self, X, y=None):
        self.fit(X)
        return X

    def transform(self, X):
        FITS.append((self.seen_, X[:, 0].astype(int)))
        return X


def line(n_rows=40):
    x = np.arange(n_rows) * 7.0 % n_rows
    return x[:, None], x
