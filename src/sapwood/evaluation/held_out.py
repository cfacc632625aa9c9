"""Fitting models fold by fold, and keeping what they predict for the rows held out."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import InputError, SapwoodWarning
from sapwood.data.cells import as_level
from sapwood.data.encode import encode
from sapwood.data.indexing import take_rows
from sapwood.data.schema import Encoded
from sapwood.estimators.base import TreeEstimator
from sapwood.evaluation.metric_choice import can_score
from sapwood.evaluation.parallel import Progress, run_tasks
from sapwood.evaluation.problem import Problem, needs_codes
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.folds import Folds
from sapwood.resampling.nesting import fit_on
from sapwood.results.evaluation import Fold

# In place of a fold's number: fit every row, which gives leave-one-out its training score.
_ALL_ROWS = -1


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    estimator: Any
    X: Any  # Encoded, for our own learners.
    y: Any
    needs_codes: bool


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Plan:
    """All that the folds share. It goes to each worker once."""

    problem: Problem
    folds: Folds
    models: list[Model]
    metrics: list[Metric]
    required: list[Metric]  # A model that cannot be scored on one of these is an error.
    n_trained: int  # How many of the folds are also scored on their training rows.


def as_models(estimators: list[Any], problem: Problem, metrics: list[Metric]) -> list[Model]:
    """Trees that read the table alike share one encoding of it."""
    target, models = problem.target, []
    labels = target.decoded(target.truth)
    encodings: dict[str, Encoded] = {}
    for estimator in estimators:
        # A user's scorer must be shown the user's own table.
        if isinstance(estimator, TreeEstimator) and not any(metric.scorer for metric in metrics):
            key = repr(np.asarray(estimator.categorical_features, dtype=object).tolist())
            if key not in encodings:
                encodings[key] = encode(problem.X, estimator.categorical_features)
            models.append(Model(estimator, encodings[key], problem.y, False))
        else:
            models.append(Model(estimator, problem.X, labels, needs_codes(estimator, target)))
    return models


def run_folds(
    plan: Plan, n_jobs: int | None, progress: Progress | None
) -> list[tuple[list[Fold], list[dict[str, float]]]]:
    """For each model: its folds, and the training scores of those that have them."""
    loo = plan.folds.kind == "loo"
    with warnings.catch_warnings():
        # Each fold would repeat what the result says once.
        warnings.simplefilter("ignore", SapwoodWarning)
        shortcuts = [leave_one_out(plan, model) if loo else None for model in plan.models]
        tasks = [
            (place, number)
            for place, shortcut in enumerate(shortcuts)
            for number in range(_ALL_ROWS if loo else 0, 0 if shortcut else len(plan.folds))
        ]
        threads = all(isinstance(model.estimator, TreeEstimator) for model in plan.models)
        done = run_tasks(_run_fold, tasks, plan, n_jobs, progress, threads=threads)
    results: list[Any] = [([shortcut] if shortcut else [], []) for shortcut in shortcuts]
    for (place, number), fold in zip(tasks, done, strict=True):
        if number != _ALL_ROWS:
            results[place][0].append(fold)
        if fold.train:
            results[place][1].append(fold.train)
    return results


def leave_one_out(plan: Plan, model: Model) -> Fold | None:
    """Every row's leave-one-out prediction without n fits, from a learner that can give it."""
    if not hasattr(model.estimator, "_leave_one_out") or any(m.scorer for m in plan.metrics):
        return None
    target = plan.problem.target
    found = clone(model.estimator)._leave_one_out(model.X, model.y, target.weight)
    if found is None:
        return None
    if target.classes is None:
        data = replace(target, predicted=np.ravel(found))
    else:
        data = replace(target, predicted=found.argmax(axis=1), proba=found, _ranks={})
    return Fold(np.arange(len(target)), data)


