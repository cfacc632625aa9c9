"""What a chart shows, said once for both the page and matplotlib. Texts are already printable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sapwood.evaluation.summaries.matrix import with_totals
from sapwood.export.palette import BLUE, VERMILION
from sapwood.report.charts.axes import Axis

GREEN = "#009e73"
# Lines differ in dashes as well as in colour, for grey print and colour-blind readers.
LINE_STYLES: tuple[tuple[str, tuple[float, ...]], ...] = (
    (BLUE, ()),
    (VERMILION, (6, 3)),
    (GREEN, (2, 2)),
    ("#b4588c", (9, 3, 2, 3)),
    ("#b87e00", (12, 3)),
    ("#333333", (4, 2, 1, 2)),
)
GUIDE = "#7b8794"


@dataclass(frozen=True, slots=True)
class Series:
    """A `trace` is a line with dots. `cells` and `bars` are centred on x, and `step` wide."""

    mark: Literal["line", "trace", "dots", "ring", "band", "whiskers", "bars", "cells"]
    x: Any
    y: Any
    name: str = ""  # In the legend, if there is one.
    colour: str = BLUE
    dashes: tuple[float, ...] = ()
    top: Any = None  # Of a band or whiskers; a cell's strength, from 0 to 1.
    step: float = 0.0

    @property
    def width(self) -> float:
        return 1.2 if self.colour == GUIDE else 2


@dataclass(frozen=True, slots=True)
class Plot:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]


class PointRange(NamedTuple):
    """A value with its interval, the folds' values and a baseline. NaN leaves a part out."""

    name: str
    value: float
    low: float
    high: float
    folds: Sequence[float] = ()
    baseline: float = float("nan")


@dataclass(frozen=True, slots=True)
class PointRanges:
    title: str
    axis: Axis
    rows: Sequence[PointRange]
    baseline_name: str = "baseline"
    band: float = 0.0  # Values this near to zero are too small to matter.


@dataclass(frozen=True, slots=True)
class Heatmap:
    """True classes down, and predicted ones across."""

    title: str
    labels: Sequence[str]
    counts: Any
    fills: Sequence[
        Sequence[str]
    ]  # Blue for hits, orange for errors, and "" where there are no rows.
    note: str = ""

    @property
    def with_totals(self) -> Any:
        return with_totals(self.counts)


Chart = Plot | PointRanges | Heatmap


def guide(x: Any, y: Any, name: str) -> Series:
    """A grey reference line, such as the diagonal of chance."""
    return Series("line", x, y, name, GUIDE, (3, 3))
