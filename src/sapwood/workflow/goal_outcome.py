"""Judging a recipe's goal by held-out scores."""

import math
from typing import Literal

from sapwood.metrics.registry import get_metric
from sapwood.metrics.thresholds import Goal
from sapwood.results.evaluation import Evaluation
from sapwood.results.goal import GoalOutcome
from sapwood.tree.fitted import Tree
from sapwood.workflow.recipe import Recipe

_ROUNDING = 1e-12


def goal_outcome(recipe: Recipe, tree: Tree, evaluation: Evaluation) -> GoalOutcome | None:
    """None if the tree was not tuned for a goal."""
    if tree.decision is None:
        return None
    if recipe.goals:
        goal = Goal.among(**{name: recipe.params[name] for name in recipe.goals})
        metric = recipe.goals[0].removeprefix("min_")
    else:  # An F score is the one metric that brings a threshold with it.
        f_score = get_metric(recipe.metric or "")
        goal, metric = Goal.among(beta=f_score.beta), f_score.name
    assert goal is not None
    flags, met, cost_without_tree = _who_is_flagged(tree, tree.decision.positive), None, None
    if goal.kind == "cost_ratio":
        (value, cost_without_tree), low, high = _costs(goal.level, evaluation), math.nan, math.nan
    else:
        score = evaluation.scores[metric]
        value, low, high = score.value, score.low, score.high
    if goal.kind.startswith("min_"):
        if flags == "nobody":  # Whatever the folds' trees scored, this one finds nothing.
            met = False
        elif not math.isnan(value):
            met = bool(value >= goal.level - _ROUNDING)
    return GoalOutcome(
        goal=goal,
        confidence=recipe.params.get("recall_confidence"),
        flags=flags,
        value=value,
        low=low,
        high=high,
        cost_without_tree=cost_without_tree,
        met=met,
    )


def _who_is_flagged(tree: Tree, positive: int) -> Literal["nobody", "some", "everybody"]:
    flagged = tree.decided_class[tree.is_leaf] == positive
    return "everybody" if flagged.all() else "some" if flagged.any() else "nobody"


def _costs(ratio: float, evaluation: Evaluation) -> tuple[float, float]:
    """The mean cost of a row: with the tree, and with the cheaper of flagging all or none."""
    matrix = evaluation.confusion
    assert matrix is not None
    without_tree = min(ratio * (matrix.tp + matrix.fn), matrix.fp + matrix.tn)
    n_rows = float(matrix.counts.sum())
    return (ratio * matrix.fn + matrix.fp) / n_rows, without_tree / n_rows
