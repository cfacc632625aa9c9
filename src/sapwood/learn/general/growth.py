"""Growing a greedy tree node by node, under every limit. Multiway with entropy is ID3."""

import heapq
import math
import threading
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.notices import InputError
from sapwood.data.limits import MAX_DEPTH
from sapwood.data.rows import Rows
from sapwood.learn.assemble import assemble, level_order
from sapwood.learn.general.scores import sums_for
from sapwood.learn.general.search import (
    Question,
    choose_column,
    mark_children,
    score_columns,
    varying_columns,
)
from sapwood.learn.greedy.absolute import absolute, medians
from sapwood.learn.greedy.growth import limits_of
from sapwood.learn.greedy.records import next_seed
from sapwood.learn.settings import Settings
from sapwood.learn.sorting.columns import sort_columns
from sapwood.learn.sorting.entries import ROW_MASK, TIE, Entries
from sapwood.learn.sorting.levels import Levels, room_for_levels
from sapwood.learn.sorting.regroup import over_lines, regroup
from sapwood.learn.splits import Split
from sapwood.tree.fitted import Tree
from sapwood.tree.thresholds import thresholds_between

_BY_ENTROPY = ("entropy", "gain_ratio")
_child_seed = getattr(next_seed, "py_func", next_seed)


class _Node(NamedTuple):
    """A range of every sorted column, and the place of its split in the tree."""

    start: int
    n_rows: int
    depth: int
    seed: int
    siblings: list[Split | None]
    place: int


class _Offer(NamedTuple):
    """A node's best split. Offers sort by gain, and then from left to right."""

    negated_gain: float
    question: Question
    node: _Node
    feature: int
    n_children: int
    n_below: int
    gap_child: int


def grow_general(training: Rows, growth: Settings, multiway: bool, threads: int = 1) -> Tree:
    grower = _Grower(training, growth, multiway, threads)
    root = grower.grow()
    tree = assemble(root, training, criterion=growth.criterion)
    return grower.with_medians(tree, root) if growth.criterion == "absolute_error" else tree


