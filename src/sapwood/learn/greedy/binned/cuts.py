"""Trying the cuts that the screen has left: those between bins, and those in the chosen bins."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.greedy.binned.criteria import (
    ORIGIN,
    add_row,
    gain_of,
)
from sapwood.learn.greedy.binned.screen import ABOVE_NONE
from sapwood.learn.greedy.binned.sums import read_side
from sapwood.learn.greedy.binned.table import (
    BOUND,
    GAIN,
    Binned,
    Records,
    base_of,
    code_at,
    entry_of,
    value_at,
)
from sapwood.learn.greedy.criteria import tie_of
from sapwood.learn.sorting.entries import RANK_SHIFT, Entries, heavier_child, rank_at, row_at
from sapwood.learn.sorting.levels import ROWS, WEIGHT
from sapwood.learn.sorting.radix import Sorter, sort_cells

NO_CUT, INSIDE = -2, -1


@step
def sort_chosen(
    records: Records, start: int, n_rows: int, j: int, chosen: Any, sorter: Sorter, picked: Entries
) -> None:
    """Sort the chosen bins' records. Line 1 gets their entries, each with its place as its rank.

    Line 2 gets their true ranks.
    """
    places, listed, n_picked = picked[0], picked[1], 0
    for place in range(start, start + n_rows):
        places[unsigned(n_picked)] = place
        n_picked += signed(chosen[code_at(records, place, j)])
    for i in range(n_picked):  # In two loops, so that many loads are under way at once.
        entry = records.words[unsigned(entry_of(records, places[i]))]
        places[i], listed[i] = places[i] << RANK_SHIFT | entry, i
    column = records.cells[j * records.column_step :]
    for i in range(n_picked):
        sorter.values[i] = column[unsigned(row_at(places, i) * records.row_step)]
    sort_cells(sorter, listed[:n_picked], picked[2])
    for i in range(n_picked):
        listed[i] = places[row_at(picked[2], i)]


@inline
def best_cut(
    table: Binned,
    node: Any,
    slot: int,
    column: Any,
    allowed: Any,
    bar: float,
    record: Any,
    rules: Ints,
) -> Any:
    """Return (cut, new bar). The cut is the bin that it follows, INSIDE a bin, or NO_CUT."""
    own, sums, left = table.criterion, table.shelf.sums[slot], table.sides[0]
    (first, n_bins, missing, missing_left), (least, most), tie = column, allowed, tie_of(own, node)
    listed, order, origin = table.picked[1], table.picked[2], table.shelf.basis[slot, ORIGIN]
    best, at, n_left, weight = NO_CUT, 0, 0.0, 0.0
    for code in range(n_bins):
        n_inside = int(sums[ROWS, first + code + 1] - sums[ROWS, first + code])
        if table.chosen[first + code] and table.screen[BOUND, code] > bar - tie:
            read_side(sums, first + code, missing, missing_left, left)
            rows = left[ROWS]
            for cut in range(at + 1, at + n_inside):
                add_row(own, listed, cut - 1, origin, left)
                gain = gain_of(own, node, left, bar)
                if gain > bar and least <= rows + cut - at <= most:  # noqa: SIM102
                    if rank_at(order, cut - 1) != rank_at(order, cut):
                        best, bar = INSIDE, gain + tie
                        n_left, weight = rows + cut - at, left[WEIGHT]
                        rules[record["rule_start"]] = 2 * rank_at(listed, cut - 1)
                        rules[record["rule_start"] + 1] = 2 * rank_at(listed, cut) + 1
        at += n_inside * table.chosen[first + code]
        if table.screen[GAIN, code + 1] > max(bar - tie, ABOVE_NONE) and n_inside:
            read_side(sums, first + code + 1, missing, missing_left, left)
            gain = gain_of(own, node, left, bar)
            if gain > bar:
                best, bar, n_left, weight = first + code, gain + tie, left[ROWS], left[WEIGHT]
    if best != NO_CUT:
        gaps = sums[ROWS, missing + 1] > sums[ROWS, missing]
        record["missing_child"] = 1 - missing_left if gaps else heavier_child(weight, node[1])
        record["saw_missing"], record["n_left"], record["rule_size"] = gaps, n_left, 2
    return best, bar


@step
def note_gap(records: Records, sums: Floats, below: int, record: Any, rules: Ints) -> None:
    """Find the highest value of bin `below`, and the lowest of the next bin that has any."""
    j, start = signed(record["feature"]), signed(record["start"])
    missing, base, above = records.first[j + 1] - 2, base_of(records, j), below + 1
    while above < missing and sums[ROWS, above + 1] == sums[ROWS, above]:
        above += 1
    record["rule_size"] = 1 + (above < missing)
    for child in range(record["rule_size"]):
        code, sign, extreme = (above if child else below) - base, 1.0 - 2 * child, -np.inf
        for place in range(start, start + record["size"]):
            if signed(code_at(records, place, j)) == code:
                value = sign * value_at(records, place, j)
                if value > extreme:
                    extreme, rules[record["rule_start"] + child] = value, 2 * place + child
                if records.is_single[base + code]:
                    break
