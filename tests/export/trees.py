"""Trees built by hand and at random, with every kind of column and rule."""

import functools
import math
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from sapwood.data.encode import encode
from sapwood.data.rows import Rows
from sapwood.data.target import encode_classes, encode_numbers
from sapwood.learn.assemble import assemble
from sapwood.learn.splits import Split

AWKWARD = [
    *("<script>alert(1)</script>", "O'Brien", 'a"b', "=1+1", "back\\slash\\", "two\nlines", "收入"),
    *("\x1b[31mred", "a, b", "missing", "100%s", "x'); --", "&amp;", "$x^$", '"""', "{0}"),
]
NOON = datetime(2021, 3, 4, 12)
TICKS = [-(10**15), -1, 0, 1, 499_999, 500_000, 10**6, 59_999_999, 60 * 10**6, 10**12]
POOLS = {
    "amount": [-1e308, -2.5, -0.0, 5e-324, 1e-7, 0.1, 0.15, 0.3, 0.1 + 0.2, 3.0, 2.0**40, 1.7e308],
    "if": [-3, 0, 1, 2, 10, 1_700_000_000, 1_700_000_001],
    "long id": [-(2**62), -5, 0, 2**53, 2**53 + 1, 2**53 + 2, 2**62, 2**62 + 1],
    "O'Flag": [False, True],
    "day": [date(1950, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29)],
    'at "time"': [NOON + timedelta(microseconds=tick) for tick in TICKS],
    "等级": ["low", "fair", "mid", "good", "high", "top"],
    "<b>kind\n\\": AWKWARD,
    "code": [1, 2, 3, 50],
}
UNSEEN = {"等级": ["new"], "<b>kind\n\\": ["new", "O'BRIEN", ""], "code": [4]}


def cut(feature, threshold, left=None, right=None, **rest):
    rule = {"rule_value": [threshold, math.inf], "rule_child": [0, 1]}
    return Split(feature=feature, children=[left, right], **rule, **rest)


def built(root, columns, y, *, regression=False, weights=None, **options):
    target = (encode_numbers if regression else encode_classes)(pl.Series("y", y))
    return assemble(root, Rows(encode(columns), target, weights), **options)


@functools.cache
def chain(depth):
    """Each split sets one row apart. The deep side takes gaps at some splits and not at others."""
    root = None
    for at in reversed(range(depth)):
        root = cut(0, at + 0.5, None, root, missing_child=int(at < depth - 7))
    x = np.arange(depth + 1.0)
    return built(root, {"x": x}, np.arange(depth + 1) % 2), pl.DataFrame(
        {"x": [*x[::97], depth, None]}
    )


def random_rows(rng, n_rows, *, new=False):
    """Thresholds are drawn from the same pools, so many cells lie exactly on one."""
    columns = []
    for name, pool in POOLS.items():
        extra = [None, *[math.nan] * (name == "amount"), *UNSEEN.get(name, []) * new]
        cells = [(pool + extra)[at] for at in rng.integers(len(pool + extra), size=n_rows)]
        dtype = pl.Enum(pool) if name == "等级" and not new else None
        columns.append(pl.Series(name, pool + cells, dtype)[:n_rows])
    return pl.DataFrame(columns)


def random_split(rng, data, depth):
    if depth == 0 or rng.random() < 0.15:
        return None
    feature = int(rng.integers(data.shape[1]))
    seen = np.unique(data.values[:, feature])[:-1]
    if data.schema.columns[feature].kind == "category":
        values = np.sort(rng.choice(seen, rng.integers(1, len(seen) + 1), replace=False))
    else:
        cuts = rng.choice(seen[:-1], min(rng.integers(4), len(seen) - 1), replace=False)
        values = np.append(np.sort(cuts), math.inf)
    children = np.unique(rng.integers(3, size=len(values)), return_inverse=True)[1]
    n_children = children.max() + 1
    missing_child = n_children if n_children == 1 else rng.integers(n_children + 1)
    return Split(
        feature=feature,
        rule_value=values,
        rule_child=children,
        missing_child=missing_child,
        saw_missing=rng.random() < 0.5,
        statistic=rng.random() * 30,
        log_p=-rng.random() * 10,
        children=[
            random_split(rng, data, depth - 1) for _ in range(max(n_children, missing_child + 1))
        ],
    )


def random_tree(seed, depth=4):
    """Return a tree, and new rows for it. The seed also picks the kind of target."""
    rng = np.random.default_rng(seed)
    data = encode(random_rows(rng, 200), ["code"])
    labels = [None, AWKWARD[:8], [0, 1], [False, True], ["no", "yes"]][seed % 5]
    if labels is None:
        target = encode_numbers(pl.Series("<i>y</i>", rng.normal(size=200) * 1000))
    else:
        target = encode_classes(pl.Series("<i>y</i>", rng.choice(labels, 200)))
    weights = rng.uniform(0.5, 2, 200) if seed % 3 == 0 else None
    root = random_split(rng, data, depth) or random_split(rng, data, depth)
    test_name = "chi-square" if seed % 4 == 0 else None
    tree = assemble(root, Rows(data, target, weights), test_name=test_name)
    return tree, random_rows(rng, 400, new=True)
