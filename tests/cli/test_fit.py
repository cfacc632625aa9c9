import io
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import sapwood
from tests.cli.running import QUICK, contents, loans, read_json
from tests.shared import PENGUINS, TABLES, table, table_path


def test_fit_gives_the_library_s_tree_and_scores(cli):
    summary = cli("fit", PENGUINS, "--target", "SPECIES", "--json").json
    frame = sapwood.read_table(PENGUINS)
    X, y = frame.drop("species"), frame["species"]
    learner = sapwood.TreeClassifierCV(size="small")
    expected = sapwood.evaluate(learner, X, y).scores

    assert summary == read_json(Path("penguins-run/summary.json"))
    assert (summary["task"], summary["rows"]) == ("classification", 344)
    assert sapwood.load("penguins-run").export("text") == learner.fit(X, y).export("text")
    assert summary["leaves"] == learner.get_n_leaves()
    for name, score in expected.items():
        found = [summary["scores"][name][key] for key in ("value", "low", "high", "baseline")]
        assert found == [score.value, score.low, score.high, score.baseline]


@pytest.mark.filterwarnings("ignore:.*not seen in training")  # Some occur only in sealed rows.
@pytest.mark.parametrize("name", TABLES)
def test_a_real_table_shows_a_small_tree_whole_and_predicts(cli, name):
    (X, y), path = table(name), table_path(name)
    lines = cli("fit", path, "--target", y.name, *QUICK, "--out", "run").out.splitlines()
    predicted = cli("predict", "run", path).rows["prediction"]

    n_ends = sum("  → " in line for line in lines)
    tree = sapwood.load("run").tree_
    assert n_ends == tree.n_leaves <= 24
    assert tree.n_rows.min() >= 7 or len(y) < 300
    assert max(map(cell_len, lines)) <= 100
    assert predicted.cast(y.dtype if y.dtype == pl.String else pl.Float64).to_list() == (
        sapwood.load("run").predict(X).tolist()
    )


def test_the_screen_has_every_part_in_order(cli):
    loans().write_csv("t.csv")
    outcome = cli.fit()
    parts = ["A tree of", "200 rows from t.csv", "city (3 levels)", "too small to seal"]
    parts += ["Nested cross-validation", "baseline", "y (200 rows)", "--max-leaves", "report.html"]

    places = [outcome.words.index(part) for part in parts]
    assert places == sorted(places)
    assert "\x1b" not in outcome.out


def test_the_folder_does_not_depend_on_cores_and_the_command_reproduces_it(cli):
    loans().write_csv("t.csv")
    options = ["--target", "y", "--cv", "3", "--seed", "4", "--test", "0.2"]
    command = cli("fit", "t.csv", *options, "--jobs=2", "--out", "a", "--json").json["command"]
    cli(*shlex.split(command)[1:], "--jobs", "1")

    assert contents(Path("a")) == contents(Path("t-run"))


def test_standard_input_gives_the_file_s_model_and_seal(cli, monkeypatch):
    loans().write_csv("t.csv")
    cli.fit("--test", "40")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("t.csv").read_bytes())))
    cli.fit("--test", "40", table="-")

    first, second = Path("t-run"), Path("stdin-run")
    assert contents(first)["model.json"] == contents(second)["model.json"]
    assert read_json(first / "run.json")["seal"] == read_json(second / "run.json")["seal"]


def test_chinese_gives_one_tree_from_xlsx_utf8_and_gbk(cli):
    words = {"north": "北京", "south": "深圳", "west": "成都", "bad": "违约", "good": "良好"}
    frame = loans().with_columns(pl.col(pl.String).replace(words))
    frame = frame.rename({"age": "年龄", "city": "城市", "y": "结果"})
    frame.write_csv("utf8.csv")
    frame.write_excel("book.xlsx")
    Path("gbk.csv").write_bytes(frame.write_csv().encode("gbk"))
    assert "--encoding gbk" in cli.refused("fit", "gbk.csv", "--target", "结果")

    trees = set()
    for name, *more in (["utf8.csv"], ["book.xlsx"], ["gbk.csv", "--encoding", "gbk"]):
        cli("fit", name, "--target", "结果", "--out", "run", *QUICK, *more)
        trees.add(cli("show", "run").out)
    assert len(trees) == 1
    assert "成都" in trees.pop()


