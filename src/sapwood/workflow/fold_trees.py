"""What the folds' trees tell about the final one: which columns matter, and which splits last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Flags, Floats, Indices, Ints
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.ranking import roc_auc
from sapwood.tree.fitted import Tree
from sapwood.tree.reshape import stand_ins
from sapwood.tree.route import route

MOST_COLUMNS = 40
# Small folds are shuffled several times over, until they have about this many rows.
_SHUFFLED_ROWS, _MOST_SHUFFLES = 2_000, 20


@dataclass(frozen=True, slots=True, eq=False)
class FoldTree:
    tree: Tree
    rows: Indices  # That it was not trained on.


@dataclass(frozen=True, slots=True)
class Importance:
    """How far the held-out score falls when a column is shuffled."""

    feature: int
    drop: float
    low: float  # The middle 80% of the folds.
    high: float
    folds: int  # How many folds' trees use the column.


@dataclass(frozen=True, slots=True)
class Recurrence:
    """How many folds' trees ask about a split's column for most of the same rows."""

    node: int
    same: int  # At the same depth.
    on_the_way: int  # At any depth.
    thresholds: tuple[float, float] | None  # The lowest and highest cut at the same depth.


def plain_metric(target: Predictions, folds: Sequence[FoldTree]) -> str:
    """A score that every fold has. ROC AUC also feels a change that flips no decision."""
    if target.classes is None:
        return "r2"
    sides = (np.unique(target.truth[fold.rows] == target.positive) for fold in folds)
    return "roc_auc" if all(len(each) == 2 for each in sides) else "accuracy"


def leaf_score(metric: str, tree: Tree, leaves: Ints, truth: Predictions) -> float:
    """The score of rows that fell into `leaves`. The tree may know only some of the classes."""
    if truth.classes is None:
        errors, spread = truth.truth - tree.value[leaves, 0], truth.truth.var()
        return float(1 - np.mean(errors**2) / spread) if spread else np.nan
    place_of = {label: place for place, label in enumerate(truth.classes)}
    places = np.array([place_of[label] for label in tree.classes or ()])
    if metric == "accuracy":
        return float(np.mean(places[tree.decided_class][leaves] == truth.truth))
    risks, rank = np.unique(-tree.value[:, places == truth.positive].sum(1), return_inverse=True)
    cells = np.bincount(2 * rank[leaves] + (truth.truth == truth.positive), None, 2 * len(risks))
    return roc_auc(cells[1::2].astype(float), cells[::2].astype(float))


def importances(
    folds: Sequence[FoldTree],
    values: Floats,
    target: Predictions,
    metric: str,
    rng: np.random.Generator,
) -> list[Importance]:
    """Permutation importance on held-out rows, largest first, of the columns used most."""
    gains = sum(fold.tree.importances() for fold in folds)
    used = np.array([np.isin(np.arange(values.shape[1]), fold.tree.feature) for fold in folds])
    features = [int(f) for f in np.argsort(-gains, kind="stable") if used[:, f].any()]
    features = features[:MOST_COLUMNS]
    drops = np.array([_drops(fold, values, target, metric, features, rng) for fold in folds])
    drops = drops[~np.isnan(drops).any(axis=1)]
    if not drops.size:
        return []
    lows, highs = np.quantile(drops, (0.1, 0.9), axis=0).tolist()
    found = [
        Importance(f, float(each.mean()), low, high, int(used[:, f].sum()))
        for f, each, low, high in zip(features, drops.T, lows, highs, strict=True)
    ]
    return sorted(found, key=lambda each: -each.drop)


def _drops(
    fold: FoldTree,
    values: Floats,
    target: Predictions,
    metric: str,
    features: list[int],
    rng: np.random.Generator,
) -> Floats:
    rows = np.tile(fold.rows, min(max(_SHUFFLED_ROWS // len(fold.rows), 1), _MOST_SHUFFLES))
    table, truth, tree = values[rows], target.take(rows), fold.tree
    intact, drops = leaf_score(metric, tree, route(tree, table), truth), np.zeros(len(features))
    for place, feature in enumerate(features):
        if feature in tree.feature:
            cells = table[:, feature].copy()
            table[:, feature] = rng.permutation(cells)
            drops[place] = intact - leaf_score(metric, tree, route(tree, table), truth)
            table[:, feature] = cells
    return drops


def top_splits(tree: Tree, most: int) -> list[int]:
    """The splits that see the most rows, so that each one's parent comes before it."""
    splits = np.flatnonzero(~tree.is_leaf)
    return splits[np.argsort(-tree.n_rows[splits], kind="stable")[:most]].tolist()


def recurrences(
    tree: Tree, nodes: list[int], others: Sequence[Tree], values: Floats
) -> list[Recurrence]:
    own, leaves = route(tree, values), [route(other, values) for other in others]
    found = []
    for node in nodes:
        depth, feature = tree.depth[node], tree.feature[node]
        here = stand_ins(tree.parent, np.arange(tree.n_nodes) == node)[own] == node
        rules, on_the_way = [], 0
        for other, reached in zip(others, leaves, strict=True):
            asks = other.feature == feature
            on_the_way += _asked_of_most(other, asks, reached[here]) is not None
            twin = _asked_of_most(other, asks & (other.depth == depth), reached[here])
            rules += [] if twin is None else [other.rule(twin)[0]]
        is_cut = not tree.schema.is_category[feature]
        cuts = [float(rule[0]) for rule in rules if is_cut and len(rule) == 2]
        ends = (min(cuts), max(cuts)) if cuts else None
        found.append(Recurrence(node, len(rules), on_the_way, ends))
    return found


def _asked_of_most(tree: Tree, splits: Flags, leaves: Ints) -> int | None:
    """The busiest of these splits, if together they lie above more than half of the rows."""
    met = stand_ins(tree.parent, splits)[leaves]
    met = met[splits[met]]
    return int(np.bincount(met).argmax()) if 2 * len(met) > len(leaves) else None
