"""What `size="small"` keeps, and how easily its trees read.

python -m benchmarks.small [gain] [steadiness] [--development]

gain        beside `size="best"` at 32 leaves, on five folds of each table
steadiness  the leaves of ten trees, each on 800 random rows of german_credit

A tree's gain is its drop in Brier score or squared error from guessing, as a share of the mean drop
of gradient boosting and a random forest. Tables on which those drop by under 5% are left out, since
a share of so little is mostly noise.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.dummy import DummyClassifier, DummyRegressor

from benchmarks.common import load, print_table
from benchmarks.quality import one_hot, ours
from benchmarks.tables import Table, development_tables, further_tables, unseen_tables
from sapwood import SapwoodWarning
from sapwood.tree.conditions import walk
from sapwood.tree.fitted import Tree

SIZES = ("best", "small")
MIN_DROP = 0.05


def references(classify: bool) -> list[Any]:
    """Guessing, boosting and a forest."""
    kind = "Classifier" if classify else "Regressor"
    boosting = getattr(ensemble, f"HistGradientBoosting{kind}")
    forest = getattr(ensemble, f"RandomForest{kind}")
    return [
        DummyClassifier() if classify else DummyRegressor(),
        boosting(learning_rate=0.05, max_leaf_nodes=8, random_state=0),
        forest(min_samples_leaf=5, max_features=0.4, random_state=0),
    ]


def cross_validated(model: Any, X: Any, y: np.ndarray) -> tuple[float, list[Any]]:
    """The summed loss, and each fold's tree if the model has one. Row i is in fold i % 5."""
    loss, trees = 0.0, []
    for fold in range(5):
        held_out = np.arange(len(y)) % 5 == fold
        train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        trees.append(getattr(model.fit(X[train], y[train]), "tree_", None))
        if hasattr(model, "classes_"):
            errors = model.predict_proba(X[test]) - (y[test, None] == model.classes_)
        else:
            errors = model.predict(X[test]) - y[test]
        loss += (errors**2).sum()
    return loss, trees


def cut_digits(tree: Tree) -> Iterator[int]:
    """The significant digits of each cut-off on a number."""
    for node in np.flatnonzero(~tree.is_leaf):
        if tree.schema.columns[tree.feature[node]].kind == "number":
            for cut in tree.rule(node)[0][:-1]:
                yield len(f"{abs(cut):.14e}".partition("e")[0].replace(".", "").rstrip("0"))


def mean_conditions(tree: Tree) -> float:
    return float(np.mean([len(path) for node, _, path in walk(tree) if tree.is_leaf[node]]))


def gain(tables: dict[str, Table]) -> None:
    gains: dict[str, dict[str, float]] = {size: {} for size in SIZES}
    trees: dict[str, dict[str, list[Tree]]] = {size: {} for size in SIZES}
    seconds = dict.fromkeys(SIZES, 0.0)
    for name, (X, y, classify) in tables.items():
        guess, *peers = (cross_validated(each, one_hot(X), y)[0] for each in references(classify))
        if (drop := guess - np.mean(peers)) < MIN_DROP * guess:
            continue
        for size in SIZES:
            start = time.process_time()
            loss, trees[size][name] = cross_validated(
                ours(classify, 32).set_params(size=size), X, y
            )
            gains[size][name] = (guess - loss) / drop
            seconds[size] += time.process_time() - start

    def leaves(size: str, name: str) -> float:
        return float(np.mean([tree.n_leaves for tree in trees[size][name]]))

    def of_table(name: str) -> list[str]:
        return [name, *(f"{gains[s][name]:.1%} with {leaves(s, name):.1f} leaves" for s in SIZES)]

    def of_size(size: str) -> list[str]:
        every = [tree for of_folds in trees[size].values() for tree in of_folds]
        digits = np.array([each for tree in every for each in cut_digits(tree)])
        return [
            size,
            f"{np.mean([*gains[size].values()]):.1%}",
            f"{geometric_mean(leaves(size, name) for name in trees[size]):.2f}",
            str(max(tree.n_leaves for tree in every)),
            f"{np.mean([*map(mean_conditions, every)]):.2f}",
            f"{np.mean(digits <= 2):.0%}",
            str(min(tree.n_rows.min() for tree in every)),
            f"{seconds[size] / seconds[SIZES[0]]:.2f}",
        ]

    print_table([f"{len(gains['best'])} tables", *SIZES], map(of_table, gains["best"]))
    headings = ["gain", "leaves", "most", "conditions", "round cuts", "smallest leaf", "time"]
    print_table(["size", *headings], map(of_size, SIZES))


def steadiness(_: dict[str, Table]) -> None:
    X, y = load("german_credit")
    draws = [np.random.default_rng(seed).permutation(len(y))[:800] for seed in range(10)]
    for size in SIZES:
        model = ours(classify=True, cap=32).set_params(size=size)
        print(size, sorted(model.fit(X[rows], y[rows]).get_n_leaves() for rows in draws))


def main() -> None:
    parts = {part.__name__: part for part in (gain, steadiness)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=[*parts, []], metavar="PART")
    parser.add_argument("--development", action="store_true", help="use the development tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore", SapwoodWarning)
    for name in options.parts or parts:
        parts[name](
            development_tables() if options.development else unseen_tables() | further_tables()
        )


if __name__ == "__main__":
    main()
