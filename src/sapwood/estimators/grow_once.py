"""Every candidate of a search over `TreeClassifier` or `TreeRegressor`, from few growths.

    once = GrowOnce(estimator, X, y, sample_weight)
    for reading in once.read(candidates, train, test):  # One fold. Threads may share `once`.
        ...
    best = once.fit(candidates[winner])

Depth, leaves, rows to split, gain, `ccp_alpha` and shrinkage only cut or re-value a grown tree.
Another leaf minimum, criterion, `max_features` or class weighting takes another growth.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Flags, Floats, Indices, Ints
from sapwood.base.notices import InputError
from sapwood.base.threads import thread_count
from sapwood.data.encode import encode
from sapwood.data.rows import Rows
from sapwood.data.target import encode_weights
from sapwood.estimators.greedy import GreedyTree, TreeClassifier, TreeRegressor
from sapwood.learn.greedy.column_cache import ColumnCache
from sapwood.learn.greedy.growth import grow
from sapwood.learn.greedy.replay import loosest, shared_part, splits_under
from sapwood.learn.pruning import collapse_alphas, falls, prune_by_cost
from sapwood.learn.settings import Settings
from sapwood.learn.tuning.folds import ValidatedTree, grow_on, hold_out
from sapwood.tree.fitted import Tree
from sapwood.tree.reshape import collapse, shrink, shrunk_values, stand_ins

Parameters = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class CandidateTree:
    """One candidate on one fold. Node numbers are those of the larger tree that it is read off.

    `value` has a column for every class of the whole table, also those that the fold lacks.
    `fold.sums[leaves]` and `value[leaves]` are enough to score it without touching rows.
    """

    candidate: int
    fold: ValidatedTree
    splits: Flags
    value: Floats

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.splits)) + 1

    @property
    def leaves(self) -> np.ndarray:
        reached = np.append(True, self.splits[self.fold.grown.tree.parent[1:]])
        return np.flatnonzero(reached & ~self.splits)

    @property
    def nodes(self) -> Ints:
        """The candidate's leaf for each held-out row."""
        return stand_ins(self.fold.grown.tree.parent, ~self.splits)[self.fold.leaves]

    def tree(self) -> Tree:
        return collapse(replace(self.fold.grown.tree, value=self.value), ~self.splits)


class GrowOnce:
    def __init__(self, estimator: GreedyTree, X: Any, y: Any, sample_weight: Any = None) -> None:
        self._estimator, self._y = estimator, y
        data = encode(X, estimator.categorical_features)
        target = estimator._encode_target(estimator._one_column(y, len(data)))
        self.training = Rows(data, target, encode_weights(sample_weight, len(data)))
        self._prepared = ColumnCache(self.training, thread_count(estimator.n_jobs))

    @staticmethod
    def covers(estimator: Any, candidate: Parameters) -> bool:
        """Whether `read` takes this candidate. Any other, invalid ones too, needs a plain fit."""
        if type(estimator) not in (TreeClassifier, TreeRegressor):
            return False
        if not set(candidate) <= {*estimator._allowed}:
            return False
        settings = {
            name: candidate.get(name, getattr(estimator, name)) for name in estimator._allowed
        }
        valid = all(estimator._allowed[name].accepts(value) for name, value in settings.items())
        return valid and not settings["multiway"] and settings["criterion"] != "gain_ratio"

    def read(
        self, candidates: Sequence[Parameters], train: Indices, test: Indices
    ) -> Iterator[CandidateTree]:
        """Yield every candidate once, those that share a growth together."""
        families: dict[Any, list[tuple[int, GreedyTree, Settings]]] = defaultdict(list)
        weighed: dict[str, tuple[Rows, Indices]] = {}
        for place, candidate in enumerate(candidates):
            model = self._configure(candidate)
            weighting = repr(getattr(model, "class_weight", None))
            if weighting not in weighed:
                weighed[weighting] = self._weighed(model, train)
            growth = model._growth(len(weighed[weighting][1]), self.training.data.shape[1])
            families[weighting, shared_part(growth)].append((place, model, growth))
        for (weighting, _), family in families.items():
            training, rows = weighed[weighting]
            widest = loosest([growth for _, _, growth in family])
            grown = grow_on(training, widest, rows, self._prepared)
            yield from _read_family(hold_out(grown, self.training, test), family)

    def fit(self, candidate: Parameters) -> GreedyTree:
        """The candidate fitted on all rows, without sorting again."""
        model = copy.deepcopy(self._configure(candidate))
        training, rows = self._weighed(model, np.arange(len(self.training.data)))
        growth = model._growth(len(rows), training.data.shape[1])
        threads = thread_count(model.n_jobs)
        tree = grow(training, growth, rows=rows, prepared=self._prepared, threads=threads).tree
        return model._adopt(
            shrink(prune_by_cost(tree, model.ccp_alpha), model.shrinkage_rows), self._y
        )

    def _configure(self, candidate: Parameters) -> GreedyTree:
        model = object.__new__(type(self._estimator))  # `clone` would cost more than a reading.
        parameters = (*self._estimator._allowed, "categorical_features")
        model.__dict__ = {name: getattr(self._estimator, name) for name in parameters} | {
            **candidate
        }
        return model

    def _weighed(self, model: GreedyTree, rows: Indices) -> tuple[Rows, Indices]:
        """The table with the weights that a fit on `rows` gives, and the rows that count."""
        whole = self.training
        if whole.weights is None and getattr(model, "class_weight", None) is None:
            return whole, rows
        target = replace(whole.target, values=whole.target.values[rows])
        used = model._weigh(target, None if whole.weights is None else whole.weights[rows])
        if used is None or (used == 1).all():
            return replace(whole, weights=None), rows
        if not used.any():
            raise InputError("All weights in a fold are zero. Give more rows a positive weight.")
        weights = np.zeros(len(whole.data))
        weights[rows] = used
        return replace(whole, weights=weights), rows[used > 0]


def _read_family(
    fold: ValidatedTree, family: list[tuple[int, GreedyTree, Settings]]
) -> Iterator[CandidateTree]:
    """Limits come first, then pruning is recomputed, then shrinkage."""
    grown = fold.grown
    tree, gain = grown.tree, grown.tree.gain / grown.tree.weight[0]
    limited: dict[Settings, Flags] = {}
    alphas: dict[Settings, Floats] = {}
    values: dict[float, Floats] = {}
    for place, model, growth in family:
        if growth not in limited:
            limited[growth] = splits_under(grown, growth)
        splits, strength = limited[growth], model.shrinkage_rows
        if model.ccp_alpha > 0:
            if growth not in alphas:
                alphas[growth] = collapse_alphas(tree.parent, gain, splits)
            splits = ~falls(alphas[growth], model.ccp_alpha)
        if strength not in values:
            values[strength] = shrunk_values(tree.parent, tree.n_rows, tree.value, strength)
        yield CandidateTree(place, fold, splits, values[strength])
