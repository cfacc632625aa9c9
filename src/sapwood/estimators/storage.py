"""From a fitted estimator to the model file, and back."""

import os
from pathlib import Path
from typing import Any

import numpy as np

import sapwood
from sapwood.base.notices import InputError
from sapwood.estimators.base import BaseTreeClassifier, TreeEstimator
from sapwood.tree.file import StoredModel, load_model
from sapwood.tree.plain import dtype_name, named_dtype, to_plain

_CLASS_TYPE = "classes_dtype"


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fitted learner from a model file, or from a run folder. No code in it is run."""
    file = Path(path) / "model.json" if Path(path).is_dir() else path
    return restored(load_model(file))


def stored(estimator: TreeEstimator) -> StoredModel:
    """A user's subclass is stored as the Sapwood learner that it extends."""
    tree = estimator._fitted
    learner: Any = next(c for c in type(estimator).__mro__ if c.__module__.startswith("sapwood."))
    params = {name: _storable(getattr(estimator, name)) for name in learner._get_param_names()}
    fitted = {name: getattr(estimator, name) for name in learner._saved if hasattr(estimator, name)}
    if tree.classes is not None:
        fitted[_CLASS_TYPE] = dtype_name(estimator.classes_.dtype)
    return StoredModel(tree, learner.__name__, params, fitted)


def restored(model: StoredModel) -> Any:
    learner: Any = getattr(sapwood, model.learner) if model.learner in sapwood.__all__ else None
    if not (isinstance(learner, type) and issubclass(learner, TreeEstimator)):
        raise InputError(
            f"The model was fitted by {model.learner!r}, which this Sapwood does not have. "
            "Upgrade Sapwood."
        )
    try:
        if issubclass(learner, BaseTreeClassifier) == (model.tree.classes is None):
            raise ValueError("its tree is for another kind of target")
        estimator = learner(**model.params)
        label_type = named_dtype(model.fitted.get(_CLASS_TYPE, "object"))
        estimator._adopt(model.tree, np.array(model.tree.classes or (), label_type))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The model does not fit this Sapwood's {model.learner} ({error}). "
            "Upgrade Sapwood, or fit the model again."
        ) from None
    for name in learner._saved:
        if name in model.fitted:
            setattr(estimator, name, model.fitted[name])
    return estimator


def _storable(value: Any) -> Any:
    """A splitter, scorer or generator leaves only its name: the file holds no code."""
    if hasattr(value, "tolist"):
        value = value if isinstance(value, np.ndarray) else value.tolist()
    try:
        to_plain(value)
    except TypeError:
        return f"<{getattr(value, '__name__', type(value).__name__)}, not saved>"
    return value
