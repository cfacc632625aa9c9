import numpy as np
import pytest

from sapwood.data.encode import encode
from sapwood.data.rows import Rows
from sapwood.data.target import encode_numbers
from sapwood.learn.splits import split_of_rows

NAN, INF = np.nan, np.inf


def split(cells, goes_right, weights=None):
    training = Rows(encode(np.array(cells)[:, None]), encode_numbers(np.zeros(4)), weights)
    return split_of_rows(training, 0, np.arange(4), np.array(goes_right, bool), ["a", "b"])


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("cells", "goes_right", "values", "child", "missing_child"),
    [
        ([1, 2, 5, NAN], [0, 0, 1, 0], [3.5, INF], [0, 1], 0),
        ([NAN, 1, 2, NAN], [1, 0, 0, 1], [INF], [0], 1),
        ([5, 2, 6, 7], [1, 0, 1, 1], [3.5, INF], [0, 1], 1),
        (["c", "a", "b", "b"], [0, 0, 1, 1], [0, 1, 2], [0, 1, 0], 0),
    ],
)
def test_the_lowest_value_goes_left(cells, goes_right, values, child, missing_child, swapped):
    found = split(cells, np.array(goes_right) ^ swapped)
    assert (list(found.rule_value), list(found.rule_child)) == (values, child)
    assert (found.missing_child, found.saw_missing) == (missing_child, NAN in cells)
    assert found.children == (["b", "a"] if swapped else ["a", "b"])


def test_later_gaps_go_to_the_heavier_side():
    assert split([1, 2, 3, 4], [0, 0, 0, 1], np.array([1.0, 1, 1, 9])).missing_child == 1
    assert split([1, 2, 3, 4], [1, 1, 1, 0], np.array([1.0, 1, 1, 9])).missing_child == 1
