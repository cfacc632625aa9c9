"""The look-ahead search: judge each split by the whole branch that would grow under it."""

from functools import cached_property, partial

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble, level_order
from sapwood.learn.greedy.growth import Grown
from sapwood.learn.lookahead.bins import Bins, Hints, bin_columns, lines_of
from sapwood.learn.lookahead.effort import Effort
from sapwood.learn.lookahead.rollout import ANY_COLUMN, TIE, Roller
from sapwood.learn.lookahead.smoothing import smoothed
from sapwood.learn.pruning import collapse_alphas
from sapwood.learn.settings import Settings
from sapwood.learn.splits import Split
from sapwood.tree.thresholds import thresholds_between

# How many times its luck each rule is charged.
_CLASS_CAUTION, _NUMBER_CAUTION = 1.5, 0.5


class Searched(Grown):
    """Its `gain` is on the smoothed targets."""

    @cached_property
    def alphas(self) -> Floats:
        """1 / k for a split that stays while the tree has over k leaves.

        Each fold smooths its targets differently, so trees are matched by size and not by gain.
        """
        alphas = collapse_alphas(self.tree.parent, self.gain, ~self.tree.is_leaf)
        ranks = np.sort(-alphas).searchsorted(-alphas, "right")
        return np.where(alphas > 0, 1 / ranks, -1.0)


def look_ahead(training: Rows, growth: Settings, effort: Effort, hints: Hints) -> Searched:
    """A tree of at most `effort.leaves`, within `growth`'s limits on depth and rows."""
    bins = bin_columns(training.data, effort.n_bins, hints)
    lines = lines_of(training)
    if effort.rounds:
        lines = smoothed(bins, lines, effort.rounds, growth.seed)
    search = _Search(training, bins, lines, growth, effort)
    levels = min(growth.max_depth or effort.leaves, effort.leaves)
    root = search.branch(np.arange(len(lines), dtype=np.int32), int(levels), effort.leaves)
    tree = assemble(root, training)
    gain = np.array([search.gains[split] if split else 0.0 for split in level_order(root)])
    return Searched(tree, np.zeros(tree.n_nodes, np.int32), gain, 1.0)


class _Search:
    def __init__(
        self, training: Rows, bins: Bins, lines: Floats, growth: Settings, effort: Effort
    ) -> None:
        n_classes, most = training.target.n_classes, len(lines) + 1
        self._training, self._codes, self._rivals = training, bins.codes, effort.rivals
        self._roller = Roller(
            bins,
            lines.shape[1],
            effort.leaves,
            min_split=min(most, growth.min_split),
            min_leaf=min(most, growth.min_leaf),
            caution=_CLASS_CAUTION if n_classes else _NUMBER_CAUTION,
            # A row classified right counts as much as a unit of Brier loss, of which two classes'
            # one sum holds half.
            bonus=1.0 if n_classes > 2 else 0.5 if n_classes else 0.0,
        )
        self._roll = partial(self._roller.roll, lines, np.arange(bins.codes.shape[1]))
        self.gains: dict[Split, float] = {}

    def branch(self, rows: Ints, levels: int, size: int) -> Split | None:
        """Take the split whose greedy branch does best, then search each side with its leaves."""
        real = self._training.target.values[rows]
        if size < 2 or (real == real[0]).all():  # Smoothed targets vary even where these do not.
            return None
        roller, root = self._roller, self._roller.nodes[0]
        best, on_left = self._roll(rows, levels, size, ANY_COLUMN, 0.0, 1.0)
        if not root["child"]:
            return None
        feature, gain, goes_right = int(root["feature"]), root["gain"], roller.goes_right[0].copy()
        ranked = np.argsort(-roller.ranking.round(6), kind="stable").tolist()
        n_useful = np.count_nonzero(roller.ranking > -np.inf) if size > 2 and levels > 1 else 0
        for rank, low, high in self._rivals:
            if rank < n_useful:
                merit, left = self._roll(rows, levels, size, ranked[rank], low, high)
                if merit > best + TIE and root["child"]:
                    best, on_left, feature, gain = merit, left, ranked[rank], root["gain"]
                    goes_right = roller.goes_right[0].copy()
        side = goes_right[self._codes[rows, feature]]
        children = [
            self.branch(rows[~side], levels - 1, on_left + 1),
            self.branch(rows[side], levels - 1, size - 1 - on_left),
        ]
        split = _split(self._training, feature, rows, side, children)
        self.gains[split] = gain
        return split


def _split(
    training: Rows, feature: int, rows: Ints, side: Flags, children: list[Split | None]
) -> Split:
    """The rule, in the column's own values, that parts `rows` as `side` does."""
    schema, cells = training.data.schema, training.data.values[rows, feature]
    lowest = np.fmin.reduce(cells)
    if side[(cells == lowest).argmax()]:  # As in greedy trees, the lowest value goes left.
        side, children = ~side, children[::-1]
    missing = np.isnan(cells)
    saw_missing = bool(missing.any())
    if saw_missing:
        missing_child = side[missing.argmax()]
        cells, side = cells[~missing], side[~missing]
    elif training.weights is None:
        missing_child = 2 * np.count_nonzero(side) > len(side)
    else:
        missing_child = training.weights[rows] @ (2 * side - 1) > 0
    if schema.is_category[feature]:
        values, places = np.unique(cells, return_index=True)
        sides = side[places]
    elif side.any():
        gap = cells[~side].max(keepdims=True), cells[side].min(keepdims=True)
        values = np.append(thresholds_between(schema.columns[feature], *gap), np.inf)
        sides = np.array([False, True])
    else:
        values, sides = np.array([np.inf]), np.array([False])
    return Split(
        feature=feature,
        rule_value=values,
        rule_child=sides,
        children=children,
        missing_child=int(missing_child),
        saw_missing=saw_missing,
    )
