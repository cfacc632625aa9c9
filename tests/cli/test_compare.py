"""`sapwood compare` with any metric, and with the user's own models."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import QUICK, loans
from tests.shared import table_path

OWN = """
import sapwood
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

class MyModel(LogisticRegression):
    pass

class Broken(LogisticRegression):
    def fit(self, X, y):
        raise KeyError("oops")

def factory():
    return LogisticRegression()

def needy(size):
    pass

instance, regressor, text = LogisticRegression(), Ridge(), "words"
stump = sapwood.TreeClassifier(max_depth=1)
searched = sapwood.SearchCV(stump, {"max_depth": [1, 2]}, cv=2)
named = make_pipeline(
    make_column_transformer((OneHotEncoder(drop=["north"]), ["city"]), ("passthrough", ["age"])),
    LogisticRegression(),
)
"""


@pytest.fixture
def compare(cli):
    frame = loans(80)
    frame.with_columns(frame["city"].scatter(range(0, 80, 9), None)).write_csv("t.csv")
    Path("Mine.py").write_text(OWN)
    Path("faulty.py").write_text("import not_installed")

    def call(models, *more, status=0):
        arguments = "t.csv", "--target", "y", *QUICK, "--json", "--models", models, *more
        return cli("compare", *arguments, status=status)

    yield call
    sys.modules.pop("Mine", None)


@pytest.mark.parametrize("metric", ["roc_auc", "f2", "accuracy"])
def test_a_model_without_probabilities_is_ranked_by_any_metric_that_needs_none(compare, metric):
    summary = compare("svm,linear", "--metric", metric).json
    assert summary["metric"] == metric and summary["models"]["svm"]["scores"][metric]["value"] > 0
    assert [name for name, each in summary["models"].items() if "brier" in each["scores"]] == [
        "linear"
    ]


def test_a_model_that_the_metric_cannot_score_is_left_out_with_a_warning(compare):
    outcome = compare("svm,linear,chaid", "--metric", "log_loss")
    assert set(outcome.json["models"]) == {"linear", "chaid"} and "model-left-out" in outcome.codes
    assert "nothing to compare" in " ".join(
        compare("svm,linear", "--metric", "log_loss", status=2).err.split()
    )


def test_an_instance_a_class_and_a_factory_are_the_same_model(compare):
    path = list(sys.path)
    models = compare("Mine:instance,Mine:MyModel,Mine.py:factory,CHAID", "--jobs", "2").json[
        "models"
    ]
    assert (
        models["instance"]["scores"] == models["MyModel"]["scores"] == models["factory"]["scores"]
    )
    assert "indicators for categories" in models["MyModel"]["description"]
    assert "chaid" in models and sys.path == path


@pytest.mark.parametrize("has_pandas", [True, False])
def test_trees_and_column_transformers_get_the_text_itself(compare, monkeypatch, has_pandas):
    if not has_pandas:
        monkeypatch.setattr("sapwood.workflow.own_models.find_spec", lambda name: None)
    models = compare("Mine:named,Mine:stump,Mine:searched").json["models"]
    assert all("text and gaps as they are" in each["description"] for each in models.values())
    assert [name for name, each in models.items() if each["tuned"]] == ["searched"]


def test_a_search_says_that_it_leaves_the_users_model_alone(compare):
    outcome = compare("Mine:instance,linear", "--search", "random", "--trials", "2")
    tuned = {name: each["tuned"] for name, each in outcome.json["models"].items()}
    assert tuned == {"instance": False, "linear": True} and "not-searched" in outcome.codes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine2:instance", "no module 'mine2'"),
        ("faulty:model", "not_installed"),
        ("Mine:mymodel", "Did you mean 'MyModel'"),
        ("Mine:", "package.module:name"),
        ("Mine.instance", "package.module:name"),
        ("Mine:needy", "with no arguments"),
        ("Mine:text", "gives a str"),
        ("Mine:regressor", "not a classifier"),
        ("Mine:Broken", "Broken failed in fold 1 of 2, with KeyError: 'oops'"),
    ],
)
def test_a_model_that_cannot_join_is_explained(compare, name, message):
    assert message in compare(f"chaid,{name}", status=2).err


def test_a_cluster_runs_a_model_that_it_can_import_and_names_one_that_it_cannot(compare):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    Path("elsewhere").mkdir()
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        worker = subprocess.Popen(command, cwd="elsewhere", stderr=subprocess.DEVNULL)
        try:
            cluster.wait_for_workers(1, timeout=120)
            there = "--scheduler", cluster.scheduler_address
            assert "cannot import 'Mine'" in compare("Mine:MyModel,linear", *there, status=2).err
            models = "Mine:named,linear"
            assert compare(models, *there).json == compare(models).json
        finally:
            worker.kill()
            worker.wait()


@pytest.mark.parametrize(("more", "size"), [((), "small"), (("--size", "best"), "best")])
def test_the_page_says_which_size_the_tree_is(compare, more, size):
    assert f"at size {size}" in compare("tree,linear", *more).json["models"]["tree"]["description"]
    assert f"<code>sapwood fit</code> gives, at size {size}" in Path("t-compare.html").read_text(
        encoding="utf-8"
    )


def test_three_folds_of_concrete_declare_no_tie(cli):
    table = table_path("concrete"), "--target", "compressive_strength"
    summary = cli("compare", *table, "--cv", "3", "--jobs", "1", "--json").json
    assert summary["best"] == "boosting" and "tie" not in summary["verdict"]
    for name in ("tree", "linear", "svm"):
        model = summary["models"][name]
        is_detected = -model["difference"]["value"] > model["difference"]["detectable"]
        assert model["standing"] == ("worse" if is_detected else "undecided")
