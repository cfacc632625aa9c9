"""Scores of predictions that are already made: by another tool, or for a sealed test set."""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.data.target import encode_classes
from sapwood.evaluation.diagnoses import diagnose_scores
from sapwood.evaluation.metric_choice import (
    asked_metrics,
    baseline_score,
    can_score,
    default_metrics,
    guessing,
    prior_of,
    skill_metric,
)
from sapwood.metrics.inputs import (
    are_measurements,
    default_positive,
    read_classes,
    read_numbers,
    read_values,
)
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions, reason_of
from sapwood.metrics.sampling import row_intervals
from sapwood.resampling.keys import generator, group_codes
from sapwood.results.evaluation import Evaluation, HeldOut, Score, Scores
from sapwood.tree.fitted import MEAN, Tree
from sapwood.tree.route import route


def score(
    y_true: Any,
    y_pred: Any = None,
    proba: Any = None,
    positive: Any = None,
    *,
    metrics: Any = None,
    labels: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Evaluation:
    """Score predictions made elsewhere, with 95% intervals, baselines and warnings.

    `proba` is the positive class's column, or one column a class (in sorted order, or that of
    `labels`). Without `y_pred`, the likeliest class is the prediction. With `groups`, the
    intervals allow for rows of one group being alike.
    """
    if y_pred is None and proba is None:
        raise InputError("There is nothing to score. Pass y_pred, proba or both.")
    about_classes = proba is not None or positive is not None or labels is not None
    if not about_classes and _is_regression(y_true, y_pred, metrics):
        data = read_values(y_true, y_pred, sample_weight)
    else:
        data = read_classes(
            y_true, y_pred, proba, positive=positive, labels=labels, sample_weight=sample_weight
        )
        if y_pred is None and data.is_probability:
            one_column = not isinstance(proba, HeldOut) and np.size(proba) == len(data)
            data = _with_likeliest(data, one_column)
    return _result(data, prior_of(data), "given predictions", metrics, groups, random_state)


def score_tree(
    tree: Tree,
    values: Floats,
    y: Any,
    *,
    positive: Any = None,
    metrics: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> Evaluation:
    """Score a tree on a test set that `encode_as` gave. The baseline knows only training rows."""
    leaves, seen = route(tree, values), tree.observed[0]
    if tree.classes is None:
        data, prior = read_values(y, tree.value[leaves, 0]), seen[MEAN : MEAN + 1]
    else:
        novel = [label for label in encode_classes(y).classes or () if label not in tree.classes]
        labels, room = (*tree.classes, *novel), (0, len(novel))
        known = read_classes(y, positive=positive, labels=labels)
        data = replace(
            known,
            predicted=tree.decided_class[leaves],
            proba=np.pad(tree.value[leaves], ((0, 0), room)),
            positive=known.positive if positive is not None else _trained_positive(tree),
        )
        prior = np.pad(seen / seen.sum(), room)
    return _result(data, prior, "a test set", metrics, groups, random_state)


def _trained_positive(tree: Tree) -> int | None:
    if tree.decision is not None:
        return tree.decision.positive
    return default_positive(tree.classes or (), tree.observed[0])


def _is_regression(y_true: Any, y_pred: Any, metrics: Any) -> bool:
    needs = set() if metrics is None else {each.needs for each in asked_metrics(metrics, None)}
    if needs - {"any"}:
        return "values" in needs
    if not are_measurements(y_true, y_pred):
        return False
    if set(np.unique(read_numbers(y_true, "y_true"))) == {0, 1}:
        raise InputError(
            "The true values are 0 and 1, but the predictions are other numbers. If they are "
            "probabilities or scores, pass them as `proba`; if not, ask for a metric such as rmse."
        )
    return True


def _with_likeliest(data: Predictions, one_column: bool) -> Predictions:
    assert data.proba is not None and data.classes is not None
    if data.positive is None or (data.n_classes > 2 and not one_column):
        return replace(data, predicted=data.proba.argmax(axis=1))
    if data.n_classes != 2:  # One column cannot tell the other classes apart.
        label, risk = data.classes[data.positive], data.proba[:, data.positive]
        truth, both = (
            (data.truth == data.positive).astype(np.intp),
            np.column_stack([1 - risk, risk]),
        )
        data = Predictions(truth, None, both, data.weight, (f"not {label}", label), 1)
    assert data.proba is not None and data.positive is not None
    flagged = data.proba[:, data.positive] >= 0.5
    return replace(data, predicted=np.where(flagged, data.positive, 1 - data.positive))


def _result(
    data: Predictions, prior: Floats, method: str, asked: Any, groups: Any, random_state: Any
) -> Evaluation:
    shown, skill = _scorable(data, asked), skill_metric(data)
    metrics = shown if skill in shown else [*shown, skill]
    intervals = row_intervals(
        metrics,
        data,
        rng=generator(random_state),
        # Large sets have narrow intervals, whose ends need fewer resamples to place.
        n_resamples=int(np.clip(4_000_000 // (len(data) * max(data.n_classes // 5, 1)), 200, 2000)),
        groups=None if groups is None else group_codes(groups, len(data)),
    )
    guesses = guessing(data, prior)
    scores = [
        Score(
            metric=metric.key,
            value=(value := metric(data)),
            low=low,
            high=high,
            baseline=baseline_score(metric, guesses),
            method=how,
            higher_is_better=metric.higher_is_better,
            reason=reason_of(value),
        )
        for metric, ((low, high), how) in zip(metrics, intervals, strict=True)
    ]
    return Evaluation(
        scores=Scores((each.metric, each) for each in scores[: len(shown)]),
        warnings=diagnose_scores(scores[metrics.index(skill)], data, len(data)),
        predictions=HeldOut(np.arange(len(data)), None, data),
        n_rows=len(data),
        method=method,
    )


def _scorable(data: Predictions, asked: Any) -> list[Metric]:
    if asked is None:
        return [metric for metric in default_metrics(data) if can_score(metric, data)]
    metrics = asked_metrics(asked, data.classes is not None)
    for metric in metrics:
        if not can_score(metric, data):
            needed = "proba, from 0 to 1" if metric.needs == "probabilities" else "y_pred"
            raise InputError(f"{metric.name} needs {needed}. Pass that, or choose another metric.")
    return metrics
