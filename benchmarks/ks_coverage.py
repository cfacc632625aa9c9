"""How far KS runs high, and how often its interval holds the true value.

`python -m benchmarks.ks_coverage`. Scores are normal, with the positive rows' shifted, so the true
KS is 2·Φ(shift / 2) − 1. Cutting them at round steps, one of which is the best cut, keeps it.
"""

import argparse
import warnings
from itertools import product
from statistics import NormalDist

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import sapwood


class ScoreAsGiven(ClassifierMixin, BaseEstimator):
    """A model that learns nothing, so that every fold has the same true KS."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, 0]

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


def draw(rng, n_rows, rate, shift, tied):
    y = (np.arange(n_rows) < n_rows * rate).astype(int)
    scores = rng.normal(size=n_rows) + shift * (y - 0.5)
    return y, np.floor(scores * 2) if tied else scores


def on_a_test_set(y, scores):
    return sapwood.score(y, proba=scores, metrics="ks").scores["ks"]


def in_five_folds(y, scores):
    return sapwood.evaluate(ScoreAsGiven(), scores[:, None], y, cv=5, metrics="ks").scores["ks"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sapwood.SapwoodWarning)
    rng = np.random.default_rng(options.seed)
    print("| scored | rows | positive | true KS | estimate − truth | covers | width |")
    print("|---|---|---|---|---|---|---|")
    sizes = ((200, 0.1), (1000, 0.3))
    for measure, (n_rows, rate), shift in product((on_a_test_set, in_five_folds), sizes, (0, 1, 3)):
        truth = 2 * NormalDist().cdf(shift / 2) - 1
        found = [measure(*draw(rng, n_rows, rate, shift, i % 2)) for i in range(options.draws)]
        value, low, high = np.array([(each.value, each.low, each.high) for each in found]).T
        print(
            f"| {measure.__name__.replace('_', ' ')} | {n_rows:,} | {rate:.0%} | {truth:.2f} "
            f"| {value.mean() - truth:+.3f} | {np.mean((low <= truth) & (truth <= high)):.0%} "
            f"| {np.mean(high - low):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
