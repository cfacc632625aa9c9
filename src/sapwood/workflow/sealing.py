"""The sealed test set: which rows it holds, and what opening it shows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.notices import InputError, Notice
from sapwood.data.encode import encode_as
from sapwood.evaluation.scoring import score_tree
from sapwood.resampling.holdout import split_rows
from sapwood.results.evaluation import Evaluation
from sapwood.tree.fitted import Tree
from sapwood.tree.route import route
from sapwood.workflow.dataset import Dataset, sort_keys

SEALED_FROM, USUAL_SHARE, MOST_SEALED = 1_000, 0.2, 10_000

# A share of the rows, a number of them, or None for the usual size.
TestSize = float | int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Seal:
    """The rows set aside, and all that must stay the same for them to stay unseen."""

    table: str  # A digest of the file.
    outcomes: str  # A digest of which of its rows were used, and of their targets.
    target: str
    group: str | None
    time: str | None
    seed: int
    size: int  # As asked. Whole groups and tied times may give a few rows more or fewer.
    rows: tuple[int, ...]  # Places among the rows that have a target.

    @property
    def kind(self) -> str:
        if self.time is not None:
            return "the latest rows"
        return "stratified random rows" if self.group is None else "whole groups"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Tested:
    """One model's scores on the sealed rows."""

    evaluation: Evaluation
    leaves: Ints  # Each sealed row's leaf.
    models_seen: int  # How many different models have been scored on these rows.
    when: str  # When this one first was.
    warnings: tuple[Notice, ...]


def new_seal(dataset: Dataset, table: str, size: TestSize, seed: int) -> Seal | None:
    count = _row_count(size, len(dataset))
    if not count:
        return None
    strata = sort_keys(dataset.y) if dataset.classify else dataset.y.to_numpy()
    (_, rows), _ = split_rows(
        len(dataset), (None, count), stratify=strata, random_state=seed, **dataset.order
    )
    return Seal(
        table=table,
        outcomes=_outcomes(dataset),
        target=dataset.roles.target,
        group=dataset.roles.group,
        time=dataset.roles.time,
        seed=seed,
        size=count,
        rows=tuple(rows.tolist()),
    )


def _row_count(size: TestSize, n_rows: int) -> int:
    if size is None:
        return min(round(USUAL_SHARE * n_rows), MOST_SEALED) if n_rows >= SEALED_FROM else 0
    count = size if isinstance(size, int) else max(1, round(size * n_rows))
    if count > n_rows - 2 and count:
        raise InputError(
            f"--test {size:g} would seal {count:,} of the {n_rows:,} rows, and leave too few to "
            "learn from. Ask for fewer."
        )
    return count


def _outcomes(dataset: Dataset) -> str:
    # Ranks, so that the same target may be given another type or task.
    order = np.unique(sort_keys(dataset.y), return_index=True, return_inverse=True)
    first_alike = order[1][order[2]]
    return hashlib.sha256(
        np.stack([dataset.lines, first_alike]).astype("<i8").tobytes()
    ).hexdigest()


def what_changed(seal: Seal, dataset: Dataset, table: str, size: TestSize) -> str | None:
    """Why `seal` does not suit this fit, as a clause; None if it does."""
    roles = dataset.roles
    if table != seal.table:
        return "the table has changed since"
    if roles.target != seal.target:
        return f"it was sealed for the target {seal.target!r}, not {roles.target!r}"
    for flag, was, now in (("--group", seal.group, roles.group), ("--time", seal.time, roles.time)):
        if was != now:
            before, after = (f"no {flag}" if n is None else f"{flag} {n!r}" for n in (was, now))
            return f"it was sealed with {before}, and this fit has {after}"
    if _outcomes(dataset) != seal.outcomes:
        return "the table is now read with other rows (see --sample, --sheet, --header, --missing)"
    if size is not None and (count := _row_count(size, len(dataset))) != seal.size:
        return f"its test size was {seal.size:,} rows, and --test now asks for {count:,}"
    return None


def parted(dataset: Dataset, seal: Seal | None) -> tuple[Dataset, pl.DataFrame | None]:
    """The rows to learn from, and the sealed rows."""
    if seal is None:
        return dataset, None
    sealed = np.isin(np.arange(len(dataset)), seal.rows)
    training = dataset.take(np.flatnonzero(~sealed))
    if training.y.n_unique() == 1:
        raise InputError(
            f"Once the test set is sealed, every other row has {training.y[0]!r} as its "
            f"{seal.target!r}. Seal fewer rows with --test, or none with --test 0."
        )
    return training, dataset.frame.filter(sealed)


def open_seal(
    seal: Seal,
    rows: pl.DataFrame,
    tree: Tree,
    *,
    metrics: Sequence[str],
    positive: object,
    models_seen: int,
    when: str,
) -> Tested:
    values, _ = encode_as(rows.select(tree.schema.names), tree.schema)
    evaluation = score_tree(
        tree,
        values,
        rows[seal.target],
        positive=positive,
        metrics=list(metrics),
        groups=None if seal.group is None else sort_keys(rows[seal.group]),
        random_state=seal.seed,
    )
    return Tested(
        evaluation=evaluation,
        leaves=route(tree, values),
        models_seen=models_seen,
        when=when,
        warnings=(*reuse_notice(models_seen, this_one_too=True), *evaluation.warnings),
    )


def reuse_notice(models_seen: int, this_one_too: bool) -> list[Notice]:
    """Say so, if the sealed rows have been shown to any model but the present one."""
    if models_seen == this_one_too:
        return []
    if this_one_too:
        message = (
            f"{models_seen} models have seen the test set, so its score flatters any model that "
            "was chosen by it. Report that number with the score, or test on new rows."
        )
    else:
        seen = "1 model has" if models_seen == 1 else f"{models_seen} models have"
        message = (
            f"{seen} already seen the test set, and this is a different one. Judge it by "
            "cross-validation; `sapwood test --again` scores it there too, and counts it."
        )
    return [Notice("test-reused", message)]
