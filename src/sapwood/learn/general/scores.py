"""Scoring splits from sums: by Gini, entropy, gain ratio, chi-square or squared error.

Each row adds an amount to one of a branch's sums: its weight to that of its class, or its weighted
residual to the only one. With s a branch's surplus over its fair share of a sum, the quadratic
criteria gain Σ c·s² / (the branch's weight), where c is 1, or for chi-square 1 / share.

A split has a gain and a score, which differ only for gain ratio. Its score is the ratio times
the node's loss, so that it has the range and the ties of the others.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.kernel import inline, signed, step, unsigned
from sapwood.learn.sorting.entries import Entries, label_at, rank_at, row_at

KINDS = ("squared_error", "gini", "chi_square", "entropy", "gain_ratio")
SQUARED_ERROR, GINI, CHI_SQUARE, ENTROPY, GAIN_RATIO = range(5)
# The lines of `Sums.lines`, each with one number a class.
TOTAL, SCALE, LEFT, _LEFT_TERM, _RIGHT_TERM = range(5)
_MOST_TABULATED = 1 << 20


class Sums(NamedTuple):
    kind: int
    y: Floats  # Empty for classes, which the entries hold.
    weights: Floats  # Empty if all are 1.
    x_log_x: Floats  # For whole counts, so empty with weights.
    present: Ints  # The classes in the node at hand.
    lines: Floats


class Node(NamedTuple):
    loss: float
    weight: float
    n_present: int
    origin: float  # One of the node's own targets. Measuring from it makes an offset harmless...
    mean: float  # ...so this is from there.


def sums_for(criterion: str, y: np.ndarray, n_classes: int, weights: Floats | None) -> Sums:
    kind, width = KINDS.index(criterion), max(n_classes, 1)
    tabulated = kind >= ENTROPY and weights is None
    counts = np.arange(min(len(y) + 1, _MOST_TABULATED) * tabulated, dtype=np.float64)
    return Sums(
        kind,
        np.empty(0) if n_classes else y,
        np.empty(0) if weights is None else weights,
        counts * np.log(np.maximum(counts, 1.0)),
        np.empty(width, np.int32),
        np.empty((5, width)),
    )


@inline
def x_log_x(table: Floats, x: float) -> float:
    if x <= 0:
        return 0.0
    return table[unsigned(int(x))] if x < len(table) else x * np.log(x)


@inline
def weight_and_amount(
    own: Sums, origin: float, mean: float, entries: Entries, at: int
) -> tuple[float, float]:
    row = unsigned(row_at(entries, at))
    weight = own.weights[row] if len(own.weights) else 1.0
    return weight, weight * (own.y[row] - origin - mean) if len(own.y) else weight


@step
def open_node(own: Sums, entries: Entries) -> Node:
    lines, numeric = own.lines, own.kind == SQUARED_ERROR
    origin = own.y[row_at(entries, signed(0))] if numeric else 0.0
    for k in range(lines.shape[1]):
        lines[TOTAL, k], lines[SCALE, k] = 0.0, 1.0
    whole, loss, n_present = 0.0, 0.0, 0
    for at in range(len(entries)):
        weight, amount = weight_and_amount(own, origin, 0.0, entries, at)
        lines[TOTAL, label_at(entries, at)] += amount
        whole += weight
    if numeric:
        mean = lines[TOTAL, 0] / whole
        lines[TOTAL, 0], own.present[0] = 0.0, 0
        for at in range(len(entries)):
            weight, amount = weight_and_amount(own, origin, mean, entries, at)
            loss += amount * (amount / weight)
        return Node(loss, whole, signed(1), origin, mean)
    for k in range(lines.shape[1]):
        share = lines[TOTAL, k] / whole
        if share > 0:
            own.present[n_present] = k
            n_present += 1
            loss -= lines[TOTAL, k] * (np.log(share) if own.kind >= ENTROPY else share - 1)
            lines[SCALE, k] = 1 / share if own.kind == CHI_SQUARE else 1.0
    loss = whole if own.kind == CHI_SQUARE else max(loss, 1e-300)
    return Node(loss if n_present > 1 else 0.0, whole, signed(n_present), 0.0, 0.0)


@step
def branch_part(own: Sums, node: Node, sums: Floats, weight: float, complement: bool) -> float:
    """One branch's part of the gain. With `complement`, that of all but `sums` and `weight`."""
    weight = max(node.weight - weight, 1e-15 * node.weight) if complement else weight
    logs, part = own.kind >= ENTROPY, 0.0
    for i in range(node.n_present):
        k = unsigned(own.present[i])
        total = own.lines[TOTAL, k]
        held = total - sums[k] if complement else sums[k]
        if logs:
            part += x_log_x(own.x_log_x, held)
        else:
            surplus = held - total * (weight / node.weight)
            part += own.lines[SCALE, k] * surplus * (surplus / weight)
    return (
        part + node.loss * (weight / node.weight) - x_log_x(own.x_log_x, weight) if logs else part
    )


