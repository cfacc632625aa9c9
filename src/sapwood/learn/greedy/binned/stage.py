"""Growing a large table's nodes on bins, and passing them on once sorting suits them better.

Bins, sorted columns and sets of bits choose the same splits, so the limits here decide only speed.
"""

import math
import threading
from functools import partial
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import plain
from sapwood.base.threads import thread_map
from sapwood.data.rows import Rows
from sapwood.learn.greedy.binned.bins import MOST_LEVELS, Bins
from sapwood.learn.greedy.binned.criteria import SUMMED, sum_records
from sapwood.learn.greedy.binned.few_rows import FEW_ROWS, room_for_sets
from sapwood.learn.greedy.binned.small_nodes import grow_small
from sapwood.learn.greedy.binned.table import (
    NO_SLOT,
    Binned,
    binned_table,
    free_slot,
    records_of,
    take_slot,
)
from sapwood.learn.greedy.criteria import Measure
from sapwood.learn.greedy.records import N_ASIDE, N_WAITING, NEW, Limits
from sapwood.learn.greedy.schedule import CELLS_PER_CALL, Scheduler, Task
from sapwood.learn.greedy.search import sorted_table
from sapwood.learn.greedy.sorted_stage import SortedStage
from sapwood.learn.sorting.columns import sort_columns
from sapwood.learn.sorting.entries import LABEL_SHIFT, ROW_MASK
from sapwood.learn.sorting.radix import room_to_sort

# A smaller table would save milliseconds, and spend seconds on compiling these kernels.
_LARGE_TABLE = 1 << 14
_ROWS_PER_BIN = 2.5
_CELLS_PER_BATCH = 1 << 19
_CELLS_IN_ROOM = 1 << 20
# A node's sums take about the memory of two small nodes' cells. The table must have the rows of
# this many for each node that waits its turn under a leaf limit.
_ROWS_PER_SLOT = 4


class BinsFailedError(Exception):
    """The bins are too many, or rule out too little for a growth that cannot leave them midway."""


def _small_rows(measure: Measure, bins_per_column: float = 128) -> int:
    """The size of node at which reading its sums costs as much as reading its rows."""
    return math.ceil(_ROWS_PER_BIN * max(96, bins_per_column) * max(4, 2 + measure.n_classes) / 4)


def _least_rows(small_rows: int, limits: Limits) -> int:
    return _ROWS_PER_SLOT * small_rows * max(2, limits.max_leaves)


def suits_bins(training: Rows, measure: Measure, limits: Limits, n_rows: int) -> bool:
    return (
        n_rows >= max(_LARGE_TABLE, _least_rows(_small_rows(measure), limits))
        and measure.name != "absolute_error"
        and limits.max_features == training.data.shape[1]
        and training.data.schema.most_levels <= MOST_LEVELS
    )


