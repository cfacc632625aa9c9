"""A space of parameters: lists and SciPy distributions, in one map or several."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood.base.notices import InputError, nearest_names
from sapwood.search.identity import describe

MOST_CANDIDATES = 100_000

# A distribution's far tails are left out, since they may be infinite.
TAIL = 1e-6
_DRAWS_FROM_OPAQUE = 1000

Place = int | float


@dataclass(frozen=True, slots=True)
class Axis:
    """One parameter. A place on it is an index into `values`, or else a quantile from 0 to 1."""

    name: str
    values: Sequence[Any] = ()
    quantile: Callable[[Any], Any] | None = None

    def value(self, place: Place) -> Any:
        value = self.values[int(place)] if self.quantile is None else self.quantile(place)
        return value.item() if isinstance(value, np.generic) else value

    def draw(self, rng: np.random.Generator) -> Place:
        if self.quantile is None:
            return int(rng.integers(len(self.values)))
        return float(rng.uniform(TAIL, 1 - TAIL))

    def holds(self, place: Place) -> bool:
        if self.quantile is None:
            return isinstance(place, int) and 0 <= place < len(self.values)
        return TAIL <= place <= 1 - TAIL

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, range) or all(map(is_number, self.values))


@dataclass(frozen=True, slots=True)
class Candidate:
    """A point of the space. Candidates with equal keys would fit the same model."""

    grid: int
    places: tuple[Place, ...]
    params: dict[str, Any]
    key: str


class Space:
    def __init__(self, space: Any, *, as_grid: bool = False) -> None:
        maps = [space] if isinstance(space, Mapping) else space
        listed = isinstance(maps, list | tuple) and all(isinstance(m, Mapping) for m in maps)
        if not listed or not maps:
            raise InputError(
                "space must map each parameter to a list or a distribution, such as "
                f"{{'max_depth': [2, 4, 8]}}, or be a list of such maps; not {space!r}."
            )
        self.grids = [
            tuple(_axis(name, each[name], as_grid) for name in sorted(each, key=str))
            for each in maps
        ]
        self.sizes = [math.prod(len(a.values) or math.inf for a in axes) for axes in self.grids]

    def candidate(self, grid: int, places: Sequence[Place]) -> Candidate:
        params = {a.name: a.value(p) for a, p in zip(self.grids[grid], places, strict=True)}
        return Candidate(grid, tuple(places), params, describe(params, id))

    def holds(self, grid: int, places: Sequence[Place]) -> bool:
        if not 0 <= grid < len(self.grids) or len(places) != len(self.grids[grid]):
            return False
        return all(map(Axis.holds, self.grids[grid], places))

    @cached_property
    def every_point(self) -> list[Candidate]:
        """The whole grid without repeats, in scikit-learn's order."""
        if sum(self.sizes) > MOST_CANDIDATES:
            raise InputError(
                f"The grid has {sum(self.sizes):,} candidates, and the limit is "
                f'{MOST_CANDIDATES:,}. List fewer values, or use method="random" or "bayes".'
            )
        distinct: dict[str, Candidate] = {}
        for grid, axes in enumerate(self.grids):
            for places in product(*(range(len(axis.values)) for axis in axes)):
                candidate = self.candidate(grid, places)
                distinct.setdefault(candidate.key, candidate)
        return list(distinct.values())

    def random_points(self, rng: np.random.Generator) -> Iterator[Candidate]:
        """Random points without repeats, until the space has no more."""
        total = sum(self.sizes)
        shares = [size / total for size in self.sizes] if total < math.inf else None
        seen: set[str] = set()
        misses = 0
        # Lists can overlap and distributions can be discrete, so `total` is only a bound.
        while len(seen) < total and misses < 30 * (len(seen) + 10):
            grid = int(rng.choice(len(self.grids), p=shares))
            candidate = self.candidate(grid, [axis.draw(rng) for axis in self.grids[grid]])
            misses += 1
            if candidate.key not in seen:
                seen.add(candidate.key)
                misses = 0
                yield candidate

    def check_names(self, estimator: Any) -> None:
        """Refuse a misspelt parameter at once, where each candidate would fail on it in turn."""
        known = estimator.get_params()
        for grid, axes in enumerate(self.grids):
            unknown = [axis.name for axis in axes if axis.name not in known]
            if not unknown:
                continue
            first = self.candidate(grid, [0 if axis.values else 0.5 for axis in axes])
            try:  # The name may belong to a step that the space itself swaps in.
                configured(estimator, first.params)
            except (ValueError, AttributeError):
                nested = [name for name in known if name.endswith(f"__{unknown[0]}")]
                raise InputError(
                    f"{type(estimator).__name__} has no parameter {unknown[0]!r}. "
                    + nearest_names(nested[0] if nested else unknown[0], nested or list(known))
                ) from None

    def outline(self) -> str:
        """Text that is equal for equal spaces."""
        probes = (0.1, 0.5, 0.9)
        return describe(
            [
                {a.name: a.values or [f"{a.value(probe):.9g}" for probe in probes] for a in axes}
                for axes in self.grids
            ]
        )


