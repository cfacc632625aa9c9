"""The picture's colours. Okabe and Ito's set stays distinct for colour-blind readers."""

from sapwood.export.decision import positive_class
from sapwood.tree.fitted import Tree

INK, MUTED, RULE, PAPER = "#1f2933", "#52606d", "#b8c1cc", "#ffffff"
BLUE, VERMILION = "#0072b2", "#d55e00"
_CLASS_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", VERMILION, "#f0e442", "#333333")


def tint(colour: str, strength: float) -> str:
    """Mix with white: strength 1 is the colour itself."""
    return "#" + "".join(
        f"{round(255 - (255 - c) * strength):02x}" for c in bytes.fromhex(colour[1:])
    )


class Palette:
    """A colour for each class of a tree."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        n_classes = len(tree.classes or ())
        # Empty for regression, and where there are more classes than anyone could tell apart.
        self.classes = _CLASS_COLOURS[:n_classes] if n_classes <= len(_CLASS_COLOURS) else ()
        if n_classes == 2:
            self.classes = (BLUE, VERMILION) if positive_class(tree) else (VERMILION, BLUE)

    def colour(self, node: int) -> str:
        return self.classes[self._tree.decided_class[node]] if self.classes else BLUE
