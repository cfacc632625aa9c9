import _thread
import threading

import numpy as np
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood
from sapwood import (
    InputError,
    OptimalTreeClassifier,
    OptimalTreeRegressor,
    TreeClassifier,
    TreeRegressor,
)
from sapwood.learn.optimal.depth_two_solver import DepthTwoSolver
from tests.export.checks import check_exports
from tests.optimal.exhaustive import tree_loss
from tests.shared import PENGUINS

NAN = np.nan


def column(*cells):
    return np.array(cells)[:, None]


def penguins(target):
    frame = pl.read_csv(PENGUINS).drop_nulls(target)
    return frame.drop(target), frame[target]


def hard_table(n_rows=600, n_columns=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows)
    X[:, 3] = rng.integers(0, 12, n_rows)
    X[rng.random(n_rows) < 0.1, 2] = NAN
    return X, y


@parametrize_with_checks([OptimalTreeClassifier(effort=0.01), OptimalTreeRegressor(effort=0.01)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_depth_two_finds_the_xor_that_greedy_splitting_misses():
    rows = ["000", "000", "011", "010", "101", "101", "110", "111"]
    X = np.array([[int(bit) for bit in row] for row in rows])
    y = X[:, 0] ^ X[:, 1]
    model = OptimalTreeClassifier(max_depth=2).fit(X, y)
    assert TreeClassifier(max_depth=2).fit(X, y).score(X, y) == 0.75
    assert (model.score(X, y), model.proved_optimal_) == (1.0, True)


@pytest.mark.parametrize(
    "X",
    [
        column(0, 10, 20, 30) + 1_700_000_000,
        column(0, 1, 2, 3) + 2**60,
        column(1.0, 1.0, np.nextafter(1, 2), np.nextafter(1, 2)),
        column(1e308, 1e308, 1.7e308, 1.7e308),
        column(1, 2, NAN, NAN),
        column(NAN, 1, 2, 3),
        column(1, 2, 3, NAN),
        column(True, True, False, False),
        column("b", "d", "a", "c"),
        column("a", "b", None, None),
        column(*np.array(["2020-01-01", "2020-01-02", "2020-01-03", "2021-01-01"], "M8[D]")),
    ],
)
def test_one_split_separates_columns_of_every_kind(X):
    model = OptimalTreeClassifier().fit(X, [0, 0, 1, 1])
    assert (model.predict(X).tolist(), model.get_n_leaves()) == ([0, 0, 1, 1], 2)


@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1), (0, 1e-150), (0, 1e130), (-1e12, 0.5)])
def test_the_targets_offset_and_unit_do_not_matter(offset, unit):
    X, y = hard_table(80, 4)
    plain = OptimalTreeRegressor(max_depth=2).fit(X, y.round())
    moved = OptimalTreeRegressor(max_depth=2).fit(X, y.round() * unit + offset)
    assert moved.apply(X).tolist() == plain.apply(X).tolist()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(30.0)[:, None], np.full(30, 99999.9)),
        (np.ones((6, 2)), np.arange(6)),
        (np.full((6, 2), NAN), np.arange(6)),
        (np.ones((1, 1)), [3]),
    ],
)
def test_a_table_with_nothing_to_learn_gives_one_leaf(X, y):
    model = OptimalTreeRegressor().fit(X, y)
    assert (model.get_n_leaves(), model.proved_optimal_) == (1, True)


def test_three_hundred_categories_split_by_parity():
    codes = np.arange(600) % 300
    model = OptimalTreeClassifier().fit(codes.astype(str)[:, None], codes % 2)
    assert model.tree_.observed[1:].tolist() == [[300, 0], [0, 300]]
    assert model.proved_optimal_


def test_among_equal_errors_the_purer_split_wins():
    y = np.repeat([0, 1], 40)
    mixed = np.repeat([0, 1, 0, 1], [30, 10, 10, 30])
    one_side_pure = np.repeat([0, 1, 1], [20, 20, 40])
    for columns in ([mixed, one_side_pure], [one_side_pure, mixed]):
        model = OptimalTreeClassifier(max_depth=1).fit(np.column_stack(columns), y)
        assert columns[model.tree_.feature[0]] is one_side_pure


def test_a_gap_unseen_in_training_goes_to_the_heavier_side():
    for y in ([0, 0, 0, 1], [1, 0, 0, 0]):
        assert OptimalTreeClassifier().fit(column(1, 2, 3, 4), y).predict([[NAN]]) == [0]
        assert OptimalTreeClassifier().fit(column(1, 2, 3, 4), y, 1 + 9 * np.array(y)).predict(
            [[NAN]]
        ) == [1]


