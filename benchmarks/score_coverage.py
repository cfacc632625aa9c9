"""How often the 95% intervals of `score` hold the truth, with few positives or few groups.

It is the second half of `python -m benchmarks.coverage`. Each law draws predictions that no model
was fitted to, and the true scores are those of two million rows of it.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from statistics import NormalDist

import numpy as np
from scipy.special import expit, logit

import sapwood
from sapwood.metrics.inputs import read_classes, read_values
from sapwood.metrics.registry import get_metric

OF_CLASSES = (
    *("roc_auc", "average_precision", "ks", "accuracy", "balanced_accuracy", "recall"),
    *("precision", "specificity", "f1", "mcc", "log_loss", "brier"),
)
OF_NUMBERS = ("r2", "rmse", "mae")
POPULATION = 2_000_000

# From a generator and how many times the usual size to draw, the arguments of `score`.
Law = Callable[[np.random.Generator, int], dict]


def predictions(y, signal, shift, rate):
    """A flag halfway between the classes, and the risk that would be right for equal spreads."""
    risk = expit(logit(rate) + shift * (signal - shift / 2))
    return {"y_true": y, "y_pred": (signal > shift / 2).astype(int), "proba": risk}


def few_positives(positives, rows, auc, rng, times, spread=1.0, steps=None, fixed=True):
    """Normal scores. The positives' have their own `spread`, and `steps` rounds them to ties."""
    shift, rate = NormalDist().inv_cdf(auc) * math.hypot(1, spread), positives / rows
    n = rows * times
    y = (np.arange(n) < positives * times if fixed else rng.random(n) < rate).astype(int)
    signal = rng.normal(size=n) * np.where(y, spread, 1) + shift * y
    return predictions(y, np.round(signal / steps) * steps if steps else signal, shift, rate)


def group_codes(groups, rows, rng, times, uneven):
    sizes = rows * (
        rng.lognormal(-0.18, 0.6, groups * times) if uneven else np.ones(groups * times)
    )
    return np.repeat(np.arange(groups * times), np.ceil(sizes).astype(int))


def few_groups(groups, rows, rng, times, effect=0.5, rate=0.3, uneven=False):
    """Each group has its own rate of positives, its own offset and its own separation."""
    group = group_codes(groups, rows, rng, times, uneven)
    odds, offset, separation = rng.normal(size=(3, groups * times))[:, group] * effect
    y = (rng.random(len(group)) < expit(logit(rate) + odds)).astype(int)
    signal = rng.normal(size=len(y)) + offset + (1.5 + separation) * y
    return predictions(y, signal, 1.5, rate) | {"groups": group}


def numbers(groups, rows, rng, times):
    """Each group has its own mean and its own bias. Groups of one row are independent rows."""
    group = group_codes(groups, rows, rng, times, uneven=False)
    mean, bias = rng.normal(size=(2, groups * times))[:, group] * 0.5
    predicted = mean + 1.5 * rng.normal(size=len(group))
    given = {"y_true": predicted + bias + rng.normal(size=len(group)), "y_pred": predicted}
    return given | ({"groups": group} if rows > 1 else {})


MAIN: dict[str, Law] = {
    "10 positives of 200, AUC 0.9": partial(few_positives, 10, 200, 0.9),
    "20 positives of 200, AUC 0.9": partial(few_positives, 20, 200, 0.9),
    "5 groups of 40": partial(few_groups, 5, 40),
    "10 groups of 20": partial(few_groups, 10, 20),
    "numbers, 5 groups of 40": partial(numbers, 5, 40),
    "numbers, 10 groups of 20": partial(numbers, 10, 20),
}
OTHERS: dict[str, Law] = {
    "5 positives of 50, AUC 0.8": partial(few_positives, 5, 50, 0.8),
    "10 positives of 20, AUC 0.7": partial(few_positives, 10, 20, 0.7),
    "about 15 positives of 300, AUC 0.97": partial(few_positives, 15, 300, 0.97, fixed=False),
    "15 positives of 150, twice the spread": partial(few_positives, 15, 150, 0.85, spread=2),
    "15 positives of 150, tied scores": partial(few_positives, 15, 150, 0.75, steps=1.0),
    "about 150 positives of 500, AUC 0.8": partial(few_positives, 150, 500, 0.8, fixed=False),
    "3 groups of 50": partial(few_groups, 3, 50),
    "7 uneven groups, far apart": partial(few_groups, 7, 30, effect=1.0, uneven=True),
    "8 groups that do not differ": partial(few_groups, 8, 25, effect=0.0),
    "30 groups of 8, 10% positive": partial(few_groups, 30, 8, rate=0.1),
    "numbers, 20 rows": partial(numbers, 20, 1),
}


def true_scores(law: Law) -> dict[str, float]:
    rng = np.random.default_rng(2**32)
    given = law(rng, POPULATION // len(law(rng, 1)["y_true"]))
    given.pop("groups", None)
    data = read_classes(**given) if "proba" in given else read_values(**given)
    return {name: get_metric(name)(data) for name in (OF_CLASSES if data.classes else OF_NUMBERS)}


def coverage(law: Law, n_draws: int, seed: int = 0) -> Iterator[tuple[str, float, float, float]]:
    """Each metric's name, true score, coverage and median width, where it is defined."""
    truths, rng, ends = true_scores(law), np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore", category=sapwood.SapwoodWarning):
        for draw in range(n_draws):
            scores = sapwood.score(**law(rng, 1), metrics=list(truths), random_state=draw).scores
            ends.append([(each.low, each.high) for each in scores.values()])
    for (name, truth), (low, high) in zip(
        truths.items(), np.transpose(ends, (1, 2, 0)), strict=True
    ):
        covered = ((low <= truth) & (truth <= high))[~np.isnan(low)]
        yield name, truth, float(covered.mean()), float(np.nanmedian(high - low))


def cells(laws: dict[str, Law], n_draws: int) -> Iterator[tuple[str, ...]]:
    for title, law in laws.items():
        for name, truth, covers, width in coverage(law, n_draws):
            yield title, name, f"{truth:.3f}", f"{covers:.1%}", f"{width:.3f}"
