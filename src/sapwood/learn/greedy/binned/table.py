"""Binned rows, with one thread's room to search them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import flat, inline, signed, unsigned
from sapwood.data.rows import Rows
from sapwood.learn.greedy.binned.bins import MOST_BINS, PANEL, Bins, Codes
from sapwood.learn.greedy.classes import Classes
from sapwood.learn.greedy.squares import Squares
from sapwood.learn.sorting.entries import Entries, row_at
from sapwood.learn.sorting.levels import SUMS, Levels, room_for_levels
from sapwood.learn.sorting.radix import Sorter, room_to_sort

NO_SLOT = -1
# The lines of `Binned.screen`, each with one number for each bin of a column.
GAIN, BOUND, INVERSE, SPARE = range(4)


class Records(NamedTuple):
    """`Bins`, with the table's true values. A node is a range of the records."""

    words: Entries
    codes: Codes  # The same memory.
    width: int  # In words.
    first: Ints
    is_single: Flags
    cells: Floats
    row_step: int
    column_step: int


class Shelf(NamedTuple):
    """The sums of the open nodes. A node's `place` is its slot here, or NO_SLOT.

    `sums[slot, line, bin]` is ROWS, WEIGHT or one of the SUMS over the column's earlier bins.
    """

    sums: Floats
    basis: Floats  # For each slot: the origin of its targets, and their squares when last summed.
    free: Ints  # The number of free slots, then a stack of them.
    tally: np.ndarray  # Zeros, in which to sum by bin.


class Binned(NamedTuple):
    criterion: Squares | Classes
    records: Records
    shelf: Shelf
    is_category: Flags
    small_rows: int  # Up to this size, a node is set aside.
    patience: int  # A node counts as at least this large when its bins rule out too little.
    levels: Levels
    ceilings: Floats
    screen: Floats
    sides: Floats  # Two lines of sums.
    chosen: NDArray[np.uint8]  # By bin.
    sorter: Sorter
    picked: Entries  # Three lines, each with room for every row.


def records_of(bins: Bins, values: Floats) -> Records:
    words, width = bins.records.ravel(), bins.records.shape[1]
    return Records(words, words.view(np.uint16), width, bins.first, bins.is_single, *flat(values))


def binned_table(
    criterion: Squares | Classes,
    records: Records,
    training: Rows,
    *,
    n_slots: int,
    small_rows: int,
    patience: int,
) -> Binned:
    first, n_rows = records.first, len(records.words) // records.width
    is_category = training.data.schema.is_category
    most_levels = max(2, training.data.schema.most_levels + 1)
    n_sums = len(criterion.present) if isinstance(criterion, Classes) else 2
    counted = criterion.weights is None and training.target.n_classes > 0
    shelf = Shelf(
        np.empty((n_slots, SUMS + n_sums, first[-1])),
        np.empty((n_slots, 2)),
        np.arange(n_slots, -1, -1, dtype=np.int32),
        np.zeros((SUMS + n_sums) * int(first[-1]), np.int32 if counted else np.float64),
    )
    return Binned(
        criterion,
        records,
        shelf,
        is_category,
        small_rows,
        patience,
        room_for_levels(most_levels + 1, n_sums),
        np.empty(len(is_category)),
        np.empty((4, MOST_BINS + 8)),
        np.zeros((2, SUMS + n_sums)),
        np.empty(first[-1], np.uint8),
        room_to_sort(n_rows),
        np.empty((3, n_rows + 1), np.int64),
    )


@inline
def entry_of(records: Records, place: int) -> int:
    """Where in `words` a record's entry is."""
    return (place + 1) * records.width - 1


@inline
def code_at(records: Records, place: int, j: int) -> int:
    """The cell's bin, counted from `base_of` its column."""
    return unsigned(records.codes[unsigned(4 * place * records.width + j)])


@inline
def base_of(records: Records, j: int) -> int:
    return signed(records.first[j & -PANEL])


@inline
def value_at(records: Records, place: int, j: int) -> float:
    row = row_at(records.words, entry_of(records, place))
    return records.cells[unsigned(row * records.row_step + j * records.column_step)]


@inline
def take_slot(shelf: Shelf) -> int:
    shelf.free[0] -= 1
    return signed(shelf.free[shelf.free[0] + 1])


@inline
def free_slot(shelf: Shelf, slot: int) -> None:
    if slot != NO_SLOT:
        shelf.free[0] += 1
        shelf.free[shelf.free[0]] = slot
