"""Every metric of a search, on a fold's test rows and training rows, and then over all folds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import InputError, Message
from sapwood.data.indexing import take_rows
from sapwood.evaluation.held_out import FittedModel
from sapwood.evaluation.metric_choice import can_score
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.nesting import take_arguments
from sapwood.search.blocks import BlockScorer, CandidateScores, FoldSummary
from sapwood.search.metadata import MetricInputs
from sapwood.search.scoring import LONE, deciding_name

# scikit-learn ranks rows for these by a model's margins, even if it has probabilities too.
BY_MARGINS = ("roc_auc", "average_precision")


def has_margins_too(model: Any) -> bool:
    return hasattr(model, "predict_proba") and hasattr(model, "decision_function")


class Column(NamedTuple):
    """One candidate's entries under a name of `cv_results_`, such as "test_recall"."""

    mean: float
    folds: Floats
    error: str | None = None  # Why some folds, which are then NaN, could not be scored.


class FoldScores(NamedTuple):
    """One candidate on one fold, by each metric's name. Text says why a metric failed."""

    test: dict[str, FoldSummary | str]
    train: dict[str, float | str]


class Part(NamedTuple):
    """A fold's test rows or its training rows, and what one candidate makes of them."""

    rows: Indices
    predict: Callable[[Metric], Predictions]
    fitted: FittedModel | None = None  # Shortcuts have none, and serve no metric that needs one.

    @classmethod
    def of_model(cls, fitted: FittedModel, rows: Indices) -> Self:
        predict_once = cache(lambda: fitted.predict(rows))

        def predict(metric: Metric) -> Predictions:
            if not can_score(metric, found := predict_once()):
                return fitted.predict(rows, [metric])  # It refuses, and says why.
            if (
                metric.name in BY_MARGINS
                and found.n_classes == 2
                and has_margins_too(fitted.estimator)
            ):
                # The order is the same, except that probabilities tie where they round to 1.
                margins = np.ravel(fitted.estimator.decision_function(fitted.take(rows)[0]))
                scores = np.column_stack([-margins, margins])
                return replace(found, proba=scores, is_probability=False, _ranks={})
            return found

        return cls(rows, predict, fitted)


@dataclass(frozen=True, slots=True, eq=False)
class Measures:
    """A search's metrics by name. Only the deciding one is scored by block, which costs more."""

    scorers: dict[str, BlockScorer]
    inputs: dict[str, MetricInputs]
    refit: str | bool  # A function is False here: it names no metric, and may not pickle.
    with_train: bool
    raises: bool

    @property
    def metrics(self) -> list[Metric]:
        return [scorer.metric for scorer in self.scorers.values()]

    def scorer(self, name: str) -> BlockScorer:
        """A lone function may return a dict of scores. They all share its scorer."""
        return self.scorers.get(name) or self.scorers[LONE]

    def failure(self, error: Exception) -> str:
        if self.raises:
            raise error
        text = error.args[0] if isinstance(error, InputError) else str(error)
        return Message(f"{type(error).__name__}: ", text)

    def of_fold(self, fold: int, test: Part, train: Part | None = None) -> FoldScores:
        def summarise(scorer: BlockScorer, found: Predictions | float) -> FoldSummary:
            return scorer.summarise(fold, found)

        return FoldScores(
            self._each_metric(test, summarise),
            {} if train is None else self._each_metric(train, _signed_score),
        )

    def _each_metric(self, part: Part, reduce: Callable[[BlockScorer, Any], Any]) -> dict[str, Any]:
        results = {}
        for name, scorer in self.scorers.items():
            try:
                found = _observe(self.inputs[name], part)
                named = (
                    found
                    if isinstance(found, Mapping) and list(self.scorers) == [LONE]
                    else {name: found}
                )
                results.update({str(key): reduce(scorer, each) for key, each in named.items()})
            except Exception as error:
                results[name] = self.failure(error)
        return results

    def combine(
        self, folds: Sequence[FoldScores | str]
    ) -> tuple[CandidateScores | str, dict[str, Column]]:
        """The deciding metric's scores or its failure, and every column. Text is a failed fit."""
        scored = [fold.test for fold in folds if not isinstance(fold, str)]
        names = list(dict.fromkeys(name for each in scored for name in each))
        has_failed = all(isinstance(each.get(LONE, ""), str) for each in scored)
        if list(self.scorers) == [LONE] and len(names) > 1 and has_failed:
            names = [name for name in names if name != LONE]  # There it gave no dict.
        results, columns = {}, {}
        for name in names:
            tests, trains = zip(*(_entries(fold, name) for fold in folds), strict=True)
            results[name], columns[f"test_{name}"] = self._test_column(self.scorer(name), tests)
            if self.with_train:
                values = np.array([math.nan if isinstance(v, str) else v for v in trains])
                columns[f"train_{name}"] = Column(float(values.mean()), values, _error(trains))
        if not names:
            return _error(folds) or "", {}
        return results[deciding_name(names, self.refit)], columns

    def _test_column(
        self, scorer: BlockScorer, summaries: Sequence[Any]
    ) -> tuple[CandidateScores | str, Column]:
        if (error := _error(summaries)) is None:
            try:
                scores = scorer.combine(summaries)
                return scores, Column(scores.score, scores.folds)
            except Exception as pooling_error:
                error = self.failure(pooling_error)
                summaries = [error] * len(summaries)
        folds = [math.nan if isinstance(s, str) else scorer.fold_score(s) for s in summaries]
        # Leave-one-out may come as one summary for all its folds.
        return error, Column(math.nan, np.resize(folds, scorer.n_folds), error)


def _observe(inputs: MetricInputs, part: Part) -> Any:
    """What a scorer returns, or else the predictions with this metric's own weights."""
    metric = inputs.source.metric
    if metric.scorer is not None:
        assert part.fitted is not None
        arguments = take_arguments(inputs.arguments, part.rows, len(part.fitted.truth))
        return metric.scorer(part.fitted.estimator, *part.fitted.take(part.rows), **arguments)
    predictions = part.predict(metric)
    if inputs.weights is None and predictions.weight is None:
        return predictions
    return replace(predictions, weight=take_rows(inputs.weights, part.rows))


def _signed_score(scorer: BlockScorer, found: Predictions | float) -> float:
    metric = scorer.metric
    return metric.sign * float(metric(found) if isinstance(found, Predictions) else found)


def _entries(fold: FoldScores | str, name: str) -> tuple[Any, ...]:
    if isinstance(fold, str):
        return fold, fold
    missing = _error(list(fold.test.values())) or f"The scorer gave no {name!r}."
    return tuple(each.get(name, missing) for each in fold)


def _error(entries: Sequence[Any]) -> str | None:
    return next((entry for entry in entries if isinstance(entry, str)), None)
