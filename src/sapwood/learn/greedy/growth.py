"""Growing one greedy tree, on all rows or on a fold of them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Ints
from sapwood.base.notices import InputError
from sapwood.data.limits import MAX_DEPTH
from sapwood.data.rows import Rows
from sapwood.learn.assemble import holdings
from sapwood.learn.greedy.absolute import medians
from sapwood.learn.greedy.binned.stage import BinnedStage, BinsFailedError, suits_bins
from sapwood.learn.greedy.column_cache import ColumnCache
from sapwood.learn.greedy.criteria import Measure, measure_of
from sapwood.learn.greedy.finish import shape_of
from sapwood.learn.greedy.records import Limits, Nodes
from sapwood.learn.greedy.schedule import Scheduler
from sapwood.learn.greedy.sorted_stage import SortedStage
from sapwood.learn.pruning import tree_alphas
from sapwood.learn.settings import Settings
from sapwood.tree.fitted import Tree


@dataclass(frozen=True)
class Grown:
    """A tree, with what it takes to replay tighter limits on it."""

    tree: Tree
    start: Ints
    gain: Floats  # As the search measured it...
    gain_unit: float  # ...in which `Growth.min_gain` of 1 is this much.

    @cached_property
    def alphas(self) -> Floats:
        return tree_alphas(self.tree)


def grow(
    training: Rows,
    growth: Settings,
    *,
    rows: NDArray[np.integer] | None = None,
    prepared: ColumnCache | None = None,
    threads: int = 1,
) -> Grown:
    """Grow on `rows` (distinct and ascending; None for all). `prepared` is left as it is."""
    target, weights = training.target, training.weights
    if rows is not None:
        target = replace(target, values=target.values[rows])
        weights = None if weights is None else weights[rows]
    measure = measure_of(training, growth.criterion, len(target.values), weights)
    limits = limits_of(growth, training, measure.unit)
    leaf_start = np.empty(len(training.data), np.int32)
    prepared = prepared or ColumnCache(training, threads, shared=False)
    shape = shape_of(
        *_grow_records(training, measure, limits, growth.seed, rows, prepared, leaf_start, threads),
        training.data,
    )
    if shape.depth.max() > MAX_DEPTH:
        raise InputError(f"The tree is over {MAX_DEPTH:,} levels deep, the limit. Set max_depth.")

    leaf_start = leaf_start if rows is None else leaf_start[rows]
    held = holdings(
        shape.parent, shape.leaf_at.take(leaf_start), target, weights, growth.criterion == "entropy"
    )
    if growth.criterion == "absolute_error":
        median, deviation = medians(shape.start, held["n_rows"], leaf_start, target.values, weights)
        held.update(value=median[:, None], impurity=deviation)
    tree = Tree(
        schema=training.data.schema,
        target=target.name,
        classes=target.classes,
        **shape.rules,
        **held,
    )
    vars(tree).update(parent=shape.parent, depth=shape.depth)  # Spares working them out again.
    return Grown(tree, shape.start, shape.gain, measure.unit)


def limits_of(growth: Settings, training: Rows, gain_unit: float) -> Limits:
    most = len(training.data) + 1  # Also keeps huge limits within 64 bits.
    return Limits(
        min(most, MAX_DEPTH + 1, most if growth.max_depth is None else int(growth.max_depth)),
        min(most, int(growth.max_leaves or 0)),
        int(growth.max_features or len(training.data.schema.columns)),
        min(most, int(growth.min_split)),
        min(most, int(growth.min_leaf)),
        float(growth.min_gain * gain_unit),
    )


def _grow_records(
    training: Rows,
    measure: Measure,
    limits: Limits,
    seed: int,
    rows: Any,
    prepared: ColumnCache,
    leaf_start: Ints,
    threads: int,
) -> tuple[Nodes, list[Ints], int]:
    n_rows = len(training.data if rows is None else rows)
    begin = partial(Scheduler, limits, n_rows, training.data.schema, leaf_start, threads)
    if suits_bins(training, measure, limits, n_rows):
        with suppress(BinsFailedError):
            scheduler = begin()
            return scheduler.run(
                BinnedStage(scheduler, training, measure, prepared.bins(rows)).grow_root
            )
    scheduler, all_rows = begin(), np.arange(len(training.data), dtype=np.int32)
    scheduler.nodes[0]["seed"] = seed % 2**32
    stage = SortedStage(scheduler, training, measure, prepared.entries(rows), all_rows)
    return scheduler.run(stage.hand_over(0))
