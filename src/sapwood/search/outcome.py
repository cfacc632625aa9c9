"""What a finished search reports: scikit-learn's table of results, and its warnings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice
from sapwood.metrics.metric import Metric
from sapwood.search.choice import rounding
from sapwood.search.trial import Trial


def results_table(trials: Sequence[Trial], n_folds: int) -> dict[str, Any]:
    """`GridSearchCV.cv_results_`, with each failure's `error` besides."""
    table: dict[str, Any] = {}
    for phase in ("fit", "score"):
        times = [getattr(trial, f"{phase}_times") for trial in trials]
        # Leave-one-out without refitting is timed as a whole.
        spread = np.array(
            [each if len(each) > 1 else [each[0] / n_folds] * n_folds for each in times]
        )
        table[f"mean_{phase}_time"], table[f"std_{phase}_time"] = spread.mean(1), spread.std(1)
    params = [trial.candidate.params for trial in trials]
    for name in dict.fromkeys(name for each in params for name in each):
        table[f"param_{name}"] = _parameter_column(name, params)
    table["params"] = params
    folds = np.array([np.full(n_folds, math.nan) if t.error else t.folds for t in trials])
    table.update({f"split{fold}_test_score": folds[:, fold] for fold in range(n_folds)})
    scores = np.array([trial.score for trial in trials])
    with np.errstate(invalid="ignore"):
        table.update(mean_test_score=scores, std_test_score=folds.std(axis=1))
    table["rank_test_score"] = _ranks(scores)
    table["error"] = [trial.error for trial in trials]
    return table


def _parameter_column(name: str, params: Sequence[dict[str, Any]]) -> Any:
    kinds = {type(each[name]) for each in params if name in each}
    is_numeric = kinds <= {int, float} or kinds == {bool}
    column = np.ma.masked_all(len(params), np.result_type(*kinds) if is_numeric else object)
    for row, each in enumerate(params):
        if name in each:
            column[row] = each[name]
    return column


def _ranks(scores: Floats) -> Any:
    """1 for the best. Ties share the better rank, and undefined scores come last."""
    defined = np.sort(scores[np.isfinite(scores)])
    own = np.where(np.isfinite(scores), scores, np.finfo(np.float64).min / 2)
    better = len(defined) - np.searchsorted(defined, own + rounding(own), side="right")
    return (better + 1).astype(np.int32)


def require_a_winner(trials: Sequence[Trial], metric: Metric) -> None:
    if any(trial.usable for trial in trials):
        return
    if all(trial.error for trial in trials):
        raise InputError(f"All {len(trials):,} candidate(s) failed. {_first_failure(trials)}")
    raise InputError(
        f"No candidate has a {metric.name}, so none can win: {metric.undefined_when}. "
        "Choose another metric, or search other values."
    )


def trial_notices(trials: Sequence[Trial], metric: Metric) -> list[Notice]:
    notices = []
    if failed := sum(bool(trial.error) for trial in trials):
        message = (
            f"{failed:,} of {len(trials):,} candidates failed, and cv_results_['error'] says why. "
            f"{_first_failure(trials)}"
        )
        notices.append(Notice("candidate-failed", message))
    if undefined := sum(not trial.usable and not trial.error for trial in trials):
        message = (
            f"{undefined:,} of {len(trials):,} candidates have no {metric.name} and could not "
            f"win: {metric.undefined_when}. Another metric may rank them all."
        )
        notices.append(Notice("score-undefined", message))
    return notices


def stopped_notice(n_tried: int, n_planned: int) -> Notice:
    return Notice(
        "search-stopped",
        f"Time ran out after {n_tried:,} of {n_planned:,} candidates, so the end of the grid is "
        'untried. Raise time_limit, or use method="random", which spreads over the whole grid.',
    )


def _first_failure(trials: Sequence[Trial]) -> str:
    first = next(trial for trial in trials if trial.error)
    return f"The first, {first.candidate.params}, raised {first.error}"
