"""Charts of scores with their intervals."""

import math

from sapwood.export.wording import printable
from sapwood.metrics.registry import own_metric
from sapwood.report.charts.axes import Axis, number_axis
from sapwood.report.charts.shapes import Span, Spans
from sapwood.report.metric_words import metric_title
from sapwood.results.comparison import Comparison
from sapwood.results.evaluation import Evaluation, Score


def score_span(score: Score, name: str = "") -> Span:
    return Span(name, score.value, score.low, score.high, score.folds, score.baseline)


def span_axis(title: str, spans: list[Span], *also: float) -> Axis:
    ends = [[span.value, span.low, span.high, span.mark, *span.dots] for span in spans]
    return number_axis(title, also, *ends)


def is_unit(score: Score) -> bool:
    """Whether 1 is the metric's upper end, so that it can share an axis with its like."""
    metric = own_metric(score.metric)
    return metric is not None and metric.high == 1


def own_axis(score: Score) -> Axis:
    """From 0 to 1 where that is the metric's range, and otherwise from 0 to past the score."""
    return span_axis("", [score_span(score)], 0, float(is_unit(score)))


def scores(result: Evaluation) -> Spans:
    """The leading score, and those that share its scale."""
    first, *others = result.scores.values()
    shown = [first, *(score for score in others if is_unit(score) and is_unit(first))]
    spans = [score_span(score, metric_title(score.metric)) for score in shown]
    return Spans("Scores on held-out rows", span_axis("Score", spans, 0), spans)


def ranking(result: Comparison) -> Spans:
    spans = [
        score_span(each.scores[result.metric], printable(name))
        for name, each in result.results.items()
    ]
    return Spans("Models, best first", span_axis(metric_title(result.metric), spans), spans)


def differences(result: Comparison) -> Spans:
    leader, *others = result.results
    gaps = {name: result.difference(name, leader) for name in others}
    spans = [Span(printable(name), g.value, g.low, g.high, (), 0.0) for name, g in gaps.items()]
    axis = span_axis(f"Difference in {metric_title(result.metric)}", spans)
    return Spans(f"Against {printable(leader)}", axis, spans, "no difference")


def bare_span(value: float | None, interval: tuple[float, float] | None) -> Span:
    """A span with no name, folds or baseline."""
    return Span("", math.nan if value is None else value, *(interval or (math.nan, math.nan)))
