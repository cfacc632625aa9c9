"""Dividing a node's range of the sorted columns among any number of branches."""

from collections.abc import Callable

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.kernel import lean_kernel, unsigned
from sapwood.base.threads import thread_map
from sapwood.learn.sorting.entries import ROW_MASK, Entries

_CELLS_PER_CALL = 1 << 19  # Keeps Ctrl-C prompt, and is worth a thread.


def for_column_blocks(
    work: Callable[[int, int], None], n_columns: int, n_rows: int, threads: int
) -> None:
    """Call `work(first, last)` on runs of columns that together cover them all."""
    stride = max(1, _CELLS_PER_CALL // n_rows)
    if stride >= n_columns:
        return work(0, n_columns)
    firsts = range(0, n_columns, stride)
    thread_map(lambda first: work(first, min(first + stride, n_columns)), firsts, threads)


def regroup(entries: Entries, start: int, branch_of: Ints, starts: Ints, threads: int) -> None:
    """In place, and keeping the order within each branch.

    `starts` gives where each branch will begin, counted from `start`, and then the node's size.
    """
    n_rows = int(starts[-1])

    def work(first: int, last: int) -> None:
        buffer = np.empty(n_rows + len(starts), np.int64)
        _regroup(entries, start, first, last, branch_of, starts, buffer)

    for_column_blocks(work, len(entries), n_rows, threads)


@lean_kernel
def _regroup(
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
