"""Gini, entropy and chi-square for any number of classes.

With s_k the left side's surplus of class k over its share p_k of the node, let
Q = Σ c_k · s_k² · W / (W_left · W_right). With c_k = 1, Q is Gini's gain. With c_k = 1 / p_k it is
Pearson's chi-square, which is also never below the information gain in nats. So Q screens the
cuts for all three, and logarithms are taken only for the few that pass.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, plain, signed, step, unsigned
from sapwood.learn.sorting.entries import Entries, label_at, rank_at, spread_of, weight_at

GINI, ENTROPY, CHI_SQUARE = range(3)
# The lines of `Classes.sums`, each with one number a class.
TOTAL, SHARE, SCALE, _LEFT, _AFTER = range(5)
_BLOCK = 32
_MOST_TABULATED = 1 << 20


class Classes(NamedTuple):
    kind: int
    weights: Floats | None
    x_log_x: Floats  # For whole counts, so empty with weights.
    present: Ints  # The classes in the node at hand.
    sums: Floats
    blocks: Floats


def classes(kind: int, n_classes: int, weights: Floats | None, n_rows: int) -> Classes:
    tabulated = kind == ENTROPY and weights is None
    counts = np.arange(min(n_rows + 1, _MOST_TABULATED) if tabulated else 0, dtype=np.float64)
    return Classes(
        kind,
        weights,
        counts * np.log(np.maximum(counts, 1.0)),
        np.empty(n_classes, np.int32),
        np.empty((5, n_classes)),
        np.empty((n_rows // plain(_block_size)(n_classes) + 2, 3 + n_classes)),
    )


@inline
def _block_size(n_classes: int) -> int:
    """Longer blocks for many classes, since each block costs a pass over them."""
    return _BLOCK * (1 + n_classes // 16)


@inline
def _x_log_x(table: Floats, x: float) -> float:
    if x < len(table):
        return table[unsigned(int(x))] if x > 0 else 0.0
    return x * np.log(x) if x > 0 else 0.0


@inline
def add_classes(
    weights: Floats | None, entries: Entries, at: int, stop: int, sums: Floats
) -> float:
    """Add the entries at..stop to their classes' sums, and return their weight."""
    if weights is None:
        weight = float(stop - at)
        # Up to eight counts share a word, a byte each, which vectorises.
        while len(sums) <= 24 and at + _BLOCK <= stop:
            for lowest in range(0, len(sums), 8):
                packed = 0
                for i in range(_BLOCK):
                    place = label_at(entries, at + i) - lowest
                    packed += signed(0 <= place < 8) << (8 * (place & 7))
                for k in range(lowest, min(lowest + 8, len(sums))):
                    sums[unsigned(k)] += packed & 255
                    packed >>= 8
            at += _BLOCK
        for rest in range(at, stop):
            sums[label_at(entries, rest)] += 1.0
        return weight
    weight = 0.0
    for rest in range(at, stop):
        w = weight_at(weights, entries, rest)
        sums[label_at(entries, rest)] += w
        weight += w
    return weight


@inline
def open_classes(own: Classes, entries: Entries, start: int, end: int) -> Any:
    sums = own.sums
    for k in range(sums.shape[1]):
        sums[TOTAL, k] = 0.0
    return open_totals(own, add_classes(own.weights, entries, start, end, sums[TOTAL]))


@inline
def open_totals(own: Classes, weight: float) -> Any:
    """Open the node whose classes are summed in TOTAL."""
    sums, n_present, loss = own.sums, 0, 0.0
    for k in range(sums.shape[1]):
        total = sums[TOTAL, k]
        if total > 0:
            own.present[n_present] = k
            n_present += 1
            share = total / weight
            sums[SHARE, k], sums[SCALE, k] = share, 1.0 if own.kind == GINI else 1 / share
            loss -= total * (np.log(share) if own.kind == ENTROPY else share - 1)
    if own.kind == CHI_SQUARE:
        loss = weight  # The most that a two-way split can reach.
    return max(loss, 1e-300) if n_present > 1 else 0.0, weight, n_present


@inline
def information(
    own: Classes, node: Any, left: Floats, weight: float, upto: Floats, heavier: float
) -> float:
    """The node's entropy less that of `left` and that of all beyond `upto`, in weighted nats."""
    loss, whole, n_present = node
    table = own.x_log_x
    gain = loss - _x_log_x(table, weight) - _x_log_x(table, whole - heavier)
    for i in range(n_present):
        k = unsigned(own.present[i])
        gain += _x_log_x(table, left[k]) + _x_log_x(table, own.sums[TOTAL, k] - upto[k])
    return gain


