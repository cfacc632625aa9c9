"""The report of a search."""

import math

from markupsafe import Markup

from sapwood.export.wording import counted, shortened
from sapwood.report.charts import search as charts
from sapwood.report.html import scores
from sapwood.report.html.rendering import Report, Section, joined, render
from sapwood.report.metric_words import metric_name, percent_or_figure
from sapwood.report.scores_text import figure, interval
from sapwood.report.search_text import (
    METHODS,
    direction_words,
    leading_rows,
    model_name,
    settings,
    why_chosen,
)
from sapwood.results.search import FittedSearch, has_training_scores, search_scores

_MAX_CANDIDATES, _MAX_PARAMETERS = 25, 11
_NO_TRAINING_SCORES = Markup(
    '<p class="note">Search with <code>return_train_score=True</code> to see the training score '
    "beside the held-out one, which shows underfitting and overfitting.</p>"
)


def search_report(search: FittedSearch) -> Report:
    results, score, model = search.cv_results_, search.estimate_, model_name(search)
    n_tried, varied = len(results["params"]), charts.varied_parameters(search)
    expected = f"{metric_name(score.metric)} of {percent_or_figure(score.value, score)}"
    verdict = f"Of {counted(n_tried, 'candidate', 'candidates')}, the search chose "
    verdict += shortened(settings(search.best_params_), 200)
    if not math.isnan(score.value):
        verdict += f". On new rows, expect {expected}"
    by_parameter = [charts.by_parameter(search, name) for name in varied[:_MAX_PARAMETERS]]
    plots = scores.plot_grid(*by_parameter, charts.progress(search))
    if varied and not has_training_scores(search):
        plots = joined([plots, _NO_TRAINING_SCORES])
    header, *rows = leading_rows(search, _MAX_CANDIDATES)
    table = render(
        "candidates",
        metric=score.metric,
        extra=header[4:],
        rows=rows,
        directions=direction_words(search),
        n_tried=n_tried,
        failed=sum(bool(error) for error in results["error"]),
    )
    return Report(
        title=f"Tuning {model}",
        context=f"{METHODS[search.method]} search · {counted(search.n_splits_, 'fold', 'folds')}",
        verdict=verdict + ".",
        warnings=search.warnings_,
        summary=_summary(search),
        sections=[
            Section("parameters", "Parameters", "What did each setting do?", plots),
            Section("candidates", "Candidates", "The leading candidates", table),
        ],
    )


def _summary(search: FittedSearch) -> Markup:
    """Both scores have the same digits, since two rounded percentages would often look alike."""
    score = search.estimate_
    flattered = search_scores(search)[search.best_index_]
    return render(
        "chosen",
        tile=scores.score_cells(score, search.positive_ is not None),
        interval=interval(score),
        flattered=figure(flattered, score),
        n_tried=len(search.cv_results_["params"]),
        model=shortened(" ".join(repr(search.estimator).split()), 400),
        params=search.best_params_,
        why=why_chosen(search),
        positive=search.positive_,
    )
