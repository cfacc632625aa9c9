"""The few shapes that a picture is made of. Units are pixels, and y grows downward."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sapwood.export.typeset import TextStyle

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    stroke: str | None = None
    radius: float = 0.0


class TextLine(NamedTuple):
    x: float
    y: float  # The baseline.
    text: str
    style: TextStyle
    anchor: Anchor = "start"


@dataclass(slots=True)
class Card:
    """Shapes measured from the card's own corner. It grows downward as lines are written."""

    width: float
    height: float = 0.0
    boxes: list[Box] = field(default_factory=list)
    labels: list[TextLine] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0

    def write(self, lines: list[str], style: TextStyle, x: float, anchor: Anchor = "start") -> None:
        for line in lines:
            self.labels.append(TextLine(x, self.height + style.size, line, style, anchor))
            self.height += style.size * 1.3

    def framed(self, fill: str, stroke: str | None, radius: float) -> "Card":
        self.boxes.insert(0, Box(0, 0, self.width, self.height, fill, stroke, radius))
        return self


class Edge(NamedTuple):
    """Two straight lines joined by a quadratic curve, whose control point is the corner."""

    points: tuple[Point, ...]  # The start, the curve's start, the corner, the curve's end, the end.
    width: float
    colour: str


@dataclass(slots=True)
class PlacedNode:
    """A node's card, with the edge that leads to it and the answer written on that edge."""

    node: int
    parent: int  # -1 at the root, which has no answer and no edge.
    segments: str  # The numbers of its leaves: `3`, `3-7`.
    kind: Literal["split", "leaf", "folded"]
    description: str  # Shown on hovering.
    card: Card
    answer: Card | None
    edge: Edge | None = None


@dataclass(frozen=True, slots=True)
class Picture:
    width: float
    height: float
    title: str
    nodes: list[PlacedNode]  # In reading order.
    captions: list[Card]
