"""What a search's candidates have in common, and the plain way to try one: a fit for each fold."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.estimators.grow_once import GrowOnce
from sapwood.evaluation.held_out import FittedModel, fit_model
from sapwood.evaluation.parallel import Workers
from sapwood.evaluation.problem import Problem, needs_codes, prepared_copy
from sapwood.resampling.folds import Folds
from sapwood.resampling.nesting import last_step
from sapwood.search.measuring import Column, FoldScores, Measures, Part
from sapwood.search.scoring import score as score  # Older pickled searches look for it here.
from sapwood.search.space import Candidate, Params, clone_with


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """A candidate that has been tried. Scores are signed so that greater is better.

    `columns` has every metric. The other fields are about the one that decides.
    """

    candidate: Candidate
    fit_times: Floats
    score_times: Floats
    columns: dict[str, Column]  # Empty if every fit failed.
    # A `Message`, unless it was resumed. A trial that failed has none of the fields below.
    error: str | None = None
    leaves: float = math.nan  # The mean over the folds, if the model is a tree.
    score: float = math.nan
    pooled: bool = False  # `score` is of all held-out rows together, not the mean of `folds`.
    folds: Floats = field(default_factory=lambda: np.empty(0))
    # What each block of rows would score alone. Weighted by size, they average to `score`.
    blocks: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def has_score(self) -> bool:
        return math.isfinite(self.score)

    @property
    def any_error(self) -> str | None:
        """A metric that does not decide may fail too, and the candidate can then still win."""
        errors = (self.error, *(column.error for column in self.columns.values()))
        return next(filter(None, errors), None)


class FoldResult(NamedTuple):
    """One candidate on one fold, as a worker sends it back."""

    scores: FoldScores | str  # Or why the fit failed.
    leaves: float = math.nan
    fit_time: float = 0.0
    score_time: float = 0.0


class _WorkerCache:
    """The table sorted for growing. It pickles as empty: sorting again is cheaper than sending."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.grow_once: GrowOnce | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _WorkerCache, ()


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """The estimator, rows, folds and metrics of a search. It is sent to each worker once."""

    estimator: Any
    problem: Problem
    folds: Folds
    measures: Measures
    fit_params: dict[str, Any]
    seed: int | None  # For the steps that a candidate swaps in.
    cache: _WorkerCache = field(default_factory=_WorkerCache)

    def fit(self, params: Params, train: Indices | None) -> FittedModel:
        estimator, problem = clone_with(self.estimator, params), self.problem
        if _holds_a_model(list(params.values())):
            estimator = prepared_copy(estimator, problem.truth, self.seed)
            if needs_codes(estimator, problem.truth):
                problem = replace(problem, needs_codes=True)
        return fit_model(estimator, problem, train, self.fit_params)

    def trial(self, candidate: Candidate, results: Sequence[FoldResult]) -> Trial:
        by_fold, leaves, fit_times, score_times = zip(*results, strict=True)
        scores, columns = self.measures.combine(by_fold)
        tried = Trial(candidate, np.array(fit_times), np.array(score_times), columns)
        if isinstance(scores, str):
            return replace(tried, error=scores)
        # Leave-one-out may grow no trees to count, and ties must not depend on whether it did.
        size = math.nan if self.folds.kind == "loo" else sum(leaves) / len(leaves)
        return replace(tried, leaves=size, **scores._asdict())


def try_families(
    study: Study,
    workers: Workers,
    score_fold: Callable[[Study, tuple[list[Params], int]], list[FoldResult]],
    families: Iterable[list[Candidate]],
) -> Iterator[list[Trial]]:
    """Yield each family's trials as they end. Families are taken only as workers come free.

    A family is the candidates that one call of `score_fold` scores together on one fold.
    """
    n_folds = len(study.folds)
    started: deque[list[Candidate]] = deque()

    def tasks() -> Iterator[tuple[list[Params], int]]:
        for family in families:
            started.append(family)
            params = [candidate.params for candidate in family]
            yield from ((params, fold) for fold in range(n_folds))

    with closing(workers.map(score_fold, tasks())) as stream:
        while by_fold := list(islice(stream, n_folds)):
            by_candidate = zip(started.popleft(), zip(*by_fold, strict=True), strict=True)
            yield [study.trial(candidate, results) for candidate, results in by_candidate]


def fit_and_score(study: Study, task: tuple[list[Params], int]) -> list[FoldResult]:
    """The plain way to score a fold, for a family of one."""
    [params], fold = task
    train, test = study.folds.pairs[fold]
    start = perf_counter()
    try:
        fitted = study.fit(params, train)
    except Exception as error:
        return [FoldResult(study.measures.failure(error), fit_time=perf_counter() - start)]
    fit_end = perf_counter()
    trained = Part.of_model(fitted, train) if study.measures.with_train else None
    scores = study.measures.of_fold(fold, Part.of_model(fitted, test), trained)
    _, final = last_step(fitted.estimator)
    leaves = float(final.get_n_leaves()) if hasattr(final, "get_n_leaves") else math.nan
    return [FoldResult(scores, leaves, fit_end - start, perf_counter() - fit_end)]


def _holds_a_model(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_a_model, value))
    return hasattr(value, "get_params")
