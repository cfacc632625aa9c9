"""What a self-tuning tree's other sizes scored while it was tuned."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.evaluation.metric_choice import TASK_METRICS
from sapwood.metrics.registry import builtin_metric, get_metric
from sapwood.results.evaluation import Evaluation
from sapwood.results.fit import LargerTree, SizeScore, Tuning

_LEAF_LIMITS = (4, 8, 16, 32)
# The tuned scores of goals that are better when lower. A metric knows its own direction.
_GOAL_LOSSES = ("share_flagged", "cost")
# The very best size is often huge, and barely ahead of a far smaller one.
_SHARE_OF_BEST_GAIN = 0.8
_MIN_RELATIVE_GAIN = 0.002


def tuning_of(estimator: Any, evaluation: Evaluation, prefer_curve: bool) -> Tuning | None:
    """`prefer_curve` says that accuracy or R² means more to the user than the tuned score."""
    if not hasattr(estimator, "size_scores_"):
        return None
    sizes, tree = estimator.size_scores_, estimator.tree_
    curve_metric = TASK_METRICS[tree.task].reported[0]  # As the `score` method gives.
    leaves, merits = np.array(sizes["leaves"]), _merits(estimator)
    shown = {curve_metric: sizes["validation"]} if prefer_curve else {}
    if not (prefer_curve and estimator.scoring_ == "mse"):  # That would only repeat R².
        shown[estimator.scoring_] = sizes["score"]

    chosen = int(np.abs(leaves - tree.n_leaves).argmin())
    shown = {name: _anchored(name, scores, chosen, evaluation) for name, scores in shown.items()}

    def scored(limit: int | None, at: int) -> SizeScore:
        return SizeScore(limit, {metric: scores[at] for metric, scores in shown.items()})

    # A limit is left out where no tree was grown past the one before it.
    limits = [limit for limit in _LEAF_LIMITS if limit // 2 < leaves.max()]
    best_within = [scored(limit, int(merits[leaves <= limit].argmax())) for limit in limits]
    if estimator.size == "small":  # Whoever wants a small tree is not advised to grow a huge one.
        merits = merits[leaves <= _LEAF_LIMITS[-1]]
    return Tuning(
        size=estimator.size,
        metric=estimator.scoring_,
        curve_metric=curve_metric,
        best_params=estimator.best_params_,
        size_scores=sizes,
        by_limit=(scored(None, chosen), *best_within),
        larger_tree=_larger_tree(estimator, merits, chosen, curve_metric if prefer_curve else None),
    )


def _anchored(name: str, scores: list[float], chosen: int, evaluation: Evaluation) -> list[float]:
    """Tuning's scores flatter, so only their differences are kept, around the nested score."""
    if name not in evaluation.scores or evaluation.scores[name].reason:
        return scores
    moved = evaluation.scores[name].value + (np.array(scores) - scores[chosen])
    metric = builtin_metric(name)
    return (moved if metric is None else moved.clip(metric.low, metric.high)).tolist()


def _merits(estimator: Any) -> Floats:
    """The tuned score of each size, turned so that higher is better."""
    scores, metric = np.array(estimator.size_scores_["score"]), estimator.scoring_
    # A scikit-learn scorer's name has lost its "neg_" here, and would not be found again.
    known = metric if builtin_metric(metric) else estimator.scoring
    is_loss = metric in _GOAL_LOSSES or not get_metric(known).higher_is_better
    return np.nan_to_num(-scores if is_loss else scores, nan=-np.inf)


def _larger_tree(
    estimator: Any, merits: Floats, chosen: int, curve_metric: str | None
) -> LargerTree | None:
    """Sizes are judged by the tuned score. The gain is told in `curve_metric` if that rises too."""
    sizes, metric = estimator.size_scores_, estimator.scoring_
    scores, gains = sizes["score"], merits[chosen:] - merits[chosen]
    if not gains.max() > _MIN_RELATIVE_GAIN * abs(scores[chosen]):
        return None
    larger = chosen + int(np.argmax(gains >= _SHARE_OF_BEST_GAIN * gains.max()))
    if curve_metric and sizes["validation"][larger] > sizes["validation"][chosen]:
        metric, scores = curve_metric, sizes["validation"]
    leaves = int(sizes["leaves"][larger])
    return LargerTree(
        leaves=leaves,
        metric=metric,
        score=float(scores[larger]),
        chosen_score=float(scores[chosen]),
        beyond_cap=bool(leaves > (estimator.max_leaf_nodes or np.inf)),
    )
