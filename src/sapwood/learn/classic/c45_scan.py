"""C4.5's score for the best split of each column at a node.

The engine's search has neither fractional rows nor J48's tolerances, so C4.5 has its own.

With f(w) = w log₂ w, a set of weight W and class weights wₖ holds f(W) - Σ f(wₖ) bits: W times
its entropy. At a node of weight W, whose branches weigh Wᵦ and whose gaps weigh G:

    gain              = (bits of the rows without a gap - Σ bits of the branches - cost) / W
    split information = (f(W) - Σ f(Wᵦ) - f(G)) / W
    gain ratio        = gain / split information

The cost is log₂ of the number of cuts tried, or 0 for one branch a level. The classes (9, 5) hold
13.16 bits, and the branches (2, 3), (4, 0) and (3, 2) hold 4.85 + 0 + 4.85. So the gain is
3.45 / 14 = 0.247, the split information is 1.577, and the ratio is 0.156.
"""

import math

import numpy as np

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, subroutine
from sapwood.learn.classic.c45_nodes import TOLERANCE, weight_and_errors
from sapwood.learn.sorting.entries import MISSING_RANK, Entries, label_at, rank_at, row_at

# The rows of `scores`. GAIN is NaN where a column offers no split. CUT counts the entries below.
GAIN, SPLIT_INFORMATION, GAIN_RATIO, CUT = range(4)
# The rows of `sums`, by class: the weight passed so far, that of all rows without a gap, and
# f(left) + f(right).
_LEFT, _KNOWN, _TERM = range(3)


@lean_kernel
def score_columns(
    entries: Entries,
    start: int,
    stop: int,
    first_column: int,
    last_column: int,
    by_level: Flags,
    weights: Floats,
    class_weights: Floats,
    min_leaf: float,
    sums: Floats,
    changed: Ints,
    scores: Floats,
) -> None:
    """Fill in `scores` for the node `entries[:, start:stop]`. `sums` and `changed` are scratch."""
    n_classes, total = len(class_weights), 0.0
    for k in range(n_classes):
        total += class_weights[k]
    for feature in range(first_column, last_column):
        column = entries[feature][start:stop]
        for k in range(n_classes):
            sums[_KNOWN, k], sums[_LEFT, k] = class_weights[k], 0.0
        n_known, known = len(column), total
        while n_known and rank_at(column, n_known - 1) == MISSING_RANK:
            n_known -= 1
            weight = weights[row_at(column, n_known)]
            sums[_KNOWN, label_at(column, n_known)] -= weight
            known -= weight
        scores[GAIN, feature] = np.nan
        if n_known < 2 or rank_at(column, 0) == rank_at(column, n_known - 1):
            continue
        column = column[:n_known]
        if by_level[feature]:
            after, size_terms, cut = _split_by_level(column, weights, min_leaf, sums, changed)
        else:
            # Each side of a cut also needs a tenth of the mean weight of a class, up to 25.
            min_side = max(min_leaf, min(0.1 * known / n_classes, 25.0))
            tie = TOLERANCE * total
            after, size_terms, cut = _best_cut(column, weights, known, min_side, tie, sums, changed)
        if cut < 0:
            continue
        before = _w_log_w(known)
        for k in range(n_classes):
            before -= _w_log_w(sums[_KNOWN, k])
        gain = (before - after) / total
        split_bits = _w_log_w(total) - size_terms - _w_log_w(total - known)
        if by_level[feature] or gain >= TOLERANCE:
            ratio = gain * total / split_bits if split_bits >= TOLERANCE else 0.0
            scores[GAIN, feature], scores[CUT, feature] = gain, cut
            scores[GAIN_RATIO, feature] = ratio
            scores[SPLIT_INFORMATION, feature] = split_bits / total


@inline
def _w_log_w(weight: float) -> float:
    return weight * math.log2(weight) if weight >= TOLERANCE else 0.0


