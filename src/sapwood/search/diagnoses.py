"""What is wrong with a finished search: failed candidates, or a winner at the space's edge."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Message, Notice, Option
from sapwood.estimators.base import TreeEstimator
from sapwood.evaluation.estimates import OutOfFold
from sapwood.metrics.metric import Metric
from sapwood.search.blocks import block_standard_error
from sapwood.search.cv_results import column_names
from sapwood.search.measuring import Column, Measures, has_margins_too
from sapwood.search.scoring import LONE
from sapwood.search.selection import rounding_error
from sapwood.search.space import TAIL, Dimension, Space, clone_with, is_number, size_of
from sapwood.search.study import Study, Trial

# The outer tenth of a distribution or of a long list is its edge, since draws seldom hit the end.
_EDGE_WIDTH = 0.1

# An edge is no fault where nothing lies beyond it: below 0, below a count of 1, below these
# minimums, or above 1 for a parameter with one of these words in its name.
_MINIMUMS = {"min_samples_split": 2, "max_leaf_nodes": 2, "num_leaves": 2}
_FRACTIONS = ("subsample", "colsample", "l1_ratio", "max_features", "max_samples", "fraction")


def require_a_winner(trials: Sequence[Trial], metric: Metric) -> None:
    if any(trial.has_score for trial in trials):
        return
    if all(trial.error for trial in trials):
        raise InputError(f"All {len(trials):,} candidate(s) failed. ", _first_failure(trials))
    raise InputError(
        f"No candidate has a {metric.name}, so none can win: {metric.undefined_when}. "
        "Choose another metric, or search other values."
    )


def trial_notices(trials: Sequence[Trial], measures: Measures, deciding: str) -> list[Notice]:
    notices = []
    if failed := sum(bool(trial.any_error) for trial in trials):
        count = f"{failed:,} of {len(trials):,} candidates failed"
        if spared := sum(bool(trial.any_error) and trial.has_score for trial in trials):
            count += f" ({spared:,} only in a score that does not decide)"
        why = Message(", and cv_results_['error'] says why. ", _first_failure(trials))
        notices.append(Notice("candidate-failed", Message(count, why)))
    for column in column_names(trials):
        rows, _, name = column.partition("_")
        means = [each.mean for each in _without_errors(trials, column)]
        if undefined := sum(not math.isfinite(mean) for mean in means):
            metric = measures.scorer(name).metric
            lack = "training " * (rows == "train") + (metric.name if name == LONE else name)
            lack += " and could not win" * (column == f"test_{deciding}")
            message = (
                f"{undefined:,} of {len(trials):,} candidates have no {lack}: "
                f"{metric.undefined_when}. Another metric may rank them all."
            )
            notices.append(Notice("score-undefined", message))
    return notices


def pooling_notices(
    trials: Sequence[Trial], measures: Measures, true_folds: OutOfFold
) -> list[Notice]:
    """A notice for each metric of which a score is not the plain mean of its folds' scores."""
    notices = []
    for column in column_names(trials):
        rows, _, name = column.partition("_")
        columns = _without_errors(trials, column) if rows == "test" else []
        if not (pooled := list(filter(_is_not_the_mean, columns))):
            continue
        metric = measures.scorer(name).metric
        if true_folds.is_loo:
            cause = "a fold of one row is too small for it"
        elif true_folds.lacks_a_class:
            cause = "some fold tests no row of a class"
        else:
            cause = "some fold has no score of its own"
        message = (
            f"For {len(pooled):,} of {len(trials):,} candidates, "
            f"{metric.key if name == LONE else name} is pooled over the folds, because {cause}. "
            "scikit-learn would average the folds, with 0 or NaN where there is no score. "
            "With fewer folds the two may agree."
        )
        notices.append(Notice("score-pooled", message))
    return notices


def margin_notices(study: Study, trials: Sequence[Trial]) -> list[Notice]:
    """Among many classes, a class's margins and its probabilities put rows in different orders."""
    names = [metric.name for metric in study.measures.metrics]
    if "average_precision" not in names or study.problem.truth.n_classes < 3:
        return []
    models = (clone_with(study.estimator, t.candidate.params) for t in trials if t.has_score)
    if isinstance(study.estimator, TreeEstimator) or not any(map(has_margins_too, models)):
        return []
    message = (
        "Here average_precision ranks rows by their probabilities. scikit-learn would rank them "
        "by the decision function, which with more than two classes gives another number. For "
        "that one, pass sklearn.metrics.get_scorer('average_precision') inside a function of "
        "(estimator, X, y)."
    )
    return [Notice("ranked-by-probability", message)]


