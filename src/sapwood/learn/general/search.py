"""Each column's best split at one node, the choice among them, and the rows' children."""

from typing import Any, NamedTuple

from sapwood.base.arrays import Flags, Floats, Ints
from sapwood.base.kernel import inline, lean_kernel, per_type, signed
from sapwood.learn.general.groups import best_subset, clear, own_branches, score_branches
from sapwood.learn.general.scores import Node, Sums, best_cut, open_node
from sapwood.learn.greedy.absolute import Absolute, cut_absolute, open_absolute
from sapwood.learn.greedy.records import next_seed
from sapwood.learn.greedy.search import find_runs
from sapwood.learn.sorting.entries import MISSING_RANK, TIE, Entries, present_end, rank_at, row_at
from sapwood.learn.sorting.levels import SUMS, WEIGHT, Levels

# A column's line of `found`. The score is a share of the node's loss. No children: no split.
SCORE, GAIN, N_CHILDREN, N_BELOW, GAP_CHILD = range(5)


class Question(NamedTuple):
    start: int
    n_rows: int
    min_leaf: int
    most_children: int  # 0 asks for two subsets of a category column's levels.


@inline
def _open_sums(own: Sums, entries: Entries) -> Any:
    return open_node(own, entries)


@inline
def _cut_sums(own: Sums, node: Node, entries: Entries, span: Any, bar: float, tie: float) -> Any:
    return best_cut(own, node, entries, span, bar, tie)


@inline
def _group_sums(
    own: Sums,
    node: Node,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    width: int,
    min_leaf: int,
) -> Any:
    if width:
        return score_branches(own, node, entries, levels, n_levels, width)
    return best_subset(own, node, entries, levels, n_levels, min_leaf, TIE * node.loss)


@inline
def _open_absolute(own: Absolute, entries: Entries) -> Any:
    return open_absolute(own, entries, signed(0), len(entries))


@inline
def _cut_absolute(
    own: Absolute, node: Any, entries: Entries, span: Any, bar: float, tie: float
) -> Any:
    first, last, n_extra = span
    whole_span = signed(0), first, last, len(entries) - n_extra, len(entries)
    cut, bar = cut_absolute(own, node, entries, whole_span, bar, tie)
    return cut, max(bar - tie, 0.0), max(bar - tie, 0.0)


@inline
def _group_absolute(
    own: Absolute,
    node: Any,
    entries: Entries,
    levels: Levels,
    n_levels: int,
    width: int,
    min_leaf: int,
) -> Any:
    """Opening the node has numbered its rows from 1 in the order of y."""
    gain, table, child_at = node[0], levels.table, own.links[0]
    value, weight = own.numbers[0], own.numbers[1]
    clear(table, width)
    for level in range(n_levels):
        for at in range(signed(levels.start[level]), signed(levels.start[level + 1])):
            place = own.place[row_at(entries, at)]
            child_at[place] = levels.order[level]
            table[child_at[place], WEIGHT] += weight[place] / 2
    for place in range(1, len(entries) + 1):  # Spend half of a child's weight to reach its median.
        if table[child_at[place], WEIGHT] > 0:
            table[child_at[place], WEIGHT] -= weight[place]
            table[child_at[place], SUMS] = value[place]
    for place in range(1, len(entries) + 1):
        gain -= weight[place] * abs(value[place] - table[child_at[place], SUMS])
    return max(gain, 0.0), max(gain, 0.0)


_open = per_type(Sums=_open_sums, Absolute=_open_absolute)
_cut = per_type(Sums=_cut_sums, Absolute=_cut_absolute)
_group = per_type(Sums=_group_sums, Absolute=_group_absolute)


