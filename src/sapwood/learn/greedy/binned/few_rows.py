"""Finishing the subtrees of a few rows, which are most of a full tree's nodes, for squared error.

A set of rows is a word of bits. Each cell holds the set of rows up to its value. The left side of
any cut in any node below is what that set shares with the node, and two small tables give its sum.
So nothing is partitioned, and no step waits for another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.base.instructions import count_bits, lowest_bit
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.greedy.records import (
    CLOSED,
    N_ASIDE,
    N_RULES,
    N_SPLITS,
    NEXT_NODE,
    NODE_END,
    SPLIT,
    WORKER,
    GrowerState,
    Limits,
    may_split,
)
from sapwood.learn.greedy.search import Sorted
from sapwood.learn.greedy.squares import target_at
from sapwood.learn.sorting.entries import TIE, rank_at, row_at

FEW_ROWS = 16
# Up to this size, trying every subset for a ceiling is quicker than trying every column.
_ALL_SUBSETS = 5
_NO_ROW = 1 << 40
# A cut is (its left side, its column, its gain, the row just below it, the row just above it).
_NO_CUT = 0, 0, 0.0, 0, 0


class Sets(NamedTuple):
    upto: NDArray[np.uint16]  # For each column that varies, by row.
    columns: Ints
    rows: Ints  # The table's number for each row.
    y: Floats
    sums: Floats  # For each byte of a set, the sum of its targets.
    expected: Floats  # By rows on the left: their sum at the node's mean.
    inverse: Floats  # By rows and rows on the left: a gain over its squared surplus, or NaN.
    stack: NDArray[np.int64]  # Open nodes, each above its set of rows.


def room_for_sets(n_columns: int, min_leaf: int) -> Sets:
    rows, left = np.indices((FEW_ROWS + 1, FEW_ROWS + 1))
    spread = np.where(np.minimum(left, rows - left) >= min_leaf, left * (rows - left), np.nan)
    return Sets(
        np.empty(n_columns * FEW_ROWS, np.uint16),
        np.empty(n_columns, np.int32),
        np.empty(FEW_ROWS, np.int32),
        np.zeros(FEW_ROWS),
        np.zeros(512),
        np.empty(FEW_ROWS + 1),
        rows / spread,
        np.empty(FEW_ROWS + 1, np.int64),
    )


@inline
def grow_few(table: Sorted, sets: Sets | None, limits: Limits, ledger: GrowerState) -> None:
    """Grow the nodes that were set aside to their leaves, for as long as the ledger has room."""
    if sets is None:
        return
    counts = ledger.counts
    while (
        counts[N_ASIDE]
        and counts[NEXT_NODE] + 2 * FEW_ROWS <= counts[NODE_END]
        and counts[N_RULES] + 2 * FEW_ROWS <= len(ledger.rules)
    ):
        counts[N_ASIDE] -= 1
        root = signed(ledger.aside[counts[N_ASIDE]])
        record = ledger.nodes[root]
        n_columns = _read_sets(table, signed(record["place"]), signed(record["size"]), sets)
        _grow_subtree(sets, n_columns, limits, ledger, root)


@inline
def _bit_of(row: int) -> int:
    """Rows take the two bytes by turns, which keeps both tables of sums short."""
    return (row >> 1) + 8 * (row & 1)


@inline
def _all_of(n_rows: int) -> int:
    return (1 << (n_rows + 1 >> 1)) - 1 | (1 << (n_rows >> 1)) - 1 << 8


@step
def _read_sets(table: Any, start: int, n_rows: int, sets: Sets) -> int:
    """Return the number of columns that vary."""
    entries, number, n_columns, members = table.entries, table.side, 0, _all_of(n_rows)
    listed = start + len(table.is_category) * table.stride
    for i in range(n_rows):
        row, bit = row_at(entries, listed + i), unsigned(_bit_of(i))
        number[row], sets.rows[bit] = bit, table.rows[row]
        sets.y[bit] = target_at(table.criterion.y, entries, listed + i)
    for j in range(len(table.is_category)):
        if rank_at(entries, start) != rank_at(entries, start + n_rows - 1):
            rest = upto = members
            above = -1
            for at in range(start + n_rows - 1, start - 1, -1):
                i, rank = number[row_at(entries, at)], rank_at(entries, at)
                upto = upto if rank == above else rest
                sets.upto[unsigned(n_columns * FEW_ROWS + i)] = upto
                rest, above = rest ^ 1 << i, rank
            sets.columns[n_columns] = j
            n_columns += 1
        start += table.stride
    return n_columns


@step
def _grow_subtree(
    sets: Sets, n_columns: int, limits: Limits, ledger: GrowerState, root: int
) -> None:
    nodes, leaf_start, rules, _, _, _, counts = ledger
    all_rows, stack, origin = signed(nodes[root]["size"]), sets.stack, np.nan
    stack[0], height = root << FEW_ROWS | _all_of(all_rows), 1
    child, rule = counts[NEXT_NODE], counts[N_RULES]
    while height:
        height -= 1
        record = nodes[unsigned(stack[unsigned(height)] >> FEW_ROWS)]
        members = stack[unsigned(height)] & (1 << FEW_ROWS) - 1
        n_rows, depth, start = signed(count_bits(members)), record["depth"], record["start"]
        if not may_split(limits, n_rows, signed(depth)):
            loss, cut = 0.0, _NO_CUT
        elif n_rows == 2:
            loss, cut = _part_two(sets, n_columns, members)
        else:
            loss, mean, own = _spread(sets.y, members, n_rows)
            # Far from the origin of the tables, a small spread would lose its digits.
            if not (own - origin) ** 2 <= 1e4 * loss and loss > 0:
                origin = own
                _tabulate(sets.y, all_rows, origin, sets.sums)
            mean += own - origin
            cut = _best_cut(sets, n_columns, members, mean, loss) if loss > 0 else _NO_CUT
        left, column, gain, below, above = cut
        gain += TIE * loss
        if not left or loss <= 0 or gain < limits.min_gain:
            record["state"] = CLOSED
            while members:
                leaf_start[unsigned(sets.rows[lowest_bit(members)])] = start
                members &= members - 1
            continue
        n_left = signed(count_bits(left))
        rules[unsigned(rule)] = 2 * sets.rows[unsigned(below)]
        rules[unsigned(rule + 1)] = 2 * sets.rows[unsigned(above)] + 1
        record["state"], record["first_child"], record["gain"] = SPLIT, child, gain
        record["feature"], record["worker"] = sets.columns[unsigned(column)], counts[WORKER]
        record["rule_start"], record["rule_size"] = rule, 2
        record["saw_missing"], record["missing_child"] = False, 2 * n_left < n_rows
        for side in (1, 0):
            # Each child is closed as if it were a single row, and the others are opened again.
            part, own_record = members ^ left if side else left, nodes[unsigned(child + side)]
            own_record["start"], own_record["depth"] = start + side * n_left, depth + 1
            own_record["state"] = CLOSED
            leaf_start[unsigned(sets.rows[lowest_bit(part)])] = start + side * n_left
            stack[unsigned(height)] = child + side << FEW_ROWS | part
            height += part & (part - 1) != 0
        child, rule = child + 2, rule + 2
    counts[N_SPLITS] += (child - counts[NEXT_NODE]) // 2
    counts[NEXT_NODE], counts[N_RULES] = child, rule


@inline
def _spread(y: Floats, members: int, n_rows: int) -> Any:
    """The loss, the mean measured from one of the node's own targets, and that target."""
    own, total, squares = y[lowest_bit(members)], 0.0, 0.0
    while members:
        gap = y[lowest_bit(members)] - own
        total, squares, members = total + gap, squares + gap * gap, members & (members - 1)
    return squares - total * (total / n_rows), total / n_rows, own


