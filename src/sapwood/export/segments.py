"""The leaves as segments: ranked by risk, with lift and cumulative shares."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Indices, Ints
from sapwood.export.decision import positive_class
from sapwood.export.rules import RuleWording
from sapwood.export.segments_text import segments_text
from sapwood.export.targets import summaries_of
from sapwood.metrics.uncertainty import mean_interval, wilson
from sapwood.tree.conditions import walk
from sapwood.tree.fitted import DEVIATION, HIGHEST, LOWEST, MEAN, Tree
from sapwood.tree.numbering import segment_numbers

Record = dict[str, Any]


class Segments(list[Record]):
    """A list with a dict for each leaf, as `segments` returns it. Printing it gives a table.

    It makes a pandas or polars table as any list of dicts does. The manual's guide to segments
    lists the keys.
    """

    def __init__(self, records: Iterable[Record], tree: Tree) -> None:
        super().__init__(records)
        self._tree = tree

    def __repr__(self) -> str:
        return segments_text(self._tree, self) if self else "[]"


class UnseenRows(NamedTuple):
    """Rows that the tree was not fitted to."""

    leaves: Ints
    truth: NDArray[Any]  # Numbers, or indices of the tree's classes; any other class is beyond.


class _Tally(NamedTuple):
    """What one set of rows held in each leaf, with the leaves in one order throughout."""

    rows: Indices
    values: Floats  # The rate or the mean; NaN in a leaf without rows.
    overall: Floats | None  # The same figure of all the rows; None where a ratio means nothing.
    intervals: list[tuple[float, float] | None]


def segments(tree: Tree, test: UnseenRows | None = None) -> Segments:
    is_leaf, wording = tree.is_leaf, RuleWording(tree)
    rules = {node: wording.joined(path) for node, _, path in walk(tree) if is_leaf[node]}
    figures = segment_figures(tree, test).items()
    return Segments(
        ({"segment": each["segment"], "rule": rules[leaf]} | each for leaf, each in figures), tree
    )


def segment_figures(tree: Tree, test: UnseenRows | None = None) -> dict[int, Record]:
    """Each leaf's record without its rule, by node: the riskiest first, or else the largest."""
    numbers, summaries = segment_numbers(tree), summaries_of(tree)
    leaves = _ranked(tree, numbers)
    columns = {"segment": numbers[leaves].tolist(), **_columns(tree, _tally(tree, leaves))}
    columns["prediction"] = [*map(summaries.prediction, leaves.tolist())]
    if tree.classes is not None:
        rated = _rated_classes(tree, leaves)
        columns["rate_of"] = [tree.classes[code] for code in rated]
        columns["probability"] = tree.value[leaves, rated].tolist()
    if test is not None:
        tested = _columns(tree, _tally(tree, leaves, test))
        columns |= {f"test_{key}": cells for key, cells in tested.items()}
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return dict(zip(leaves.tolist(), records, strict=True))


def _ranked(tree: Tree, numbers: Ints) -> Indices:
    """Of equal risks the larger comes first, and leaves without rows come last."""
    leaves = np.flatnonzero(tree.is_leaf)
    rows, observed = tree.n_rows[leaves], tree.observed[leaves]
    if tree.classes is None:
        risk = observed[:, MEAN]
    elif (positive := positive_class(tree)) is None:
        risk = rows.astype(np.float64)
    else:
        risk = _divided(observed[:, positive], observed.sum(axis=1))
    return leaves[np.lexsort((numbers[leaves], -rows, -np.where(rows > 0, risk, -np.inf)))]


def _rated_classes(tree: Tree, leaves: Indices) -> Indices:
    """The class whose rate each leaf states: the positive one, or else the one that it predicts."""
    positive = positive_class(tree)
    return tree.decided_class[leaves] if positive is None else np.full(len(leaves), positive)


def _tally(tree: Tree, leaves: Indices, test: UnseenRows | None = None) -> _Tally:
    """Of the test rows if there are any, and otherwise of the training rows."""
    rows = tree.n_rows if test is None else np.bincount(test.leaves, minlength=tree.n_nodes)
    tally = _tally_numbers if tree.classes is None else _tally_classes
    return tally(tree, leaves, rows[leaves].astype(np.intp), test)


def _tally_classes(tree: Tree, leaves: Indices, rows: Indices, test: UnseenRows | None) -> _Tally:
    counts, rated = tree.observed, _rated_classes(tree, leaves)
    if test is not None:
        counts = np.zeros((tree.n_nodes, max(counts.shape[1], test.truth.max() + 1)))
        np.add.at(counts, (test.leaves, test.truth), 1)
    counts = counts[leaves]
    totals = counts.sum(axis=1)
    rates = _divided(counts[np.arange(len(leaves)), rated], totals)
    pairs = zip(rates.tolist(), totals.tolist(), strict=True)
    overall = counts.sum(axis=0)[rated] / totals.sum()
    return _Tally(rows, rates, overall, [wilson(rate, n) if n else None for rate, n in pairs])


def _tally_numbers(tree: Tree, leaves: Indices, rows: Indices, test: UnseenRows | None) -> _Tally:
    mean, lowest, highest = tree.observed[0, [MEAN, LOWEST, HIGHEST]]
    means, deviations = tree.observed[:, MEAN], tree.observed[:, DEVIATION]
    if test is not None:
        means, deviations = _means_and_deviations(test, tree.n_nodes)
        mean = test.truth.mean()
        lowest, highest = test.truth.min(initial=lowest), test.truth.max(initial=highest)
    means = np.where(rows > 0, means[leaves], np.nan)
    intervals = [*map(mean_interval, means.tolist(), deviations[leaves].tolist(), rows.tolist())]
    # Where gains and losses cancel, a segment could hold 300% of the total.
    overall = None if lowest < 0 < highest else np.full(len(leaves), mean)
    return _Tally(rows, means, overall, intervals)  # type: ignore[arg-type]


def _means_and_deviations(test: UnseenRows, n_nodes: int) -> tuple[Floats, Floats]:
    rows, anchor = np.bincount(test.leaves, minlength=n_nodes), np.zeros(n_nodes)
    anchor[test.leaves] = test.truth  # Measured from one of them, equal rows have no spread at all.
    offsets = test.truth - anchor[test.leaves]
    shift = _divided(np.bincount(test.leaves, offsets, n_nodes), rows)
    squares = np.bincount(test.leaves, (offsets - shift[test.leaves]) ** 2, n_nodes)
    return anchor + shift, np.sqrt(_divided(squares, rows))


def _columns(tree: Tree, tally: _Tally) -> dict[str, list[Any]]:
    rows, values, overall, intervals = tally
    lift = of_target = np.full(len(rows), np.nan)
    if overall is not None:
        lift = _divided(values, overall)
        # Rates of different classes add up to nothing.
        if tree.classes is None or positive_class(tree) is not None:
            totals = np.nancumsum(rows * values)
            of_target = _divided(totals, totals[-1])
    return {
        "rows": rows.tolist(),
        "share": _plain(rows / rows.sum()),
        "mean" if tree.classes is None else "rate": _plain(values),
        "low": [interval and interval[0] for interval in intervals],
        "high": [interval and interval[1] for interval in intervals],
        "lift": _plain(lift),
        "cumulative_share": _plain(rows.cumsum() / rows.sum()),
        "cumulative_target_share": _plain(of_target),
    }


def _divided(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    return part / np.where(whole == 0, np.nan, whole)


def _plain(values: Floats) -> list[float | None]:
    return [value + 0.0 if value == value else None for value in values.tolist()]
