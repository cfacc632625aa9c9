"""Optimal trees: the time to a proof beside pycontree, and held-out scores beside greedy trees.

python -m benchmarks.optimal speed [--limit SECONDS] [TABLE ...]
python -m benchmarks.optimal accuracy [--effort EFFORT] [--shuffles N] [TABLE ...]

Speed is measured on the tables in ../shared/data, and accuracy on the unseen ones (see tables.py).
"""

import argparse
import statistics
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.common import as_codes, load, print_table, seconds, table_index
from benchmarks.tables import unseen_tables
from sapwood import OptimalTreeClassifier, TreeClassifier

DEPTHS = (2, 3)


def numeric_form(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Categories as codes and gaps as the median, since pycontree takes neither."""
    frame, y = load(name)
    X = as_codes(frame)
    return np.where(np.isnan(X), np.nanmedian(X, axis=0), X), np.unique(y, return_inverse=True)[1]


def race(name: str, depth: int, limit: float, ratios: list[float]) -> list[object]:
    from pycontree import ConTree

    X, y = numeric_form(name)
    peer = ConTree(max_depth=depth, time_limit=limit)
    ours = OptimalTreeClassifier(max_depth=depth, effort=None, time_limit=limit)
    with warnings.catch_warnings(action="ignore"):  # pycontree warns at its time limit.
        peer_time = seconds(lambda: peer.fit(X, y), enough=0.5)
    our_time = seconds(lambda: ours.fit(X, y), enough=0.5)
    errors = [int((model.predict(X) != y).sum()) for model in (ours, peer)]
    times = [f"{our_time:.3g}" if ours.proved_optimal_ else f"> {limit:g}", f"> {limit:g}", ""]
    if peer_time < limit:
        if not ours.proved_optimal_:  # The mean must count this cell in full.
            our_time = seconds(lambda: ours.set_params(time_limit=None).fit(X, y), repeats=1)
            errors[0] = int((ours.predict(X) != y).sum())
        if errors[0] > errors[1]:
            raise SystemExit(f"{name}, depth {depth}: {errors[0]} errors against {errors[1]}.")
        ratios.append(our_time / peer_time)
        times = [f"{our_time:.3g}", f"{peer_time:.3g}", f"{ratios[-1]:.2f}"]
    return [name, depth, *times, *errors]


def speed(names: list[str], depths: list[int], limit: float) -> None:
    OptimalTreeClassifier().fit(*numeric_form("iris"))  # Load the kernels.
    ratios: list[float] = []
    header = ["table", "depth", "Sapwood s", "pycontree s", "ratio", "errors", "pycontree's"]
    print_table(header, (race(name, depth, limit, ratios) for depth in depths for name in names))
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nTime to a proof over pycontree's: {mean:.2f} (geometric mean of {len(ratios)}).")


def held_out(model: Any, name: str, shuffles: int) -> tuple[float, float]:
    """Mean accuracy, and the share of trees proved: on five fixed folds, or on shuffled ones."""
    X, y, _ = unseen_tables()[name]
    fixed = np.arange(len(y)) % 5
    dealings = [np.random.default_rng(seed).permutation(fixed) for seed in range(shuffles)]
    scores, proofs = [], []
    for test in (folds == fold for folds in dealings or [fixed] for fold in range(5)):
        scores.append(model.fit(X.filter(~test), y[~test]).score(X.filter(test), y[test]))
        proofs.append(getattr(model, "proved_optimal_", False))
    return 100 * statistics.fmean(scores), statistics.fmean(proofs)


def accuracy(names: list[str], depths: list[int], loss: str, effort: float, shuffles: int) -> None:
    def rows(depth: int) -> Iterator[list[object]]:
        gains = []
        for name in names:
            greedy = held_out(TreeClassifier(max_depth=depth), name, shuffles)[0]
            model = OptimalTreeClassifier(max_depth=depth, loss=loss, effort=effort)
            optimal, proofs = held_out(model, name, shuffles)
            gains.append(optimal - greedy)
            yield [name, f"{greedy:.1f}", f"{optimal:.1f}", f"{gains[-1]:+.1f}", f"{proofs:.0%}"]
        mean, median = statistics.fmean(gains), statistics.median(gains)
        yield ["mean (median)", "", "", f"{mean:+.2f} ({median:+.2f})", ""]

    for depth in depths:
        with warnings.catch_warnings(action="ignore"):  # Held-out rows bring new categories.
            print_table([f"depth {depth}", "greedy", "optimal", "gain", "proved"], rows(depth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "accuracy"], default="speed")
    parser.add_argument("tables", nargs="*", help="default: every classification table")
    parser.add_argument("--depth", type=int, action="append", help="default: 2 and 3")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each fit in a race")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--loss", choices=["error", "brier"], default="error")
    parser.add_argument("--shuffles", type=int, default=0, help="in place of the fixed folds")
    given = parser.parse_intermixed_args()
    depths = given.depth or DEPTHS
    if given.part == "speed":
        names = [name for name, entry in table_index().items() if entry["task"] != "regression"]
        speed(given.tables or names, depths, given.limit)
    else:
        names = [name for name, (*_, classify) in unseen_tables().items() if classify]
        accuracy(given.tables or names, depths, given.loss, given.effort, given.shuffles)


if __name__ == "__main__":
    main()
