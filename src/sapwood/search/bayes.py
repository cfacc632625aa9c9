"""Bayesian proposals from Optuna's tree-structured Parzen estimator."""

import logging
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from sapwood.search.space import TAIL, Candidate, Coordinate, Dimension, Space

_MAX_ASKS = 5


class Proposer:
    """Suggests where to look next.

    A suggestion depends only on the seed and the scores so far, so a resumed search goes on as
    if it had never stopped. Distributions are searched by quantile, which suits any of them.
    """

    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._seed = space, seed
        self._orders = [[_sorted_order(dim) for dim in dims] for dims in space.grids]
        self._grid_choice = CategoricalDistribution(range(len(space.grids)))
        self._distributions = [
            {f"{grid} {dim.name}": _distribution(dim) for dim in dims}
            for grid, dims in enumerate(space.grids)
        ]
        with _quietly():
            self._study = optuna.create_study(direction="maximize")

    def record(self, candidate: Candidate, score: float) -> None:
        """Learn a score. A failure counts as the worst, which steers the search away."""
        distributions = self._distributions[candidate.grid]
        values = [
            coordinate if order is None else order.index(int(coordinate))
            for order, coordinate in zip(
                self._orders[candidate.grid], candidate.coordinates, strict=True
            )
        ]
        trial = optuna.trial.create_trial(
            params={"grid": candidate.grid, **dict(zip(distributions, values, strict=True))},
            distributions={"grid": self._grid_choice, **distributions},
            value=-math.inf if math.isnan(score) else score,
        )
        self._study.add_trial(trial)

    def propose(self, taken: Mapping[str, object]) -> Candidate | None:
        """A promising point whose key is not taken, or None if Optuna keeps to old ones."""
        seed = int(np.random.SeedSequence([self._seed, len(taken)]).generate_state(1)[0])
        with _quietly():
            self._study.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=0, multivariate=True, group=True
            )
            for _ in range(_MAX_ASKS):
                candidate = self._ask()
                if candidate.key not in taken:
                    return candidate
        return self._untried_neighbour(candidate, taken, np.random.default_rng(seed))

    def _ask(self) -> Candidate:
        trial = self._study.ask({"grid": self._grid_choice})
        grid = trial.params["grid"]
        values = [_suggest(trial, *entry) for entry in self._distributions[grid].items()]
        # The sampler ignores failed trials; `record` adds the real one.
        self._study.tell(trial, state=TrialState.FAIL)
        coordinates = [
            value if order is None else order[int(value)]
            for order, value in zip(self._orders[grid], values, strict=True)
        ]
        return self._space.candidate(grid, coordinates)

    def _untried_neighbour(
        self, near: Candidate, taken: Mapping[str, object], rng: np.random.Generator
    ) -> Candidate | None:
        """Redraw one parameter of a point that Optuna likes."""
        dims = self._space.grids[near.grid]
        for moved in rng.permutation(10 * len(dims)) // 10:
            coordinates = list(near.coordinates)
            coordinates[moved] = dims[moved].draw(rng)
            candidate = self._space.candidate(near.grid, coordinates)
            if candidate.key not in taken:
                return candidate
        return None


def _sorted_order(dim: Dimension) -> list[int] | None:
    """A list of numbers is searched in order of size, so that neighbours inform each other."""
    if isinstance(dim.values, list) and dim.is_numeric:
        return sorted(range(len(dim.values)), key=dim.values.__getitem__)
    return None


def _distribution(dim: Dimension) -> BaseDistribution:
    if dim.quantile is not None:
        return FloatDistribution(TAIL, 1 - TAIL)
    if dim.is_numeric:
        return IntDistribution(0, len(dim.values) - 1)
    return CategoricalDistribution(range(len(dim.values)))


def _suggest(trial: optuna.Trial, name: str, distribution: BaseDistribution) -> Coordinate:
    if isinstance(distribution, FloatDistribution):
        return trial.suggest_float(name, distribution.low, distribution.high)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high)
    assert isinstance(distribution, CategoricalDistribution)
    return int(trial.suggest_categorical(name, distribution.choices) or 0)


@contextmanager
def _quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(level)