@pytest.mark.parametrize(
    ("y", "more", "task"),
    [
        ([0, 1] * 30, [], "classification"),
        ([0.5, 1.5] * 30, [], "classification"),
        ([True, False] * 30, ["--positive", "false"], "classification"),
        ([1, 2, 3] * 20, [], "classification"),
        ([1, 2, 3] * 20, ["--task", "regression"], "regression"),
        ([1.5, 2, 3] * 20, [], "regression"),
        ([1.5, 2, 3] * 20, ["--task", "classification"], "classification"),
        (list(range(30)) * 2, [], "regression"),
    ],
)
def test_the_task_follows_the_target_unless_it_is_given(cli, y, more, task):
    loans(60).with_columns(y=pl.Series(y, strict=False)).write_csv("t.csv")
    assert cli.fit("--json", "--test", "10", *more).json["task"] == task
    assert cli("test", "t-run", "--json").json["test"]["rows"] == 10


@pytest.mark.parametrize(
    ("y", "more", "reason"),
    [
        (["a"] * 60, [], "only one class"),
        ([None] * 60, [], "has no values"),
        ([f"note {i}" for i in range(60)], [], "id or free text"),
        (["2024-01-01", "2024-02-01"] * 30, [], "holds dates"),
        (["a", "b"] * 30, ["--task", "regression"], "regression needs numbers"),
        (np.arange(60) / 7, ["--task", "classification"], "--task regression"),
        (np.arange(60) / 7, ["--min-recall", "0.9"], "--min-recall is for classes"),
        (np.arange(60) / 7, ["--method", "c45"], "--method c45 is for classes"),
        (["a", "b", "c"] * 20, ["--min-recall", "0.9"], "--positive"),
    ],
)
def test_an_unusable_target_gets_the_reason(cli, y, more, reason):
    loans(60).with_columns(y=pl.Series(y)).write_csv("t.csv")
    assert reason in cli.refused("fit", "t.csv", "--target", "y", *more)
    assert not Path("t-run").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target citty", "Did you mean 'city'?"),
        ("--drop agee", "Did you mean 'age'?"),
        ("--keep agee", "Did you mean 'age'?"),
        ("--drop y", "left out"),
        ("--drop age --drop city --drop noise", "no column to predict from"),
        ("--group y", "is the target"),
        ("--time city", "no order in time"),
        ("--max-leaves 1", "--max-leaves takes"),
        ("--max-leaves many", "--max-leaves takes"),
        ("--max-features 0", "--max-features takes"),
        ("--cv 1", "--cv takes"),
        ("--test 1.5", "--test takes"),
        ("--test 200", "too few to learn from"),
        ("--criterion gene", "--criterion must be"),
        ("--metric rmse", "rmse"),
        ("--metric acuracy", "accuracy"),
        ("--positive ugly", "'bad', 'good'"),
        ("--min-recall 90", "--min-recall must be"),
        ("--min-recall 0.9 --cost-ratio 2", "rival goals"),
        ("--method c45 --max-depth 2", "--method c45 has no --max-depth"),
        ("--method forest", "'cart'"),
        ("--out t.csv", "is a file"),
    ],
)
def test_bad_options_are_named(cli, arguments, message):
    loans().write_csv("t.csv")
    assert message in cli.refused("fit", "t.csv", "--target", "y", *arguments.split())


def test_rows_without_a_target_are_dropped_and_counted(cli):
    frame = loans()
    frame.with_columns(frame["y"].scatter([3, 7], None)).write_csv("t.csv")
    outcome = cli.fit("--json")

    counts = [outcome.json[key] for key in ("rows", "rows_without_target", "training_rows")]
    assert counts == [200, 2, 198]
    assert "line 5" in outcome.json["warnings"][outcome.codes.index("missing-target")]["message"]


@pytest.mark.parametrize("more", [[], ["--sample", "60"], ["--test", "0.6"]])
def test_ids_are_left_out_unless_kept(cli, more):
    frame = loans().with_row_index("number").with_columns(code=pl.format("c{}", "number"))
    frame.write_csv("t.csv")
    dropped, kept = cli.fit("--json", *more), cli.fit("--json", "--keep", "NUMBER", *more)

    assert "id-column" in dropped.codes
    assert set(dropped.json["left_out"]) == {"number", "code"}
    assert set(kept.json["left_out"]) == {"code"}
    assert "number" in sapwood.load("t-run").feature_names_in_


