"""The tree as indented text: one line for each branch, with the leaves' figures in columns."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

from rich.cells import cell_len

from sapwood.base.notices import InputError
from sapwood.export.branches import Branch, footnote, shown_branches
from sapwood.export.evidence import (
    amount,
    decision_words,
    is_adjusted,
    positive_class,
    prediction_words,
    significance_words,
)
from sapwood.export.wording import count, counted, exact, percent, phrase, printable
from sapwood.tree.fitted import HIGHEST, LOWEST, MEAN, Tree

_DEEPEST_INDENT = 40  # Past this, a line states its depth, so that a chain's text stays small.
_WIDEST_BRANCH = 72  # With no width set, a longer one has its figures on the next line.
_NARROWEST = 40
_MOST_COUNTED_CLASSES, _WIDEST_CLASS_HEADINGS = 4, 24
_ARROW = "  → "


class _Figure(NamedTuple):
    heading: str
    cell: Callable[[int], str]
    optional: bool = False  # Left out where the width is short.
    of_prediction: bool = False  # Meaningless for a folded branch.


def to_text(tree: Tree, *, max_leaves: int | None = None, width: int | None = None) -> str:
    """Fold the weakest splits to show `max_leaves` ends, and say less where `width` is short."""
    if width is not None and not (isinstance(width, int) and width > 0):
        raise InputError(f"width is a number of characters, or None for any, not {width!r}.")
    width = width and max(width, _NARROWEST)
    branches = shown_branches(tree, max_leaves)
    indents = _indents(tree, branches)
    ends = [branch for branch in branches if branch.is_end]
    figures = _amount_figures(tree) if tree.classes is None else _class_figures(tree)
    headings, cells = _table(tree, ends, figures)
    room = _WIDEST_BRANCH
    if width:
        needed = max(cell_len(_label(tree, end, indents[end.node], 0)) for end in ends)
        if needed + len(_ARROW) + cell_len(headings) > width:
            headings, cells = _table(tree, ends, [each for each in figures if not each.optional])
        room = max(width - len(_ARROW) - cell_len(headings), 0)
    labels = {
        each.node: _label(
            tree, each, indents[each.node], width and (room if each.is_end else width)
        )
        for each in branches
    }
    column = min(max(cell_len(labels[node]) for node in (0, *cells)), room)
    lines = _beside(labels[0], " " * len(_ARROW) + headings, column)
    if branches[0].is_end:
        lines += _beside("", _ARROW + cells[0], column)
    for node in list(labels)[1:]:
        if node in cells:
            lines += _beside(labels[node], _ARROW + cells[node], column, indents[node])
        else:
            lines.append(labels[node])
    for note in filter(None, (decision_words(tree), _adjustment(tree), footnote(tree, branches))):
        lines += textwrap.wrap(note, width) if width else [note]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _amount_figures(tree: Tree) -> list[_Figure]:
    def figure(heading: str, place: int) -> _Figure:
        return _Figure(
            heading, lambda node: amount(tree, tree.observed[node, place]), place != MEAN
        )

    extremes = [figure("lowest", LOWEST), figure("highest", HIGHEST)]
    return [figure("mean", MEAN)] * is_adjusted(tree) + extremes


def _class_figures(tree: Tree) -> list[_Figure]:
    """Counts, then the share of the positive class or, among many, of the predicted one."""
    observed, positive = tree.observed, positive_class(tree)
    labels = [exact(label) for label in tree.classes or ()]
    rated = tree.decided_class if positive is None else [positive] * tree.n_nodes
    name = "right" if positive is None else labels[positive]

    def counts_of(place: int) -> _Figure:
        return _Figure(labels[place], lambda node: count(observed[node, place]), place != positive)

    def of_rated(heading: str, cell: Callable[[int, int], str]) -> _Figure:
        return _Figure(heading, lambda node: cell(node, rated[node]), False, positive is None)

    if len(labels) <= _MOST_COUNTED_CLASSES and cell_len("".join(labels)) <= _WIDEST_CLASS_HEADINGS:
        figures = [counts_of(place) for place in range(len(labels))]
    else:
        figures = [of_rated(name, lambda node, place: count(observed[node, place]))]
    heading = "%" if figures[-1].heading == name and cell_len(name) > 3 else f"% {name}"
    figures.append(
        of_rated(heading, lambda n, place: percent(observed[n, place] / observed[n].sum()))
    )
    model = of_rated("model", lambda node, place: percent(tree.value[node, place]))
    return figures + [model] * is_adjusted(tree)


def _table(tree: Tree, ends: list[Branch], figures: list[_Figure]) -> tuple[str, dict[int, str]]:
    """The headings and each end's figures, aligned in columns."""
    rows = [["predicts", "rows", *(figure.heading for figure in figures)]]
    for end in ends:
        node, folded = end.node, end.folded_leaves
        outcome = (
            f"… {counted(folded, 'leaf', 'leaves')}" if folded else prediction_words(tree, node)
        )
        cells = [
            figure.cell(node)
            if tree.n_rows[node] and not (folded and figure.of_prediction)
            else "-"
            for figure in figures
        ]
        rows.append([outcome, count(tree.n_rows[node]), *cells])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    headings, *lines = (
        _padded(first, widths[0])
        + "".join(
            " " * (width + 2 - cell_len(cell)) + cell
            for cell, width in zip(rest, widths[1:], strict=True)
        )
        for first, *rest in rows
    )
    return headings, {end.node: line for end, line in zip(ends, lines, strict=True)}


def _adjustment(tree: Tree) -> str:
    if not is_adjusted(tree):
        return ""
    if tree.classes is None:
        return '"predicts" is the model\'s own estimate; the other figures are of real rows.'
    return '"model" is the probability after weights or shrinkage; the rest are real rows.'


def _indents(tree: Tree, branches: list[Branch]) -> dict[int, str]:
    indents, stems = {0: ""}, {0: ""}
    for branch in branches[1:]:
        node, parent = branch.node, int(tree.parent[branch.node])
        is_last = node == tree.children(parent)[-1]
        if tree.depth[node] > _DEEPEST_INDENT:
            indents[node] = f"{stems[parent]}[depth {tree.depth[node]}] "
            stems[node] = stems[parent]
        else:
            indents[node] = stems[parent] + ("└ " if is_last else "├ ")
            stems[node] = stems[parent] + ("  " if is_last else "│ ")
    return indents


def _label(tree: Tree, branch: Branch, indent: str, room: int | None) -> str:
    """The branch in words, with its list of categories cut as far as the room demands."""
    test = "" if branch.is_end else significance_words(tree, branch.node)
    tail = f"  [{test}]" if test else ""
    if branch.condition is None:
        target = "all rows" if tree.target is None else printable(tree.target)
        return f"{target} ({counted(tree.n_rows[0])}){tail}"
    column = tree.schema.columns[branch.condition.feature]
    for most in (None, *range(12, 0, -1)):
        label = indent + phrase(column, branch.condition, most=most) + tail
        if room is None or cell_len(label) <= room:
            break
    return label


def _beside(label: str, figures: str, column: int, indent: str = "") -> list[str]:
    if cell_len(label) <= column:
        return [_padded(label, column) + figures]
    stems = indent.replace("├", "│").replace("└", " ")[:column]
    return [label, _padded(stems, column) + figures]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
