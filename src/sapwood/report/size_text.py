"""What trees of other sizes would score, and how to get them."""

import math

from sapwood.base.notices import Option
from sapwood.export.wording import counted, rounded
from sapwood.report.metric_words import metric_name, metric_title
from sapwood.report.speller import Speller
from sapwood.results.fit import FitResult


def size_rows(result: FitResult, speller: Speller) -> list[list[str]]:
    """A header, then a row for each metric. There are none if no other size was tried."""
    if result.tuning is None or len(result.tuning.by_limit) < 2:
        return []
    chosen, *others = sizes = result.tuning.by_limit
    this_tree = f"this tree ({counted(result.tree.n_leaves, 'leaf', 'leaves')})"
    limits = [str(each.max_leaves) for each in others]
    rows = [[f"with {speller.option(Option('max_leaf_nodes'))}", *limits, this_tree]]
    for metric in chosen.scores:
        scores = [each.scores[metric] for each in (*others, chosen)]
        finite = [each.scores[metric] for each in sizes if math.isfinite(each.scores[metric])]
        spread = max(finite, default=0) - min(finite, default=0)
        rows.append([metric_title(metric), *(_score_text(each, spread) for each in scores)])
    return rows


def size_note(result: FitResult) -> str:
    """How far to trust `size_rows`: no further than this tree's own score."""
    words = "Other sizes are estimated from tuning"
    shown = (
        [metric for size in result.tuning.by_limit for metric in size.scores]
        if result.tuning
        else []
    )
    score = result.evaluation.scores.get(shown[0]) if shown else None
    if score is None or not math.isfinite(margin := (score.high - score.low) / 2):
        return f"{words}, so their differences may be chance."
    own = f"this tree's {metric_name(shown[0])}"
    return f"{words}. Even {own} is uncertain by {_score_text(margin, margin)}."


def larger_tree_words(result: FitResult, speller: Speller) -> str:
    """What a tree would gain that is larger than any in `size_rows`."""
    cap, tuning = result.leaf_cap, result.tuning
    if tuning is None:
        no_cap = speller.option(Option("max_leaf_nodes", "none"))
        is_capped = cap is not None and result.tree.n_leaves >= cap - 1
        return f"Growth stopped at {cap} leaves; {no_cap} lifts that limit." if is_capped else ""
    larger, largest_shown = tuning.larger_tree, tuning.by_limit[-1].max_leaves or 0
    if larger is None or not larger.beyond_cap or min(larger.leaves - 1, cap or 0) < largest_shown:
        return ""
    gap = abs(larger.score - larger.chosen_score)
    before, after = (_score_text(score, gap) for score in (larger.chosen_score, larger.score))
    return (
        f"A larger tree ({larger.leaves:,} leaves) would take {metric_name(larger.metric)} from "
        f"{before} to {after}: try {speller.option(Option('max_leaf_nodes', larger.leaves))}."
    )


def _score_text(score: float, gap: float) -> str:
    """With enough digits to show a difference of `gap`."""
    if not math.isfinite(score):
        return "-"
    if abs(score) >= 10 or 0 < abs(score) + gap < 0.001:
        return rounded(score, gap)
    return f"{score:z.{3 + (0 < gap < 0.01) + (0 < gap < 0.001)}f}"
