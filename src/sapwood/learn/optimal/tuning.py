"""Choosing an optimal tree's depth and size by cross-validation, within one budget of work.

Each size is searched on each fold. The greedy tuner's rule then chooses among those trees and
their pruned and shrunk forms.
"""

from collections.abc import Sequence

from sapwood.base.arrays import Indices
from sapwood.base.threads import thread_map
from sapwood.data.rows import Rows
from sapwood.learn.optimal.anytime import OptimalSearch, Outcome
from sapwood.learn.settings import Settings
from sapwood.learn.tuning.fold_trees import joined, planted
from sapwood.learn.tuning.folds import as_grown, hold_out
from sapwood.learn.tuning.objectives import Objective
from sapwood.learn.tuning.tune import Tuned, choose

# Shared by all the searches of the cross-validation, and then given to the chosen size alone.
TRIAL_EFFORT = 0.7
FINAL_EFFORT = 0.5


def sizes_within(depth: int, max_leaves: int | None, loss: str, min_leaf: int) -> list[Settings]:
    """Full trees of each depth, and three lopsided ones. Pruning gives the sizes between."""
    shapes = [(2, 3), (3, 4), (3, 6), *((deep, 2**deep) for deep in range(1, depth + 1))]
    most = max_leaves or 2**depth
    capped = {(deep, min(leaves, most)) for deep, leaves in shapes if deep <= depth}
    return [
        Settings(criterion=loss, max_depth=deep, max_leaves=leaves, min_leaf=min_leaf)
        for deep, leaves in sorted(capped)
    ]


def tune_optimal(
    training: Rows,
    sizes: Sequence[Settings],
    pairs: Sequence[tuple[Indices, Indices]],
    objective: Objective,
    threads: int,
) -> tuple[Tuned, bool]:
    """Also return whether the chosen tree's splits are proved optimal for its size."""
    loss, min_leaf = sizes[0].criterion, sizes[0].min_leaf
    effort = TRIAL_EFFORT / (len(pairs) + 1) / max(len(sizes) - 1, 1)  # A stump is nearly free.

    def best(search: OptimalSearch, size: Settings, effort: float) -> Outcome:
        return search.best(size.max_depth or 1, size.max_leaves or 2, effort)

    def on_fold(fold: int) -> list:
        train, test = pairs[fold]
        search = OptimalSearch(training.take(train), loss, min_leaf)
        trees = [as_grown(best(search, size, effort).tree) for size in sizes]
        return [planted(hold_out(tree, training, test), False) for tree in trees]

    search = OptimalSearch(training, loss, min_leaf, threads)
    outcomes = [best(search, size, effort) for size in sizes]
    by_size = zip(*thread_map(on_fold, range(len(pairs)), threads), strict=True)
    forests = [joined(parts) for parts in by_size]

    def chosen() -> Tuned:
        wholes = [as_grown(outcome.tree) for outcome in outcomes]
        return choose(sizes, wholes, forests, objective, None)

    tuned = chosen()
    if not outcomes[at := tuned.choice.setting].proved and tuned.tree.n_leaves > 1:
        outcomes[at] = best(search, sizes[at], FINAL_EFFORT)
        tuned = chosen()
    outcome = outcomes[tuned.choice.setting]
    return tuned, outcome.proved and outcome.tree.n_leaves == tuned.tree.n_leaves
