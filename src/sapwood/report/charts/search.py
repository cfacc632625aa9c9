"""Charts of a search's candidates."""

from numbers import Real
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.export.palette import BLUE, INK, VERMILION, tint
from sapwood.export.wording import printable, shortened
from sapwood.report.charts.axes import Axis, number_axis, size_axis
from sapwood.report.charts.shapes import Plot, Series
from sapwood.report.metric_words import metric_title
from sapwood.report.scores_text import setting_text
from sapwood.results.search import FittedSearch, has_training_scores, search_scores

_MAX_DOTS, _MAX_LABELS = 600, 8


def varied_parameters(search: FittedSearch) -> list[str]:
    tried = search.cv_results_["params"]
    names = dict.fromkeys(name for params in tried for name in params)
    return [name for name in names if len({repr(p[name]) for p in tried if name in p}) > 1]


def progress(search: FittedSearch) -> Plot:
    order, scores = np.arange(1, len(search.cv_results_["params"]) + 1), search_scores(search)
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
    scores, sign = search_scores(search), 1 if search.estimate_.higher_is_better else -1
    # A candidate without a score is not drawn, so its value must not shape the axis.
    scored: list[dict[str, Any]] = [
        {} if np.isnan(score) else params for params, score in zip(tried, scores, strict=True)
    ]
    drawn = scored if any(name in params for params in scored) else tried
    positions, axis = _positions(printable(name), [params.get(name, ...) for params in drawn])
    order = np.lexsort((-sign * scores, positions))  # An undefined score comes last.
    values, first = np.unique(positions[order], return_index=True)
    best, title = order[first], shortened(axis.title)
    is_ordered = all(isinstance(params.get(name), Real | None) for params in drawn)
    # With few candidates at each value, a line would mostly show their other settings.
    has_line = is_ordered and (
        len(values) <= max(len(tried) // 2, _MAX_LABELS) or len(varied_parameters(search)) == 1
    )
    caption = "Each dot is a candidate, whatever its other settings."
    if not has_training_scores(search):
        lines = [Series("trace", values, scores[best], "best at each value")] * has_line
        return _plot(search, title, caption, axis, positions, *lines)
    caption = "The lines follow the best candidate at each value."
    alike = _like_the_winner(search, name, order[np.isfinite(positions[order])])
    if len(alike) == np.isfinite(values).sum():
        best, values, has_line = np.array(alike), positions[alike], is_ordered
        caption = "Along the lines, all other settings are the chosen ones."
    caption += " Two poor scores mean underfitting, and a wide gap means overfitting."
    mark: Any = "trace" if has_line else "dots"
    training = search_scores(search, rows="train")[best]
    trained = Series(mark, values, training, "training rows", VERMILION, (6, 3))
    held_out = Series(mark, values, scores[best], "held-out rows")
    return _plot(search, title, caption, axis, positions, trained, held_out)


def _like_the_winner(search: FittedSearch, name: str, order: Any) -> list[int]:
    """The candidates, in this order, that differ from the winner in no other parameter."""
    tried = search.cv_results_["params"]
    others = [repr(params | {name: None}) for params in tried]
    return [row for row in order if others[row] == others[search.best_index_]]


def validation_curve(search: FittedSearch) -> Plot | None:
    names = varied_parameters(search)
    return by_parameter(search, names[0]) if names and has_training_scores(search) else None


def _plot(
    search: FittedSearch, title: str, caption: str, x: Axis, positions: Any, *lines: Series
) -> Plot:
    scores, chosen = search_scores(search), [search.best_index_]
    shown = np.arange(len(scores))
    caption += "" if search.estimate_.higher_is_better else " Lower is better."
    if len(shown) > _MAX_DOTS:
        shown = np.random.default_rng(0).choice(shown, _MAX_DOTS, replace=False)
        caption += f" A random {_MAX_DOTS} are drawn."
    return Plot(
        title,
        caption,
        x,
        number_axis(
            f"{metric_title(search.estimate_.metric)} in the search",
            scores,
            *(line.y for line in lines),
        ),
        [
            Series("dots", positions[shown], scores[shown], "candidates", tint(BLUE, 0.6)),
            *lines,
            Series("ring", positions[chosen], scores[chosen], "chosen", INK),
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
