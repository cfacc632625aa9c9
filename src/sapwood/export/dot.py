"""The tree in Graphviz's DOT language."""

import re
import textwrap

from sapwood.export.branches import conditions_note, shown_branches
from sapwood.export.decision import decision_words
from sapwood.export.palette import INK, PAPER
from sapwood.export.targets import summaries_of
from sapwood.export.wording import answer, counted, printable, question, significance_words
from sapwood.tree.fitted import Tree

_CLAUSE_BREAK = re.compile(r" (?=\(95%)|[;,] (?=the model|range)")
_MAX_LEVELS = 200  # Graphviz cannot read a string of more than 16 kB.


def to_dot(tree: Tree, *, max_leaves: int | None = None) -> str:
    branches, summaries = shown_branches(tree, max_leaves), summaries_of(tree)
    footnote = conditions_note(tree, (branch.condition for branch in branches))
    notes = [printable(tree.target or ""), decision_words(tree), footnote]
    font = f'fontname="Helvetica", fontsize=11, fontcolor="{INK}"'
    lines = [
        f"graph [label={_label(notes, 100)}, labelloc=t, ordering=out, {font}];",
        f'node [shape=box, style="rounded,filled", fillcolor="{PAPER}", color="#7b8794", {font}];',
        f"edge [arrowhead=none, {font}];",
    ]
    for branch in branches:
        node, condition = branch.node, branch.condition
        if branch.is_end:
            folded = f"{branch.folded_words}, folded"
            headline = folded if branch.folded_leaves else summaries.prediction_words(node)
            label = _label([headline, *_CLAUSE_BREAK.split(str(summaries.evidence([node])))])
            lines.append(f'{node} [label={label}, fillcolor="{summaries.fill_colour(node)}"];')
        else:
            size, test = counted(tree.n_rows[node]), significance_words(tree, node)
            lines.append(f"{node} [label={_label([question(tree, node), size, test])}];")
        if condition is not None:
            column = tree.schema.columns[condition.feature]
            label = _label([answer(column, condition, _MAX_LEVELS)])
            width = 1 + 7 * (tree.n_rows[node] / max(tree.n_rows[0], 1))
            style = f'penwidth={width:.1f}, color="{summaries.edge_colour(node)}"'
            lines.append(f"{tree.parent[node]} -> {node} [label={label}, {style}];")
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _label(paragraphs: list[str], width: int = 40) -> str:
    """Graphviz reads backslash codes and HTML entities even in a plain string."""
    lines = [line for text in paragraphs for line in textwrap.wrap(text, width)]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(f" {line.translate(escapes)} " for line in lines) + '"'
