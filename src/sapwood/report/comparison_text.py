"""A comparison in words: its verdict, its reason, and what each model is."""

import math
import re
from collections.abc import Iterable
from statistics import median_low

from sapwood.base.notices import Notice
from sapwood.export.wording import counted, printable, shortened
from sapwood.report.scores_text import (
    context,
    figure,
    interval,
    table_lines,
    with_warnings,
    wrapped,
)
from sapwood.results.comparison import NEGLIGIBLE_SHARE, Comparison, Standing

_MAX_DESCRIPTION = 400
# These warnings quote a model's own scores, and say the same whatever those are.
_WITH_FIGURES = ("no-better-than-baseline", "overfit", "unstable-folds", "flags-everybody")


def comparison_text(comparison: Comparison) -> str:
    opening = f"{len(comparison)} models on {context(next(iter(comparison.results.values())))}"
    models = [f"{printable(name)}: {model_words(comparison, name)}" for name in comparison]
    blocks = [
        wrapped(comparison_verdict(comparison)) + wrapped(opening),
        table_lines(comparison_rows(comparison)),
        wrapped(power_words(comparison)),
        [line for words in models for line in wrapped(words)],
    ]
    return with_warnings(blocks, merged_warnings(comparison, comparison.warnings))


def merged_warnings(comparison: Comparison, notices: Iterable[Notice]) -> list[Notice]:
    """A warning that several models share is said of the best of them, and names the rest."""
    alike: dict[tuple[str, bool, str], list[tuple[str, Notice]]] = {}
    for notice in notices:
        owners = (name for name in comparison if notice.message.startswith(f"{name}: "))
        owner = max(owners, key=len, default="")
        words = notice.message.removeprefix(f"{owner}: ")
        if owner and notice.code in _WITH_FIGURES:
            words = re.sub(r"-?\d+(\.\d+|%)", "", words)
        alike.setdefault((notice.code, bool(owner), words), []).append((owner, notice))
    merged = []
    for (_, first), *rest in alike.values():
        others = _joined([name for name, _ in rest])
        also = f" The same goes for {others}." if others else ""
        merged.append(Notice(first.code, first.message + also))
    return merged


def comparison_verdict(comparison: Comparison) -> str:
    metric, best = printable(comparison.metric), printable(comparison.best)
    if comparison.best is None:
        reason = next(iter(comparison.results.values())).scores[comparison.metric].reason
        return f"No winner: {metric} is undefined for every model, as {reason}."
    if comparison.winner is not None:
        return f"{best} has the best {metric}, by more than chance."
    undecided, equal = _named(comparison, "undecided", "or"), _named(comparison, "about equal")
    if undecided:
        verdict = f"Undecided: {best} leads on {metric}, but these folds cannot tell whether it "
        return f"{verdict}is better than {undecided}." + f" It is about equal to {equal}." * bool(
            equal
        )
    if equal:
        return f"A tie: {best} is about equal to {equal} on {metric}, so prefer the simpler."
    unscored = _named(comparison, "no score")
    return f"No winner: {best} has the best {metric}, but it is undefined for {unscored}."


def _named(comparison: Comparison, standing: Standing, last: str = "and") -> str:
    names = [printable(name) for name in comparison if comparison.standing(name) == standing]
    return _joined(names, last)


def _joined(names: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def comparison_rows(comparison: Comparison) -> list[list[str]]:
    """A header, a row for each model, and the baseline."""
    leader, first = next(iter(comparison.results.items()))
    rows = [["model", printable(comparison.metric), "95% interval", "against the first", "p", ""]]
    for name, result in comparison.results.items():
        score, against = result.scores[comparison.metric], ["", ""]
        if name != leader and not math.isnan((gap := comparison.difference(name, leader)).p_value):
            against = [
                f"{figure(gap.value, score)} ± {figure(gap.detectable, score)}",
                "<0.001" if gap.p_value < 0.001 else f"{gap.p_value:.3f}",
            ]
        value = "undefined" if score.reason else figure(score.value, score)
        standing = comparison.standing(name) or ""
        rows.append([printable(name), value, interval(score), *against, standing])
    score = first.scores[comparison.metric]
    return [*rows, ["(baseline)", figure(score.baseline, score), "", "", "", ""]]


def power_words(comparison: Comparison) -> str:
    """How large a difference the folds could have detected, and how small a one is negligible."""
    leader, *others = comparison
    score = comparison[leader].scores[comparison.metric]
    sizes = [comparison.difference(name, leader).detectable for name in others]
    if not (sizes := [size for size in sizes if math.isfinite(size)]):
        return ""
    least, most = figure(min(sizes), score), figure(max(sizes), score)
    size = least if least == most else f"{least} to {most}, depending on the model"
    words = f"These folds could detect a difference larger than {size} (the figure after ±). "
    if not comparison.negligible:
        return f"{words}No model beats guessing, so none is called about equal."
    return (
        f"{words}A model is about equal to the first if it is surely within "
        f"{figure(comparison.negligible, score)}, which is {NEGLIGIBLE_SHARE:.0%} of the first's "
        "lead over guessing."
    )


def model_words(comparison: Comparison, name: str) -> str:
    """What a model is, and whether it was tuned."""
    if comparison.descriptions is None:
        return f"{comparison[name].model}."
    described = comparison.descriptions[name]
    words = shortened(printable(described.what), _MAX_DESCRIPTION)
    if leaves := [fold.tree.n_leaves for fold in comparison[name].folds if fold.tree is not None]:
        words += f", with {counted(median_low(leaves), 'leaf', 'leaves')} in a typical fold"
    if described.tuning is None:
        return f"{words}. Not tuned."
    return f"{words}. Tuned in each fold: {printable(described.tuning)}."
