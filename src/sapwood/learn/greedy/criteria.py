"""The contract that each criterion meets. Only the criterion in use is compiled.

`open_node(own, entries, start, end)` reads a node's rows and returns (loss, weight, its own
third value). That tuple comes back to the others as `node`. A loss of 0 makes a leaf.

`tie_of(own, node)` is the difference within which two gains are equal.

`survey(own, node, entries, columns, min_leaf, ceilings)` may take a quick look at all columns,
given as (start, stride, rows, is_category). It returns a gain that some split reaches, with a gain
that each column cannot pass in `ceilings`; or 0, having found out nothing.

`best_cut(own, node, entries, span, bar, tie)` looks for a threshold. The span is
(start, first, last, extra, extra_end): a cut sends start..cut left, along with the missing cells
extra..extra_end, and must lie in first..last between two ranks. It returns (cut, new bar), with
a cut of -1 if no gain passes `bar`. The new bar is the winner's gain plus `tie`.

`best_subset(own, node, entries, levels, n_levels, min_leaf, bar, tie)` does the same for the runs
in `levels.start`. It returns (found, new bar), and leaves the subset in `levels.goes_right`.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, per_type
from sapwood.data.rows import Rows
from sapwood.learn.greedy.absolute import (
    Absolute,
    absolute,
    cut_absolute,
    open_absolute,
    subset_absolute,
)
from sapwood.learn.greedy.class_subsets import subset_classes
from sapwood.learn.greedy.classes import (
    CHI_SQUARE,
    ENTROPY,
    GINI,
    Classes,
    classes,
    cut_classes,
    open_classes,
)
from sapwood.learn.greedy.squares import (
    Squares,
    cut_squares,
    open_squares,
    squares,
    subset_squares,
    survey_squares,
)
from sapwood.learn.sorting.entries import TIE

Criterion = Squares | Classes | Absolute

_CLASS_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "chi_square": CHI_SQUARE}


@dataclass(frozen=True, slots=True)
class Measure:
    """A criterion by name, with the targets and weights that it reads."""

    name: str
    n_classes: int
    y: np.ndarray
    weights: Floats | None
    unit: float  # The gain that is 1 per unit of the root's weight.

    @property
    def is_squares(self) -> bool:
        return self.name == "squared_error" or (self.name == "gini" and self.n_classes <= 2)

    @property
    def numbers(self) -> Floats | None:
        """None for classes, which the entries hold."""
        return self.y if self.y.dtype.kind == "f" else None

    def take(self, rows: Ints) -> "Measure":
        weights = None if self.weights is None else self.weights.take(rows)
        return replace(self, y=self.y.take(rows), weights=weights)

    def criterion(self, n_rows: int) -> Any:
        """One thread's, for nodes of up to `n_rows`."""
        if self.is_squares:
            return squares(self.numbers, self.weights, n_rows)
        if self.name == "absolute_error":
            return absolute(self.y, self.weights, n_rows)
        return classes(_CLASS_CRITERIA[self.name], self.n_classes, self.weights, n_rows)


def measure_of(training: Rows, name: str, n_rows: int, used_weights: Floats | None) -> Measure:
    y, n_classes, weights = training.target.values, training.target.n_classes, training.weights
    unit = float(n_rows)
    if weights is not None and used_weights is not None:
        # A power of two changes no digit, and keeps the squares of tiny weights above zero.
        exponent = -math.frexp(used_weights.max())[1]
        weights = np.maximum(np.ldexp(weights, exponent), 1e-100)
        unit = float(np.ldexp(used_weights, exponent).sum())
    if name == "gini" and n_classes <= 2:
        y, unit = y if weights is None else y * 1.0, unit / 2
    return Measure(name, n_classes, y, weights, unit * math.log(2) if name == "entropy" else unit)


@inline
def _no_survey(
    own: Any, node: Any, entries: Any, columns: Any, min_leaf: int, ceilings: Any
) -> float:
    return 0.0


@inline
def _tie(own: Any, node: Any) -> float:
    return TIE * node[0]


@inline
def _tie_classes(own: Classes, node: Any) -> float:
    """In a nearly pure node, the rounding of n·log n is the greater."""
    loss, whole, _ = node
    return max(TIE * loss, min(2e-14 * whole, 1e-6 * loss) if own.kind == ENTROPY else 0.0)


tie_of = per_type(Squares=_tie, Classes=_tie_classes, Absolute=_tie)
open_node = per_type(Squares=open_squares, Classes=open_classes, Absolute=open_absolute)
survey = per_type(Squares=survey_squares, Classes=_no_survey, Absolute=_no_survey)
best_cut = per_type(Squares=cut_squares, Classes=cut_classes, Absolute=cut_absolute)
best_subset = per_type(Squares=subset_squares, Classes=subset_classes, Absolute=subset_absolute)