@inline
def score_of(own: Sums, node: Node, gain: float, sizes: float) -> float:
    """`sizes` is Σ x log x of the branches' weights."""
    if own.kind != GAIN_RATIO:
        return gain
    # The floor is under one row's in any table. Without it, a weightless branch magnifies rounding.
    return gain * node.loss / max(x_log_x(own.x_log_x, node.weight) - sizes, 1e-7 * node.weight)


@step
def two_way(own: Sums, node: Node, weight: float) -> tuple[float, float]:
    """The (score, gain) of parting the LEFT line, which weighs `weight`, from the rest."""
    gain, sizes = 0.0, 0.0
    for side in range(2):
        gain += branch_part(own, node, own.lines[LEFT], weight, side == 1)
        if own.kind == GAIN_RATIO:
            sizes += x_log_x(own.x_log_x, node.weight - weight if side else weight)
    gain = max(gain, 0.0)
    return score_of(own, node, gain, sizes), gain


@inline
def _term(own: Sums, k: int, held: float) -> float:
    return x_log_x(own.x_log_x, held) if own.kind >= ENTROPY else own.lines[SCALE, k] * held * held


@step
def best_cut(own: Sums, node: Node, entries: Entries, span: Any, bar: float, tie: float) -> Any:
    """Return (cut or -1, score, gain) for the first best cut that scores above `bar`.

    The span is (first, last, n_extra): a cut in first..last sends the entries before it left,
    along with the final `n_extra`. Running sums drift, so they only screen the cuts.
    """
    first, last, n_extra = span
    lines, table, whole = own.lines, own.x_log_x, node.weight
    weight = left = right = 0.0
    for i in range(node.n_present):
        k = signed(own.present[i])
        lines[LEFT, k] = lines[_LEFT_TERM, k] = 0.0
        lines[_RIGHT_TERM, k] = _term(own, k, lines[TOTAL, k])
        right += lines[_RIGHT_TERM, k]
    unsplit, drift = right / whole, 1e-10 * (abs(right) + whole * (own.kind >= ENTROPY))
    best, best_score, best_gain = -1, 0.0, 0.0
    for cut in range(1 - n_extra, last + 1):
        at = cut - 1 if cut > 0 else len(entries) + cut - 1
        k = label_at(entries, at)
        added, amount = weight_and_amount(own, node.origin, node.mean, entries, at)
        weight += added
        held = lines[LEFT, k] + amount
        on_left, on_right = _term(own, k, held), _term(own, k, lines[TOTAL, k] - held)
        left += on_left - lines[_LEFT_TERM, k]
        right += on_right - lines[_RIGHT_TERM, k]
        lines[LEFT, k], lines[_LEFT_TERM, k], lines[_RIGHT_TERM, k] = held, on_left, on_right
        if cut < first or rank_at(entries, cut - 1) == rank_at(entries, cut):
            continue
        rest = max(whole - weight, 1e-15 * whole)
        if own.kind >= ENTROPY:
            sizes = x_log_x(table, weight) + x_log_x(table, rest)
            screen = score_of(own, node, node.loss + left + right + drift - sizes, sizes)
        else:
            screen = left / weight + (right + drift) / rest - unsplit + tie
        if screen > bar:
            score, gain = two_way(own, node, weight)
            if score > bar:
                best, best_score, best_gain, bar = cut, score, gain, score + tie
    return best, best_score, best_gain