@lean_kernel
def score_columns(
    criterion: Sums | Absolute,
    levels: Levels,
    entries: Entries,
    is_category: Flags,
    question: Question,
    columns: Ints,
    found: Floats,
) -> None:
    """Fill the lines `columns` of `found`. `levels` is left as the last category column made it."""
    start, n_rows, min_leaf, most_children = question
    node = _open(criterion, entries[len(is_category)][start : start + n_rows])
    loss = node[0]
    for column in columns:
        own, line = entries[column][start : start + n_rows], found[column]
        line[N_CHILDREN] = 0
        if loss <= 0:
            continue
        if is_category[column]:
            n_levels = find_runs(own, signed(0), n_rows, levels.start)
            width = own_branches(levels, n_levels, min_leaf, most_children) if most_children else 0
            if width != 1:
                score, line[GAIN] = _group(criterion, node, own, levels, n_levels, width, min_leaf)
                line[SCORE], line[N_CHILDREN] = score / loss, max(width, 2) * (score >= 0)
            continue
        stop, bar = present_end(own, signed(0), n_rows), -loss
        for gaps_left in range(1 + (stop < n_rows)):
            n_extra = (n_rows - stop) * gaps_left
            first = max(1, min_leaf - n_extra)
            last = min(stop - gaps_left, n_rows - n_extra - min_leaf)
            if first <= last:
                cut, score, gain = _cut(
                    criterion, node, own, (first, last, n_extra), bar, TIE * loss
                )
                if cut >= 0:
                    line[SCORE], line[GAIN], line[N_CHILDREN] = score / loss, gain, 2
                    line[N_BELOW], line[GAP_CHILD], bar = cut, 1 - gaps_left, score + TIE * loss


@lean_kernel
def varying_columns(entries: Entries, start: int, n_rows: int, seed: int, drawn: Ints) -> int:
    """List and count the columns that vary in a node: shuffled, unless `seed` is negative."""
    n_columns, count = len(drawn), 0
    for column in range(n_columns):
        drawn[column] = column
    for turn in range(n_columns):
        pick = turn + next_seed(seed, turn + 3) % (n_columns - turn) if seed >= 0 else turn
        column, drawn[pick] = signed(drawn[pick]), drawn[turn]
        if rank_at(entries[column], start) != rank_at(entries[column], start + n_rows - 1):
            drawn[count] = column
            count += 1
    return count


@lean_kernel
def choose_column(found: Floats, columns: Ints) -> int:
    """The best score; of equals the fewest children, and then the first. -1 if there is none."""
    chosen, best, fewest = -1, -1.0, 0.0
    for column in columns:
        score, n_children = found[column, SCORE], found[column, N_CHILDREN]
        if n_children and score > (best - TIE if n_children < fewest else best + TIE):
            chosen, best, fewest = signed(column), score, n_children
    return chosen


@lean_kernel
def mark_children(
    own: Entries,
    n_below: int,
    gap_child: int,
    run_start: Ints,
    child: Ints,
    branch_of: Ints,
    starts: Ints,
) -> tuple[int, int]:
    """Apply a split to its column. Return (runs of present cells, the child of the gaps or -1).

    With `n_below` 0, `run_start` and `child` hold a category column's levels. For a cut, they are
    set to the runs below it, above it and of gaps.
    """
    has_gaps, n_runs = rank_at(own, len(own) - 1) == MISSING_RANK, 0
    if n_below:
        stop = present_end(own, signed(0), len(own))
        n_runs = 1 + (n_below < stop) + has_gaps
        run_start[0], run_start[1], run_start[2], child[0], child[1] = 0, n_below, stop, 0, 1
        run_start[n_runs], child[n_runs - 1] = len(own), gap_child if has_gaps else 1
    while run_start[n_runs] < len(own):
        n_runs += 1
    for run in range(n_runs):
        starts[child[run] + 1] += run_start[run + 1] - run_start[run]
        for at in range(signed(run_start[run]), signed(run_start[run + 1])):
            branch_of[row_at(own, at)] = child[run]
    for branch in range(1, len(starts)):
        starts[branch] += starts[branch - 1]
    return n_runs - has_gaps, signed(child[n_runs - 1]) if has_gaps else -1
