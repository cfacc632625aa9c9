"""Finding a node's best split from its histogram. Ties go as they do on sorted columns."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, unsigned
from sapwood.learn.greedy.binned.bounds import (
    choose_bins,
    n_missing_sides,
    occupied_bins,
    screen_column,
)
from sapwood.learn.greedy.binned.cuts import INSIDE, NO_CUT, best_cut, record_cut, sort_chosen
from sapwood.learn.greedy.binned.histograms import read_side
from sapwood.learn.greedy.binned.scanners import (
    best_grouping,
    build_histogram,
    gain_of,
    open_histogram,
    to_level_sums,
)
from sapwood.learn.greedy.binned.table import (
    GAIN,
    NO_SLOT,
    BinnedRows,
    BinnedTable,
    code_at,
    free_slot,
    panel_base,
    take_slot,
)
from sapwood.learn.greedy.records import DEFERRED, READY, TERMINAL
from sapwood.learn.greedy.scanners.dispatch import tie_tolerance
from sapwood.learn.limits import Limits
from sapwood.learn.sorting.entries import heavier_child
from sapwood.learn.sorting.levels import ROWS, WEIGHT

# Once one cell in this many needs sorting, sorting all of them for good is cheaper.
_MAX_SORTED_SHARE = 6


@inline
def search_binned(table: BinnedTable, limits: Limits, record: Any, rules: Ints) -> int:
    """Until the node is split, its rule holds positions of records in place of rows."""
    state = DEFERRED
    if record["size"] > table.small_rows:
        state = _search(table, limits, record, rules)
    if state == DEFERRED:
        free_slot(table.pool, signed(record["location"]))
    return state


@inline
def _search(table: BinnedTable, limits: Limits, record: Any, rules: Ints) -> int:
    scanner = table.scanner
    records = table.records
    pool = table.pool
    n_columns = len(table.upper_bounds)
    start = signed(record["start"])
    n_rows = signed(record["size"])
    slot = signed(record["location"])
    if slot == NO_SLOT or open_histogram(scanner, records, pool, slot)[0] < 0:
        slot = record["location"] = take_slot(pool) if slot == NO_SLOT else slot
        build_histogram(scanner, records, start, start + n_rows, pool, slot, signed(NO_SLOT))
    node, sums = open_histogram(scanner, records, pool, slot), pool.sums[slot]
    if node.loss <= 0:
        return TERMINAL if node.loss == 0 else DEFERRED
    allowed = float(limits.min_leaf), float(n_rows - limits.min_leaf)
    tie = tie_tolerance(scanner, node)
    to_beat = _bound_columns(table, node, sums, allowed) - 2 * tie

    cut, may_sort = NO_CUT, max(n_rows, table.assumed_rows) * n_columns // _MAX_SORTED_SHARE
    for j in range(n_columns):
        if table.upper_bounds[j] + tie <= to_beat:
            continue
        if table.is_category[j]:
            if scanner.weights is not None and _has_light_level(records, sums, j, node.weight):
                return DEFERRED
            better, to_beat = _best_group(
                table, node, sums, j, limits.min_leaf, to_beat, record, rules
            )
            cut = INSIDE if better else cut
            continue
        for missing_left in range(n_missing_sides(records, sums, j)):
            column = occupied_bins(records, sums, j, missing_left)
            screen_column(scanner, node, sums, records.is_single, column, allowed, table.screen)
            n_chosen = choose_bins(table, node, sums, column, to_beat - tie)
            may_sort -= n_chosen
            if may_sort < 0:
                return DEFERRED
            if n_chosen:
                chosen = table.chosen[panel_base(records, j) :]
                sort_chosen(records, start, n_rows, j, chosen, table.sorter, table.candidates)
            found, to_beat = best_cut(table, node, slot, column, allowed, to_beat, record, rules)
            if found != NO_CUT:
                cut, record["feature"] = found, j
    if cut == NO_CUT:  # If one was attained, very uneven weights have hidden it in rounding.
        return TERMINAL if to_beat == -np.inf else DEFERRED
    if cut != INSIDE:
        record_cut(records, sums, cut, record, rules)
    record["gain"] = to_beat
    return READY if max(to_beat, 0.0) >= limits.min_gain else TERMINAL


@inline
def _bound_columns(table: BinnedTable, node: Any, sums: Floats, allowed: Any) -> float:
    """Give each column an upper bound, and return a gain that some cut between bins attains."""
    scanner, records, left, attained = table.scanner, table.records, table.sides[0], -np.inf
    for j in range(len(table.upper_bounds)):
        table.upper_bounds[j] = np.inf if table.is_category[j] else -np.inf
        for missing_left in range(0 if table.is_category[j] else n_missing_sides(records, sums, j)):
            column = occupied_bins(records, sums, j, missing_left)
            at, upper_bound = screen_column(
                scanner, node, sums, records.is_single, column, allowed, table.screen
            )
            table.upper_bounds[j] = max(table.upper_bounds[j], upper_bound)
            if table.screen[GAIN, at] > max(attained, 0.0):
                read_side(sums, column[0] + at, column[2], missing_left, left)
                attained = max(attained, gain_of(scanner, node, left, attained))
    return attained


@inline
def _has_light_level(records: BinnedRows, sums: Floats, j: int, node_weight: float) -> bool:
    """Its sums are differences of running sums, which leave too few digits for its mean."""
    for at in range(records.first[j], records.first[j + 1] - 1):
        has_rows = sums[ROWS, at + 1] > sums[ROWS, at]
        if has_rows and sums[WEIGHT, at + 1] - sums[WEIGHT, at] < 1e-7 * node_weight:
            return True
    return False


@inline
def _best_group(
    table: BinnedTable,
    node: Any,
    sums: Floats,
    j: int,
    min_leaf: int,
    to_beat: float,
    record: Any,
    rules: Ints,
) -> Any:
    """The best subset of a category column. The first level always goes left."""
    scanner, records, levels = table.scanner, table.records, table.levels
    first, missing, n_levels = records.first[j], records.first[j + 1] - 2, 0
    for at in range(first, missing + 1):
        if sums[ROWS, at + 1] > sums[ROWS, at]:
            for statistic in range(len(sums)):
                levels.table[n_levels, statistic] = sums[statistic, at + 1] - sums[statistic, at]
            to_level_sums(scanner, node, levels.table[n_levels])
            levels.start[n_levels] = at - first
            n_levels += 1
    if n_levels < 2:
        return False, to_beat
    max_left, tie = record["size"] - min_leaf, tie_tolerance(scanner, node)
    better, to_beat = best_grouping(
        scanner, node, levels, n_levels, min_leaf, max_left, to_beat, tie
    )
    if better:
        example_row, lowest, n_left, weight = levels.order, first - panel_base(records, j), 0.0, 0.0
        for position in range(record["start"], record["start"] + record["size"]):
            example_row[unsigned(signed(code_at(records, position, j)) - lowest)] = position
        for level in range(n_levels):
            child = levels.goes_right[level] != levels.goes_right[0]
            rules[record["rule_start"] + level] = 2 * example_row[levels.start[level]] + child
            if not child:
                n_left += levels.table[level, ROWS]
                weight += levels.table[level, WEIGHT]
        has_missing = sums[ROWS, missing + 1] > sums[ROWS, missing]
        record["missing_child"] = child if has_missing else heavier_child(weight, node.weight)
        record["saw_missing"], record["rule_size"] = has_missing, n_levels - has_missing
        record["feature"], record["n_left"] = j, n_left
    return better, to_beat
