"""Whether a goal holds on rows that the tree has not seen, and what that costs in rows flagged.

python -m benchmarks.goals [flchain] [recall] [precision] [confidence] [tables]
    [--sizes best small] [--fits 90] [--splits 5] [--development] [--no-recall-margin]

In simulation each row's true risk is known, so a fit's true recall and precision are sums over many
fresh rows. Try a constant only with `--development`, which draws other problems.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.common import DATA, print_table
from benchmarks.tables import unseen_tables
from sapwood import SapwoodWarning, TreeClassifierCV, split

ROWS = (300, 1_000, 3_000)
RECALLS = (0.8, 0.9, 0.95)
# A precision goal is what the true risks would reach, at one of these recalls.
PRECISION_AT_RECALLS = (0.3, 0.5, 0.7)
PREVALENCES = (0.1, 0.2, 0.35, 0.5)
SIGNALS = (1.0, 1.5, 2.5)  # The standard deviation of the log-odds.
SHAPES = (
    lambda x: x[0] + 0.6 * x[1] + 0.3 * x[2],
    lambda x: x[0] + x[1] + x[2] + x[3] + x[4],
    lambda x: (x[0] > 0) + 1.5 * (x[1] > 0.5) * (x[2] > -1) + 0.5 * (x[3] > -0.5),
    lambda x: x[0] + 0.7 * x[0] * x[1] + 0.5 * x[2] ** 2,
    lambda x: np.maximum(x[0], x[1]),
)
FRESH_ROWS = 30_000
CONFIDENCE, POSITIVES_NEEDED = 0.95, 34


def fitted(X: Any, y: np.ndarray, size: str, **options: Any) -> TreeClassifierCV:
    """With the command line's limit of 32 leaves, unless `options` has another."""
    model = TreeClassifierCV(**{"max_leaf_nodes": 32} | options)
    return (model if size == "best" else model.set_params(size=size)).fit(X, y)


