"""From a search's finished trials to its winner, its table of results and its warnings."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.notices import Notice
from sapwood.results.evaluation import Score
from sapwood.results.search import Choice
from sapwood.search.cv_results import column_names, cv_results
from sapwood.search.diagnoses import (
    edge_notices,
    margin_notices,
    pooling_notices,
    require_a_winner,
    trial_notices,
)
from sapwood.search.preparing import Prepared
from sapwood.search.scoring import deciding_name
from sapwood.search.selection import corrected_score, picked_trial, select_winner
from sapwood.search.space import Space
from sapwood.search.study import Trial


class Outcome(NamedTuple):
    results: dict[str, Any]
    winner: Trial
    estimate: Score
    choice: Choice
    notices: tuple[Notice, ...]


def conclude(
    search: Any, trials: list[Trial], prepared: Prepared, space: Space, rng: np.random.Generator
) -> Outcome:
    study, true_folds, measures = prepared.study, prepared.true_folds, prepared.study.measures
    tested = (name for name in column_names(trials) if name.startswith("test_"))
    names = [name.removeprefix("test_") for name in tested]
    name = deciding_name(names or measures.scorers, measures.refit)
    scorer = measures.scorer(name)
    require_a_winner(trials, scorer.metric)
    error_score = math.nan if measures.raises else search.error_score
    results = cv_results(trials, len(study.folds), error_score)
    picked = picked_trial(search.refit, results, trials) if callable(search.refit) else None
    selection = select_winner(trials, search.rule, search.estimator, scorer.shares, rng, picked)
    estimate = corrected_score(selection, scorer, true_folds)
    if name not in measures.scorers:  # It is a key of the dict that a function returned.
        estimate = replace(estimate, metric=name)
    choice = Choice(
        name=name,
        signs={each: measures.scorer(each).metric.sign for each in names},
        rule="function" if picked else search.rule,
        top=trials.index(selection.best),
        failed=tuple(row for row, trial in enumerate(trials) if trial.error),
        margin=selection.margin,
        leaves=(selection.winner.leaves, selection.best.leaves),
    )
    is_own_loo = isinstance(search.cv, str)  # scikit-learn has no such name to differ from.
    notices = (
        *prepared.notices,
        *trial_notices(trials, measures, name),
        *([] if is_own_loo else pooling_notices(trials, measures, true_folds)),
        *margin_notices(study, trials),
        *edge_notices(selection.best, trials, space, scorer.shares),
        *study.folds.notices,
    )
    return Outcome(results, selection.winner, estimate, choice, notices)
