"""Summing a node's rows by bin: as counts of each class, or as moments of a number."""

from typing import Any

from sapwood.base.arrays import Floats, Ints
from sapwood.base.instructions import add_four, prefetch
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.greedy.binned.bins import PANEL
from sapwood.learn.greedy.binned.table import Records, code_at, entry_of
from sapwood.learn.sorting.entries import label_at, row_at, weight_at
from sapwood.learn.sorting.levels import ROWS, SUMS, WEIGHT

SQUARES = SUMS + 1
_AHEAD = 12


@step
def count_classes(
    weights: Floats | None, records: Records, start: int, end: int, tally: Any, sums: Floats
) -> None:
    first, n_bins = records.first, sums.shape[1]
    for panel in range(0, len(first) - 1, PANEL):
        rows, stop = tally[first[panel] :], min(panel + PANEL, len(first) - 1)
        for place in range(start, end):
            at = entry_of(records, place)
            line = rows[unsigned((SUMS + label_at(records.words, at)) * n_bins) :]
            w = tally.dtype.type(weight_at(weights, records.words, at))
            for j in range(panel, stop):
                line[code_at(records, place, j)] += w
                if weights is not None:
                    rows[code_at(records, place, j)] += 1.0
    for line in range(len(sums)):
        if line >= SUMS or (line == ROWS and weights is not None):
            _accumulate(first, tally[line * n_bins :], sums[line])
    for at in range(n_bins):
        sums[WEIGHT, at] = sums[SUMS, at]
    for line in range(SUMS + 1, len(sums)):
        for at in range(n_bins):
            sums[WEIGHT, at] += sums[unsigned(line), at]
    if weights is None:
        for at in range(n_bins):
            sums[ROWS, at] = sums[WEIGHT, at]


@inline
def _accumulate(first: Ints, tally: Any, running: Floats) -> None:
    for j in range(len(first) - 1):
        total = tally[first[j + 1] - 1]  # A zero of the right type.
        for at in range(unsigned(first[j]), unsigned(first[j + 1])):
            running[at], total = total, total + tally[at]
    for at in range(len(running)):
        tally[at] = 0


@step
def sum_moments(
    y: Floats,
    weights: Floats | None,
    origin: float,
    records: Records,
    start: int,
    end: int,
    tally: Floats,
    sums: Floats,
) -> None:
    first, words = records.first, records.words
    for panel in range(0, len(first) - 1, PANEL):
        own, stop = tally[4 * first[panel] :], min(panel + PANEL, len(first) - 1)
        for place in range(start, end):
            prefetch(y, row_at(words, entry_of(records, min(place + _AHEAD, end - 1))))
            at = entry_of(records, place)
            w, gap = weight_at(weights, words, at), y[row_at(words, at)] - origin
            moments = 1.0, w, w * gap, w * gap * gap
            for j in range(panel, stop):
                add_four(own, 4 * signed(code_at(records, place, j)), moments)
    for j in range(len(first) - 1):
        rows = weight = total = squares = 0.0
        for at in range(unsigned(first[j]), unsigned(first[j + 1])):
            sums[ROWS, at], sums[WEIGHT, at] = rows, weight
            sums[SUMS, at], sums[SQUARES, at] = total, squares
            four = unsigned(4) * at
            rows, weight = rows + tally[four], weight + tally[four + unsigned(WEIGHT)]
            total, squares = (
                total + tally[four + unsigned(SUMS)],
                squares + tally[four + unsigned(SQUARES)],
            )
    for at in range(len(tally)):
        tally[at] = 0.0


@step
def mean_of(y: Floats, weights: Floats | None, records: Records, start: int, end: int) -> float:
    """Exact for a constant."""
    origin, total, weight = y[row_at(records.words, entry_of(records, start))], 0.0, 0.0
    for place in range(start, end):
        at = entry_of(records, place)
        w = weight_at(weights, records.words, at)
        total, weight = total + w * (y[row_at(records.words, at)] - origin), weight + w
    return origin + total / weight


@inline
def take_away(sums: Floats, part: Floats) -> None:
    for line in range(len(sums)):
        for at in range(sums.shape[1]):
            sums[line, at] -= part[line, at]


@inline
def read_side(sums: Floats, at: int, missing: int, missing_left: int, side: Floats) -> None:
    """The sums of the bins before `at`, with or without the bin of missing cells."""
    for line in range(len(sums)):
        side[line] = sums[line, at] + extra(sums[line], missing, missing_left)


@inline
def extra(running: Floats, missing: int, missing_left: int) -> float:
    return running[missing + 1] - running[missing] if missing_left else 0.0
