"""Entropy and its kin, in bits unless `base` says otherwise.

A distribution `p` or `q` is a list of probabilities or of counts, or a mapping to them.
A column `x` is split one branch per distinct value, and its gaps form one more branch.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.data.cells import as_array, as_labels, cells_of, frame_columns, is_frame
from sapwood.data.target import encode_numbers

__all__ = [
    "chi_square",
    "conditional_entropy",
    "cross_entropy",
    "entropy",
    "gain_ratio",
    "gini",
    "information_gain",
    "kl_divergence",
    "self_information",
    "variance_reduction",
]

# Probabilities copied from a book, such as 0.33 three times, miss 1 by this much.
_ROUNDING = 0.0101


def self_information(p: Any, base: float = 2) -> Any:
    """The surprise of an event, -log p: infinite at 0. Takes one probability or an array."""
    chances = _numbers(p, "p")
    if (chances > 1).any():
        raise InputError(f"p holds {chances.max():g}, but a probability lies from 0 to 1.")
    with np.errstate(divide="ignore"):
        surprise = 0.0 - np.log2(chances) / _bits_per_unit(base)
    return surprise if surprise.ndim else float(surprise)


def entropy(p: Any, base: float = 2) -> float:
    """The mean surprise, -Σ p log p."""
    return cross_entropy(p, p, base)


def gini(p: Any) -> float:
    """The chance that two independent draws differ, 1 - Σ p²."""
    shares = _distribution(p, "p")
    return float(shares @ (1 - shares))


def cross_entropy(p: Any, q: Any, base: float = 2) -> float:
    """The mean surprise of believing `q` when `p` is true, -Σ p log q."""
    true, believed = _where_possible(p, q)
    return float(true @ self_information(believed, base))


def kl_divergence(p: Any, q: Any, base: float = 2) -> float:
    """What believing `q` costs beyond the entropy of `p`, Σ p log(p / q)."""
    true, believed = _where_possible(p, q)
    extra = self_information(believed, base) - self_information(true, base)
    return max(float(true @ extra), 0.0)


def conditional_entropy(x: Any, y: Any, base: float = 2) -> float:
    """The entropy left in `y` once `x` is known."""
    table = _cross_table(x, y)
    return float(table.shares @ self_information(table.count / table.in_branch, base))


def information_gain(x: Any, y: Any, base: float = 2) -> float:
    """The entropy that knowing `x` removes from `y`: their mutual information."""
    return _cross_table(x, y).gain / _bits_per_unit(base)


def gain_ratio(x: Any, y: Any, base: float = 2) -> float:
    """Information gain over the entropy of `x`, the same in any base; 0 if `x` is constant."""
    _bits_per_unit(base)
    table = _cross_table(x, y)
    return min(table.gain / entropy(table.branches), 1.0) if len(table.branches) > 1 else 0.0


class ChiSquare(float):
    """Pearson's statistic: a number that also knows its `dof` and `p_value`."""

    dof: int
    p_value: float


def chi_square(x: Any, y: Any) -> ChiSquare:
    """Pearson's test that `x` and `y` are independent, without continuity correction."""
    from scipy.special import chdtrc

    table = _cross_table(x, y)
    n_rows, margins = int(table.count.sum()), table.in_branch * table.in_class
    expected = margins / n_rows
    # An empty cell adds (0 - e)² / e = e, and all the e sum to the number of rows.
    of_empty_cells = (n_rows**2 - int(margins.sum())) / n_rows
    result = ChiSquare(((table.count - expected) ** 2 / expected).sum() + of_empty_cells)
    result.dof = (len(table.branches) - 1) * (len(table.classes) - 1)
    result.p_value = float(chdtrc(result.dof, result)) if result.dof else 1.0
    return result


def variance_reduction(x: Any, y: Any) -> float:
    """The variance of a numeric `y`, less its mean variance within the branches of `x`."""
    x, y = _two_columns(x, y)
    branch, values = _codes(x, "x"), encode_numbers(y).values
    values = values - values[0]  # A large offset would swamp the sums.
    sizes = np.bincount(branch)
    gaps = np.bincount(branch, values) / sizes - values.mean()
    return float(sizes @ gaps**2 / len(values)) if len(sizes) > 1 else 0.0


def _bits_per_unit(base: Any) -> float:
    if not isinstance(base, Real) or not 1 < float(base) < math.inf:
        raise InputError(f"base must be a number above 1, such as 2 or math.e, not {base!r}.")
    return math.log2(base)


