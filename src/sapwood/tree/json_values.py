"""Encoding the values that JSON lacks: infinities, tuples, arrays and keys that are not text.

Each becomes an object with one key that starts with `$`, such as {"$tuple": [1, 2]}.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from sapwood.base.arrays import Floats

JsonFloat = float | Literal["inf", "-inf", "nan"]


def encode_floats(array: Floats | float) -> list[JsonFloat]:
    """A flat list. Where only floats can stand, infinity and NaN need no object and are text."""
    flat = np.asarray(array, np.float64).ravel()
    items: list[Any] = flat.tolist()
    for index in np.flatnonzero(~np.isfinite(flat)).tolist():
        items[index] = repr(items[index])
    return items


def decode_floats(items: list[JsonFloat]) -> Floats:
    return np.fromiter(map(float, items), np.float64, len(items))


def encode_value(value: Any) -> Any:
    """Raises TypeError for anything but numbers, text, None, and containers of these."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode_value(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": encode_value(list(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"$array": [dtype_name(value.dtype), encode_value(value.tolist())]}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: encode_value(item) for key, item in value.items()}
        return {"$dict": [encode_value([key, item]) for key, item in value.items()]}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def decode_value(value: Any) -> Any:
    match value:
        case list():
            return [decode_value(item) for item in value]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(decode_value(items))
        case {"$array": [name, items]}:
            return np.array(decode_value(items), dtype=dtype_from_name(name))
        case {"$dict": pairs}:
            return dict(decode_value(pairs))
        case dict():
            return {key: decode_value(item) for key, item in value.items()}
    return value


def dtype_name(dtype: np.dtype[Any]) -> str:
    return "str" if dtype.kind == "U" else dtype.name


def dtype_from_name(name: str) -> np.dtype[Any]:
    """Only types of a small fixed size, so that a file cannot ask for a huge array."""
    dtype = np.dtype(str(name))
    if dtype.kind not in "biufUOM" or dtype.itemsize > 16:
        raise ValueError(f"it names the array type {name!r}")
    return dtype


def storable(value: Any) -> Any:
    """A parameter as stored. Of a splitter, scorer or generator that is only its name."""
    if hasattr(value, "tolist") and not isinstance(value, np.ndarray):
        value = value.tolist()
    try:
        encode_value(value)
    except TypeError:
        return f"<{getattr(value, '__name__', type(value).__name__)}, not saved>"
    return value
