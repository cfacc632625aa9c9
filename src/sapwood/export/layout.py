"""Where everything stands in the picture, which the SVG and the matplotlib views both draw.

A tree runs along one axis and spreads across the other. Each subtree has a band of its own
across, wide enough for all that it holds, so nothing can overlap. The leaves line up at the end.
"""

import math
from typing import Literal

from sapwood.base.notices import InputError
from sapwood.export.branches import Branch, footnote, shown_branches
from sapwood.export.cards import MOST_LEVELS, Cards, notes_card
from sapwood.export.evidence import decision_words, evidence, prediction_words
from sapwood.export.shapes import Card, Edge, Picture, PlacedNode, Point
from sapwood.export.wording import phrase, printable
from sapwood.tree.fitted import Tree

Direction = Literal["auto", "down", "right"]

_MARGIN = 20
_NARROWEST, _WIDEST_DOWNWARD = 380, 1000
_LEAF_WIDTH = {"down": 148, "right": 236}
_BAND_GAP = {"down": 14, "right": 7}
_STUB = 12  # The bare stretch of an edge on each side of its answer.
_CORNER, _CLEARANCE = 12, 20
_THINNEST, _THICKEST = 1.5, 15


def lay_out(tree: Tree, direction: Direction = "auto", max_leaves: int | None = None) -> Picture:
    """A small tree grows downward. A larger one runs to the right, to be read like a list."""
    if direction not in ("auto", "down", "right"):
        raise InputError(f"direction must be 'auto', 'down' or 'right', not {direction!r}.")
    branches, cards = shown_branches(tree, max_leaves), Cards(tree)
    if direction != "auto":
        return _picture(cards, branches, direction)
    if sum(branch.is_end for branch in branches) * _LEAF_WIDTH["down"] <= _WIDEST_DOWNWARD:
        picture = _picture(cards, branches, "down")
        if picture.width <= _WIDEST_DOWNWARD + 2 * _MARGIN:
            return picture
    return _picture(cards, branches, "right")


def _picture(cards: Cards, branches: list[Branch], direction: str) -> Picture:
    tree = cards.tree
    nodes = [_unplaced(cards, branch, _LEAF_WIDTH[direction]) for branch in branches]
    if direction == "down":
        _level([placed.card for placed in nodes if placed.kind != "split"])
    plan = _Plan(nodes, direction)
    tree_width, tree_height = plan.point(plan.length, plan.breadth)
    width = max(tree_width, _NARROWEST)
    title = "Decision tree" if tree.target is None else printable(tree.target)
    heading = cards.heading(title, width)
    heading.x = heading.y = _MARGIN
    top = heading.y + heading.height + 14
    plan.place(_MARGIN + (width - tree_width) / 2, top)
    for placed in nodes[1:]:
        share = min(tree.n_rows[placed.node] / max(tree.n_rows[0], 1), 1.0)
        thickness = _THINNEST + (_THICKEST - _THINNEST) * share
        placed.edge = plan.edge(placed, thickness, cards.palette.edge(placed.node))
    notes = notes_card(
        [decision_words(tree), _figures_note(cards), footnote(tree, branches)], width
    )
    notes.x, notes.y = _MARGIN, top + tree_height + 16
    size = math.ceil(width + 2 * _MARGIN), math.ceil(notes.y + notes.height + _MARGIN)
    return Picture(*size, title, nodes, [heading, notes])


def _level(row: list[Card]) -> None:
    """Give the cards of a row one height."""
    height = max(card.height for card in row)
    for card in row:
        card.height, card.boxes[0] = height, card.boxes[0]._replace(height=height)


def _figures_note(cards: Cards) -> str:
    note = "Thicker lines carry more rows."
    if not cards.adjusted:
        return f"{note} Figures are of training rows."
    if cards.tree.classes is None:
        return f"{note} Predictions are the model's estimates; means and ranges are of real rows."
    return f"{note} Counts and bars are real rows; “model” is the share after weights or shrinkage."


def _unplaced(cards: Cards, branch: Branch, leaf_width: float) -> PlacedNode:
    tree, node, condition = cards.tree, branch.node, branch.condition
    way = (
        "All rows"
        if condition is None
        else phrase(tree.schema.columns[condition.feature], condition, "say", MOST_LEVELS)
    )
    outcome = "" if tree.n_children[node] else f"Predicts {prediction_words(tree, node)}\n"
    return PlacedNode(
        node=node,
        parent=int(tree.parent[node]),
        kind="folded" if branch.folded_leaves else "leaf" if branch.is_end else "split",
        description=f"{way}\n{outcome}{evidence(tree, [node])}",
        card=cards.leaf(branch, leaf_width) if branch.is_end else cards.question(node),
        answer=None if condition is None else cards.answer(condition),
    )


