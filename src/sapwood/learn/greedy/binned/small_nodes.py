"""Growing the small nodes of a binned table one by one, each sorted into the same cached room."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, signed, step, unsigned
from sapwood.learn.greedy.binned.few_rows import Sets, grow_few
from sapwood.learn.greedy.binned.table import Records, base_of, code_at, entry_of
from sapwood.learn.greedy.grower import grow_waiting
from sapwood.learn.greedy.records import N_ASIDE, N_WAITING, NEW, GrowerState, Limits
from sapwood.learn.greedy.search import Sorted
from sapwood.learn.sorting.entries import (
    MISSING_RANK,
    RANK_SHIFT,
    ROW_MASK,
    Entries,
    rank_at,
    row_at,
)
from sapwood.learn.sorting.radix import Sorter, sort_by_count, sort_cells


@lean_kernel
def grow_small(
    room: Sorted,
    sets: Sets | None,
    sorter: Sorter,
    records: Records,
    targets: Any,
    limits: Limits,
    ledger: GrowerState,
    roots: Ints,
    budget: int,
) -> int:
    """Return how many of `roots` were begun. Call again while the ledger has open nodes.

    `targets` is (the table's y, the room's, the table's weights, the room's).
    """
    counts, n_begun = ledger.counts, 0
    while True:
        budget = grow_waiting(room, limits, ledger, budget)
        grow_few(room, sets, limits, ledger)
        if counts[N_WAITING] + counts[N_ASIDE] or n_begun == len(roots):
            return n_begun
        record = ledger.nodes[roots[n_begun]]
        rows = room.rows[: record["size"]]
        _sort_node(records, signed(record["start"]), sorter, rows, room.entries, room.stride)
        _take(targets[0], rows, targets[1])
        _take(targets[2], rows, targets[3])
        record["place"], record["state"] = 0, NEW
        ledger.waiting[0], counts[N_WAITING] = roots[n_begun], 1
        n_begun += 1


@inline
def _take(source: Floats | None, rows: Ints, out: Floats | None) -> None:
    if source is not None and out is not None:
        for i in range(len(rows)):
            out[i] = source[unsigned(rows[i])]


@step
def _sort_node(
    records: Records, start: int, sorter: Sorter, rows: Ints, entries: Entries, stride: int
) -> None:
    """Sort each column by its codes if those settle most of it, and else by its values."""
    n_rows, n_columns = len(rows), len(records.first) - 1
    listed, spare = entries[n_columns * stride :][:n_rows], entries[(n_columns + 1) * stride :]
    for i in range(n_rows):
        entry = records.words[unsigned(entry_of(records, start + i))]
        rows[i], listed[i] = entry & ROW_MASK, entry & ~ROW_MASK | i
    for j in range(n_columns):
        base, out, codes = base_of(records, j), entries[j * stride :][:n_rows], sorter.keys[:n_rows]
        is_single, column = records.is_single[base:], records.cells[j * records.column_step :]
        n_unsettled, low, high = _read_codes(records, start, j, is_single, codes, spare)
        by_codes = n_unsettled < n_rows
        if by_codes:
            sort_by_count(sorter, signed(low), signed(high), listed, out)
        for i in range(n_unsettled):
            row = rows[unsigned(spare[i] if by_codes else i)]
            sorter.values[i] = column[unsigned(row * records.row_step)]
        order = spare[n_unsettled:] if by_codes else out
        sort_cells(sorter, listed[:n_unsettled], order)
        if by_codes:
            missing = records.first[j + 1] - 2 - base
            _settle(is_single, missing, listed, spare[:n_unsettled], order, out)


@inline
def _read_codes(
    records: Records, start: int, j: int, is_single: Flags, codes: Ints, unsettled: Entries
) -> Any:
    """List the cells whose bin holds several values. Return their number, and the codes' range.

    If there are many, count every cell as one of them.
    """
    count, low, high = 0, np.int32(1 << 16), np.int32(0)
    for i in range(len(codes)):
        codes[i] = code = code_at(records, start + i, j)
        if not is_single[code]:
            unsettled[unsigned(count)], count = i, count + 1
            if count > 16 + i // 4:
                return len(codes), low, high
    for i in range(len(codes)):
        low, high = min(low, codes[i]), max(high, codes[i])
    return count if 2 * count <= len(codes) else len(codes), low, high


@inline
def _settle(
    is_single: Flags,
    missing: int,
    listed: Entries,
    unsettled: Entries,
    order: Entries,
    out: Entries,
) -> None:
    """Put the unsettled cells in order, and turn codes into ranks that leave room for them."""
    n_placed = room = 0
    for at in range(len(out) if len(unsettled) else 0):
        code = rank_at(out, at)
        if is_single[unsigned(code)]:
            out[at] += room << RANK_SHIFT
        else:
            entry = listed[unsigned(unsettled[row_at(order, n_placed)])]
            out[at] = code + rank_at(order, n_placed) << RANK_SHIFT | entry
            n_placed, room = n_placed + 1, rank_at(order, n_placed) + 1
    at = len(out) - 1
    while at >= 0 and rank_at(out, at) == missing + room:
        out[at] |= MISSING_RANK << RANK_SHIFT
        at -= 1
