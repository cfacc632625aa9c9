"""A space of parameters: lists and SciPy distributions, in one map or several."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from sapwood.base.notices import InputError, Message, Option, nearest_names
from sapwood.search.fingerprints import canonical

MAX_CANDIDATES = 100_000

# A distribution's far tails are left out, since they may be infinite.
TAIL = 1e-6
_N_DRAWS = 1000  # These stand in for a distribution that has no quantile function.
_SAMPLING_METHODS = Message(Option("method", "random"), " or 'bayes'")

Params: TypeAlias = dict[str, Any]
SpaceLike: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Coordinate: TypeAlias = int | float


@dataclass(frozen=True, slots=True)
class Dimension:
    """One parameter. A coordinate on it is an index into `values`, or a quantile from 0 to 1."""

    name: str
    values: Sequence[Any] = ()
    quantile: Callable[[Any], Any] | None = None

    def value(self, coordinate: Coordinate) -> Any:
        value = self.values[int(coordinate)] if self.quantile is None else self.quantile(coordinate)
        return value.item() if isinstance(value, np.generic) else value

    def draw(self, rng: np.random.Generator) -> Coordinate:
        if self.quantile is None:
            return int(rng.integers(len(self.values)))
        return float(rng.uniform(TAIL, 1 - TAIL))

    def contains(self, coordinate: Coordinate) -> bool:
        if self.quantile is None:
            return isinstance(coordinate, int) and 0 <= coordinate < len(self.values)
        return TAIL <= coordinate <= 1 - TAIL

    def outline(self) -> Sequence[Any]:
        """Its values, or three quantiles by which to recognise its distribution."""
        return self.values or [f"{self.value(quantile):.9g}" for quantile in (0.1, 0.5, 0.9)]

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, range) or all(map(is_number, self.values))


@dataclass(frozen=True, slots=True)
class Candidate:
    """A point of the space. Candidates with equal keys would fit the same model."""

    grid: int  # Which of the space's maps it comes from.
    coordinates: tuple[Coordinate, ...]
    params: Params
    key: str


class Space:
    """Each map of the user's becomes a grid: its dimensions, in order of name."""

    def __init__(self, space: SpaceLike, *, as_grid: bool = False) -> None:
        maps = [space] if isinstance(space, Mapping) else space
        is_list = isinstance(maps, list | tuple) and all(isinstance(m, Mapping) for m in maps)
        if not is_list or not maps:
            raise InputError(
                "space must map each parameter to a list or a distribution, such as "
                f"{{'max_depth': [2, 4, 8]}}, or be a list of such maps; not {space!r}."
            )
        self.grids = [
            tuple(_dimension(name, each[name], as_grid) for name in sorted(each, key=str))
            for each in maps
        ]
        self.sizes = [math.prod(len(dim.values) or math.inf for dim in dims) for dims in self.grids]

    def candidate(self, grid: int, coordinates: Sequence[Coordinate]) -> Candidate:
        pairs = zip(self.grids[grid], coordinates, strict=True)
        params = {dim.name: dim.value(at) for dim, at in pairs}
        return Candidate(grid, tuple(coordinates), params, canonical(params, id))

    def contains(self, grid: int, coordinates: Sequence[Coordinate]) -> bool:
        if not 0 <= grid < len(self.grids) or len(coordinates) != len(self.grids[grid]):
            return False
        return all(map(Dimension.contains, self.grids[grid], coordinates))

    @cached_property
    def grid_candidates(self) -> list[Candidate]:
        """The whole grid without repeats, in scikit-learn's order."""
        if sum(self.sizes) > MAX_CANDIDATES:
            raise InputError(
                f"The grid has {sum(self.sizes):,} candidates, and the limit is ",
                Message(f"{MAX_CANDIDATES:,}. List fewer values, or use ", _SAMPLING_METHODS, "."),
            )
        distinct: dict[str, Candidate] = {}
        for grid, dims in enumerate(self.grids):
            for coordinates in product(*(range(len(dim.values)) for dim in dims)):
                candidate = self.candidate(grid, coordinates)
                distinct.setdefault(candidate.key, candidate)
        return list(distinct.values())

    def random_candidates(self, rng: np.random.Generator) -> Iterator[Candidate]:
        """Random points without repeats, until the space has no more."""
        total = sum(self.sizes)
        shares = [size / total for size in self.sizes] if total < math.inf else None
        seen: set[str] = set()
        misses = 0
        # Lists can overlap and distributions can be discrete, so `total` is only a bound.
        while len(seen) < total and misses < 30 * (len(seen) + 10):
            grid = int(rng.choice(len(self.grids), p=shares))
            candidate = self.candidate(grid, [dim.draw(rng) for dim in self.grids[grid]])
            misses += 1
            if candidate.key not in seen:
                seen.add(candidate.key)
                misses = 0
                yield candidate

    def first_params(self, grid: int = 0) -> Params:
        return self.candidate(grid, [0 if dim.values else 0.5 for dim in self.grids[grid]]).params

    def check_names(self, estimator: Any) -> None:
        """Refuse a misspelt parameter at once, where each candidate would fail on it in turn."""
        known = estimator.get_params()
        for grid, dims in enumerate(self.grids):
            unknown = [dim.name for dim in dims if dim.name not in known]
            if not unknown:
                continue
            try:  # The name may belong to a step that the space itself swaps in.
                clone_with(estimator, self.first_params(grid))
            except (ValueError, AttributeError):
                nested = [name for name in known if name.endswith(f"__{unknown[0]}")]
                raise InputError(
                    f"{type(estimator).__name__} has no parameter {unknown[0]!r}. "
                    + nearest_names(nested[0] if nested else unknown[0], nested or list(known))
                ) from None

    def canonical_text(self) -> str:
        """Text that is equal for equal spaces."""
        return canonical([{dim.name: dim.outline() for dim in dims} for dims in self.grids])


