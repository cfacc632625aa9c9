"""Charts of predicted classes. Each takes named evaluations: of one model, or of several."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.evaluation.summaries import ranking
from sapwood.evaluation.summaries.matrix import shown_matrix
from sapwood.export.palette import BLUE, VERMILION, tint
from sapwood.export.wording import exact, printable, shortened
from sapwood.metrics.counts import share
from sapwood.metrics.predictions import Predictions
from sapwood.report.charts.axes import number_axis, share_axis
from sapwood.report.charts.shapes import GUIDE, LINE_STYLES, Heatmap, Plot, Series, guide
from sapwood.results.evaluation import Evaluation

Models = Mapping[str, Evaluation]

_MAX_MATRIX_CLASSES = 25
_RISKIEST_FIRST = "Rows flagged, the riskiest first"


def named_models(results: Iterable[tuple[str, Evaluation]]) -> Models:
    return {shortened(printable(name)): result for name, result in results}


def class_name(data: Predictions, code: int) -> str:
    return shortened(exact((data.classes or ())[code]))


def roc(models: Models) -> Plot | None:
    lines = []
    for (name, curves), style in zip(_curves(models), LINE_STYLES, strict=False):
        x, y = np.append(0, curves.fall_out), np.append(0, curves.recall)
        lines.append(Series("line", x, y, _label(name, "AUC", curves.roc_auc), *style))
    if not lines:
        return None
    return Plot(
        "ROC curve",
        "What catching more costs in false alarms. The nearer the top left corner, the better."
        + _one_vs_rest_note(models),
        share_axis("False alarms (1 − specificity)"),
        share_axis("Caught (recall, sensitivity)"),
        [guide([0, 1], [0, 1], "chance"), *lines],
    )


def precision_recall(models: Models) -> Plot | None:
    found = list(_curves(models))
    if not found:
        return None
    lines = []
    for (name, curves), style in zip(found, LINE_STYLES, strict=False):
        # Steps, as average precision is summed. Slanted lines would claim more than was seen.
        x, y = np.append(0, curves.recall.repeat(2)[:-1]), curves.precision.repeat(2)
        label = _label(name, "average", curves.average_precision)
        lines.append(Series("line", x, y, label, *style))
    rates = {curves.prevalence for _, curves in found}
    chance = [guide([0, 1], [*rates] * 2, "chance")] if len(rates) == 1 else []
    return Plot(
        "Precision and recall",
        "How often a flag is right, as more are caught. The higher, the better."
        + _one_vs_rest_note(models),
        share_axis("Caught (recall, sensitivity)"),
        share_axis("Flags that are right (precision)", *(line.y for line in lines)),
        [*chance, *lines],
    )


def calibration(models: Models) -> Plot | None:
    found = {
        name: ranking.reliability_curve(data)
        for name, result in models.items()
        if (data := result.predictions.encoded).proba is not None
        and data.is_probability
        and data.n_classes > 1
    }
    if not found:
        return None
    series = [
        Series("trace", each.predicted, each.observed, name or "groups of rows", *style)
        for name, style in zip(models, LINE_STYLES, strict=False)
        if (each := found.get(name))  # A model keeps its colour, even if one before it is absent.
    ]
    if len(models) == 1:
        (only,) = found.values()
        whiskers = Series("whiskers", only.predicted, only.low, "95% interval", top=only.high)
        series = [whiskers, *series]
    data = next(iter(models.values())).predictions.encoded
    subject = "the likeliest class" if data.positive is None else class_name(data, data.positive)
    shown = [each for line in series for each in (line.x, line.y, line.top) if each is not None]
    x = share_axis(f"Predicted probability of {subject}", *shown)
    return Plot(
        "Calibration",
        "Whether the probabilities can be taken at face value. On the diagonal, they can.",
        x,
        share_axis("How often it came true", *shown),
        [guide([0, x.high], [0, x.high], "perfect"), *series],
    )


def cumulative_gains(models: Models) -> Plot | None:
    lines = [
        Series("line", np.append(0, curves.flagged), np.append(0, curves.recall), name, *style)
        for (name, curves), style in zip(_curves(models), LINE_STYLES, strict=False)
    ]
    if not lines:
        return None
    return Plot(
        "Cumulative gains",
        "How many true cases are caught by taking the riskiest rows first. The steeper, the better."
        + _one_vs_rest_note(models),
        share_axis(_RISKIEST_FIRST),
        share_axis("Caught (recall, sensitivity)"),
        [guide([0, 1], [0, 1], "chance"), *lines],
    )


def lift(models: Models) -> Plot | None:
    lines = [
        Series("line", *ranking.lift_by_share(curves), name, *style)
        for (name, curves), style in zip(_curves(models), LINE_STYLES, strict=False)
    ]
    if not lines:
        return None
    return Plot(
        "Lift",
        "How many times commoner true cases are among the riskiest rows than among all rows."
        + _one_vs_rest_note(models),
        share_axis(_RISKIEST_FIRST),
        number_axis("Lift (times the overall rate)", 0, *(line.y for line in lines)),
        [guide([0, 1], [1, 1], "chance"), *lines],
    )


CURVES = {
    "roc": roc,
    "precision_recall": precision_recall,
    "calibration": calibration,
    "cumulative_gains": cumulative_gains,
    "lift": lift,
}


def thresholds(data: Predictions) -> Plot | None:
    if data.positive is None or not ranking.charted_classes(data):
        return None
    counts = ranking.threshold_counts(
        data, data.positive, ranking.threshold_grid(data, data.positive)
    )
    rates = {
        "recall": counts.recall,
        "precision": counts.precision,
        "share flagged": counts.flagged,
    }
    return Plot(
        "Choosing a threshold",
        "A row is flagged when its score is at least the threshold.",
        number_axis(f"Threshold for {class_name(data, data.positive)}", counts.thresholds),
        share_axis("Rate"),
        [
            Series("line", counts.thresholds, rate, name, *style)
            for (name, rate), style in zip(rates.items(), LINE_STYLES, strict=False)
        ],
    )


def confusion(data: Predictions) -> Heatmap | None:
    if data.predicted is None:
        return None
    shown = shown_matrix(data.confusion, _MAX_MATRIX_CLASSES, data.classes or ())
    labels, title = [class_name(data, code) for code in shown.codes], "Confusion matrix"
    totals = shown.counts.sum(axis=1)
    strengths = 0.15 + 0.5 * np.nan_to_num(share(shown.counts, totals[:, None]))
    hues = np.where(np.eye(len(totals), dtype=bool), BLUE, VERMILION)
    note = ""
    if shown.n_others:
        labels.append(shown.other_name)
        title += f" of {data.n_classes:,} classes"
        hues[-1, -1], note = GUIDE, shown.note
    fills = np.where(shown.counts > 0, np.vectorize(tint)(hues, strengths), "")
    return Heatmap(title, labels, shown.counts, fills.tolist(), note)


def _curves(models: Models) -> Iterator[tuple[str, ranking.RankingCurves]]:
    """A curve for each of one model's classes, or for each model's positive class."""
    for name, result in models.items():
        data = result.predictions.encoded
        for code in ranking.charted_classes(data):
            if data.positive is not None:
                yield name or class_name(data, code), _as_scored(result, code)
            elif len(models) == 1:
                yield class_name(data, code), ranking.ranking_curves(data, code)


def _as_scored(result: Evaluation, code: int) -> ranking.RankingCurves:
    """A curve pools the folds, but its label must give the score that is reported: their mean."""
    names = [name for name in ("roc_auc", "average_precision") if name in result.scores]
    scored: dict[str, Any] = {name: result.scores[name].value for name in names}
    return replace(ranking.ranking_curves(result.predictions.encoded, code), **scored)


def _label(name: str, measure: str, area: float) -> str:
    return name if math.isnan(area) else f"{name} ({measure} {area:.2f})"


def _one_vs_rest_note(models: Models) -> str:
    data = next(iter(models.values())).predictions.encoded
    if data.positive is not None:
        return ""
    if data.n_classes > len(LINE_STYLES):
        return f" Each of the {len(LINE_STYLES)} largest classes stands against the rest."
    return " Each class stands against the rest."
