"""Whether a goal still holds on rows that the tree has not seen, at the command line's 32 leaves.

python -m benchmarks.goals [--splits 10]

Every unseen table of two classes (see tables.py) gets the same two goals.
"""

import argparse
import warnings
from typing import Any

import numpy as np

from benchmarks.common import print_table
from benchmarks.tables import unseen_tables
from sapwood import SapwoodWarning, TreeClassifierCV, split

GOALS = {"min_recall": 0.9, "min_precision": 0.7}


def one_split(X: Any, y: np.ndarray, goal: dict[str, float], seed: int) -> list[float]:
    """Held-out shares caught, flagged and positive; leaves; whether it flags all unwarned."""
    train, test = split(np.arange(len(y)), sizes=(0.8, 0.2), stratify=y, random_state=seed)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", SapwoodWarning)
        model = TreeClassifierCV(max_leaf_nodes=32, random_state=seed, **goal)
        model.fit(X[train], y[train])
    flagged, positive = model.predict(X[test]) == model.positive_, y[test] == model.positive_
    warned = any("flags-everybody" in str(warning.message) for warning in raised)
    shares = (flagged & positive).mean(), flagged.mean(), positive.mean()
    return [*shares, model.get_n_leaves(), flagged.all() and not warned]


def goal_row(name: str, kind: str, level: float, n_splits: int) -> list[object]:
    X, y, _ = unseen_tables()[name]
    runs = np.array([one_split(X, y, {kind: level}, seed) for seed in range(n_splits)])
    caught, flagged, positive, leaves, silent = runs.T
    rates = (caught / positive).mean(), caught.sum() / (flagged.sum() or np.nan), flagged.mean()
    counts = np.count_nonzero(flagged == 0), np.count_nonzero(flagged == 1), int(silent.sum())
    return [name, f"{kind}={level}", *(f"{r:.3f}" for r in rates), f"{leaves.mean():.0f}", *counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    n_splits = parser.parse_args().splits
    header = ["table", "goal", "recall", "precision", "share flagged", "leaves"]
    header += ["runs flagging nobody", "everybody", "everybody, unwarned"]
    names = [name for name, (_, y, _) in unseen_tables().items() if len(set(y)) == 2]
    rows = (goal_row(name, *goal, n_splits) for goal in GOALS.items() for name in names)
    print_table(header, rows)


if __name__ == "__main__":
    main()
