"""Times of day and durations are read as seconds, whether they are written or stored."""

import io
from datetime import time, timedelta

import numpy as np
import polars as pl
import pytest

from tests.reading.new_rows import read_new
from tests.reading.saved import codes, load, one_column


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["08:30", "8:30:15 PM", "34:00:00", "NA"], [30_600, 73_815, 122_400, None]),
        (["12:00 AM", "12:30 p.m.", "9pm"], [0, 45_000, 75_600]),
        (["1 day, 10:00:00", "-1 days +23:00:00", "-0:01:30"], [122_400, -3_600, -90]),
        (["1:23.4", "0:00:01,5"], [83.4, 1.5]),
    ],
)
def test_times_are_seconds(cells, seconds):
    table = load(one_column(cells))
    assert (table.frame["x"].to_list(), codes(table)) == (seconds, [])
    assert "seconds" in table.types[0].detail


@pytest.mark.parametrize("cells", [["1:20", "1:40", "1:80", "1:160"], ["3:1", "2:0"], ["13:00 pm"]])
def test_ratios_and_scores_are_no_times(cells):
    assert load(one_column(cells)).frame["x"].to_list() == cells


def test_race_times_run_on_past_the_hour_in_new_rows_too():
    text = one_column(["59:58", "1:00:03"])
    assert (load(text).frame["x"].to_list(), codes(load(text))) == ([3598, 3603], ["mixed-units"])
    assert read_new(text, one_column(["20:00", "90"])).frame["x"].to_list() == [1200, 90]


def test_stored_times_and_their_text_give_one_table():
    micro = np.random.default_rng(0).integers(0, 10**12, 50).tolist()
    spans = [timedelta(microseconds=each - 10**11) for each in micro]
    times = [time(each % 24, each % 60, each % 59, each % 10**6) for each in micro]
    pl.DataFrame({"span": spans, "at": times}).write_parquet(stored := io.BytesIO())
    text = "span;at\n" + "".join(f"{a};{b}\n" for a, b in zip(spans, times, strict=True))
    table = load(text)
    assert table.frame["span"].to_list() == pytest.approx([s.total_seconds() for s in spans])
    assert load(stored.getvalue()).frame.equals(table.frame)
    assert read_new(stored.getvalue(), text).frame.equals(table.frame)
    assert read_new(text, stored.getvalue()).frame.equals(table.frame)


def test_the_first_edition_keeps_times_as_categories():
    assert load(one_column(["08:30"]), edition=1).frame["x"].to_list() == ["08:30"]