def _numbers(given: Any, name: str) -> Floats:
    if hasattr(given, "items"):
        given = [number for _, number in given.items()]
    try:
        numbers = np.asarray(given)
        if numbers.dtype.kind not in "biufO":
            raise TypeError
        numbers = numbers.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must hold probabilities or counts. For a column of labels, count them "
            "first, as with collections.Counter."
        ) from None
    if not np.isfinite(numbers).all() or (numbers < 0).any():
        raise InputError(f"{name} has a negative, missing or infinite entry. Use 0 or more.")
    return numbers


def _distribution(given: Any, name: str) -> Floats:
    numbers = _numbers(given, name)
    if numbers.ndim != 1:
        raise InputError(
            f"{name} must list one number for each outcome, such as [0.3, 0.7], "
            f"but it has {numbers.ndim} dimensions."
        )
    if not numbers.any():
        raise InputError(f"{name} is empty or all 0. Give at least one outcome some weight.")
    largest = numbers.max()
    if largest <= 1 and (numbers % 1).any() and abs(numbers.sum() - 1) > _ROUNDING:
        raise InputError(
            f"{name} looks like probabilities, but they sum to {numbers.sum():g}. "
            "Make them sum to 1, or give counts."
        )
    numbers = np.ldexp(numbers, -math.frexp(largest)[1])  # Exact, and the sum cannot overflow.
    return numbers / numbers.sum()


def _where_possible(p: Any, q: Any) -> tuple[Floats, Floats]:
    """Both distributions, at the outcomes that `p` allows. Mappings are matched by key."""
    if p is not q and hasattr(p, "items") and hasattr(q, "items"):
        p, q = dict(p.items()), dict(q.items())
        p, q = ([side.get(outcome, 0) for outcome in p | q] for side in (p, q))
    true, believed = _distribution(p, "p"), _distribution(q, "q")
    if len(true) != len(believed):
        raise InputError(
            f"p has {len(true)} outcomes and q has {len(believed)}. List the same ones in both."
        )
    return true[true > 0], believed[true > 0]


@dataclass(frozen=True, slots=True)
class _CrossTable:
    """Only the cells that hold rows, so that two columns of ids fit in memory."""

    branches: NDArray[np.intp]
    classes: NDArray[np.intp]
    # For each cell: its rows, those of its branch and those of its class.
    count: NDArray[np.intp]
    in_branch: NDArray[np.intp]
    in_class: NDArray[np.intp]

    @property
    def shares(self) -> Floats:
        return self.count / self.count.sum()

    @property
    def gain(self) -> float:
        lift = self.count * self.count.sum() / (self.in_branch * self.in_class)
        return max(float(self.shares @ np.log2(lift)), 0.0)


def _cross_table(x: Any, y: Any) -> _CrossTable:
    x, y = _two_columns(x, y)
    branch, label = _codes(x, "x"), _codes(y, "y", gaps_allowed=False)
    branches, classes = np.bincount(branch), np.bincount(label)
    cells, count = np.unique(branch * len(classes) + label, return_counts=True)
    in_branch, in_class = branches[cells // len(classes)], classes[cells % len(classes)]
    return _CrossTable(branches, classes, count, in_branch, in_class)


def _two_columns(x: Any, y: Any) -> tuple[Any, Any]:
    x, y = _column(x, "x"), _column(y, "y")
    if len(x) != len(y) or len(x) == 0:
        raise InputError(
            f"x has {len(x):,} rows and y has {len(y):,}. Give both the same rows, at least one."
        )
    return x, y


def _column(cells: Any, name: str) -> Any:
    if is_frame(cells) and len(columns := frame_columns(cells)[1]) == 1:
        return columns[0]
    if not any(hasattr(cells, mark) for mark in ("iloc", "__arrow_c_stream__", "null_count")):
        cells = as_array(cells)
        cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if len(shape := getattr(cells, "shape", (0,))) != 1:
        raise InputError(f"{name} must be one column, but it has shape {shape}. Pick a column.")
    return cells


def _codes(column: Any, name: str, gaps_allowed: bool = True) -> NDArray[np.intp]:
    codes = as_labels(cells_of(column, name)).codes
    if not gaps_allowed and (n_gaps := np.count_nonzero(codes < 0)):
        raise InputError(f"{name} is missing in {n_gaps:,} row(s). Drop those rows.")
    return np.unique(codes, return_inverse=True)[1]