@pytest.mark.parametrize("slip", ["GOOD", "good.", "ｇｏｏｄ"])
def test_a_label_typed_another_way_is_not_a_silent_new_class(cli, slip):
    frame = loans(60)
    frame.with_columns(frame["y"].scatter(0, slip)).write_csv("t.csv")
    assert "case-twins" in cli("gains", "t.csv", "--target", "y", "--json").codes


def test_what_is_set_is_fixed(cli):
    loans(400).write_csv("t.csv")
    cli.fit("--max-depth", 2, "--min-leaf", 40, "--criterion", "entropy", "--max-leaves", "none")
    model = sapwood.load("t-run")

    assert (model.get_depth(), model.max_leaf_nodes) == (2, None)
    assert model.tree_.n_rows.min() >= 40
    assert model.best_params_["criterion"] == "entropy"


def slopes():
    a, b, c = np.random.default_rng(0).random((3, 1500))
    pl.DataFrame({"a": a, "b": b, "c": c, "y": 3 * a + 2 * b + c}).write_csv("t.csv")


def test_the_other_sizes_score_about_what_the_screen_says(cli):
    slopes()
    summary = cli.fit("--test", "0", "--json").json
    chosen, *others = summary["sizes"]

    assert chosen == {"max_leaves": None, "scores": {"r2": summary["scores"]["r2"]["value"]}}
    assert [each["max_leaves"] for each in others] == [4, 8, 16, 32]
    for each in others[1::2]:
        got = cli.fit("--max-leaves", each["max_leaves"], "--test", "0", "--json").json
        assert (got["size"], got["leaves"]) == ("tidy", each["max_leaves"])
        assert got["scores"]["r2"]["value"] == pytest.approx(each["scores"]["r2"], abs=0.05)


def test_only_whoever_asks_for_the_best_size_is_told_of_a_huge_tree(cli):
    slopes()
    assert "A larger tree" not in cli.fit().words
    best = cli.fit("--size", "best")
    leaves = read_json(Path("t-run/summary.json"))["larger_tree"]["leaves"]
    assert leaves > 32 and f"try --max-leaves {leaves}" in best.words


def test_the_size_best_gives_the_estimators_default_and_is_not_stored(cli):
    loans().write_csv("t.csv")
    cli.fit("--size", "best")
    frame = sapwood.read_table("t.csv")
    expected = sapwood.TreeClassifierCV(max_leaf_nodes=32).fit(frame.drop("y"), frame["y"])

    assert sapwood.load("t-run").nodes() == expected.nodes()
    assert "size" not in read_json(Path("t-run/run.json"))["job"]["recipe"]


@pytest.mark.parametrize("share", ["15%", "0.15"])
def test_the_leaf_minimum_may_be_a_share(cli, share):
    loans().write_csv("t.csv")
    cli.fit("--min-leaf", share)
    model = sapwood.load("t-run")
    assert (model.best_params_["min_samples_leaf"], model.get_n_leaves() > 1) == (30, True)
    assert "--min-leaf 0.6 allows no split" in cli.fit("--min-leaf", "60%").words


def test_a_goal_moves_the_threshold_and_leads_the_scores(cli):
    loans(600).write_csv("t.csv")
    summary = cli.fit("--min-recall", "0.9", "--json").json
    rows = cli("predict", "t-run", "t.csv").rows

    assert list(summary["scores"])[:2] == ["recall", "precision"]
    assert summary["scores"]["recall"]["value"] > 0.85
    flagged = rows["probability_bad"].cast(pl.Float64) >= summary["threshold"]
    assert flagged.to_list() == (rows["prediction"] == "bad").to_list()


