"""Giving each cell the code of its bin. The bins decide the speed, never the tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.instructions import prefetch
from sapwood.base.kernel import flatten, inline, lean_kernel, signed, subroutine, unsigned
from sapwood.base.threads import thread_map
from sapwood.data.schema import Encoded
from sapwood.learn.sorting.columns import sort_columns
from sapwood.learn.sorting.entries import (
    LABEL_SHIFT,
    Entries,
    end_of_run,
    missing_start,
    rank_at,
    row_at,
)
from sapwood.tree.route import first_at_least

Codes = NDArray[np.uint16]

# A panel is a run of columns whose histograms are built together, and fit in the processor's cache.
# Codes are counted from the first bin of their panel.
PANEL, MAX_BINS = 64, 1024
MAX_BINNED_LEVELS = MAX_BINS - 3
_MIN_QUANTILES, _MAX_QUANTILES = 126, 766
_GRID = 4096  # The cells of an even grid over a column, from which a value's bin is looked up.
_TILE = 128
_CELLS_PER_TASK = 1 << 20
_GOLDEN = (5**0.5 - 1) / 2


class Bins(NamedTuple):
    """A column has a bin for each edge, one above them, one for missing cells and an empty one."""

    packed: Entries  # For each row: a code for each column, then its entry as the last word.
    first_bin: Ints  # Of each column, counted among all bins. One more entry ends the last column.
    is_single: Flags  # Whether a bin holds only one value.


def bin_columns(data: Encoded, labels: Ints | None, threads: int) -> Bins:
    (n_rows, n_columns), schema, table = data.shape, data.schema, flatten(data.values)
    edges, first, bin_per_value = _edges_of(data, threads)
    is_single, grid = np.ones(first[-1], np.bool_), np.empty((n_columns, _GRID + 1), np.uint16)
    _index_edges(edges, first, bin_per_value | schema.is_category, is_single, grid)
    packed = np.empty((n_rows, (n_columns + 3) // 4 + 1), np.int64)
    task_rows = max(_TILE, _CELLS_PER_TASK // n_columns)
    labels = np.zeros(n_rows, np.int32) if labels is None else labels

    def fill(top: int) -> None:
        part = packed[top : top + task_rows]
        lookup = edges, first, grid, bin_per_value, is_single
        tile = np.empty(_TILE), np.empty(_TILE, np.int32)
        _pack_rows(table, top, lookup, labels, tile, part, part.view(np.uint16))

    thread_map(fill, range(0, n_rows, task_rows), threads)
    return Bins(packed, first, is_single)


def _edges_of(data: Encoded, threads: int) -> tuple[Floats, Ints, Flags]:
    """Each column's edges, padded with infinity; its first bin; and whether each value has one.

    A bin ends with its edge.
    """
    (n_rows, n_columns), schema = data.shape, data.schema
    size = min(n_rows, max(512, min(n_rows // 12, 8192)))
    rows = (np.arange(size) * _GOLDEN % 1 * n_rows).astype(np.int32)
    # A sum's noise grows as the root of its rows, and bins must be narrow enough to resolve that.
    n_quantiles = min(max(_MIN_QUANTILES, int(n_rows**0.5 / 2.5)), _MAX_QUANTILES)
    # If the sample of a column has no more values than this, it has missed few of them.
    max_values = min(MAX_BINNED_LEVELS, max(n_quantiles, size // 6))
    edges = np.full((n_columns, max(schema.max_levels, max_values) + 1), np.inf)
    bin_per_value = np.empty(n_columns, np.bool_)
    # Gains move fastest where one side is small, so bins narrow toward both ends.
    shares = (1 - np.cos(np.pi * np.arange(1, n_quantiles + 1) / (n_quantiles + 1))) / 2
    sample = sort_columns(data.values, None, threads, rows)
    _choose_edges(flatten(data.values), rows, sample, shares, max_values, edges, bin_per_value)
    for j in np.flatnonzero(schema.is_category):
        n_levels = len(schema.columns[j].levels)
        edges[j, :n_levels], edges[j, n_levels:] = np.arange(n_levels), np.inf
    n_bins = (edges < np.inf).sum(axis=1) + 3
    return edges, np.cumsum(np.append(0, n_bins), dtype=np.int32), bin_per_value


@lean_kernel
def _choose_edges(
    table: Any,
    rows: Ints,
    sample: Entries,
    shares: Floats,
    max_values: int,
    edges: Floats,
    bin_per_value: Flags,
) -> None:
    """Take every value, or those at the quantiles. A common one gets an edge just below it too."""
    cells, row_step, column_step = table
    for j in range(len(edges)):
        column, column_edges = sample[j], edges[j]
        n_present = missing_start(column, signed(0), len(column))
        n_values = rank_at(column, n_present - 1) + 1 if n_present else 0
        bin_per_value[j] = n_values + min(n_values, len(shares) // 2) <= max_values
        start = n_edges = quantile = 0
        while start < n_present:
            end, before = end_of_run(column, start, n_present), quantile
            while quantile < len(shares) and shares[quantile] * n_present < end:
                quantile += 1
            if bin_per_value[j] or quantile > before:
                value = cells[rows[row_at(column, start)] * row_step + j * column_step]
                below, is_common = np.nextafter(value, -np.inf), quantile > before + 1
                if is_common and below > (column_edges[n_edges - 1] if n_edges else -np.inf):
                    column_edges[n_edges], n_edges = below, n_edges + 1
                column_edges[n_edges], n_edges = value, n_edges + 1
            start = end


@inline
def _grid_of(edges: Floats, n_edges: int) -> Any:
    """The even grid's cells per unit, and the cell of 0. Outliers are left beyond its ends."""
    low, high = edges[n_edges >> 5], edges[max(0, n_edges - 1 - (n_edges >> 5))]
    if not high > low:
        return 0.0, 0.0
    scale = min((_GRID - 3) / (high - low), 1e300)
    return scale, 1 - low * scale


