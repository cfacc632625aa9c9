"""The whole job of `sapwood fit`: score a recipe by nested cross-validation, then fit it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from sapwood.base.notices import Notice, SapwoodWarning
from sapwood.data.schema import Encoded
from sapwood.evaluation.cross_validation import cross_validate
from sapwood.evaluation.metric_choice import default_metrics, is_imbalanced
from sapwood.evaluation.parallel import Progress
from sapwood.metrics.inputs import settle_positive
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import check_task, get_metric
from sapwood.resampling.folds import DEFAULT_FOLDS
from sapwood.resampling.nesting import fit_on
from sapwood.results.evaluation import Evaluation
from sapwood.tree.file import StoredModel
from sapwood.tree.fitted import Tree
from sapwood.workflow.dataset import Dataset, Predictors, Reading, predictors_of
from sapwood.workflow.learners import Recipe, make_learner

# The tuned scores of goals that are better when lower. A metric knows its own direction.
_GOAL_LOSSES = ("share_flagged", "cost")
# The very best size is often huge, and barely ahead of a far smaller one.
_MOST_OF_THE_GAIN = 0.8
_NOTICEABLE = 0.002  # As a share of the score.


@dataclass(frozen=True, slots=True, kw_only=True)
class Larger:
    """The smallest tree with most of what size can gain, beside the chosen one, in tuning."""

    leaves: int
    metric: str
    score: float
    chosen_score: float
    beyond_cap: bool


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class FitResult:
    """A fitted tree, its scores, and all that a report needs. It knows no sealed row."""

    estimator: Any
    evaluation: Evaluation
    recipe: Recipe
    reading: Reading
    data: Encoded
    y: pl.Series
    groups: Any
    time: Any
    larger: Larger | None  # None: no larger tree did better, or none was tried.
    warnings: tuple[Notice, ...]
    jobs: int | None
    # The run folder's part.
    n_sealed: int = 0
    command: str = ""

    @property
    def tree(self) -> Tree:
        return self.estimator.tree_

    @property
    def model(self) -> StoredModel:
        return self.estimator._stored()

    @property
    def proved_optimal(self) -> bool | None:
        return getattr(self.estimator, "proved_optimal_", None)

    @property
    def method(self) -> str:
        return self.recipe.method

    @property
    def sizes(self) -> dict[str, list[Any]] | None:
        return getattr(self.estimator, "size_scores_", None)


def fit_dataset(
    dataset: Dataset,
    recipe: Recipe,
    *,
    cv: int | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> FitResult:
    predictors, target = predictors_of(dataset), true_values(dataset, recipe.positive)
    positive = positive_label(target)
    learner = make_learner(recipe, dataset.classify, positive, seed)
    metrics = leading_metrics(target, recipe.metric, recipe.goal is not None)
    # The final fit comes first: it finds bad settings soonest, and compiles on one thread.
    estimator, notices = _fitted(learner, predictors, dataset, jobs)
    if progress is not None:
        progress(0, 0)
    if cv is None and recipe.method == "optimal":
        cv = DEFAULT_FOLDS  # Not repeated, since each fit takes seconds.
    evaluation = cross_validate(
        [learner],
        predictors.data,
        dataset.y,
        cv=cv,
        metrics=metrics,
        positive=positive,
        random_state=seed,
        n_jobs=jobs,
        progress=progress,
        **dataset.order,
    )[0].result
    lopsided = is_imbalanced(target) and target.positive is not None
    return FitResult(
        estimator=estimator,
        evaluation=evaluation,
        recipe=recipe,
        reading=predictors.reading,
        data=predictors.data,
        y=dataset.y,
        larger=_larger(estimator, recipe, plainly=not (lopsided or recipe.goal or recipe.metric)),
        warnings=merged_notices(predictors, evaluation.warnings, notices),
        jobs=jobs,
        **dataset.order,
    )


def refit_all(dataset: Dataset, recipe: Recipe, seed: int, jobs: int | None) -> StoredModel:
    """The same recipe on every row. Nothing is left to score it on."""
    positive = positive_label(true_values(dataset, recipe.positive))
    learner = make_learner(recipe, dataset.classify, positive, seed)
    return _fitted(learner, predictors_of(dataset), dataset, jobs)[0]._stored()


def true_values(dataset: Dataset, positive: Any) -> Predictions:
    target = dataset.target
    if (classes := target.classes) is None:
        return Predictions(target.values)
    if isinstance(positive, str) and positive not in classes:
        spelled = [label for label in classes if str(label).casefold() == positive.casefold()]
        positive = spelled[0] if len(spelled) == 1 else positive
    place = settle_positive(classes, target.values, positive)
    return Predictions(target.values.astype(np.intp), classes=classes, positive=place)


def positive_label(target: Predictions) -> Any:
    return None if target.positive is None else (target.classes or ())[target.positive]


def leading_metrics(target: Predictions, asked: str | None, has_goal: bool = False) -> list[str]:
    """The usual metrics, led by those that the user cares about."""
    first = ["recall", "precision"] * has_goal
    if asked is not None:
        check_task(metric := get_metric(asked), target.classes is not None)
        first.append(asked if metric.is_foreign else metric.name)
    return list(dict.fromkeys([*first, *(metric.name for metric in default_metrics(target))]))


def merged_notices(
    predictors: Predictors, found: tuple[Notice, ...], further: list[Notice]
) -> tuple[Notice, ...]:
    """An id that is still among the predictors was kept on purpose."""
    said = {notice.code for notice in found}
    return (
        *predictors.notices,
        *(notice for notice in found if notice.code != "id-column"),
        *(notice for notice in further if notice.code not in said),
    )


def _fitted(
    learner: Any, predictors: Predictors, dataset: Dataset, jobs: int | None
) -> tuple[Any, list[Notice]]:
    """The fitted tree's estimator, and the warnings that fitting raised."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SapwoodWarning)
        threaded = clone(learner).set_params(n_jobs=jobs)
        fitted = fit_on(threaded, predictors.data, dataset.y, **dataset.order)
    notices = [w.message.args[0] for w in caught if isinstance(w.message, SapwoodWarning)]
    # The model file must not depend on the number of cores.
    return fitted.set_params(n_jobs=None), notices


def _larger(estimator: Any, recipe: Recipe, plainly: bool) -> Larger | None:
    """Sizes are judged by the score that was tuned. `plainly` tells the gain in accuracy or R²."""
    sizes, tree = getattr(estimator, "size_scores_", None), estimator.tree_
    if not sizes:
        return None
    metric, leaves, scores = estimator.scoring_, np.array(sizes["leaves"]), np.array(sizes["score"])
    lower_wins = metric in _GOAL_LOSSES or not get_metric(metric).higher_is_better
    merit = np.nan_to_num(-scores if lower_wins else scores, nan=-np.inf)
    chosen = int(np.abs(leaves - tree.n_leaves).argmin())
    gains = merit[chosen:] - merit[chosen]
    if not gains.max() > _NOTICEABLE * abs(scores[chosen]):
        return None
    best = chosen + int(np.argmax(gains >= _MOST_OF_THE_GAIN * gains.max()))
    plain = np.array(sizes["validation"])
    if plainly and plain[best] > plain[chosen]:
        metric, scores = "r2" if tree.classes is None else "accuracy", plain
    return Larger(
        leaves=int(leaves[best]),
        metric=metric,
        score=float(scores[best]),
        chosen_score=float(scores[chosen]),
        beyond_cap=bool(leaves[best] > (recipe.leaf_cap or np.inf)),
    )
