"""Choosing among trees that are already grown: a small one that is nearly the best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.learn.greedy.growth import Grown
from sapwood.learn.tuning.fold_trees import FoldTrees, rungs
from sapwood.learn.tuning.objectives import Objective

# Classes always get some, so that no leaf claims certainty.
CLASS_SHRINKAGE = (3.0, 10.0, 30.0, 100.0)
NUMBER_SHRINKAGE = (0.0, *CLASS_SHRINKAGE)
# Twice the leaves must bring this share of all that the best tree gains over a single leaf.
CLASS_PRICE, NUMBER_PRICE = 0.015, 0.002
# A still smaller tree is taken if it is within this many standard errors.
STANDARD_ERRORS = 0.25
# A look-ahead tree that is no larger is kept unless the greedy one leads by this many.
GREEDY_LEAD = 2.0


class PrunedTree(NamedTuple):
    leaves: int
    loss: float
    setting: int
    shrinkage_rows: float
    ccp_alpha: float


def candidates_of(
    setting: int, whole: Grown, forest: FoldTrees, objective: Objective, cap: int | None
) -> list[PrunedTree]:
    """Each size of one tree, with its best shrinkage. An undefined loss is infinite."""
    alphas, sizes = rungs(whole.alphas, cap)
    strengths = NUMBER_SHRINKAGE if whole.tree.classes is None else CLASS_SHRINKAGE
    losses = np.array([objective.losses(forest, strength, alphas) for strength in strengths])
    losses[np.isnan(losses)] = np.inf
    columns = sizes, losses.min(axis=0), losses.argmin(axis=0), alphas
    return [
        PrunedTree(size, loss, setting, strengths[best], alpha)
        for size, loss, best, alpha in zip(*(column.tolist() for column in columns), strict=True)
    ]


def frontier_of(candidates: Iterable[PrunedTree], cap: int | None = None) -> list[PrunedTree]:
    """The best candidate of each size, from the smallest up."""
    best = {c.leaves: c for c in sorted(candidates, reverse=True) if c.leaves <= (cap or c.leaves)}
    return list(best.values())[::-1]


def best_value(frontier: Sequence[PrunedTree], classify: bool) -> PrunedTree:
    """The least loss once leaves are paid for. On a large table any gain is significant."""
    scored = [c for c in frontier if c.loss < np.inf]
    if not scored:
        return frontier[0]
    gained = scored[0].loss - min(c.loss for c in scored)
    price = gained * (CLASS_PRICE if classify else NUMBER_PRICE)
    return min(scored, key=lambda c: c.loss + price * np.log2(c.leaves))


@dataclass(frozen=True, slots=True)
class Judge:
    """Compares candidates by paired differences, whose error is far tighter than each score's."""

    forests: Sequence[FoldTrees]
    objective: Objective
    classify: bool

    def smallest_near_best(self, frontier: Sequence[PrunedTree]) -> PrunedTree:
        best = best_value(frontier, self.classify)
        smaller = (c for c in frontier if c.leaves < best.leaves)
        return self._first_within(STANDARD_ERRORS, smaller, best)

    def steadier(self, searched: PrunedTree, greedy: PrunedTree) -> PrunedTree:
        """Look-ahead does better on average, and one table's folds seldom tell the two apart."""
        if searched.leaves > greedy.leaves or greedy.leaves == 1:
            return self._first_within(0.0, [greedy], searched)
        return self._first_within(GREEDY_LEAD, [searched], greedy)

    def _first_within(
        self, errors: float, rivals: Iterable[PrunedTree], holder: PrunedTree
    ) -> PrunedTree:
        """The first rival whose loss is at most `errors` above the holder's, or else the holder."""
        scored = (rival for rival in rivals if rival.loss < np.inf)
        if holder.loss == np.inf:
            return next(scored, holder)
        parts, weights = self._parts(holder)
        share = np.full(len(parts), 1 / len(parts)) if weights is None else weights / weights.sum()
        for rival in scored:
            gaps = self._parts(rival)[0] - parts
            scale = np.abs(gaps).max() or 1.0  # Squares of huge losses would overflow.
            error = scale * np.linalg.norm(share * (gaps - gaps @ share) / scale)
            if rival.loss - holder.loss <= errors * error + 1e-12 * abs(holder.loss):
                return rival
        return holder

    def _parts(self, c: PrunedTree) -> tuple[Floats, Floats | None]:
        return self.objective.parts(self.forests[c.setting], c.shrinkage_rows, c.ccp_alpha)
