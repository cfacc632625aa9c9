"""Several models on the same folds, with paired tests that can say "tie"."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.base.notices import InputError, Notice, nearest_names
from sapwood.data.schema import Floats
from sapwood.evaluation.cross_validation import Measured, cross_validate
from sapwood.metrics.uncertainty import LEVEL, bootstrap, t_p_value, t_quantile
from sapwood.results.evaluation import Evaluation, Viewable

if TYPE_CHECKING:
    import polars as pl

_RESAMPLES = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One model's score less another's. The interval and p-value allow for all pairs compared."""

    metric: str
    value: float
    low: float
    high: float
    p_value: float

    @property
    def tie(self) -> bool:
        """Whether these rows fail to tell the two apart."""
        return not self.p_value < 1 - LEVEL


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Viewable):
    """`results` run from the best to the worst by `metric`. Undefined scores come last."""

    metric: str
    results: dict[str, Evaluation]
    _differences: dict[tuple[str, str, str], Difference] = field(repr=False)

    @property
    def best(self) -> str | None:
        """The model with the best score, however slight its lead."""
        name, result = next(iter(self.results.items()))
        return None if math.isnan(result.scores[self.metric].value) else name

    @property
    def tied(self) -> tuple[str, ...]:
        """The other models that cannot be told from the best."""
        names = list(self.results)
        return tuple(name for name in names[1:] if self.difference(names[0], name).tie)

    @property
    def winner(self) -> str | None:
        """The model that beats every other beyond chance, or None for a tie."""
        return None if self.tied else self.best

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """What holds for every model is said once, and the rest under the model's name."""
        times = Counter(notice for result in self.results.values() for notice in result.warnings)
        shared = [notice for notice, count in times.items() if count == len(self.results)]
        own = [
            Notice(notice.code, f"{name}: {notice.message}")
            for name, result in self.results.items()
            for notice in result.warnings
            if notice not in shared
        ]
        return (*shared, *own)

    def __getitem__(self, name: str) -> Evaluation:
        if name not in self.results:
            hint = nearest_names(str(name), list(self.results))
            raise InputError(f"No model is called {name!r}. {hint}")
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def difference(self, first: str, second: str, metric: str | None = None) -> Difference:
        """The first model's score less the second's, by the corrected paired t test."""
        key, _ = (self[name].scores[metric or self.metric].metric for name in (first, second))
        if first == second:
            raise InputError(f"Both names are {first!r}. Name two different models.")
        return self._differences[first, second, key]

    def to_frame(self) -> "pl.DataFrame":
        """One row a model, with its difference from the first, as a polars table."""
        import polars as pl

        rows, leader = [], next(iter(self.results))
        for name, result in self.results.items():
            score = result.scores[self.metric]
            gap = None if name == leader else self.difference(name, leader)
            rows.append(
                {"model": name, "metric": self.metric}
                | {
                    key: getattr(score, key)
                    for key in ("value", "low", "high", "baseline", "train")
                }
                | {"difference": gap and gap.value, "p_value": gap and gap.p_value}
                | {"tie": gap and gap.tie}
            )
        return pl.DataFrame(rows)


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
