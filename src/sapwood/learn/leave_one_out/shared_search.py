"""Finding, for all of a node's held-out rows at once, the split that the node makes without each.

Gini is the squared error of one-hot targets, so one formula serves both. With residuals r, their
sum s on the left of a cut, and m rows, taking out row q turns s into s − r_q · n_right / (m − 1)
if q is on the left, and into s + r_q · n_left / (m − 1) otherwise. So no row moves s by more than
the longest residual, and only the few cuts near the best need a look at each row.
"""

import numpy as np

from sapwood.base.arrays import Flags, Floats
from sapwood.base.kernel import inline, lean_kernel, unsigned
from sapwood.learn.sorting.entries import TIE, Entries, missing_start, rank_at, row_at

UNDECIDED = -1  # In place of a packed split.


@inline
def _pack(column: int, n_left: int, missing_left: int, child: int) -> int:
    return column << 32 | n_left << 2 | missing_left << 1 | child


def unpack(choice: int) -> tuple[int, int, bool, int]:
    """(column, present cells on the left, whether missing ones join them, the row's child)"""
    return choice >> 32, (choice & 0xFFFF_FFFF) >> 2, bool(choice & 2), choice & 1


@lean_kernel
def search_without_each(
    entries: Entries,
    n_columns: int,
    residual: Floats,
    is_held_out: Flags,
    min_leaf: int,
    min_gain: float,
    total: Floats,
    to_beat: Floats,
    choice: Entries,
) -> None:
    """Set `choice` for each held-out row, to UNDECIDED where the row needs a search of its own.

    That is so for a row that could shape the threshold or the way of missing values, and for one
    whose removal spoils the good cuts.
    """
    n_rows, n_sums = len(entries) // (n_columns + 1), len(total)
    loss = max_square = 0.0
    for at in range(n_rows):
        row, square = row_at(entries, at), 0.0
        for k in range(n_sums):
            square += residual[row, k] ** 2
        loss, max_square = loss + square, max(max_square, square)
    max_shift = np.sqrt(max_square) / (n_rows - 1)

    best = cutoff = 0.0
    for second_pass in range(2):  # The first pass only finds how good a cut must be to matter.
        if second_pass:
            cutoff = max(cutoff, best / 2, min_gain) * (1 - 1e-6)
            for at in range(n_rows):
                to_beat[row_at(entries, at)], choice[row_at(entries, at)] = cutoff, UNDECIDED
            if cutoff <= 1e-6 * loss:
                return
        for j in range(n_columns):
            start, end = j * n_rows, (j + 1) * n_rows
            stop = missing_start(entries, start, end)
            for missing_left in range(1 + (stop < end)):
                n_missing = (end - stop) * missing_left
                for k in range(n_sums):
                    total[k] = 0.0
                    for at in range(stop, stop + n_missing):
                        total[k] += residual[row_at(entries, at), k]
                for cut in range(start + 1, min(stop - missing_left, end - 1) + 1):
                    row, square = row_at(entries, cut - 1), 0.0
                    for k in range(n_sums):
                        total[k] += residual[row, k]
                        square += total[k] ** 2
                    sizes = n_missing + cut - start, end - cut - n_missing
                    if rank_at(entries, cut - 1) == rank_at(entries, cut) or min(sizes) < min_leaf:
                        continue
                    if not second_pass:
                        if square * n_rows > best * sizes[0] * sizes[1]:
                            best = square * n_rows / (sizes[0] * sizes[1])
                            min_sum = max(np.sqrt(square) - max_shift * max(sizes), 0.0)
                            cutoff = min_sum**2 * (n_rows - 1) / (sizes[0] * sizes[1])
                        continue
                    for child in range(2):
                        same_side = sizes[unsigned(child)] - 1
                        other_side = sizes[unsigned(1 - child)]
                        max_sum = np.sqrt(square) + max_shift * other_side
                        if (
                            same_side < min_leaf
                            or max_sum * max_sum * (n_rows - 1) <= cutoff * same_side * other_side
                        ):
                            continue
                        shift = (2 * child - 1) * other_side / (n_rows - 1)
                        scale = (n_rows - 1) / (same_side * other_side)
                        # The side's cells, which wrap around when the missing ones go left.
                        first = cut if child else start - n_missing
                        for step in range(first, first + same_side + 1):
                            at = step if step >= start else step + n_rows
                            row = row_at(entries, at)
                            if not is_held_out[row]:
                                continue
                            square_without = row_square = 0.0
                            for k in range(n_sums):
                                square_without += (total[k] + shift * residual[row, k]) ** 2
                                row_square += residual[row, k] ** 2
                            gain = square_without * scale
                            loss_without = loss - row_square * n_rows / (n_rows - 1)
                            if gain > to_beat[row]:
                                sets_threshold = cut - 1 <= at <= cut or at == stop == end - 1
                                # A row that is nearly all of the error leaves too few digits.
                                unsure = gain < cutoff * (1 + 3e-6) or loss_without < loss / 100
                                split = _pack(j, cut - start, missing_left, child)
                                choice[row] = UNDECIDED if sets_threshold or unsure else split
                                to_beat[row] = gain + TIE * loss_without
