"""C4.5 and CHAID as scikit-learn estimators."""

from functools import partial
from typing import Any, ClassVar

from sapwood.base.threads import thread_count
from sapwood.data.rows import Rows
from sapwood.estimators.allowed import FRACTION, NONE, Allowed, number, whole
from sapwood.estimators.base import BaseTreeClassifier, BaseTreeRegressor, TreeEstimator
from sapwood.learn.classic.c45 import c45_splits, grow_c45
from sapwood.learn.classic.chaid import ChaidSettings, chaid_splits, grow_chaid
from sapwood.learn.competitors.comparison import Style
from sapwood.tree.fitted import Tree

_CONFIDENCE = Allowed(
    "a number above 0 and at most 0.5", lambda v: number(0, 0.5).accepts(v) and v > 0
)


class C45Classifier(BaseTreeClassifier):
    """Quinlan's C4.5, as in Weka's J48: one branch a category, gain ratio, and pruning.

    Parameters
    ----------
    confidence : float or None, default=0.25
        Smaller values prune more. None leaves the tree unpruned.
    min_samples_leaf : int or float, default=2
        A split needs two branches with at least this many cases; its others may hold fewer.
        A float is a fraction of all cases. A row's weight is its number of cases.
    categorical_features : "auto", or names, places or a mask of columns
        Text is always categorical. This adds columns of numeric codes.
    random_state : int, default=0
        Unused: nothing here is random.
    n_jobs : int or None
        Threads. The tree does not depend on them.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **TreeEstimator._allowed,
        "confidence": _CONFIDENCE | NONE,
        "min_samples_leaf": whole(1) | FRACTION,
    }

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        min_samples_leaf: float = 2,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn(self, training: Rows) -> Tree:
        return grow_c45(training, self.confidence, self.min_samples_leaf, thread_count(self.n_jobs))

    def _style(self) -> Style:
        return Style(criterion="c45", own_search=partial(c45_splits, self.min_samples_leaf))


class _CHAID(TreeEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TreeEstimator._allowed,
        "alpha_merge": number(0, 1),
        "alpha_split": number(0, 1),
        "max_depth": whole(1) | NONE,
        "min_samples_split": whole(2) | FRACTION,
        "min_samples_leaf": whole(1) | FRACTION,
    }

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        min_samples_split: float = 30,
        min_samples_leaf: float = 10,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn(self, training: Rows) -> Tree:
        return grow_chaid(training, self._settings())

    def _style(self) -> Style:
        return Style(criterion="chaid", own_search=partial(chaid_splits, self._settings()))

    def _settings(self) -> ChaidSettings:
        return ChaidSettings(
            alpha_merge=self.alpha_merge,
            alpha_split=self.alpha_split,
            max_depth=self.max_depth,
            min_samples_split=self.min_samples_split,
            min_samples_leaf=self.min_samples_leaf,
            threads=thread_count(self.n_jobs),
        )


class CHAIDClassifier(_CHAID, BaseTreeClassifier):
    """Kass's CHAID: merge the categories that do not differ, and split by a chi-square test.

    Numbers are cut into deciles first. Each split keeps its statistic and adjusted p-value.

    Parameters
    ----------
    alpha_merge : float, default=0.05
        Two categories merge if the p-value of their difference is above this.
    alpha_split : float, default=0.05
        A node splits if the best Bonferroni-adjusted p-value is at most this.
    max_depth : int or None, default=3
    min_samples_split : int or float, default=30
        A node with fewer cases stays a leaf. A float is a fraction of all cases.
        A row's weight is its number of cases.
    min_samples_leaf : int or float, default=10
        A group with fewer cases joins the group most like it.
    categorical_features : "auto", or names, places or a mask of columns
        Text is always categorical. This adds columns of numeric codes.
    random_state : int, default=0
        Unused: nothing here is random.
    n_jobs : int or None
        Threads. The tree does not depend on them.
    """


class CHAIDRegressor(_CHAID, BaseTreeRegressor):
    """CHAID for a numeric target, by the F test of equal means.

    The parameters are those of `CHAIDClassifier`.
    """
