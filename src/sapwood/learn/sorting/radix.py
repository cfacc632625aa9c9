"""A radix sort of a column's cells. NumPy's sort is several times slower on some processors.

Each cell gets a key of up to 22 bits that rises with its value, and two counting passes sort the
keys. Cells that share a key may then be out of order, so such a run is sorted again on finer keys.
With keys 0 to 9, the values (0.71, 0.12, 0.70) get (7, 1, 7), and only the 7s are sorted again.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, subroutine, unsigned
from sapwood.learn.sorting.entries import MISSING_RANK, RANK_SHIFT, Entries, rank_at, row_at

_BELOW_RANK = (1 << RANK_SHIFT) - 1
_DIGIT_BITS = 11
_MAX_INSERTION_SORT = 12


class Sorter(NamedTuple):
    values: Floats
    keys: Ints
    keyed: Entries  # With a key in place of the rank.
    counts: Ints


def allocate_sorter(n_rows: int) -> Sorter:
    keys, counts = np.empty(n_rows, np.int32), np.empty(2 << _DIGIT_BITS, np.int32)
    return Sorter(np.empty(n_rows), keys, np.empty(n_rows, np.int64), counts)


@subroutine
def sort_cells(sorter: Sorter, rows: Entries, out: Entries) -> None:
    """Write `rows` to `out`, ranked by `sorter.values`. Equal values keep their order.

    `rows` are entries without ranks, for the rows from 0 up.
    """
    values, keyed, n_present = sorter.values, sorter.keyed, len(rows)
    _sort_by_key(sorter, rows, keyed, out, signed(0))
    while n_present and np.isnan(values[row_at(keyed, n_present - 1)]):
        n_present -= 1
        out[n_present] = MISSING_RANK << RANK_SHIFT | keyed[n_present] & _BELOW_RANK
    start = signed(0)
    while True:
        start = _rank(values, keyed, start, n_present, out)
        if start == n_present:
            return
        end, key = start, rank_at(keyed, start)
        while start > 0 and rank_at(keyed, start - 1) == key:
            start -= 1
        while end < n_present and rank_at(keyed, end) == key:
            end += 1
        run = keyed[start:end]
        _sort_by_key(sorter, run, run, out[start:end], (key >> 2 * _DIGIT_BITS) + 1)


@inline
def _rank(values: Floats, keyed: Entries, start: int, end: int, out: Entries) -> int:
    """Go on ranking from `start`, and return the index of the first value out of order."""
    rank, previous = -1, -np.inf
    if start:
        rank, previous = rank_at(out, start - 1), values[row_at(out, start - 1)]
    for at in range(start, end):
        entry, value = keyed[unsigned(at)], values[row_at(keyed, at)]
        if value < previous:
            return at
        rank += value > previous
        out[unsigned(at)], previous = rank << RANK_SHIFT | entry & _BELOW_RANK, value
    return end


@subroutine
def _sort_by_key(
    sorter: Sorter, rows: Entries, keyed: Entries, buffer: Entries, depth: int
) -> None:
    """Sort by keys that are linear in the values or, for a run that shared a key, in their bits.

    Bits separate even very skewed values. Such keys have `depth` on top, so that they differ from
    the keys of the neighbouring runs.
    """
    values, keys, _, counts = sorter
    n_cells = len(rows)
    if n_cells <= _MAX_INSERTION_SORT:
        _insertion_sort(values, rows, keyed)
        return
    low, high = np.inf, -np.inf
    for at in range(n_cells):
        value = values[row_at(rows, at)]
        low, high = value if value < low else low, value if value > high else high
    bits = 4
    while bits < _DIGIT_BITS and 1 << 2 * bits < 32 * n_cells:
        bits += 1
    size, missing_key = 1 << bits, (1 << 2 * bits) - 1
    scale = (missing_key - 1) / (high - low)
    if depth == 0 and 0 < scale < np.inf:
        for at in range(n_cells):
            position = (values[at] - low) * scale
            keys[at] = np.int32(position if position < missing_key else float(missing_key))
    else:
        lowest, shift = _ordered_bits(low), unsigned(0)
        while (_ordered_bits(high) - lowest) >> shift >= unsigned(missing_key):
            shift += unsigned(1)
        for at in range(n_cells):
            value = values[row_at(rows, at)]
            key = signed(_ordered_bits(value) - lowest >> shift) if value == value else missing_key
            keys[at] = depth << 2 * _DIGIT_BITS | key

    lower, upper, mask = counts[:size], counts[size:], size - 1
    for digit in range(2 * size):
        counts[digit] = 0
    for at in range(n_cells):
        lower[unsigned(keys[at] & mask)] += 1
        upper[unsigned(keys[at] >> bits & mask)] += 1
    _to_offsets(lower, size)
    _to_offsets(upper, size)
    for at in range(n_cells):
        entry = signed(keys[at]) << RANK_SHIFT | rows[at] & _BELOW_RANK
        _scatter(entry, keys[at] & mask, lower, buffer)
    for at in range(n_cells):
        _scatter(buffer[at], buffer[at] >> RANK_SHIFT + bits & mask, upper, keyed)


@subroutine
def sort_by_count(sorter: Sorter, low: int, high: int, rows: Entries, out: Entries) -> None:
    """`sort_cells` for cells whose ranks are known: `sorter.keys`, from `low` to `high`."""
    keys, counts = sorter.keys, sorter.counts
    for rank in range(high - low + 1):
        counts[rank] = 0
    for at in range(len(rows)):
        counts[unsigned(keys[at] - low)] += 1
    _to_offsets(counts, high - low + 1)
    for at in range(len(rows)):
        _scatter(signed(keys[at]) << RANK_SHIFT | rows[at], keys[at] - low, counts, out)


@inline
def _to_offsets(counts: Ints, size: int) -> None:
    position = 0
    for digit in range(size):
        counts[digit], position = position, position + counts[digit]


@inline
def _scatter(entry: int, digit: int, offsets: Ints, out: Entries) -> None:
    position = offsets[unsigned(digit)]
    offsets[unsigned(digit)], out[unsigned(position)] = position + 1, entry


@inline
def _insertion_sort(values: Floats, rows: Entries, keyed: Entries) -> None:
    for end in range(len(rows)):
        entry, value, at = rows[end], values[row_at(rows, end)], end
        while at > 0 and value == value and not values[row_at(keyed, at - 1)] <= value:
            keyed[unsigned(at)] = keyed[unsigned(at - 1)]
            at -= 1
        keyed[unsigned(at)] = entry


@inline
def _ordered_bits(value: float) -> int:
    """An unsigned integer in the same order as the doubles, with one for both zeros."""
    bits = np.float64(value + 0.0).view(np.int64)
    return unsigned(bits ^ (bits >> 63 | -(1 << 63)))
