"""One column's cells, seen as its distinct spellings, which is all that typing has to read."""

import shlex
from collections.abc import Sequence
from functools import cached_property

import polars as pl

from sapwood.base.notices import Notice
from sapwood.reading.tidy import GAPS, PLAIN_GAPS, narrow, shortened, tidy


class Wording:
    """A column of text. `text`, and every mask and value here, has one entry per spelling."""

    def __init__(
        self,
        cells: pl.Series,
        lines: pl.Series,
        unit: str,
        missing: Sequence[str] = (),
        facts: dict[str, str] | None = None,
    ) -> None:
        self.name, self.cells, self.missing = cells.name, cells, missing
        self.gaps = GAPS
        self._lines, self._unit = lines, unit
        self.facts = {} if facts is None else facts  # What has been settled about the column.
        self.notices: list[Notice] = []

    @cached_property
    def _distinct(self) -> pl.DataFrame:
        """The spellings that are not gaps, in the order of their first rows."""
        raw = self.cells.drop_nulls().unique(maintain_order=True)
        words = tidy(raw)
        filled = ~words.is_in([*self.gaps, *self.missing])
        if self.missing_numbers:
            filled &= ~words.cast(pl.Float64, strict=False).is_in(self.missing_numbers).fill_null(
                False
            )
        self._untouched = filled.all() and (raw == words).all()
        return pl.DataFrame({"raw": raw, "words": words}).filter(filled)

    @cached_property
    def missing_numbers(self) -> list[float]:
        if not self.missing:
            return []
        words = pl.Series(self.missing, dtype=pl.String)
        return words.cast(pl.Float64, strict=False).drop_nulls().to_list()

    @property
    def words(self) -> pl.Series:
        """The spellings as categories."""
        return self._distinct["words"]

    @cached_property
    def text(self) -> pl.Series:
        """The spellings as numbers, dates or truth values would be read from them."""
        text = narrow(self.words)
        return text.set(text.str.to_lowercase().is_in(PLAIN_GAPS), None)

    def spread(self, values: pl.Series) -> pl.Series:
        """Give each row the value of its spelling."""
        raw = self._distinct["raw"]
        if self._untouched and values.dtype == pl.String and values.equals(raw):
            return self.cells
        places = self.cells.cast(pl.Enum(raw), strict=False).to_physical()
        return values.gather(places).alias(self.name)

    def count(self, mask: pl.Series) -> int:
        """The number of rows with one of these spellings."""
        return int(self.cells.is_in(self._distinct["raw"].filter(mask).implode()).sum())

    def at(self, place: int) -> str:
        raw, word = self._distinct.row(place)
        return f"{shortened(word)!r} on {self.place((self.cells == raw).arg_true()[0])}"

    def first(self, mask: pl.Series) -> str:
        return self.at(mask.arg_true()[0])

    def place(self, row: int) -> str:
        return f"{self._unit} {self._lines[row]}"

    def flag(self, option: str) -> str:
        """An option with this column's name, as it would be typed."""
        bare = self.name.replace("_", "").replace(".", "").isalnum()
        return f"{option} {self.name if bare else shlex.quote(self.name)}"

    def note(self, code: str, predicate: str) -> None:
        self.notices.append(Notice(code, f"Column {self.name!r} {predicate}"))
