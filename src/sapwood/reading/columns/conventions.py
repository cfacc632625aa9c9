"""Settling what a cell alone cannot: the decimal mark, and whether day or month comes first.

In order of weight: the column's own cells, the user's option, what was settled before (in
training, or in an earlier batch), and the table's other columns.
"""

from functools import cached_property

import polars as pl

from sapwood.base.notices import InputError
from sapwood.reading.columns.dates import orders_shown, spelled_moments
from sapwood.reading.columns.numbers import marks_shown, spelled_numbers
from sapwood.reading.columns.wording import Wording
from sapwood.reading.options import ReadOptions
from sapwood.reading.sheets import Sheet
from sapwood.reading.tidy import narrow, tidy

_EVIDENCE_CELLS = 50_000
_MARK_NAMES = {".": "point", ",": "comma"}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Conventions:
    """How one table writes its numbers and dates. Each column's answer goes in `column.facts`."""

    def __init__(self, sheet: Sheet, cells: pl.DataFrame, options: ReadOptions) -> None:
        self._sheet, self._cells, self._options = sheet, cells, options
        self.allows_commas = sheet.separator != "," or options.decimal == ","
        self.year_first = options.date_order == "ymd"

    @cached_property
    def _evidence(self) -> pl.Series:
        head = self._cells.head(max(10, _EVIDENCE_CELLS // self._cells.width))
        texts = [cells for cells in head if cells.dtype == pl.String]
        text = pl.concat([pl.Series(dtype=pl.String), *texts])
        return narrow(tidy(text.drop_nulls().unique()))

    @cached_property
    def _table_marks(self) -> dict[str, int]:
        parsed = self._sheet.format == "text" and pl.Float64 in self._cells.dtypes
        return ({".": 1} if parsed else {}) | marks_shown(spelled_numbers(self._evidence))

    @cached_property
    def _table_orders(self) -> list[str]:
        return list(orders_shown(spelled_moments(self._evidence)))

    def decimal_mark(self, column: Wording, numbers: pl.DataFrame) -> str:
        shown, given = marks_shown(numbers), self._options.decimal
        if shown:
            mark = given if given in shown else max(shown, key=lambda mark: shown[mark])
            if mark == "," and self._sheet.separator == "," and not given:
                self._doubt_commas(column, numbers)
        elif not (doubtful := (numbers["."] != numbers[","]).fill_null(False)).any():
            return "."
        elif column.name in self._sheet.pointed:
            mark = "."
        else:
            mark = given or self._borrow_mark(column, doubtful)
        column.facts["decimal"] = mark
        group = "." if mark == "," else ","
        if column.text.filter(numbers[mark].is_not_null()).str.contains(group, literal=True).any():
            column.facts["thousands"] = group
        return mark

    def is_plain(self, column: Wording) -> bool:
        """Whether nothing at all suggests that the point in `1.234` marks thousands."""
        marks = (self._options.decimal, column.facts.get("decimal"), *self._table_marks)
        return self._sheet.separator != ";" and "," not in marks

    def _doubt_commas(self, column: Wording, numbers: pl.DataFrame) -> None:
        if "." in self._table_marks and column.facts.get("decimal") != ",":
            where = column.first(numbers["."].is_null() & numbers[","].is_not_null())
            column.note(
                "ambiguous-number",
                f"has {where}, read with a decimal comma though other columns have points. "
                "Confirm it with --decimal ',', or use --categorical if it is a list.",
            )

    def _borrow_mark(self, column: Wording, doubtful: pl.Series) -> str:
        written = "," if "," in column.text.filter(doubtful)[0] else "."
        doubt = f"has {column.first(doubtful)}, whose {_MARK_NAMES[written]} could mark thousands"
        remedy = "Say which is the decimal mark with --decimal '.' or --decimal ','."
        shown, separator = self._table_marks, self._sheet.separator
        before = column.facts.get("decimal")
        if written == "." and separator == "," and "," not in shown:
            mark, sure = ".", column.facts.get("thousands") != "."
        elif before and (before in shown or not shown):
            mark, sure = before, written in (before, column.facts.get("thousands"))
        elif len(shown) == 1:
            mark = next(iter(shown))
            sure = mark == written
        elif written == ".":
            mark, sure = ".", separator != ";" and not shown
        elif separator == "," or column.text.str.contains("[$£¥]").any():
            mark, sure = ".", False
        else:
            raise InputError(f"Column {column.name!r} {doubt} or decimals. {remedy}")
        if not sure:
            reading = "decimals" if mark == written else "thousands"
            column.note(
                "ambiguous-number", f"{doubt} or decimals. It was read as {reading}. {remedy}"
            )
        return mark

    def date_order(self, column: Wording, moments: pl.DataFrame) -> str:
        shown = orders_shown(moments)
        given = self._options.date_order or column.facts.get("date_order")
        doubtful = (moments["dmy"] != moments["mdy"]).fill_null(False)
        if given == "ymd":
            order = given
            in_full = ~moments["short_year"]
            swappable = doubtful & in_full
            if swappable.any() and "dmy" not in orders_shown(moments.filter(in_full)):
                column.note(
                    "ambiguous-date",
                    f"has {column.first(swappable)}, with the year last, so --date-order ymd does "
                    "not say whether day or month comes first. It was read day first. If that is "
                    "wrong, write these dates with the year first.",
                )
        elif len(shown) == 1:
            order = next(iter(shown))
            if given not in (None, order):
                column.note(
                    "ambiguous-date",
                    f"has {column.at(shown[order])}, so it was read {ORDER_NAMES[order]} there, "
                    f"not {ORDER_NAMES[given]}. Check its dates, and give --date-order {order}.",
                )
        elif given:
            order = given
        elif shown:
            raise InputError(
                f"Column {column.name!r} has the day first in {column.at(shown['dmy'])} and the "
                f"month first in {column.at(shown['mdy'])}. Spell them one way, or choose with "
                "--date-order dmy or --date-order mdy, and the others will be missing."
            )
        elif doubtful.any():
            order = self._borrow_order(column, doubtful, moments["dotted"].all())
        else:
            return "dmy"
        column.facts["date_order"] = order
        return order

    def _borrow_order(self, column: Wording, doubtful: pl.Series, dotted: bool) -> str:
        doubt = f"has {column.first(doubtful)}, where day and month could swap"
        remedy = "Say which comes first with --date-order dmy or --date-order mdy."
        if len(self._table_orders) == 1:
            order, reason = self._table_orders[0], "like the table's other dates"
        elif dotted:
            order, reason = "dmy", "as dates with points are"
        else:
            raise InputError(f"Column {column.name!r} {doubt}. {remedy}")
        column.note(
            "ambiguous-date", f"{doubt}. It was read {ORDER_NAMES[order]}, {reason}. {remedy}"
        )
        return order
