"""The order of best-first growth: the larger gain, and of equal gains the one further left."""

from typing import Any

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.kernel import inline, signed, subroutine
from sapwood.learn.greedy.records import Nodes

_DROPPED_BITS = 28


@inline
def priority(gain_bits: Any) -> Any:
    """A gain, given as its bits, to seven digits: the order of summing must not decide a tie."""
    return (gain_bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS


@inline
def _goes_before(nodes: Nodes, a: int, b: int) -> bool:
    first = priority(np.float64(nodes[a]["gain"]).view(np.int64))
    second = priority(np.float64(nodes[b]["gain"]).view(np.int64))
    return nodes[a]["start"] < nodes[b]["start"] if first == second else first > second


@subroutine
def push(nodes: Nodes, heap: Ints, size: int, node: int) -> None:
    at = size
    while at and _goes_before(nodes, node, signed(heap[(at - 1) >> 1])):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = node


@subroutine
def pop_best(nodes: Nodes, heap: Ints, size: int) -> int:
    best, moving, at = signed(heap[0]), signed(heap[size - 1]), 0
    while 2 * at + 2 < size:
        below = 2 * at + 1
        below += _goes_before(nodes, signed(heap[below + 1]), signed(heap[below]))
        if not _goes_before(nodes, signed(heap[below]), moving):
            break
        heap[at], at = heap[below], below
    heap[at] = moving
    return best
