import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from sapwood import TreeRegressor
from sapwood.data.schema import Encoded
from sapwood.evaluation.problem import read_problem

TABLE = pl.DataFrame({"x": np.arange(12.0), "site": np.arange(12) // 3})


def test_all_that_belongs_to_a_row_travels_in_one_object():
    per_row = {"groups": "site", "time": range(12), "sample_weight": [2] * 12}
    rows = read_problem([Ridge()], TABLE, TABLE["x"], None, **per_row).rows
    assert rows.target.task == "regression"
    assert rows.groups.tolist() == TABLE["site"].to_list()
    assert rows.time.tolist() == list(range(12))
    assert rows.weights.tolist() == [2.0] * 12


def test_trees_share_one_encoding_and_other_models_get_the_users_table():
    models = [TreeRegressor(), TreeRegressor(max_depth=1), Ridge()]
    problem = read_problem(models, TABLE, TABLE["x"], None, groups="site")
    deep, stump, linear = (each.rows for each in problem.for_estimators(models, []))
    assert isinstance(deep.data, Encoded)
    assert deep.data is stump.data
    assert linear.data is TABLE
    assert deep.groups is linear.groups
