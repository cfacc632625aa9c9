"""How often the 95% intervals of `evaluate`, and then of `score`, hold the true score.

Each draw makes a table from a known law, evaluates a self-tuning tree on it, then fits that tree
to all rows and works out its true score from the law. The naive interval is the usual one: the
mean of five folds, plus or minus 1.96 standard errors. score_coverage.py has the cells of `score`.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.special import bdtr, expit

import sapwood
from benchmarks import score_coverage
from benchmarks.common import print_table
from sapwood import metrics
from sapwood.evaluation.cross_validation import cross_validate

N_COLUMNS = 5
POPULATION = 50_000
SIZES = (100, 300, 3000)
TREE_SIZES = ("best", "small")  # The default in Python, and that of `sapwood fit`.
METRICS = {"classes": ("accuracy", "roc_auc"), "numbers": ("r2",)}

# Each law gives the log-odds of a positive, or the mean of a number whose noise has variance 1.
LAWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "noise": lambda X: np.zeros(len(X)),
    "tree": lambda X: np.where(
        X[:, 0] > 0, np.where(X[:, 1] > 0.3, 2.2, 0.5), np.where(X[:, 2] > -0.3, -1.8, 0.0)
    ),
    "smooth": lambda X: (
        1.2 * X[:, 0] - 0.8 * X[:, 1] + 0.5 * X[:, 0] * X[:, 2] + np.sin(2 * X[:, 3])
    ),
    "rare": lambda X: -3.94 + 1.3 * X[:, 0] + 0.9 * X[:, 1],  # 5% positive.
}


def population(problem: str) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(2**32).normal(size=(POPULATION, N_COLUMNS))
    return X, LAWS[problem](X)


def true_scores(model, task: str, problem: str) -> list[float]:
    """Expected scores: the target's noise is integrated out, not sampled."""
    X, signal = population(problem)
    if task == "numbers":
        return [1 - (np.mean((model.predict(X) - signal) ** 2) + 1) / (signal.var() + 1)]
    _, example, leaf = np.unique(model.apply(X), return_index=True, return_inverse=True)
    chance = expit(signal)
    weight = np.concatenate([np.bincount(leaf, 1 - chance), np.bincount(leaf, chance)])
    y, rows = np.repeat([0, 1], len(example)), np.tile(X[example], (2, 1))
    return [
        metrics.accuracy(y, model.predict(rows), sample_weight=weight),
        metrics.roc_auc(y, model.predict_proba(rows), sample_weight=weight),
    ]


def draw_table(task: str, problem: str, n_rows: int, draw: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([list(LAWS).index(problem), n_rows, draw])
    while True:
        X = rng.normal(size=(n_rows, N_COLUMNS))
        signal = LAWS[problem](X)
        if task == "numbers":
            return X, signal + rng.normal(size=n_rows)
        y = (rng.random(n_rows) < expit(signal)).astype(int)
        if y.sum() >= 2:  # With fewer, there is nothing to cross-validate.
            return X, y


def one_draw(
    task: str, problem: str, n_rows: int, draw: int, cv: int | None, size: str
) -> np.ndarray:
    """For each metric: the truth, our value, ends and baseline, and the naive value and reach."""
    X, y = draw_table(task, problem, n_rows, draw)
    model = (sapwood.TreeClassifierCV if task == "classes" else sapwood.TreeRegressorCV)(size=size)
    options = {"cv": cv, "metrics": METRICS[task], "random_state": draw, "check_table": False}
    scores = cross_validate([model], X, y, **options)[0].result.scores.values()
    with warnings.catch_warnings(action="ignore", category=sapwood.SapwoodWarning):
        truths = true_scores(model.fit(X, y), task, problem)
    rows = []
    for truth, score in zip(truths, scores, strict=True):
        five = [value for value in score.folds[:5] if not math.isnan(value)]
        naive = np.mean(five), 1.96 * np.std(five, ddof=1) / math.sqrt(len(five))
        rows.append([truth, score.value, score.low, score.high, score.baseline, *naive])
    return np.array(rows)


def run_cell(
    size: str, task: str, problem: str, n_rows: int, options: argparse.Namespace
) -> np.ndarray:
    """(draws, metrics, figures). Draws already in `--save` are not made again."""
    path = options.save and options.save / f"{size}-{task}-{problem}-{n_rows}-cv{options.cv}.npy"
    done = list(np.load(path)) if path and path.exists() else []
    done += Parallel(options.jobs)(
        delayed(one_draw)(task, problem, n_rows, draw, options.cv, size)
        for draw in range(len(done), options.draws)
    )
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, done)
    return np.array(done[: options.draws])


