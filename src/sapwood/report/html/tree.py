"""The parts about the tree itself: its picture, its rules, and the form that walks it."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from sapwood.data.schema import Column
from sapwood.evaluation.summaries.leaves import leaf_outcomes
from sapwood.export.branches import Branch, conditions_note, shown_branches
from sapwood.export.cards import MOST_LEVELS
from sapwood.export.evidence import (
    amount,
    decision_words,
    evidence,
    is_adjusted,
    positive_class,
    prediction_words,
)
from sapwood.export.palette import BLUE, VERMILION, Palette
from sapwood.export.svg import to_svg
from sapwood.export.wording import answer, exact, percent, printable, rounded, threshold
from sapwood.report.charts.axes import number_axis, share_axis
from sapwood.report.charts.scores import plain_span
from sapwood.report.html.rendering import render, within
from sapwood.tree.conditions import Condition, Path, nodes_to, walk
from sapwood.tree.fitted import MEAN, Decision, Tree

if TYPE_CHECKING:
    from sapwood.workflow.sealing import Tested

# Each part's most leaves and bytes. Together they keep any report under 2 MB.
_PICTURE, _RULES, _FORM = (350_000, 128), (300_000, 200), (750_000, 4_000)
_MOST_OPTIONS = 300  # In a drop-down list. More levels than this are typed.


def as_seen(tree: Tree, positive: Any) -> Tree:
    """The tree, stating its rates for the class that the user chose, if no prediction changes."""
    if positive not in (tree.classes or ()) or tree.decision is not None:
        return tree
    place = (tree.classes or ()).index(positive)
    if place == positive_class(tree):
        return tree
    for cut in (0.5, 0.500001):
        turned = replace(tree, decision=Decision(place, cut))
        if (turned.decided_class == tree.decided_class)[tree.is_leaf].all():
            return turned
    return tree


def picture(tree: Tree) -> Markup:
    def make(most: int) -> Markup:
        ends = [branch for branch in shown_branches(tree, most) if branch.is_end]
        folded = {branch.node: branch.folded_leaves for branch in ends if branch.folded_leaves}
        drawn = to_svg(tree, max_leaves=most).replace(' xmlns="http://www.w3.org/2000/svg"', "", 1)
        return render("picture", svg=Markup(drawn), tree=tree, n_ends=len(ends), folded=folded)

    return within(*_PICTURE, make)


def rules(tree: Tree, tested: "Tested | None" = None) -> Markup:
    return within(*_RULES, lambda most: _rule_table(tree, tested, most))


def condition_words(tree: Tree, way: Condition, most: int = MOST_LEVELS) -> tuple[str, str]:
    """A column's name, and what follows it: ("age", " ≤ 9.5"), or ("sex", ": male")."""
    column = tree.schema.columns[way.feature]
    return column.name, (" " if way.spans else ": ") + answer(column, way, most)


def _rule_table(tree: Tree, tested: "Tested | None", most: int) -> Markup:
    paths, palette, positive = _largest_leaves(tree, most), Palette(tree), positive_class(tree)
    held_out = {}
    if tested is not None:
        truth = tested.evaluation.predictions.encoded
        held_out = leaf_outcomes(tree, tested.leaves, truth, list(paths))
    rows, is_regression = [], tree.classes is None
    for leaf, path in paths.items():
        found = evidence(tree, [leaf])
        value = found.mean if is_regression else found.rate
        rated = tree.decided_class[leaf] if positive is None else positive
        rows.append(
            {
                "leaf": leaf,
                "conditions": [condition_words(tree, way) for way in path.values()],
                "outcome": prediction_words(tree, leaf),
                "colour": palette.colour(leaf),
                "model": float(tree.value[leaf, rated]),
                "rows": found.rows,
                "interval": found.interval,
                "span": plain_span(math.nan if value is None else value, found.interval),
                "test": held_out.get(leaf),
            }
        )
    spans: list[Any] = [row["span"] for row in rows]
    seen = tree.observed[0]
    overall = seen[MEAN] if is_regression else seen[positive or 0] / seen.sum()
    return render(
        "rules",
        rules=rows,
        tree=tree,
        tested=tested is not None,
        rate_of=None if positive is None else exact((tree.classes or ())[positive]),
        overall=float(overall) if is_regression or positive is not None else math.nan,
        axis=number_axis("", [span.value for span in spans], overall)
        if is_regression
        else share_axis("", [span.high for span in spans]),
        colour=BLUE if positive is None else VERMILION,
        words=lambda value: (
            "–" if value != value else amount(tree, value) if is_regression else percent(value)
        ),
        adjusted=is_adjusted(tree),
        coloured=bool(palette.classes),
        notes=[
            decision_words(tree),
            conditions_note(tree, [way for path in paths.values() for way in path.values()]),
        ],
    )


