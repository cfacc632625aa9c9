"""What an estimator is and whether it tunes itself, as far as its parameters tell."""

from typing import Any

from sapwood.base.types import Estimator
from sapwood.estimators.tuning import TunedTree
from sapwood.results.comparison import ModelDescription

_MAX_CODE = 60


def describe_model(estimator: Estimator) -> ModelDescription:
    parts = [estimator, *estimator.get_params(deep=True).values()]
    tuning = next(filter(None, map(_tuning, parts)), None)
    return ModelDescription(_outline(estimator), tuning)


def _outline(model: Any) -> str:
    """The code that makes a model. If that is long, the parts around it go by their class alone."""
    code = " ".join(repr(model).split())
    if len(code) <= _MAX_CODE:
        return code
    if hasattr(model, "steps"):
        *earlier, last = (step for _, step in model.steps)
        names = [type(step).__name__ for step in earlier if hasattr(step, "fit")]
        return _outline(last) + f" after {', '.join(names)}" * bool(names)
    if (inner := model.get_params(deep=False).get("estimator")) is not None:
        return f"{type(model).__name__} of {_outline(inner)}"
    return code


def _tuning(part: Any) -> str | None:
    if isinstance(part, TunedTree):
        return "its size and settings, by cross-validation"
    for attribute in ("space", "param_grid", "param_distributions"):
        if hasattr(part, "refit") and (space := getattr(part, attribute, None)) is not None:
            grids = [space] if hasattr(space, "keys") else space
            names = dict.fromkeys(name.rpartition("__")[2] for grid in grids for name in grid)
            return f"{', '.join(names)}, by a search"
    # scikit-learn names such models RidgeCV, RFECV and so on. Calibration chooses no setting.
    name = type(part).__name__
    is_self_tuning = name.endswith("CV") and name != "CalibratedClassifierCV"
    return "by its own cross-validation" if is_self_tuning else None
