"""The tree's picture, with its weakest splits folded if it would be too large."""

from markupsafe import Markup

from sapwood.export.branches import shown_branches
from sapwood.export.svg import to_svg
from sapwood.report.html.rendering import render, within_budget
from sapwood.report.speller import Speller
from sapwood.tree.fitted import Tree

_MAX_BYTES, _MAX_LEAVES = 350_000, 128


def picture(tree: Tree, speller: Speller) -> Markup:
    def draw(max_leaves: int) -> Markup:
        ends = [branch for branch in shown_branches(tree, max_leaves) if branch.is_end]
        folded = {branch.node: branch.folded_leaves for branch in ends if branch.folded_leaves}
        svg = to_svg(tree, max_leaves=max_leaves)
        svg = Markup(svg.replace(' xmlns="http://www.w3.org/2000/svg"', "", 1))
        return render(
            "picture", svg=svg, tree=tree, n_ends=len(ends), folded=folded, speller=speller
        )

    return within_budget(_MAX_BYTES, _MAX_LEAVES, draw)
