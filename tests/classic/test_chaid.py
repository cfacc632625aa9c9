import math
import re
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from sapwood import CHAIDClassifier, CHAIDRegressor
from sapwood.export.wording import significance_words
from sapwood.learn.classic.chaid_merge import log_bonferroni
from sapwood.learn.classic.p_values import chi_square_log_p, f_log_p
from sapwood.tree.significance import degrees_of_freedom
from tests.shared import reference, table


def groups_at(model, node=0):
    tree = model.tree_
    levels, (codes, children) = tree.schema.columns[tree.feature[node]].levels, tree.rule(node)
    return [
        [levels[int(code)] for code in codes[children == child]] for child in np.unique(children)
    ]


@pytest.mark.parametrize("name", ["german_credit", "titanic", "hpc_jobs"])
def test_matches_the_checked_reference(name):
    (X, y), expected = table(name), reference(f"chaid_{name}")
    nodes = expected["nodes"]
    for node in (node for node in nodes if "check" in node):
        rows = np.ones(len(X), bool)
        if node["parent"] is not None:
            rows = X[nodes[node["parent"]]["split"]["variable"]].is_in(node["categories"])
        part, target = X.filter(rows).select(expected["predictors"]), y.filter(rows)
        for column, known in node["check"]["candidates"].items():
            model = CHAIDClassifier(alpha_split=1, max_depth=1, min_samples_leaf=1)
            tree = model.fit(part.select(column), target).tree_
            assert groups_at(model) == known["groups"]
            assert tree.statistic[0] == pytest.approx(known["chi_square"], rel=1e-9)
            assert math.exp(tree.log_p[0]) == pytest.approx(
                min(known["p_adjusted"], 1), rel=1e-8, abs=1e-300
            )
        feature = CHAIDClassifier(min_samples_leaf=1).fit(part, target).tree_.feature[0]
        assert (part.columns[feature] if feature >= 0 else None) == node["check"][
            "best_with_bonferroni"
        ]


def slow_test(samples, numeric):
    if numeric:
        return stats.f_oneway(*samples)[:2]
    counts = np.array([np.bincount(sample, minlength=3) for sample in samples])
    return stats.chi2_contingency(counts[:, counts.any(axis=0)], correction=False)[:2]


def slow_merge(x, y, ordered, numeric, least):
    """Level 5 stands for gaps."""
    groups = [[level] for level in np.unique(x)]

    def test(groups):
        return slow_test([y[np.isin(x, group)] for group in groups], numeric)

    while len(groups) > 1:
        pairs = [
            (a, b)
            for a, b in combinations(range(len(groups)), 2)
            if not ordered or b == a + 1 or groups[b] == [5]
        ]
        p = {(a, b): round(math.log(test([groups[a], groups[b]])[1]), 11) for a, b in pairs}
        sizes = [np.isin(x, group).sum() for group in groups]
        if len(groups) == 2 or max(p.values()) <= math.log(0.05):
            if min(sizes) >= least:
                return groups, test(groups)
            p = {pair: value for pair, value in p.items() if np.argmin(sizes) in pair}
        a, b = max(p, key=p.get)
        groups[a] += groups.pop(b)
    return groups, None


@pytest.mark.parametrize(("ordered", "numeric", "seed"), list(product([0, 1], [0, 1], range(6))))
def test_merging_equals_the_slow_way(ordered, numeric, seed):
    rng = np.random.default_rng(seed)
    x, least = rng.integers(0, 6, 200), [1, 40][seed % 2]
    y = rng.normal(rng.normal(0, 1, 6)[x])
    y = y if numeric else np.digitize(y, [-0.5, 0.5])
    groups, (statistic, p) = slow_merge(x, y, ordered, numeric, least)
    model = [CHAIDClassifier, CHAIDRegressor][numeric](
        alpha_split=1,
        max_depth=1,
        min_samples_leaf=least,
        categorical_features="auto" if ordered else [0],
    )
    cells = np.where(x == 5, np.nan, x)[:, None]
    leaves = model.fit(cells, y).apply(cells)
    assert [set(x[leaves == leaf]) for leaf in np.unique(leaves)] == list(map(set, groups))
    assert model.tree_.statistic[0] == pytest.approx(statistic)
    adjusted = math.log(p) + log_bonferroni(6, len(groups), 5 * ordered)
    assert model.tree_.log_p[0] == pytest.approx(min(adjusted, 0))


@pytest.mark.parametrize(("c", "r"), [(2, 2), (4, 2), (5, 3), (6, 4), (6, 5)])
def test_multipliers_count_the_possible_groupings(c, r):
    ways = [w for w in product(range(r), repeat=c) if list(dict.fromkeys(w)) == list(range(r))]
    for n_ordered in 0, c - 1, c:
        allowed = [way for way in ways if list(way[:n_ordered]) == sorted(way[:n_ordered])]
        assert log_bonferroni(c, r, n_ordered) == pytest.approx(math.log(len(allowed)))


@pytest.mark.parametrize(("c", "r"), [(300, 3), (300, 60), (400, 7)])
def test_multipliers_of_many_levels(c, r):
    assert log_bonferroni(c, r, 0) == pytest.approx(
        math.log(special.stirling2(c, r, exact=True)), rel=1e-14
    )


