"""The table of the tree's rules, with each leaf's evidence from training and from the test set."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from sapwood.data.schema import Level
from sapwood.evaluation.summaries.leaves import leaf_outcomes
from sapwood.export.branches import conditions_note
from sapwood.export.cards import MAX_LEVELS_SHOWN
from sapwood.export.decision import decision_words, positive_class
from sapwood.export.palette import BLUE, VERMILION
from sapwood.export.targets import summaries_of
from sapwood.export.targets.base import Evidence
from sapwood.export.targets.numbers import target_value_words
from sapwood.export.wording import answer, exact, percent, shortened
from sapwood.report.charts.axes import Axis, number_axis, share_axis
from sapwood.report.charts.scores import bare_range
from sapwood.report.charts.shapes import PointRange
from sapwood.report.html.rendering import render, within_budget
from sapwood.report.speller import Speller
from sapwood.results.sealed import SealedScores
from sapwood.tree.conditions import Condition, Path, nodes_to, walk
from sapwood.tree.fitted import MEAN, Decision, Tree

_MAX_BYTES, _MAX_RULES = 300_000, 200


class _LeafStatistic(NamedTuple):
    """The figure that the table gives for each leaf. It depends on the kind of target."""

    title: str
    spans: list[PointRange]  # Each leaf's figure on its training rows.
    predicted: list[float]  # The model's figure for each leaf, after shrinkage or weights.
    overall: float  # On all training rows; NaN if leaves do not share one meaning.
    axis: Axis
    text: Callable[[float], str]
    colour: str = BLUE
    is_prediction: bool = False  # Whether `predicted` is what the leaf predicts.


def _means(tree: Tree, leaves: list[int], evidence: Sequence[Evidence]) -> _LeafStatistic:
    spans = [bare_range(each.mean, each.interval) for each in evidence]
    overall, predicted = float(tree.observed[0, MEAN]), tree.value[leaves, 0].tolist()
    axis = number_axis("", [span.value for span in spans], overall)
    text = partial(target_value_words, tree)
    return _LeafStatistic("Mean", spans, predicted, overall, axis, text, is_prediction=True)


def _shares(tree: Tree, leaves: list[int], evidence: Sequence[Evidence]) -> _LeafStatistic:
    """Of the positive class; without one, of the class that each leaf predicts."""
    spans = [bare_range(each.rate, each.interval) for each in evidence]
    axis, positive = share_axis("", [span.high for span in spans]), positive_class(tree)
    if positive is None:
        predicted = tree.value[leaves, tree.decided_class[leaves]].tolist()
        return _LeafStatistic("Share right", spans, predicted, math.nan, axis, percent)
    title = f"Share “{shortened(exact((tree.classes or ())[positive]), 14)}”"
    overall = float(tree.observed[0, positive] / tree.observed[0].sum())
    predicted = tree.value[leaves, positive].tolist()
    return _LeafStatistic(title, spans, predicted, overall, axis, percent, VERMILION)


_STATISTICS = {"classification": _shares, "regression": _means}


def with_positive(tree: Tree, positive: Level | None) -> Tree:
    """The tree, stating its rates for the class that the user chose, if no prediction changes."""
    if positive not in (tree.classes or ()) or tree.decision is not None:
        return tree
    code = (tree.classes or ()).index(positive)
    if code == positive_class(tree):
        return tree
    for threshold in (0.5, 0.500001):  # A tie may have gone to either class.
        restated = replace(tree, decision=Decision(code, threshold))
        if (restated.decided_class == tree.decided_class)[tree.is_leaf].all():
            return restated
    return tree


def condition_words(
    tree: Tree, condition: Condition, max_levels: int = MAX_LEVELS_SHOWN
) -> tuple[str, str]:
    """A column's name, and what follows it: ("age", " ≤ 9.5"), or ("sex", ": male")."""
    column = tree.schema.columns[condition.feature]
    return column.name, (" " if condition.spans else ": ") + answer(column, condition, max_levels)


def rule_table(tree: Tree, speller: Speller, test: SealedScores | None = None) -> Markup:
    return within_budget(_MAX_BYTES, _MAX_RULES, partial(_rule_table, tree, speller, test))


def _rule_table(tree: Tree, speller: Speller, test: SealedScores | None, max_rules: int) -> Markup:
    paths, summaries = _largest_leaves(tree, max_rules), summaries_of(tree)
    leaves, evidence = list(paths), [summaries.evidence([leaf]) for leaf in paths]
    statistic = _STATISTICS[tree.task](tree, leaves, evidence)
    outcomes = None
    if test is not None:
        outcomes = leaf_outcomes(tree, test.leaves, test.evaluation.predictions.encoded, leaves)
    conditions = [condition for path in paths.values() for condition in path.values()]
    return render(
        "rules",
        rules=list(zip(leaves, evidence, statistic.spans, statistic.predicted, strict=True)),
        conditions=lambda leaf: [condition_words(tree, each) for each in paths[leaf].values()],
        summaries=summaries,
        statistic=statistic,
        outcomes=outcomes,
        notes=[decision_words(tree), conditions_note(tree, conditions)],
        speller=speller,
    )


def _largest_leaves(tree: Tree, count: int) -> dict[int, Path]:
    """The leaves with the most rows, in reading order, each with its merged conditions."""
    leaves = np.flatnonzero(tree.is_leaf)
    wanted = set(leaves[np.argsort(-tree.n_rows[leaves], kind="stable")[:count]].tolist())
    skipped = set(range(tree.n_nodes)).difference(*(nodes_to(tree, leaf) for leaf in wanted))
    return {
        node: path for node, _, path in walk(tree, skipped) if node in wanted and all(path.values())
    }
