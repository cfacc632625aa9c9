"""Each column's best split by every criterion, for a whole table or at one node of a tree."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from sapwood.base.arrays import Indices
from sapwood.base.notices import InputError
from sapwood.data.rows import Rows
from sapwood.data.schema import Encoded, Schema
from sapwood.export.wording import phrase
from sapwood.learn.classic.cases import case_weights
from sapwood.learn.competitors.best_rules import Rules, best_rules, tally_of
from sapwood.learn.competitors.measure import describe, measure
from sapwood.learn.splits import Split
from sapwood.results.gains import Competitor, Gains, ScoredSplit
from sapwood.tree.conditions import path_to
from sapwood.tree.fitted import Tree
from sapwood.tree.reshape import stand_ins
from sapwood.tree.route import route

CLASS_CRITERIA = ("entropy", "gain_ratio", "gini", "chi_square")
NUMBER_CRITERIA = ("squared_error", "absolute_error")

# A learner's own view of some rows: each column's split, and fields of `Candidate` to set.
OwnSearch = Callable[[Rows, Indices], Iterable[tuple[Split, dict[str, Any]]]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """How splits are sought. Columns are ranked by `criterion`."""

    criterion: str | None = None
    multiway: bool = True
    min_leaf: float = 1  # Rows, or a fraction of them.
    own_search: OwnSearch | None = None  # For a `criterion` that only one learner knows.
    max_columns: int | None = None  # Work out only the best few, which saves time on wide tables.


def style_of(settings: Mapping[str, Any]) -> Style:
    """Read a learner's parameters. Those that it lacks are a two-way tree's defaults."""
    criterion, min_leaf = settings.get("criterion"), settings.get("min_samples_leaf", 1)
    return Style(
        criterion="entropy" if criterion == "log_loss" else criterion,
        multiway=bool(settings.get("multiway")),
        min_leaf=1 if min_leaf == "auto" else min_leaf,
    )


def column_gains(
    training: Rows,
    criterion: str | None = None,
    multiway: bool = True,
    max_columns: int | None = None,
) -> Gains:
    """Every column's worth as the first split, ranked by `criterion`."""
    criteria = CLASS_CRITERIA if training.target.n_classes else NUMBER_CRITERIA
    if criterion is not None and criterion not in criteria:
        raise InputError(
            f"The criteria for this target are {', '.join(criteria)}, not {criterion!r}."
        )
    style = Style(criterion=criterion, multiway=multiway, max_columns=max_columns)
    return _compare(training, np.arange(len(training.data)), criteria, style, None)


def node_gains(
    tree: Tree, training: Rows, node: int, style: Style, max_columns: int | None = None
) -> Gains:
    """The same for the rows that reach `node`. `training` has the tree's schema and classes."""
    if not isinstance(node, Integral) or not 0 <= node < tree.n_nodes:
        raise InputError(
            f"The tree has nodes 0 to {tree.n_nodes - 1:,}, and no node {node!r}. See nodes()."
        )
    rows = _rows_at(tree, training, int(node))
    if not isinstance(style.min_leaf, Integral):
        style = replace(style, min_leaf=math.ceil(style.min_leaf * len(training.data)))
    criteria: tuple[str, ...] = CLASS_CRITERIA
    if tree.classes is None:  # Absolute error would compile an engine that this tree did not need.
        criteria = NUMBER_CRITERIA[: 1 + (style.criterion == "absolute_error")]
    if style.own_search is None and style.criterion not in criteria:
        style = replace(style, criterion="gini" if tree.classes else "squared_error")
    style = replace(style, max_columns=max_columns)
    gains = _compare(training, rows, criteria, style, _split_at(tree, node))
    path = path_to(tree, node).items()
    conditions = tuple(phrase(tree.schema.columns[at], way, "omit", most=6) for at, way in path)
    return replace(gains, node=int(node), conditions=conditions)


def _rows_at(tree: Tree, training: Rows, node: int) -> Indices:
    stand_in = stand_ins(tree.parent, np.arange(tree.n_nodes) == node)
    rows = np.flatnonzero(stand_in[route(tree, training.data.values)] == node)
    if len(rows) == 0:
        raise InputError(f"None of these rows reaches node {node}. Choose another, or more rows.")
    return rows


def _split_at(tree: Tree, node: int) -> Split | None:
    if tree.is_leaf[node]:
        return None
    values, children = tree.rule(node)
    return Split(
        feature=int(tree.feature[node]),
        rule_value=values,
        rule_child=children,
        children=[None] * tree.n_children[node],
        missing_child=int(tree.missing_child[node]),
    )