class BinnedStage:
    def __init__(self, scheduler: Scheduler, training: Rows, measure: Measure, bins: Bins) -> None:
        self._scheduler, self._training, self._measure = scheduler, training, measure
        self._bins, self._own, n_rows = bins, threading.local(), len(bins.records)
        self._records = records_of(bins, training.data.values)
        small_rows = _small_rows(measure, bins.first[-1] / training.data.shape[1])
        if n_rows < _least_rows(small_rows, scheduler.limits):
            raise BinsFailedError
        self._small_rows = small_rows
        # Room for larger nodes too, whose bins fail. Odd, so that its lines spread over the cache.
        self._room_rows = min(16 * small_rows, _CELLS_IN_ROOM // training.data.shape[1]) | 9

    def table(self) -> Binned:
        if not hasattr(self._own, "table"):
            n_rows, max_leaves = len(self._bins.records), self._scheduler.limits.max_leaves
            self._own.table = binned_table(
                self._measure.criterion(min(n_rows, 1 << 15)),
                self._records,
                self._training,
                n_slots=2 + (max_leaves or (n_rows // self._small_rows).bit_length()),
                small_rows=0 if max_leaves else self._small_rows,
                patience=n_rows if max_leaves else 0,
            )
        return self._own.table

    def grow_root(self) -> None:
        """The threads share the root's sums, having nothing else to do yet."""
        threads, y = self._scheduler.threads, self._measure.numbers
        if threads == 1:
            return self._start(0)
        ends = np.linspace(0, len(self._bins.records), threads + 1).astype(int).tolist()
        # A poor origin is noticed, and then the root is summed again.
        origin = 0.0 if y is None else float(np.median(y[:: len(y) // 64 + 1]))

        def sum_part(part: int) -> tuple[Floats, Floats]:
            table = self.table()
            sum_records(table.criterion, table.records, table.shelf, origin, *ends[part : part + 2])
            return table.shelf.sums[0].copy(), table.shelf.basis[0].copy()

        sums, basis = map(sum, zip(*thread_map(sum_part, range(threads), threads), strict=True))
        return self._start(0, sums, (origin, np.take(basis, SUMMED)))

    def _start(self, root: int, sums: Any = None, basis: Any = None) -> None:
        shelf, slot = self.table().shelf, NO_SLOT
        if sums is not None:
            slot = plain(take_slot)(shelf)
            shelf.sums[slot], shelf.basis[slot] = sums, basis
        self._scheduler.nodes[root]["place"] = slot
        self._scheduler.grow(self, root)

    def hand_over(self, root: int) -> Task:
        shelf, slot = self.table().shelf, self._scheduler.nodes[root]["place"]
        if slot == NO_SLOT:
            return partial(self._start, root)
        plain(free_slot)(shelf, slot)
        return partial(self._start, root, shelf.sums[slot].copy(), shelf.basis[slot].copy())

    def take_aside(self, roots: Ints) -> None:
        if self._scheduler.limits.max_leaves:
            raise BinsFailedError
        sizes = self._scheduler.nodes["size"][roots]
        fits = sizes <= self._room_rows
        for root in roots[~fits]:
            self._scheduler.add(partial(self._grow_large, root))
        batch = sizes[fits].cumsum() * self._training.data.shape[1] // _CELLS_PER_BATCH
        for some in np.split(roots[fits], np.flatnonzero(np.diff(batch)) + 1):
            self._scheduler.add(partial(self._grow_small, some))

    def _grow_small(self, roots: Ints) -> None:
        if not hasattr(self._own, "room"):
            self._own.room = self._room()
        scheduler, counts = self._scheduler, self._scheduler.ledger().counts
        while (len(roots) or counts[N_WAITING] or counts[N_ASIDE]) and not scheduler.stopped:
            arguments: Any = (
                *self._own.room,
                scheduler.limits,
                scheduler.ledger(),
                roots,
                CELLS_PER_CALL,
            )
            roots = roots[grow_small(*arguments) :]

    def _room(self) -> tuple[Any, ...]:
        """The first arguments of `grow_small`."""
        whole, n_rows, n_columns = self._measure, self._room_rows, self._training.data.shape[1]
        rows, entries = np.zeros(n_rows, np.int32), np.empty((n_columns + 2, n_rows), np.int64)
        own, few_rows, sets = whole.take(rows), 0, None
        if whole.is_squares and whole.weights is None:
            few_rows, sets = FEW_ROWS, room_for_sets(n_columns, self._scheduler.limits.min_leaf)
        room = sorted_table(own.criterion(n_rows), entries, self._training, rows, few_rows)
        targets = whole.numbers, own.numbers, whole.weights, own.weights
        return room, sets, room_to_sort(n_rows), self._records, targets

    def _grow_large(self, root: int) -> None:
        scheduler, values = self._scheduler, self._training.data.values
        record = scheduler.nodes[root]
        listed = self._bins.records[record["start"] : record["start"] + record["size"], -1]
        rows = (listed & ROW_MASK).astype(np.int32)
        threads = scheduler.threads if len(rows) > len(values) // 2 else 1
        entries = sort_columns(values, (listed >> LABEL_SHIFT).astype(np.int32), threads, rows)
        record["place"], record["state"] = 0, NEW
        measure = self._measure.take(rows)
        scheduler.grow(SortedStage(scheduler, self._training, measure, entries, rows), root)
