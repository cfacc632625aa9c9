"""Trying our own trees without a fit for each candidate and fold. The scores are the same."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from time import monotonic, perf_counter
from typing import Any

from sapwood.base.arrays import Indices
from sapwood.estimators.grow_once import CandidateTree, GrowOnce
from sapwood.evaluation.held_out import Plan, leave_one_out
from sapwood.evaluation.parallel import Workers
from sapwood.search.identity import describe
from sapwood.search.refitting import FoldResult, as_trial, by_refitting, failure
from sapwood.search.space import Candidate, configured
from sapwood.search.study import Study
from sapwood.search.trial import Trial

# Candidates that differ only in these are read off one grown tree, so they make one task.
_CUTS = {
    *("max_depth", "max_leaf_nodes", "min_samples_split", "min_impurity_decrease", "ccp_alpha"),
    "shrinkage_rows",
}
# A round's candidates wait in memory for their last fold, pooled ones with all their rows.
_MOST_AT_ONCE, _MOST_POOLED_ROWS = 5_000, 5_000_000
_ROWS_A_FOLD_WEIGHS = 40
_SPARE_ROUNDS = 20

Params = dict[str, Any]


def by_growing_once(
    study: Study, workers: Workers, deadline: float, candidates: Iterable[Candidate]
) -> Iterator[list[Trial]]:
    """Yield trials a family at a time. Candidates that no shortcut covers are refitted."""
    most = _MOST_AT_ONCE
    if study.scoring.pooled:
        rows = len(study.problem.target) + _ROWS_A_FOLD_WEIGHS * len(study.folds)
        most = min(most, 1 + _MOST_POOLED_ROWS // rows)
    waiting, size = iter(candidates), most if deadline == math.inf else 1
    while batch := list(islice(waiting, size)):
        start = monotonic()
        yield from _round(study, workers, batch)
        # Rounds grow only while the time left would cover one far slower than the last.
        if deadline - monotonic() > _SPARE_ROUNDS * (monotonic() - start):
            size = min(most, 4 * size)
        else:
            size = 1


def _round(study: Study, workers: Workers, batch: list[Candidate]) -> Iterator[list[Trial]]:
    if study.folds.kind == "loo":
        asked, batch = batch, []
        with closing(workers.map(_all_rows_out, [each.params for each in asked])) as stream:
            for candidate, result in zip(asked, stream, strict=True):
                if result is None:
                    batch.append(candidate)
                else:
                    yield [as_trial(study, candidate, [result])]
    families: dict[str, list[Candidate]] = defaultdict(list)
    others = []
    for each in batch:
        if GrowOnce.covers(study.model.estimator, each.params):
            growth = {name: value for name, value in each.params.items() if name not in _CUTS}
            families[describe(growth)].append(each)
        else:
            others.append(each)
    yield from _read_families(study, workers, list(families.values()))
    if others:
        yield from by_refitting(study, workers, others)


def _read_families(
    study: Study, workers: Workers, families: list[list[Candidate]]
) -> Iterator[list[Trial]]:
    n_folds = len(study.folds)
    settings = [[each.params for each in family] for family in families]
    tasks = ((params, fold) for params in settings for fold in range(n_folds))
    waiting = iter(families)
    with closing(workers.map(_read_fold, tasks)) as stream:
        while by_fold := list(islice(stream, n_folds)):
            by_candidate = zip(next(waiting), zip(*by_fold, strict=True), strict=True)
            yield [as_trial(study, candidate, results) for candidate, results in by_candidate]


def _read_fold(study: Study, task: tuple[list[Params], int]) -> list[FoldResult]:
    candidates, fold = task
    train, test = study.folds.pairs[fold]
    score = _scorer(study, fold, test)
    start, scoring_time = perf_counter(), 0.0
    found = {}
    try:
        for reading in study.grow_once().read(candidates, train, test):
            read = perf_counter()
            found[reading.candidate] = score(reading), reading.n_leaves
            scoring_time += perf_counter() - read
    except Exception as error:
        return [failure(error)] * len(candidates)
    times = (perf_counter() - start - scoring_time) / len(found), scoring_time / len(found)
    return [FoldResult(*found[place], *times) for place in range(len(candidates))]


def _scorer(study: Study, fold: int, test: Indices) -> Callable[[CandidateTree], Any]:
    """Scores the readings of one grown tree, each distinct one once."""
    truth, metric = study.problem.target.take(test), study.scoring.metric
    decided: dict[int, Any] = {}
    pieces: dict[tuple[int, bytes], Any] = {}

    def score(reading: CandidateTree) -> Any:
        value = reading.value
        if id(value) not in decided:  # `value` is kept so that its id stays its own.
            decided[id(value)] = value, value.argmax(axis=1) if truth.classes else value[:, 0]
        key = id(value), reading.splits.tobytes()
        if key not in pieces:
            nodes = reading.nodes
            proba = value.take(nodes, axis=0) if metric.needs == "probabilities" else None
            held_out = replace(
                truth, predicted=decided[id(value)][1].take(nodes), proba=proba, _ranks={}
            )
            pieces[key] = study.scoring.reduce(fold, held_out)
        return pieces[key]

    return score


def _all_rows_out(study: Study, params: Params) -> FoldResult | None:
    start = perf_counter()
    try:
        model = replace(study.model, estimator=configured(study.model.estimator, params))
        plan = Plan(
            problem=study.problem,
            folds=study.folds,
            models=[model],
            metrics=[],
            required=[],
            n_trained=0,
        )
        found = leave_one_out(plan, model)
    except Exception as error:
        return failure(error)
    return None if found is None else FoldResult(found.predictions, fit_time=perf_counter() - start)
