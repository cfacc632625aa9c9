"""Words such as `NA` that were read as gaps, though they may be categories."""

import polars as pl

from sapwood.base.notices import Message, Option
from sapwood.reading.cell_text import clean_text
from sapwood.reading.columns.text_column import TextColumn

# Beside these, NA is North America.
_REGION = (
    r"(?i)^(EU|EUR|EMEA|APAC|APJ|LATAM|MEA|MENA|ANZ|ROW|AS|SA|AF|OC|OCE"
    r"|Europe|Asia|Africa|Oceania)$"
)
_ROWS_OF_EVIDENCE = 2_000


def gap_words(column: TextColumn, values: pl.Series) -> list[str]:
    """The words that became gaps in `values`, though the user did not name them."""
    if column.stored.dtype != pl.String or values.null_count() == column.stored.null_count():
        return []
    words = clean_text(column.stored.filter(values.is_null()).drop_nulls().unique())
    return sorted(set(words) & column.missing_markers - {"", *column.missing_words})


def keep_remedy(name: str, words: list[str]) -> Message:
    return Message(Option("not_missing", [f"{name}={word}" for word in words]))


def note_code_among_gaps(column: TextColumn, values: pl.Series) -> None:
    """Note `NA` among regions, or among codes of two letters in a table with no other `NA`."""
    if "NA" not in gap_words(column, values):
        return
    labels = column.labels
    among_regions = 2 * labels.str.contains(_REGION).sum() >= len(labels) > 0
    among_codes = len(labels) > 1 and labels.str.contains("^[A-Z]{2}$").all()
    if among_regions or (among_codes and not _is_the_tables_gap(column)):
        column.note(
            "gap-word",
            f"has 'NA', read as missing, among codes such as {labels[0]!r}. If it is a code too, ",
            Message(
                "keep it with ", keep_remedy(column.name, ["NA"]), ". If not, confirm it with "
            ),
            Message(Option("missing", [f"{column.name}=NA"]), "."),
        )


def _is_the_tables_gap(column: TextColumn) -> bool:
    """Whether `NA` stands among numbers elsewhere, and this column has no empty cell."""
    head = column.context.block.cells.head(_ROWS_OF_EVIDENCE)
    texts = (cells for cells in head if cells.dtype == pl.String)
    return not column.stored.has_nulls() and any(
        (cells == "NA").any() and cells.cast(pl.Float64, strict=False).count() for cells in texts
    )
