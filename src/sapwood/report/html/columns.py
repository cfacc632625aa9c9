"""The parts about columns: which ones matter, which splits last, and why each was chosen."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from sapwood.export.wording import GAP_MARK, exact, threshold
from sapwood.report.charts.scores import plain_span, span_axis
from sapwood.report.gains_text import TITLES, score_text
from sapwood.report.html.rendering import render
from sapwood.report.html.tree import condition_words
from sapwood.tree.conditions import Condition, branch_conditions, has_levels, path_to
from sapwood.tree.fitted import Tree

if TYPE_CHECKING:
    from sapwood.workflow.fold_trees import Recurrence
    from sapwood.workflow.inspection import Inspection

_FEWEST_IMPORTANCES, _MOST_IMPORTANCES = 8, 15


def columns(tree: Tree, inspection: "Inspection") -> Markup:
    leading = enumerate(inspection.importances[:_MOST_IMPORTANCES])
    shown = [each for rank, each in leading if rank < _FEWEST_IMPORTANCES or each.drop >= 0.0005]
    spans = [plain_span(each.drop, (each.low, each.high)) for each in shown]
    return render(
        "columns",
        inspection=inspection,
        importances=list(zip(shown, spans, strict=True)),
        axis=span_axis("", spans, 0, 0.05),  # So that noise does not fill the width.
        splits=[_split_cells(tree, each) for each in inspection.recurrences],
        names=tree.schema.names,
    )


def why(tree: Tree, inspection: "Inspection") -> Markup:
    if not inspection.rivals:
        return Markup()
    panels = [
        {
            "gains": gains,
            "column": tree.schema.names[tree.feature[gains.node]],
            "where": _where(tree, gains.node),
        }
        for gains in inspection.rivals
    ]
    return render(
        "why", panels=panels, titles=TITLES, score_text=score_text, sampled=inspection.sampled
    )


def _where(tree: Tree, node: int) -> str:
    words = " and ".join(_briefly(tree, way) for way in path_to(tree, node).values())
    return f"under {words}" if words else "on all rows"


def _briefly(tree: Tree, way: Condition) -> str:
    return "".join(condition_words(tree, way, most=3)).removesuffix(f" {GAP_MARK}")


def _split_cells(tree: Tree, found: "Recurrence") -> dict[str, Any]:
    column, cuts = tree.schema.columns[tree.feature[found.node]], ""
    if found.thresholds and not has_levels(column):
        ends = dict.fromkeys(exact(threshold(column, cut)) for cut in found.thresholds)
        cuts = "cut at " + " to ".join(ends)
    first, *others = branch_conditions(tree, found.node)
    is_cut = len(others) == 1 and first.spans and others[0].spans
    question = _briefly(tree, replace(first, missing=False)) if is_cut else column.name
    return {"found": found, "question": question, "where": _where(tree, found.node), "cuts": cuts}
