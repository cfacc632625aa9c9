"""Scoring a table whose columns hold true values and predictions made elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.notices import InputError, listed
from sapwood.evaluation.scoring import score
from sapwood.reading.load import LoadedTable
from sapwood.results.evaluation import Evaluation
from sapwood.workflow.dataset import no_value_notice, sort_keys
from sapwood.workflow.predicting import PROBABILITY


def score_columns(
    table: LoadedTable,
    *,
    truth: str,
    predicted: str | None,
    proba: Sequence[str],
    positive: str | None,
    metrics: Sequence[str],
    task: str | None,
    group: str | None,
    seed: int,
) -> Evaluation:
    """Rows that lack any of the named columns are dropped, and counted."""
    frame, notices = table.frame, list(table.notices)
    complete = np.ones(len(frame), dtype=bool)
    for column in frame:
        gaps = complete & column.is_null().to_numpy()
        found = no_value_notice(column.name, table.lines[gaps], table.unit)
        is_truth = column.name == table.find(truth)
        notices += found if is_truth else [replace(n, code="missing-value") for n in found]
        complete &= ~gaps
    if not complete.any():
        raise InputError(f"No row has a value in each of {listed(frame.columns)}. Fill them in.")
    frame = frame.filter(complete)
    y_true = frame[table.find(truth)]
    y_pred = None if predicted is None else frame[table.find(predicted)]
    if y_pred is not None and pl.String in (y_true.dtype, y_pred.dtype):
        _require_shared_labels(y_true := y_true.cast(pl.String), y_pred := y_pred.cast(pl.String))
    scores = _by_class(frame.select(*map(table.find, proba))) if proba else None
    options: dict[str, Any] = {"metrics": list(metrics) or None, "positive": positive}
    if task == "regression" and not metrics:
        options["metrics"] = ["r2", "rmse", "mae", "mse"]
    if task == "classification" and scores is None:
        sides = [y_true] if y_pred is None else [y_true, y_pred]
        options["labels"] = sorted({label for side in sides for label in side.unique()})
    if scores is not None and scores.width == 1 and positive is None:
        options["positive"] = _class_named(table.find(proba[0]), y_true)
    groups = None if group is None else sort_keys(frame[table.find(group)])
    result = score(y_true, y_pred, scores, groups=groups, random_state=seed, **options)
    return replace(result, warnings=(*notices, *result.warnings))


def _by_class(scores: pl.DataFrame) -> pl.DataFrame:
    """Name the columns that `sapwood predict` wrote after their classes."""
    if all(name.startswith(PROBABILITY) for name in scores.columns):
        return scores.rename(lambda name: name.removeprefix(PROBABILITY))
    return scores


def _class_named(column: str, y_true: pl.Series) -> Any:
    return next((label for label in y_true.unique() if column == f"{PROBABILITY}{label}"), None)


def _require_shared_labels(y_true: pl.Series, y_pred: pl.Series) -> None:
    actual, called = (side.unique(maintain_order=True).to_list() for side in (y_true, y_pred))
    if len(actual) > 1 and set(actual).isdisjoint(called):
        raise InputError(
            f"Column {y_true.name!r} holds {listed(actual, 3)}, but {y_pred.name!r} holds "
            f"{listed(called, 3)}. Write both with the same labels, or give probabilities with "
            "--proba."
        )
