"""The tree as indented text: one line for each branch, with the leaves' figures in columns."""

import textwrap

from rich.cells import cell_len

from sapwood.base.notices import InputError
from sapwood.export.branches import ShownBranch, conditions_note, shown_branches
from sapwood.export.decision import decision_words
from sapwood.export.tabular import aligned, padded
from sapwood.export.targets import summaries_of
from sapwood.export.targets.base import LeafTableColumn, NodeSummaries
from sapwood.export.wording import count, counted, phrase, printable, significance_words
from sapwood.tree.fitted import Tree

_MAX_INDENT = 40  # Past this, a line states its depth, so that a chain's text stays small.
_MAX_LABEL_WIDTH = 72  # With no width set, a longer one has its figures on the next line.
_MIN_WIDTH = 40
_ARROW = "  → "


def to_text(tree: Tree, *, max_leaves: int | None = None, width: int | None = None) -> str:
    """Fold the weakest splits to show `max_leaves` ends, and say less where `width` is short."""
    if width is not None and not (isinstance(width, int) and width > 0):
        raise InputError(f"width is a number of characters, or None for any, not {width!r}.")
    width = width and max(width, _MIN_WIDTH)
    branches, summaries = shown_branches(tree, max_leaves), summaries_of(tree)
    indents = _indents(tree, branches)
    ends = [branch for branch in branches if branch.is_end]
    columns = summaries.text_columns()
    headings, cells = _table(summaries, ends, columns)
    max_width = _MAX_LABEL_WIDTH
    if width:
        needed = max(cell_len(_label(tree, end, indents[end.node], 0)) for end in ends)
        if needed + len(_ARROW) + cell_len(headings) > width:
            headings, cells = _table(summaries, ends, [c for c in columns if not c.optional])
        max_width = max(width - len(_ARROW) - cell_len(headings), 0)
    labels = {}
    for branch in branches:
        limit = width and (max_width if branch.is_end else width)
        labels[branch.node] = _label(tree, branch, indents[branch.node], limit)
    label_width = min(max(cell_len(labels[node]) for node in (0, *cells)), max_width)
    lines = _beside(labels[0], " " * len(_ARROW) + headings, label_width)
    if branches[0].is_end:
        lines += _beside("", _ARROW + cells[0], label_width)
    for node in list(labels)[1:]:
        if node in cells:
            lines += _beside(labels[node], _ARROW + cells[node], label_width, indents[node])
        else:
            lines.append(labels[node])
    adjustment = summaries.text_note if summaries.prediction_is_adjusted else ""
    footnote = conditions_note(tree, (branch.condition for branch in branches))
    for note in filter(None, (decision_words(tree), adjustment, footnote)):
        lines += textwrap.wrap(note, width) if width else [note]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _table(
    summaries: NodeSummaries, ends: list[ShownBranch], columns: list[LeafTableColumn]
) -> tuple[str, dict[int, str]]:
    """The headings and each end's figures, aligned in columns."""
    rows = [["predicts", "rows", *(column.heading for column in columns)]]
    for end in ends:
        node, folded, n_rows = end.node, end.folded_leaves, summaries.tree.n_rows[end.node]
        outcome = f"… {end.folded_words}" if folded else summaries.prediction_words(node)
        cells = [
            c.cell(node) if n_rows and not (folded and c.of_prediction) else "-" for c in columns
        ]
        rows.append([outcome, count(n_rows), *cells])
    headings, *lines = aligned(rows)
    return headings, {end.node: line for end, line in zip(ends, lines, strict=True)}


def _indents(tree: Tree, branches: list[ShownBranch]) -> dict[int, str]:
    """The box-drawing characters that start each node's line."""
    indents, stems = {0: ""}, {0: ""}
    for branch in branches[1:]:
        node, parent = branch.node, int(tree.parent[branch.node])
        is_last = node == tree.children(parent)[-1]
        if tree.depth[node] > _MAX_INDENT:
            indents[node] = f"{stems[parent]}[depth {tree.depth[node]}] "
            stems[node] = stems[parent]
        else:
            indents[node] = stems[parent] + ("└ " if is_last else "├ ")
            stems[node] = stems[parent] + ("  " if is_last else "│ ")
    return indents


def _label(tree: Tree, branch: ShownBranch, indent: str, max_width: int | None) -> str:
    """The branch in words, with its list of categories cut to fit `max_width`."""
    test = "" if branch.is_end else significance_words(tree, branch.node)
    tail = f"  [{test}]" if test else ""
    if branch.condition is None:
        target = "all rows" if tree.target is None else printable(tree.target)
        return f"{target} ({counted(tree.n_rows[0])}){tail}"
    column = tree.schema.columns[branch.condition.feature]
    for max_levels in (None, *range(12, 0, -1)):
        label = indent + phrase(column, branch.condition, max_levels=max_levels) + tail
        if max_width is None or cell_len(label) <= max_width:
            break
    return label


def _beside(label: str, figures: str, width: int, indent: str = "") -> list[str]:
    """The figures after the label or, if it is wider than `width`, on a line below it."""
    if cell_len(label) <= width:
        return [padded(label, width) + figures]
    stems = indent.replace("├", "│").replace("└", " ")[:width]
    return [label, padded(stems, width) + figures]