@inline
def _grid_cell(value: float, scale: float, shift: float) -> Any:
    position = value * scale + shift
    position = position if position > 0 else 0.0
    return np.int32(position if position < _GRID - 1 else _GRID - 1.0)


@lean_kernel
def _index_edges(
    edges: Floats, first: Ints, bin_per_value: Flags, is_single: Flags, grid: Codes
) -> None:
    """For each cell of the grid, note the lowest bin that reaches it."""
    for j in range(len(edges)):
        column_edges, n_edges, cell = edges[j], first[j + 1] - first[j] - 3, 0
        scale, shift = _grid_of(column_edges, n_edges)
        for code in range(n_edges + 1):
            is_one_value = 0 < code < n_edges and column_edges[code - 1] == np.nextafter(
                column_edges[code], -np.inf
            )
            is_single[first[j] + code] = is_one_value or bin_per_value[j]
            last = signed(_grid_cell(column_edges[code], scale, shift)) if code < n_edges else _GRID
            while cell <= last:
                grid[j, cell], cell = code, cell + 1


@lean_kernel
def _pack_rows(
    table: Any, offset: int, lookup: Any, labels: Ints, tile: Any, packed: Entries, codes: Codes
) -> None:
    """Bin the rows from `offset` on, a tile at a time. `codes` is the same memory as `packed`."""
    (cells, row_step, column_step), (edges, first, grid, bin_per_value, is_single) = table, lookup
    values, codes_found = tile
    for top in range(0, len(codes), _TILE):
        n_rows, origin = min(_TILE, len(codes) - top), (offset + top) * row_step
        for j in range(len(edges)):
            n_edges, base = first[j + 1] - first[j] - 3, first[j] - first[j & -PANEL]
            for ahead in range(j * _TILE, (j + 1) * _TILE if column_step == 1 else 0, 8):
                prefetch(cells, origin + _TILE * row_step + ahead)
            for i in range(n_rows):
                values[i] = cells[unsigned(origin + i * row_step + j * column_step)]
            _find_bins(edges[j], n_edges, grid[j], values[:n_rows], codes_found)
            for i in range(n_rows):
                codes[unsigned(top + i), j] = base + codes_found[i]
            for i in range(n_rows if bin_per_value[j] else 0):
                # A value that the sample missed shares the next one's bin.
                if values[i] != edges[j, unsigned(min(codes_found[i], n_edges))]:
                    is_single[first[j] + codes_found[i]] = codes_found[i] > n_edges
        for row in range(top, top + n_rows):
            packed[row, -1] = signed(labels[offset + row]) << LABEL_SHIFT | offset + row


@subroutine
def _find_bins(edges: Floats, n_edges: int, grid: Codes, values: Floats, out: Ints) -> None:
    scale, shift = _grid_of(edges, n_edges)
    for i in range(len(values)):
        out[i] = _grid_cell(values[i], scale, shift)
    for i in range(len(values)):
        value, code = values[i], signed(grid[unsigned(out[i])])
        code += edges[unsigned(code)] < value
        if not value <= edges[unsigned(code)]:  # Missing, or in a cell with many edges.
            code = first_at_least(edges, code, grid[out[i] + 1] + 1, value)
            code = code if value == value else n_edges + 1
        out[i] = code
