"""A search in a terminal: its progress, and its outcome."""

import math
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sapwood.export.wording import counted, printable, rounded, shortened
from sapwood.report.scores_text import figure, score_line, table_lines, with_warnings
from sapwood.results.search import FittedSearch, choice_of, has_training_scores, search_scores

_MAX_SHOWN, _MAX_OTHER_METRICS = 5, 4
_WIDTH = 88
METHODS = {"grid": "Grid", "random": "Random", "bayes": "Bayesian"}


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Searching", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def search_text(search: FittedSearch) -> str:
    tried = counted(len(search.cv_results_["params"]), "candidate", "candidates")
    model = model_name(search)
    head = [f"{METHODS[search.method]} search of {model}: {tried}, {search.n_splits_:,} folds."]
    if search.positive_ is not None:
        head.append(f"Positive class: {printable(search.positive_)}.")
    head.append(f"Chosen: {settings(search.best_params_)}")
    head.append(f"Expect on new rows: {score_line(search.estimate_)}")
    why = textwrap.wrap(why_chosen(search), _WIDTH)
    table = table_lines(leading_rows(search)) + textwrap.wrap(direction_words(search), _WIDTH)
    return with_warnings([head, why, table], search.warnings_)


def direction_words(search: FittedSearch) -> str:
    """Which of the table's scores are losses. A name that the user chose does not tell."""
    choice = choice_of(search)
    names = {choice.name: printable(search.estimate_.metric)} | _other_metrics(search)
    losses = [shown for name, shown in names.items() if choice.signs[name] < 0]
    return f"Lower is better for {', '.join(losses)}." if losses else ""


def _other_metrics(search: FittedSearch) -> dict[str, str]:
    """The further metrics that the table shows, each with its heading."""
    choice = choice_of(search)
    others = [name for name in choice.signs if name != choice.name][:_MAX_OTHER_METRICS]
    return {name: printable(name.removeprefix("neg_")) for name in others}


def model_name(search: FittedSearch) -> str:
    """The model's class. A Pipeline goes by its last step, which the search may have chosen."""
    model, prefix, earlier = search.estimator, "", []
    while hasattr(model, "steps"):
        steps = {name: search.best_params_.get(prefix + name, step) for name, step in model.steps}
        name, model = steps.popitem()
        earlier += [type(step).__name__ for step in steps.values() if hasattr(step, "fit")]
        prefix += f"{name}__"
    return type(model).__name__ + (f" after {', '.join(earlier)}" if earlier else "")


def why_chosen(search: FittedSearch) -> str:
    """Why the winner is not simply the first rank, if it is not."""
    choice, results, score = choice_of(search), search.cv_results_, search.estimate_
    ranks = results[f"rank_test_{choice.name}"]
    if (rank := ranks[search.best_index_]) == 1:
        if choice.rule == "function":
            return "The function given as refit made the choice."
        n_tied = int((ranks == 1).sum())
        return f"{n_tied:,} candidates share the first rank, and the simplest won." * (n_tied > 1)
    top, own = search_scores(search)[[choice.top, search.best_index_]]
    rival = shortened(settings(results["params"][choice.top]), 200)
    scored, margin = f"scored {figure(own, score)}", figure(choice.margin, score)
    if figure(top, score) == figure(own, score):
        scored = f"trails it by only {_small_figure(abs(top - own))}"
    if margin == figure(0.0, score):
        margin = _small_figure(choice.margin)
    words = (
        f"The first rank ({rival}) scored {figure(top, score)} in the search, and the chosen "
        f"candidate, at rank {rank:,}, {scored}. "
    )
    if choice.rule == "function":
        return words + "The function given as refit made the choice."
    error = "" if math.isnan(choice.margin) else f" ({margin})"
    words += (
        f"That gap is within one standard error{error}, so it may be luck, and rule='one_se' "
        "takes the simplest candidate that is so close"
    )
    leaves, top_leaves = choice.leaves
    if leaves < top_leaves:
        return f"{words}: it has {leaves:,.4g} leaves on average, against {top_leaves:,.4g}."
    return f"{words}."


def _small_figure(value: float) -> str:
    """For what would round to zero among the scores."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def settings(params: dict[str, Any]) -> str:
    words = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in params.items())
    return printable(", ".join(words)) or "the estimator's own settings"


def leading_rows(search: FittedSearch, max_rows: int = _MAX_SHOWN) -> list[list[str]]:
    """A header, then the winner and its nearest rivals with their uncorrected scores."""
    results, score, choice = search.cv_results_, search.estimate_, choice_of(search)
    ranks, spreads = (results[f"{kind}_test_{choice.name}"] for kind in ("rank", "std"))
    order = sorted(range(len(ranks)), key=lambda row: (row != search.best_index_, ranks[row]))
    extra = {shown: search_scores(search, name) for name, shown in _other_metrics(search).items()}
    if has_training_scores(search):
        extra = {"training": search_scores(search, rows="train")} | extra
    means = search_scores(search)
    rows = [["candidate", "rank", f"{printable(score.metric)} in the search", "fold sd", *extra]]
    for row in order[:max_rows]:
        if not math.isnan(mean := means[row]):
            figures = [figure(mean, score), figure(spreads[row], score)]
            figures += [_plain_figure(values[row]) for values in extra.values()]
            rows.append([settings(results["params"][row]), str(ranks[row]), *figures])
    return rows


def _plain_figure(value: float) -> str:
    return (
        "-" if math.isnan(value) else f"{value:z.3f}" if 0.01 <= abs(value) < 10 else rounded(value)
    )
