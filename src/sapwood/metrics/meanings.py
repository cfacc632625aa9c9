"""Warnings for a metric that does not mean here what its user is likely to expect."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.notices import Message, Notice, Option, listed
from sapwood.metrics.counts import precision
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import for_choosing

_PROBED_ROWS = 500


def meaning_notices(
    metrics: Iterable[Metric], truth: Predictions, positive_is_named: bool
) -> tuple[Notice, ...]:
    """What can be told of the metrics that a user asked for, before anything is predicted."""
    metrics = list(metrics)
    found = [None if positive_is_named else _other_positive(metrics, truth)]
    found += [_wrong_direction(metric, truth) for metric in metrics if metric.is_foreign]
    return tuple(dict.fromkeys(notice for notice in found if notice is not None))


def left_out_notices(metric: Metric, parts: Sequence[Predictions]) -> tuple[Notice, ...]:
    """Whether a mean over classes, averaged over these `parts`, gains by leaving some out."""
    if (strict := for_choosing(metric)) is metric:
        return ()
    gain = float(np.mean(np.nan_to_num([metric(part) - strict(part) for part in parts])))
    if gain < 1e-12:
        return ()
    lack = "never predicted" if metric.rate is precision else "without true rows"
    message = (
        f"The mean {metric.key} leaves out classes {lack}{' in a fold' * (len(parts) > 1)}. "
        f"Counting them as 0, as scikit-learn does, would lower it by {gain:.3f}. "
        "The metric f1 counts them."
    )
    return (Notice("undefined-metric", message),)


def _other_positive(metrics: list[Metric], truth: Predictions) -> Notice | None:
    """Of labels such as 1 and 2, scikit-learn takes 1 as positive, and we take the rarer."""
    classes = truth.classes or ()
    if truth.positive is None or 1 not in classes or classes[truth.positive] == 1:
        return None
    names = [
        metric.key
        for metric in metrics
        if metric.average == "auto" and (metric.rate or metric.name == "average_precision")
    ]
    if not names:
        return None
    label = classes[truth.positive]
    message = Message(
        f"For {listed([*dict.fromkeys(names)])} the positive class is {label!r}, as it is no "
        "commoner than 1, which scikit-learn would take. Say which you mean, with ",
        Message(Option("positive", label), " or ", Option("positive", 1), "."),
    )
    return Notice("other-positive", message)


def _wrong_direction(metric: Metric, truth: Predictions) -> Notice | None:
    """A name can mislead, so the function is tried on right predictions and on wrong ones."""
    rows = np.random.default_rng(0).permutation(len(truth))[:_PROBED_ROWS]
    rarest = np.unique(truth.truth, return_index=True)[1] if truth.classes else rows[:0]
    sample = truth.take(np.union1d(rows, rarest))
    if sample.classes is None:
        guesses = sample.truth, np.roll(sample.truth, 1)
    else:
        guesses = sample.truth, (sample.truth + 1) % sample.n_classes
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            right, wrong = (metric(_predicting(sample, guess)) for guess in guesses)
    except Exception:  # It needs a real model, or real rows.
        return None
    if not metric.sign * (wrong - right) > 0 or math.isclose(right, wrong):
        return None
    taken, is_score = ("higher", False) if metric.higher_is_better else ("lower", True)
    remedy = f"Pass make_scorer(function, greater_is_better={is_score})"
    return Notice(
        "metric-direction",
        f"A {taken} {metric.key!r} is taken to be better, yet right predictions score {right:.3g} "
        f"and wrong ones {wrong:.3g}, so the worst model would be chosen. "
        + ("Negate what the scorer returns." if metric.scorer else f"{remedy}."),
    )


def _predicting(truth: Predictions, guess: np.ndarray) -> Predictions:
    if truth.classes is None:
        return replace(truth, predicted=guess)
    proba = 0.9 * (guess[:, None] == np.arange(truth.n_classes)) + 0.1 / truth.n_classes
    return replace(truth, predicted=guess, proba=proba, is_probability=True, _ranks={})
