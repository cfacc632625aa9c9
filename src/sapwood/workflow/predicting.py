"""Adding a tree's predictions to new rows, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.base.notices import Notice, listed
from sapwood.data.encode import encode_as
from sapwood.data.schema import Column
from sapwood.export.explain import explain_rows
from sapwood.export.wording import counted, exact
from sapwood.reading.batches import Batch, read_batches
from sapwood.reading.column_names import folded
from sapwood.reading.formats.source import Source
from sapwood.reading.options import ReadOptions
from sapwood.tree.fitted import Tree
from sapwood.tree.route import route

PREDICTION, PROBABILITY = "prediction", "probability_"

# A value is far outside the training range when it passes an end by this share of that range.
_FAR = 0.5
_EXAMPLES = 3


@dataclass(slots=True)
class _Oddity:
    """The rows in which one column is unlike anything in training."""

    first_line: int
    examples: list[Any]
    rows: int = 0


class Predictor:
    """Iterate over `batches`, and then read `rows` and `notices`."""

    def __init__(self, tree: Tree, settled: Mapping[str, Any] | None, *, explain: bool) -> None:
        self._tree, self._settled, self._explain = tree, settled, explain
        self._used = np.unique(tree.feature[~tree.is_leaf]).tolist()
        self._notices: dict[Notice, None] = {}
        self._oddities: dict[int, _Oddity] = {}
        self.rows = 0

    def batches(
        self,
        source: Source,
        options: ReadOptions,
        *,
        typed: bool,
        progress: Callable[[int, int], None] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Every row with its prediction. `typed` leaves a Parquet file's columns their types."""
        schema = self._tree.schema
        needed = [schema.columns[feature].name for feature in self._used]
        for batch in read_batches(source, schema, self._settled, options, needed):
            values, _ = encode_as(batch.frame, schema)
            self._notices |= dict.fromkeys(batch.notices)
            for feature in self._used:
                self._watch(feature, values[:, feature], batch)
            self.rows += len(values)
            if progress is not None:
                progress(self.rows, 0)
            added = self._columns(values, route(self._tree, values))
            yield self._made_room(batch.cells if typed else batch.text, added).hstack(added)

    @property
    def notices(self) -> list[Notice]:
        columns = self._tree.schema.columns
        return [*self._notices, *(_told(columns[at], odd) for at, odd in self._oddities.items())]

    def _columns(self, values: Floats, leaves: Ints) -> list[pl.Series]:
        tree = self._tree
        if tree.classes is None:
            columns = [pl.Series(PREDICTION, tree.value[leaves, 0])]
        else:
            labels = pl.Series(PREDICTION, list(tree.classes), strict=False)
            columns = [labels.gather(tree.decided_class[leaves])]
            for place, label in enumerate(tree.classes):
                columns.append(pl.Series(f"{PROBABILITY}{label}", tree.value[leaves, place]))
        if self._explain:
            reasons, evidence = explain_rows(tree, values, leaves)
            columns += [pl.Series("explanation", reasons), pl.Series("evidence", evidence)]
        return columns

    def _made_room(self, given: pl.DataFrame, added: list[pl.Series]) -> pl.DataFrame:
        """Programs rely on the new columns' names, so the table's own give way."""
        ours = {folded(column.name) for column in added}
        renamed: dict[str, str] = {}
        for name in (name for name in given.columns if folded(name) in ours):
            other = f"{name}_input"
            while other in given.columns:
                other += "_input"
            renamed[name] = other
        if renamed:
            message = (
                f"The table already has the column(s) {listed(list(renamed))}, which are kept as "
                f"{listed(list(renamed.values()))}. Remove them if they are from an earlier run."
            )
            self._notices[Notice("column-renamed", message)] = None
        return given.rename(renamed)

    def _watch(self, feature: int, cells: Floats, batch: Batch) -> None:
        column = self._tree.schema.columns[feature]
        given = batch.frame[column.name]
        if column.kind in ("category", "ordered"):
            odd = np.isnan(cells) & given.is_not_null().to_numpy()
        else:
            odd = _far_outside(column, cells)
        if odd.any():
            found = self._oddities.setdefault(feature, _Oddity(int(batch.lines[odd][0]), []))
            found.rows += int(odd.sum())
            fresh = given.filter(odd).unique(maintain_order=True).head(_EXAMPLES).to_list()
            found.examples = list(dict.fromkeys(found.examples + fresh))[:_EXAMPLES]


def _far_outside(column: Column, cells: Floats) -> NDArray[np.bool_]:
    if column.low is None or column.high is None:
        return np.zeros(len(cells), dtype=bool)
    margin = _FAR * column.high - _FAR * column.low
    return (cells < column.low - margin) | (cells > column.high + margin)


def _told(column: Column, odd: _Oddity) -> Notice:
    where = f"in {counted(odd.rows)} (first on line {odd.first_line})"
    if column.kind in ("category", "ordered"):
        return Notice(
            "unseen-category",
            f"Column {column.name!r} has categories that were not seen in training, such as "
            f"{listed(odd.examples)}, {where}. They go where missing values go. Check their "
            "spelling, or refit with rows that have them.",
        )
    low, high = (exact(column.decode(end or 0.0)) for end in (column.low, column.high))
    return Notice(
        "outside-range",
        f"Column {column.name!r} is far outside its training range of {low} to {high} {where}, "
        f"with values such as {exact(odd.examples[0])}. The tree treats them as it does the "
        "nearest end of that range. Check their unit.",
    )
