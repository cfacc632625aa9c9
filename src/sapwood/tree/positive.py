"""The class whose rate the views of a tree state, where the user chose one."""

from dataclasses import dataclass, fields

from sapwood.data.schema import Level
from sapwood.tree.fitted import Tree


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeWithPositive(Tree):
    """The choice changes no prediction, so it is no part of the stored tree or of its digest."""

    positive: int  # An index into `classes`.


def with_positive(tree: Tree, label: Level | None) -> Tree:
    """The same tree, whose views speak of the class `label` if it has such a class."""
    if tree.classes is None or label not in tree.classes:
        return tree
    parts = {field.name: getattr(tree, field.name) for field in fields(Tree)}
    return TreeWithPositive(**parts, positive=tree.classes.index(label))


def chosen_positive(tree: Tree) -> Level | None:
    """The label that `with_positive` gave the tree."""
    return (tree.classes or ())[tree.positive] if isinstance(tree, TreeWithPositive) else None
