"""Charts of a search's candidates."""

from numbers import Real
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.export.palette import BLUE, VERMILION, tint
from sapwood.export.wording import printable, shortened
from sapwood.report.charts.axes import Axis, number_axis, size_axis
from sapwood.report.charts.shapes import Plot, Series
from sapwood.report.metric_words import metric_title
from sapwood.report.scores_text import setting_text
from sapwood.results.search import FittedSearch

_MAX_DOTS, _MAX_LABELS = 600, 8


def varied_parameters(search: FittedSearch) -> list[str]:
    tried = search.cv_results_["params"]
    names = dict.fromkeys(name for params in tried for name in params)
    return [name for name in names if len({repr(p[name]) for p in tried if name in p}) > 1]


def progress(search: FittedSearch) -> Plot:
    order, scores = np.arange(1, len(search.cv_results_["params"]) + 1), _scores(search)
    sign = 1 if search.estimate_.higher_is_better else -1
    best = sign * np.fmax.accumulate(sign * scores)
    return _plot(
        search,
        "Course of the search",
        "Each dot is a candidate. A line that has gone flat means little was left to find.",
        number_axis("Candidates tried", order, 0, min_step=1),
        order,
        Series("line", order.repeat(2)[1:], best.repeat(2)[:-1], "best so far"),
    )


def by_parameter(search: FittedSearch, name: str) -> Plot:
    tried = search.cv_results_["params"]
    positions, axis = _positions(printable(name), [params.get(name, ...) for params in tried])
    signed = search.cv_results_["mean_test_score"]
    order = np.lexsort((-signed, positions))  # An undefined score comes last.
    values, first = np.unique(positions[order], return_index=True)
    best = Series("trace", values, _scores(search)[order[first]], "best at each value")
    is_ordered = all(isinstance(params.get(name), Real | None) for params in tried)
    has_line = is_ordered and len(values) <= max(len(tried) // 2, _MAX_LABELS)
    caption = "Each dot is a candidate, whatever its other settings."
    return _plot(search, shortened(axis.title), caption, axis, positions, *[best] * has_line)


def _scores(search: FittedSearch) -> Floats:
    scores = search.cv_results_["mean_test_score"]
    scores = np.where(np.isfinite(scores), scores, np.nan)
    return scores if search.estimate_.higher_is_better else -scores


def _plot(
    search: FittedSearch, title: str, caption: str, x: Axis, positions: Any, *lines: Series
) -> Plot:
    scores, chosen = _scores(search), [search.best_index_]
    shown = np.arange(len(scores))
    if len(shown) > _MAX_DOTS:
        shown = np.random.default_rng(0).choice(shown, _MAX_DOTS, replace=False)
        caption += f" A random {_MAX_DOTS} are drawn."
    return Plot(
        title,
        caption,
        x,
        number_axis(f"{metric_title(search.estimate_.metric)} in the search", scores),
        [
            Series("dots", positions[shown], scores[shown], "candidates", tint(BLUE, 0.6)),
            *lines,
            Series("ring", positions[chosen], scores[chosen], "chosen", VERMILION),
        ],
    )


def _positions(title: str, values: list[Any]) -> tuple[Floats, Axis]:
    """Where each candidate stands along the axis. `...` marks one that lacks the parameter."""
    given = [value for value in values if value is not ...]
    is_numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in given)
    if is_numeric and np.isfinite(np.array(given, dtype=float)).all():
        positions = np.array([np.nan if value is ... else value for value in values], dtype=float)
        return positions, size_axis(title, given)
    if all(isinstance(value, Real | None) for value in given):
        given.sort(key=lambda value: np.inf if value is None else value)
    labels = {label: float(at) for at, label in enumerate(dict.fromkeys(map(setting_text, given)))}
    positions = np.array([np.nan if v is ... else labels[setting_text(v)] for v in values])
    max_length = 44 // min(len(labels), _MAX_LABELS)
    ticks = [(at, shortened(label, max_length)) for label, at in labels.items()]
    return positions, Axis(title, -0.5, len(ticks) - 0.5, ticks[:: 1 + len(ticks) // 20])
