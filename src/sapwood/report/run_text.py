"""The sentences that describe a run, for the terminal and for the report."""

import re
from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING

from rich.cells import cell_len

from sapwood.export.wording import counted, exact, percent, printable, rounded
from sapwood.report.metric_words import metric_name
from sapwood.report.scores_text import figure, interval
from sapwood.results.evaluation import Evaluation, Score

if TYPE_CHECKING:
    from sapwood.reading.columns.typed import ColumnType
    from sapwood.workflow.dataset import Reading
    from sapwood.workflow.fitting import FitResult

_KINDS = {
    "number": ("number", "numbers"),
    "category": ("category", "categories"),
    "ordered": ("ordered category", "ordered categories"),
    "boolean": ("true/false column", "true/false columns"),
    "date": ("date", "dates"),
    "datetime": ("time", "times"),
}
_LEVEL_COUNT = re.compile(r"^[\d,]+ levels?(, )?")
_REST = " and {:,} more (see the report)"
_TREES = {"id3": "An ID3", "c45": "A C4.5", "chaid": "A CHAID"}


def fit_verdict(result: "FitResult") -> str:
    """What the tree is worth, in a sentence."""
    tree = result.tree
    kind = "A proved optimal" if result.proved_optimal else _TREES.get(result.method, "A")
    name = f"{kind} tree of {counted(tree.n_leaves, 'leaf', 'leaves')}"
    if tree.n_leaves == 1:
        why = f"No split predicts {printable(tree.target)} better than chance would"
        recipe, rows = result.recipe, len(result.data)
        if (recipe.min_split or 0) > rows:
            why = f"--min-split {recipe.min_split} allows no split of {counted(rows)}"
        elif 2 * (recipe.min_leaf or 0) > rows:
            why = f"--min-leaf {recipe.min_leaf} allows no split of {counted(rows)}"
        return f"{why}, so the tree is a single leaf that gives every row the same answer."
    return verdict(name, result.evaluation, tree.target, "new rows")


def verdict(subject: str, evaluation: Evaluation, target: str | None, rows: str) -> str:
    """Say the leading score in plain words, and what it is to be measured against."""
    scores, about, positive = evaluation.scores, printable(target), evaluation.positive
    if list(evaluation.classes or ()) == [f"not {positive}", positive]:
        about += f" ({exact(positive)} or not)"
    lead = next(iter(scores.values()))
    weak = any(notice.code == "no-better-than-baseline" for notice in evaluation.warnings)
    end = ": not clearly better than guessing." if weak else "."
    if lead.reason:
        return f"{subject} has no {printable(lead.metric)} on {rows}: {lead.reason}."
    if lead.metric == "recall" and evaluation.positive is not None and "precision" in scores:
        return _screening(subject, evaluation, about, rows) + end
    if lead.metric == "recall":
        return (
            f"{subject} predicts {about} on {rows} with a mean recall over its classes of "
            f"{percent(lead.value)} ({_shares(lead)}), against {percent(lead.baseline)} "
            f"for guessing{end}"
        )
    if lead.metric == "accuracy":
        return (
            f"{subject} gets {about} right for {percent(lead.value)} of {rows} ({_shares(lead)}), "
            f"against {percent(lead.baseline)} for always guessing the commonest class{end}"
        )
    if lead.metric == "r2" and "mae" in scores:
        miss = scores["mae"]
        explained = percent(lead.value) if lead.value > 0 else "none"
        return (
            f"{subject} explains {explained} of the variation in {about} on {rows}, and misses by "
            f"{figure(miss.value, miss)} on average, against {figure(miss.baseline, miss)} "
            f"for always guessing the mean{end}"
        )
    return (
        f"{subject} predicts {about} on {rows} with {metric_name(lead.metric)} "
        f"{figure(lead.value, lead)} ({interval(lead)}), against "
        f"{figure(lead.baseline, lead)} for guessing{end}"
    )


