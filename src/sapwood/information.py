"""Entropy and related measures of distributions and of splits, in bits by default.

A distribution `p` or `q` is a list of probabilities or of counts, or a mapping to them.
A column `x` is split one branch per distinct value, and its missing values form one more branch.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import InputError
from sapwood.base.types import ColumnLike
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

Distribution: TypeAlias = ColumnLike | Mapping[Any, float]

# Probabilities copied from a book, such as 0.33 three times, miss 1 by this much.
_ROUNDING = 0.0101


def self_information(p: ArrayLike, base: float = 2) -> float | Floats:
    """Return the surprise of an event: −log p.

    Parameters
    ----------
    p : float or array-like
        One probability, or several.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float or ndarray
        It has the shape of `p`, and is infinite where `p` is 0.

    Examples
    --------
    >>> from sapwood import information
    >>> information.self_information(0.25)
    2.0
    """
    probabilities = _numbers(p, "p")
    if (probabilities > 1).any():
        raise InputError(f"p holds {probabilities.max():g}, but a probability lies from 0 to 1.")
    with np.errstate(divide="ignore"):
        surprise = 0.0 - np.log2(probabilities) / _bits_per_unit(base)
    return surprise if surprise.ndim else float(surprise)


def entropy(p: Distribution, base: float = 2) -> float:
    """Return the mean surprise of an outcome: H = −Σ p·log p.

    Parameters
    ----------
    p : array-like or mapping
        The probability or the count of each outcome.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float
        From 0 for a certain outcome to log k for k equally likely ones. 0·log 0 counts as 0.

    Examples
    --------
    >>> from sapwood import information
    >>> round(information.entropy({"yes": 9, "no": 5}), 3)
    0.94
    """
    return cross_entropy(p, p, base)


def gini(p: Distribution) -> float:
    """Return the Gini impurity, the chance that two independent draws differ: 1 − Σ p².

    Parameters
    ----------
    p : array-like or mapping
        The probability or the count of each outcome.

    Returns
    -------
    float
        From 0 for a certain outcome to 1 − 1/k for k equally likely ones.

    Examples
    --------
    >>> from sapwood import information
    >>> information.gini([1, 3])
    0.375
    """
    shares = _distribution(p, "p")
    return float(shares @ (1 - shares))


def cross_entropy(p: Distribution, q: Distribution, base: float = 2) -> float:
    """Return the mean surprise of assuming `q` when `p` is true: −Σ p·log q.

    Parameters
    ----------
    p, q : array-like or mapping
        The true and the assumed probabilities or counts. Two mappings are matched by key.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float
        At least the entropy of `p`. It is infinite if `q` rules out an outcome that `p` allows.

    Examples
    --------
    >>> from sapwood import information
    >>> information.cross_entropy([1, 0], [0.25, 0.75])
    2.0
    """
    true, assumed = _on_support(p, q)
    return float(true @ self_information(assumed, base))


def kl_divergence(p: Distribution, q: Distribution, base: float = 2) -> float:
    """Return the Kullback-Leibler divergence, or cross-entropy less entropy: Σ p·log(p / q).

    Parameters
    ----------
    p, q : array-like or mapping
        The true and the assumed probabilities or counts. Two mappings are matched by key.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float
        0 if the two agree. It is infinite if `q` rules out an outcome that `p` allows.

    Examples
    --------
    >>> from sapwood import information
    >>> round(information.kl_divergence([0.5, 0.5], [0.25, 0.75]), 3)
    0.208
    """
    true, assumed = _on_support(p, q)
    extra = self_information(assumed, base) - self_information(true, base)
    return max(float(true @ extra), 0.0)


def conditional_entropy(x: ColumnLike, y: ColumnLike, base: float = 2) -> float:
    """Return the entropy left in `y` once `x` is known: H(y | x) = −Σ p(x, y)·log p(y | x).

    Parameters
    ----------
    x, y : array-like
        The column to split on, with a branch for each value, and the class of each row.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float
        From 0, if `x` determines `y`, to the entropy of `y`.

    Examples
    --------
    >>> from sapwood import information
    >>> information.conditional_entropy(["a", "a", "b", "b"], [0, 0, 0, 1])
    0.5
    """
    table = _ContingencyTable(x, y)
    return float(table.shares @ self_information(table.count / table.in_branch, base))


def information_gain(x: ColumnLike, y: ColumnLike, base: float = 2) -> float:
    """Return the entropy that knowing `x` removes from `y`: H(y) − H(y | x).

    Parameters
    ----------
    x, y : array-like
        The column to split on, with a branch for each value, and the class of each row.
    base : float, default 2
        The base of the logarithm: 2 gives bits, and `math.e` gives nats.

    Returns
    -------
    float
        The mutual information of the two, from 0 to the entropy of `y`.

    Examples
    --------
    >>> from sapwood import information
    >>> information.information_gain(["a", "a", "b", "c"], [0, 0, 1, 1])
    1.0
    """
    return _ContingencyTable(x, y).gain / _bits_per_unit(base)


def gain_ratio(x: ColumnLike, y: ColumnLike, base: float = 2) -> float:
    """Return C4.5's gain ratio, which penalises many branches: (H(y) − H(y | x)) / H(x).

    Parameters
    ----------
    x, y : array-like
        The column to split on, with a branch for each value, and the class of each row.
    base : float, default 2
        The base of the logarithm. It cancels, so the ratio is the same in any base.

    Returns
    -------
    float
        From 0 to 1. It is taken to be 0 if `x` is constant.

    Examples
    --------
    >>> from sapwood import information
    >>> round(information.gain_ratio(["a", "a", "b", "c"], [0, 0, 1, 1]), 3)
    0.667
    """
    _bits_per_unit(base)
    table = _ContingencyTable(x, y)
    sizes = table.branch_sizes
    return min(table.gain / entropy(sizes), 1.0) if len(sizes) > 1 else 0.0


class ChiSquare(float):
    """Pearson's statistic, as a float with two more attributes.

    Attributes
    ----------
    dof : int
        The degrees of freedom: (branches − 1)·(classes − 1).
    p_value : float
        The chance of so large a statistic under independence. It is 1 if `dof` is 0.
    """

    dof: int
    p_value: float


def chi_square(x: ColumnLike, y: ColumnLike) -> ChiSquare:
    """Test whether `x` and `y` are independent, by Pearson's Σ (observed − expected)² / expected.

    Parameters
    ----------
    x, y : array-like
        The column to split on, with a branch for each value, and the class of each row.

    Returns
    -------
    ChiSquare
        The statistic, with no continuity correction, as a float with a `dof` and a `p_value`.

    Examples
    --------
    >>> from sapwood import information
    >>> test = information.chi_square(["a", "a", "b", "c"], [0, 0, 1, 1])
    >>> float(test), test.dof, round(test.p_value, 3)
    (4.0, 2, 0.135)
    """
    from scipy.special import chdtrc

    table = _ContingencyTable(x, y)
    n_rows, margins = int(table.count.sum()), table.in_branch * table.in_class
    expected = margins / n_rows
    # An empty cell adds (0 - e)² / e = e, and all the e sum to the number of rows.
    of_empty_cells = (n_rows**2 - int(margins.sum())) / n_rows
    result = ChiSquare(((table.count - expected) ** 2 / expected).sum() + of_empty_cells)
    result.dof = (len(table.branch_sizes) - 1) * (len(table.class_sizes) - 1)
    result.p_value = float(chdtrc(result.dof, result)) if result.dof else 1.0
    return result


def variance_reduction(x: ColumnLike, y: ColumnLike) -> float:
    """Return the variance that a split on `x` removes from `y`: Var(y) − Σ p(x)·Var(y | x).

    Parameters
    ----------
    x, y : array-like
        The column to split on, with a branch for each value, and the number of each row.

    Returns
    -------
    float
        From 0 to the variance of `y`. Variances divide by the number of rows, not by one less.

    Examples
    --------
    >>> from sapwood import information
    >>> information.variance_reduction(["a", "a", "b", "b"], [1, 3, 5, 7])
    4.0
    """
    x, y = _two_columns(x, y)
    branch, values = _codes(x, "x"), encode_numbers(y).values
    values = values - values[0]  # A large offset would swamp the sums.
    sizes = np.bincount(branch)
    offsets = np.bincount(branch, values) / sizes - values.mean()
    return float(sizes @ offsets**2 / len(values)) if len(sizes) > 1 else 0.0


def _bits_per_unit(base: float) -> float:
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


def _on_support(p: Any, q: Any) -> tuple[Floats, Floats]:
    """Both distributions, at the outcomes that `p` allows. Mappings are matched by key."""
    if p is not q and hasattr(p, "items") and hasattr(q, "items"):
        p, q = dict(p.items()), dict(q.items())
        p, q = ([side.get(outcome, 0) for outcome in p | q] for side in (p, q))
    true, assumed = _distribution(p, "p"), _distribution(q, "q")
    if len(true) != len(assumed):
        raise InputError(
            f"p has {len(true)} outcomes and q has {len(assumed)}. List the same ones in both."
        )
    return true[true > 0], assumed[true > 0]


class _ContingencyTable:
    """The rows counted by branch and class. Only cells with rows are kept, so that ids fit."""

    def __init__(self, x: ColumnLike, y: ColumnLike) -> None:
        x, y = _two_columns(x, y)
        branch, label = _codes(x, "x"), _codes(y, "y", allow_missing=False)
        self.branch_sizes, self.class_sizes = np.bincount(branch), np.bincount(label)
        n_classes = len(self.class_sizes)
        # For each cell: its rows, their share of all rows, and the rows of its branch and class.
        cells, self.count = np.unique(branch * n_classes + label, return_counts=True)
        self.shares = self.count / len(branch)
        self.in_branch = self.branch_sizes[cells // n_classes]
        self.in_class = self.class_sizes[cells % n_classes]

    @property
    def gain(self) -> float:
        lift = self.count * self.count.sum() / (self.in_branch * self.in_class)
        return max(float(self.shares @ np.log2(lift)), 0.0)


def _two_columns(x: ColumnLike, y: ColumnLike) -> tuple[Any, Any]:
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


def _codes(column: Any, name: str, allow_missing: bool = True) -> Indices:
    codes = as_labels(cells_of(column, name)).codes
    if not allow_missing and (n_missing := np.count_nonzero(codes < 0)):
        raise InputError(f"{name} is missing in {n_missing:,} row(s). Drop those rows.")
    return np.unique(codes, return_inverse=True)[1]
