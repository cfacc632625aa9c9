"""`sapwood score` gives each column of probabilities to the right class, and says which."""

from pathlib import Path

import polars as pl


def test_what_predict_writes_is_scored_and_its_columns_are_shown(cli):
    pl.DataFrame({"x": [0, 1, 2] * 20, "y": ["+ve", "-ve", "-ve"] * 20}).write_csv("t.csv")
    cli("fit", "t.csv", "--target", "y", "--method", "id3", "--cv", "2", "--out", "run")
    cli("predict", "run", "t.csv", "--out", "p.csv")
    command = ["score", "p.csv", "--truth", "y", "--predicted", "prediction", "--positive", "+ve"]
    command += ["--proba", "probability_-ve"]
    summary = cli(*command, "--json").json
    assert summary["probability_columns"] == {"probability_-ve": "-ve"}
    assert summary["scores"]["roc_auc"]["value"] == summary["scores"]["recall"]["value"] == 1
    assert "probability_-ve scores the class" in cli(*command).words
    assert "probability_-ve" in Path("p-score.html").read_text(encoding="utf-8")


def test_one_group_gives_the_whole_range_as_its_interval(cli):
    pl.DataFrame({"y": [0.5, 1, 2, 4], "guess": [1.0, 1, 2.5, 3], "g": "a"}).write_csv("t.csv")
    command = ["score", "t.csv", "--truth", "y", "--predicted", "guess", "--group", "g"]
    outcome = cli(*command, "--json")
    assert outcome.json["scores"]["mae"]["low"] == 0
    assert "one-group" in outcome.codes
