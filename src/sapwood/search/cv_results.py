"""A search's trials as scikit-learn's table of results."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.search.selection import rounding_error
from sapwood.search.study import Trial


def cv_results(trials: Sequence[Trial], n_folds: int) -> dict[str, Any]:
    """`GridSearchCV.cv_results_`, with each failure's `error` besides."""
    table: dict[str, Any] = {}
    for phase in ("fit", "score"):
        times = [getattr(trial, f"{phase}_times") for trial in trials]
        # Leave-one-out without refitting is timed as a whole.
        by_fold = np.array(
            [each if len(each) > 1 else [each[0] / n_folds] * n_folds for each in times]
        )
        table[f"mean_{phase}_time"], table[f"std_{phase}_time"] = by_fold.mean(1), by_fold.std(1)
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
    table["error"] = [trial.error and str(trial.error) for trial in trials]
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
    filled = np.where(np.isfinite(scores), scores, np.finfo(np.float64).min / 2)
    better = len(defined) - np.searchsorted(defined, filled + rounding_error(filled), side="right")
    return (better + 1).astype(np.int32)
