"""The search: greedy trees of each leaf minimum, then a look-ahead tree, at every size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.base.arrays import Indices
from sapwood.base.threads import thread_map
from sapwood.data.rows import Rows
from sapwood.learn.greedy.column_cache import ColumnCache
from sapwood.learn.greedy.growth import Grown
from sapwood.learn.lookahead.bins import Hints, hints_of
from sapwood.learn.lookahead.effort import Effort, effort_for
from sapwood.learn.lookahead.search import Searched, look_ahead
from sapwood.learn.pruning import falls
from sapwood.learn.settings import Settings
from sapwood.learn.tuning.choice import Judge, PrunedTree, best_value, candidates_of, frontier_of
from sapwood.learn.tuning.fold_trees import FoldTrees, joined, planted
from sapwood.learn.tuning.folds import grow_on, hold_out
from sapwood.learn.tuning.goals import GoalLoss
from sapwood.learn.tuning.objectives import Objective, SquaredLoss
from sapwood.learn.tuning.sizes import size_scores
from sapwood.metrics.thresholds import OperatingPoint
from sapwood.tree.evidence import summed_upward
from sapwood.tree.fitted import Decision, Tree
from sapwood.tree.reshape import collapse, shrink, stand_ins

# Stands for the fold whose training rows are all rows.
_WHOLE = -1
# A final tree may flag this much more of the rows than its folds' trees did.
_SLACK = 0.05
Grower = Callable[[int, Indices | None], Grown]


@dataclass(frozen=True, slots=True)
class Tuned:
    tree: Tree
    growth: Settings
    choice: PrunedTree
    sizes: dict[str, list[Any]]  # The best candidate of each size, also beyond the cap.
    cut: OperatingPoint | None  # How the goal fared on the held-out rows.
    looked_ahead: bool


def tune(
    training: Rows,
    settings: Sequence[Settings],
    pairs: Sequence[tuple[Indices, Indices]],
    objective: Objective,
    *,
    ahead: Settings | None = None,
    max_leaves: int | None = None,
    threads: int = 1,
) -> Tuned:
    """`settings` are for the greedy trees, and `ahead` for the look-ahead tree, if any."""
    prepared, contest = ColumnCache(training, threads), _Contest(objective, max_leaves)
    hints: dict[int, Hints] = {}

    def greedy(growth: Settings, fold: int, rows: Indices | None) -> Grown:
        grown = grow_on(training, growth, rows, prepared)
        if ahead and fold not in hints:
            hints[fold] = hints_of(grown)
        return grown

    def searched(growth: Settings, effort: Effort, fold: int, rows: Indices | None) -> Grown:
        part = training if rows is None else training.take(rows)
        return look_ahead(part, growth, effort, hints[fold])

    def enter(growth: Settings, grower: Grower) -> None:
        contest.enter(growth, *_cross_grow(training, pairs, grower, objective, threads))

    for growth in settings:
        enter(growth, partial(greedy, growth))
    classify = training.target.classes is not None
    greedy_leaves = best_value(frontier_of(contest.candidates, max_leaves), classify).leaves
    if ahead and (effort := effort_for(training, greedy_leaves, max_leaves)):
        enter(ahead, partial(searched, ahead, effort))
    return contest.result()


def choose(
    settings: Sequence[Settings],
    wholes: Sequence[Grown],
    forests: Sequence[FoldTrees],
    objective: Objective,
    max_leaves: int | None,
) -> Tuned:
    """Choose among the settings, given each one's tree on all rows and its folds' trees."""
    contest = _Contest(objective, max_leaves)
    for entry in zip(settings, wholes, forests, strict=True):
        contest.enter(*entry)
    return contest.result()


def _cross_grow(
    training: Rows,
    pairs: Sequence[tuple[Indices, Indices]],
    grower: Grower,
    objective: Objective,
    threads: int,
) -> tuple[Grown, FoldTrees]:
    # A cut for a recall is placed by all of a tree's leaves, also those that no row reaches.
    reached_only = not isinstance(objective, GoalLoss) or objective.goal.kind != "min_recall"

    def grow_one(fold: int) -> Any:
        if fold == _WHOLE:
            return grower(fold, None)
        train, test = pairs[fold]
        return planted(hold_out(grower(fold, train), training, test), reached_only)

    whole, *parts = thread_map(grow_one, range(_WHOLE, len(pairs)), threads)
    return whole, joined(parts)


def _flagged(tree: Tree) -> float:
    """The share of the training weight that the tree's threshold flags."""
    assert tree.decision is not None
    flags = tree.is_leaf & (tree.decided_class == tree.decision.positive)
    return float(tree.weight[flags].sum() / tree.weight[0])


