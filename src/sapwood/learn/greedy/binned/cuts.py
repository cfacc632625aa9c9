"""Trying a column's remaining cuts: those between bins, and those in bins not ruled out."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, subroutine, unsigned
from sapwood.learn.greedy.binned.bounds import ANY_CUT
from sapwood.learn.greedy.binned.histograms import read_side
from sapwood.learn.greedy.binned.scanners import (
    ORIGIN,
    add_row,
    gain_of,
)
from sapwood.learn.greedy.binned.table import (
    BOUND,
    GAIN,
    BinnedRows,
    BinnedTable,
    code_at,
    entry_index,
    panel_base,
    value_at,
)
from sapwood.learn.greedy.scanners.dispatch import tie_tolerance
from sapwood.learn.sorting.entries import RANK_SHIFT, Entries, heavier_child, rank_at, row_at
from sapwood.learn.sorting.levels import ROWS, WEIGHT
from sapwood.learn.sorting.radix import Sorter, sort_cells

NO_CUT, INSIDE = -2, -1


@subroutine
def sort_chosen(
    records: BinnedRows,
    start: int,
    n_rows: int,
    j: int,
    chosen: Any,
    sorter: Sorter,
    candidates: Entries,
) -> None:
    """Sort the rows of the chosen bins by value.

    `candidates[1]` gets their entries, each with its record's position in place of a rank, and
    `candidates[2]` their true ranks.
    """
    positions, listed, n_picked = candidates[0], candidates[1], 0
    for position in range(start, start + n_rows):
        positions[unsigned(n_picked)] = position
        n_picked += signed(chosen[code_at(records, position, j)])
    for i in range(n_picked):  # In two loops, so that many loads are under way at once.
        entry = records.words[unsigned(entry_index(records, positions[i]))]
        positions[i], listed[i] = positions[i] << RANK_SHIFT | entry, i
    column = records.cells[j * records.column_step :]
    for i in range(n_picked):
        sorter.values[i] = column[unsigned(row_at(positions, i) * records.row_step)]
    sort_cells(sorter, listed[:n_picked], candidates[2])
    for i in range(n_picked):
        listed[i] = positions[row_at(candidates[2], i)]


@inline
def best_cut(
    table: BinnedTable,
    node: Any,
    slot: int,
    column: Any,
    allowed: Any,
    to_beat: float,
    record: Any,
    rules: Ints,
) -> Any:
    """Return (cut, new gain to beat). The cut is the bin before it, INSIDE or NO_CUT."""
    scanner, sums, left = table.scanner, table.pool.sums[slot], table.sides[0]
    first, n_bins, missing, missing_left = column
    min_left, max_left = allowed
    tie = tie_tolerance(scanner, node)
    listed = table.candidates[1]
    order = table.candidates[2]
    origin = table.pool.origins[slot, ORIGIN]
    best, at, n_left, weight = NO_CUT, 0, 0.0, 0.0
    for code in range(n_bins):
        n_inside = int(sums[ROWS, first + code + 1] - sums[ROWS, first + code])
        if table.chosen[first + code] and table.screen[BOUND, code] > to_beat - tie:
            read_side(sums, first + code, missing, missing_left, left)
            rows = left[ROWS]
            for cut in range(at + 1, at + n_inside):
                add_row(scanner, listed, cut - 1, origin, left)
                gain = gain_of(scanner, node, left, to_beat)
                if gain > to_beat and min_left <= rows + cut - at <= max_left:  # noqa: SIM102
                    if rank_at(order, cut - 1) != rank_at(order, cut):
                        best, to_beat = INSIDE, gain + tie
                        n_left, weight = rows + cut - at, left[WEIGHT]
                        rules[record["rule_start"]] = 2 * rank_at(listed, cut - 1)
                        rules[record["rule_start"] + 1] = 2 * rank_at(listed, cut) + 1
        at += n_inside * signed(table.chosen[first + code])
        if table.screen[GAIN, code + 1] > max(to_beat - tie, ANY_CUT) and n_inside:
            read_side(sums, first + code + 1, missing, missing_left, left)
            gain = gain_of(scanner, node, left, to_beat)
            if gain > to_beat:
                best, to_beat, n_left, weight = first + code, gain + tie, left[ROWS], left[WEIGHT]
    if best != NO_CUT:
        has_missing = sums[ROWS, missing + 1] > sums[ROWS, missing]
        record["missing_child"] = (
            1 - missing_left if has_missing else heavier_child(weight, node.weight)
        )
        record["saw_missing"], record["n_left"], record["rule_size"] = has_missing, n_left, 2
    return best, to_beat


@subroutine
def record_cut(records: BinnedRows, sums: Floats, below: int, record: Any, rules: Ints) -> None:
    """Find the highest value of bin `below`, and the lowest of the next bin that has any."""
    j, start = signed(record["feature"]), signed(record["start"])
    missing, base, above = records.first[j + 1] - 2, panel_base(records, j), below + 1
    while above < missing and sums[ROWS, above + 1] == sums[ROWS, above]:
        above += 1
    record["rule_size"] = 1 + (above < missing)
    for child in range(record["rule_size"]):
        code, sign, extreme = (above if child else below) - base, 1.0 - 2 * child, -np.inf
        for position in range(start, start + record["size"]):
            if signed(code_at(records, position, j)) == code:
                value = sign * value_at(records, position, j)
                if value > extreme:
                    extreme, rules[record["rule_start"] + child] = value, 2 * position + child
                if records.is_single[base + code]:
                    break