def _run_fold(plan: Plan, task: tuple[int, int]) -> Fold:
    model, number, target = plan.models[task[0]], task[1], plan.problem.target
    everything = np.arange(len(target))
    train, test = (everything, everything[:1]) if number == _ALL_ROWS else plan.folds.pairs[number]
    fitted, places = fit_rows(clone(model.estimator), model, plan.problem, train)

    def direct(rows: Indices) -> dict[str, float]:
        return {
            metric.key: call_scorer(metric.scorer, fitted, model, target, rows, places)
            for metric in plan.metrics
            if metric.scorer is not None
        }

    held_out = predict_rows(fitted, model.X, target, test, places)
    require_outputs(plan.required, held_out, fitted)
    trained = {}
    if number < plan.n_trained:
        seen = predict_rows(fitted, model.X, target, train, places)
        scorable = [m for m in plan.metrics if m.scorer is None and can_score(m, seen)]
        trained = {metric.key: metric(seen) for metric in scorable} | direct(train)
    keeps_tree = isinstance(fitted, TreeEstimator) and plan.folds.kind != "loo"
    return Fold(test, held_out, fitted.tree_ if keeps_tree else None, trained, direct(test))


def fit_rows(
    estimator: Any, model: Model, problem: Problem, rows: Indices | None
) -> tuple[Any, Indices | None]:
    """Fit a copy of the model. Also return the class behind each label, if it takes only codes."""
    target, y, places = problem.target, model.y, None
    if model.needs_codes:
        places = np.unique(target.truth if rows is None else target.truth[rows])
        y = np.searchsorted(places, target.truth)
    order = {"groups": problem.groups, "time": problem.time}
    return fit_on(estimator, model.X, y, rows, sample_weight=target.weight, **order), places


def call_scorer(
    scorer: Any,
    fitted: Any,
    model: Model,
    target: Predictions,
    rows: Indices,
    places: Indices | None,
) -> float:
    """A user's `scorer(estimator, X, y)` on some rows, with the labels that `fit_rows` used."""
    y = take_rows(model.y, rows) if places is None else places.searchsorted(target.truth[rows])
    weights = {} if target.weight is None else {"sample_weight": target.weight[rows]}
    return float(scorer(fitted, take_rows(model.X, rows), y, **weights))


def require_outputs(metrics: list[Metric], data: Predictions, fitted: Any) -> None:
    for metric in metrics:
        if not can_score(metric, data):
            raise InputError(
                f"{metric.name} needs probabilities, and {type(fitted).__name__} gives none. "
                "Wrap it in scikit-learn's CalibratedClassifierCV, or choose another metric."
            )


def predict_rows(
    fitted: Any, X: Any, target: Predictions, rows: Indices, places: Indices | None = None
) -> Predictions:
    """What a fitted model predicts for some rows, laid out by the classes of the whole `target`.

    `places` says which class each of the model's labels stands for, if it was fitted on codes.
    """
    X, known = take_rows(X, rows), target.take(rows)
    if target.classes is None:
        return replace(known, predicted=np.asarray(fitted.predict(X), dtype=np.float64).ravel())
    labels = [as_level(label) for label in fitted.classes_]
    if places is None:
        places = np.array([target.classes.index(label) for label in labels])
    scores: Floats | None
    if isinstance(fitted, TreeEstimator):
        leaves, is_probability = fitted.apply(X), True
        own, scores = fitted.tree_.decided_class[leaves], fitted.tree_.value[leaves]
    else:
        called, which = np.unique(np.ravel(fitted.predict(X)), return_inverse=True)
        own = np.array([labels.index(as_level(label)) for label in called])[which]
        scores, is_probability = _class_scores(fitted, X)
    proba = None
    if scores is not None and scores.shape[1] == len(places):
        # A class that the fold never saw is impossible to it.
        proba = np.full((len(rows), target.n_classes), 0.0 if is_probability else scores.min() - 1)
        proba[:, places] = scores
    return replace(known, predicted=places[own], proba=proba, is_probability=is_probability)


def _class_scores(fitted: Any, X: Any) -> tuple[Floats | None, bool]:
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(X), dtype=np.float64), True
    if not hasattr(fitted, "decision_function"):
        return None, False
    margins = np.asarray(fitted.decision_function(X), dtype=np.float64)
    return (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins), False
