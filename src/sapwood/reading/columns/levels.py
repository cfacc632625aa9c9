"""Reading a column as categories, and matching its cells to levels that are already known."""

from collections.abc import Sequence

import polars as pl

from sapwood.base.notices import Message
from sapwood.reading.cell_text import ascii_forms, clean_text
from sapwood.reading.columns.text_column import TextColumn

_INTEGER = r"^(-?[0-9]+)(?:[.,]0{1,2})?$"


def read_categories(column: TextColumn, as_codes: bool = False) -> pl.Series:
    """The cells as text. Where all are whole numbers, `as_codes` spells `1.0` as `1`."""
    if as_codes and column.tokens.str.contains(_INTEGER).all():
        return column.to_rows(column.tokens.str.replace(_INTEGER, "$1"))
    return column.to_rows(column.labels)


def note_case_variants(column: TextColumn) -> None:
    """Note categories that are probably one, such as `Male` and `male`."""
    labels = column.labels
    folded = ascii_forms(labels).str.to_lowercase().str.strip_suffix(".")
    variants = labels.is_first_distinct() & ~folded.is_first_distinct()
    if variants.any():
        alike = folded == folded.filter(variants)[0]
        by_case = labels.filter(alike).str.to_lowercase().n_unique() == 1
        difference = "letter case" if by_case else "letter case, width or a full stop"
        column.note(
            "case-twins",
            f"has categories that differ only in {difference}: {column.cite_first(alike)} and "
            f"{column.cite_first(variants)}. They were kept apart. ",
            Message("Spell them one way, or confirm it with ", column.option("categorical"), "."),
        )


def match_levels(column: TextColumn, levels: Sequence[str]) -> pl.Series:
    """Each label's level, or null: the same text, or else the only level that reads alike."""
    known, labels = pl.Series(levels, dtype=pl.String), column.labels
    matched = labels.set(~labels.is_in(levels), None)
    for normalise in (clean_text, fold_case_and_zeros):
        if not matched.has_nulls():
            break
        keys = normalise(known)
        unique = keys.is_unique()
        found = normalise(labels).replace_strict(
            keys.filter(unique), known.filter(unique), default=None, return_dtype=pl.String
        )
        matched = matched.fill_null(found)
    return matched


def fold_case_and_zeros(labels: pl.Series) -> pl.Series:
    """Make `Oslo` equal to `oslo`, and `007` to `7` and `7.0`."""
    return (
        ascii_forms(clean_text(labels))
        .str.to_lowercase()
        .str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", "$1.$2")
        .str.replace(r"^(-?)0*([0-9]+)(?:\.0*|(\.[0-9]*?[1-9])0*)?$", "$1$2$3")
    )
