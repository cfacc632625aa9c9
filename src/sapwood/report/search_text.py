"""A search in a terminal: its progress, and its outcome."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sapwood.export.wording import counted, printable
from sapwood.report.scores_text import figure, score_line, table_lines, with_warnings
from sapwood.results.search import FittedSearch

_MAX_SHOWN = 5
_METHODS = {"grid": "Grid", "random": "Random", "bayes": "Bayesian"}


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Searching", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def search_text(search: FittedSearch) -> str:
    tried = counted(len(search.cv_results_["params"]), "candidate", "candidates")
    model = type(search.estimator).__name__
    head = [f"{_METHODS[search.method]} search of {model}: {tried}, {search.n_splits_:,} folds."]
    if search.positive_ is not None:
        head.append(f"Positive class: {printable(search.positive_)}.")
    head.append(f"Chosen: {settings(search.best_params_)}")
    head.append(f"Expect on new rows: {score_line(search.estimate_)}")
    return with_warnings([head, table_lines(leading_rows(search))], search.warnings_)


def settings(params: dict[str, Any]) -> str:
    words = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v!r}" for k, v in params.items())
    return printable(", ".join(words)) or "the estimator's own settings"


def leading_rows(search: FittedSearch, max_rows: int = _MAX_SHOWN) -> list[list[str]]:
    """A header, then the winner and its nearest rivals with their uncorrected scores."""
    results, score = search.cv_results_, search.estimate_
    ranks, sign = results["rank_test_score"], 1 if score.higher_is_better else -1
    order = sorted(range(len(ranks)), key=lambda row: (row != search.best_index_, ranks[row]))
    rows = [["candidate", "rank", f"{printable(score.metric)} in the search", "fold sd"]]
    for row in order[:max_rows]:
        if not math.isnan(mean := results["mean_test_score"][row]):
            figures = figure(sign * mean, score), figure(results["std_test_score"][row], score)
            rows.append([settings(results["params"][row]), str(ranks[row]), *figures])
    return rows
