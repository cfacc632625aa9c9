"""Small random tables with gaps and categories."""

import numpy as np
import polars as pl

from sapwood.data.encode import encode
from sapwood.data.rows import Rows
from sapwood.data.target import encode_classes, encode_numbers


def mixed_table(seed, n_rows=200, n_classes=0):
    """Return (X, y). With no classes the target is a number."""
    rng = np.random.default_rng(seed)
    size, age = rng.normal(size=n_rows), rng.integers(0, 12, n_rows).astype(float)
    kind = rng.integers(0, 5, n_rows)
    y = size + (age > 5) * (kind % 2 + 0.5) + rng.normal(scale=0.5, size=n_rows)
    X = pl.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, size),
            "age": age,
            "kind": [None if rng.random() < 0.05 else "abcde"[k] for k in kind],
            "noise": rng.normal(size=n_rows),
        },
        schema_overrides={"kind": pl.String},
    )
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return X, y


def mixed_training(seed, n_rows=200, n_classes=0, weighted=False):
    X, y = mixed_table(seed, n_rows, n_classes)
    weights = np.random.default_rng(seed).uniform(0.5, 3, n_rows) if weighted else None
    return Rows(encode(X), (encode_classes if n_classes else encode_numbers)(y), weights)