def clone_with(estimator: Any, params: Params) -> Any:
    """A fresh estimator with these parameters, which may be estimators themselves."""
    return clone(estimator).set_params(**clone(params, safe=False))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def size_of(value: Any) -> float:
    """How large a parameter's value is. None is no limit, and layers add up; NaN if it has none."""
    if isinstance(value, tuple) and all(map(is_number, value)):
        return sum(value)
    return math.inf if value is None else value if is_number(value) else math.nan


def _dimension(name: Any, given: Any, as_grid: bool) -> Dimension:
    if not isinstance(name, str):
        raise InputError(f"The keys of space must be names of parameters, not {name!r}.")
    if hasattr(given, "rvs") or hasattr(given, "icdf"):
        return _from_distribution(name, given, as_grid)
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray):
        raise InputError(
            f"space[{name!r}] must be a list or a distribution, not {given!r}. "
            f"To try only that value, write [{given!r}]."
        )
    if not len(given):
        raise InputError(f"space[{name!r}] is empty. List at least one value, or leave it out.")
    return Dimension(name, given if isinstance(given, range) else list(given))


def _from_distribution(name: str, given: Any, as_grid: bool) -> Dimension:
    family = getattr(given, "dist", given)
    quantile = getattr(given, "ppf", getattr(given, "icdf", None))
    if quantile is not None and not np.isfinite(quantile(0.5)):
        raise InputError(f"space[{name!r}] is a distribution with no values. Check its bounds.")
    # SciPy's newer continuous distributions have a `pmf` too, which is 0 everywhere.
    discrete = quantile is not None and hasattr(given, "pmf") and given.pmf(quantile(0.5)) > 0
    if quantile is not None and as_grid and hasattr(family, "pk"):  # It lists its own values.
        midpoints = family.pk.cumsum() - family.pk / 2
        return Dimension(name, [_discrete_quantile(quantile, at) for at in midpoints])
    low, high = given.support() if discrete else (-math.inf, math.inf)
    if high - low < math.inf and (as_grid or getattr(family, "name", "") == "randint"):
        return Dimension(name, range(int(low), int(high) + 1))
    if as_grid:
        raise InputError(
            f"space[{name!r}] is a distribution with endless values, which a grid cannot list. ",
            Message("Use ", _SAMPLING_METHODS, ", or give a list."),
        )
    if quantile is None:  # scikit-learn asks for no more than `rvs`.
        rng = np.random.RandomState(0)
        return Dimension(name, [given.rvs(random_state=rng) for _ in range(_N_DRAWS)])
    return Dimension(name, quantile=partial(_discrete_quantile, quantile) if discrete else quantile)


def _discrete_quantile(quantile: Callable[[float], float], coordinate: float) -> float:
    """SciPy gives whole numbers as floats, which a model would take for shares or refuse."""
    value = float(quantile(coordinate))
    return int(value) if value.is_integer() else value