@step
def _tabulate(y: Floats, n_rows: int, origin: float, sums: Floats) -> None:
    for bit in range(n_rows + 1 >> 1):
        low, high, size = y[bit] - origin, y[bit + 8] - origin, 1 << bit
        for subset in range(size):
            sums[unsigned(size + subset)] = sums[subset] + low
            sums[unsigned(256 + size + subset)] = sums[unsigned(256 + subset)] + high


@inline
def _gain(sets: Sets, inverse: Floats, left: int) -> float:
    n_left = count_bits(left)
    total = sets.sums[unsigned(left & 255)] + sets.sums[unsigned(256 + (left >> 8))]
    surplus = total - sets.expected[n_left]
    return surplus * surplus * inverse[n_left]


@inline
def _best_cut(sets: Sets, n_columns: int, members: int, mean: float, loss: float) -> Any:
    n_rows, tie = count_bits(members), TIE * loss
    inverse, ceiling = sets.inverse[n_rows], loss
    for n_left in range(FEW_ROWS + 1):
        sets.expected[n_left] = n_left * mean
    if n_rows <= _ALL_SUBSETS:
        others = subset = members & (members - 1)
        ceiling = 0.0
        while subset:
            gain = _gain(sets, inverse, subset)
            ceiling, subset = gain if gain > ceiling else ceiling, (subset - 1) & others
    bar, chosen = -np.inf, -1
    for column in range(n_columns):
        upto, rest, best = sets.upto[unsigned(column * FEW_ROWS) :], members, -np.inf
        while rest:
            gain = _gain(sets, inverse, upto[lowest_bit(rest)] & members)
            best, rest = gain if gain > best else best, rest & (rest - 1)
        chosen += (column - chosen) & -signed(best > bar)
        bar = best + tie if best > bar else bar
        if bar > ceiling:
            break
    if chosen < 0:
        return _NO_CUT
    # A higher value has a larger set, which is also the larger number. Its row rides below it.
    upto, below, above, rest = sets.upto[unsigned(chosen * FEW_ROWS) :], _NO_ROW, _NO_ROW, members
    while rest:
        i, rest = lowest_bit(rest), rest & (rest - 1)
        side = upto[i] & members
        is_worse = not _gain(sets, inverse, side) + 2 * tie >= bar
        below = min(below, side << 8 | signed(i) | _NO_ROW * is_worse)
    left = below >> 8
    rest = members ^ left
    while rest:
        i, rest = lowest_bit(rest), rest & (rest - 1)
        above = min(above, signed(upto[i]) << 8 | signed(i))
    return left, chosen, _gain(sets, inverse, left), below & 255, above & 255


@inline
def _part_two(sets: Sets, n_columns: int, members: int) -> Any:
    """Return the loss and the cut."""
    a, b = signed(lowest_bit(members)), signed(lowest_bit(members & (members - 1)))
    loss = (sets.y[unsigned(a)] - sets.y[unsigned(b)]) ** 2 / 2
    for column in range(n_columns):
        upto = sets.upto[unsigned(column * FEW_ROWS) :]
        if upto[unsigned(a)] != upto[unsigned(b)]:
            below = b + (a - b) * (upto[unsigned(a)] < upto[unsigned(b)])
            return loss, (1 << below, column, loss, below, a + b - below)
    return loss, _NO_CUT
