"""Why a row gets its prediction: the merged conditions on its path, and its leaf's evidence."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.data.schema import Column, Level
from sapwood.export.evidence import Evidence, decision_words, evidence, prediction_words
from sapwood.export.wording import exact, phrase, printable
from sapwood.tree.conditions import branch_conditions, nodes_to, path_to
from sapwood.tree.fitted import Tree


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Explanation:
    """One prediction and its grounds. Print it, or read its fields."""

    prediction: Level
    conditions: tuple[str, ...]  # One for each column on the path.
    evidence: Evidence
    leaf: int
    path: tuple[int, ...]  # The nodes from the root to the leaf.
    _headline: str
    _cells: tuple[str, ...] = ()  # The row's own value for each condition, where there is a row.
    _decision: str = ""

    def __str__(self) -> str:
        reasons = list(self.conditions)
        for place, cell in enumerate(self._cells):
            if not reasons[place].endswith(f" is {cell}"):
                reasons[place] += f" (here: {cell})"
        lines = [f"{self._headline}, {'because' if reasons else 'as for every row.'}"]
        lines += [f"  {reason}" for reason in reasons]
        lines += [f"In training: {self.evidence}.", self._decision]
        return "\n".join(filter(None, lines))

    __repr__ = __str__


def explain(tree: Tree, encoded_row: Floats) -> Explanation:
    cells = np.ravel(encoded_row).tolist()
    node = 0
    while tree.n_children[node]:
        cell = cells[tree.feature[node]]
        taken = [branch.holds(cell) for branch in branch_conditions(tree, node)].index(True)
        node = tree.children(node)[taken]
    gaps = {feature for feature, cell in enumerate(cells) if math.isnan(cell)}
    own = (_cell_words(tree.schema.columns[used], cells[used]) for used in path_to(tree, node))
    return replace(explain_leaf(tree, node, gaps), _cells=tuple(own))


def explain_leaf(tree: Tree, leaf: int, gaps: Container[int] = ()) -> Explanation:
    """Explain any row that reaches a leaf. `gaps` are the columns that the row lacks."""
    found, outcome = evidence(tree, [leaf]), prediction_words(tree, leaf)
    target = "Predicts" if tree.target is None else f"Predicts {printable(tree.target)} ="
    return Explanation(
        prediction=found.prediction,
        conditions=tuple(
            phrase(tree.schema.columns[feature], condition, "say" if feature in gaps else "omit")
            for feature, condition in path_to(tree, leaf).items()
        ),
        evidence=found,
        leaf=leaf,
        path=tuple(nodes_to(tree, leaf)),
        _headline=f"{target} {outcome}",
        _decision=decision_words(tree),
    )


def explain_rows(
    tree: Tree, values: Floats, leaves: NDArray[np.integer]
) -> tuple[list[str], list[str]]:
    """Each row's conditions and its evidence, a line each, worked out once for like rows."""
    reasons, grounds = np.empty((2, len(leaves)), dtype=object)
    order = np.argsort(leaves, kind="stable")
    reached, starts = np.unique(leaves[order], return_index=True)
    for leaf, rows in zip(reached.tolist(), np.split(order, starts[1:]), strict=False):
        # Other conditions read the same whether or not the row has a gap.
        used = [f for f, way in path_to(tree, leaf).items() if way.missing and not way.saw_missing]
        gaps, like = np.isnan(values[rows[:, None], used]), np.zeros(len(rows), dtype=np.intp)
        patterns = gaps[:1]
        if gaps.any():
            patterns, like = np.unique(gaps, axis=0, return_inverse=True)
        found = [explain_leaf(tree, leaf, set(np.compress(each, used))) for each in patterns]
        lines = ["; ".join(each.conditions) or "any row" for each in found]
        reasons[rows] = np.array(lines, dtype=object)[like.ravel()]
        grounds[rows] = str(found[0].evidence)
    return reasons.tolist(), grounds.tolist()


def _cell_words(column: Column, cell: float) -> str:
    if not math.isnan(cell):
        return exact(column.decode(cell))
    return "missing or unseen" if column.levels else "missing"
