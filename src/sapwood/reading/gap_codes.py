"""Spotting numbers such as -999 that stand for a missing value. They are reported, not changed."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sapwood.base.arrays import Floats, Indices
from sapwood.base.notices import Message, Notice, Option, listed
from sapwood.reading.declaration import code_text, learned_declaration

# 99, 999.9, 9998, 888 and the like, with either sign.
_NINES = re.compile(r"-?(9+[6-9](\.9+)?|77+|88+)|-9\.9+")
# These are codes only below zero: -1 to -9, -200, -1000, and the least of 16 and 32 bits.
_NEGATIVE = re.compile(r"-([1-9]0*|3276[78]|214748364[78])")
_GREATEST_STORED = (32_767, 65_535, 2**31 - 1, 2**32 - 1)
_MOST_CODES = 3  # A survey may have one each for "refused", "not known" and "not asked".
_MOST_NAMED = 8


def gap_code_notices(frame: pl.DataFrame, notes: Mapping[str, Any] | None = None) -> list[Notice]:
    """One notice for all the codes, with the options that read them as gaps.

    A code that has a value label in the training `notes` was judged by it when it was read.
    """
    numbers = [column for column in frame if column.dtype.is_numeric() and column.count()]
    holders: dict[float, list[str]] = {}
    for column in numbers:
        cells = column.drop_nulls().to_numpy()
        for code in _codes_in(cells) or _far_piles_in(cells):
            if code_text(code) not in learned_declaration(notes, column.name).value_labels:
                holders.setdefault(code, []).append(column.name)
    if not holders:
        return []
    causes, arguments = [], []
    for code, names in list(holders.items())[:_MOST_NAMED]:
        word, found = _written(code), set(names)
        others = [each for each in numbers if each.name not in found and (each == code).any()]
        if _NINES.fullmatch(word) or code < -9:  # It is too odd to end two columns by chance.
            found |= {each.name for each in others if code < 0 and each.min() == code}
        names = [each.name for each in numbers if each.name in found]
        causes.append(f"{word} in column {listed(names)}")
        is_real_elsewhere = any(each.name not in found for each in others) or (
            # New rows may bring it to a column whose range holds it.
            len(names) <= _MOST_NAMED
            and any(_surrounds(each, code) for each in numbers if each.name not in found)
        )
        arguments += (
            [f"{name}={word}" for name in names[:_MOST_NAMED]] if is_real_elsewhere else [word]
        )
    if len(holders) > _MOST_NAMED:
        causes.append(f"{len(holders) - _MOST_NAMED:,} more")
    text = (
        f"The value {causes[0]} stands apart from the rest, as a code for a missing value does, "
        "but was read as a number. If it marks a gap, add "
        if len(causes) == 1
        else "Some values stand apart from the rest, as codes for missing values do, but were read "
        f"as numbers: {'; '.join(causes)}. If they mark gaps, add "
    )
    return [Notice("gap-code", Message(text, Option("missing", arguments), "."))]


def _surrounds(column: pl.Series, code: float) -> bool:
    return bool((column < code).any() and (column > code).any())


def _written(value: float) -> str:
    return short if float(short := f"{value:.15g}") == value else repr(value)


def _looks_like_code(value: float) -> bool:
    word = _written(value)
    return bool(_NINES.fullmatch(word) or _NEGATIVE.fullmatch(word))


def _codes_in(cells: NDArray[Any]) -> list[float]:
    if not (_looks_like_code(cells.min()) or _looks_like_code(cells.max())):
        return []  # So most columns are never sorted.
    values, counts = np.unique(cells.astype(np.float64), return_counts=True)
    n_low, n_high = _leading_codes(values), _leading_codes(values[::-1])
    # A code at one end must not pass for the range of the values when the other end is judged.
    ends = [(low, high) for low in range(n_low + 1) for high in range(n_high + 1)]
    for low, high in sorted(ends, key=sum, reverse=True):
        stop = len(values) - high
        rest = values[low:stop], counts[low:stop]
        if (
            stop - low >= 2
            and (not low or _stands_apart(values[low - 1], counts[:low].sum(), *rest))
            and (not high or _stands_apart(values[stop], counts[stop:].sum(), *rest))
        ):
            return [*values[:low].tolist(), *values[stop:].tolist()]
    return []


def _far_piles_in(cells: NDArray[Any]) -> list[float]:
    """A code with no telling digits, such as -250 or 1e20, shows only by where it piles up."""
    least, most = float(cells.min()), float(cells.max())
    ends = [least] * (least <= -9) + [most] * (most in _GREATEST_STORED or most >= 1e20)
    for code in ends:
        rest = cells[cells != code].astype(np.float64)
        if len(cells) - len(rest) < 3 or len(values := np.unique(rest)) < 10:
            continue
        low, high = values[0], values[-1]
        is_lone_negative = code % 1 == 0 and code < 0 <= low
        if is_lone_negative or max(low - code, code - high) > 3 * (high - low):
            return [code]
    return []


def _leading_codes(values: Floats) -> int:
    looks = [_looks_like_code(value) for value in values[:_MOST_CODES]]
    return [*looks, False].index(False)


def _stands_apart(code: float, n_coded: int, values: Floats, counts: Indices) -> bool:
    """Whether a value beyond the sorted `values` is neither their tail nor a cap on it."""
    low, high = values[0], values[-1]
    if 0 < code < low:
        return False
    distance, spread = max(low - code, code - high), high - low
    is_nines = bool(_NINES.fullmatch(_written(code)))
    if n_coded == 1:
        return is_nines and distance > 3 * spread and (abs(code) > 900 or code < 0 <= low)
    if code < 0 <= low:
        if code <= -9:
            return is_nines or len(values) >= 5 or distance > 2 * spread
        # A scale may well run -1, 0, 1, 2. It would not skip 0, nor pile up at -1 and run far.
        if low >= 1:
            return len(values) >= 3
        return len(values) >= 15 and (low > 0 or n_coded > counts[1])
    if not is_nines:
        return code <= -9 and len(values) >= 5 and distance > 2 * spread
    # Amounts have long tails, which are often capped at a row of nines.
    median = values[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    has_long_tail = median - low < 0.2 * spread
    return bool(distance > (2 if has_long_tail or len(values) < 10 else 0.5) * spread)
