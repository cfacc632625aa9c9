import pytest

from sapwood.data.encode import encode_as
from sapwood.tree.conditions import branch_conditions, path_to, walk
from sapwood.tree.route import route
from tests.export.trees import random_tree


@pytest.mark.parametrize("seed", range(15))
def test_a_row_meets_the_merged_conditions_of_its_own_leaf_and_of_no_other(seed):
    tree, rows = random_tree(seed)
    values = encode_as(rows[:150], tree.schema)[0]
    paths = {node: path for node, _, path in walk(tree) if tree.is_leaf[node]}
    for row, leaf in zip(values.tolist(), route(tree, values), strict=True):
        met = [node for node, path in paths.items() if all(path[f].holds(row[f]) for f in path)]
        assert met == [leaf]
    assert all(path == path_to(tree, node) for node, path in paths.items())


@pytest.mark.parametrize("seed", range(5))
def test_and_and_or_agree_with_testing_each_side(seed):
    tree, rows = random_tree(seed, depth=3)
    values = encode_as(rows[:60], tree.schema)[0]
    splits = [node for node in range(tree.n_nodes) if not tree.is_leaf[node]]
    conditions = [each for node in splits for each in branch_conditions(tree, node)]
    for a, b in ((a, b) for a in conditions for b in conditions if a.feature == b.feature):
        both, either = a & b, a | b
        for cell in values[:, a.feature].tolist():
            assert both.holds(cell) == (a.holds(cell) and b.holds(cell))
            assert either.holds(cell) == (a.holds(cell) or b.holds(cell))
