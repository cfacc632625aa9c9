"""Sorting every column once, and then filtering it for a fold or partitioning it for a split."""

from collections.abc import Callable

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import flatten, lean_kernel, unsigned
from sapwood.base.notices import InputError
from sapwood.base.threads import thread_map
from sapwood.data.limits import MAX_ROWS
from sapwood.learn.sorting.entries import LABEL_SHIFT, ROW_MASK, Entries
from sapwood.learn.sorting.radix import Sorter, allocate_sorter, sort_cells

_CELLS_PER_TASK = 1 << 21
_TILE = 128
_CELLS_PER_CALL = 1 << 19  # Keeps Ctrl-C prompt, and is worth a thread.


def sort_columns(
    values: Floats, labels: Ints | None = None, threads: int = 1, rows: Ints | None = None
) -> Entries:
    """Return entries of shape (columns + 2, rows): each column by value, then by row.

    After the columns come all rows in their own order, and a spare column for the grower. With
    `rows`, only those are sorted, and they are numbered anew.
    """
    if (n_all := len(values)) > MAX_ROWS:
        raise InputError(f"There are {n_all:,} rows, and the limit is {MAX_ROWS:,}. Use a sample.")
    rows = np.arange(n_all, dtype=np.int32) if rows is None else rows
    table, n_rows, n_columns = flatten(values), len(rows), values.shape[1]
    entries = np.empty((n_columns + 2, n_rows), dtype=np.int64)
    columns, unsorted = entries[:n_columns], entries[n_columns]
    unsorted[:] = np.arange(n_rows)
    if labels is not None:
        unsorted |= labels.astype(np.int64) << LABEL_SHIFT
    threads = threads if columns.size > 50_000 else 1
    task_rows = max(_TILE, _CELLS_PER_TASK // n_columns)
    task_columns = max(1, _CELLS_PER_TASK // n_rows)
    task_columns = task_columns if threads == 1 else max(1, min(task_columns, n_columns // 8))

    def transpose(top: int) -> None:
        _transpose(*table, rows, top, min(top + task_rows, n_rows), columns.view(np.float64))

    def sort(first: int) -> None:
        block = columns[first : first + task_columns]
        _sort_each(allocate_sorter(n_rows), unsorted, block.view(np.float64), block)

    thread_map(transpose, range(0, n_rows, task_rows), threads)
    # Each thread's buffers are as large as two and a half columns.
    thread_map(sort, range(0, n_columns, task_columns), min(threads, max(2, n_columns // 6)))
    return entries


def keep_rows(entries: Entries, keep: Flags) -> Entries:
    """The sorted columns of the rows marked in `keep`. The rows keep their numbers."""
    kept = np.empty((len(entries), np.count_nonzero(keep)), dtype=np.int64)
    _filter(entries[:-1].ravel(), keep, kept.ravel())
    return kept


@lean_kernel
def _filter(entries: Entries, keep: Flags, kept: Entries) -> None:
    at = 0
    for entry in entries:
        kept[unsigned(at)] = entry  # The last stray write lands in the spare column.
        at += keep[entry & ROW_MASK]


@lean_kernel
def _transpose(
    cells: Floats, row_step: int, column_step: int, rows: Ints, start: int, stop: int, out: Floats
) -> None:
    for top in range(start, stop, _TILE):
        for j in range(len(out)):
            for at in range(unsigned(top), unsigned(min(top + _TILE, stop))):
                out[j, at] = cells[unsigned(rows[at] * row_step + j * column_step)]


@lean_kernel
def _sort_each(sorter: Sorter, rows: Entries, values: Floats, out: Entries) -> None:
    """`values` and `out` are the same memory."""
    for j in range(len(out)):
        for row in range(len(rows)):
            sorter.values[row] = values[j, row]
        sort_cells(sorter, rows, out[j])


def for_column_blocks(
    work: Callable[[int, int], None], n_columns: int, n_rows: int, threads: int
) -> None:
    """Call `work(first, last)` on runs of columns that together cover them all."""
    stride = max(1, _CELLS_PER_CALL // n_rows)
    if stride >= n_columns:
        return work(0, n_columns)
    firsts = range(0, n_columns, stride)
    thread_map(lambda first: work(first, min(first + stride, n_columns)), firsts, threads)


def partition_columns(
    entries: Entries, start: int, branch_of: Ints, starts: Ints, threads: int
) -> None:
    """Partition a node's range of every column among its branches, stably and in place.

    `starts` gives where each branch will begin, counted from `start`, and then the node's size.
    """
    n_rows = int(starts[-1])

    def work(first: int, last: int) -> None:
        buffer = np.empty(n_rows + len(starts), np.int64)
        _partition(entries, start, first, last, branch_of, starts, buffer)

    for_column_blocks(work, len(entries), n_rows, threads)


@lean_kernel
def _partition(
    entries: Entries,
    start: int,
    first: int,
    last: int,
    branch_of: Ints,
    starts: Ints,
    buffer: Entries,
) -> None:
    n_rows = starts[-1]
    next_free = buffer[n_rows:]
    for column in range(first, last):
        cells = entries[column][start : start + n_rows]
        for branch in range(len(starts)):
            next_free[branch] = starts[branch]
        for entry in cells:
            branch = unsigned(branch_of[unsigned(entry & ROW_MASK)])
            buffer[unsigned(next_free[branch])] = entry
            next_free[branch] += 1
        for i in range(n_rows):
            cells[i] = buffer[i]