def test_imbalanced_data_leads_with_recall_and_explains_what_is_undefined(cli):
    loans(300).with_columns(y=pl.Series(["ill", *["well"] * 29] * 10)).write_csv("t.csv")
    outcome = cli.fit("--json", "--min-leaf", "40")

    assert list(outcome.json["scores"])[:3] == ["recall", "precision", "average_precision"]
    assert outcome.json["scores"]["precision"]["value"] is None
    assert "predicted positive" in outcome.json["scores"]["precision"]["reason"]
    assert {"imbalanced", "class-never-predicted"} <= set(outcome.codes)
    assert "min_recall" not in outcome.out


@pytest.mark.parametrize(
    ("method", "learner"),
    [
        ("id3", "TreeClassifier"),
        ("c45", "C45Classifier"),
        ("chaid", "CHAIDClassifier"),
        ("optimal", "OptimalTreeClassifier"),
    ],
)
def test_each_method_saves_its_own_learner(cli, method, learner):
    loans().write_csv("t.csv")
    summary = cli.fit("--method", method, "--test", "50", "--drop", "noise", "--json").json

    assert type(sapwood.load("t-run")).__name__ == learner
    assert summary["scores"]["accuracy"]["value"] > summary["scores"]["accuracy"]["baseline"]
    assert cli("test", "t-run", "--json").json["test"]["scores"]["roc_auc"]["value"] > 0.6


def test_id3_gives_the_textbook_tree(cli):
    arguments = table_path("weather_nominal"), "--target", "play", "--method", "id3", "--json"
    assert cli("fit", *arguments).json["leaves"] == 5


@pytest.mark.parametrize("limit", ["--min-leaf 101", "--min-split 201"])
def test_a_single_leaf_is_put_down_to_the_limit_that_forced_it(cli, limit):
    loans(200).write_csv("t.csv")
    summary = cli.fit(*limit.split(), "--json").json
    assert summary["leaves"] == 1
    assert summary["verdict"].startswith(f"{limit} allows no split of 200 rows")


def test_stated_types_are_used_and_shown(cli):
    loans().write_csv("t.csv")
    outcome = cli.fit("--categorical", "age", "--ordered", "city=south,north,west")
    kinds = {
        each["name"]: each["kind"] for each in read_json(Path("t-run/summary.json"))["columns"]
    }

    assert kinds == {"age": "category", "city": "ordered", "noise": "number"}
    assert "south < north < west" in outcome.words


def test_a_sample_counts_all_rows_and_is_drawn_again_for_a_refit(cli):
    loans(500).write_csv("t.csv")
    first = cli.fit("--sample", "150", "--test", "30", "--json").json
    sealed = contents(Path("t-run"))["sealed.parquet"]
    cli.fit("--sample", "150", "--seed", "9")

    assert (first["rows"], first["sampled_rows"], first["training_rows"]) == (500, 150, 120)
    assert contents(Path("t-run"))["sealed.parquet"] == sealed


@pytest.mark.parametrize("seed", range(25))
def test_a_random_little_table_gives_a_result_or_a_clear_error(cli, capsys, seed):
    from sapwood.cli.errors import run

    rng = np.random.default_rng(seed)
    pools = [
        ["a", "b", ""],
        ["1", "2", "3.5", "NA"],
        ["0", "1"],
        ["2024-01-05", "2023-12-31"],
        [""],
    ]
    n_rows = int(rng.choice([2, 3, 5, 12, 40]))
    cells = {name: rng.choice(pools[rng.integers(4 + (name != "y"))], n_rows) for name in "abgy"}
    pl.DataFrame(cells).write_csv("t.csv")
    choices = [
        "",
        "--test 0.3",
        "--group g",
        "--time g",
        "--cv loo",
        "--cost-ratio 3",
        "--metric f1",
    ]
    more = " ".join(rng.choice(choices, 2)).split()

    status = run(["fit", "t.csv", "--target", "y", *QUICK, *more])
    assert status == 0 or (status == 2 and "Error: " in capsys.readouterr().err)
    if status == 0:
        cli("predict", "t-run", "t.csv", "--explain")
        cli("test", "t-run", status=0 if "--test" in more else 2)


def test_a_cluster_gives_the_local_result(cli):
    distributed = pytest.importorskip("distributed")
    loans().write_csv("t.csv")
    local = cli.fit("--json").json
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        assert cli.fit("--json", "--scheduler", cluster.scheduler_address).json == local
        assert cluster.workers[0].state.executed_count >= 2
