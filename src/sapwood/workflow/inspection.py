"""What a report says of a fit besides its scores. Each part is bounded to a small share of it."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from sapwood.base.arrays import Indices
from sapwood.base.notices import InputError, SapwoodWarning
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.folds import make_folds
from sapwood.resampling.nesting import fit_on
from sapwood.results.gains import Gains
from sapwood.tree.fitted import Tree
from sapwood.tree.route import route
from sapwood.workflow.fitting import FitResult
from sapwood.workflow.fold_trees import (
    FoldTree,
    Importance,
    Recurrence,
    importances,
    leaf_score,
    plain_metric,
    recurrences,
    top_splits,
)

_MOST_FOLDS = 15
_CURVE_ROWS = 3_000  # Smaller tables give a noisier curve, so theirs is a mean of several folds.
_SHARES = (1 / 16, 1 / 6, 2 / 5)
_FEWEST_TRAINED = 10
_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000  # Larger tables are sampled.
_TOP_SPLITS, _RIVALS = 7, 8
_COLUMN_SEARCHES = 150  # For "why this split?": a wide table gets fewer splits explained.


@dataclass(frozen=True, slots=True)
class LearningPoint:
    rows: int
    training: float
    validation: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    metric: str  # Of `learning` and `importances`.
    n_folds: int
    n_curve_folds: int
    learning: list[LearningPoint]
    importances: list[Importance]
    recurrences: list[Recurrence]
    rivals: list[Gains]
    sampled: int | None  # How many rows `rivals` saw, if not all.


def inspect_fit(result: FitResult) -> Inspection:
    rng, values, tree = np.random.default_rng(0), result.data.values, result.tree
    target = true_values_of(result)
    most = min(_MOST_ROWS, max(_MOST_CELLS // values.shape[1], 500))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SapwoodWarning)  # The fit has said it all once.
        whole = fold_trees(result)
        folds = [FoldTree(fold.tree, _at_most(fold.rows, most, rng)) for fold in whole]
        metric = plain_metric(target, folds)
        # Time-ordered folds grow, so the last ones have the most to learn from.
        curve_folds = whole[-max(min(len(whole) // 5, _CURVE_ROWS // len(values)), 1) :]
        learning = learning_curve(result, curve_folds, target, metric, rng)
        sample, nodes = _at_most(np.arange(len(values)), most, rng), top_splits(tree, _TOP_SPLITS)
        explained = nodes[: max(_COLUMN_SEARCHES // values.shape[1], 1)]
        rivals = _rivals(result, explained, sample)
    return Inspection(
        metric=metric,
        n_folds=len(folds),
        n_curve_folds=len(curve_folds),
        learning=learning,
        importances=importances(folds, values, target, metric, rng),
        recurrences=recurrences(tree, nodes, [fold.tree for fold in folds], values[sample]),
        rivals=rivals,
        sampled=len(sample) if len(sample) < len(values) else None,
    )


def true_values_of(result: FitResult) -> Predictions:
    tested = result.evaluation.predictions.encoded
    if tested.classes is None:
        return Predictions(encode_numbers(result.y).values)
    codes = encode_classes(result.y).values.astype(np.intp)
    return Predictions(codes, classes=tested.classes, positive=tested.positive)


def fold_trees(result: FitResult) -> list[FoldTree]:
    """The evaluation's trees. Leave-one-out keeps none, so then five are grown."""
    folds = result.evaluation.folds[-_MOST_FOLDS:]
    if kept := [FoldTree(fold.tree, fold.rows) for fold in folds if fold.tree is not None]:
        return kept
    target, order = true_values_of(result), {"groups": result.groups, "time": result.time}
    pairs = make_folds(target.truth, None, classify=target.classes is not None, **order).pairs
    grown = [(_refitted(result, train), test) for train, test in pairs]
    return [FoldTree(tree, test) for tree, test in grown if tree is not None]


def learning_curve(
    result: FitResult,
    folds: list[FoldTree],
    target: Predictions,
    metric: str,
    rng: np.random.Generator,
) -> list[LearningPoint]:
    """The whole recipe, tuning included, rerun on parts of each fold's training rows."""

    def score(tree: Tree, rows: Indices) -> float:
        return leaf_score(metric, tree, route(tree, result.data.values, rows), target.take(rows))

    points, orders = [], [training_order(result, fold, target, rng) for fold in folds]
    for share in (*_SHARES, 1):
        found = []
        for fold, order in zip(folds, orders, strict=True):
            rows = np.sort(order[: round(share * len(order))])
            if share == 1:
                found.append((len(rows), score(fold.tree, rows), score(fold.tree, fold.rows)))
            elif len(rows) >= _FEWEST_TRAINED and (tree := _refitted(result, rows)):
                found.append((len(rows), score(tree, rows), score(tree, fold.rows)))
        if found and len(found) == len(folds) and not np.isnan(found).any():
            size, training, validation = np.mean(found, axis=0).tolist()
            points.append(LearningPoint(round(size), training, validation))
    return points


def training_order(
    result: FitResult, fold: FoldTree, target: Predictions, rng: np.random.Generator
) -> Indices:
    """A fold's training rows, so ordered that any first part is a fair smaller table."""
    free = np.ones(len(target), dtype=bool)
    free[fold.rows] = False
    if result.groups is not None:
        free &= ~np.isin(result.groups, result.groups[fold.rows])
    if result.time is not None:
        rows = np.flatnonzero(free & (result.time < result.time[fold.rows].min()))
        return rows[np.argsort(result.time[rows], kind="stable")[::-1]]
    rows = rng.permutation(np.flatnonzero(free))
    if result.groups is not None:
        turn = rng.permutation(int(result.groups.max()) + 1)[result.groups[rows]]
    elif target.classes is not None:
        # Each class is spread evenly along the order.
        rows = rows[np.argsort(target.truth[rows], kind="stable")]
        codes, sizes = target.truth[rows], np.bincount(target.truth[rows])
        turn = (np.arange(len(rows)) - (sizes.cumsum() - sizes)[codes] + 0.5) / sizes[codes]
    else:
        return rows
    return rows[np.argsort(turn, kind="stable")]


def _refitted(result: FitResult, rows: Indices) -> Tree | None:
    """None where these rows are too few for the recipe, as when they lack the positive class."""
    learner = clone(result.estimator).set_params(n_jobs=result.jobs)
    try:
        fit_on(learner, result.data, result.y, rows, groups=result.groups, time=result.time)
    except InputError:
        return None
    return learner.tree_


def _rivals(result: FitResult, nodes: list[int], rows: Indices) -> list[Gains]:
    data, y = result.data.take(rows), result.y.gather(rows)
    enough = [node for node in nodes if result.tree.n_rows[node] * len(rows) >= 50 * len(result.y)]
    nodes = nodes if len(rows) == len(result.y) else enough
    return [result.estimator.competitors(data, y, node, max_columns=_RIVALS) for node in nodes]


def _at_most(rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
