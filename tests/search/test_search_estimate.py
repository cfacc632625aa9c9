import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from sapwood import SearchCV, TreeClassifier, TreeRegressor
from sapwood.evaluation.estimates import OutOfFold
from sapwood.metrics.predictions import Predictions
from sapwood.metrics.registry import get_metric
from sapwood.resampling.folds import make_folds
from sapwood.results.evaluation import Fold, Score
from sapwood.search.blocks import BlockScorer, make_blocks

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.SapwoodWarning")

GRID = {"max_depth": [1, 2, 4, None], "min_samples_leaf": [1, 3, 5, 10]}


def test_on_noise_the_best_score_flatters_and_the_estimate_does_not():
    searches = []
    for seed in range(80):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 5)), rng.integers(0, 2, 60)
        searches.append(SearchCV(TreeClassifier(), GRID, refit=False).fit(X, y))
    estimates = [search.estimate_ for search in searches]

    assert np.mean([search.best_score_ for search in searches]) > 0.55
    assert np.mean([each.value for each in estimates]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([each.low <= 0.5 <= each.high for each in estimates]) >= 0.93


def test_a_clear_winner_needs_no_correction_and_a_loss_is_not_negated():
    x = np.random.default_rng(0).uniform(size=(200, 1))
    search = SearchCV(TreeRegressor(), {"max_depth": [1, 6]}, scoring="rmse").fit(x, x[:, 0])
    assert isinstance(search.estimate_, Score)
    assert search.estimate_.value == -search.best_score_ > 0
    assert search.estimate_.baseline == pytest.approx(12**-0.5, abs=0.02)


def test_a_perfect_score_still_has_an_interval():
    y = np.arange(20) % 2
    estimate = SearchCV(TreeClassifier(), GRID).fit(y[:, None], y).estimate_
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.8389, 1, 1), abs=1e-4)


def test_copies_of_rows_within_groups_do_not_narrow_the_interval():
    y = np.repeat(np.random.default_rng(0).integers(0, 2, 40), 25)
    search = SearchCV(DummyClassifier(), {})
    estimate = search.fit(np.zeros((1000, 1)), y, groups=np.arange(1000) // 25).estimate_
    assert estimate.high - estimate.low > 2 * 1.96 * np.sqrt(0.25 / 40)


def scored(metric, cv):
    rng = np.random.default_rng(0)
    truth, risk = rng.integers(0, 2, 200), rng.uniform(size=200)
    proba, weight = np.column_stack([1 - risk, risk]), rng.uniform(1, 3, 200)
    data = Predictions(truth, proba.argmax(axis=1), proba, weight, (0, 1), 1)
    folds = make_folds(truth, cv, classify=True)
    run = OutOfFold(data, folds, [Fold(test, data.take(test)) for _, test in folds.pairs])
    blocks = make_blocks(run, None, None, rng)
    scoring = BlockScorer(get_metric(metric), run, blocks)
    pieces = [scoring.summarise(at, fold.predictions) for at, fold in enumerate(run.tested)]
    return data, blocks, scoring.shares, scoring.combine(pieces)


@pytest.mark.parametrize("cv", [5, "loo"])
@pytest.mark.parametrize(("name", "sign"), [("accuracy", 1), ("brier", -1)])
def test_for_a_mean_each_block_holds_its_own_score(name, sign, cv):
    data, blocks, _, scores = scored(name, cv)
    own = [sign * get_metric(name)(data.take(blocks == block)) for block in range(40)]
    np.testing.assert_allclose(scores.blocks, own, atol=1e-12)


@pytest.mark.parametrize("name", ["f1", "mcc", "roc_auc", "jaccard"])
def test_for_any_metric_the_blocks_average_to_the_score(name):
    _, _, shares, scores = scored(name, 3)
    assert scores.blocks @ shares == pytest.approx(scores.score)
    assert scores.blocks.std() > 0.1
