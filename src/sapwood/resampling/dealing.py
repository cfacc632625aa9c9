"""Giving a table rows that can be counted and taken."""

from collections.abc import Mapping
from typing import Any


def with_rows(X: Any) -> Any:
    """Turn a dict of columns or a lazy frame into a frame. Other tables stay as they are."""
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One sparse format is a dict too.
        import polars as pl

        return pl.DataFrame(dict(X), strict=False)
    return X.collect() if hasattr(X, "collect_schema") and hasattr(X, "collect") else X
