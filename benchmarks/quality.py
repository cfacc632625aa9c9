"""Held-out scores of the self-tuning trees, on five folds of each table.

python -m benchmarks.quality [defaults] [small] [plot] [peers] [speed] [--development]

defaults  beside scikit-learn's tree after a grid search, table by table and on average
small     at 8 and 16 leaves, beside the same tuning without look-ahead
plot      score against leaves beside scikit-learn, written to docs/images/leaves.svg
peers     on the tables in ../shared/data, beside the stored results of rpart and scikit-learn
speed     time against scikit-learn's grid search

The first three use the unseen tables (see tables.py), or the others with --development.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.common import DATA, as_codes, load, print_table
from benchmarks.tables import Table, development_tables, shared_tables, unseen_tables
from sapwood import SapwoodWarning, TreeClassifierCV, TreeRegressorCV

MEASURES = ("accuracy", "auc", "log_loss", "r2", "leaves")
GRID = {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 5, 20]}
Scores = dict[str, float]
Tables = Callable[[], dict[str, Table]]


def ours(classify: bool, cap: int | None = None) -> Any:
    return (TreeClassifierCV if classify else TreeRegressorCV)(max_leaf_nodes=cap)


def ours_greedy(classify: bool, cap: int | None = None) -> Any:
    """Naming the criterion turns the look-ahead off."""
    return ours(classify, cap).set_params(criterion="gini" if classify else "squared_error")


def theirs(classify: bool, cap: int | None = None) -> Any:
    kind = DecisionTreeClassifier if classify else DecisionTreeRegressor
    return kind(max_leaf_nodes=cap, random_state=0)


def theirs_tuned(classify: bool, cap: int | None = None) -> Any:
    return GridSearchCV(theirs(classify, cap), GRID)


def one_hot(frame: pl.DataFrame) -> np.ndarray:
    text = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
    return (frame.to_dummies(text) if text else frame).to_numpy().astype(np.float64)


def fold_scores(model: Any, X: Any, y: np.ndarray) -> Scores:
    scores = {"leaves": getattr(model, "best_estimator_", model).get_n_leaves()}
    if not hasattr(model, "classes_"):
        return scores | {"r2": r2_score(y, model.predict(X))}
    proba, truth = model.predict_proba(X), y[:, None] == model.classes_
    scores["accuracy"] = np.mean(model.predict(X) == y)
    scores["log_loss"] = -np.log((proba * truth).sum(axis=1).clip(1e-6, 1 - 1e-6)).mean()
    if len(model.classes_) == 2:
        scores["auc"] = roc_auc_score(truth[:, 1], proba[:, 1])
    return scores


@cache
def scored(tables: Tables, make: Callable[..., Any], cap: int | None) -> dict[str, Scores]:
    """Each table's mean scores. Row i is in fold i % 5."""
    results = {}
    for name, (frame, y, classify) in tables().items():
        X = one_hot(frame) if make in (theirs, theirs_tuned) else frame
        folds = []
        for fold in range(5):
            held_out = np.arange(len(y)) % 5 == fold
            train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
            model = make(classify, cap).fit(X[train], y[train])
            folds.append(fold_scores(model, X[test], y[test]))
        results[name] = {key: float(np.mean([fold[key] for fold in folds])) for key in folds[0]}
    return results


def by_table(results: dict[str, Scores], key: str) -> np.ndarray:
    """The 12 positives of `unbalanced` give no AUC."""
    used = (scores for name, scores in results.items() if (name, key) != ("unbalanced", "auc"))
    return np.array([scores[key] for scores in used if scores.get(key) is not None])


def summary(results: dict[str, Scores]) -> Scores:
    """Plain means, and a geometric one for leaves."""
    means = {key: by_table(results, key).mean() for key in MEASURES}
    return means | {"leaves": geometric_mean(by_table(results, "leaves"))}


def cells(scores: Scores) -> list[str]:
    return [f"{scores[k]:.{1 if k == 'leaves' else 4}f}" if k in scores else "" for k in MEASURES]


def gains(new: dict[str, Scores], old: dict[str, Scores]) -> list[str]:
    """Mean differences, with 95% intervals over the tables."""
    words = []
    for key in MEASURES[:-1]:
        gaps = by_table(new, key) - by_table(old, key)
        margin = student.ppf(0.975, len(gaps) - 1) * gaps.std(ddof=1) / np.sqrt(len(gaps))
        words.append(f"{gaps.mean():+.4f} ± {margin:.4f}")
    return [*words, ""]