def figures(draws: np.ndarray) -> dict[str, float]:
    truth, value, low, high, baseline, naive, naive_reach = draws.T
    covered = (low <= truth) & (truth <= high)
    return {
        "truth": truth.mean(),
        "covers": covered.mean(),
        "width": (high - low).mean(),
        "naive covers": (np.abs(naive - truth) <= naive_reach + 1e-12).mean(),
        "naive width": 2 * naive_reach.mean(),
        "excess": (value - truth).mean(),
        "excess error": (value - truth).std(ddof=1) / math.sqrt(len(draws)),
        "lead": (value - baseline).mean(),
        "p below 90%": bdtr(covered.sum(), len(draws), 0.9),
    }


def cells(size: str, options: argparse.Namespace, found: list[dict[str, float]]):
    for task in options.tasks:
        for problem in options.problems:
            for n_rows in () if (task, problem) == ("numbers", "rare") else options.rows:
                draws = run_cell(size, task, problem, n_rows, options)
                for place, metric in enumerate(METRICS[task]):
                    found.append(cell := figures(draws[:, place]))
                    yield (
                        *(problem, f"{n_rows:,}", metric, f"{cell['truth']:z.3f}"),
                        *(f"{cell['covers']:.1%}", f"{cell['width']:.3f}"),
                        *(f"{cell['naive covers']:.1%}", f"{cell['naive width']:.3f}"),
                        f"{cell['excess']:+z.3f} ± {cell['excess error']:.3f}",
                        f"{cell['lead']:+z.3f}",
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tasks", nargs="+", choices=list(METRICS), default=list(METRICS))
    parser.add_argument("--problems", nargs="+", choices=list(LAWS), default=list(LAWS))
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES)
    parser.add_argument("--cv", type=int, help="this many folds, once, in place of the default")
    parser.add_argument("--save", type=Path, help="a folder that keeps each cell, to resume from")
    parser.add_argument("--sizes", nargs="*", choices=TREE_SIZES, default=TREE_SIZES)
    parser.add_argument("--score-draws", type=int, default=2000, help="0 leaves `score` out")
    parser.add_argument("--other-laws", action="store_true", help="for `score`, as a check")
    options = parser.parse_args()
    for size in options.sizes:
        print(f"\nevaluate, size={size!r}\n")
        report_trees(size, options)
    if options.score_draws:
        print("\nscore\n")
        laws = score_coverage.OTHERS if options.other_laws else score_coverage.MAIN
        header = ("predictions", "metric", "true score", "covers", "median width")
        print_table(header, score_coverage.cells(laws, options.score_draws))


def report_trees(size: str, options: argparse.Namespace) -> None:
    found: list[dict[str, float]] = []
    start = time.perf_counter()
    header = ("problem", "rows", "metric", "true score", "covers", "width")
    others = ("naive covers", "naive width", "estimate − truth", "estimate − baseline")
    print_table((*header, *others), cells(size, options, found))
    mean = {name: np.mean([cell[name] for cell in found]) for name in found[0]}
    too_low = sum(cell["p below 90%"] < 0.05 for cell in found)
    too_high = sum(cell["excess"] - 2 * cell["excess error"] > 0.01 for cell in found)
    print(
        f"\nMean coverage {mean['covers']:.1%} (naive {mean['naive covers']:.1%}); "
        f"lowest {min(cell['covers'] for cell in found):.1%}; "
        f"{too_low} cell(s) significantly below 90%.\n"
        f"Mean width {mean['width'] / mean['naive width']:.2f} times the naive.\n"
        f"Largest excess {max(cell['excess'] for cell in found):+.3f}; "
        f"{too_high} cell(s) over 0.01 beyond simulation error.\n"
        f"{options.draws} draws a cell, {time.perf_counter() - start:.0f} s."
    )


if __name__ == "__main__":
    from benchmarks import coverage  # Worker processes cannot find the functions of `__main__`.

    coverage.main()
