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


def scored(cli, column, values, *options):
    pl.DataFrame({"y": ["ill", "well", "well"] * 10, column: values * 10}).write_csv("t.csv")
    return cli("score", "t.csv", "--truth", "y", "--proba", column, "--positive", "ill", *options)


def test_a_backward_ranking_blames_the_column_and_its_remedy_works(cli):
    words = scored(cli, "output", [0.1, 0.8, 0.9]).words
    assert "[probabilities-reversed]" in words and "name it 'probability_well'" in words
    assert "better than guessing" not in words and "The model" not in words
    words = scored(cli, "probability_well", [0.1, 0.8, 0.9]).words
    assert "probabilities-reversed" not in words
    page = Path("t-score.html").read_text(encoding="utf-8")
    assert page.index("The risk of ill is 1 minus this column") < page.index('class="tiles"')


def test_percentages_are_told_what_they_lose(cli):
    words = scored(cli, "risk", ["82.1%", "10%", "5%"]).words
    assert "divide them by 100" in words and "[not-probabilities]" in words


def test_another_tools_threshold_is_not_moved_by_fit(cli):
    for risks in ([0.3, 0.2, 0.1], [0.9, 0.8, 0.7]):
        words = scored(cli, "risk", risks).words
        assert "threshold in the tool" in words and "sapwood fit" not in words
