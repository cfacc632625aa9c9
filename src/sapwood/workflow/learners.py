"""From what a user asks of a tree to the learner that grows it."""

from dataclasses import dataclass, fields
from typing import Any

import sapwood
from sapwood.base.notices import InputError, nearest_names

USUAL_LEAVES = 32

_LIMITS = ("max_leaves", "max_depth", "min_leaf", "min_split", "max_features")
_GOALS = ("min_recall", "min_precision", "cost_ratio")
# The settings that each method has, besides `positive` and `metric`.
METHODS = {
    "cart": (*_LIMITS, "criterion", *_GOALS),
    "id3": (*_LIMITS, "criterion"),
    "c45": ("min_leaf",),
    "chaid": ("max_depth", "min_leaf", "min_split"),
    "optimal": ("max_leaves", "max_depth", "min_leaf", "criterion", *_GOALS),
}
_PARAMETERS = {
    "max_leaves": "max_leaf_nodes",
    "min_leaf": "min_samples_leaf",
    "min_split": "min_samples_split",
}
_OF_EVERY_METHOD = ("method", "positive", "metric")


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """What is set here stays fixed. None leaves a setting to tuning, or to the method's custom."""

    method: str = "cart"
    max_leaves: int | None = None  # None is `USUAL_LEAVES`, and 0 is no limit.
    max_depth: int | None = None
    min_leaf: int | None = None
    min_split: int | None = None
    max_features: int | float | str | None = None
    criterion: str | None = None
    positive: str | None = None
    metric: str | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    cost_ratio: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            hint = nearest_names(self.method, list(METHODS))
            raise InputError(f"There is no method {self.method!r}. {hint}")
        for name in self.settings:
            if name not in METHODS[self.method] and (name, self.max_leaves) != ("max_leaves", 0):
                others = " or ".join(method for method in METHODS if name in METHODS[method])
                raise InputError(
                    f"--method {self.method} has no {_flag(name)}. Leave that out, or use "
                    f"--method {others}."
                )
        if len(goals := [_flag(name) for name in _GOALS if name in self.settings]) > 1:
            raise InputError(f"{' and '.join(goals)} are rival goals. Give one of them.")

    @property
    def settings(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {k: v for k, v in given.items() if v is not None and k not in _OF_EVERY_METHOD}

    @property
    def goal(self) -> tuple[str, float] | None:
        return next(((k, v) for k, v in self.settings.items() if k in _GOALS), None)

    @property
    def leaf_cap(self) -> int | None:
        if "max_leaves" not in METHODS[self.method] or self.max_leaves == 0:
            return None
        return self.max_leaves or USUAL_LEAVES


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_learner(recipe: Recipe, classify: bool, positive: Any, seed: int) -> Any:
    """An unfitted estimator. Only the modules of the chosen method are loaded."""
    params = {_PARAMETERS.get(name, name): value for name, value in recipe.settings.items()}
    params |= {"max_leaf_nodes": recipe.leaf_cap, "random_state": seed}
    if recipe.leaf_cap is None:
        del params["max_leaf_nodes"]
    if not classify:
        _refuse_for_regression(recipe)
    match recipe.method:
        case "id3":
            params.setdefault("criterion", "entropy")
            return sapwood.TreeClassifier(multiway=True, **params)
        case "c45":
            return sapwood.C45Classifier(**params)
        case "chaid":
            return (sapwood.CHAIDClassifier if classify else sapwood.CHAIDRegressor)(**params)
    classifier, regressor = _self_tuning(recipe.method)
    if classify:
        return classifier(scoring=recipe.metric, positive=positive, **params)
    return regressor(scoring=recipe.metric, **params)


def _self_tuning(method: str) -> tuple[Any, Any]:
    if method == "cart":
        return sapwood.TreeClassifierCV, sapwood.TreeRegressorCV
    from sapwood.estimators.optimal_tuned import OptimalTreeClassifierCV, OptimalTreeRegressorCV

    return OptimalTreeClassifierCV, OptimalTreeRegressorCV


def _refuse_for_regression(recipe: Recipe) -> None:
    about_classes = [_flag(name) for name in _GOALS if name in recipe.settings]
    about_classes += ["--positive"] * (recipe.positive is not None)
    about_classes += [f"--method {recipe.method}"] * (recipe.method in ("id3", "c45"))
    if about_classes:
        raise InputError(
            f"{about_classes[0]} is for classes, but the target is read as numbers. Leave it out, "
            "or add --task classification."
        )
