"""Charts of scores with their intervals."""

import math

from sapwood.export.wording import printable
from sapwood.metrics.registry import builtin_metric
from sapwood.report.charts.axes import Axis, number_axis
from sapwood.report.charts.shapes import PointRange, PointRanges
from sapwood.report.metric_words import metric_name, metric_title
from sapwood.results.comparison import Comparison
from sapwood.results.evaluation import Evaluation, Score


def score_range(score: Score, name: str = "") -> PointRange:
    return PointRange(name, score.value, score.low, score.high, score.folds, score.baseline)


def range_axis(title: str, spans: list[PointRange], *also: float) -> Axis:
    ends = [[span.value, span.low, span.high, span.baseline, *span.folds] for span in spans]
    return number_axis(title, also, *ends)


def ends_at_one(score: Score) -> bool:
    """Whether 1 is the metric's upper end, so that it can share an axis with its like."""
    metric = builtin_metric(score.metric)
    return metric is not None and metric.high == 1


def metric_axis(score: Score) -> Axis:
    """From 0 to 1 where that is the metric's range, and otherwise from 0 to past the score."""
    return range_axis("", [score_range(score)], 0, float(ends_at_one(score)))


def scores(result: Evaluation) -> PointRanges:
    """The leading score, and those that share its scale."""
    first, *others = result.scores.values()
    shown = [first, *(score for score in others if ends_at_one(score) and ends_at_one(first))]
    spans = [score_range(score, metric_title(score.metric)) for score in shown]
    return PointRanges("Scores on held-out rows", range_axis("Score", spans, 0), spans)


def ranking(result: Comparison) -> PointRanges:
    spans = [
        score_range(each.scores[result.metric], printable(name))
        for name, each in result.results.items()
    ]
    return PointRanges("Models, best first", range_axis(metric_title(result.metric), spans), spans)


def differences(result: Comparison) -> PointRanges:
    leader, *others = result.results
    gaps = {name: result.difference(name, leader) for name in others}
    spans = [
        PointRange(printable(name), g.value, g.low, g.high, (), 0.0) for name, g in gaps.items()
    ]
    side = "left" if result[leader].scores[result.metric].higher_is_better else "right"
    title, band = f"Difference in {metric_name(result.metric)}: {side} is worse", result.negligible
    axis = range_axis(title, spans, -band, band)
    return PointRanges(f"Against {printable(leader)}", axis, spans, "no difference", band)


def bare_range(value: float | None, interval: tuple[float, float] | None) -> PointRange:
    """A span with no name, folds or baseline."""
    return PointRange("", math.nan if value is None else value, *(interval or (math.nan, math.nan)))
