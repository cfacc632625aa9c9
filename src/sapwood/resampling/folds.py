"""Cross-validation folds of every kind, as row positions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Indices
from sapwood.base.notices import InputError, Message, Notice, Option, listed
from sapwood.base.types import ColumnLike, SeedLike
from sapwood.resampling.codes import (
    GROUPS_OR_TIME,
    generator,
    group_codes,
    quantile_bins,
    ranks,
    time_ranks,
)
from sapwood.resampling.partition import partition_groups, partition_times, shuffle_within_strata
from sapwood.resampling.user_folds import Pair, leak_notices, user_pairs

DEFAULT_FOLDS = 5

FoldKind = Literal["k-fold", "group", "time", "loo", "given"]


class _Partitions(Sequence[Pair]):
    """Pairs made on demand from `fold_of[repeat, row]`. Leave-one-out's would not fit in memory."""

    def __init__(self, fold_of: Indices, n_folds: int) -> None:
        self.fold_of, self.n_folds = fold_of, n_folds

    def __len__(self) -> int:
        return len(self.fold_of) * self.n_folds

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        repeat, fold = divmod(chosen, self.n_folds)
        held_out = self.fold_of[repeat] == fold
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)


@dataclass(frozen=True, kw_only=True, eq=False)
class Folds:
    """(train, test) row positions, one repeat after another.

    `kind` is "loo" only when pair i holds out row i alone.
    """

    pairs: Sequence[Pair]
    kind: FoldKind
    description: str
    repeats: int = 1
    notices: tuple[Notice, ...] = ()
    max_folds: int = 0  # How many of this kind the rows allow, or 0 if no other number applies.

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def fingerprint(self) -> str:
        """Equal fingerprints prove that two scores are paired."""
        sides = (side for pair in self.pairs for side in pair)
        digest = hashlib.sha256()
        for rows in self.pairs.fold_of if isinstance(self.pairs, _Partitions) else sides:
            digest.update(len(rows).to_bytes(8, "little") + rows.astype("<i4").tobytes())
        return digest.hexdigest()[:16]


def make_folds(
    y: ColumnLike,
    cv: Any = None,
    *,
    classify: bool,
    groups: ColumnLike | None = None,
    time: ColumnLike | None = None,
    random_state: SeedLike | None = 0,
    repeats: int = 1,
    X: Any = None,
) -> Folds:
    """Build the folds that `cv` asks for: None, K, "loo", a splitter or index pairs.

    `y` is one checked column. K is lowered, with a notice, when there are too few rows, groups or
    times. `repeats` applies only where there is something to reshuffle. Only a splitter sees `X`.
    """
    y = np.asarray(y)
    if len(y) < 2:
        raise InputError(f"Cross-validation needs at least 2 rows, not n_samples={len(y)}.")
    group_ids = None if groups is None else group_codes(groups, len(y))
    times = None if time is None else time_ranks(time, len(y))
    labels, classes = ranks(y) if classify else (None, None)

    if (isinstance(cv, str) and cv.lower() == "loo") or type(cv).__name__ == "LeaveOneOut":
        folds = _leave_one_out(len(y), group_ids, times)
    elif cv is not None and not isinstance(cv, Integral):
        pairs = user_pairs(cv, X, y, groups, times)
        folds = Folds(
            pairs=pairs,
            kind="given",
            description=f"{len(pairs):,} given split{'s' * (len(pairs) > 1)}",
            repeats=getattr(cv, "n_repeats", 1),
            notices=leak_notices(pairs, group_ids, times),
        )
    elif times is not None:
        folds = _time_series_folds(_fold_count(cv), times, group_ids)
    else:
        n_folds = _fold_count(cv)
        strata = quantile_bins(y, n_folds) if classes is None else classes
        folds = _shuffled_folds(n_folds, strata, group_ids, repeats, generator(random_state))

    if labels is None or classes is None:
        return folds
    return replace(folds, notices=folds.notices + _class_notices(folds, labels, classes))


def _fold_count(cv: Any) -> int:
    if cv is not None and cv < 2:
        raise InputError(Option("cv", cv), " leaves nothing to hold out. Ask for at least 2 folds.")
    return DEFAULT_FOLDS if cv is None else int(cv)


def _limit_folds(
    requested: int, available: int, noun: str, train_only: int = 0
) -> tuple[int, tuple[Notice, ...]]:
    """At most one fold for each of the `available` rows, groups or times, with a notice if fewer.

    `train_only` of them are never tested.
    """
    n_folds = min(requested, available - train_only)
    if n_folds < 2 - train_only:
        raise InputError(
            f"Cross-validation needs at least 2 {noun}, and these rows have {available}. "
            "A model that tunes itself needs that many within each training set."
        )
    if n_folds == requested:
        return n_folds, ()
    message = (
        f"There are only {available} {noun}, so {n_folds} folds are used instead of {requested}. "
        f"More {noun} would give a steadier score."
    )
    return n_folds, (Notice("fewer-folds", message),)


