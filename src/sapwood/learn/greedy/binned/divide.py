"""Dividing a node's records between its children, and giving the children their sums."""

from typing import Any

from sapwood.base.arrays import Ints
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.greedy.binned.criteria import fill
from sapwood.learn.greedy.binned.sums import take_away
from sapwood.learn.greedy.binned.table import (
    NO_SLOT,
    Binned,
    Records,
    base_of,
    code_at,
    entry_of,
    free_slot,
    take_slot,
    value_at,
)
from sapwood.learn.greedy.records import Limits, begin_children, may_split
from sapwood.learn.sorting.entries import Entries, row_at

_BLOCK = 256
_BY_VALUE = 2


@inline
def divide_binned(
    table: Binned, limits: Limits, record: Any, rules: Ints, left: Any, right: Any
) -> None:
    records, shelf, j = table.records, table.shelf, signed(record["feature"])
    rule, base = rules[record["rule_start"] :][: record["rule_size"]], base_of(records, j)
    goes_right, missing = table.chosen[base:], records.first[j + 1] - 2 - base
    cut, threshold = signed(code_at(records, rule[0] >> 1, j)), value_at(records, rule[0] >> 1, j)
    for code in range(records.first[j] - base, missing):
        goes_right[unsigned(code)] = code > cut
    for i in range(len(rule)):
        if table.is_category[j]:
            goes_right[code_at(records, rule[i] >> 1, j)] = rule[i] & 1
        rule[i] = 2 * row_at(records.words, entry_of(records, rule[i] >> 1)) + (rule[i] & 1)
    goes_right[missing] = record["missing_child"]
    if not records.is_single[base + cut]:
        goes_right[cut] = _BY_VALUE
    test = j, goes_right, threshold
    start, n_left = signed(record["start"]), signed(record["n_left"])
    _partition(records, test, start, start + n_left, start + record["size"], table.picked)
    begin_children(record, left, right, n_left)

    # Only the smaller child is summed. Weights are not subtracted: a light row would be lost.
    small, large = (left, right) if left["size"] < right["size"] else (right, left)
    slot, small["place"], large["place"] = signed(record["place"]), NO_SLOT, NO_SLOT
    goes_on = large["size"] > table.small_rows and may_split(limits, large["size"], large["depth"])
    if goes_on and table.criterion.weights is None:
        own, start = take_slot(shelf), signed(small["start"])
        fill(table.criterion, records, start, start + small["size"], shelf, own, slot)
        take_away(shelf.sums[slot], shelf.sums[own])
        small["place"], large["place"] = own, slot
    else:
        free_slot(shelf, slot)


@inline
def close_binned(table: Binned, record: Any, leaf_start: Ints) -> None:
    free_slot(table.shelf, signed(record["place"]))
    for place in range(record["start"], record["start"] + record["size"]):
        leaf_start[row_at(table.records.words, entry_of(table.records, place))] = record["start"]


@step
def _partition(
    records: Records, test: Any, start: int, middle: int, end: int, misplaced: Entries
) -> None:
    """Swap only the records that lie on the wrong side, a block from each side at a time."""
    words, width, at = records.words, records.width, middle
    n_left = n_right = 0
    while (n_left or start < middle) and (n_right or at < end):
        if not n_left:
            n_left = _find_misplaced(
                records, test, start, min(start + _BLOCK, middle), signed(0), misplaced[0]
            )
            start += _BLOCK
        if not n_right:
            n_right = _find_misplaced(
                records, test, at, min(at + _BLOCK, end), signed(1), misplaced[1]
            )
            at += _BLOCK
        while n_left and n_right:
            n_left, n_right = n_left - 1, n_right - 1
            a, b = misplaced[0, unsigned(n_left)] * width, misplaced[1, unsigned(n_right)] * width
            for i in range(width):
                here, there = unsigned(a + i), unsigned(b + i)
                words[here], words[there] = words[there], words[here]


@step
def _find_misplaced(
    records: Records, test: Any, start: int, end: int, child: int, out: Entries
) -> int:
    j, goes_right, threshold = test
    found = 0
    for place in range(start, end):
        side = signed(goes_right[code_at(records, place, j)])
        if side == _BY_VALUE:
            side = signed(value_at(records, place, j) > threshold)
        out[unsigned(found)] = place
        found += side ^ child
    return found