@subroutine
def _split_by_level(
    column: Entries, weights: Floats, min_leaf: float, sums: Floats, changed: Ints
) -> tuple[float, float, int]:
    """Return (bits of the branches, Σ f(Wᵦ), 0), or -1 last unless two levels weigh `min_leaf`."""
    size_terms = class_terms = level_weight = 0.0
    n_changed = n_large = 0
    for i in range(len(column)):
        row, label = row_at(column, i), label_at(column, i)
        if sums[_LEFT, label] == 0 and weights[row] > 0:
            changed[n_changed] = label
            n_changed += 1
        sums[_LEFT, label] += weights[row]
        level_weight += weights[row]
        if i + 1 == len(column) or rank_at(column, i) != rank_at(column, i + 1):
            for at in range(n_changed):
                class_terms += _w_log_w(sums[_LEFT, changed[at]])
                sums[_LEFT, changed[at]] = 0.0
            size_terms += _w_log_w(level_weight)
            n_large += level_weight > min_leaf - TOLERANCE
            level_weight, n_changed = 0.0, 0
    return size_terms - class_terms, size_terms, 0 if n_large >= 2 else -1


@subroutine
def _best_cut(
    column: Entries,
    weights: Floats,
    known: float,
    min_side: float,
    tie: float,
    sums: Floats,
    changed: Ints,
) -> tuple[float, float, int]:
    """Return (bits of the two sides plus the cost, Σ f(Wᵦ), the entries below the cut or -1).

    Only the classes met since the last cut get a new term. A NaN term marks them.
    """
    class_terms = 0.0
    for k in range(sums.shape[1]):
        sums[_TERM, k] = _w_log_w(sums[_KNOWN, k])
        class_terms += sums[_TERM, k]
    best_bits, best_size_terms, best_cut = _w_log_w(known) - class_terms, 0.0, -1
    left, n_changed, n_cuts = 0.0, 0, 0
    for i in range(len(column) - 1):
        row, label = row_at(column, i), label_at(column, i)
        if not np.isnan(sums[_TERM, label]):
            class_terms -= sums[_TERM, label]
            sums[_TERM, label], changed[n_changed] = np.nan, label
            n_changed += 1
        sums[_LEFT, label] += weights[row]
        left += weights[row]
        same_value = rank_at(column, i) == rank_at(column, i + 1)
        if same_value or min(left, known - left) <= min_side - TOLERANCE:
            continue
        for at in range(n_changed):
            k = changed[at]
            sums[_TERM, k] = _w_log_w(sums[_LEFT, k]) + _w_log_w(sums[_KNOWN, k] - sums[_LEFT, k])
            class_terms += sums[_TERM, k]
        n_changed = 0
        n_cuts += 1
        size_terms = _w_log_w(left) + _w_log_w(known - left)
        if size_terms - class_terms < best_bits - tie:
            best_bits, best_size_terms, best_cut = size_terms - class_terms, size_terms, i + 1
    return best_bits + math.log2(max(n_cuts, 1)), best_size_terms, best_cut


@lean_kernel
def required_gain(scores: Floats, in_average: Flags) -> float:
    """What a split must gain to be eligible: nearly the average. NaN if there is no average."""
    total, count = 0.0, 0
    for feature in range(len(in_average)):
        if in_average[feature] and not np.isnan(scores[GAIN, feature]):
            total += scores[GAIN, feature]
            count += 1
    return total / count - 1e-3 if count else np.nan


@lean_kernel
def choose_column(scores: Floats, in_average: Flags) -> int:
    """The first eligible column with the best gain ratio, or -1."""
    chosen, best, required = -1, 0.0, required_gain(scores, in_average)
    for feature in range(len(in_average)):
        if scores[GAIN, feature] >= required and scores[GAIN_RATIO, feature] > best + TOLERANCE:
            chosen, best = feature, scores[GAIN_RATIO, feature]
    return chosen


@lean_kernel
def find_splittable(class_weights: Floats, min_leaf: float, found: Ints) -> int:
    """List in `found` the branches that are impure and heavy enough to split, and count them."""
    count = 0
    for branch in range(len(class_weights)):
        weight, wrong = weight_and_errors(class_weights, branch, branch + 1)
        if weight > 2 * min_leaf - TOLERANCE and wrong >= TOLERANCE:
            found[count] = branch
            count += 1
    return count
