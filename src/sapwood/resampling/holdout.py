"""Splitting a table once, into training, validation and test rows."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Indices
from sapwood.base.notices import InputError, Notice, listed, warn
from sapwood.data.indexing import count_rows, named_column, take_rows
from sapwood.resampling.dealing import cut_time, deal_groups, with_rows
from sapwood.resampling.keys import (
    gaps,
    generator,
    group_codes,
    one_per_row,
    quantile_bins,
    ranks,
    shuffled_by_stratum,
    time_ranks,
)

Sizes = Sequence[float | None]

# A numeric column with more distinct values is a quantity, not a set of classes.
_MOST_NUMERIC_CLASSES = 20


def split(
    table: Any,
    sizes: Sizes = (0.6, 0.2, 0.2),
    stratify: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: int | None = 0,
) -> tuple[Any, ...]:
    """Split a table into one part for each of `sizes`. Every row lands in exactly one.

    `sizes` holds fractions or row counts, and one None may stand for the rest. `stratify`,
    `groups` and `time` are each a column's name, or one value a row. Parts share the mix of
    `stratify`, keep each group whole, and follow one another in `time`. With groups or tied
    times, sizes are met as nearly as those allow. Rows keep their order within a part.
    """
    table = with_rows(table)
    parts, notices = split_rows(
        count_rows(table),
        sizes,
        stratify=named_column(table, stratify, "stratify"),
        groups=named_column(table, groups, "groups"),
        time=named_column(table, time, "time"),
        random_state=random_state,
    )
    warn(notices)
    return tuple(take_rows(table, rows) for rows in parts)


def split_rows(
    n_rows: int,
    sizes: Sizes,
    *,
    stratify: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: int | None = 0,
) -> tuple[list[Indices], tuple[Notice, ...]]:
    """The row positions of each part of `split`, and what the user should hear of them."""
    all_counts = _row_counts(sizes, n_rows)
    used = np.flatnonzero(all_counts)
    counts = all_counts[used]
    labels, strata = _strata(stratify, n_rows, len(counts))
    codes = None if groups is None else group_codes(groups, n_rows)
    rng = generator(random_state)
    if time is not None:
        part_of = _by_time(time_ranks(time, n_rows), codes, counts)
    elif codes is not None:
        _need(codes, len(counts), "groups")
        part_of = deal_groups(codes, strata, counts / n_rows, rng)
    else:
        part_of = _by_rows(strata, counts, rng)
    parts = [np.flatnonzero(used[part_of] == part) for part in range(len(all_counts))]
    return parts, _absent_classes(labels, strata, part_of)


def _row_counts(sizes: Sizes, n_rows: int) -> Indices:
    sizes = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    given = [size for size in sizes if size is not None]
    in_rows = all(isinstance(size, Integral) for size in given)
    whole = n_rows if in_rows else 1
    numbers = all(isinstance(size, Real) and 0 <= size < math.inf for size in given)
    if not numbers or len(sizes) < 2 or len(sizes) - len(given) > 1:
        raise InputError(
            "sizes must be two or more fractions or row counts, such as (0.6, 0.2, 0.2) or "
            f"(None, 100, 100), where None is the rest; not {tuple(sizes)}."
        )
    rest = whole - sum(given)
    if not (rest > 0 if None in sizes else abs(rest) < 1e-6):
        raise InputError(
            f"sizes add up to {sum(given):g}, but the whole table is {whole:,}"
            f"{' rows' * in_rows}. Make them match, or write None for one part to take the rest."
        )
    exact = np.array([rest if size is None else size for size in sizes]) * (n_rows / whole)
    counts = np.floor(exact + 1e-9).astype(np.intp)
    counts[np.argsort(counts - exact, kind="stable")[: n_rows - counts.sum()]] += 1
    if not n_rows or ((counts == 0) & (exact > 0)).any():
        raise InputError(
            f"The table has {n_rows} row(s), too few for sizes {tuple(sizes)}: a part would be "
            "empty. Use cross-validation (`evaluate`) on so small a table."
        )
    return counts


def _strata(stratify: Any, n_rows: int, n_parts: int) -> tuple[NDArray[Any] | None, Indices]:
    """The classes, if the column holds classes, and each row's stratum. Gaps form the last."""
    if stratify is None:
        return None, np.zeros(n_rows, dtype=np.intp)
    values = one_per_row(stratify, n_rows, "stratify")
    known = ~gaps(values)
    labels, codes = ranks(values[known])
    strata = np.full(n_rows, len(labels))
    fractions = labels.dtype.kind == "f" and (labels % 1 != 0).any()
    if fractions or (labels.dtype.kind in "iufmM" and len(labels) > _MOST_NUMERIC_CLASSES):
        strata[known] = quantile_bins(codes, n_parts)
        return None, strata
    strata[known] = codes
    return labels, strata


def _by_rows(strata: Indices, counts: Indices, rng: np.random.Generator) -> Indices:
    # Each part's turns are evenly spaced, so any run of rows is shared out in proportion.
    moments = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    turns = np.repeat(np.arange(len(counts)), counts)[np.argsort(moments, kind="stable")]
    order = shuffled_by_stratum(strata, rng)
    part_of = np.empty(len(strata), dtype=np.intp)
    part_of[order] = turns

    # A class that training lacks trades one row with the commonest class.
    totals = np.bincount(strata)
    spare = order[(turns == 0) & (strata[order] == totals.argmax())][1:]
    trained = np.bincount(strata[part_of == 0], minlength=len(totals))
    lacking = order[(np.cumsum(totals) - totals)[(trained == 0) & (totals > 0)]][: len(spare)]
    part_of[spare[: len(lacking)]] = part_of[lacking]
    part_of[lacking] = 0
    return part_of


def _by_time(times: Indices, groups: Indices | None, counts: Indices) -> Indices:
    _need(times, len(counts), "distinct times")
    if groups is not None:
        times = _spells(times, groups)
        if times.max() + 1 < len(counts):
            raise InputError(
                "The groups overlap in time, so no split keeps both groups whole and time in "
                "order. Use time to predict the future of known groups, or groups for new ones."
            )
    return cut_time(times, counts / len(times))


def _spells(times: Indices, groups: Indices) -> Indices:
    """Merge moments into the shortest spells that no group outlasts."""
    last = np.zeros(groups.max() + 1, dtype=np.intp)
    np.maximum.at(last, groups, times)
    reach = np.zeros(times.max() + 1, dtype=np.intp)
    np.maximum.at(reach, times, last[groups])
    ends = np.flatnonzero(np.maximum.accumulate(reach) == np.arange(len(reach)))
    return np.searchsorted(ends, times)


def _need(codes: Indices, n_parts: int, things: str) -> None:
    if codes.max() + 1 < n_parts:
        raise InputError(
            f"{n_parts} parts need at least {n_parts} {things}, and the table has "
            f"{codes.max() + 1}. Ask for fewer parts."
        )


def _absent_classes(
    labels: NDArray[Any] | None, strata: Indices, part_of: Indices
) -> tuple[Notice, ...]:
    if labels is None:
        return ()
    seen = np.zeros((len(labels) + 1, part_of.max() + 1), dtype=bool)
    seen[strata, part_of] = True
    absent = labels[~seen[:-1].all(axis=1)].tolist()
    message = (
        f"Some parts of the split have no row of class {listed(absent)}. "
        "Collect more of it, or merge it with a related class."
    )
    return (Notice("rare-class", message),) if absent else ()
