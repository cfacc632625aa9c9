"""Finding a node's best split from its sums by bin. Ties go as they do on sorted columns."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, unsigned
from sapwood.learn.greedy.binned.criteria import (
    as_level,
    fill,
    gain_of,
    group,
    open_sums,
)
from sapwood.learn.greedy.binned.cuts import INSIDE, NO_CUT, best_cut, note_gap, sort_chosen
from sapwood.learn.greedy.binned.screen import choose_bins, column_of, n_ways, screen_column
from sapwood.learn.greedy.binned.sums import read_side
from sapwood.learn.greedy.binned.table import (
    GAIN,
    NO_SLOT,
    Binned,
    Records,
    base_of,
    code_at,
    free_slot,
    take_slot,
)
from sapwood.learn.greedy.criteria import tie_of
from sapwood.learn.greedy.records import ASIDE, CLOSED, READY, Limits
from sapwood.learn.sorting.entries import heavier_child
from sapwood.learn.sorting.levels import ROWS, WEIGHT

# Once one cell in this many needs sorting, sorting all of them for good is cheaper.
_MOST_SORTED = 6


@inline
def search_binned(table: Binned, limits: Limits, record: Any, rules: Ints) -> int:
    """The rule's items are places of records, until the node is divided."""
    state = ASIDE
    if record["size"] > table.small_rows:
        state = _search(table, limits, record, rules)
    if state == ASIDE:
        free_slot(table.shelf, signed(record["place"]))
    return state


@inline
def _search(table: Binned, limits: Limits, record: Any, rules: Ints) -> int:
    own, records, shelf, n_columns = (
        table.criterion,
        table.records,
        table.shelf,
        len(table.ceilings),
    )
    start, n_rows, slot = signed(record["start"]), signed(record["size"]), signed(record["place"])
    if slot == NO_SLOT or open_sums(own, records, shelf, slot)[0] < 0:
        slot = record["place"] = take_slot(shelf) if slot == NO_SLOT else slot
        fill(own, records, start, start + n_rows, shelf, slot, signed(NO_SLOT))
    node, sums = open_sums(own, records, shelf, slot), shelf.sums[slot]
    if node[0] <= 0:
        return CLOSED if node[0] == 0 else ASIDE
    allowed, tie = (float(limits.min_leaf), float(n_rows - limits.min_leaf)), tie_of(own, node)
    bar = _survey(table, node, sums, allowed) - 2 * tie

    cut, may_sort = NO_CUT, max(n_rows, table.patience) * n_columns // _MOST_SORTED
    for j in range(n_columns):
        if table.ceilings[j] + tie <= bar:
            continue
        if table.is_category[j]:
            if own.weights is not None and _has_light_level(records, sums, j, node[1]):
                return ASIDE
            better, bar = _best_group(table, node, sums, j, limits.min_leaf, bar, record, rules)
            cut = INSIDE if better else cut
            continue
        for missing_left in range(n_ways(records, sums, j)):
            column = column_of(records, sums, j, missing_left)
            screen_column(own, node, sums, records.is_single, column, allowed, table.screen)
            n_chosen = choose_bins(table, node, sums, column, bar - tie)
            may_sort -= n_chosen
            if may_sort < 0:
                return ASIDE
            if n_chosen:
                chosen = table.chosen[base_of(records, j) :]
                sort_chosen(records, start, n_rows, j, chosen, table.sorter, table.picked)
            found, bar = best_cut(table, node, slot, column, allowed, bar, record, rules)
            if found != NO_CUT:
                cut, record["feature"] = found, j
    if cut == NO_CUT:  # If the survey saw one, weights so uneven that rounding has hidden it.
        return CLOSED if bar == -np.inf else ASIDE
    if cut != INSIDE:
        note_gap(records, sums, cut, record, rules)
    record["gain"] = bar
    return READY if max(bar, 0.0) >= limits.min_gain else CLOSED


@inline
def _survey(table: Binned, node: Any, sums: Floats, allowed: Any) -> float:
    """Give each column its ceiling, and return a gain that some cut between bins reaches."""
    own, records, left, reached = table.criterion, table.records, table.sides[0], -np.inf
    for j in range(len(table.ceilings)):
        table.ceilings[j] = np.inf if table.is_category[j] else -np.inf
        for missing_left in range(0 if table.is_category[j] else n_ways(records, sums, j)):
            column = column_of(records, sums, j, missing_left)
            at, top = screen_column(
                own, node, sums, records.is_single, column, allowed, table.screen
            )
            table.ceilings[j] = max(table.ceilings[j], top)
            if table.screen[GAIN, at] > max(reached, 0.0):
                read_side(sums, column[0] + at, column[2], missing_left, left)
                reached = max(reached, gain_of(own, node, left, reached))
    return reached


@inline
def _has_light_level(records: Records, sums: Floats, j: int, whole: float) -> bool:
    """Its sums are differences of running sums, which leave too few digits for its mean."""
    for at in range(records.first[j], records.first[j + 1] - 1):
        has_rows = sums[ROWS, at + 1] > sums[ROWS, at]
        if has_rows and sums[WEIGHT, at + 1] - sums[WEIGHT, at] < 1e-7 * whole:
            return True
    return False


@inline
def _best_group(
    table: Binned,
    node: Any,
    sums: Floats,
    j: int,
    min_leaf: int,
    bar: float,
    record: Any,
    rules: Ints,
) -> Any:
    """The best subset of a category column. The first level always goes left."""
    own, records, levels = table.criterion, table.records, table.levels
    first, missing, n_levels = records.first[j], records.first[j + 1] - 2, 0
    for at in range(first, missing + 1):
        if sums[ROWS, at + 1] > sums[ROWS, at]:
            for line in range(len(sums)):
                levels.table[n_levels, line] = sums[line, at + 1] - sums[line, at]
            as_level(own, node, levels.table[n_levels])
            levels.start[n_levels] = at - first
            n_levels += 1
    if n_levels < 2:
        return False, bar
    most_rows, tie = record["size"] - min_leaf, tie_of(own, node)
    better, bar = group(own, node, levels, n_levels, min_leaf, most_rows, bar, tie)
    if better:
        example, lowest, n_left, weight = levels.order, first - base_of(records, j), 0.0, 0.0
        for place in range(record["start"], record["start"] + record["size"]):
            example[unsigned(signed(code_at(records, place, j)) - lowest)] = place
        for level in range(n_levels):
            child = levels.goes_right[level] != levels.goes_right[0]
            rules[record["rule_start"] + level] = 2 * example[levels.start[level]] + child
            if not child:
                n_left += levels.table[level, ROWS]
                weight += levels.table[level, WEIGHT]
        gaps = sums[ROWS, missing + 1] > sums[ROWS, missing]
        record["missing_child"] = child if gaps else heavier_child(weight, node[1])
        record["saw_missing"], record["rule_size"] = gaps, n_levels - gaps
        record["feature"], record["n_left"] = j, n_left
    return better, bar
