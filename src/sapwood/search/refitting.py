"""Trying candidates the plain way: one fit for each fold."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Indices
from sapwood.estimators.grow_once import GrowOnce
from sapwood.evaluation.held_out import call_scorer, fit_rows, predict_rows, require_outputs
from sapwood.evaluation.parallel import Workers
from sapwood.evaluation.problem import needs_codes, settled
from sapwood.search.space import Candidate, configured
from sapwood.search.study import Study, last_step
from sapwood.search.trial import Trial


class FoldResult(NamedTuple):
    piece: Any = None  # From `Scoring.reduce`.
    leaves: float = math.nan
    fit_time: float = 0.0
    score_time: float = 0.0
    error: str | None = None


def by_refitting(
    study: Study, workers: Workers, candidates: Iterable[Candidate]
) -> Iterator[list[Trial]]:
    """Yield each trial as it ends. Candidates are taken only as workers come free."""
    n_folds = len(study.folds)
    started: deque[Candidate] = deque()

    def tasks() -> Iterator[tuple[dict[str, Any], int]]:
        for candidate in candidates:
            started.append(candidate)
            yield from ((candidate.params, fold) for fold in range(n_folds))

    with closing(workers.map(_fit_fold, tasks())) as stream:
        while results := list(islice(stream, n_folds)):
            yield [as_trial(study, started.popleft(), results)]


def as_trial(study: Study, candidate: Candidate, results: Sequence[FoldResult]) -> Trial:
    pieces, leaves, fit_times, score_times, errors = zip(*results, strict=True)
    times: dict[str, Any] = {"fit_times": np.array(fit_times), "score_times": np.array(score_times)}
    if any(errors):
        return Trial(candidate=candidate, error=next(filter(None, errors)), **times)
    scores = study.scoring.combine(pieces)
    # Leave-one-out may grow no trees to count, and ties must not depend on whether it did.
    size = math.nan if study.folds.kind == "loo" else sum(leaves) / len(leaves)
    return Trial(candidate=candidate, leaves=size, **scores._asdict(), **times)


def failure(error: Exception) -> FoldResult:
    return FoldResult(error=f"{type(error).__name__}: {error}")


def fit_model(
    study: Study, params: dict[str, Any], rows: Indices | None
) -> tuple[Any, Indices | None]:
    """The fitted model, and the class that each of its labels stands for if it took codes."""
    model = study.model
    if rows is None and study.has_shortcuts and GrowOnce.covers(model.estimator, params):
        return study.grow_once().fit(params), None
    estimator, target = configured(model.estimator, params), study.problem.target
    if _holds_a_model(list(params.values())):
        estimator = settled(estimator, target, study.seed)
        model = replace(model, needs_codes=model.needs_codes or needs_codes(estimator, target))
    return fit_rows(estimator, model, study.problem, rows)


def _holds_a_model(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_a_model, value))
    return hasattr(value, "get_params")


def _fit_fold(study: Study, task: tuple[dict[str, Any], int]) -> FoldResult:
    params, fold = task
    train, test = study.folds.pairs[fold]
    start = perf_counter()
    try:
        fitted, places = fit_model(study, params, train)
        fit_end = perf_counter()
        piece = _score_fold(study, fitted, places, fold, test)
    except Exception as error:
        return failure(error)
    final = last_step(fitted)
    leaves = float(final.get_n_leaves()) if hasattr(final, "get_n_leaves") else math.nan
    return FoldResult(piece, leaves, fit_end - start, perf_counter() - fit_end)


def _score_fold(study: Study, fitted: Any, places: Indices | None, fold: int, test: Indices) -> Any:
    model, scoring, target = study.model, study.scoring, study.problem.target
    if scoring.metric.scorer is not None:
        value = call_scorer(scoring.metric.scorer, fitted, model, target, test, places)
        return scoring.reduce_score(value)
    held_out = predict_rows(fitted, model.X, target, test, places)
    require_outputs([scoring.metric], held_out, fitted)
    return scoring.reduce(fold, held_out)
