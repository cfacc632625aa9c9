"""Dealing whole groups, or stretches of time, into parts of given sizes."""

import heapq
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Indices


def with_rows(X: Any) -> Any:
    """Our learners also take a dict of columns or a lazy frame, which have no rows to deal."""
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One sparse format is a dict too.
        import polars as pl

        return pl.DataFrame(dict(X), strict=False)
    return X.collect() if hasattr(X, "collect_schema") and hasattr(X, "collect") else X


def deal_groups(
    groups: Indices, strata: Indices, shares: NDArray[np.float64], rng: np.random.Generator
) -> Indices:
    """Each row's part. A group stays whole, and each stratum is spread by `shares`.

    There must be at least as many groups as parts; then no part is left empty.
    """
    sizes = np.bincount(groups)
    # A group counts toward its rarest stratum, since that one is the hardest to spread.
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    kinds = np.full(len(sizes), len(rarity))
    np.minimum.at(kinds, groups, rarity[strata])
    # Large groups go first, and small ones even things out. The jitter makes seeds differ.
    order = np.lexsort((-sizes * rng.uniform(0.5, 1.5, len(sizes)), kinds))

    part_of = np.empty(len(sizes), dtype=np.intp)
    totals, inverse = [0.0] * len(shares), (1 / shares).tolist()
    for alike in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        queue = sorted((0.0, total, part) for part, total in enumerate(totals))
        for group, size in zip(alike.tolist(), sizes[alike].tolist(), strict=True):
            load, _, part = queue[0]
            part_of[group] = part
            totals[part] += size * inverse[part]
            heapq.heapreplace(queue, (load + size * inverse[part], totals[part], part))
    return part_of[groups]


def cut_time(times: Indices, shares: NDArray[np.float64]) -> Indices:
    """Each row's part, earliest first. Rows of one moment stay together.

    There must be at least as many moments as parts; then no part is left empty.
    """
    ends = np.cumsum(np.bincount(times))
    wanted = np.cumsum(shares) / shares.sum() * len(times)
    last_moments = [-1]
    for part, rows in enumerate(wanted[:-1]):
        nearest = int(np.abs(ends - rows).argmin())
        latest = len(ends) - len(shares) + part
        last_moments.append(min(max(nearest, last_moments[-1] + 1), latest))
    return np.searchsorted(last_moments[1:], times)