class _Grower:
    def __init__(self, training: Rows, growth: Settings, multiway: bool, threads: int) -> None:
        self.training, self.growth, self.multiway, self.threads = (
            training,
            growth,
            multiway,
            threads,
        )
        (n_rows, n_columns), target = training.data.shape, training.target
        self.weights, unit = training.weights, float(n_rows)
        if self.weights is not None:  # Keeps the squares of tiny weights above zero.
            self.weights = np.maximum(
                np.ldexp(self.weights, -math.frexp(self.weights.max())[1]), 1e-100
            )
            unit = float(self.weights.sum())
        unit *= math.log(2) if growth.criterion in _BY_ENTROPY else 1.0
        self.limits = limits_of(growth, training, unit)
        labels = target.values if target.n_classes else None
        self.entries = sort_columns(training.data.values, labels, threads)[: n_columns + 1]
        if growth.criterion == "absolute_error":
            self.entries[-1] = self.entries[-1, target.values.argsort(kind="stable")]
        self.is_category = training.data.schema.is_category
        self.found, self.drawn = np.zeros((n_columns, 5)), np.empty(n_columns, np.int32)
        self.branch_of, self.local = np.empty(n_rows, np.int32), threading.local()
        self.offers: list[_Offer] = []
        self.cuts: list[Split] = []  # Each holds the two ends of its gap until `_set_thresholds`.
        self.child_starts: dict[Split, list[int]] = {}

    def grow(self) -> Split | None:
        """Best first, so that a leaf limit keeps the splits that gain most."""
        n_rows = self.entries.shape[1]
        holder: list[Split | None] = [None]
        room = self.limits.max_leaves or n_rows + 1  # The most children that a split may have.
        self._offer(_Node(0, n_rows, 0, self.growth.seed % 2**32, holder, 0), room)
        while self.offers and room > 1:
            offer = heapq.heappop(self.offers)
            if offer.node.depth == MAX_DEPTH:
                raise InputError(
                    f"The tree is over {MAX_DEPTH:,} levels deep, the limit. Set max_depth."
                )
            if offer.n_children > room:
                self._offer(offer.node, room)
                continue
            room -= offer.n_children - 1
            for node in self._split(offer):
                self._offer(node, room)
        self._set_thresholds()
        return holder[0]

    def _offer(self, node: _Node, room: int) -> None:
        limits = self.limits
        too_small = node.n_rows < max(limits.min_split, 2 * limits.min_leaf)
        if too_small or node.depth >= limits.max_depth or room < 2:
            return
        question = Question(node.start, node.n_rows, limits.min_leaf, room * self.multiway)
        seed = node.seed if limits.max_features < len(self.drawn) else -1
        count = varying_columns(self.entries, node.start, node.n_rows, seed, self.drawn)
        for first in range(0, count, limits.max_features):  # Draw again until one can split.
            columns = self.drawn[first : min(first + limits.max_features, count)]
            self._score(question, columns)
            if (feature := choose_column(self.found, columns)) >= 0:
                _, gain, *split = self.found[feature].tolist()
                if gain * (1 + TIE) >= limits.min_gain:
                    heapq.heappush(
                        self.offers, _Offer(-gain, question, node, feature, *map(int, split))
                    )
                return

    def _score(self, question: Question, columns: Ints) -> None:
        def work(first: int, last: int) -> None:
            criterion, levels = self._scratch()
            node = self.entries, self.is_category, question
            score_columns(criterion, levels, *node, columns[first:last], self.found)

        over_lines(work, len(columns), question.n_rows, self.threads)

    def _scratch(self) -> tuple[Any, Levels]:
        """This thread's criterion, and its room for levels."""
        if not hasattr(self.local, "scratch"):
            target, name = self.training.target, self.growth.criterion
            self.local.scratch = (
                absolute(target.values, self.weights, len(target.values))
                if name == "absolute_error"
                else sums_for(name, target.values, target.n_classes, self.weights),
                room_for_levels(
                    self.training.data.schema.most_levels + 3, max(1, target.n_classes)
                ),
            )
        return self.local.scratch

    def _split(self, offer: _Offer) -> list[_Node]:
        node, feature, levels = offer.node, offer.feature, self._scratch()[1]
        if by_level := self.is_category[feature]:  # Offers keep no levels, so find them again.
            self._score(offer.question, np.array([feature], np.int32))
        own = self.entries[feature, node.start : node.start + node.n_rows]
        starts = np.zeros(offer.n_children + 1, np.int32)
        n_runs, gap_child = mark_children(
            own, offer.n_below, offer.gap_child, levels.start, levels.order, self.branch_of, starts
        )
        ends = slice(offer.n_below - 1, offer.n_below + 1)
        rows = (own[levels.start[:n_runs]] if by_level else own[ends]) & ROW_MASK
        split = node.siblings[node.place] = Split(
            feature=feature,
            rule_value=self.training.data.values[rows, feature]
            if by_level or n_runs == 2
            else [np.inf],
            rule_child=levels.order[:n_runs].tolist(),
            children=[None] * offer.n_children,
            missing_child=gap_child if gap_child >= 0 else self._heaviest(own, starts),
            saw_missing=gap_child >= 0,
        )
        if n_runs == 2 and not by_level:
            self.cuts.append(split)
        regroup(self.entries, node.start, self.branch_of, starts, self.threads)
        bounds = [node.start + at for at in starts.tolist()]
        self.child_starts[split] = bounds[:-1]
        return [
            _Node(
                low, high - low, node.depth + 1, _child_seed(node.seed, at + 1), split.children, at
            )
            for at, (low, high) in enumerate(pairwise(bounds))
        ]

    def _heaviest(self, own: Entries, starts: Ints) -> int:
        if self.weights is None:
            return int((starts[1:] - starts[:-1]).argmax())
        rows = own & ROW_MASK
        return int(np.bincount(self.branch_of[rows], self.weights[rows]).argmax())

    def _set_thresholds(self) -> None:
        for split in self.cuts:
            column, (below, above) = (
                self.training.data.schema.columns[split.feature],
                split.rule_value,
            )
            split.rule_value = [*thresholds_between(column, [below], [above]), np.inf]

    def with_medians(self, tree: Tree, root: Split | None) -> Tree:
        rows, y = self.entries[-1] & ROW_MASK, self.training.target.values
        starts = [
            0,
            *(at for split in level_order(root) if split for at in self.child_starts[split]),
        ]
        found, zeros = np.empty((2, tree.n_nodes, 1)), np.zeros(len(rows), np.int32)
        for node, start in enumerate(starts):  # Each as a tree of one leaf.
            own, size = rows[start : start + tree.n_rows[node]], tree.n_rows[node : node + 1]
            weights = None if self.weights is None else self.weights[own]
            found[:, node] = medians(zeros[:1], size, zeros[: len(own)], y[own], weights)
        return replace(tree, value=found[0], impurity=found[1, :, 0])
