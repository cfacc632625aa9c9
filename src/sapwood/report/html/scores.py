"""The parts that any evaluation has: its summary, scores, confusion matrix and curves."""

import math
from typing import Any

import numpy as np
from markupsafe import Markup

from sapwood.evaluation.summaries import ranking as ranked
from sapwood.evaluation.summaries.errors import usual_misses
from sapwood.export.wording import rounded
from sapwood.metrics.predictions import Predictions
from sapwood.report.charts import classes, numbers
from sapwood.report.charts.scores import own_axis, score_span
from sapwood.report.charts.shapes import Plot
from sapwood.report.html.rendering import joined, render
from sapwood.report.metric_words import meaning, plain_figure
from sapwood.report.scores_text import figure
from sapwood.report.task_words import TASK_WORDS
from sapwood.results.evaluation import Evaluation, Score

_TILES = 4
_PLAINEST = ("recall", "precision", "roc_auc", "mae", "rmse")
_MISSES = {"Half": 0.5, "8 in 10": 0.8, "19 in 20": 0.95}
_MOST_CLASS_RECORDS = 50
_RARE = 0.1  # Rarer cases need a crowd of a thousand to show.


def summary(result: Evaluation, rows: str) -> Markup:
    """The first screen: a few scores, and what they come to in a crowd of `rows`."""
    data, names = result.predictions.encoded, list(result.scores)
    plain = _PLAINEST if data.classes is None or data.positive is not None else ()
    order = dict.fromkeys([names[0], *(name for name in plain if name in names), *names])
    # These would only repeat another: a mean recall is the balanced accuracy.
    repeats = {"mse", "balanced_accuracy" if data.positive is None and "recall" in names else ""}
    shown = [result.scores[name] for name in order if name not in repeats or name == names[0]]
    tiles = [score_cells(score, data.positive is not None, plain=True) for score in shown[:_TILES]]
    misses = None
    if data.classes is None:
        sizes = usual_misses(data, tuple(_MISSES.values()))
        widths = sizes / (sizes[-1] or 1.0)
        misses = list(zip(_MISSES, map(rounded, sizes), widths.round(3).tolist(), strict=True))
    sides = _sides(data, data.positive)
    return render("summary", tiles=tiles, rows=rows, crowd=_crowd(data), misses=misses, sides=sides)


def score_cells(score: Score, has_positive: bool, plain: bool = False) -> dict[str, Any]:
    def words(value: float | None) -> str:
        if value is None or math.isnan(value):
            return "–"
        return (plain_figure if plain else figure)(value, score)

    return {
        **{name: words(getattr(score, name)) for name in ("value", "baseline", "train", "spread")},
        "interval": "" if math.isnan(score.low) else f"{words(score.low)} to {words(score.high)}",
        "meaning": meaning(score.metric, has_positive),
        "score": score,
        "span": score_span(score),
        "axis": own_axis(score),
    }


def score_table(result: Evaluation, explained: bool = True) -> Markup:
    scores = list(result.scores.values())
    return render(
        "scores",
        rows=[score_cells(score, result.positive is not None) for score in scores],
        trained=any(score.train is not None for score in scores),
        folded=any(len(score.folds) > 1 for score in scores),
        methods=_by_method(scores),
        result=result,
        explained=explained,
        words=TASK_WORDS[result.task],
    )


def confusion(result: Evaluation) -> Markup:
    data = result.predictions.encoded
    if data.classes is None or data.predicted is None:
        return Markup()
    many = data.n_classes > 2 or data.positive is None
    return render(
        "confusion",
        sides=_sides(data, data.positive),
        outcomes=ranked.outcomes_of(data).tolist(),
        matrix=classes.confusion(data) if many else None,
        records=ranked.class_records(data, _MOST_CLASS_RECORDS) if many else [],
        name=lambda place: classes.class_name(data, place),
        n_classes=data.n_classes,
    )


def curves(result: Evaluation) -> Markup:
    data = result.predictions.encoded
    if data.classes is None:
        return figures(numbers.predicted(data), numbers.residuals(data), numbers.errors(data))
    return model_curves({"": data})


def model_curves(models: classes.Models) -> Markup:
    charts = classes.roc, classes.precision_recall, classes.calibration
    return figures(*(chart(models) for chart in charts))


def figures(*plots: Plot | None) -> Markup:
    shown = [plot for plot in plots if plot is not None]
    return render("figures", plots=shown) if shown else Markup()


def curves_and_slider(result: Evaluation, in_force: float | None = None) -> Markup:
    data = result.predictions.encoded
    tables = [_cut_table(data, place, in_force) for place in ranked.charted_classes(data)]
    slider = render("slider", tables=tables, chosen=in_force is not None) if tables else Markup()
    return joined([curves(result), slider])


def curves_title(result: Evaluation) -> str:
    return TASK_WORDS[result.task].curves_title


def _by_method(scores: list[Score]) -> dict[str, list[str]]:
    methods: dict[str, list[str]] = {}
    for score in scores:
        methods.setdefault(score.method, []).append(score.metric)
    return methods


def _sides(data: Predictions, place: int | None) -> tuple[str, str] | None:
    """What to call a class, and all that is not that class."""
    if place is None:
        return None
    name = classes.class_name(data, place)
    return name, classes.class_name(data, 1 - place) if data.n_classes == 2 else f"not {name}"


def _crowd(data: Predictions) -> dict[str, Any] | None:
    if data.classes is None or data.predicted is None:
        return None
    outcomes = ranked.outcomes_of(data)
    is_rare = data.positive is not None and outcomes[:2].sum() < _RARE * outcomes.sum()
    size, tall = (1_000, 20) if is_rare else (100, 5)
    counts = ranked.in_a_crowd(outcomes, size)
    dots = [f"M{n // tall * 10 + 1.5} {n % tall * 10 + 5}" for n in range(size)]
    ring = "a3.5 3.5 0 107 0a3.5 3.5 0 10-7 0"
    kinds = ("caught", "missed", "alarm", "cleared") if len(counts) == 4 else ("right", "wrong")
    groups = [
        (kind, "<1" if real and not n else f"{n:,}", "".join(d + ring for d in dots[end - n : end]))
        for kind, real, n, end in zip(kinds, outcomes, counts, counts.cumsum(), strict=True)
    ]
    box = f"0 0 {size // tall * 10} {tall * 10}"
    return {
        "size": size,
        "box": box,
        "groups": [(k, n, Markup(d)) for k, n, d in groups],
    }


def _cut_table(data: Predictions, place: int, in_force: float | None) -> dict[str, Any]:
    """The slider's counts: at each of its steps, and last at the threshold that it starts on."""
    steps = ranked.round_thresholds(data, place)
    start = 0.5 * data.is_probability if in_force is None else in_force
    cuts = ranked.cuts_of(data, place, np.append(steps, start))

    def plain(values: Any) -> list[float]:
        return [int(v) if v.is_integer() else v for v in np.asarray(values, float).tolist()]

    return {
        "sides": _sides(data, place),
        "thresholds": plain(np.minimum(cuts.thresholds, np.finfo(float).max)),
        "step": float(f"{steps[1] - steps[0]:.1g}"),
        "caught": plain(cuts.caught),
        "alarms": plain(cuts.false_alarms),
        "positives": cuts.positives,
        "negatives": cuts.negatives,
    }
