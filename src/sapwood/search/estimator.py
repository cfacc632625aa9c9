"""`SearchCV`: the scikit-learn face of a search."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from sapwood.base.notices import InputError, SapwoodWarning, warn
from sapwood.estimators.allowed import NONE, Allowed, check_parameters, number, one_of, whole
from sapwood.estimators.base import TreeEstimator
from sapwood.evaluation.estimates import Run
from sapwood.evaluation.held_out import as_models
from sapwood.evaluation.parallel import Progress, off_cluster, open_workers
from sapwood.evaluation.problem import Problem, model_seed, read_problem, settled
from sapwood.resampling.folds import make_folds
from sapwood.resampling.keys import generator
from sapwood.results.views import views
from sapwood.search.blocks import N_BLOCKS, make_blocks
from sapwood.search.checkpoint import Checkpoint
from sapwood.search.choice import choose
from sapwood.search.course import Course, deadline_after, streams
from sapwood.search.edges import edge_notices
from sapwood.search.estimate import corrected_score
from sapwood.search.identity import describe, digest
from sapwood.search.outcome import (
    require_a_winner,
    results_table,
    stopped_notice,
    trial_notices,
)
from sapwood.search.refitting import by_refitting
from sapwood.search.scoring import Scoring
from sapwood.search.shortcuts import by_growing_once
from sapwood.search.space import MOST_CANDIDATES, Space
from sapwood.search.study import Study, as_rows, search_metric, true_values
from sapwood.search.winner import WinnerMixin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALLOWED = {
    "method": one_of("grid", "random", "bayes"),
    "n_trials": whole(1) | NONE,
    "time_limit": number(0) | NONE,
    "rule": one_of("best", "one_se"),
    "refit": one_of(True, False),
    "progress": one_of(False, True, None) | Allowed("a function of (done, total)", callable),
}


class SearchCV(WinnerMixin, MetaEstimatorMixin, BaseEstimator):
    """Grid, random or Bayesian search for any classifier, regressor or Pipeline.

    `space` maps each parameter to a list or a SciPy distribution, or is a list of such maps.
    `n_trials` bounds a random or Bayesian search, and `time_limit` (seconds) any search. Of tied
    candidates the simplest wins; with `rule="one_se"`, the simplest within a standard error of
    the best. A `checkpoint` file lets an interrupted search go on where it stopped.

    After `fit`, `best_params_`, `best_score_`, `best_estimator_` and `cv_results_` are as in
    scikit-learn. `best_score_` is flattered by the choice: report `estimate_`, which is not.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        method: str = "grid",
        n_trials: int | None = 50,
        time_limit: float | None = None,
        scoring: Any = None,
        cv: Any = None,
        rule: str = "best",
        refit: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        *,
        positive: Any = None,
        progress: bool | Progress | None = False,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.method = method
        self.n_trials = n_trials
        self.time_limit = time_limit
        self.scoring = scoring
        self.cv = cv
        self.rule = rule
        self.refit = refit
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.positive = positive
        self.progress = progress

    def fit(
        self, X: Any, y: Any, groups: Any = None, time: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Search, then refit the winner on all rows. Weights count in fitting and in scoring."""
        check_parameters(self, _ALLOWED)
        deadline = deadline_after(self.time_limit)
        space = Space(self.space, as_grid=self.method == "grid")
        total = self._n_candidates(space)
        X, y = as_rows(X, y)
        problem = read_problem([self.estimator], X, y, self.positive, groups, time, sample_weight)
        space.check_names(self.estimator)
        seed = int(generator(self.random_state).integers(2**63))
        for_blocks, for_candidates, for_resamples = streams(seed)
        study, truth = self._study(problem, space, for_blocks)
        scoring = study.scoring

        with warnings.catch_warnings():
            # Each fit would repeat what the refit says once.
            warnings.simplefilter("ignore", SapwoodWarning)
            course = self._run(study, space, total, deadline, seed, for_candidates)
        trials = course.trials
        require_a_winner(trials, scoring.metric)
        choice = choose(trials, self.rule, self.estimator, scoring.shares, for_resamples)

        self.cv_results_ = results_table(trials, len(study.folds))
        self.n_splits_ = len(study.folds)
        self.best_index_ = trials.index(choice.winner)
        self.best_params_ = choice.winner.candidate.params
        self.best_score_ = choice.winner.score
        self.estimate_ = corrected_score(choice, scoring, truth, sum(t.usable for t in trials))
        self.warnings_ = (
            *trial_notices(trials, scoring.metric),
            *[stopped_notice(len(trials), total)] * (course.out_of_time and self.method == "grid"),
            *edge_notices(choice.best, trials, space, scoring.shares),
            *study.folds.notices,
        )
        with off_cluster():
            self._adopt_winner(study, self.best_params_)
        warn(self.warnings_)
        return self

    def _n_candidates(self, space: Space) -> int:
        if self.method == "grid":
            return len(space.every_point)
        total = min(self.n_trials or math.inf, sum(space.sizes))
        if total > MOST_CANDIDATES and self.time_limit is None:
            raise InputError(
                f"n_trials={self.n_trials} is past the limit of {MOST_CANDIDATES:,} candidates. "
                "Ask for fewer, or set a time_limit."
            )
        return int(min(total, MOST_CANDIDATES))

    def _study(self, problem: Problem, space: Space, rng: np.random.Generator) -> tuple[Study, Run]:
        target, order = problem.target, {"groups": problem.groups, "time": problem.time}
        classify = target.classes is not None
        metric = search_metric(self.scoring, self.estimator, classify)
        folds = make_folds(
            target.decoded(target.truth),
            self.cv,
            classify=classify,
            random_state=self.random_state,
            X=problem.X,
            **order,
        )
        [model] = as_models([settled(self.estimator, target, self.random_state)], problem, [metric])
        if any(axis.name == "categorical_features" for axes in space.grids for axis in axes):
            model = replace(model, X=problem.X)  # Each candidate encodes it in its own way.
        truth = true_values(problem, folds)
        scoring = Scoring(metric, truth, make_blocks(truth, rng=rng, **order))
        seed = model_seed(self.random_state)
        return Study(problem=problem, model=model, folds=folds, scoring=scoring, seed=seed), truth

    def _run(
        self,
        study: Study,
        space: Space,
        total: int,
        deadline: float,
        seed: int,
        rng: np.random.Generator,
    ) -> Course:
        checkpoint, earlier = None, []
        if self.checkpoint is not None:
            made_from = study.made_from() | {
                "parameters to search": digest(space.outline(), self.method),
                "scoring": digest(describe([self.scoring, study.problem.target.positive])),
                "random_state": digest(seed),
            }
            checkpoint = Checkpoint(self.checkpoint, made_from)
            earlier = checkpoint.resume(space, len(study.folds), N_BLOCKS)
        threads = isinstance(self.estimator, TreeEstimator)
        shared = replace(study, problem=study.problem.without_table())
        with (
            open_workers(shared, self.n_jobs, threads=threads) as workers,
            self._reporting() as progress,
        ):
            tester = partial(by_refitting, study, workers)
            if study.has_shortcuts:
                tester = partial(by_growing_once, study, workers, deadline)
            course = Course(tester, total, deadline, earlier, checkpoint, progress)
            if self.method == "bayes":
                # On one machine trials go singly, so that n_jobs cannot change the result.
                at_once = math.ceil(workers.count / len(study.folds)) if workers.remote else 1
                course.run_bayes(space, space.random_points(rng), seed, at_once)
            else:
                course.run(space.every_point if self.method == "grid" else space.random_points(rng))
        return course

    @contextmanager
    def _reporting(self) -> Iterator[Progress]:
        if self.progress is True:
            with views().progress_bar() as advance:
                yield advance
        else:
            yield self.progress or (lambda done, total: None)

    def _within_fold(self, rows: Any) -> None:
        """Called by `fit_on`: each outer fold is a search of its own, with its own checkpoint."""
        self.progress = False
        if isinstance(self.checkpoint, str | os.PathLike):
            self.checkpoint = f"{os.fspath(self.checkpoint)}.{digest(rows)[:8]}"

    def __str__(self) -> str:
        return views().search_text(self) if hasattr(self, "cv_results_") else repr(self)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> Any:
        """Chart the scores against the parameters."""
        check_is_fitted(self)
        return views().plot(self, kind, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Write the search as one self-contained page."""
        check_is_fitted(self)
        return views().write(self, path)

    def _repr_html_(self) -> str:
        return views().snippet(self) if hasattr(self, "cv_results_") else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}
