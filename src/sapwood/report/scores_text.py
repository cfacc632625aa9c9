"""Plain-text views of scores, evaluations and comparisons."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from sapwood.base.notices import Notice
from sapwood.export.tabular import aligned
from sapwood.export.wording import printable
from sapwood.metrics.confusion import ConfusionMatrix
from sapwood.results.comparison import Comparison
from sapwood.results.evaluation import Evaluation, Score

_WIDTH = 88
_MAX_CLASSES_SHOWN = 8


def describe(result: Evaluation | Comparison) -> str:
    blocks = _evaluation(result) if isinstance(result, Evaluation) else _comparison(result)
    return with_warnings(blocks, result.warnings)


def with_warnings(blocks: list[list[str]], notices: Iterable[Notice]) -> str:
    """Blocks of lines and then the warnings, with a blank line between each two."""
    warnings = [line for notice in notices for line in _wrapped(f"Warning: {printable(notice)}")]
    return "\n\n".join("\n".join(block) for block in (*blocks, warnings) if block)


def figure(value: float | None, score: Score) -> str:
    """A number of this score's kind, with the digits that its interval needs."""
    if value is None or math.isnan(value):
        return "-"
    size, width = max(abs(score.value), abs(score.baseline)), score.high - score.low
    if size >= 1e12 or 0 < size < 1e-4 or abs(value) >= 1e12:
        return f"{value:.3g}"
    decimals = 3 if not size >= 10 else max(0, 3 - int(math.log10(size)))
    if 0 < width < math.inf:
        decimals = max(decimals, min(-math.floor(math.log10(width)), 8))
    return f"{value:z,.{decimals}f}"


def interval(score: Score) -> str:
    return "-" if score.reason else f"{figure(score.low, score)} to {figure(score.high, score)}"


def score_line(score: Score) -> str:
    name = printable(score.metric)
    if score.reason:
        return f"{name} is undefined: {score.reason}"
    return (
        f"{name} {figure(score.value, score)} (95% interval {interval(score)}; "
        f"baseline {figure(score.baseline, score)})"
    )


def setting_text(value: object) -> str:
    """A parameter's value, with a float cut to four digits."""
    return f"{value:.4g}" if isinstance(value, float) else printable(value)


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    return [line.rstrip() for line in aligned(rows)]


def score_rows(scores: Iterable[Score]) -> list[list[str]]:
    """A header, then a row of cells for each score."""
    scores = list(scores)
    rows = [["metric", "score", "95% interval", "baseline", "training", "fold sd"]]
    for score in scores:
        value = "undefined" if score.reason else figure(score.value, score)
        others = (figure(each, score) for each in (score.baseline, score.train, score.spread))
        rows.append([printable(score.metric), value, interval(score), *others])
    shown = 4 + any(s.train is not None for s in scores) + any(len(s.folds) > 1 for s in scores)
    return [row[:shown] for row in rows]


def confusion_lines(matrix: ConfusionMatrix) -> list[str]:
    if len(matrix.labels) > _MAX_CLASSES_SHOWN:
        return []
    names = [printable(label) for label in matrix.labels]
    form = ",d" if matrix.counts.dtype.kind == "i" else ",.6g"
    rows = [
        [f"truly {name}", *(format(count, form) for count in counts)]
        for name, counts in zip(names, matrix.counts.tolist(), strict=True)
    ]
    return table_lines([["predicted:", *names], *rows])


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _context(result: Evaluation) -> str:
    words = f"{result.n_rows:,} rows; {result.method}."
    if result.positive is not None:
        return f"{words} Positive class: {printable(result.positive)}."
    return f"{words} Rates are means over the classes." if result.classes else words


def _evaluation(result: Evaluation) -> list[list[str]]:
    scores = list(result.scores.values())
    notes = [score_line(score) + "." for score in scores if score.reason]
    pooled = [s.metric for s in scores if s.method.startswith("pooled") and not s.reason]
    if pooled and result.folds:
        notes.append(f"Pooled, since some folds have no score of their own: {', '.join(pooled)}.")
    confusion = result.confusion
    return [
        _wrapped((f"{result.model} on " if result.model else "") + _context(result)),
        table_lines(score_rows(scores)) + [line for note in notes for line in _wrapped(note)],
        [] if confusion is None else confusion_lines(confusion),
    ]


def comparison_verdict(comparison: Comparison) -> str:
    metric = printable(comparison.metric)
    if comparison.best is None:
        reason = next(iter(comparison.results.values())).scores[comparison.metric].reason
        return f"No winner: {metric} is undefined for every model, as {reason}."
    if comparison.winner is not None:
        return f"{printable(comparison.winner)} has the best {metric}, by more than chance."
    others = " or ".join(map(printable, comparison.tied))
    return (
        f"A tie: {printable(comparison.best)} leads on {metric}, but cannot be told from {others}."
    )


def comparison_rows(comparison: Comparison) -> list[list[str]]:
    leader = next(iter(comparison.results))
    rows = [["model", printable(comparison.metric), "95% interval", "against the first", "p", ""]]
    for name, result in comparison.results.items():
        score = result.scores[comparison.metric]
        against = ["", "", ""]
        if name != leader and not math.isnan((gap := comparison.difference(name, leader)).p_value):
            against = [
                f"{figure(gap.value, score)} ± {figure(gap.high - gap.value, score)}",
                "<0.001" if gap.p_value < 0.001 else f"{gap.p_value:.3f}",
                "tie" if gap.tie else "worse",
            ]
        value = "undefined" if score.reason else figure(score.value, score)
        rows.append([printable(name), value, interval(score), *against])
    first = comparison.results[leader].scores[comparison.metric]
    return [*rows, ["(baseline)", figure(first.baseline, first), "", "", "", ""]]


def _comparison(comparison: Comparison) -> list[list[str]]:
    context = _context(next(iter(comparison.results.values())))
    return [
        _wrapped(comparison_verdict(comparison))
        + _wrapped(f"{len(comparison)} models on {context}"),
        table_lines(comparison_rows(comparison)),
    ]
