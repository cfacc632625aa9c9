"""A fitted search stands in for its winner."""

from collections.abc import Callable
from copy import deepcopy
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sapwood.base.notices import InputError
from sapwood.data.indexing import count_rows
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.evaluation.held_out import predict_rows
from sapwood.metrics.inputs import one_column, read_weights
from sapwood.metrics.predictions import Predictions
from sapwood.search.refitting import fit_model
from sapwood.search.study import Study


def _winner_has(name: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs the winner refitted. Search with refit=True.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    return check


class WinnerMixin:
    estimator: Any
    refit: bool

    def _adopt_winner(self, study: Study, params: dict[str, Any]) -> None:
        target = study.problem.target
        self._metric = study.scoring.metric
        self._classes, self._positive = target.classes, target.positive
        self.positive_ = None if target.positive is None else target.classes[target.positive]  # type: ignore[index]
        # The labels behind the codes, for a model that takes nothing but codes.
        self._labels = None
        vars(self).pop("best_estimator_", None)
        if self.refit:
            start = perf_counter()
            self.best_estimator_, places = fit_model(study, params, None)
            self.refit_time_ = perf_counter() - start
            self._labels = None if places is None else target.decoded(places)

    @property
    def _winner(self) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("The winner was not refitted. Search with refit=True.")
        return self.best_estimator_

    @available_if(_winner_has("predict"))
    def predict(self, X: Any) -> Any:
        predicted = self._winner.predict(X)
        return predicted if self._labels is None else self._labels[predicted]

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._winner.predict_proba(X)

    @available_if(_winner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        return self._winner.predict_log_proba(X)

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._winner.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The winner's score on these rows, by the search's metric. Greater is better."""
        winner, y = self._winner, one_column(y, "y")
        if len(y) != count_rows(X):
            raise InputError(f"X has {count_rows(X):,} rows but y has {len(y):,}. Give one a row.")
        target = self._target(y, read_weights(sample_weight, len(y)))
        if self._metric.scorer is not None:
            weights = {} if target.weight is None else {"sample_weight": target.weight}
            given = y if self._labels is None else target.truth
            return self._metric.sign * float(self._metric.scorer(winner, X, given, **weights))
        places = None if self._labels is None else np.arange(len(self._labels))
        predictions = predict_rows(winner, X, target, np.arange(len(y)), places)
        return self._metric.sign * self._metric(predictions)

    def _target(self, y: Any, weights: Any) -> Predictions:
        """`y` by the classes of the search, with any new ones after them."""
        if self._classes is None:
            return Predictions(encode_numbers(y).values, weight=weights)
        given = encode_classes(y)
        classes = tuple(dict.fromkeys(self._classes + (given.classes or ())))
        codes = np.array([classes.index(label) for label in given.classes or ()])[given.values]
        return Predictions(codes, weight=weights, classes=classes, positive=self._positive)

    @property
    def classes_(self) -> Any:
        own = self._winner.classes_
        return own if self._labels is None else self._labels

    @property
    def n_features_in_(self) -> int:
        return self._winner.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._winner.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_metric")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))  # type: ignore[misc]
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags
