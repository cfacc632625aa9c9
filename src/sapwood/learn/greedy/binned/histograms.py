"""Building a node's histogram: by bin, the weight of each class or the moments of a number."""

from typing import Any

from sapwood.base.arrays import Floats, Ints
from sapwood.base.instructions import add_four, prefetch
from sapwood.base.kernel import inline, signed, subroutine, unsigned
from sapwood.learn.greedy.binned.bins import PANEL
from sapwood.learn.greedy.binned.table import BinnedRows, code_at, entry_index
from sapwood.learn.sorting.entries import label_at, row_at, weight_at
from sapwood.learn.sorting.levels import ROWS, SUMS, WEIGHT

SQUARES = SUMS + 1
_AHEAD = 12


@subroutine
def count_classes(
    weights: Floats | None, binned: BinnedRows, start: int, end: int, scratch: Any, sums: Floats
) -> None:
    first, n_bins = binned.first_bin, sums.shape[1]
    for panel in range(0, len(first) - 1, PANEL):
        rows, stop = scratch[first[panel] :], min(panel + PANEL, len(first) - 1)
        for position in range(start, end):
            at = entry_index(binned, position)
            class_bins = rows[unsigned((SUMS + label_at(binned.words, at)) * n_bins) :]
            w = scratch.dtype.type(weight_at(weights, binned.words, at))
            for j in range(panel, stop):
                class_bins[code_at(binned, position, j)] += w
                if weights is not None:
                    rows[code_at(binned, position, j)] += 1.0
    for statistic in range(len(sums)):
        if statistic >= SUMS or (statistic == ROWS and weights is not None):
            _accumulate(first, scratch[statistic * n_bins :], sums[statistic])
    for at in range(n_bins):
        sums[WEIGHT, at] = sums[SUMS, at]
    for statistic in range(SUMS + 1, len(sums)):
        for at in range(n_bins):
            sums[WEIGHT, at] += sums[unsigned(statistic), at]
    if weights is None:
        for at in range(n_bins):
            sums[ROWS, at] = sums[WEIGHT, at]


@inline
def _accumulate(first: Ints, scratch: Any, running: Floats) -> None:
    for j in range(len(first) - 1):
        total = scratch[first[j + 1] - 1]  # A zero of the right type.
        for at in range(unsigned(first[j]), unsigned(first[j + 1])):
            running[at], total = total, total + scratch[at]
    for at in range(len(running)):
        scratch[at] = 0


@subroutine
def sum_moments(
    y: Floats,
    weights: Floats | None,
    origin: float,
    binned: BinnedRows,
    start: int,
    end: int,
    scratch: Floats,
    sums: Floats,
) -> None:
    first, words = binned.first_bin, binned.words
    for panel in range(0, len(first) - 1, PANEL):
        panel_bins, stop = scratch[4 * first[panel] :], min(panel + PANEL, len(first) - 1)
        for position in range(start, end):
            prefetch(y, row_at(words, entry_index(binned, min(position + _AHEAD, end - 1))))
            at = entry_index(binned, position)
            w, centred = weight_at(weights, words, at), y[row_at(words, at)] - origin
            moments = 1.0, w, w * centred, w * centred * centred
            for j in range(panel, stop):
                add_four(panel_bins, 4 * signed(code_at(binned, position, j)), moments)
    for j in range(len(first) - 1):
        rows = weight = total = squares = 0.0
        for at in range(unsigned(first[j]), unsigned(first[j + 1])):
            sums[ROWS, at], sums[WEIGHT, at] = rows, weight
            sums[SUMS, at], sums[SQUARES, at] = total, squares
            four = unsigned(4) * at
            rows, weight = rows + scratch[four], weight + scratch[four + unsigned(WEIGHT)]
            total = total + scratch[four + unsigned(SUMS)]
            squares = squares + scratch[four + unsigned(SQUARES)]
    for at in range(len(scratch)):
        scratch[at] = 0.0


@subroutine
def mean_of(y: Floats, weights: Floats | None, binned: BinnedRows, start: int, end: int) -> float:
    """Exact for a constant."""
    origin, total, weight = y[row_at(binned.words, entry_index(binned, start))], 0.0, 0.0
    for position in range(start, end):
        at = entry_index(binned, position)
        w = weight_at(weights, binned.words, at)
        total, weight = total + w * (y[row_at(binned.words, at)] - origin), weight + w
    return origin + total / weight


@inline
def subtract_histogram(sums: Floats, part: Floats) -> None:
    for statistic in range(len(sums)):
        for at in range(sums.shape[1]):
            sums[statistic, at] -= part[statistic, at]


@inline
def read_side(sums: Floats, at: int, missing: int, missing_left: int, side: Floats) -> None:
    """The sums of the bins before `at`, with or without the bin of missing cells."""
    for statistic in range(len(sums)):
        side[statistic] = sums[statistic, at] + missing_part(sums[statistic], missing, missing_left)


@inline
def missing_part(running: Floats, missing: int, missing_left: int) -> float:
    return running[missing + 1] - running[missing] if missing_left else 0.0
