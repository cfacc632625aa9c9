"""Growing nodes on sorted columns, which suit every criterion and limit."""

import threading
from functools import partial

from sapwood.base.arrays import Ints
from sapwood.data.rows import Rows
from sapwood.learn.greedy.criteria import Measure
from sapwood.learn.greedy.schedule import Scheduler, Task
from sapwood.learn.greedy.search import Sorted, sorted_table
from sapwood.learn.sorting.entries import ROW_MASK, Entries


class SortedStage:
    """`measure` and `entries` number the rows by their places in `rows`."""

    def __init__(
        self,
        scheduler: Scheduler,
        training: Rows,
        measure: Measure,
        entries: Entries,
        rows: Ints,
    ) -> None:
        self._scheduler, self._training, self._measure = scheduler, training, measure
        self._entries, self._rows, self._own = entries, rows, threading.local()
        if measure.name == "absolute_error":
            line = entries[-2]
            line[:] = line[measure.y[line & ROW_MASK].argsort(kind="stable")]

    def table(self) -> Sorted:
        if not hasattr(self._own, "table"):
            criterion = self._measure.criterion(self._entries.shape[1])
            self._own.table = sorted_table(criterion, self._entries, self._training, self._rows)
        return self._own.table

    def hand_over(self, root: int) -> Task:
        return partial(self._scheduler.grow, self, root)

    def take_aside(self, roots: Ints) -> None:
        raise AssertionError("Whole sorted columns can grow any node.")
