"""A table that was read, seen as a target and the columns that may predict it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sapwood.base.notices import InputError, Notice, listed
from sapwood.data.encode import encode
from sapwood.data.limits import MAX_CLASSES, MAX_LEVELS, MAX_ROWS
from sapwood.data.schema import Encoded
from sapwood.data.target import Target, encode_classes, encode_numbers
from sapwood.evaluation.table_checks import id_columns
from sapwood.metrics.inputs import MOST_NUMBERED_CLASSES
from sapwood.reading.column_names import find_column
from sapwood.reading.columns.typed import ColumnType, in_order
from sapwood.reading.load import LoadedTable
from sapwood.reading.options import ReadOptions

# A few whole numbers are taken for classes when they recur this often on average.
_ROWS_A_NUMBERED_CLASS = 5
_FEWEST_ROWS_TO_JUDGE = 20
_LOOKS_LIKE_AN_ID = "looks like an id"


@dataclass(frozen=True, slots=True, kw_only=True)
class Roles:
    """What the user said about the columns. Names may be in any letter case."""

    target: str
    task: str | None = None  # "classification" or "regression"; None infers it.
    group: str | None = None
    time: str | None = None
    keep: Sequence[str] = ()  # Predictors that would otherwise be left out.


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """What was read, and what became of it. `types` count only the rows that were learned from."""

    source: str
    rows: int  # All that were read.
    sampled: int | None  # How many of them were drawn.
    no_target: int  # How many were dropped for lack of a target.
    types: tuple[ColumnType, ...]  # Of the predictors.
    left_out: dict[str, str]  # Column -> why.


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Dataset:
    """The rows that have a target. `roles` holds exact names, and a settled task."""

    source: str
    table: LoadedTable
    roles: Roles
    frame: pl.DataFrame
    lines: NDArray[Any]
    no_target: int
    self_ordered: tuple[str, ...]  # Ordered columns whose levels came from the rows.
    notices: tuple[Notice, ...]

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def classify(self) -> bool:
        return self.roles.task == "classification"

    @property
    def y(self) -> pl.Series:
        return self.frame[self.roles.target]

    @property
    def target(self) -> Target:
        return encode_classes(self.y) if self.classify else encode_numbers(self.y)

    @property
    def order(self) -> dict[str, Any]:
        """`groups` and `time`, as every splitter takes them."""
        names = {"groups": self.roles.group, "time": self.roles.time}
        return {role: name and sort_keys(self.frame[name]) for role, name in names.items()}

    def take(self, rows: NDArray[np.integer]) -> "Dataset":
        return replace(self, frame=self.frame[rows], lines=self.lines[rows])


@dataclass(frozen=True, slots=True, eq=False)
class Predictors:
    data: Encoded
    reading: Reading
    notices: tuple[Notice, ...]  # The dataset's too.


def sort_keys(column: pl.Series) -> NDArray[Any]:
    return column.rank("dense").to_numpy()


def read_dataset(table: LoadedTable, source: str, roles: Roles, options: ReadOptions) -> Dataset:
    target = table.find(roles.target)
    group, time = (None if name is None else table.find(name) for name in (roles.group, roles.time))
    if target in (group, time):
        raise InputError(f"{target!r} is the target, so it cannot also be --group or --time.")
    known = table.frame[target].is_not_null().to_numpy()
    frame, lines = table.frame.filter(known), table.lines[known]
    if len(frame) > MAX_ROWS:
        raise InputError(
            f"The table has {len(frame):,} rows, and the limit is {MAX_ROWS:,}. Use --sample."
        )
    task = _settled_task(frame[target], roles.task)
    frame = frame.with_columns(_as_target(frame[target], task))
    for flag, name in (("--group", group), ("--time", time)):
        if name is not None:
            _check_order(frame[name], flag, lines, table.unit)
    keep = tuple(map(table.find, roles.keep))
    return Dataset(
        source=source,
        table=table,
        roles=Roles(target=target, task=task, group=group, time=time, keep=keep),
        frame=frame,
        lines=lines,
        no_target=len(known) - len(frame),
        self_ordered=tuple(
            find_column(name, table.names) for name, levels in options.ordered.items() if not levels
        ),
        notices=(
            *table.notices,
            *no_value_notice(target, table.lines[~known], table.unit),
            *([] if roles.task else _numbered_classes(frame[target], task)),
        ),
    )


def no_value_notice(name: str, lines: NDArray[Any], unit: str) -> list[Notice]:
    if not len(lines):
        return []
    dropped = "1 row has" if len(lines) == 1 else f"{len(lines):,} rows have"
    message = (
        f"{dropped} no value for {name!r} (the first is {unit} {lines[0]}), and "
        f"{'was' if len(lines) == 1 else 'were'} dropped. Fill it in to use them."
    )
    return [Notice("missing-target", message)]


def _settled_task(y: pl.Series, asked: str | None) -> str:
    subject, distinct = f"The target {y.name!r}", y.n_unique()
    if not len(y):
        raise InputError(f"{subject} has no values. Fill it in, or choose another --target.")
    if y.dtype.is_temporal():
        raise InputError(
            f"{subject} holds dates. Add a column of days from some start, and predict that."
        )
    if distinct == 1:
        raise InputError(
            f"{subject} has only one class or value, {y[0]!r}, so there is nothing to tell apart. "
            "Add rows with another outcome, or choose another --target."
        )
    if asked is not None:
        return asked
    if not y.dtype.is_numeric() or distinct == 2:
        return "classification"
    few = distinct <= min(MOST_NUMBERED_CLASSES, len(y) / _ROWS_A_NUMBERED_CLASS)
    return "classification" if few and _is_whole(y) else "regression"


def _is_whole(y: pl.Series) -> bool:
    return y.dtype.is_integer() or bool((y == y.floor()).all())


def _as_target(y: pl.Series, task: str) -> pl.Series:
    subject, distinct = f"The target {y.name!r}", y.n_unique()
    if task == "regression":
        if y.dtype.is_numeric() or y.dtype == pl.Boolean:
            return y.cast(pl.Float64)
        raise InputError(
            f"{subject} holds text such as {listed(y.unique(maintain_order=True)[:3].to_list())}, "
            "but regression needs numbers. Use --task classification, or choose another --target."
        )
    if distinct > MAX_CLASSES or (distinct > len(y) / 2 and len(y) >= _FEWEST_ROWS_TO_JUDGE):
        kind, remedy = ("an id or free text", "Choose another --target")
        if y.dtype.is_numeric():
            kind, remedy = ("a measurement or an id", "Use --task regression")
        limit = f" (the limit is {MAX_CLASSES:,} classes)" * (distinct > MAX_CLASSES)
        raise InputError(
            f"{subject} has {distinct:,} different values in {len(y):,} rows{limit}, so it looks "
            f"like {kind}, not a set of classes. {remedy}."
        )
    return y.cast(pl.String) if y.dtype.is_numeric() and not _is_whole(y) else y


def _numbered_classes(y: pl.Series, task: str) -> list[Notice]:
    if task != "classification" or not y.dtype.is_numeric() or y.n_unique() == 2:
        return []
    message = (
        f"The target {y.name!r} holds {y.n_unique()} different whole numbers, which were taken "
        "for classes. If they are amounts, use --task regression; --task classification confirms."
    )
    return [Notice("numbered-classes", message)]


def _check_order(column: pl.Series, flag: str, lines: NDArray[Any], unit: str) -> None:
    if column.has_nulls():
        raise InputError(
            f"Column {column.name!r} ({flag}) is empty in {column.null_count():,} row(s), first on "
            f"{unit} {lines[column.is_null().arg_true()[0]]}. Fill those in, or remove the rows."
        )
    if flag == "--time" and column.dtype == pl.String:
        raise InputError(
            f"Column {column.name!r} (--time) holds text such as {column[0]!r}, which has no order "
            "in time. Give dates or numbers, or list its values in order with --ordered."
        )


def predictors_of(dataset: Dataset) -> Predictors:
    """Encode the columns worth learning from. Levels and ranges come from these rows alone."""
    roles, table = dataset.roles, dataset.table
    left_out = {name: "dropped" for name in table.names if name not in dataset.frame.columns}
    for name, why in ((roles.group, "the groups"), (roles.time, "the time")):
        if name is not None and name not in roles.keep:
            left_out[name] = why
    frame = dataset.frame.drop(roles.target, *left_out, strict=False)
    frame = frame.with_columns(_own_levels(frame[n]) for n in dataset.self_ordered if n in frame)
    ids = [
        column.name
        for column in frame
        if column.name not in roles.keep and _is_plainly_id(column, dataset.lines)
    ]
    data = _encoded(frame.drop(ids), ids)
    if subtler := [name for name in id_columns(data) if name not in roles.keep]:
        ids += subtler
        data = _encoded(frame.drop(ids), ids)
    used = set(data.schema.names)
    reading = Reading(
        source=dataset.source,
        rows=table.rows_read,
        sampled=len(table.frame) if len(table.frame) < table.rows_read else None,
        no_target=dataset.no_target,
        types=tuple(
            _recounted(each, frame[each.name]) for each in table.types if each.name in used
        ),
        left_out=left_out | dict.fromkeys(ids, _LOOKS_LIKE_AN_ID),
    )
    return Predictors(data, reading, (*dataset.notices, *_id_notice(ids)))


def _own_levels(column: pl.Series) -> pl.Series:
    """Keep only the levels that occur in these rows."""
    present = column.drop_nulls().unique().sort().cast(pl.String)
    return column.cast(pl.String).cast(pl.Enum(present))


def _is_plainly_id(column: pl.Series, lines: NDArray[Any]) -> bool:
    """Ids that `id_columns` cannot see: too many to encode, or row numbers thinned by sampling."""
    if column.dtype == pl.String:
        return len(column) > MAX_LEVELS and column.n_unique() > MAX_LEVELS
    if not column.dtype.is_integer() or column.has_nulls() or len(column) < _FEWEST_ROWS_TO_JUDGE:
        return False
    offsets = column.to_numpy() - lines
    return bool((offsets == offsets[0]).all())


def _encoded(frame: pl.DataFrame, ids: list[str]) -> Encoded:
    if frame.width:
        return encode(frame)
    if ids:
        raise InputError(
            f"No column is left to predict from, as {listed(ids)} {_LOOKS_LIKE_AN_ID}. "
            f"If it is a real predictor, add --keep {ids[0]}."
        )
    raise InputError(
        "There is no column to predict from, besides the target. If the file has more columns, "
        "name their --separator, or --drop fewer."
    )


def _recounted(kind: ColumnType, column: pl.Series) -> ColumnType:
    detail = kind.detail
    if kind.kind == "category":
        levels = column.drop_nulls().n_unique()
        detail = re.sub(r"^[\d,]+ level\S*", f"{levels:,} level{'s' * (levels != 1)}", detail)
    elif isinstance(column.dtype, pl.Enum):
        detail = in_order(column.dtype.categories.to_list())
    return replace(kind, detail=detail, missing=column.null_count())


def _id_notice(names: list[str]) -> list[Notice]:
    if not names:
        return []
    message = (
        f"Column {listed(names)} was left out: like an id, it has a different value in nearly "
        f"every row. If it is a real predictor, add --keep {names[0]}."
    )
    return [Notice("id-column", message)]
