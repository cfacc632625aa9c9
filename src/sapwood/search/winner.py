"""A fitted search stands in for its winner."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.base.types import ColumnLike, Estimator, TableLike
from sapwood.data.indexing import count_rows
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.evaluation.held_out import FittedModel
from sapwood.metrics.inputs import one_column, read_weights
from sapwood.metrics.predictions import Predictions
from sapwood.search.shortcuts import refit_winner
from sapwood.search.space import Params
from sapwood.search.study import Study


def _winner_has(name: str) -> Callable[[BaseSearch], bool]:
    def check(search: BaseSearch) -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs the winner refitted. Search with refit=True.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    return check


class BaseSearch(MetaEstimatorMixin, BaseEstimator):
    """The methods that a search hands on to its refitted winner."""

    estimator: Estimator
    refit: bool

    def _adopt_winner(self, study: Study, params: Params) -> None:
        truth = study.problem.truth
        self._metric = study.scorer.metric
        self._classes, self._positive = truth.classes, truth.positive
        self.positive_ = None if truth.positive is None else (truth.classes or ())[truth.positive]
        # The labels behind the codes, for a model that takes nothing but codes.
        self._labels = None
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            start = perf_counter()
            fitted = refit_winner(study, params)
            self.best_estimator_, self.refit_time_ = fitted.estimator, perf_counter() - start
            if fitted.class_indices is not None:
                self._labels = truth.decoded(fitted.class_indices)

    @property
    def _winner(self) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("The winner was not refitted. Search with refit=True.")
        return self.best_estimator_

    @available_if(_winner_has("predict"))
    def predict(self, X: TableLike) -> NDArray[Any]:
        """Predict with the refitted winner.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted class or number of each row.
        """
        predicted = self._winner.predict(X)
        return predicted if self._labels is None else self._labels[predicted]

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: TableLike) -> Floats:
        """Give the refitted winner's probabilities, if it has any.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        return self._winner.predict_proba(X)

    @available_if(_winner_has("predict_log_proba"))
    def predict_log_proba(self, X: TableLike) -> Floats:
        """Give the logarithms of the refitted winner's probabilities, if it has any.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The natural logarithm of each class's probability, in the order of `classes_`.
        """
        return self._winner.predict_log_proba(X)

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: TableLike) -> Floats:
        """Give the refitted winner's decision function, if it has one.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            Scores that are higher for likelier classes, such as the margins of an SVM.
        """
        return self._winner.decision_function(X)

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Score the refitted winner on these rows, by the search's metric.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            The rows to predict, with the columns that `fit` was given.
        y : column of shape (n_rows,)
            The true class or number of each row.
        sample_weight : column of shape (n_rows,), default=None
            How much each row counts.

        Returns
        -------
        float
            The score. Greater is better, as in scikit-learn, so an error or a loss is negated.
        """
        winner, metric, column = self._winner, self._metric, one_column(y, "y")
        if (n_rows := count_rows(X)) != len(column):
            raise InputError(f"X has {n_rows:,} rows but y has {len(column):,}. Give one a row.")
        truth = self._true_values(column, read_weights(sample_weight, n_rows))
        if self._labels is None:
            fitted = FittedModel(winner, X, column, truth)
        else:
            fitted = FittedModel(winner, X, truth.truth, truth, np.arange(len(self._labels)))
        if metric.scorer is not None:
            return metric.sign * fitted.call_scorer(metric.scorer, None)
        return metric.sign * metric(fitted.predict(np.arange(n_rows)))

    def _true_values(self, y: ColumnLike, weights: Floats | None) -> Predictions:
        """`y` by the classes of the search, with any new ones after them."""
        if self._classes is None:
            return Predictions(encode_numbers(y).values, weight=weights)
        given = encode_classes(y)
        classes = tuple(dict.fromkeys(self._classes + (given.classes or ())))
        codes = np.array([classes.index(label) for label in given.classes or ()])[given.values]
        return Predictions(codes, weight=weights, classes=classes, positive=self._positive)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of the columns of `predict_proba`."""
        classes = self._winner.classes_
        return classes if self._labels is None else self._labels

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the winner was fitted on."""
        return self._winner.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns that the winner was fitted on, if they had any."""
        return self._winner.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_metric")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags
