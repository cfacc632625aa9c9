"""The tree's picture on the page."""

from markupsafe import Markup

from sapwood.export.branches import shown_branches
from sapwood.export.svg import to_svg
from sapwood.report.html.rendering import render, within_budget
from sapwood.report.speller import Speller
from sapwood.tree.fitted import Tree

_PICTURE_BYTES, _PICTURE_LEAVES = 350_000, 128


def picture(tree: Tree, speller: Speller) -> Markup:
    """The weakest splits are folded if the picture would be too large."""

    def draw(max_leaves: int) -> Markup:
        ends = [branch for branch in shown_branches(tree, max_leaves) if branch.is_end]
        folded = {branch.node: branch.folded_leaves for branch in ends if branch.folded_leaves}
        svg = to_svg(tree, max_leaves=max_leaves)
        svg = Markup(svg.replace(' xmlns="http://www.w3.org/2000/svg"', "", 1))
        return render(
            "picture", svg=svg, tree=tree, n_ends=len(ends), folded=folded, speller=speller
        )

    return within_budget(_PICTURE_BYTES, _PICTURE_LEAVES, draw)