class _Plan:
    """Each node's middle across the tree, and where its card and answer start along it."""

    def __init__(self, nodes: list[PlacedNode], direction: str) -> None:
        self.nodes = {placed.node: placed for placed in nodes}
        self.downward, self.gap = direction == "down", _BAND_GAP[direction]
        self.children: dict[int, list[PlacedNode]] = {node: [] for node in self.nodes}
        for placed in nodes[1:]:
            self.children[placed.parent].append(placed)
        self.middle: dict[int, float] = {}
        self.start, self.answer_start = {0: 0.0}, dict[int, float]()
        self.breadth = self._spread()
        self.length = self._advance()

    def point(self, along: float, across: float) -> Point:
        """Swapping is its own inverse, so this also turns (x, y) into (along, across)."""
        return (across, along) if self.downward else (along, across)

    def place(self, left: float, top: float) -> None:
        for node, placed in self.nodes.items():
            for card, starts in ((placed.card, self.start), (placed.answer, self.answer_start)):
                if card is not None:
                    x, y = self.point(starts[node], self.middle[node] - self._size(card)[1] / 2)
                    card.x, card.y = left + x, top + y

    def edge(self, child: PlacedNode, width: float, colour: str) -> Edge:
        """From the parent's centre, across to the child's line, then along it into the child."""
        (along, across), (end, line) = self._centre(self.nodes[child.parent]), self._centre(child)
        radius = min(_CORNER, abs(line - across))
        start, corner = self.point(along, across), self.point(along, line)
        a = self.point(along, line - math.copysign(radius, line - across))
        b = self.point(along + radius, line)
        return Edge(start, a, corner, b, self.point(end, line), width, colour)

    def _size(self, card: Card | None) -> Point:
        return (0.0, 0.0) if card is None else self.point(card.width, card.height)

    def _centre(self, placed: PlacedNode) -> Point:
        card = placed.card
        return self.point(card.x + card.width / 2, card.y + card.height / 2)

    def _spread(self) -> float:
        before: dict[int, float] = {}  # How far each band reaches on either side of its node.
        after: dict[int, float] = {}
        offset: dict[int, float] = {}
        for node, placed in reversed(self.nodes.items()):
            half = max(self._size(placed.card)[1], self._size(placed.answer)[1]) / 2
            before[node] = after[node] = half
            if family := [child.node for child in self.children[node]]:
                reached: float = -self.gap
                for child in family:
                    offset[child] = reached + self.gap + before[child]
                    reached = offset[child] + after[child]
                # Two edges must leave from the question's sides, and not graze its corners.
                apart = self._size(placed.card)[1] + _CLEARANCE
                if (
                    len(family) == 2
                    and (short := apart - offset[family[1]] + offset[family[0]]) > 0
                ):
                    offset[family[1]] += short
                    reached += short
                inner = family[(len(family) - 1) // 2], family[len(family) // 2]
                centre = (offset[inner[0]] + offset[inner[1]]) / 2
                offset.update({child: offset[child] - centre for child in family})
                before[node], after[node] = max(half, centre), max(half, reached - centre)
        for node, placed in self.nodes.items():
            self.middle[node] = self.middle[placed.parent] + offset[node] if node else before[0]
        return before[0] + after[0]

    def _advance(self) -> float:
        for node, placed in self.nodes.items():
            family, (length, breadth) = self.children[node], self._size(placed.card)
            past = self.start[node] + length + _STUB
            # Where they clear the question, the answers tuck in beside it and save room.
            tucked = not self.downward and all(
                abs(self.middle[child.node] - self.middle[node]) * 2
                >= breadth + self._size(child.answer)[1] + 8
                for child in family
            )
            first = self.start[node] + length / 2 + _CORNER + 6 if tucked else past
            longest = max((self._size(child.answer)[0] for child in family), default=0.0)
            for child in family:
                own = longest if self.downward else self._size(child.answer)[0]
                self.answer_start[child.node] = first
                self.start[child.node] = max(first + own + _STUB, past)
        ends = [node for node, family in self.children.items() if not family]
        line = max(self.start[node] for node in ends)
        self.start.update(dict.fromkeys(ends, line))
        return line + max(self._size(self.nodes[node].card)[0] for node in ends)
