"""The ready-made models that `sapwood compare` sets against each other, on a raw table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn import ensemble, linear_model, svm
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, nearest_names
from sapwood.data.schema import Encoded
from sapwood.evaluation.comparison import compare_models
from sapwood.evaluation.parallel import Progress
from sapwood.results.comparison import Comparison
from sapwood.search.estimator import SearchCV
from sapwood.workflow.dataset import Dataset, Reading, predictors_of
from sapwood.workflow.fitting import leading_metrics, merged_notices, positive_label, true_values
from sapwood.workflow.learners import METHODS, Recipe, make_learner

MODELS = ("tree", "linear", "svm", "forest", "boosting", "id3", "c45", "chaid", "optimal")

_MOST_INDICATORS = 50  # For one column. Rarer categories share the all-zero row.
_MOST_EXACT_SVM_ROWS = 3_000  # Past this the kernel is approximated, as its cost is quadratic.
_LANDMARKS = 300
_INNER_FOLDS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Contest:
    ranking: Comparison
    reading: Reading
    search: str | None
    warnings: tuple[Notice, ...]


class Numeric(TransformerMixin, BaseEstimator):
    """Encoded rows as plain numbers: indicators for categories, and medians for gaps.

    A column with gaps gains an indicator of them. All is learned from the training fold.
    """

    def fit(self, X: Encoded, y: Any = None) -> "Numeric":
        self.plans_: list[tuple[Any, bool]] = []
        for cells, is_category in zip(X.values.T, X.schema.is_category, strict=True):
            present = cells[~np.isnan(cells)]
            plan: Any
            if is_category:
                levels, counts = np.unique(present, return_counts=True)
                plan = levels[np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]]
            else:
                plan = np.median(present) if len(present) else 0.0
            self.plans_.append((plan, len(present) < len(cells)))
        return self

    def transform(self, X: Encoded) -> Floats:
        parts = []
        for cells, (plan, had_gaps) in zip(X.values.T, self.plans_, strict=True):
            gaps = np.isnan(cells)
            parts.append(cells[:, None] == plan if np.ndim(plan) else np.where(gaps, plan, cells))
            parts += [gaps] * had_gaps
        return np.column_stack(parts).astype(np.float64, copy=False)


def compare_dataset(
    dataset: Dataset,
    names: Sequence[str],
    *,
    search: str | None = None,
    trials: int = 10,
    metric: str | None = None,
    positive: str | None = None,
    cv: int | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Contest:
    """Trees tune themselves. The others keep their usual settings, unless there is a `search`."""
    for name in names:
        if name not in MODELS and name not in METHODS:
            raise InputError(f"There is no model {name!r}. {nearest_names(name, MODELS)}")
    if len(set(names)) < 2:
        raise InputError("--models needs two or more names, such as tree,forest.")
    predictors, target = predictors_of(dataset), true_values(dataset, positive)
    data, label = predictors.data, positive_label(target)
    models = {}
    for name in dict.fromkeys(names):
        if name == "tree" or name in METHODS:
            recipe = Recipe(method="cart" if name == "tree" else name, metric=metric)
            models[name] = make_learner(recipe, dataset.classify, label, seed)
            continue
        steps, space = _PEERS[name](dataset.classify, len(data), search == "grid")
        models[name] = Pipeline([("numeric", Numeric()), *steps])
        if search is not None:
            models[name] = SearchCV(
                models[name], space, search, trials, scoring=metric, cv=_INNER_FOLDS
            )
    ranking = compare_models(
        models,
        data,
        dataset.y,
        cv=cv,
        metrics=metric and leading_metrics(target, metric),
        positive=positive if label is None else label,
        random_state=seed,
        n_jobs=jobs,
        progress=progress,
        **dataset.order,
    )
    notices = merged_notices(predictors, ranking.warnings, [])
    return Contest(ranking=ranking, reading=predictors.reading, search=search, warnings=notices)


Steps = tuple[list[tuple[str, Any]], dict[str, Any]]


def _scale(low: float, high: float, points: int, as_grid: bool) -> Any:
    return np.geomspace(low, high, points).tolist() if as_grid else stats.loguniform(low, high)


def _linear(classify: bool, n_rows: int, as_grid: bool) -> Steps:
    model = linear_model.LogisticRegression(max_iter=1000) if classify else linear_model.Ridge()
    # scikit-learn 1.10 replaces the logistic model's C with its inverse, alpha.
    penalty = "alpha" if "alpha" in model.get_params() else "C"
    space = {f"model__{penalty}": _scale(1e-3, 1e3, 7, as_grid)}
    return [("scale", StandardScaler()), ("model", model)], space


def _svm(classify: bool, n_rows: int, as_grid: bool) -> Steps:
    steps: list[tuple[str, Any]] = [("scale", StandardScaler())]
    if n_rows <= _MOST_EXACT_SVM_ROWS:
        model, gamma = svm.SVC() if classify else svm.SVR(), "model__{}gamma"
    else:
        steps.append(("kernel", Nystroem(n_components=_LANDMARKS)))
        squared = svm.LinearSVR(loss="squared_epsilon_insensitive", dual=False)
        model, gamma = svm.LinearSVC(dual=False) if classify else squared, "kernel__gamma"
    inner = ""
    if not classify:  # An SVM's margin assumes a target of about unit size.
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
        inner = "regressor__"
    space = {
        f"model__{inner}C": _scale(0.1, 100, 4, as_grid),
        gamma.format(inner): _scale(1e-3, 1e-1, 3, as_grid),
    }
    return [*steps, ("model", model)], space


def _forest(classify: bool, n_rows: int, as_grid: bool) -> Steps:
    regressor = ensemble.RandomForestRegressor(max_features=1 / 3)
    space = {
        "model__min_samples_leaf": [1, 5, 20] if as_grid else stats.randint(1, 21),
        "model__max_features": _scale(0.1, 0.9, 3, as_grid),
    }
    return [("model", ensemble.RandomForestClassifier() if classify else regressor)], space


def _boosting(classify: bool, n_rows: int, as_grid: bool) -> Steps:
    kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    space = {
        "model__learning_rate": _scale(0.03, 0.3, 3, as_grid),
        "model__max_leaf_nodes": [4, 12, 32] if as_grid else stats.randint(3, 40),
    }
    # Early stopping would hold out random rows, across groups and time.
    model = kinds[classify](early_stopping=False, min_samples_leaf=min(20, max(1, n_rows // 20)))
    return [("model", model)], space


_PEERS = {"linear": _linear, "svm": _svm, "forest": _forest, "boosting": _boosting}