def _shuffled_folds(
    requested: int, strata: Indices, groups: Indices | None, repeats: int, rng: np.random.Generator
) -> Folds:
    n_rows = len(strata)
    n_units = n_rows if groups is None else int(groups.max()) + 1
    n_folds, notices = _limit_folds(requested, n_units, "rows" if groups is None else "groups")
    if n_folds == n_units:  # One row or group a fold: every reshuffle would give the same folds.
        return replace(_leave_one_out(n_rows, groups, None), notices=notices)
    fold_of = np.empty((repeats, n_rows), dtype=np.intp)
    for repeat in fold_of:
        if groups is None:
            round_robin = np.tile(np.arange(n_folds), n_rows // n_folds + 1)
            repeat[shuffle_within_strata(strata, rng)] = round_robin[:n_rows]
        else:
            repeat[:] = partition_groups(groups, strata, np.ones(n_folds), rng)
    style = "stratified folds" if groups is None else "folds of whole groups"
    return Folds(
        pairs=_Partitions(fold_of, n_folds),
        kind="k-fold" if groups is None else "group",
        description=f"{n_folds} {style}" + (f", repeated {repeats} times" if repeats > 1 else ""),
        repeats=repeats,
        notices=notices,
        max_folds=n_units,
    )


def _leave_one_out(n_rows: int, groups: Indices | None, times: Indices | None) -> Folds:
    if times is not None:
        raise InputError(
            "Leave-one-out trains on rows later than the one it tests, so it cannot keep time ",
            Message("order. Give ", Option("cv"), " a number of folds, "),
            Message("or leave out ", Option("time"), "."),
        )
    if groups is None:
        pairs = _Partitions(np.arange(n_rows)[None], n_rows)
        return Folds(pairs=pairs, kind="loo", description=f"leave-one-out on {n_rows:,} rows")
    n_groups = int(groups.max()) + 1
    _limit_folds(n_groups, n_groups, "groups")
    return Folds(
        pairs=_Partitions(groups[None], n_groups),
        kind="group",
        description=f"each of {n_groups:,} groups left out in turn",
    )


def _time_series_folds(requested: int, times: Indices, groups: Indices | None) -> Folds:
    """Cut time into K + 1 periods. Each but the first is tested, by a model of all before it."""
    most = int(times.max())
    n_folds, notices = _limit_folds(requested, most + 1, "distinct times", train_only=1)
    period = partition_times(times, np.ones(n_folds + 1))
    pairs = []
    for fold in range(1, n_folds + 1):
        train, test = np.flatnonzero(period < fold), np.flatnonzero(period == fold)
        if groups is not None:
            train = train[~np.isin(groups[train], groups[test])]
        if train.size:
            pairs.append((train, test))
    if not pairs:
        raise InputError(
            "Every group in the earlier rows also has later rows, so no fold can keep both ",
            Message("groups apart and time in order. ", GROUPS_OR_TIME),
        )
    if len(pairs) < n_folds:
        message = (
            f"Only {len(pairs)} of {n_folds} periods have earlier rows from other groups to learn "
            "from, so the rest are not tested. More groups would give a steadier score."
        )
        notices += (Notice("fewer-folds", message),)
    description = f"{len(pairs)} time-ordered folds" + ("" if groups is None else ", groups apart")
    return Folds(pairs=pairs, kind="time", description=description, notices=notices, max_folds=most)


def _class_notices(folds: Folds, labels: NDArray[Any], classes: Indices) -> tuple[Notice, ...]:
    """Note the classes that some fold does not train on, or does not test."""
    totals = np.bincount(classes)
    if folds.kind in ("k-fold", "loo"):  # These spread each class evenly, so its total is enough.
        untrained = totals < 2
        untested = totals < (0 if folds.kind == "loo" else len(folds) // folds.repeats)
    else:
        untrained, untested = np.zeros((2, len(totals)), dtype=bool)
        for train, test in folds.pairs:
            untrained |= np.bincount(classes[train], minlength=len(totals)) == 0
            untested |= np.bincount(classes[test], minlength=len(totals)) == 0
    notices = []
    if (untested & ~untrained).any():
        message = (
            f"Some folds test no row of class {listed(labels[untested & ~untrained].tolist())}, "
            "so its scores rest on few rows. Use fewer folds, or merge it with a related class."
        )
        notices.append(Notice("rare-class", message))
    if untrained.any():
        message = (
            f"Some folds train on no row of class {listed(labels[untrained].tolist())}, and so "
            "cannot predict it. Collect more of it, or merge it with a related class."
        )
        notices.append(Notice("class-absent", message))
    return tuple(notices)
