"""Reading a column as categories, and matching its cells to levels that are already known."""

from collections.abc import Sequence

import polars as pl

from sapwood.reading.columns.wording import Wording
from sapwood.reading.tidy import narrow, tidy

_WHOLE = r"^(-?[0-9]+)(?:[.,]0{1,2})?$"


def categories(column: Wording, as_codes: bool = False) -> pl.Series:
    """The cells as text. Where all are whole numbers, `as_codes` spells `1.0` as `1`."""
    if as_codes and column.text.str.contains(_WHOLE).all():
        return column.spread(column.text.str.replace(_WHOLE, "$1"))
    return column.spread(column.words)


def note_case_twins(column: Wording) -> None:
    words = column.words
    lower = narrow(words).str.to_lowercase().str.strip_suffix(".")
    twins = words.is_first_distinct() & ~lower.is_first_distinct()
    if twins.any():
        other = lower == lower.filter(twins)[0]
        by_case = words.filter(other).str.to_lowercase().n_unique() == 1
        how = "letter case" if by_case else "letter case, width or a full stop"
        column.note(
            "case-twins",
            f"has categories that differ only in {how}: {column.first(other)} and "
            f"{column.first(twins)}. They were kept apart. Spell them one way, or confirm it with "
            f"{column.flag('--categorical')}.",
        )


def match_levels(column: Wording, levels: Sequence[str]) -> pl.Series:
    """The level of each spelling, or null: the same text, else the only level that reads alike."""
    known = pl.Series(levels, dtype=pl.String)
    matched = column.words.zip_with(
        column.words.is_in(levels), column.words.clear(len(column.words))
    )
    for key in (tidy, _loose):
        if not matched.has_nulls():
            break
        keys = key(known)
        alone = keys.is_unique()
        found = key(column.words).replace_strict(
            keys.filter(alone), known.filter(alone), default=None, return_dtype=pl.String
        )
        matched = matched.fill_null(found)
    return matched


def _loose(words: pl.Series) -> pl.Series:
    """A spelling without its letter case, or a number without its idle zeros: 007, 7 and 7.0."""
    return (
        narrow(tidy(words))
        .str.to_lowercase()
        .str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", "$1.$2")
        .str.replace(r"^(-?)0*([0-9]+)(?:\.0*|(\.[0-9]*?[1-9])0*)?$", "$1$2$3")
    )