def _largest_leaves(tree: Tree, most: int) -> dict[int, Path]:
    """The leaves with the most rows, in reading order, each with its merged conditions."""
    leaves = np.flatnonzero(tree.is_leaf)
    wanted = set(leaves[np.argsort(-tree.n_rows[leaves], kind="stable")[:most]].tolist())
    aside = set(range(tree.n_nodes)).difference(*(nodes_to(tree, leaf) for leaf in wanted))
    return {
        node: path for node, _, path in walk(tree, aside) if node in wanted and all(path.values())
    }


def form(tree: Tree) -> Markup:
    return within(*_FORM, lambda most: _form(tree, most)) if tree.n_leaves > 1 else Markup()


def _form(tree: Tree, most: int) -> Markup:
    branches = shown_branches(tree, most)
    asked: dict[int, list[int]] = {}
    for node in sorted((b.node for b in branches if not b.is_end), key=lambda n: -tree.n_rows[n]):
        asked.setdefault(int(tree.feature[node]), []).append(node)
    return render(
        "form",
        fields=[_field(tree, feature, nodes) for feature, nodes in asked.items()],
        nodes={branch.node: _step(tree, branch) for branch in branches},
        unused=len(tree.schema.columns) - len(asked),
        target=tree.target,
    )


def _field(tree: Tree, feature: int, nodes: list[int]) -> dict[str, Any]:
    column = tree.schema.columns[feature]
    codes: Any = range(2 if column.kind == "boolean" else len(column.levels))
    if is_typed := len(codes) > _MOST_OPTIONS and column.kind == "category":
        # Any other text goes where gaps go, so only the levels that go elsewhere are needed.
        rules = ((*tree.rule(node), tree.missing_child[node]) for node in nodes)
        codes = np.unique(np.concatenate([v[child != gap] for v, child, gap in rules])).astype(int)
    return {
        "feature": feature,
        "name": column.name,
        "kind": "typed" if is_typed else column.kind,
        "options": [(int(code), exact(column.decode(code))) for code in codes],
        "hint": _range_words(column),
    }


def _range_words(column: Column) -> str:
    if column.kind != "number" or column.low is None or column.high is None:
        return ""
    return f"{rounded(column.low)} to {rounded(column.high)}".replace(",", "")


def _step(tree: Tree, branch: Branch) -> dict[str, Any]:
    """One node, as try.js reads it. The last cut of a rule is infinite, and is left out."""
    node, step = branch.node, dict[str, Any]()
    if (way := branch.condition) is not None and way.spans:
        step["way"] = answer(tree.schema.columns[way.feature], replace(way, missing=False))
    if branch.folded_leaves:
        return step | {"folded": branch.folded_leaves}
    if branch.is_end:
        return step | {
            "says": prediction_words(tree, node),
            "why": printable(evidence(tree, [node])),
        }
    column, (values, children) = tree.schema.columns[tree.feature[node]], tree.rule(node)
    first, gap = int(tree.first_child[node]), int(tree.missing_child[node])
    step |= {"asks": int(tree.feature[node]), "gap": first + gap}
    if column.kind == "category":
        levels, children = values[children != gap].astype(int), children[children != gap]
        return step | {"levels": levels.tolist(), "to": (first + children).tolist()}
    cuts = values[:-1].tolist()
    if column.kind == "long":  # As text, since JSON's numbers stop being exact at 2**53.
        cuts = [str(threshold(column, cut)) for cut in cuts]
    return step | {"cuts": cuts, "to": (first + children).tolist()}
