"""The branches that a view shows: all of them, or those that matter most."""

import heapq
from dataclasses import dataclass
from numbers import Integral

from sapwood.base.notices import InputError
from sapwood.export.wording import gap_note
from sapwood.tree.conditions import Condition, as_trained, walk
from sapwood.tree.fitted import Tree


@dataclass(frozen=True, slots=True)
class Branch:
    node: int
    condition: Condition | None  # None at the root.
    is_end: bool  # A leaf, or a folded subtree.
    folded_leaves: int  # 0 unless folded.


def shown_branches(tree: Tree, max_leaves: int | None = None) -> list[Branch]:
    """The nodes in reading order, with the weakest splits folded to leave `max_leaves` ends."""
    folded = _folded(tree, max_leaves)
    return [
        Branch(
            node,
            None if branch is None else as_trained(tree, node, branch, path),
            node in folded or not tree.n_children[node],
            folded.get(node, 0),
        )
        for node, branch, path in walk(tree, stop=folded)
    ]


def footnote(tree: Tree, branches: list[Branch]) -> str:
    conditions = [branch.condition for branch in branches if branch.condition is not None]
    return conditions_note(tree, conditions)


def conditions_note(tree: Tree, conditions: list[Condition]) -> str:
    """The footnote that these conditions need, if any."""
    columns = tree.schema.columns
    return gap_note(
        marked=any(each.missing and not each.saw_missing for each in conditions),
        categories=any(columns[each.feature].kind == "category" for each in conditions),
    )


def _folded(tree: Tree, max_leaves: int | None) -> dict[int, int]:
    """Open splits from the root, largest gain first. Count the leaves under those left shut."""
    if max_leaves is None:
        return {}
    if not isinstance(max_leaves, Integral) or max_leaves < 1:
        raise InputError(f"max_leaves must be 1 or more, or None for all, not {max_leaves!r}.")
    leaves, gain = tree.is_leaf.astype(int).tolist(), tree.gain.tolist()
    for node, parent in reversed(list(enumerate(tree.parent.tolist()))[1:]):
        leaves[parent] += leaves[node]
    folded, ends = {}, 1
    frontier = [(0.0, 0)] if tree.n_children[0] else []
    while frontier:
        _, node = heapq.heappop(frontier)
        children = tree.children(node)
        if ends + len(children) - 1 > max_leaves:
            folded[node] = leaves[node]
            continue
        ends += len(children) - 1
        for child in children:
            if tree.n_children[child]:
                heapq.heappush(frontier, (-gain[child], child))
    return folded
