"""The tree as if-then rules. Every row meets exactly one, so their order does not matter."""

from collections import defaultdict

from sapwood.data.schema import Level
from sapwood.export.branches import conditions_note
from sapwood.export.decision import decision_words
from sapwood.export.targets import summaries_of
from sapwood.export.wording import phrase, printable
from sapwood.tree.conditions import Path, walk
from sapwood.tree.fitted import Tree

Region = tuple[Path, list[int]]  # Merged conditions, and the leaves that they cover.


def to_rules(tree: Tree, *, merge: bool = True) -> str:
    regions, summaries, blocks = rule_regions(tree, merge), summaries_of(tree), []
    target = "predict" if tree.target is None else f"{printable(tree.target)} ="
    for path, leaves in regions:
        tests = "\n AND ".join(phrase(tree.schema.columns[f], path[f]) for f in path) or "any row"
        outcome, evidence = summaries.prediction_words(leaves[0]), summaries.evidence(leaves)
        blocks.append(f"IF   {tests}\nTHEN {target} {outcome}\n     {evidence}")
    footnote = conditions_note(tree, (each for path, _ in regions for each in path.values()))
    notes = "\n".join(filter(None, [decision_words(tree), footnote]))
    return "\n\n".join(filter(None, [*blocks, notes])) + "\n"


def rule_regions(tree: Tree, merge: bool = True) -> list[Region]:
    """The rules in reading order: one for each leaf, or with `merge` for each set of neighbours."""
    regions = [
        (_simplified(tree, path), [node])
        for node, _, path in walk(tree)
        if not tree.n_children[node] and all(path.values())
    ]
    return _merged(tree, regions) if merge else regions


def _simplified(tree: Tree, path: Path) -> Path:
    """Drop the conditions that every cell meets."""
    return {
        feature: condition
        for feature, condition in path.items()
        if not (condition.missing and condition.takes_every_value(tree.schema.columns[feature]))
    }


def _merged(tree: Tree, regions: list[Region]) -> list[Region]:
    """Collapse each subtree that has one prediction, then join neighbours until none is left."""
    predictions = [*map(summaries_of(tree).prediction, range(tree.n_nodes))]
    position = {leaves[0]: position for position, (_, leaves) in enumerate(regions)}
    by_outcome: dict[Level, list[Region]] = defaultdict(list)
    for region in _agreeing_subtrees(tree, set(position), predictions):
        by_outcome[predictions[region[1][0]]].append(region)
    merged = []
    for group in by_outcome.values():
        n_before = None
        while 1 < len(group) != n_before:
            n_before = len(group)
            for feature in sorted({feature for path, _ in group for feature in path}):
                group = _joined_along(tree, group, feature)
        merged += [(path, sorted(leaves, key=position.__getitem__)) for path, leaves in group]
    return sorted(merged, key=lambda region: position[region[1][0]])


def _agreeing_subtrees(tree: Tree, reachable: set[int], predictions: list[Level]) -> list[Region]:
    """The largest subtrees whose reachable leaves all make one prediction."""
    outcomes: list[set[Level]] = [set() for _ in range(tree.n_nodes)]
    for node in reversed(range(tree.n_nodes)):
        if node in reachable:
            outcomes[node].add(predictions[node])
        if node:  # Two outcomes are enough to know that a subtree disagrees.
            outcomes[tree.parent[node]].update(list(outcomes[node])[:2])
    regions: list[Region] = []
    for node, _, path in walk(tree):
        if len(outcomes[node]) == 1 and (node == 0 or len(outcomes[tree.parent[node]]) > 1):
            regions.append((_simplified(tree, path), []))
        if node in reachable:
            regions[-1][1].append(node)
    return regions


def _joined_along(tree: Tree, regions: list[Region], feature: int) -> list[Region]:
    """Join the regions that differ in this column alone, where the join leaves no hole."""
    joined, groups = [], defaultdict(list)
    for path, leaves in regions:
        if feature in path:
            others = frozenset(path[other] for other in path if other != feature)
            groups[others].append((path, leaves))
        else:
            joined.append((path, leaves))
    for group in groups.values():
        (path, leaves), *rest = sorted(group, key=lambda region: region[0][feature].spans)
        for next_path, next_leaves in rest:
            first, second = path[feature], next_path[feature]
            either = first | second
            if len(either.spans) <= max(len(first.spans), len(second.spans)):
                path, leaves = path | {feature: either}, leaves + next_leaves
            else:
                joined.append((path, leaves))
                path, leaves = next_path, next_leaves
        joined.append((_simplified(tree, path), leaves))
    return joined
