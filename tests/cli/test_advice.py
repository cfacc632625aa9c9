"""Remedies that once led their reader astray."""

import pytest

from sapwood import CHAIDClassifier
from tests.cli.running import loans


def test_a_mistyped_choice_gets_the_nearest_one(cli):
    assert "Did you mean 'sql'?" in cli.refused("show", "run", "--format", "sqll")
    assert "Did you mean 'leaf'?" in cli.refused("show", "run", "--output", "lef")


def test_only_methods_that_take_the_value_are_offered(cli):
    error = cli.refused("fit", "t.csv", "--target", "y", "--method", "chaid", "--criterion", "gini")
    assert error.endswith("use --method cart or id3.\n")


def test_drawing_more_columns_than_there_are_is_pointed_out(cli):
    loans(60).write_csv("t.csv")
    for count, is_warned in (("99", True), ("3", False)):
        codes = cli.fit("--method", "id3", "--max-features", count, "--json").codes
        assert ("too-many-features" in codes) == is_warned


def test_unrelated_columns_are_not_offered_for_a_lacking_one(cli):
    loans(60).write_csv("t.csv")
    cli.fit("--method", "id3")
    loans(5).drop("age").write_csv("new.csv")
    error = cli.refused("predict", "t-run", "new.csv")
    assert error.endswith("which the model uses. Add 'age', even if empty.\n")


def test_a_remedy_that_belongs_to_fit_says_so(cli):
    frame = loans(60)
    frame.with_columns(y=frame["noise"] > 1.2).drop("noise").write_csv("t.csv")
    more = "--models", "chaid,c45", "--cv", "2", "--jobs", "1"
    assert "`sapwood fit --min-recall`" in cli("compare", "t.csv", "--target", "y", *more).words


def test_an_unknown_argument_names_no_private_class():
    with pytest.raises(TypeError, match=r"^CHAID\(\) got .* 'criterion'"):
        CHAIDClassifier(criterion="gini")
