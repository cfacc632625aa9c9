"""A search's trials as scikit-learn's table of results."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.search.measuring import Column
from sapwood.search.selection import rounding_error
from sapwood.search.study import Trial


def cv_results(trials: Sequence[Trial], n_folds: int, error_score: float) -> dict[str, Any]:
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
    for name in column_names(trials):
        failed = Column(math.nan, np.full(n_folds, math.nan), "failed")
        columns = [trial.columns.get(name, failed) for trial in trials]
        table |= _score_columns(name, columns, n_folds, error_score)
    table["error"] = [(error := trial.any_error) and str(error) for trial in trials]
    return table


def column_names(trials: Sequence[Trial]) -> list[str]:
    """Such as "test_recall". A function that gives a dict has no names where it failed."""
    return list(max(trials, key=lambda trial: (trial.has_score, len(trial.columns))).columns)


@np.errstate(invalid="ignore")
def _score_columns(
    name: str, columns: Sequence[Column], n_folds: int, error_score: float
) -> dict[str, Any]:
    folds = np.array([column.folds for column in columns])
    scores = np.array([column.mean for column in columns])
    failed = np.array([column.error is not None for column in columns])
    folds[failed[:, None] & np.isnan(folds)] = error_score
    table = {f"split{fold}_{name}": folds[:, fold] for fold in range(n_folds)}
    table[f"mean_{name}"] = np.where(failed, folds.mean(axis=1), scores)
    table[f"std_{name}"] = folds.std(axis=1)
    if name.startswith("test_"):  # A failure ranks last, however good `error_score` looks.
        table[f"rank_{name}"] = _ranks(scores)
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
