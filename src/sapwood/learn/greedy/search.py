"""Finding one node's best split over all sorted columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.data.rows import Rows
from sapwood.learn.greedy.criteria import (
    Criterion,
    best_cut,
    best_subset,
    open_node,
    survey,
    tie_of,
)
from sapwood.learn.greedy.records import ASIDE, CLOSED, READY, Limits, next_seed
from sapwood.learn.sorting.entries import (
    MISSING_RANK,
    Entries,
    end_of_run,
    present_end,
    rank_at,
    row_at,
)
from sapwood.learn.sorting.levels import Levels, room_for_levels


class Sorted(NamedTuple):
    """Sorted columns, with one thread's room to search them.

    A node's `place` is where its range of the first column begins.
    """

    criterion: Criterion
    entries: Entries
    stride: int
    is_category: Flags
    rows: Ints  # The table's number for each row in `entries`.
    few_rows: int  # Up to this size, a node with plain columns is set aside.
    levels: Levels
    drawn: Ints
    ceilings: Floats
    side: NDArray[np.uint8]


def sorted_table(
    criterion: Criterion, entries: Entries, training: Rows, rows: Ints, few_rows: int = 0
) -> Sorted:
    schema, n_columns = training.data.schema, len(entries) - 2
    return Sorted(
        criterion,
        entries.ravel(),
        entries.shape[1],
        schema.is_category,
        rows,
        few_rows,
        room_for_levels(max(2, schema.most_levels + 1), max(1, training.target.n_classes)),
        np.empty(n_columns, np.int32),
        np.empty(n_columns),
        np.empty(len(rows), np.uint8),
    )


@step
def find_runs(entries: Entries, start: int, end: int, run_start: Ints) -> int:
    n_runs, at = 0, start
    while at < end:
        run_start[n_runs] = at - start
        n_runs, at = n_runs + 1, end_of_run(entries, at, end)
    run_start[n_runs] = end - start
    return n_runs


@inline
def _is_plain(table: Sorted, start: int, n_rows: int) -> bool:
    """Whether every column that varies is ordered, and has no gaps."""
    for j in range(len(table.is_category)):
        first, last = rank_at(table.entries, start), rank_at(table.entries, start + n_rows - 1)
        if (first != last) & (table.is_category[j] | (last == MISSING_RANK)):
            return False
        start += table.stride
    return True


@inline
def search_sorted(table: Sorted, limits: Limits, record: Any, rules: Ints) -> int:
    """Ties go to the first column, then to missing values on the right, then to the lowest cut."""
    criterion, entries, stride, is_category, _, few_rows, levels, drawn, ceilings, _ = table
    n_columns, n_rows, origin = len(is_category), signed(record["size"]), signed(record["place"])
    if n_rows <= few_rows and _is_plain(table, origin, n_rows):
        return ASIDE
    rows = origin + n_columns * stride
    node = open_node(criterion, entries, rows, rows + n_rows)
    loss, min_leaf = node[0], limits.min_leaf
    if loss <= 0:
        return CLOSED
    # A split that gains nothing is still taken: the next one may need it.
    tie, bar, found = tie_of(criterion, node), -np.inf, False
    sampling, n_tried = limits.max_features < n_columns, 0
    if sampling:
        for j in range(n_columns):
            drawn[j] = j
    elif n_rows > 2:
        columns = origin, stride, n_rows, is_category
        reached = survey(criterion, node, entries, columns, min_leaf, ceilings)
        bar = reached - 2 * tie if reached > 0 else bar
    surveyed = bar > -np.inf
    for turn in range(n_columns):
        if surveyed and ceilings[turn] <= bar:
            continue
        if bar > loss or (n_tried >= limits.max_features and found):
            break
        j = turn
        if sampling:
            pick = turn + next_seed(signed(record["seed"]), turn + 3) % (n_columns - turn)
            j, drawn[pick] = signed(drawn[pick]), drawn[turn]
        start = origin + j * stride
        end = start + n_rows
        if rank_at(entries, start) == rank_at(entries, end - 1):
            continue
        n_tried += 1
        if is_category[unsigned(j)]:
            n_levels = find_runs(entries, start, end, levels.start)
            runs = entries[start:end]
            better, bar = best_subset(criterion, node, runs, levels, n_levels, min_leaf, bar, tie)
            if better:
                found, record["feature"] = True, j
                _note_subset(runs, levels.start, levels.goes_right, n_levels, record, rules)
            continue
        stop = present_end(entries, start, end)
        for missing_left in range(1 + (stop < end)):
            n_extra = (end - stop) * missing_left
            first = start + max(1, min_leaf - n_extra)
            last = min(stop - missing_left, end - n_extra - min_leaf)
            if first > last:
                continue
            span = start, first, last, stop, stop + n_extra
            cut, bar = best_cut(criterion, node, entries, span, bar, tie)
            if cut >= 0:
                found, record["feature"], record["n_left"] = True, j, cut - start
                record["saw_missing"], record["missing_child"] = stop < end, 1 - missing_left
                record["rule_size"] = 1 + (cut < stop)
                rules[record["rule_start"]] = 2 * row_at(entries, cut - 1)
                rules[record["rule_start"] + 1] = 2 * row_at(entries, cut) + 1
    record["gain"] = bar
    return READY if found and max(bar, 0.0) >= limits.min_gain else CLOSED


@inline
def _note_subset(
    runs: Entries, run_start: Ints, goes_right: Flags, n_levels: int, record: Any, rules: Ints
) -> None:
    """The first level always goes left."""
    saw_missing = rank_at(runs, len(runs) - 1) == MISSING_RANK
    record["saw_missing"], record["rule_size"] = saw_missing, n_levels - saw_missing
    record["missing_child"] = goes_right[n_levels - 1] != goes_right[0]
    for level in range(n_levels):
        child = goes_right[level] != goes_right[0]
        rules[record["rule_start"] + level] = 2 * row_at(runs, signed(run_start[level])) + child
