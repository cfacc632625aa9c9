"""Every view of a model states the rate of the class that the user chose."""

from pathlib import Path

import polars as pl
import pytest

import sapwood
from sapwood.tree.positive import with_positive
from sapwood.workflow.run.record import tree_digest
from tests.cli.running import loans


def answers():
    return loans().with_columns(pl.col("y").replace({"bad": "yes", "good": "no"}))


@pytest.mark.parametrize("method", ["cart", "chaid"])
@pytest.mark.parametrize("positive", ["yes", "no"])
def test_every_view_of_a_run_speaks_of_its_positive_class(cli, method, positive):
    frame = answers()
    frame.write_csv("t.csv")
    screen = cli.fit("--out", "run", "--method", method, "--positive", positive).out
    sapwood.load("run").save("copy.json")
    copy = sapwood.load("copy.json")

    for text in (screen, cli("show", "run").out, cli("show", "copy.json").out, copy.export()):
        assert f"% {positive}" in text
    for picture in (copy.export("svg"), Path("run/report.html").read_text(encoding="utf-8")):
        assert f"% {positive}</text>" in picture
    assert f" are {positive}: " in cli("predict", "run", "t.csv", "--explain").out
    assert copy.explain(frame[:1]).evidence.rate_of == positive


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_an_estimators_positive_class_changes_its_views_and_not_its_tree(positive):
    frame = answers()
    model = sapwood.TreeClassifierCV(positive=positive, cv=2).fit(frame.drop("y"), frame["y"])

    assert f"% {positive}" in model.export()
    assert f"% {positive}" in model.prune(min_importance=0.01).export()
    assert tree_digest(with_positive(model.tree_, positive)) == tree_digest(model.tree_)
