import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from sapwood import InputError, SapwoodWarning, split
from sapwood.data.indexing import take_rows

ROWS = np.arange(100)
COLUMNS = {"row": ROWS, "y": np.where(ROWS % 10 == 0, "ill", "well")}


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: pa.table(pl.DataFrame(c))]
)
def test_a_table_comes_back_in_its_own_kind(container):
    table = container(COLUMNS)
    parts = split(table, stratify="y")
    assert all(type(part) is type(table) for part in parts)
    assert [(np.asarray(part["y"]) == "ill").sum() for part in parts] == [6, 2, 2]
    assert sorted(np.concatenate([part["row"] for part in parts])) == ROWS.tolist()


@pytest.mark.parametrize(
    "make", [list, np.array, pl.Series, pa.array, lambda v: pd.Series(v, index=[2, 0, 1])]
)
def test_rows_are_taken_by_position(make):
    assert np.asarray(take_rows(make([5, 6, 7]), np.array([2, 0]))).tolist() == [7, 5]


def test_rows_of_a_sparse_matrix():
    assert take_rows(sparse.coo_array(np.eye(3)), np.array([2])).toarray().tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((0.7, 0.3), [70, 30]),
        ((50, 30, 20), [50, 30, 20]),
        ((None, 7, 11), [82, 7, 11]),
        ((None, 0.29), [71, 29]),
        ((0.8, 0, 0.2), [80, 0, 20]),
        ((1 / 3, 1 / 3, 1 / 3), [34, 33, 33]),
    ],
)
def test_sizes_are_met_exactly(sizes, expected):
    assert [len(part) for part in split(ROWS, sizes, stratify=ROWS % 3)] == expected


@pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")
@pytest.mark.parametrize("seed", range(30))
def test_every_class_is_shared_in_proportion_and_trained_on(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, rng.integers(40, 300), p=[0.7, 0.2, 0.09, 0.01])
    parts = split(y, stratify=y, random_state=seed)
    assert set(parts[0]) == set(y)
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        gaps = np.bincount(part, minlength=4) - share * np.bincount(y, minlength=4)
        assert np.abs(gaps).max() <= 2


def test_a_quantity_is_stratified_by_quantiles():
    *_, test = split(ROWS, stratify=np.exp(ROWS / 5))
    assert np.bincount(test // 10).tolist() == [2] * 10


def test_a_lone_row_trains_and_is_mentioned():
    for lone in ("a", "m", "z"):
        y = np.array(["b"] * 11 + ["x"] * 10 + [lone])
        with pytest.warns(SapwoodWarning, match=f"class '{lone}'"):
            assert lone in split(y, stratify=y)[0]


def test_seeds():
    np.testing.assert_equal(split(ROWS), split(ROWS))
    assert set(split(ROWS)[2]) != set(split(ROWS, random_state=1)[2])


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_near_the_sizes_asked(seed):
    groups = np.random.default_rng(seed).integers(0, 80, 1000)
    parts = split(groups, groups=groups, random_state=seed)
    assert sum(len(set(part)) for part in parts) == len(set(groups))
    assert [len(part) for part in parts] == pytest.approx([600, 200, 200], abs=20)


def test_the_test_set_is_the_latest_rows_and_no_day_is_cut():
    days = np.random.default_rng(0).permutation(ROWS // 3)
    train, validation, test = split(days, time=days)
    assert train.max() < validation.min() and validation.max() < test.min()
    assert len(test) == pytest.approx(20, abs=1)


def test_groups_and_time_hold_together():
    parts = split(ROWS, time=ROWS, groups=ROWS // 7)
    assert [part.max() for part in parts] == [62, 76, 99]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sizes": (0.6, 0.2)}, "add up to 0.8"),
        ({"sizes": (60, 30, 20)}, "100 rows"),
        ({"sizes": (None, 100)}, "add up to 100"),
        ({"sizes": (1.2, -0.2)}, "fractions or row counts"),
        ({"sizes": 0.2}, "two or more"),
        ({"sizes": (0.999, 0.001)}, "would be empty"),
        ({"stratify": "Y"}, "Did you mean 'y'"),
        ({"groups": "y"}, "at least 3 groups"),
        ({"groups": ROWS % 5, "time": "row"}, "overlap in time"),
    ],
)
def test_bad_input_is_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        split(pl.DataFrame(COLUMNS), **options)


def test_a_dict_of_columns_is_split_by_rows():
    parts = split({"y": list("aabb"), "x": [1, 2, 3, 4]}, (0.5, 0.5), "y")
    assert [part["y"].to_list() for part in parts] == [["a", "b"]] * 2
