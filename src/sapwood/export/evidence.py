"""Single facts about a tree's nodes, for callers that keep no `NodeSummaries`."""

from collections.abc import Sequence

from sapwood.export.decision import decision_words as decision_words
from sapwood.export.decision import positive_class as positive_class
from sapwood.export.targets import summaries_of
from sapwood.export.targets.base import Evidence
from sapwood.export.targets.numbers import amount as amount
from sapwood.tree.fitted import Tree


def evidence(tree: Tree, nodes: Sequence[int]) -> Evidence:
    return summaries_of(tree).evidence(list(nodes))


def prediction_words(tree: Tree, node: int) -> str:
    return summaries_of(tree).prediction_words(node)


def is_adjusted(tree: Tree) -> bool:
    return summaries_of(tree).is_adjusted
