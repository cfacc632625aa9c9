import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sapwood import InputError, SapwoodWarning, SearchCV, TreeClassifier, TreeRegressor, evaluate
from sapwood.search.checkpoint import MEAN_RULE
from tests.evaluation.spies import FITS, Bowl, line

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

SAMPLE = Path(__file__).with_name("checkpoint_v1.jsonl")
SPACE = {"a": [-1, 2, 4], "b": [3, 4, 5, 8, 9]}


@pytest.fixture
def path(tmp_path):
    FITS.clear()
    return tmp_path / "search.jsonl"


def search(path, **options):
    return SearchCV(**{"estimator": Bowl(), "space": SPACE, "cv": 2, "checkpoint": path} | options)


def sample_search(path):
    halves = np.arange(20), np.arange(20, 40)
    return search(path, space={"a": [-1, 2.5, 4]}, cv=[halves, halves[::-1]], refit=False)


def outcome(fitted):
    kept = {key: column for key, column in fitted.cv_results_.items() if "time" not in key}
    return repr((kept, fitted.best_params_, fitted.estimate_))


@pytest.mark.parametrize(
    ("method", "stop_after"), [("grid", 7), ("random", 7), ("bayes", 7), ("bayes", 25)]
)
def test_an_interrupted_search_ends_as_an_unbroken_one(path, monkeypatch, method, stop_after):
    options = {"method": method, "n_trials": 15, "refit": False}
    if method != "grid":
        options["space"] = SPACE | {"b": stats.loguniform(1, 20)}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Bowl, "stop_after", stop_after)
        search(path, **options).fit(*line())

    resumed = search(path, **options).fit(*line())
    assert len(FITS) == 2 * 15 + 1  # Only the fold of the unfinished candidate is lost.
    assert outcome(resumed) == outcome(search(None, **options).fit(*line()))


def test_a_search_can_be_lengthened(path):
    search(path, method="random", n_trials=4, refit=False).fit(*line())
    search(path, method="random", n_trials=9, refit=False, rule="one_se").fit(*line())
    assert len(FITS) == 2 * 9


def test_a_file_cut_at_any_byte_resumes(path):
    options = {"estimator": TreeRegressor(), "space": {"max_depth": [1, 2, 3]}}
    expected = outcome(search(path, **options).fit(*line()))
    whole = path.read_bytes()
    header = whole.index(b"\n")
    for size in (0, header, header + 1, *range(header + 2, len(whole), 301), len(whole) - 1):
        path.write_bytes(whole[:size])
        assert outcome(search(path, **options).fit(*line())) == expected
        assert len([json.loads(each) for each in path.read_bytes().splitlines()]) == 4


def test_the_saved_sample_still_resumes(path):
    shutil.copy(SAMPLE, path)
    resumed = sample_search(path).fit(*line())
    assert FITS == [(4, 5), (4, 5)]
    assert resumed.best_params_ == {"a": 2.5}
    assert resumed.best_score_ == pytest.approx(sample_search(None).fit(*line()).best_score_)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"space": SPACE | {"a": [2, 4]}}, "parameters"),
        ({"method": "random"}, "parameters"),
        ({"estimator": Bowl(pause=1e-9)}, "estimator"),
        ({"scoring": "mae"}, "scoring"),
        ({"cv": 3}, "folds"),
        ({"random_state": 1}, "random_state"),
    ],
)
def test_another_search_is_refused(path, options, words):
    search(path).fit(*line())
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"another search.*{words}"):
        search(path, **options).fit(*line())
    assert path.read_bytes() == before


def test_other_data_is_refused_but_a_copy_is_not(path):
    X, y = line()
    table = pd.DataFrame({"x": X[:, 0], "kind": ["a", "b", None, "c"] * 10})
    trees = search(path, estimator=TreeRegressor(), space={"max_depth": [1]})
    trees.fit(table, y).fit(table[::-1].copy()[::-1], y.tolist())
    others = (table.replace("c", "d"), y, None), (table, y + 1, None), (table, y, y + 1)
    for cells, target, weights in others:
        with pytest.raises(InputError, match="different data"):
            trees.fit(cells, target, sample_weight=weights)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version":1', '"version":3', "version 3"),
        ("sapwood-search", "my notes", "not a search checkpoint"),
        ('"places":[1]', '"places":[7]', "Line 3 .* damaged"),
        ('"blocks":[', '"blocks":[1,', "Line 2 .* damaged"),
        ('"grid":0', '"grid":', "Line 2 .* damaged"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_kept(path, old, new, words):
    text = SAMPLE.read_text().replace(old, new)
    path.write_text(text)
    with pytest.raises(InputError, match=words):
        sample_search(path).fit(*line())
    assert path.read_text() == text


def test_means_of_version_1_are_scored_again_and_the_file_is_kept(path):
    X, y = np.arange(60.0)[:, None], np.arange(60) // 20
    options = {"estimator": TreeClassifier(), "space": {"max_depth": [1, 2]}}
    expected = search(path, scoring="precision_macro", **options).fit(X, y).best_score_
    header, *trials = map(json.loads, path.read_text().splitlines())
    del header["made_from"][MEAN_RULE]
    lines = [header | {"version": 1}, *(each | {"score": 7.0, "columns": None} for each in trials)]
    path.write_text(old := "".join(json.dumps(each) + "\n" for each in lines))

    with pytest.warns(SapwoodWarning, match="scored again"):
        resumed = search(path, scoring="precision_macro", **options).fit(X, y)
    assert resumed.best_score_ == expected
    assert path.with_name("search.jsonl.v1").read_text() == old


def test_a_folder_is_refused(path):
    with pytest.raises(InputError, match="cannot be used"):
        search(path.parent).fit(*line())


def test_each_outer_fold_resumes_from_a_file_of_its_own(path):
    evaluate(search(path), *line(), cv=3)
    FITS.clear()
    evaluate(search(path), *line(), cv=3)
    assert len(FITS) == len(list(path.parent.iterdir())) == 3
