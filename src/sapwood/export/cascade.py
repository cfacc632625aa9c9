"""The tree as ordered tests with a fallback, which is the shape of both SQL and Python.

Each split's deepest child becomes the fallback, and carries on in the same list. So nesting
grows with the logarithm of the leaves and not with depth: SQLite's parser gives up at about
20 levels, and Python's at 100.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from sapwood.base.notices import InputError, listed
from sapwood.data.schema import Level
from sapwood.export.evidence import positive_class, prediction
from sapwood.tree.conditions import Condition, branch_conditions
from sapwood.tree.fitted import Tree

Output = Literal["prediction", "probability", "leaf"]


class Step(NamedTuple):
    """A test with an answer; a test that opens a nested list; or the answer that ends a list."""

    nesting: int
    condition: Condition | None
    answer: Level | None


def answers(tree: Tree, output: Output, positive: Level | None) -> list[Level]:
    """What the exported code returns at each node."""
    if output not in ("prediction", "probability", "leaf"):
        raise InputError(f"output must be 'prediction', 'probability' or 'leaf', not {output!r}.")
    if output != "probability":
        if positive is not None:
            raise InputError("positive names the class of output='probability'. Pass both.")
        return [
            node if output == "leaf" else prediction(tree, node) for node in range(tree.n_nodes)
        ]
    if tree.classes is None:
        raise InputError("A regression tree has no probabilities. Use output='prediction'.")
    place = tree.classes.index(positive) if positive in tree.classes else None
    place = positive_class(tree) if positive is None else place
    if place is None:
        raise InputError(f"Say whose probability: set positive to one of {listed(tree.classes)}.")
    return tree.value[:, place].tolist()


def cascade(tree: Tree, answer: list[Level]) -> Iterator[Step]:
    agreed, need = _summaries(tree, answer)
    pending: list[tuple[int, Condition | None, int]] = [(0, None, 0)]
    while pending:
        nesting, condition, node = pending.pop()
        if condition is not None or agreed[node] is not None:
            yield Step(nesting, condition, agreed[node])
        if agreed[node] is not None:
            continue
        nesting += condition is not None
        # Siblings with one answer share one test.
        alike: dict[object, list[tuple[Condition, int]]] = {}
        for branch, child in zip(branch_conditions(tree, node), tree.children(node), strict=True):
            if branch:
                key = (child,) if agreed[child] is None else agreed[child]
                alike.setdefault(key, []).append((branch, child))
        ways = [(reduce(or_, (way[0] for way in group)), group[0][1]) for group in alike.values()]
        # Of equals, the way that gaps take is best left untested: its test is the longest.
        last = max(ways, key=lambda way: (need[way[1]], way[0].missing))
        pending.append((nesting, None, last[1]))
        pending += [(nesting, *way) for way in reversed(ways) if way is not last]


def _summaries(tree: Tree, answer: list[Level]) -> tuple[list[Level | None], list[int]]:
    """Each subtree's one answer (None if it has several), and the nesting that it needs."""
    agreed: list[Level | None] = list(answer)
    need = [0] * tree.n_nodes
    for node in reversed(range(tree.n_nodes)):
        if children := tree.children(node):
            below = {agreed[child] for child in children}
            agreed[node] = below.pop() if len(below) == 1 else None
            if agreed[node] is None:
                *_, second, deepest = sorted([0, *(need[child] for child in children)])
                need[node] = max(deepest, second + 1)
    return agreed, need
