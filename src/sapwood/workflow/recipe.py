"""From a method and its parameters to the estimator that suits the target."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from sapwood.base.notices import InputError, Message, Option, nearest_names
from sapwood.data.schema import Level

if TYPE_CHECKING:
    from sapwood.data.schema import Task

DEFAULT_MAX_LEAVES = 32
_GOALS = ("min_recall", "min_precision", "cost_ratio")


@dataclass(frozen=True, slots=True)
class Method:
    """A way to grow a tree. Its estimators are only named here, so that they load on first use."""

    module: str  # In `sapwood.estimators`.
    estimators: Mapping[Task, str]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    refused_parameters: tuple[str, ...] = ()  # Inherited by the estimators, but of no use.

    def estimator(self, task: Task) -> type:
        return resolve_name(f"sapwood.estimators.{self.module}:{self.estimators[task]}")

    def parameters(self, *tasks: Task) -> set[str]:
        """What its estimators for these tasks take; with no task, what any of them takes."""
        signatures = (inspect.signature(self.estimator(task)) for task in tasks or self.estimators)
        return {name for each in signatures for name in each.parameters} - set(
            self.refused_parameters
        )


METHODS = {
    "cart": Method(
        "tuned",
        {"classification": "TreeClassifierCV", "regression": "TreeRegressorCV"},
        {"size": "small"},
    ),
    "id3": Method(
        "greedy", {"classification": "TreeClassifier"}, {"criterion": "entropy", "multiway": True}
    ),
    "c45": Method("classic", {"classification": "C45Classifier"}),
    "chaid": Method(
        "classic", {"classification": "CHAIDClassifier", "regression": "CHAIDRegressor"}
    ),
    "optimal": Method(
        "optimal_tuned",
        {"classification": "OptimalTreeClassifierCV", "regression": "OptimalTreeRegressorCV"},
        {"size": "small"},
        refused_parameters=("max_features", "min_samples_split"),
    ),
}


@dataclass(frozen=True, slots=True)
class Recipe:
    """A method and its parameters. The target, once read, picks the classifier or the regressor."""

    method: str = "cart"
    # For the estimator's constructor, as they are. What is set here is not tuned.
    params: Mapping[str, Any] = field(default_factory=dict)
    # These serve the scores too, so every method takes them.
    positive: str | None = None
    metric: str | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            hint = nearest_names(self.method, list(METHODS))
            raise InputError(f"There is no method {self.method!r}. {hint}")

    @property
    def goals(self) -> list[str]:
        return [name for name in _GOALS if name in self.params]

    @property
    def size(self) -> str | None:
        """As the user would name it; None if the method does not choose its own size."""
        return self.params.get("size", METHODS[self.method].defaults.get("size"))

    def check(self) -> None:
        """Refuse what no target could make right, before any table is read."""
        for name, value in self.params.items():
            # None means no limit, so every method accepts it.
            if value is not None and name not in METHODS[self.method].parameters():
                others = " or ".join(key for key in METHODS if name in METHODS[key].parameters())
                remedy = Message(" Leave that out, or use ", Option("method"), f" {others}.")
                raise InputError(
                    Option("method", self.method), " has no ", Option(name), ".", remedy
                )
        if len(self.goals) > 1:
            rivals = [part for name in self.goals for part in (" and ", Option(name))]
            raise InputError(*rivals[1:], " are rival goals. Give one of them.")

    def estimator(self, task: Task, positive: Level | None, seed: int) -> Any:
        """An unfitted estimator. `positive` is the class as the target spells it."""
        method = METHODS[self.method]
        if task != "classification":
            self._refuse_class_options(method, task)
        params = {"max_leaf_nodes": DEFAULT_MAX_LEAVES, **method.defaults, **self.params}
        params |= {"scoring": self.metric, "positive": positive, "random_state": seed}
        if self.size == "small" and "max_leaf_nodes" in self.params:
            params["size"] = "tidy"  # Whoever names a number of leaves wants the best of so many.
        taken = method.parameters(task)
        return method.estimator(task)(**{k: v for k, v in params.items() if k in taken})

    def _refuse_class_options(self, method: Method, task: Task) -> None:
        is_served = task in method.estimators
        for_classes = method.parameters() - method.parameters(task) if is_served else set()
        refused = [Option(name) for name in self.params if name in for_classes]
        refused += [Option("positive")] * (self.positive is not None)
        refused += [Option("method", self.method)] * (not is_served)
        if refused:
            cause = " is for classes, but the target is read as numbers."
            remedy = Message(" Leave it out, or add ", Option("task", "classification"), ".")
            raise InputError(refused[0], cause, remedy)
