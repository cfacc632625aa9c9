"""What in a table can make a score too good to hold. Each check stays quiet on healthy data."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import Message, Notice, Option, listed
from sapwood.data.encode import encode
from sapwood.data.schema import Column, Encoded
from sapwood.metrics.predictions import Predictions
from sapwood.resampling.folds import Folds

_MIN_ROWS = 20  # Below this, anything happens by chance.
_NEARLY_UNIQUE = 0.95
_MAX_SKIPPED = 0.3  # Row numbers stay row numbers after a test set is taken out.
_LEAK_CELLS = 200_000  # The size of the sample that is sorted.
# The share of the disagreement between neighbours that sorting by a leak removes.
_LEAK_SHARE = {"classification": 0.95, "regression": 0.99}
_DUPLICATE_SHARE = 0.05

_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]|$)|\d\d?[-/.]\d\d?[-/.]\d{2,4}(?: |$)")

Hashes = NDArray[np.uint64]


def diagnose_table(
    X: Any, target: Predictions, folds: Folds, *, check_order: bool = True
) -> tuple[Notice, ...]:
    if len(target) < _MIN_ROWS:
        return ()
    found = [_ordered_rows(target) if check_order else None]
    try:
        data = None if hasattr(X, "tocsr") else encode(X)
    except (ValueError, TypeError):  # Another model's input may be documents, or images.
        data = None
    if data is not None:
        ids = id_columns(data)
        found += [_possible_leak(data, target), _id_notice(ids)]
        found.append(_duplicate_rows(data, ids, target, folds))
    return tuple(notice for notice in found if notice is not None)


def id_columns(data: Encoded) -> list[str]:
    """The columns that name rows: near-unique text or consecutive whole numbers, never dates."""
    columns = zip(data.schema.columns, data.values.T, strict=True)
    return [column.name for column, cells in columns if _is_id(column, cells)]


def _is_id(column: Column, cells: Floats) -> bool:
    if column.kind not in ("category", "number", "long"):
        return False
    present = cells[~np.isnan(cells)]
    if len(present) < max(_MIN_ROWS, len(cells) / 2):
        return False
    if column.kind == "category":
        return (
            len(column.levels) >= _NEARLY_UNIQUE * len(present)
            and len(np.unique(present)) >= _NEARLY_UNIQUE * len(present)
            and not all(_DATE.match(str(level)) for level in column.levels[:100])
        )
    low, high = column.decode(present.min()), column.decode(present.max())
    span = high - low + 1  # type: ignore[operator]
    return (
        _NEARLY_UNIQUE * len(present) <= span <= len(present) / (1 - _MAX_SKIPPED)
        and (column.kind == "long" or bool((present == np.floor(present)).all()))
        and len(np.unique(present)) >= _NEARLY_UNIQUE * len(present)
    )


def _id_notice(names: list[str]) -> Notice | None:
    if not names:
        return None
    return Notice(
        "id-column",
        f"Column {listed(names)} has a different value in nearly every row, as an id does, so "
        "what a model learns from it will not hold for new rows. Leave it out.",
    )


def _disagreement(first: NDArray[Any], second: NDArray[Any], classify: bool) -> Floats:
    return (first != second).astype(np.float64) if classify else (first - second) ** 2


def _mean_disagreement(truth: NDArray[Any], classify: bool) -> float:
    """The mean of `_disagreement` over all pairs of rows."""
    if classify:
        return 1 - float(((np.bincount(truth) / len(truth)) ** 2).sum())
    return 2 * float((truth - truth[0]).var())


def _possible_leak(data: Encoded, target: Predictions) -> Notice | None:
    """Sort by each column in turn. Under a leak, neighbouring rows nearly always agree."""
    classify = target.classes is not None
    rows = _leak_sample(target, max(1000, _LEAK_CELLS // data.shape[1]))
    truth = target.truth[rows]
    expected = _mean_disagreement(truth, classify) * (len(rows) - 1)
    # Even in perfect order, k classes meet at k - 1 boundaries.
    unavoidable = len(np.unique(truth)) - 1 if classify else 0
    if expected <= 0 or expected < 8 * unavoidable:
        return None
    allowed = unavoidable + (1 - _LEAK_SHARE[target.task]) * expected
    leaks = []
    for name, cells in zip(data.schema.names, data.values[rows].T, strict=True):
        in_order = truth[np.argsort(cells)]
        if _disagreement(in_order[1:], in_order[:-1], classify).sum() <= allowed:
            leaks.append(name)
    if not leaks:
        return None
    return Notice(
        "possible-leak",
        f"Column {listed(leaks)} alone gives the target almost perfectly. Check that it is known "
        "before the outcome is; if it is not, leave it out.",
    )


def _leak_sample(target: Predictions, max_rows: int) -> Indices:
    """Rows in random order, so that a sorted target cannot pass for a leak among equal cells."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(target))
    if target.classes is not None and len(rows) > max_rows:  # A rare class keeps its rows.
        truth = target.truth[rows]
        chance = max_rows / target.n_classes / np.bincount(truth)[truth]
        return rows[rng.random(len(rows)) < chance]
    return rows[:max_rows]


