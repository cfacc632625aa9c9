"""Comparing ready-made models on a table, on the same folds."""

from collections.abc import Sequence
from typing import Literal

import joblib

from sapwood.base.notices import InputError, Option, nearest_names
from sapwood.evaluation.comparison import compare_models
from sapwood.evaluation.parallel import on_cluster
from sapwood.reading.options import ReadOptions
from sapwood.results.tables import TableComparison
from sapwood.search.estimator import SearchCV
from sapwood.workflow.dataset import Roles, load_dataset
from sapwood.workflow.fitting import CVOptions, leading_metrics
from sapwood.workflow.monitor import SILENT, Monitor
from sapwood.workflow.recipe import METHODS, Recipe
from sapwood.workflow.sklearn_models import SKLEARN_MODELS, sklearn_pipeline
from sapwood.workflow.training import fit_arguments, positive_label, training_set, true_values

_MODELS = ("tree", *SKLEARN_MODELS, *(method for method in METHODS if method != "cart"))
_INNER_FOLDS = 3


def compare_table(
    table: str,
    read_options: ReadOptions,
    roles: Roles,
    options: CVOptions,
    *,
    names: Sequence[str],
    search: Literal["grid", "random", "bayes"] | None = None,
    trials: int = 10,
    size: str | None = None,
    metric: str | None = None,
    positive: str | None = None,
    monitor: Monitor = SILENT,
) -> TableComparison:
    """Trees tune themselves. The others keep their usual settings, unless there is a `search`."""
    dataset = load_dataset(table, read_options, roles)
    _check_names(names)
    monitor.stage("Cross-validating")
    training = training_set(dataset)
    rows, label = training.rows, positive_label(training.rows.target, positive)
    models, params = {}, {} if size is None else {"size": size}
    for name in dict.fromkeys(names):
        if name not in SKLEARN_MODELS:
            recipe = Recipe("cart" if name == "tree" else name, params, metric=metric)
            models[name] = recipe.estimator(rows.target.task, label, options.seed)
            continue
        models[name], space = sklearn_pipeline(name, rows.target.task, len(rows), search == "grid")
        if search is not None:
            models[name] = SearchCV(
                models[name], space, search, trials, scoring=metric, cv=_INNER_FOLDS
            )
    # These models release the GIL, and threads start sooner and stop with the process.
    with joblib.parallel_config("threading"), on_cluster(options.scheduler):
        comparison = compare_models(
            models,
            **fit_arguments(rows),
            cv=options.cv,
            metrics=metric and leading_metrics(true_values(rows.target, label), metric),
            positive=positive if label is None else label,
            random_state=options.seed,
            n_jobs=options.n_jobs,
            progress=monitor.counter("Cross-validating"),
        )
    notices = training.notices_with(comparison.warnings)
    return TableComparison(
        comparison=comparison, table=training.table, search=search, warnings=notices
    )


def _check_names(names: Sequence[str]) -> None:
    for name in names:
        if name not in _MODELS and name not in METHODS:
            raise InputError(f"There is no model {name!r}. {nearest_names(name, _MODELS)}")
    if len(set(names)) < 2:
        raise InputError(Option("models"), " needs two or more names, such as tree,forest.")
