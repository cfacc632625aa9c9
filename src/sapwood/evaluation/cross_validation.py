"""Cross-validated scores for any model."""

from dataclasses import dataclass
from typing import Any

from sapwood.base.arrays import Indices
from sapwood.base.notices import Notice
from sapwood.data.schema import Encoded
from sapwood.evaluation.diagnoses import diagnose_scores
from sapwood.evaluation.estimates import Estimate, Run, estimate, summarise
from sapwood.evaluation.held_out import Plan, as_models, run_folds
from sapwood.evaluation.metric_choice import (
    asked_metrics,
    can_score,
    default_metrics,
    skill_metric,
    skill_metrics,
)
from sapwood.evaluation.parallel import Progress
from sapwood.evaluation.problem import Problem, read_problem, settled
from sapwood.evaluation.table_checks import diagnose_table
from sapwood.metrics.metric import Metric
from sapwood.resampling.folds import make_folds
from sapwood.resampling.keys import generator, group_codes
from sapwood.resampling.nesting import lost_groups
from sapwood.results.evaluation import Evaluation, Scores

# (Up to this many rows, this many repeats). Small tables need the steadier spread, and afford it.
_REPEATS = ((1_000, 3), (10_000, 2))


@dataclass(frozen=True, slots=True, eq=False)
class Measured:
    """A result, with what a paired test needs besides."""

    result: Evaluation
    run: Run
    estimates: dict[str, Estimate]
    groups: Indices | None


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    metrics: Any = None,
    positive: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Estimate how a model will score on new rows, with 95% intervals, baselines and warnings.

    A fresh copy of `estimator` is fitted in each fold, with all its preprocessing and tuning.
    `cv` is a number of folds, "loo", a splitter or index pairs. Left alone it is five shuffled,
    stratified folds, repeated on smaller tables. `groups` keeps each group's rows together, and
    `time` tests only on rows later than those trained on.
    """
    return cross_validate(
        [estimator],
        X,
        y,
        cv=cv,
        metrics=metrics,
        positive=positive,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        random_state=random_state,
        n_jobs=n_jobs,
    )[0].result


def default_repeats(n_rows: int) -> int:
    return next((repeats for most, repeats in _REPEATS if n_rows <= most), 1)


def cross_validate(
    estimators: list[Any],
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    metrics: Any = None,
    positive: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    check_table: bool = True,
) -> list[Measured]:
    """Evaluate several models on the same folds, calling `progress(done, total)` after each fit."""
    problem = read_problem(estimators, X, y, positive, groups, time, sample_weight)
    target, classify = problem.target, problem.target.classes is not None
    asked = [] if metrics is None else asked_metrics(metrics, classify)
    folds = make_folds(
        target.decoded(target.truth),
        cv,
        classify=classify,
        groups=problem.groups,
        time=problem.time,
        random_state=random_state,
        repeats=default_repeats(len(target)) if cv is None else 1,
        X=X,
    )
    wanted = asked or default_metrics(target)
    plan = Plan(
        problem=problem.without_table(),
        folds=folds,
        models=as_models([settled(e, target, random_state) for e in estimators], problem, wanted),
        metrics=list(dict.fromkeys([*wanted, *skill_metrics(classify)])),
        required=asked,
        n_trained=0 if folds.kind == "loo" else len(folds) // (folds.repeats if cv is None else 1),
    )
    runs = [Run(target, folds, *each) for each in run_folds(plan, n_jobs, progress)]
    notices = folds.notices
    if check_table:
        table = next((model.X for model in plan.models if isinstance(model.X, Encoded)), X)
        is_ordered = problem.groups is not None or problem.time is not None
        notices += diagnose_table(table, target, folds, check_order=not is_ordered)
    seed = int(generator(random_state).integers(2**63))
    return [
        _measure(estimator, run, wanted, problem, notices, seed)
        for estimator, run in zip(estimators, runs, strict=True)
    ]


def _measure(
    estimator: Any,
    run: Run,
    wanted: list[Metric],
    problem: Problem,
    notices: tuple[Notice, ...],
    seed: int,
) -> Measured:
    shown = [metric for metric in wanted if can_score(metric, run.joined)]
    skill = skill_metric(run.joined, ranking=run.can_rank)
    metrics = shown if skill in shown else [*shown, skill]
    estimates = [estimate(metric, run) for metric in metrics]
    groups = None if problem.groups is None else group_codes(problem.groups, len(problem.target))
    scores = summarise(estimates, run, groups, seed)
    diagnoses = diagnose_scores(scores[metrics.index(skill)], run.joined, len(run.target))
    if groups is not None:  # The folds' own warnings are not heard.
        notices += lost_groups(estimator)
    result = Evaluation(
        scores=Scores((score.metric, score) for score in scores[: len(shown)]),
        warnings=(*diagnoses, *notices),
        predictions=run.first_tests,
        n_rows=len(problem.target),
        method=run.splits.description,
        model=type(estimator).__name__,
        folds=() if run.is_loo else tuple(run.folds),
        fingerprint=run.splits.fingerprint,
    )
    return Measured(
        result, run, {each.metric.key: each for each in estimates[: len(shown)]}, groups
    )