def defaults(tables: Tables) -> None:
    results = {
        "Sapwood": scored(tables, ours, None),
        "Sapwood, at most 32 leaves": scored(tables, ours, 32),
        "scikit-learn, tuned": scored(tables, theirs_tuned, None),
    }
    for label, result in results.items():
        print_table([label, *MEASURES], ([name, *cells(s)] for name, s in result.items()))
    rows = [[label, *cells(summary(result))] for label, result in results.items()]
    rows.append(["gain", *gains(results["Sapwood"], results["scikit-learn, tuned"])])
    print_table(["", *MEASURES], rows)

    def leaves(result: dict[str, Scores], key: str) -> str:
        return f"{geometric_mean(s['leaves'] for s in result.values() if key in s):.1f}"

    sizes = ([label, leaves(r, "accuracy"), leaves(r, "r2")] for label, r in results.items())
    print_table(["leaves", "classification", "regression"], sizes)


def small(tables: Tables) -> None:
    rows = []
    for cap in (8, 16):
        greedy, default = scored(tables, ours_greedy, cap), scored(tables, ours, cap)
        rows.append([f"{cap} leaves, greedy only", *cells(summary(greedy))])
        rows.append([f"{cap} leaves, default", *cells(summary(default))])
        rows.append(["gain", *gains(default, greedy)])
    print_table(["", *MEASURES], rows)


def peers(_: Tables) -> None:
    stored = json.loads((DATA / "peers.json").read_text())["tables"]
    results = {"Sapwood": scored(shared_tables, ours, None)}
    for peer in ("sklearn_tuned", "rpart_min", "rpart_1se"):
        results[peer] = {name: stored[name][peer] for name in shared_tables()}
    print_table(["", *MEASURES], ([label, *cells(summary(r))] for label, r in results.items()))


def plot(tables: Tables) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    caps = (4, 8, 16, 32)
    learners = {
        ("Sapwood", "#0072B2"): [scored(tables, ours, cap) for cap in caps],
        ("scikit-learn", "#D55E00"): [scored(tables, theirs, cap) for cap in caps],
    }
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    titles = {"accuracy": "Accuracy", "log_loss": "Log loss (lower is better)", "r2": "R²"}
    axes = dict(zip(titles, figure.subplots(1, 3), strict=True))
    for (label, colour), results in learners.items():
        means = list(map(summary, results))
        rows = ([cap, *cells(mean)] for cap, mean in zip(caps, means, strict=True))
        print_table([label, *MEASURES], rows)
        for key, ax in axes.items():
            ax.plot(caps, [mean[key] for mean in means], "o-", color=colour, label=label)
    for key, ax in axes.items():
        ax.set(title=titles[key], xlabel="max_leaf_nodes", xscale="log")
        ax.set_xticks(caps, list(map(str, caps)))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    axes["accuracy"].legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sapwood"}):
        path = Path(__file__).parents[1] / "docs" / "images" / "leaves.svg"
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def speed(_: Tables) -> None:
    def cpu_seconds(model: Any, X: Any, y: np.ndarray) -> float:
        start = time.process_time()
        model.fit(X, y)
        return time.process_time() - start

    rows = []
    for name, classify in (("adult", True), ("diamonds", False)):
        X, y = load(name)
        ours(classify, 8).fit(X[:500], y[:500])  # Compiles.
        took = min(cpu_seconds(ours(classify), X, y) for _ in range(2))
        forms = one_hot(X), as_codes(X)
        ratios = [f"{cpu_seconds(theirs_tuned(classify), form, y) / took:.1f}×" for form in forms]
        rows.append([name, f"{took:.2f} s", *ratios])
    print_table(["", "Sapwood", "against one-hot columns", "against integer codes"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (defaults, small, plot, peers, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=[*parts, []], metavar="PART")
    parser.add_argument("--development", action="store_true", help="use the development tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore", SapwoodWarning)
    for name in options.parts or ["defaults"]:
        parts[name](development_tables if options.development else unseen_tables)


if __name__ == "__main__":
    main()