def test_tails_agree_with_scipy_and_outlast_it():
    for x, dof in product([1e-9, 0.3, 1, 4, 37, 420, 1100], [1.0, 2.0, 9.0, 400.0]):
        assert chi_square_log_p(x * 1.0, dof) == pytest.approx(stats.chi2.logsf(x, dof), rel=1e-9)
        for within in 1.0, 7.5, 200.0, 1e5:
            if (expected := stats.f.logsf(x, dof, within)) > -700:
                assert f_log_p(x * 1.0, dof, within) == pytest.approx(expected, rel=1e-7)
    assert chi_square_log_p(1e6, 1.0) == pytest.approx(
        math.log(2) + special.log_ndtr(-1e3), rel=1e-14
    )
    assert f_log_p(1e6, 2.0, 1e4) == pytest.approx(-5e3 * math.log1p(200), rel=1e-12)


@pytest.mark.parametrize("learner", [CHAIDClassifier, CHAIDRegressor])
def test_noise_is_seldom_split(learner):
    rng, model = np.random.default_rng(1), learner(categorical_features=[0], max_depth=1)
    draws = (model.fit(rng.integers(0, 10, (500, 1)), rng.integers(0, 2, 500)) for _ in range(1000))
    assert sum(fitted.get_n_leaves() > 1 for fitted in draws) <= 50


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e12, 1), (0, 1e-200), (0, 1e100)])
@pytest.mark.parametrize("spread", [0, 1])
def test_groups_of_equal_spread_and_different_means_are_split(offset, unit, spread):
    y = np.repeat([0.0, 100.0], 50) + np.tile([-spread, spread], 50)
    model = CHAIDRegressor().fit(pl.DataFrame({"g": ["a"] * 50 + ["b"] * 50}), offset + unit * y)
    assert model.tree_.value[1:, 0] == pytest.approx(
        [offset, offset + 100 * unit], rel=1e-13, abs=unit * 1e-9
    )
    assert np.isfinite(model.tree_.log_p[0]) and "[F " in model.export("text")


def test_p_values_that_underflow_still_rank_columns():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_000)
    tree = (
        CHAIDClassifier()
        .fit(np.column_stack([y ^ (rng.random(len(y)) < p) for p in (0.1, 0.05)]), y)
        .tree_
    )
    assert tree.feature[0] == 1 and tree.log_p[0] < -5000


def test_numbers_are_cut_at_deciles_and_a_heavy_value_keeps_its_own_bin():
    x = np.arange(1000.0)
    cuts = CHAIDRegressor(max_depth=1).fit(np.exp(x / 50)[:, None], x).tree_.n_rows[1:]
    assert cuts.tolist() == [100] * 10
    for sign in 1, -1:
        heavy = sign * np.maximum(x, 960)[:, None]
        assert CHAIDClassifier().fit(heavy, x > 960).score(heavy, x > 960) == 1


def test_gaps_float_to_the_group_most_like_them():
    x = np.repeat([1, 2, 3, np.nan], 40)[:, None]
    assert "1.5 < x0 <= 2.5 or missing" in CHAIDClassifier().fit(
        x, np.repeat([0, 1, 0, 1], 40)
    ).export("text")
    assert "x0 is missing" in CHAIDClassifier().fit(x, np.isnan(x[:, 0])).export("text")


@pytest.mark.parametrize("learner", [CHAIDClassifier, CHAIDRegressor])
def test_thousands_of_levels(learner):
    level = np.repeat(np.arange(5000), 4)
    X, y = pl.DataFrame({"level": level.astype(str)}), level % 3
    model = learner().fit(X, y)
    assert model.get_n_leaves() == 3 and model.score(X, y) == pytest.approx(1)
    noise = np.random.default_rng(0).integers(0, 2, len(y))
    assert learner().fit(X, noise).get_n_leaves() == 1


@pytest.mark.parametrize("scale", [None, 3.0, 0.01])
@pytest.mark.parametrize("model", [CHAIDClassifier(), CHAIDRegressor()], ids=str)
def test_each_split_states_the_test_that_gave_its_p_value(model, scale):
    """Four ordered levels give C(3, r - 1) ways to merge, and the p-value needs the true df."""
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(900, 2)).astype(float)
    y = X @ [1.0, 0.5] + rng.normal(0, 0.5, 900)
    is_regression = isinstance(model, CHAIDRegressor)
    y = y if is_regression else np.digitize(y, [1, 3.5])  # Some nodes lack a class.
    weights = None if scale is None else scale * rng.uniform(0.5, 1.5, 900)
    tree = model.set_params(max_depth=2).fit(X, y, sample_weight=weights).tree_
    tails = stats.f if is_regression else stats.chi2

    assert tree.depth.max() == 2
    for node in np.flatnonzero(tree.n_children).tolist():
        freedom, words = degrees_of_freedom(tree, node), significance_words(tree, node)
        ways = math.comb(3, int(tree.n_children[node]) - 1)
        if (log_p := tails.logsf(tree.statistic[node], *freedom)) > -700:
            assert tree.log_p[node] == pytest.approx(log_p + math.log(ways), rel=1e-6)
        statistic, df = re.fullmatch(r"\S+ (\S+) \((.+) df\), adjusted p [<=] \S+", words).groups()
        assert [float(each.replace(",", "")) for each in df.split(" and ")] == pytest.approx(
            freedom, abs=0.05
        )
        table = str(model.competitors(X, y, node, sample_weight=weights))
        assert re.search(rf"^→ x\d +{statistic} +{df} ", table, re.MULTILINE), (words, table)
        assert table.count("chi-square") == (not is_regression)
        assert words in model.export("text")
