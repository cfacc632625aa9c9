"""scikit-learn's scorers and users' functions, as metrics of stored predictions.

A pickled search holds its metric, and so names `_call`, `_replay` and `_unsigned`.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.notices import InputError, nearest_names
from sapwood.metrics.inputs import resolve_positive
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions

_LOSS_ENDINGS = ("_error", "_loss", "_deviance")
_SCORE_ARGUMENTS = ("y_score", "y_prob", "y_proba", "proba")
_foreign_metric = partial(Metric, needs="any", low=-math.inf, high=math.inf, is_foreign=True)


def from_scorer_name(name: str, choices: Sequence[str]) -> Metric:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        raise InputError(f"There is no metric called {name!r}. {nearest_names(name, choices)}")
    return _from_scorer(get_scorer(name), name.removeprefix("neg_"))


def from_callable(function: Callable[..., Any]) -> Metric:
    """Tell from its signature whether it takes a model, scores or predictions."""
    if hasattr(function, "_score_func"):  # From `make_scorer`.
        return _from_scorer(function, _name_of(function._score_func))
    name = _name_of(function)
    parameters = inspect.signature(function).parameters
    required = [
        p.name for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    if len(required) == 3 or required[1:] == ["X"]:
        return _foreign_metric(name=name, of_rows=partial(_replay, function, 1), scorer=function)
    second = list(parameters)[1] if len(parameters) > 1 else None
    scores = second in _SCORE_ARGUMENTS or name == "log_loss"
    fixed = getattr(function, "keywords", {})
    return _foreign_metric(
        name=name,
        of_rows=partial(_call, function, scores, fixed.get("positive", fixed.get("pos_label"))),
        needs="probabilities" if scores else "any",
        ranks_only="y_score" in parameters,
        higher_is_better=not f"_{name}".endswith(_LOSS_ENDINGS),
    )


def _from_scorer(scorer: Any, name: str) -> Metric:
    methods = np.atleast_1d(scorer._response_method).tolist()
    # Where a model gives probabilities its decision function is not stored, so it is needed.
    needs_model = methods == ["decision_function"]
    return _foreign_metric(
        name=name,
        of_rows=partial(_replay, scorer, scorer._sign),
        needs="any" if methods == ["predict"] else "probabilities",
        ranks_only="decision_function" in methods,
        higher_is_better=scorer._sign > 0,
        scorer=partial(_unsigned, scorer) if needs_model else None,
    )


def _unsigned(scorer: Any, estimator: Any, X: Any, y: Any, **weights: Any) -> float:
    return scorer._sign * float(scorer(estimator, X, y, **weights))


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _scores(data: Predictions, label: Any = None) -> NDArray[Any]:
    """The scores as scikit-learn takes them: of two classes, `label`'s column or the second."""
    assert data.proba is not None
    if data.n_classes != 2:
        return data.proba
    column = 1 if label is None else resolve_positive(data.classes or (), data.truth, label)
    return data.proba[:, column]


def _weights(data: Predictions) -> dict[str, Any]:
    return {} if data.weight is None else {"sample_weight": data.weight}


def _call(function: Callable[..., Any], scores: bool, label: Any, data: Predictions) -> float:
    """Call a function of the true values and either the scores or the predictions."""
    if data.weight is not None and "sample_weight" not in inspect.signature(function).parameters:
        raise InputError(
            f"The metric {_name_of(function)!r} cannot weigh rows. "
            "Give it a `sample_weight` argument, or use a named metric."
        )
    given = _scores(data, label) if scores else data.decoded(data.predicted)
    return float(function(data.y_true, given, **_weights(data)))


def _replay(scorer: Callable[..., Any], sign: int, data: Predictions) -> float:
    """Call a scorer on a stand-in for the model, and undo its negation of a loss."""
    rows = np.arange(len(data))[:, None]
    try:
        return sign * float(scorer(_ReplayedModel(data), rows, data.y_true, **_weights(data)))
    except ValueError as error:
        if not hasattr(scorer, "_score_func"):  # A user's own function keeps its own error.
            raise
        kind, usual = ("numbers", "mae") if data.classes is None else ("classes", "accuracy")
        raise InputError(
            f"The metric {_name_of(scorer._score_func)!r} cannot score these {kind}: "
            f"{str(error).rstrip('.')}. Choose another, such as {usual!r}."
        ) from error


class _ReplayedModel:
    """A stand-in for a fitted model, which returns the predictions that the model made."""

    def __init__(self, data: Predictions) -> None:
        self.data = data
        if data.classes is not None:
            self.classes_ = data.decoded(slice(None))

        def predict_proba(X: Any) -> Any:
            return data.proba

        def decision_function(X: Any) -> Any:
            return _scores(data)

        if data.proba is not None:  # A scorer uses the first method that it finds.
            method = predict_proba if data.is_probability else decision_function
            setattr(self, method.__name__, method)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.data.decoded(self.data.predicted)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.data.classes is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))
