"""The parts that any evaluation has: its summary, scores, confusion matrix and curves."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from sapwood.evaluation.summaries import ranking as ranked
from sapwood.evaluation.summaries.errors import absolute_error_quantiles
from sapwood.export.wording import rounded
from sapwood.metrics.predictions import Predictions
from sapwood.report.charts import catalogue, classes
from sapwood.report.charts.scores import metric_axis, score_range
from sapwood.report.charts.shapes import Chart, Plot
from sapwood.report.html.rendering import joined, render
from sapwood.report.metric_words import meaning, percent_or_figure
from sapwood.report.scores_text import figure
from sapwood.report.tasks import TASK_VIEWS
from sapwood.results.evaluation import Evaluation, Score
from sapwood.tree.fitted import Decision

_TILES = 4
_EASIEST_METRICS = ("recall", "precision", "roc_auc", "mae", "rmse")
_ERROR_QUANTILES = {"Half": 0.5, "8 in 10": 0.8, "19 in 20": 0.95}
_MAX_CLASSES_SCORED = 50
_RARE = 0.1  # Rarer cases need an icon array of a thousand dots to show.


def summary(result: Evaluation, rows: str) -> Markup:
    """The first screen: a few scores, and what they mean for every hundred of `rows`."""
    data, names = result.predictions.encoded, list(result.scores)
    easiest = _EASIEST_METRICS if data.classes is None or data.positive is not None else ()
    order = dict.fromkeys([names[0], *(name for name in easiest if name in names), *names])
    # These would only repeat another: a mean recall is the balanced accuracy.
    repeats = {"mse", "balanced_accuracy" if data.positive is None and "recall" in names else ""}
    shown = [result.scores[name] for name in order if name not in repeats or name == names[0]]
    tiles = [score_cells(s, data.positive is not None, as_percent=True) for s in shown[:_TILES]]
    misses = None
    if data.classes is None:
        sizes = absolute_error_quantiles(data, tuple(_ERROR_QUANTILES.values()))
        widths = (sizes / (sizes[-1] or 1.0)).round(3).tolist()
        misses = list(zip(_ERROR_QUANTILES, map(rounded, sizes), widths, strict=True))
    sides = _class_and_rest(data, data.positive)
    return render(
        "summary", tiles=tiles, rows=rows, crowd=_icon_array(data), misses=misses, sides=sides
    )


def score_cells(score: Score, has_positive: bool, as_percent: bool = False) -> dict[str, Any]:
    def words(value: float | None) -> str:
        if value is None or math.isnan(value):
            return "–"
        return (percent_or_figure if as_percent else figure)(value, score)

    return {
        **{name: words(getattr(score, name)) for name in ("value", "baseline", "train", "spread")},
        "interval": "" if math.isnan(score.low) else f"{words(score.low)} to {words(score.high)}",
        "meaning": meaning(score.metric, has_positive),
        "score": score,
        "span": score_range(score),
        "axis": metric_axis(score),
    }


def tables(result: Evaluation, explained: bool = True) -> Markup:
    """The table of scores, and for classes the confusion matrix."""
    scores, methods = list(result.scores.values()), defaultdict(list)
    for score in scores:
        methods[score.method].append(score.metric)
    table = render(
        "scores",
        rows=[score_cells(score, result.positive is not None) for score in scores],
        trained=any(score.train is not None for score in scores),
        folded=any(len(score.folds) > 1 for score in scores),
        methods=methods,
        result=result,
        explained=explained,
        baseline=TASK_VIEWS[result.task].baseline,
    )
    return joined([table, confusion(result)])


def confusion(result: Evaluation) -> Markup:
    data = result.predictions.encoded
    if data.classes is None or data.predicted is None:
        return Markup()
    many = data.n_classes > 2 or data.positive is None
    return render(
        "confusion",
        sides=_class_and_rest(data, data.positive),
        outcomes=ranked.outcome_counts(data).tolist(),
        matrix=classes.confusion(data) if many else None,
        records=ranked.class_scores(data, _MAX_CLASSES_SCORED) if many else [],
        name=lambda code: classes.class_name(data, code),
        n_classes=data.n_classes,
    )


def curves(result: Evaluation) -> Markup:
    charts = catalogue(replace(result, model=None))  # A legend need not name the only model.
    return plot_grid(*(charts[name]() for name in TASK_VIEWS[result.task].curves))


def model_curves(models: classes.Models) -> Markup:
    """The curves of several models, drawn together."""
    return plot_grid(*(chart(models) for chart in classes.CURVES.values()))


def plot_grid(*charts: Chart | None) -> Markup:
    shown = [chart for chart in charts if isinstance(chart, Plot)]
    return render("figures", plots=shown) if shown else Markup()


def curves_and_slider(result: Evaluation, decision: Decision | None = None) -> Markup:
    data, threshold = result.predictions.encoded, None if decision is None else decision.threshold
    counts = [_slider_counts(data, code, threshold) for code in ranked.charted_classes(data)]
    slider = render("slider", tables=counts, chosen=threshold is not None) if counts else Markup()
    return joined([curves(result), slider])


def curves_title(result: Evaluation) -> str:
    return TASK_VIEWS[result.task].curves_title


def _class_and_rest(data: Predictions, code: int | None) -> tuple[str, str] | None:
    """What to call a class, and all that is not that class."""
    if code is None:
        return None
    name = classes.class_name(data, code)
    return name, classes.class_name(data, 1 - code) if data.n_classes == 2 else f"not {name}"


def _icon_array(data: Predictions) -> dict[str, Any] | None:
    """An icon array: a dot for each of 100 or 1,000 rows, grouped by the outcome."""
    if data.classes is None or data.predicted is None:
        return None
    outcomes = ranked.outcome_counts(data)
    is_rare = data.positive is not None and outcomes[:2].sum() < _RARE * outcomes.sum()
    size, height = (1_000, 20) if is_rare else (100, 5)
    counts = ranked.apportion(outcomes, size)
    ring = "a3.5 3.5 0 107 0a3.5 3.5 0 10-7 0"
    dots = [f"M{n // height * 10 + 1.5} {n % height * 10 + 5}{ring}" for n in range(size)]
    kinds = ("caught", "missed", "alarm", "cleared") if len(counts) == 4 else ("right", "wrong")
    groups = [
        (kind, "<1" if real and not n else f"{n:,}", Markup("".join(dots[end - n : end])))
        for kind, real, n, end in zip(kinds, outcomes, counts, counts.cumsum(), strict=True)
    ]
    return {"size": size, "box": f"0 0 {size // height * 10} {height * 10}", "groups": groups}


def _slider_counts(data: Predictions, code: int, threshold: float | None) -> dict[str, Any]:
    """The slider's counts: at each of its steps, and last at the threshold that it starts on."""
    steps = ranked.threshold_grid(data, code)
    start = 0.5 * data.is_probability if threshold is None else threshold
    counts = ranked.threshold_counts(data, code, np.append(steps, start))

    def compact(values: Any) -> list[float]:
        return [int(v) if v.is_integer() else v for v in np.asarray(values, float).tolist()]

    return {
        "sides": _class_and_rest(data, code),
        "thresholds": compact(np.minimum(counts.thresholds, np.finfo(float).max)),
        "step": float(f"{steps[1] - steps[0]:.1g}"),
        "caught": compact(counts.true_positives),
        "alarms": compact(counts.false_positives),
        "positives": counts.positives,
        "negatives": counts.negatives,
    }
