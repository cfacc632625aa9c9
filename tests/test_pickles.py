"""Estimators and results that the first release pickled still open. The sample is never remade."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from dask.base import tokenize

import sapwood
from tests.shared import PENGUINS

SAMPLE = Path(__file__).with_name("release_1.pickle")


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(SAMPLE.read_bytes())


def test_old_estimators_predict_what_they_did(stored):
    table = sapwood.read_table(PENGUINS).drop_nulls("body_mass_g")[::4]
    X = table.drop("species", "body_mass_g")
    assert len({type(estimator) for estimator, _ in stored["fits"]}) == 10
    for estimator, predictions in stored["fits"]:
        assert estimator.predict(X).tolist() == predictions


def test_old_results_keep_their_figures_and_views(stored):
    assert stored["evaluation"].scores["accuracy"].value == stored["accuracy"]
    assert f"{stored['accuracy']:.3f}" in str(stored["evaluation"])
    assert stored["comparison"].best == stored["best"]
    assert "<html" in stored["comparison"].to_html()


def test_the_old_modules_are_found_in_a_new_process():
    code = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run([sys.executable, "-c", code, SAMPLE], check=True)


def test_dask_tells_two_fits_of_one_learner_apart(stored):
    """It would not if estimators were dataclasses, which it knows by their fields alone."""
    for estimator, _ in stored["fits"]:
        unfitted = type(estimator)(**estimator.get_params(deep=False))
        assert tokenize(estimator) != tokenize(unfitted)