@inline
def class_gain(own: Classes, node: Any, left: Floats, weight: float, bar: float) -> float:
    """The gain of sending `left` one way. A result that is not above `bar` may overstate it."""
    _, whole, n_present = node
    squares = 0.0
    for i in range(n_present):
        k = unsigned(own.present[i])
        surplus = left[k] - weight * own.sums[SHARE, k]
        squares += own.sums[SCALE, k] * surplus * surplus
    gain = squares * whole / spread_of(weight, whole)
    if own.kind == ENTROPY and gain > bar:
        return information(own, node, left, weight, left, weight)
    return gain


@step
def _screen_blocks(
    own: Classes, node: Any, entries: Entries, span: Any, weight: float, bar: float, tie: float
) -> Any:
    """Sum whole blocks, and keep those in which a cut could pass the bar.

    A cut that raises the bar is returned too: very uneven weights can hide it from the closer look.
    """
    _, whole, n_present = node
    at, first, last, _, _ = span
    sums, left, after = own.sums, own.sums[_LEFT], own.sums[_AFTER]
    size, n_kept, best = _block_size(len(left)), 0, -1
    for k in range(len(left)):
        after[k] = left[k]
    while at + size <= last:
        stop = at + size
        added = add_classes(own.weights, entries, at, stop, after)
        heavier = weight + added
        if rank_at(entries, at) != rank_at(entries, stop):
            squares = 0.0
            for i in range(n_present):
                k = unsigned(own.present[i])
                # The surplus is highest if the class comes first, and lowest if it comes last.
                share, own_rows = sums[SHARE, k], after[k] - left[k]
                surplus = left[k] - weight * share
                reach = max(surplus + own_rows * (1 - share), (added - own_rows) * share - surplus)
                squares += sums[SCALE, k] * reach * reach
            bound = squares * whole / min(spread_of(weight, whole), spread_of(heavier, whole))
            if bound > bar and own.kind == ENTROPY:
                # Adding rows to a side never lowers its entropy, so leave the block out.
                bound = min(bound, information(own, node, left, weight, after, heavier) + tie)
            if bound > bar:
                kept = own.blocks[n_kept]
                kept[0], kept[1], kept[2] = at, weight, bound
                for i in range(n_present):
                    kept[3 + i] = left[own.present[i]]
                n_kept += 1
                if stop >= first and rank_at(entries, stop - 1) != rank_at(entries, stop):
                    gain = class_gain(own, node, after, heavier, bar) - 2 * tie
                    if gain > bar:
                        best, bar = stop, gain
        for i in range(n_present):
            left[unsigned(own.present[i])] = after[unsigned(own.present[i])]
        weight, at = heavier, stop
    return n_kept, at, weight, best, bar


@inline
def cut_classes(
    own: Classes, node: Any, entries: Entries, span: Any, bar: float, tie: float
) -> Any:
    _, whole, n_present = node
    at, first, last, extra, extra_end = span
    sums, left = own.sums, own.sums[_LEFT]
    for i in range(n_present):
        left[unsigned(own.present[i])] = 0.0
    weight = 0.0
    for missing in range(extra, extra_end):
        weight += weight_at(own.weights, entries, missing)
        left[label_at(entries, missing)] += weight_at(own.weights, entries, missing)
    size, n_kept, best = _block_size(len(left)), 0, -1
    if at + size <= last:
        n_kept, at, weight, best, bar = _screen_blocks(own, node, entries, span, weight, bar, tie)
    tail = own.blocks[n_kept]
    tail[0], tail[1], tail[2] = at, weight, np.inf
    for i in range(n_present):
        tail[3 + i] = left[unsigned(own.present[i])]

    for block in range(n_kept + 1):
        kept = own.blocks[block]
        if kept[2] <= bar:
            continue
        at, weight = int(kept[0]), kept[1]
        # Σ c·s² expands into three sums that move in O(1). They cancel, so they only screen.
        squares, cross, shares = 1e-13 * whole * whole, 0.0, 0.0
        for i in range(n_present):
            k = unsigned(own.present[i])
            left[k] = kept[3 + i]
            squares += sums[SCALE, k] * left[k] * left[k]
            cross += sums[SCALE, k] * left[k] * sums[SHARE, k]
            shares += sums[SCALE, k] * sums[SHARE, k] * sums[SHARE, k]
        for cut in range(at + 1, min(at + size, last) + 1):
            label, w = label_at(entries, cut - 1), weight_at(own.weights, entries, cut - 1)
            squares += sums[SCALE, label] * w * (2 * left[label] + w)
            cross += sums[SCALE, label] * w * sums[SHARE, label]
            left[label] += w
            weight += w
            screen = (squares + weight * (weight * shares - 2 * cross)) * whole
            if screen > bar * spread_of(weight, whole):  # noqa: SIM102
                if cut >= first and rank_at(entries, cut - 1) != rank_at(entries, cut):
                    gain = class_gain(own, node, left, weight, bar)
                    if gain > bar:
                        best, bar = cut, gain + tie
    return best, bar
