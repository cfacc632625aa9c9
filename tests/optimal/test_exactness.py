import numpy as np
import pytest

from sapwood import OptimalTreeClassifier, OptimalTreeRegressor
from tests.optimal.exhaustive import least_loss, random_table, tree_loss
from tests.shared import table

LOSSES = ["error", "brier", "squared_error"]
# Depth: the most rows and categories that enumeration can afford.
AFFORDABLE = {1: (60, 9), 2: (50, 6), 3: (28, 4), 4: (16, 3)}


def check_against_enumeration(seed, loss, depth):
    rng = np.random.default_rng([seed, depth])
    most_rows, most_levels = AFFORDABLE[depth]
    n_rows = rng.integers(most_rows // 2, most_rows)
    X, y, weights, categories = random_table(rng, n_rows, loss, most_levels)
    leaves = int(rng.integers(2, 2**depth + 1)) if rng.random() < 0.5 else None
    min_leaf = int(rng.choice([1, 1, 2, n_rows // 5]))
    learner = OptimalTreeRegressor if loss == "squared_error" else OptimalTreeClassifier
    model = learner(
        max_depth=depth,
        max_leaf_nodes=leaves,
        min_samples_leaf=min_leaf,
        loss=loss,
        effort=None,
        categorical_features=categories,
    ).fit(X, y, weights)

    least, fewest = least_loss(X, y, weights, categories, loss, depth, leaves or 99, min_leaf)
    assert model.proved_optimal_
    assert tree_loss(model, X, y, weights, loss) == pytest.approx(least, abs=1e-9)
    assert model.get_n_leaves() == fewest
    assert model.get_depth() <= depth
    assert model.tree_.n_rows.min() >= min_leaf


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("depth", "n_seeds"), [(1, 20), (2, 40), (3, 25), (4, 3)])
def test_the_loss_and_size_are_those_of_enumeration(loss, depth, n_seeds):
    for seed in range(n_seeds):
        check_against_enumeration(seed, loss, depth)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_passes_that_skip_subsets_are_repeated_until_none_is_skipped(monkeypatch, loss, depth):
    monkeypatch.setattr("sapwood.learn.optimal.budget.FIRST_MAX_SUBSETS", 0.25)
    for seed in range(100, 110):
        check_against_enumeration(seed, loss, depth)


@pytest.mark.parametrize(
    ("name", "depth"), [("iris", 2), ("iris", 3), ("breast_cancer", 2), ("unbalanced", 2)]
)
def test_training_errors_equal_contrees_on_real_tables(name, depth):
    X, y = table(name)
    check_against_contree(X.to_numpy(), np.unique(y.to_numpy(), return_inverse=True)[1], depth)


@pytest.mark.parametrize("seed", range(8))
def test_training_errors_equal_contrees_on_random_tables(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 4)).round(seed % 3)
    signal = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=150) / 2
    check_against_contree(X, signal.argsort().argsort() * (2 + seed % 2) // 150, depth=3)


def check_against_contree(X, y, depth):
    peer = pytest.importorskip("pycontree").ConTree(max_depth=depth).fit(X, y)
    model = OptimalTreeClassifier(max_depth=depth).fit(X, y)
    assert model.proved_optimal_
    assert (model.predict(X) != y).sum() == (peer.predict(X) != y).sum()
