"""What a file says about one of its columns, besides the cells."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec
import polars as pl
from msgspec.structs import replace

from sapwood.base.notices import InputError

Measure = Literal["nominal", "ordinal", "scale"]


class Declaration(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The model file keeps these fields under their names, so they are a stored format."""

    label: str = ""  # What the column holds, in words.
    measure: Measure | None = None
    levels: tuple[str, ...] = ()  # The categories, in the order to show them.
    value_labels: dict[str, str] = {}  # By code, lowest first. The cells hold the codes.
    missing: tuple[str, ...] = ()  # Codes that stand for a gap.
    missing_ranges: tuple[tuple[float | None, float | None], ...] = ()  # None is an open end.

    @property
    def has_codes(self) -> bool:
        return bool(self.value_labels or self.missing or self.missing_ranges)


def code_text(code: float | str) -> str:
    """A code as it is spelled in a `Declaration`: 1.0 is `1`."""
    return code.strip() if isinstance(code, str) else repr(float(code) + 0.0).removesuffix(".0")


def among_gaps(cells: pl.Series, declared: Declaration, more: Iterable[str] = ()) -> pl.Series:
    """Which cells are declared missing, or are among some `more` codes."""
    codes, found = [*declared.missing, *more], pl.repeat(False, len(cells), eager=True)
    if cells.dtype == pl.String:
        found = (cells := cells.str.strip_chars()).is_in(codes)
    elif not cells.dtype.is_numeric():
        return found
    if codes or declared.missing_ranges:
        numbers = cells.cast(pl.Float64, strict=False)
        wanted = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False)
        found |= numbers.is_in(wanted.drop_nulls().implode())
        for low, high in declared.missing_ranges:
            ends = -math.inf if low is None else low, math.inf if high is None else high
            found |= numbers.is_between(*ends)
    return found.fill_null(False)


def declarations_note(declared: Mapping[str, Declaration], names: Iterable[str]) -> dict[str, Any]:
    """The part of the training notes by which a model reads codes. A plain table has none."""
    kept = {
        name: msgspec.json.decode(msgspec.json.encode(replace(each, levels=())))
        for name in names
        if (each := declared.get(name)) and (each.label or each.has_codes)
    }
    return {"declared": kept} if kept else {}


def learned_declaration(notes: Mapping[str, Any] | None, name: str | None) -> Declaration:
    """What the training file declared of a column, which may be nothing."""
    try:
        return msgspec.convert((notes or {}).get("declared", {}).get(name, {}), Declaration)
    except (AttributeError, msgspec.ValidationError):
        raise InputError(
            "The model's record of its value labels is damaged. Fit the model again."
        ) from None
