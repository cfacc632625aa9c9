"""Reading a column as categories, and matching its cells to levels that are already known."""

import re
from collections.abc import Sequence

import polars as pl

from sapwood.base.notices import Message
from sapwood.reading.cell_text import ascii_forms, clean_text
from sapwood.reading.columns.text_column import TextColumn

_INTEGER = r"^(-?[0-9]+)(?:[.,]0{1,2})?$"
_UNNAMED = re.compile(r"column_[0-9]+")


def read_categories(column: TextColumn, as_codes: bool = False) -> pl.Series:
    """The cells as text. Where all are whole numbers, `as_codes` spells `1.0` as `1`."""
    if as_codes and column.tokens.str.contains(_INTEGER).all():
        return column.to_rows(column.tokens.str.replace(_INTEGER, "$1"))
    return column.to_rows(_without_full_stops(column))


def _without_full_stops(column: TextColumn) -> pl.Series:
    """C4.5's files, such as UCI's adult.test, have no header and end each row with a stop."""
    labels = column.labels
    is_unnamed = column.context.options.edition >= 2 and _UNNAMED.fullmatch(column.name)
    if is_unnamed and labels.str.contains(r"^[^.]+\.$").all():
        return labels.str.strip_suffix(".")
    return labels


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
    lenient = [_without_punctuation] if column.context.options.edition >= 2 else []
    for normalise in (clean_text, fold_case_and_zeros, *lenient):
        if not matched.has_nulls():
            break
        keys = normalise(known)
        unique = keys.is_unique()
        found = normalise(labels).replace_strict(
            keys.filter(unique), known.filter(unique), default=None, return_dtype=pl.String
        )
        matched = matched.fill_null(found)
    return matched


def _without_punctuation(labels: pl.Series) -> pl.Series:
    """Make `'yes'` and `yes.` equal to `yes`."""
    return clean_text(labels).str.replace(r"^'(.+)'$", "$1").str.replace(r"(.)\.$", "$1")


def part_twin_codes(column: TextColumn, matched: pl.Series) -> pl.Series:
    """Undo the match of 1.10 with the level 1.1. A spreadsheet drops such zeros, but adds none."""
    labels = column.labels
    if (matched == labels).all():
        return matched
    is_fraction = labels.str.contains(r"^[0-9]+[.,][0-9]*[1-9]")
    surplus = labels.str.len_chars().cast(pl.Int64) - matched.str.len_chars()
    if column.context.options.edition >= 2:
        matched = matched.set((is_fraction & (surplus > 0)).fill_null(False), None)
    if (twins := is_fraction & (surplus != 0) & matched.is_not_null()).any():
        column.note(
            "number-twins",
            f"has {column.cite_first(twins)}, which training did not. It was taken for "
            f"{matched.filter(twins)[0]!r}. If they are two codes, leave the cell empty.",
        )
    return matched


def fold_case_and_zeros(labels: pl.Series) -> pl.Series:
    """Make `Oslo` equal to `oslo`, and `007` to `7` and `7.0`."""
    return (
        ascii_forms(clean_text(labels))
        .str.to_lowercase()
        .str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", "$1.$2")
        .str.replace(r"^(-?)0*([0-9]+)(?:\.0*|(\.[0-9]*?[1-9])0*)?$", "$1$2$3")
    )
