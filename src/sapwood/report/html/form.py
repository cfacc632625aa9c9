"""The form whose script walks the tree for a typed row."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup

from sapwood.data.schema import Column
from sapwood.export.branches import ShownBranch, shown_branches
from sapwood.export.targets import summaries_of
from sapwood.export.targets.base import NodeSummaries
from sapwood.export.wording import answer, exact, printable, rounded, threshold
from sapwood.report.html.rendering import render, script, within_budget
from sapwood.report.speller import Speller
from sapwood.tree.fitted import Tree

_FORM_BYTES, _FORM_LEAVES = 750_000, 4_000
_MAX_OPTIONS = 300  # In a drop-down list. More levels than this are typed.


def form(tree: Tree) -> Markup:
    if tree.n_leaves == 1:
        return Markup()
    return within_budget(_FORM_BYTES, _FORM_LEAVES, partial(_form, tree))


def form_script(speller: Speller) -> str:
    return script("try").replace("EXPLAIN_COMMAND", speller.command("predict", explain=True))


def _form(tree: Tree, max_leaves: int) -> Markup:
    branches, summaries = shown_branches(tree, max_leaves), summaries_of(tree)
    splits_on: dict[int, list[int]] = {}
    for node in sorted((b.node for b in branches if not b.is_end), key=lambda n: -tree.n_rows[n]):
        splits_on.setdefault(int(tree.feature[node]), []).append(node)
    return render(
        "form",
        fields=[_field(tree, feature, nodes) for feature, nodes in splits_on.items()],
        nodes={branch.node: _node_record(summaries, branch) for branch in branches},
        unused=len(tree.schema.columns) - len(splits_on),
        target=tree.target,
    )


def _field(tree: Tree, feature: int, nodes: list[int]) -> dict[str, Any]:
    column = tree.schema.columns[feature]
    codes: Any = range(2 if column.kind == "boolean" else len(column.levels))
    if is_free_text := len(codes) > _MAX_OPTIONS and column.kind == "category":
        # Any other text goes where gaps go, so only the levels that go elsewhere are needed.
        rules = ((*tree.rule(node), tree.missing_child[node]) for node in nodes)
        others = [levels[child != missing_child] for levels, child, missing_child in rules]
        codes = np.unique(np.concatenate(others)).astype(int)
    return {
        "feature": feature,
        "name": column.name,
        "kind": "typed" if is_free_text else column.kind,
        "options": [(int(code), exact(column.decode(code))) for code in codes],
        "hint": _range_words(column),
    }


def _range_words(column: Column) -> str:
    if column.kind != "number" or column.low is None or column.high is None:
        return ""
    return f"{rounded(column.low)} to {rounded(column.high)}".replace(",", "")


def _node_record(summaries: NodeSummaries, branch: ShownBranch) -> dict[str, Any]:
    """One node, as try.js reads it.

    `way` labels the branch that leads here. A leaf `says` its prediction and `why`. A split `asks`
    about a column, and sends a missing value to `gap`. Its last cut is infinite, and is left out.
    """
    tree, node, record = summaries.tree, branch.node, dict[str, Any]()
    if (condition := branch.condition) is not None and condition.spans:
        column = tree.schema.columns[condition.feature]
        record["way"] = answer(column, replace(condition, missing=False))
    if branch.folded_leaves:
        return record | {"folded": branch.folded_leaves}
    if branch.is_end:
        prediction = summaries.prediction_words(node)
        evidence = printable(summaries.evidence([node]))
        return record | {"says": prediction, "why": evidence}
    column, (values, children) = tree.schema.columns[tree.feature[node]], tree.rule(node)
    first, missing_child = int(tree.first_child[node]), int(tree.missing_child[node])
    record |= {"asks": int(tree.feature[node]), "gap": first + missing_child}
    if column.kind == "category":
        is_listed = children != missing_child
        levels, children = values[is_listed].astype(int), children[is_listed]
        return record | {"levels": levels.tolist(), "to": (first + children).tolist()}
    cuts = values[:-1].tolist()
    if column.kind == "long":  # As text, since JSON's numbers stop being exact at 2**53.
        cuts = [str(threshold(column, cut)) for cut in cuts]
    return record | {"cuts": cuts, "to": (first + children).tolist()}