def _compare(
    everything: Rows, rows: Indices, criteria: tuple[str, ...], style: Style, taken: Split | None
) -> Gains:
    most = style.max_columns
    if most is not None and (not isinstance(most, Integral) or most < 1):
        raise InputError(f"max_columns must be 1 or more, or None for all, not {most!r}.")
    comparison = _Comparison(everything, rows, criteria, style, taken)
    training, leading = comparison.training, comparison.leading
    columns = map(comparison.competitor, comparison.shortlist())
    as_one = np.zeros(len(rows), np.intp)
    wholes = {
        name: describe(training, comparison.tally, as_one, ["all"], name)[0] for name in criteria
    }
    return Gains(
        target=training.target.name,
        classes=training.target.classes,
        node=0,
        conditions=(),
        whole=wholes[criteria[0]],
        impurity={name: one.impurity for name, one in wholes.items() if name != "chi_square"},
        criteria=tuple(dict.fromkeys((leading, *criteria))),
        columns=tuple(sorted(columns, key=lambda one: _rank(one, leading))),
        n_columns=len(comparison.rules),
    )


class _Comparison:
    def __init__(
        self,
        everything: Rows,
        rows: Indices,
        criteria: tuple[str, ...],
        style: Style,
        taken: Split | None,
    ) -> None:
        self.criteria, self.style, self.taken = criteria, style, taken
        weights = case_weights(everything)[rows]
        self.training = replace(everything.take(rows), weights=weights)
        self.tally, self.leading = tally_of(self.training, weights), style.criterion or criteria[0]
        searched = style.own_search(everything, rows) if style.own_search else ()
        self.own = {split.feature: (split, fields) for split, fields in searched}
        self.rules = [self._search(at) for at in range(everything.data.shape[1])]

    def _column(self, feature: int) -> Rows:
        data = self.training.data
        alone = Schema((data.schema.columns[feature],), named=True)
        return replace(self.training, data=Encoded(alone, data.values[:, feature].copy()[:, None]))

    def _search(self, feature: int) -> Rules:
        column, min_leaf = self._column(feature), int(self.style.min_leaf)
        multiway = self.style.multiway and bool(column.data.schema.is_category[0])
        rules = best_rules(column, self.tally, multiway, min_leaf)
        if rules and "absolute_error" in self.criteria:
            split = None if multiway else _by_absolute_error(column, min_leaf)
            split = split or rules["squared_error"][1]
            if found := measure(column, self.tally, split, "absolute_error"):
                rules["absolute_error"] = found.score, split
        return rules

    def shortlist(self) -> list[int]:
        """The best `max_columns`, with the tree's column and the winner by each criterion."""
        features = range(len(self.rules))

        def merit(criterion: str, at: int) -> tuple[bool, float]:
            if criterion in self.criteria:
                return criterion in self.rules[at], self.rules[at].get(criterion, (0.0,))[0]
            if at not in self.own:
                return False, -1.0
            fields = self.own[at][1]
            return fields.get("eligible", True), -fields.get("log_p", -fields["score"])

        ranked = sorted(features, key=partial(merit, self.leading), reverse=True)
        winners = (max(features, key=partial(merit, criterion)) for criterion in self.criteria)
        chosen = [self.taken.feature] if self.taken else []
        return sorted({*ranked[: self.style.max_columns], *winners, *chosen})

    def competitor(self, feature: int) -> Competitor:
        column, splits = self._column(feature), {}
        name = column.data.schema.names[0]
        taken = self.taken if self.taken and self.taken.feature == feature else None
        if feature in self.own:
            split, fields = self.own[feature]
            if found := measure(column, self.tally, split, self.criteria[0]):
                branches = found.branches
                splits[self.leading] = ScoredSplit(
                    column=name, criterion=self.leading, branches=branches, **fields
                )
        for criterion, (score, split) in self.rules[feature].items():
            # The tree's own split comes first among equals, and a heuristic may have missed it.
            own = taken and not self.own and measure(column, self.tally, taken, criterion)
            if own and own.score >= score * (1 - 1e-10):
                splits[criterion] = own
            elif found := measure(column, self.tally, split, criterion):
                splits[criterion] = found
        return Competitor(name, splits, taken is not None)


def _by_absolute_error(column: Rows, min_leaf: int) -> Split | None:
    from sapwood.learn.greedy.growth import grow
    from sapwood.learn.settings import Settings

    growth = Settings(criterion="absolute_error", max_depth=1, min_leaf=min_leaf)
    assert column.weights is not None
    plain = replace(column, weights=None) if (column.weights == 1).all() else column
    return _split_at(grow(plain, growth).tree, 0)


def _rank(one: Competitor, criterion: str) -> tuple[Any, ...]:
    best = one.splits.get(criterion)
    if best is None:
        return (True,)
    merit = -best.log_p if criterion == "chaid" and best.log_p is not None else best.score
    return False, not best.eligible, -float(f"{merit:.10g}"), not one.chosen, len(best.branches)
