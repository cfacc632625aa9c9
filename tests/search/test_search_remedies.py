"""Errors keep the options that they name, so that each front end can spell them."""

import numpy as np
import pytest

from sapwood import InputError, SearchCV, TreeClassifier, evaluate, split
from sapwood.cli.flags import SPELLER

X, Y = np.arange(24.0)[:, None], np.arange(24) % 2
TIME, GROUPS = np.arange(24), np.arange(24) % 3


def both_spellings(function, *arguments, **options):
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return str(caught.value), SPELLER.text(caught.value.args[0])


def test_leave_one_out_with_time():
    python, flags = both_spellings(evaluate, TreeClassifier(), X, Y, cv="loo", time=TIME)
    assert python.endswith("Give `cv` a number of folds, or leave out `time`.")
    assert flags.endswith("Give --cv a number of folds, or leave out --time.")


@pytest.mark.parametrize("call", [(evaluate, TreeClassifier(), X, Y), (split, X)])
def test_groups_that_overlap_in_time(call):
    python, flags = both_spellings(*call, groups=GROUPS, time=TIME)
    assert "Use `time` to predict the future of known groups, or `groups` to" in python
    assert "Use --time to predict the future of known groups, or --group to" in flags


def test_only_python_is_offered_a_time_limit():
    search = SearchCV(TreeClassifier(), {"max_depth": range(1, 10**6)}, "random", 200_000)
    python, flags = both_spellings(search.fit, X, Y)
    assert python.endswith("Ask for fewer, or set `time_limit`.")
    assert flags.startswith("--trials is 200000") and flags.endswith("Ask for fewer.")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failed_candidate_keeps_its_options(n_jobs):
    search = SearchCV(TreeClassifier(), {"max_depth": [-1]}, n_jobs=n_jobs)
    python, flags = both_spellings(search.fit, X, Y)
    assert "raised InputError: `max_depth` must be" in python
    assert "raised InputError: --max-depth must be" in flags


@pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")
def test_a_failure_is_stored_as_plain_text(tmp_path):
    search = SearchCV(TreeClassifier(), {"max_depth": [-1, 1]}, checkpoint=tmp_path / "trials")
    first, resumed = (search.fit(X, Y).cv_results_["error"] for _ in range(2))
    assert first == resumed
    assert [type(error) for error in first] == [str, type(None)]