def _ordered_rows(target: Predictions) -> Notice | None:
    truth, classify, n = target.truth, target.classes is not None, len(target)
    by_chance = _mean_disagreement(truth, classify)
    if by_chance <= 0:
        return None
    autocorrelation = 1 - _disagreement(truth[1:], truth[:-1], classify).mean() / by_chance
    drift = 0.0 if target.n_classes > 2 else abs(np.corrcoef(np.arange(n), truth - truth[0])[0, 1])
    # Two rare or extreme rows may be neighbours by chance, so one pair must not be enough.
    one_pair = 2 * _disagreement(truth.min(), truth.max(), classify) / (n * by_chance)
    if max(autocorrelation - one_pair, drift) < max(0.25, 3.5 / math.sqrt(n)):
        return None
    text = (
        "The target follows the order of the rows. If they were merely sorted, shuffled folds "
        "are right. If the order is time or batches, the score may flatter: use "
    )
    return Notice("ordered-rows", Message(text, Option("time"), " or ", Option("groups"), "."))


def _duplicate_rows(
    data: Encoded, ids: list[str], target: Predictions, folds: Folds
) -> Notice | None:
    """Report copies of rows, unless chance explains them.

    A table with few distinct values repeats rows by chance. It then also repeats them after each
    column is shuffled, or has many rows that differ in only one column.
    """
    kept = zip(data.schema.names, data.values.T, strict=True)
    columns = [*(cells for name, cells in kept if name not in ids), target.truth]
    row_hashes = sum(_hashed(cells, index) for index, cells in enumerate(columns))
    n_copies = _count_copies(row_hashes)
    if n_copies < max(3, _DUPLICATE_SHARE * len(target)) or not _spans_a_split(row_hashes, folds):
        return None
    rng = np.random.default_rng(0)
    shuffled = sum(rng.permutation(_hashed(cells, index)) for index, cells in enumerate(columns))
    if 4 * _count_copies(shuffled) > n_copies:
        return None
    n_near_copies = sum(
        _count_copies(row_hashes - _hashed(cells, index)) - n_copies
        for index, cells in enumerate(columns)
    )
    if 4 * n_near_copies > n_copies:
        return None
    text = (
        f"{n_copies:,} of the {len(target):,} rows are copies of others, far more than chance "
        "explains, so the model is tested on rows that it has seen. Remove the copies, or keep "
        "them together with "
    )
    return Notice("duplicate-rows", Message(text, Option("groups"), "."))


def _hashed(cells: NDArray[Any], index: int) -> Hashes:
    """Scramble each cell's bits, differently for each column, so that sums tell rows apart."""
    bits = (cells + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15 * (index + 1) % 2**64)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


def _count_copies(hashes: Any) -> int:
    in_order = np.sort(hashes)
    return int(np.count_nonzero(in_order[1:] == in_order[:-1]))


def _spans_a_split(hashes: Any, folds: Folds) -> bool:
    """Whether copies fall on both sides of a split. Folds that keep them together are safe."""
    if folds.kind == "loo":
        return True
    seen = [np.isin(hashes[test], hashes[train]) for train, test in folds.pairs[:5]]
    return bool(np.concatenate(seen).mean() > _DUPLICATE_SHARE / 2)