def problems(n_rows: int, n_fits: int, development: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """Training rows of eight normal columns, their classes, and fresh rows with their risks."""
    for number in range(n_fits):
        rng = np.random.default_rng([development, n_rows, number])
        X = rng.normal(size=(n_rows + FRESH_ROWS, 8))
        score = SHAPES[number % len(SHAPES)](X.T)
        risk = _with_mean(rng.choice(SIGNALS) * score / score.std(), rng.choice(PREVALENCES))
        yield X[:n_rows], rng.random(n_rows) < risk[:n_rows], X[n_rows:], risk[n_rows:]


def _with_mean(log_odds: np.ndarray, prevalence: float) -> np.ndarray:
    shift = brentq(lambda by: expit(log_odds + by).mean() - prevalence, -30, 30, xtol=1e-3)
    return expit(log_odds + shift)


def rates(model: TreeClassifierCV, X: Any, risk: np.ndarray) -> list[float]:
    """Recall, precision, the share flagged and leaves. Known classes serve as `risk` too."""
    flagged = model.predict(X) == model.positive_
    precision = risk[flagged].mean() if flagged.any() else np.nan
    return [risk[flagged].sum() / risk.sum(), precision, flagged.mean(), model.get_n_leaves()]


def mean_and_error(values: np.ndarray) -> str:
    values = values[~np.isnan(values)]
    return f"{values.mean():+.3f} ± {values.std(ddof=1) / len(values) ** 0.5:.3f}"


def recall_row(size: str, n_rows: int, arguments: Any) -> list[object]:
    runs = []
    for at, (X, y, *fresh) in enumerate(problems(n_rows, arguments.fits, arguments.development)):
        goal = RECALLS[at % len(RECALLS)]
        runs.append([goal, *rates(fitted(X, y, size, min_recall=goal), *fresh)])
    goal, recall, _, flagged, leaves = np.array(runs).T
    shares = (f"{each.mean():.1%}" for each in (recall < goal, flagged, flagged == 1))
    return [size, f"{n_rows:,}", mean_and_error(recall - goal), *shares, f"{leaves.mean():.1f}"]


def precision_row(size: str, n_rows: int, arguments: Any) -> list[object]:
    runs = []
    for at, (X, y, *fresh) in enumerate(problems(n_rows, arguments.fits, arguments.development)):
        caught = np.sort(fresh[1])[::-1].cumsum()
        last = caught.searchsorted(caught[-1] * PRECISION_AT_RECALLS[at % 3])
        goal = round(caught[last] / (last + 1), 2)
        runs.append([goal, *rates(fitted(X, y, size, min_precision=goal), *fresh)])
    goal, recall, precision, flagged, _ = np.array(runs).T
    shares = (f"{each.mean():.1%}" for each in (recall, flagged, flagged == 0))
    return [size, f"{n_rows:,}", mean_and_error(precision - goal), *shares]


def confidence_row(size: str, n_rows: int, arguments: Any) -> list[object]:
    runs = [
        rates(fitted(X, y, size, min_recall=0.9, recall_confidence=CONFIDENCE), *fresh)
        + rates(fitted(X, y, size, min_recall=0.9), *fresh)
        for X, y, *fresh in problems(n_rows, arguments.fits, arguments.development)
        if y.sum() >= POSITIVES_NEEDED
    ]
    recall, _, flagged, _, usual_recall, _, usual_flagged, _ = np.array(runs).T
    columns = recall >= 0.9, recall, flagged, flagged == 1, usual_recall >= 0.9, usual_flagged
    return [size, f"{n_rows:,}", len(runs), *(f"{each.mean():.1%}" for each in columns)]


def on_splits(X: Any, y: np.ndarray, n_splits: int, size: str, **options: Any) -> np.ndarray:
    """The `rates` on a fifth of the rows, a column for each split."""
    runs = []
    for seed in range(n_splits):
        train, test = split(np.arange(len(y)), sizes=(0.8, 0.2), stratify=y, random_state=seed)
        model = fitted(X[train], y[train], size, random_state=seed, **options)
        runs.append(rates(model, X[test], y[test] == model.positive_))
    return np.array(runs).T


def flchain_row(size: str, max_leaves: int) -> list[object]:
    table = pl.read_csv(DATA.parent / "cases" / "flchain.csv", infer_schema_length=None)
    X, y = table.drop("died"), table["died"].to_numpy()
    recall, _, flagged, leaves = on_splits(
        X, y, 20, size, min_recall=0.9, max_leaf_nodes=max_leaves
    )
    shares = f"{recall.mean():.3f}", f"{flagged.mean():.1%}", f"{flagged.max():.1%}"
    return [size, max_leaves, *shares, np.count_nonzero(flagged == 1), f"{leaves.mean():.1f}"]


def table_row(name: str, size: str, n_splits: int) -> list[object]:
    X, y, _ = unseen_tables()[name]
    recall, _, flagged, _ = on_splits(X, y, n_splits, size, min_recall=0.9)
    its_recall, precision, share, _ = on_splits(X, y, n_splits, size, min_precision=0.7)
    pooled = f"{np.nansum(precision * share) / share.sum():.3f}" if share.any() else "undefined"
    means = f"{recall.mean():.3f}", f"{flagged.mean():.3f}", pooled, f"{its_recall.mean():.3f}"
    return [name, size, *means, np.count_nonzero(share == 0)]


SIMULATIONS = {
    "recall": (recall_row, "recall less its goal, fits below it, flagged, flag everybody, leaves"),
    "precision": (precision_row, "precision less its goal, recall, flagged, flag nobody"),
    "confidence": (
        confidence_row,
        "fits, hold, recall, flagged, flag everybody, hold without it, flagged without it",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["flchain", *SIMULATIONS, "tables"])
    parser.add_argument("--sizes", nargs="+", default=["best", "small"])
    parser.add_argument("--fits", type=int, default=90)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--no-recall-margin", action="store_true")
    arguments = parser.parse_args()
    if arguments.no_recall_margin:
        from sapwood.learn.tuning.recall_goal import RecallLoss

        RecallLoss._aims = lambda self, folds: np.array([self.goal.level])
    sizes = arguments.sizes
    warnings.simplefilter("ignore", SapwoodWarning)
    for part in arguments.parts:
        if part == "flchain":
            header = "size, limit, recall, flagged, at most, splits that flag everybody, leaves"
            rows = (flchain_row(size, limit) for size in sizes for limit in (32, 8))
        elif part == "tables":
            header = "table, size, recall, flagged, precision, its recall, runs that flag nobody"
            names = [name for name, (_, y, _) in unseen_tables().items() if len(set(y)) == 2]
            rows = (table_row(name, size, arguments.splits) for size in sizes for name in names)
        else:
            row, columns = SIMULATIONS[part]
            header = f"size, rows, {columns}"
            rows = (row(size, n_rows, arguments) for size in sizes for n_rows in ROWS)
        print_table(header.split(", "), rows)


if __name__ == "__main__":
    main()
