"""What `compare` returns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from sapwood.base.notices import InputError, Message, Notice, nearest_names
from sapwood.metrics.uncertainty import LEVEL
from sapwood.results.evaluation import Evaluation
from sapwood.results.views import Viewable, views

if TYPE_CHECKING:
    import polars as pl

# A difference is negligible below this share of the best model's lead over guessing.
NEGLIGIBLE_SHARE = 0.05

Standing = Literal["worse", "about equal", "undecided", "no score"]


@dataclass(frozen=True, slots=True)
class ModelDescription:
    """What one of the compared models is.

    Attributes
    ----------
    what : str
        The model, in words or as the code that makes it.
    tuning : str or None
        What was tuned within each fold, or None if nothing was.
    """

    what: str
    tuning: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """One model's score less another's, on the same folds.

    The interval and the p-value both allow for every pair of models that was compared
    (Bonferroni's correction), so they always agree.

    Attributes
    ----------
    metric : str
        The metric's name.
    value : float
        The first model's score less the second's. For an error or a loss, a negative value
        favours the first.
    low, high : float
        The ends of the 95% interval.
    p_value : float
        The chance of a difference at least this large, if the models were equally good.
    """

    metric: str
    value: float
    low: float
    high: float
    p_value: float

    @property
    def tie(self) -> bool:
        """Whether the folds fail to tell the two apart. See `Comparison.standing` for why."""
        return not self.p_value < 1 - LEVEL

    @property
    def detectable(self) -> float:
        """The smallest difference in scores that these folds would have told from chance."""
        return self.high - self.value


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Viewable):
    """Several models' scores on the same folds, ranked, with the differences between them.

    `compare` returns one. Print it for a summary. `comparison[name]` is that model's
    `Evaluation`, and a loop over the comparison gives the names from the best to the worst.

    Attributes
    ----------
    metric : str
        The metric by which the models are ranked.
    results : dict of str to Evaluation
        Each model's result, from the best to the worst. Undefined scores come last.
    descriptions : dict of str to ModelDescription
        `what` each model is, and its `tuning`. It is None in a pickle that predates it.

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> models = {f"depth {n}": sapwood.TreeClassifier(max_depth=n) for n in (1, 2, 3)}
    >>> ranking = sapwood.compare(models, X, y, cv=5)
    >>> list(ranking)[-1]
    'depth 1'
    >>> ranking.standing("depth 1")
    'worse'
    >>> ranking.standing(ranking.tied[0])
    'undecided'
    >>> print(ranking.winner)
    None
    """

    metric: str
    results: dict[str, Evaluation]
    _differences: dict[tuple[str, str, str], Difference] = field(repr=False)
    # Older pickles lack these, and find the defaults on the class.
    descriptions: dict[str, ModelDescription] | None = None
    _notices: tuple[Notice, ...] = ()

    @property
    def best(self) -> str | None:
        """The model with the best score, however slight its lead, or None if none has a score."""
        name, result = next(iter(self.results.items()))
        return None if math.isnan(result.scores[self.metric].value) else name

    @property
    def tied(self) -> tuple[str, ...]:
        """The other models that cannot be told from the best: about equal, or undecided."""
        names = list(self.results)
        return tuple(name for name in names[1:] if self.difference(names[0], name).tie)

    @property
    def winner(self) -> str | None:
        """The model that beats every other beyond chance, or None."""
        return None if self.tied else self.best

    @property
    def negligible(self) -> float:
        """A difference too small to matter: 5% of the best model's lead over guessing."""
        score = next(iter(self.results.values())).scores[self.metric]
        lead = (score.value - score.baseline) * (1 if score.higher_is_better else -1)
        return NEGLIGIBLE_SHARE * lead if 0 < lead < math.inf else 0.0

    def standing(self, name: str) -> Standing | None:
        """Say how a model stands against the best.

        Parameters
        ----------
        name : str
            The name of a model.

        Returns
        -------
        str or None
            `"worse"` if it trails by more than chance. Otherwise it is `"about equal"` if the
            whole interval of the difference is `negligible`, and `"undecided"` if it is not. A
            model whose score is undefined has `"no score"`, and the best has None.
        """
        if math.isnan(self[name].scores[self.metric].value):
            return "no score"
        if name == (leader := next(iter(self.results))):
            return None
        gap = self.difference(name, leader)
        if not gap.tie:
            return "worse"
        return "about equal" if abs(gap.value) + gap.detectable <= self.negligible else "undecided"

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Its own warnings, then the models'. One that not all share names its model."""
        counts = Counter(notice for result in self.results.values() for notice in result.warnings)
        shared = [notice for notice, count in counts.items() if count == len(self.results)]
        particular = [
            Notice(notice.code, Message(f"{name}: ", notice.message))
            for name, result in self.results.items()
            for notice in result.warnings
            if notice not in shared
        ]
        return (*self._notices, *shared, *particular)

    def __repr__(self) -> str:
        return views().comparison_text(self)

    def __getitem__(self, name: str) -> Evaluation:
        if name not in self.results:
            hint = nearest_names(str(name), list(self.results))
            raise InputError(f"No model is called {name!r}. {hint}")
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def difference(self, first: str, second: str, metric: str | None = None) -> Difference:
        """Give one model's score less another's, with a test of whether they differ.

        The test is a corrected t test on paired folds, or a paired bootstrap if there is only
        one split.

        Parameters
        ----------
        first, second : str
            The names of two models.
        metric : str, default=None
            Any metric that was measured for both. The default is the one that ranks the models.

        Returns
        -------
        Difference
            The first score less the second, with its interval and p-value.
        """
        key, _ = (self[name].scores[metric or self.metric].metric for name in (first, second))
        if first == second:
            raise InputError(f"Both names are {first!r}. Name two different models.")
        return self._differences[first, second, key]

    def to_frame(self) -> pl.DataFrame:
        """Give the ranking as a table, with one row for each model.

        Returns
        -------
        polars.DataFrame
            The columns are `model`, `metric`, `value`, `low`, `high`, `baseline` and `train`, and
            then the `difference` from the best model, its `p_value`, whether it is a `tie`, the
            `detectable` difference, and the model's `standing`.
        """
        import polars as pl

        numbers = ("value", "low", "high", "baseline", "train")
        rows, leader = [], next(iter(self.results))
        for name, result in self.results.items():
            score = result.scores[self.metric]
            gap = None if name == leader else self.difference(name, leader)
            row: dict[str, object] = {"model": name, "metric": self.metric}
            row |= {key: getattr(score, key) for key in numbers}
            row |= {"difference": gap and gap.value, "p_value": gap and gap.p_value}
            row |= {"tie": gap and gap.tie, "detectable": gap and gap.detectable}
            rows.append(row | {"standing": self.standing(name)})
        return pl.DataFrame(rows)
