import warnings

import numpy as np
import polars as pl
import pytest

from sapwood import SapwoodWarning, read_table
from sapwood.reading.gap_codes import gap_code_notices
from tests import shared

rng = np.random.default_rng(0)
AGES, SCALE = rng.integers(18, 90, 200), rng.integers(1, 6, 200)
CHANGES, AMOUNTS = rng.normal(0, 10, 200).round(1), rng.exponential(9000, 200).round()


def advice(**columns):
    notices = gap_code_notices(pl.DataFrame(columns))
    return notices[0].message.parts[1].value if notices else []


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((AGES, [code]) for code in (-999, -200, -9, -1, 999, 9999)),
        *((CHANGES, [code]) for code in (-200, -999.9, 9999)),
        *((CHANGES, [code]) for code in (-999.25, -555, 65535, 1e20, -3.4028234663852886e38)),
        (AMOUNTS, [-250]),
        (AMOUNTS, [-1]),
        (SCALE, [-9, -8]),
        (SCALE, [98, 99]),
        (SCALE > 3, [-99]),
        (AGES, [-1, 999]),
    ],
)
def test_codes_are_named(values, codes):
    assert advice(x=np.r_[values, codes * 5]) == [str(code) for code in codes]


@pytest.mark.parametrize(
    "values",
    [
        np.r_[AGES, [0] * 50],
        np.r_[AGES, [99] * 9],
        np.r_[AMOUNTS, [99_999] * 9],
        np.r_[AMOUNTS, [10**7] * 2],
        np.r_[CHANGES, [-40] * 3],
        np.maximum(CHANGES, -10),
        SCALE - 2,
        np.sign(CHANGES),
        np.where(SCALE > 3, 1, -1),
        np.r_[AGES - 18, -1],
    ],
)
def test_zeros_caps_scales_and_extremes_are_not_codes(values):
    assert advice(x=values) == []


def test_a_code_that_is_a_real_value_elsewhere_is_named_with_its_column():
    assert advice(age=np.r_[AGES, -1, -1], change=np.r_[CHANGES, -1, 2]) == ["age=-1"]


def test_a_code_that_new_rows_may_hold_elsewhere_is_named_with_its_column():
    assert advice(age=np.r_[AGES, 999, 999], pay=np.r_[AMOUNTS, 1, 2]) == ["age=999"]


def test_codes_that_are_not_named_are_counted():
    columns = {f"x{n}": np.r_[AGES, [-100 * n] * 2] for n in range(1, 11)}
    (notice,) = gap_code_notices(pl.DataFrame(columns))
    assert "-800 in column 'x8'; 2 more. If they mark gaps" in notice.message


def test_the_advice_settles_the_doubt(tmp_path):
    pl.DataFrame({"x": np.r_[CHANGES, -200, -200]}).with_row_index().write_csv(tmp_path / "t.csv")
    with pytest.warns(SapwoodWarning, match=r"missing=\['-200'\]"):
        read_table(tmp_path / "t.csv")
    with warnings.catch_warnings(action="error"):
        assert read_table(tmp_path / "t.csv", missing=["-200"])["x"].null_count() == 2


@pytest.mark.parametrize("name", shared.TABLES)
def test_real_tables_have_no_codes(name):
    X, y = shared.table(name)
    assert not gap_code_notices(X.with_columns(y))