class _Contest:
    """The settings entered so far, each with its tree on all rows and its folds' trees."""

    def __init__(self, objective: Objective, cap: int | None) -> None:
        self._objective, self._cap = objective, cap
        self._settings: list[Settings] = []
        self._wholes: list[Grown] = []
        self._forests: list[FoldTrees] = []
        self.candidates: list[PrunedTree] = []

    def enter(self, growth: Settings, whole: Grown, forest: FoldTrees) -> None:
        setting = len(self._settings)
        self.candidates += candidates_of(setting, whole, forest, self._objective, self._cap)
        self._settings.append(growth)
        self._wholes.append(whole)
        self._forests.append(forest)

    def result(self) -> Tuned:
        objective, choice = self._objective, self._choice()
        tree, cut = self._final(choice)
        if isinstance(objective, GoalLoss):
            # The final tree is not the folds' trees. Where a recall takes one of its large leaves
            # too, it flags far more than they did, and has to compete on what it really flags.
            while objective.goal.kind == "min_recall" and _flagged(tree) > choice.loss + _SLACK:
                self.candidates.remove(choice)
                self.candidates.append(choice._replace(loss=_flagged(tree)))
                choice = self._choice()
                tree, cut = self._final(choice)
            tree = self._tidied(tree, choice)
            choice = choice._replace(leaves=tree.n_leaves)
        frontier = frontier_of([choice, *(c for c in self.candidates if c.leaves != choice.leaves)])
        scores = size_scores(frontier, self._wholes, self._forests, objective.sign)
        if cut is not None:  # A tree that misses its precision flags nobody, and so recalls nobody.
            scores["score"] = [max(score, 0.0) for score in scores["score"]]
        return Tuned(tree, self._settings[choice.setting], choice, scores, cut, self._ahead(choice))

    def _final(self, choice: PrunedTree) -> tuple[Tree, OperatingPoint | None]:
        objective, whole = self._objective, self._wholes[choice.setting]
        pruned = collapse(whole.tree, falls(whole.alphas, choice.ccp_alpha))
        tree = shrink(pruned, choice.shrinkage_rows)
        if not isinstance(objective, GoalLoss):
            return tree, None
        cut = objective.cut(self._forests[choice.setting], choice.shrinkage_rows, choice.ccp_alpha)
        threshold = objective.threshold(tree, pruned.value[:, objective.positive], cut)
        return replace(tree, decision=Decision(objective.positive, threshold)), cut

    def _tidied(self, tree: Tree, choice: PrunedTree) -> Tree:
        """Drop the splits that change no decision, and are too weak to sharpen the risks.

        A goal may prune lightly to keep one weak split that matters, and much noise stays with it.
        """
        whole, brier = self._wholes[choice.setting], SquaredLoss(classify=True)
        sizes = candidates_of(choice.setting, whole, self._forests[choice.setting], brier, None)
        plain = Judge(self._forests, brier, classify=True).smallest_near_best(frontier_of(sizes))
        cut = falls(whole.alphas, choice.ccp_alpha)
        in_tree = stand_ins(whole.tree.parent, cut) == np.arange(len(cut))
        decisions = np.zeros(tree.value.shape)
        decisions[np.arange(tree.n_nodes), tree.decided_class] = tree.is_leaf
        unanimous = np.count_nonzero(summed_upward(tree.parent, decisions), axis=1) == 1
        return collapse(tree, unanimous & falls(whole.alphas[in_tree], plain.ccp_alpha))

    def _ahead(self, candidate: PrunedTree) -> bool:
        return isinstance(self._wholes[candidate.setting], Searched)

    def _choice(self) -> PrunedTree:
        judge = Judge(self._forests, self._objective, self._wholes[0].tree.classes is not None)
        greedy = frontier_of((c for c in self.candidates if not self._ahead(c)), self._cap)
        choice = judge.smallest_near_best(greedy)
        if searched := frontier_of(filter(self._ahead, self.candidates), self._cap):
            return judge.steadier(judge.smallest_near_best(searched), choice)
        return choice