def _screening(subject: str, evaluation: Evaluation, about: str, rows: str) -> str:
    recall, precision = evaluation.scores["recall"], evaluation.scores["precision"]
    cases = f"{rows.removeprefix('the ')} whose {about} is {exact(evaluation.positive)}"
    if recall.value == 0:
        words = f"{subject} catches none of the {cases}"
        if "roc_auc" in evaluation.scores and (area := evaluation.scores["roc_auc"]).low > 0.5:
            words += f", though its risks do rank them (ROC AUC {area.value:.2f})"
        return words
    return (
        f"{subject} catches {percent(recall.value)} of the {cases} ({_shares(recall)}), and is "
        f"right about {percent(precision.value)} of those that it flags, against "
        f"{percent(precision.baseline)} by chance"
    )


def _shares(score: Score) -> str:
    return f"{percent(score.low)} to {percent(score.high)}"


def target_words(evaluation: Evaluation, target: str | None) -> str:
    if evaluation.classes is None:
        return f"Target {printable(target)}: numbers (regression)."
    words = f"Target {printable(target)}: {len(evaluation.classes):,} classes"
    if evaluation.positive is None:
        return f"{words}; rates are means over them."
    return f"{words}, with {exact(evaluation.positive)} as positive."


def rows_words(reading: "Reading") -> str:
    words = f"{counted(reading.rows)} from {printable(reading.source)}"
    if reading.sampled is not None:
        words += f", of which {reading.sampled:,} were sampled"
    if reading.no_target:
        words += f"; {reading.no_target:,} dropped for having no target"
    return words + "."


def column_lines(reading: "Reading", room: int) -> list[str]:
    """How each predictor was typed, a line a kind, saying as much as fits in `room` cells."""
    lines = []
    for kind, total in Counter(each.kind for each in reading.types).most_common():
        types = [each for each in reading.types if each.kind == kind]
        heading = f"{counted(total, *_KINDS[kind])}: "
        line = heading + ", ".join(_described(each, in_full=True) for each in types)
        if cell_len(line) > room:
            # Those that were read in some special way come first.
            brief = (_described(each, in_full=False) for each in types)
            line = _as_many_as_fit(heading, sorted(brief, key=lambda w: w[-1] != ")"), room)
        lines.append(line)
    if left_out := [f"{printable(name)} ({why})" for name, why in reading.left_out.items()]:
        lines.append(_as_many_as_fit("Left out: ", left_out, room))
    return lines


def _described(column: "ColumnType", in_full: bool) -> str:
    remarks = [column.detail, f"{column.missing:,} missing" if column.missing else ""]
    if not in_full:
        remarks = [_LEVEL_COUNT.sub("", column.detail)]
    inside = ", ".join(filter(None, remarks))
    return printable(f"{column.name} ({inside})" if inside else column.name)


def _as_many_as_fit(heading: str, items: list[str], room: int) -> str:
    ends = accumulate((cell_len(item) + 2 for item in items), initial=cell_len(heading))
    shown = max(1, sum(end <= room - len(_REST) for end in ends) - 1)
    rest = _REST.format(len(items) - shown) if len(items) > shown else ""
    return heading + ", ".join(items[:shown]) + rest


def larger_words(result: "FitResult") -> str:
    """What a larger tree would gain."""
    larger, cap = result.larger, result.recipe.leaf_cap
    if larger is None:
        if result.sizes is not None:
            return "A larger tree would gain nothing: none did noticeably better in tuning."
        if result.method == "id3" and result.tree.n_leaves >= (cap or float("inf")) - 1:
            return f"Growth stopped at {cap} leaves; --max-leaves none lifts that limit."
        return ""
    gap = abs(larger.score - larger.chosen_score)
    before, after = (_told_apart(score, gap) for score in (larger.chosen_score, larger.score))
    words = (
        f"A larger tree ({larger.leaves:,} leaves) would take {metric_name(larger.metric)} "
        f"from {before} to {after}"
    )
    if larger.beyond_cap:
        return f"{words}: try --max-leaves {larger.leaves}."
    return f"{words}, which may be chance."


def _told_apart(score: float, gap: float) -> str:
    return rounded(score, gap) if gap < 0.001 or abs(score) >= 10 else f"{score:.3f}"
