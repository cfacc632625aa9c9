"""The `search-edge` diagnosis: the best value may lie beyond the space."""

import math
from collections.abc import Sequence
from typing import Any

from sapwood.base.arrays import Floats
from sapwood.base.notices import Notice
from sapwood.search.blocks import standard_error
from sapwood.search.choice import rounding
from sapwood.search.space import TAIL, Axis, Space, is_number, size_of
from sapwood.search.trial import Trial

# The outer tenth of a distribution or of a long list is its edge, since draws seldom hit the end.
_RIM = 0.1

# Nothing lies beyond these. Nor below 0, nor below the whole number 1.
_FLOORS = {"min_samples_split": 2, "max_leaf_nodes": 2, "num_leaves": 2}
_SHARES = ("subsample", "colsample", "l1_ratio", "max_features", "max_samples", "fraction")


def edge_notices(
    best: Trial, trials: Sequence[Trial], space: Space, shares: Floats
) -> list[Notice]:
    """Speak up when the winner is at an edge and beats all away from it by more than noise."""
    notices = []
    for axis in space.grids[best.candidate.grid]:
        value = best.candidate.params[axis.name]
        for side, end, rim in _rims(axis, space):
            if not is_number(value) or side * value < side * rim or _is_limit(axis.name, side, end):
                continue
            inner = [t for t in trials if t.usable and side * _size(t, axis.name) < side * rim]
            if inner and _clearly_beats(best, max(inner, key=lambda t: t.score), shares):
                edge, beyond = ("top", "higher") if side > 0 else ("bottom", "lower")
                message = (
                    f"The best {axis.name}, {value:g}, is at the {edge} of the values searched, "
                    f"and the score was still improving there. Search {beyond} values too."
                )
                notices.append(Notice("search-edge", message))
    return notices


def _rims(axis: Axis, space: Space) -> list[tuple[int, float, float]]:
    """For the bottom (-1) and the top (1): the last value, and where the edge begins."""
    lists = [a.values for axes in space.grids for a in axes if a.name == axis.name and a.values]
    if axis.quantile is not None:
        low, high = axis.value(TAIL), axis.value(1 - TAIL)
        # The tails that are cut off hide a true bound of 0 or 1.
        low = 0 if 0 <= low < 10 * TAIL * axis.value(0.5) else low
        return [(-1, low, axis.value(_RIM)), (1, round(high, 4), axis.value(1 - _RIM))]
    values: Sequence[Any]
    if len(lists) == 1 and isinstance(lists[0], range):
        values = lists[0] if lists[0].step > 0 else lists[0][::-1]
    else:
        given = (math.inf if value is None else value for each in lists for value in each)
        values = sorted(set(filter(is_number, given)))
    if len(values) < 2:
        return []
    width = int(_RIM * (len(values) - 1))
    return [(-1, values[0], values[width]), (1, values[-1], values[-1 - width])]


def _is_limit(name: str, side: int, end: float) -> bool:
    own_name = name.rpartition("__")[2]
    if side > 0:
        return end == math.inf or (end == 1 and any(word in own_name for word in _SHARES))
    counts = isinstance(end, int) and own_name not in ("C", "alpha", "gamma")
    return end == 0 or (counts and end == _FLOORS.get(own_name, 1))


def _size(trial: Trial, name: str) -> float:
    return size_of(trial.candidate.params.get(name, math.nan))


def _clearly_beats(best: Trial, rival: Trial, shares: Floats) -> bool:
    noise = standard_error(best.blocks - rival.blocks, shares) + rounding(best.score)
    # A gain can be certain, and still too small beside the score's own error to be worth a search.
    trifle = standard_error(best.blocks, shares) / 2
    return bool(best.score - rival.score > noise + trifle)