def configured(estimator: Any, params: dict[str, Any]) -> Any:
    """A fresh estimator with these parameters, which may be estimators themselves."""
    return clone(estimator).set_params(**clone(params, safe=False))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def size_of(value: Any) -> float:
    """How large a parameter's value is. None is no limit, and layers add up; NaN if it has none."""
    if isinstance(value, tuple) and all(map(is_number, value)):
        return sum(value)
    return math.inf if value is None else value if is_number(value) else math.nan


def _axis(name: Any, given: Any, as_grid: bool) -> Axis:
    if not isinstance(name, str):
        raise InputError(f"The keys of space must be names of parameters, not {name!r}.")
    if hasattr(given, "rvs") or hasattr(given, "icdf"):
        return _distribution_axis(name, given, as_grid)
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray):
        raise InputError(
            f"space[{name!r}] must be a list or a distribution, not {given!r}. "
            f"To try only that value, write [{given!r}]."
        )
    if not len(given):
        raise InputError(f"space[{name!r}] is empty. List at least one value, or leave it out.")
    return Axis(name, given if isinstance(given, range) else list(given))


def _distribution_axis(name: str, given: Any, as_grid: bool) -> Axis:
    family = getattr(given, "dist", given)
    quantile = getattr(given, "ppf", getattr(given, "icdf", None))
    if quantile is not None and not np.isfinite(quantile(0.5)):
        raise InputError(f"space[{name!r}] is a distribution with no values. Check its bounds.")
    # SciPy's newer continuous distributions have a `pmf` too, which is 0 everywhere.
    discrete = quantile is not None and hasattr(given, "pmf") and given.pmf(quantile(0.5)) > 0
    if quantile is not None and as_grid and hasattr(family, "pk"):  # It lists its own values.
        return Axis(name, [_whole(quantile, q) for q in family.pk.cumsum() - family.pk / 2])
    low, high = given.support() if discrete else (-math.inf, math.inf)
    if high - low < math.inf and (as_grid or getattr(family, "name", "") == "randint"):
        return Axis(name, range(int(low), int(high) + 1))
    if as_grid:
        raise InputError(
            f"space[{name!r}] is a distribution with endless values, which a grid cannot list. "
            'Use method="random" or "bayes", or give a list.'
        )
    if quantile is None:  # scikit-learn asks for no more than `rvs`.
        rng = np.random.RandomState(0)
        return Axis(name, [given.rvs(random_state=rng) for _ in range(_DRAWS_FROM_OPAQUE)])
    return Axis(name, quantile=partial(_whole, quantile) if discrete else quantile)


def _whole(quantile: Callable[[float], float], place: float) -> float:
    """SciPy gives whole numbers as floats, which a model would take for shares or refuse."""
    value = float(quantile(place))
    return int(value) if value.is_integer() else value