def _is_not_the_mean(column: Column) -> bool:
    if not math.isfinite(column.mean):
        return False
    return not math.isclose(column.mean, np.mean(column.folds), rel_tol=1e-12, abs_tol=1e-13)


def _without_errors(trials: Sequence[Trial], name: str) -> list[Column]:
    columns = (trial.columns.get(name) for trial in trials)
    return [column for column in columns if column is not None and column.error is None]


def stopped_notice(n_tried: int, n_planned: int) -> Notice:
    message = Message(
        f"Time ran out after {n_tried:,} of {n_planned:,} candidates, so the end of the grid is ",
        Message("untried. Raise ", Option("time_limit"), ", or use ", Option("method", "random")),
        ", which spreads over the whole grid.",
    )
    return Notice("search-stopped", message)


def _first_failure(trials: Sequence[Trial]) -> Message:
    first = next(trial for trial in trials if trial.any_error)
    return Message(f"The first, {first.candidate.params}, raised ", first.any_error or "")


def edge_notices(
    best: Trial, trials: Sequence[Trial], space: Space, shares: Floats
) -> list[Notice]:
    """A notice for each parameter whose best value is at an edge, and clearly beats the others."""
    notices = []
    for dim in space.grids[best.candidate.grid]:
        value = best.candidate.params[dim.name]
        for side, end, start in _edges(dim, space):
            is_at_edge = is_number(value) and side * value >= side * start
            if not is_at_edge or _is_limit(dim.name, side, end):
                continue
            inner = [t for t in trials if t.has_score and side * _size(t, dim.name) < side * start]
            if inner and _clearly_beats(best, max(inner, key=lambda t: t.score), shares):
                edge, beyond = ("top", "higher") if side > 0 else ("bottom", "lower")
                message = (
                    f"The best {dim.name}, {value:g}, is at the {edge} of the values searched, "
                    f"and the score was still improving there. Search {beyond} values too."
                )
                notices.append(Notice("search-edge", message))
    return notices


def _edges(dim: Dimension, space: Space) -> list[tuple[int, float, float]]:
    """For the bottom (-1) and the top (1): the last value, and where the edge begins."""
    lists = [d.values for dims in space.grids for d in dims if d.name == dim.name and d.values]
    if dim.quantile is not None:
        low, high = dim.value(TAIL), dim.value(1 - TAIL)
        # The tails that are cut off hide a true bound of 0 or 1.
        low = 0 if 0 <= low < 10 * TAIL * dim.value(0.5) else low
        return [(-1, low, dim.value(_EDGE_WIDTH)), (1, round(high, 4), dim.value(1 - _EDGE_WIDTH))]
    values: Sequence[Any]
    if len(lists) == 1 and isinstance(lists[0], range):
        values = lists[0] if lists[0].step > 0 else lists[0][::-1]
    else:
        given = (math.inf if value is None else value for each in lists for value in each)
        values = sorted(set(filter(is_number, given)))
    if len(values) < 2:
        return []
    width = int(_EDGE_WIDTH * (len(values) - 1))
    return [(-1, values[0], values[width]), (1, values[-1], values[-1 - width])]


def _is_limit(name: str, side: int, end: float) -> bool:
    bare_name = name.rpartition("__")[2]
    if side > 0:
        return end == math.inf or (end == 1 and any(word in bare_name for word in _FRACTIONS))
    is_count = isinstance(end, int) and bare_name not in ("C", "alpha", "gamma")
    return end == 0 or (is_count and end == _MINIMUMS.get(bare_name, 1))


def _size(trial: Trial, name: str) -> float:
    return size_of(trial.candidate.params.get(name, math.nan))


def _clearly_beats(best: Trial, rival: Trial, shares: Floats) -> bool:
    noise = block_standard_error(best.blocks - rival.blocks, shares) + rounding_error(best.score)
    # A gain can be certain, and still too small beside the score's own error to be worth a search.
    negligible = block_standard_error(best.blocks, shares) / 2
    return bool(best.score - rival.score > noise + negligible)
