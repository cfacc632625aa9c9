"""Several models on the same folds, with paired tests that can say "tie"."""

import math
from collections.abc import Iterable, Mapping
from itertools import permutations
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.evaluation.cross_validation import Measured, cross_validate
from sapwood.metrics.uncertainty import LEVEL, bootstrap, t_p_value, t_quantile
from sapwood.results.comparison import Comparison, Difference
from sapwood.results.evaluation import Evaluation

_RESAMPLES = 200


def compare(
    estimators: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    cv: Any = None,
    metrics: Any = None,
    positive: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Evaluate named models on identical folds, and rank them by the first metric.

    The options are those of `evaluate`.
    """
    return compare_models(
        estimators,
        X,
        y,
        cv=cv,
        metrics=metrics,
        positive=positive,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
    )


def compare_models(estimators: Any, X: Any, y: Any, **options: Any) -> Comparison:
    """`compare` with every option of `cross_validate`, such as `progress`."""
    named = _named(estimators)
    measured = dict(zip(named, cross_validate(list(named.values()), X, y, **options), strict=True))
    metric = _ranking_metric([each.result for each in measured.values()], options.get("metrics"))

    def place(name: str) -> float:
        score = measured[name].result.scores[metric]
        loss = -score.value if score.higher_is_better else score.value
        return math.inf if math.isnan(loss) else loss

    n_pairs = math.comb(len(named), 2)
    return Comparison(
        metric=metric,
        results={name: measured[name].result for name in sorted(named, key=place)},
        _differences={
            (first, second, key): _difference(measured[first], measured[second], key, n_pairs)
            for first, second in permutations(named, 2)
            for key in measured[first].estimates.keys() & measured[second].estimates.keys()
        },
    )


def _named(estimators: Any) -> dict[str, Any]:
    if isinstance(estimators, Mapping):
        pairs = [(str(name), estimator) for name, estimator in estimators.items()]
    elif isinstance(estimators, list | tuple):
        pairs = [e if isinstance(e, tuple) else (type(e).__name__, e) for e in estimators]
    else:
        pairs = []
    if len(pairs) < 2 or len(dict(pairs)) < len(pairs):
        raise InputError(
            "compare needs two or more models, each with a name of its own, "
            "as in {'tree': a, 'forest': b}. For one model use `evaluate`."
        )
    return dict(pairs)


def _ranking_metric(results: list[Evaluation], asked: Any) -> str:
    leading = next(iter(results[0].scores))
    if asked is not None or leading != "recall":
        return leading
    # Recall leads on imbalanced classes, but a model that flags everybody would win by it.
    ranked = all(
        "average_precision" in result.scores and result.scores["average_precision"].reason is None
        for result in results
    )
    return "average_precision" if ranked else "balanced_accuracy"


def _difference(first: Measured, second: Measured, key: str, n_pairs: int) -> Difference:
    values = first.result.scores[key].value, second.result.scores[key].value
    gap = values[0] - values[1]
    if math.isnan(gap):
        return Difference(metric=key, value=gap, low=math.nan, high=math.nan, p_value=math.nan)
    error, freedom = _paired_error(first, second, key)
    # Even if all folds agree, one row could have gone the other way.
    error = max(error, (max(map(abs, values)) or 1.0) / len(first.result.predictions))
    # Bonferroni's correction, which widens the interval and raises the p-value in step.
    reach = t_quantile(freedom, 1 - (1 - LEVEL) / n_pairs) * error
    p_value = min(n_pairs * t_p_value(gap / error, freedom), 1.0)
    return Difference(metric=key, value=gap, low=gap - reach, high=gap + reach, p_value=p_value)


def _paired_error(first: Measured, second: Measured, key: str) -> tuple[float, int]:
    """The standard error of the difference, and its degrees of freedom."""
    ours, theirs = first.estimates[key], second.estimates[key]
    if ours.has_spread and theirs.has_spread:
        n_blocks = min(len(ours.parts), len(theirs.parts))
        gaps = _in_blocks(ours.parts, n_blocks) - _in_blocks(theirs.parts, n_blocks)
        return first.run.error(gaps), n_blocks - 1
    if ours.metric.scorer is not None:
        return math.nan, 1
    # A single split has no spread of folds: resample its rows, alike for both models.
    tested = first.result.predictions
    groups = None if first.groups is None else first.groups[tested.row]
    drawn = [
        bootstrap([ours.metric], each.encoded, _RESAMPLES, np.random.default_rng(0), groups)
        for each in (tested, second.result.predictions)
    ]
    n_units = len(tested if groups is None else np.unique(groups))
    return float(np.nanstd(drawn[0] - drawn[1])), n_units - 1


def _in_blocks(parts: Floats, n_blocks: int) -> Floats:
    """A pooled score has its many folds in blocks, so its partner's must be too."""
    return np.array([parts[block::n_blocks].mean() for block in range(n_blocks)])
