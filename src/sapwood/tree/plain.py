"""Keeping in JSON what it has no form for: infinities, tuples, arrays and keys that are not text.

Each becomes an object with one key that starts with `$`, such as {"$tuple": [1, 2]}.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from sapwood.base.arrays import Floats

Number = float | Literal["inf", "-inf", "nan"]


def plain_floats(array: Floats) -> list[Number]:
    flat = array.astype(np.float64).ravel()
    items: list[Any] = flat.tolist()
    for place in np.flatnonzero(~np.isfinite(flat)).tolist():
        items[place] = repr(items[place])
    return items


def to_plain(value: Any) -> Any:
    """Raises TypeError for anything but numbers, text, None, and containers of these."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": to_plain(list(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"$array": [dtype_name(value.dtype), to_plain(value.tolist())]}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: to_plain(item) for key, item in value.items()}
        return {"$dict": [to_plain([key, item]) for key, item in value.items()]}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def from_plain(value: Any) -> Any:
    match value:
        case list():
            return [from_plain(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(from_plain(items))
        case {"$array": [name, items]}:
            return np.array(from_plain(items), dtype=named_dtype(name))
        case {"$dict": pairs}:
            return dict(from_plain(pairs))
        case dict():
            return {key: from_plain(item) for key, item in value.items()}
    return value


def dtype_name(dtype: np.dtype[Any]) -> str:
    return "str" if dtype.kind == "U" else dtype.name


def named_dtype(name: str) -> np.dtype[Any]:
    """Only types of a small fixed size, so that a file cannot ask for a huge array."""
    dtype = np.dtype(str(name))
    if dtype.kind not in "biufUOM" or dtype.itemsize > 16:
        raise ValueError(f"it names the array type {name!r}")
    return dtype
