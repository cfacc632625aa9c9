"""What the text of a cell says, before its column has a type."""

import re

import polars as pl

# Letter case counts: `None` is a kind of garage, and `Na` is sodium.
GAPS = frozenset(
    {
        "",
        "?",
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "<NA>",
        "null",
        "Null",
        "NULL",
        "NaN",
        "nan",
        "NaT",
        r"\N",
    }
)
# Among numbers, dates or truth values, these can mean nothing else, in any letter case.
PLAIN_GAPS = frozenset({gap.lower() for gap in GAPS} | {"n.a.", "-nan", "."})

_NARROW = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | {
    "−": "-",
    "–": "-",
    "’": "'",
    "￥": "¥",
    "￡": "£",
}
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,'/:+eET-]*[^\w]{0,3}")


def tidy(cells: pl.Series) -> pl.Series:
    """Drop the differences that a person cannot see."""
    return (
        cells.str.replace_all(r"[\x00\x{200b}\x{feff}]", "")
        .str.replace_all(r"\p{Zs}", " ")
        .str.strip_chars()
        .str.replace(r'^="([^"]*)"$', "$1")  # How exports keep Excel from dropping zeros.
        .str.normalize("NFC")
    )


def narrow(cells: pl.Series) -> pl.Series:
    """Spell full-width digits and typographic signs in ASCII."""
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return cells if is_ascii else cells.str.replace_many(_NARROW)


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date. It is enough to tell data from labels."""
    return _FIGURE.fullmatch(cell) is not None


def is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == ""


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    if frame.height and any(map(_is_plainly_filled, sorted(frame, key=_is_text)[:2])):
        return pl.repeat(False, frame.height, eager=True)
    blank = pl.repeat(True, frame.height, eager=True)
    for cells in frame:
        blank &= is_blank(cells) if cells.dtype == pl.String else cells.is_null()
        if not blank.any():
            break
    return blank


def _is_text(cells: pl.Series) -> bool:
    return cells.dtype == pl.String


def _is_plainly_filled(cells: pl.Series) -> bool:
    if cells.has_nulls() or not _is_text(cells):
        return not cells.has_nulls()
    return str(cells.min()) >= "!" and str(cells.max()) < "\x7f"


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
