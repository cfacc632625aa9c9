"""C4.5's score for the best split of each column at a node."""

import math

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, step
from sapwood.learn.classic.forks import SMALL, weight_and_errors
from sapwood.learn.sorting.entries import (
    MISSING_RANK,
    RANK_SHIFT,
    Entries,
    label_at,
    rank_at,
    row_at,
)

# The rows of `scores`. GAIN is NaN where a column offers no split. CUT counts the entries below.
GAIN, SPREAD, RATIO, CUT = range(4)
_LEFT, _ALL, _TERM = range(3)
_LARGEST_MINIMUM = 25.0


@lean_kernel
def score_columns(
    entries: Entries,
    start: int,
    stop: int,
    first_column: int,
    last_column: int,
    by_level: Flags,
    weight_of: Floats,
    class_weights: Floats,
    least: float,
    sums: Floats,
    touched: Ints,
    scores: Floats,
) -> None:
    """Score the node `entries[:, start:stop]`, whose classes weigh `class_weights`."""
    n_classes, total = len(class_weights), 0.0
    for k in range(n_classes):
        total += class_weights[k]
    for column in range(first_column, last_column):
        own = entries[column][start:stop]
        for k in range(n_classes):
            sums[_ALL, k], sums[_LEFT, k] = class_weights[k], 0.0
        n_known, known = len(own), total
        while n_known and rank_at(own, n_known - 1) == MISSING_RANK:
            n_known -= 1
            weight = weight_of[row_at(own, n_known)]
            sums[_ALL, label_at(own, n_known)] -= weight
            known -= weight
        scores[GAIN, column] = np.nan
        if n_known < 2 or own[0] >> RANK_SHIFT == rank_at(own, n_known - 1):
            continue
        if by_level[column]:
            after, sizes, cut = _by_levels(own[:n_known], weight_of, least, sums, touched)
        else:
            # A cut needs a tenth of a class's mean weight on each side, within bounds.
            side = max(least, min(0.1 * known / n_classes, _LARGEST_MINIMUM))
            after, sizes, cut = _by_cut(own[:n_known], weight_of, known, side, total, sums, touched)
        if cut < 0:
            continue
        before = _bits(known)
        for k in range(n_classes):
            before -= _bits(sums[_ALL, k])
        # Dividing by the whole weight discounts the gain for the gaps, which count as a branch.
        gain, spread = (before - after) / total, _bits(total) - sizes - _bits(total - known)
        if by_level[column] or gain >= SMALL:
            scores[GAIN, column], scores[CUT, column] = gain, cut
            scores[SPREAD, column] = spread / total
            scores[RATIO, column] = gain * total / spread if spread >= SMALL else 0.0


@inline
def _bits(weight: float) -> float:
    """w log w. A node's weight times its entropy is this of the whole, less this of each class."""
    return weight * math.log2(weight) if weight >= SMALL else 0.0


@step
def _by_levels(
    own: Entries, weight_of: Floats, least: float, sums: Floats, touched: Ints
) -> tuple[float, float, int]:
    """One branch a level: (bits left, Σ w log w of the branches, 0 or -1 if not allowed)."""
    sizes = classes = weight = 0.0
    n_touched = n_large = 0
    for i in range(len(own)):
        row, label = row_at(own, i), label_at(own, i)
        if sums[_LEFT, label] == 0 and weight_of[row] > 0:
            touched[n_touched] = label
            n_touched += 1
        sums[_LEFT, label] += weight_of[row]
        weight += weight_of[row]
        if i + 1 == len(own) or rank_at(own, i) != rank_at(own, i + 1):
            for at in range(n_touched):
                classes += _bits(sums[_LEFT, touched[at]])
                sums[_LEFT, touched[at]] = 0.0
            sizes += _bits(weight)
            n_large += weight > least - SMALL
            weight, n_touched = 0.0, 0
    return sizes - classes, sizes, 0 if n_large >= 2 else -1


@step
def _by_cut(
    own: Entries,
    weight_of: Floats,
    known: float,
    least: float,
    total: float,
    sums: Floats,
    touched: Ints,
) -> tuple[float, float, int]:
    """The best cut: (bits left plus the bits that name the cut, Σ w log w, its place or -1).

    Only the classes met since the last cut are summed again. A NaN term marks them.
    """
    classes = 0.0
    for k in range(sums.shape[1]):
        sums[_TERM, k] = _bits(sums[_ALL, k])
        classes += sums[_TERM, k]
    best, best_sizes, best_cut = _bits(known) - classes, 0.0, -1
    left, n_touched, n_cuts = 0.0, 0, 0
    for i in range(len(own) - 1):
        row, label = row_at(own, i), label_at(own, i)
        if not np.isnan(sums[_TERM, label]):
            classes -= sums[_TERM, label]
            sums[_TERM, label], touched[n_touched] = np.nan, label
            n_touched += 1
        sums[_LEFT, label] += weight_of[row]
        left += weight_of[row]
        if rank_at(own, i) == rank_at(own, i + 1) or min(left, known - left) <= least - SMALL:
            continue
        for at in range(n_touched):
            k = touched[at]
            sums[_TERM, k] = _bits(sums[_LEFT, k]) + _bits(sums[_ALL, k] - sums[_LEFT, k])
            classes += sums[_TERM, k]
        n_touched = 0
        n_cuts += 1
        sizes = _bits(left) + _bits(known - left)
        if sizes - classes < best - SMALL * total:
            best, best_sizes, best_cut = sizes - classes, sizes, i + 1
    return best + math.log2(max(n_cuts, 1)), best_sizes, best_cut


@lean_kernel
def least_gain(scores: Floats, in_average: Flags) -> float:
    """What a split must gain to be considered: nearly the average. NaN if there is none."""
    summed, count = 0.0, 0
    for column in range(len(in_average)):
        if in_average[column] and not np.isnan(scores[GAIN, column]):
            summed += scores[GAIN, column]
            count += 1
    return summed / count - 1e-3 if count else np.nan


@lean_kernel
def choose_column(scores: Floats, in_average: Flags) -> int:
    """The first best ratio among the columns that gain enough; -1 if there is none."""
    chosen, best, enough = -1, 0.0, least_gain(scores, in_average)
    for column in range(len(in_average)):
        if scores[GAIN, column] >= enough and scores[RATIO, column] > best + SMALL:
            chosen, best = column, scores[RATIO, column]
    return chosen


@lean_kernel
def find_splittable(table: Floats, least: float, found: Ints) -> int:
    """List the branches that are impure and heavy enough to split, and count them."""
    count = 0
    for branch in range(len(table)):
        weight, wrong = weight_and_errors(table, branch, branch + 1)
        if weight > 2 * least - SMALL and wrong >= SMALL:
            found[count] = branch
            count += 1
    return count