def test_whole_weights_act_like_repeated_rows():
    X, y = hard_table(60, 4)
    counts = np.arange(60) % 4
    weighted = OptimalTreeRegressor(max_depth=2).fit(X, y, counts)
    repeated = OptimalTreeRegressor(max_depth=2).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.predict(X) == pytest.approx(repeated.predict(X))


@pytest.mark.parametrize(("depth", "leaves"), [(3, None), (3, 5), (5, None), (None, 9)])
@pytest.mark.parametrize("loss", ["error", "brier", "squared_error"])
def test_more_effort_improves_on_the_greedy_tree_within_the_limits(loss, depth, leaves):
    X, y = hard_table()
    limits = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": 3}
    limits["categorical_features"] = [3]
    greedy, optimal = TreeRegressor, OptimalTreeRegressor
    if loss != "squared_error":
        greedy, optimal, y = TreeClassifier, OptimalTreeClassifier, np.digitize(y, [-1, 1])
    models = [greedy(**limits), *(optimal(loss=loss, effort=e, **limits) for e in (0, 0.03))]
    losses = [tree_loss(model.fit(X, y), X, y, np.ones(len(y)), loss) for model in models]
    assert losses[2] < losses[0] >= losses[1] - 1e-9
    for model in models[1:]:
        assert not model.proved_optimal_
        assert model.effort_spent_ < model.effort + 0.01
        assert model.get_depth() <= (depth or 8)
        assert model.get_n_leaves() <= (leaves or 32)
        assert model.tree_.n_rows.min() >= 3


def test_an_unfinished_search_repeats_at_any_n_jobs():
    X, y = hard_table()
    one, two = (OptimalTreeRegressor(effort=0.02, n_jobs=n).fit(X, y) for n in (1, 2))
    assert (one.export("python"), one.effort_spent_) == (two.export("python"), two.effort_spent_)


def test_the_time_limit_ends_a_search_that_effort_would_not():
    X, y = hard_table(2000, 20)
    model = OptimalTreeRegressor(max_depth=5, effort=None, time_limit=0.05).fit(X, y)
    assert not model.proved_optimal_
    assert model.score(X, y) >= TreeRegressor(max_depth=5).fit(X, y).score(X, y) - 1e-12


def test_ctrl_c_ends_an_endless_search_and_its_thread(monkeypatch):
    searchers, root = [], DepthTwoSolver.best_root

    def interrupting(*arguments, **options):
        if not searchers and threading.current_thread() is not threading.main_thread():
            searchers.append(threading.current_thread())
            _thread.interrupt_main()
        return root(*arguments, **options)

    monkeypatch.setattr(DepthTwoSolver, "best_root", interrupting)
    with pytest.raises(KeyboardInterrupt):
        OptimalTreeRegressor(max_depth=5, effort=None).fit(*hard_table(2000, 20))
    searchers[0].join(60)
    assert not searchers[0].is_alive()


def test_no_proof_is_claimed_where_subsets_were_left_untried():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, [70, 2], (2000, 2)), rng.integers(0, 3, 2000)

    def proved(**options):
        model = OptimalTreeClassifier(effort=None, categorical_features=[0], **options)
        return model.fit(X, y).proved_optimal_

    assert proved(max_depth=1)
    assert not proved(max_depth=1, loss="brier")
    assert not proved(max_depth=2)


def test_no_proof_is_claimed_where_thresholds_were_given_up(monkeypatch):
    X, y = hard_table(300, 4)
    monkeypatch.setattr("sapwood.learn.optimal.features.MAX_SUMS", 400)
    model = OptimalTreeRegressor(max_depth=2).fit(X, y)
    assert not model.proved_optimal_
    assert model.score(X, y) > TreeRegressor(max_depth=2).fit(X, y).score(X, y)


@pytest.mark.parametrize(
    ("learner", "target"),
    [(OptimalTreeClassifier, "species"), (OptimalTreeRegressor, "body_mass_g")],
)
def test_exports_and_the_saved_model_predict_alike(learner, target, tmp_path):
    X, y = penguins(target)
    model = learner().fit(X, y)
    check_exports(model, X)
    model.save(tmp_path / "model.json")
    loaded = sapwood.load(tmp_path / "model.json")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert loaded.proved_optimal_ is model.proved_optimal_ is True


def test_a_pruned_copy_claims_no_proof():
    X, y = penguins("species")
    model = OptimalTreeClassifier(max_depth=2).fit(X, y)
    assert not model.prune(min_importance=0.9).proved_optimal_
    assert model.prune(min_importance=0).proved_optimal_


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": "gini"}, "'error' or 'brier'"),
        ({"effort": -1}, "effort"),
        ({"effort": NAN}, "effort"),
        ({"time_limit": "1m"}, "time_limit"),
        ({"max_depth": None}, "Set a smaller `max_depth`"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(InputError, match=words):
        OptimalTreeClassifier(**options).fit(column(1, 2), [0, 1])
