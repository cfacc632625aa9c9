"""From a fitted estimator to the model file, and back."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import sapwood
from sapwood.base.notices import InputError
from sapwood.base.types import PathLike
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.tree.file import StoredModel, load_model
from sapwood.tree.json_values import dtype_from_name, dtype_name, encode_value

_CLASSES_DTYPE = "classes_dtype"


def load(path: PathLike) -> BaseTreeClassifier | BaseTreeRegressor:
    """Read a fitted learner from a model file or a run folder.

    The file is JSON, and none of its content is run. A parameter that was code, such as a splitter
    or a scoring function, comes back only as its name. Set it again before refitting.

    Parameters
    ----------
    path : str or path-like
        A file that a learner's `save` wrote, or a folder that `sapwood fit` wrote.

    Returns
    -------
    classifier or regressor
        A fitted learner of the class that was saved, with the same parameters and the same tree.

    Raises
    ------
    InputError
        If the file cannot be read, was damaged or edited, or comes from a newer Sapwood.

    Examples
    --------
    >>> import tempfile
    >>> import sapwood
    >>> tree = sapwood.TreeClassifier().fit([[1], [2], [3]], ["low", "low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tree.save(f"{folder}/tree.json")
    ...     loaded = sapwood.load(f"{folder}/tree.json")
    >>> loaded.predict([[0], [5]]).tolist()
    ['low', 'high']
    """
    file = Path(path) / "model.json" if Path(path).is_dir() else path
    return _restore(load_model(file))


def stored(estimator: TreeEstimator) -> StoredModel:
    """What the file keeps of an estimator. A user's subclass is stored as its Sapwood parent."""
    tree = estimator._fitted
    learner: Any = next(c for c in type(estimator).__mro__ if c.__module__.startswith("sapwood."))
    params = {name: _storable(getattr(estimator, name)) for name in learner._get_param_names()}
    fitted = {name: getattr(estimator, name) for name in learner._saved if hasattr(estimator, name)}
    if tree.classes is not None:
        fitted[_CLASSES_DTYPE] = dtype_name(estimator.classes_.dtype)
    return StoredModel(tree, learner.__name__, params, fitted)


def _restore(model: StoredModel) -> Any:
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
        dtype = dtype_from_name(model.fitted.get(_CLASSES_DTYPE, "object"))
        estimator._adopt(model.tree, np.array(model.tree.classes or (), dtype))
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
    """A parameter as stored. Of a splitter, scorer or generator that is only its name."""
    if hasattr(value, "tolist") and not isinstance(value, np.ndarray):
        value = value.tolist()
    try:
        encode_value(value)
    except TypeError:
        return f"<{getattr(value, '__name__', type(value).__name__)}, not saved>"
    return value
