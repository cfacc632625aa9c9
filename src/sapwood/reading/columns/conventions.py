"""Deciding what one cell cannot show: the decimal mark, and whether day or month comes first.

The evidence, from strongest to weakest, is the column's own cells, the user's option, the
column's notation in training or in an earlier batch, and the table's other columns. Each answer
is stored in `column.notation`.
"""

import polars as pl

from sapwood.base.notices import Message, Option
from sapwood.reading.columns.dates import order_evidence
from sapwood.reading.columns.numbers import mark_evidence
from sapwood.reading.columns.text_column import TextColumn

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MARK_NAMES = {".": "point", ",": "comma"}
_EITHER_MARK = Message(Option("decimal", "."), " or ", Option("decimal", ","))
_EITHER_ORDER = Message(Option("date_order", "dmy"), " or ", Option("date_order", "mdy"))


def choose_decimal_mark(column: TextColumn, numbers: pl.DataFrame) -> str:
    """`numbers` holds the column's tokens under each mark, as `parse_numbers` gives them."""
    proven, requested = mark_evidence(numbers), column.context.options.decimal
    if proven:
        earlier = column.notation.get("decimal")
        chosen = requested or ("overrules" in column.notation and earlier)
        mark = max(proven, key=lambda mark: (mark == chosen, proven[mark], mark == earlier))
        if requested and len(proven) > 1:
            column.notation["overrules"] = "table"
        if mark == "," and column.context.table.separator == "," and not requested:
            _note_commas_among_points(column, numbers)
    elif not (ambiguous := (numbers["."] != numbers[","]).fill_null(False)).any():
        return "."
    elif column.name in column.context.table.decimal_point_columns:
        mark = "."
    elif requested:
        mark = requested
        if set(column.context.decimal_marks) - {mark} or mark == column.context.table.separator:
            column.notation["overrules"] = "table"  # Or new rows would follow the other columns.
    else:
        mark = _mark_from_context(column, ambiguous)
    column.notation["decimal"] = mark
    thousands = "." if mark == "," else ","
    parsed = column.tokens.filter(numbers[mark].is_not_null())
    if parsed.str.contains(thousands, literal=True).any():
        column.notation["thousands"] = thousands
    return mark


def point_is_decimal(column: TextColumn) -> bool:
    """Whether nothing at all suggests that the point in `1.234` marks thousands."""
    context = column.context
    marks = (context.options.decimal, column.notation.get("decimal"), *context.decimal_marks)
    return context.table.separator != ";" and "," not in marks


def _note_commas_among_points(column: TextColumn, numbers: pl.DataFrame) -> None:
    if "." in column.context.decimal_marks and column.notation.get("decimal") != ",":
        example = column.cite_first(numbers["."].is_null() & numbers[","].is_not_null())
        column.note(
            "ambiguous-number",
            f"has {example}, read with a decimal comma though other columns have points. ",
            Message("Confirm it with ", Option("decimal", ",")),
            Message(", or use ", Option("categorical"), " if it is a list."),
        )


def _mark_from_context(column: TextColumn, ambiguous: pl.Series) -> str:
    """The decimal mark of a column whose only marks are in cells like `1,234` or `1.234`."""
    written = "," if "," in column.tokens.filter(ambiguous)[0] else "."
    problem = (
        f"has {column.cite_first(ambiguous)}, whose {_MARK_NAMES[written]} could mark thousands or "
        "decimals."
    )
    remedy = Message(" Say which is the decimal mark with ", _EITHER_MARK, ".")
    in_table, separator = column.context.decimal_marks, column.context.table.separator
    earlier, thousands = column.notation.get("decimal"), column.notation.get("thousands")
    if earlier and "overrules" in column.notation:
        mark, sure = earlier, written in (earlier, thousands)
    elif written == "," and "," not in (*in_table, earlier) and _is_dollars(column, ambiguous):
        mark, sure = ".", True
    elif written == "." and separator == "," and "," not in in_table:
        # Where these currencies are used, a point more often marks thousands.
        is_continental = column.tokens.filter(ambiguous).str.contains(r"€|R\$").any()
        mark, sure = ".", thousands != "." and (earlier == "." or not is_continental)
    elif earlier and (earlier in in_table or not in_table):
        mark, sure = earlier, written in (earlier, thousands)
    elif len(in_table) == 1:
        mark = next(iter(in_table))
        sure = mark == written
    elif written == ".":
        mark, sure = ".", separator != ";" and not in_table
    elif separator == "," or column.tokens.str.contains("[$£¥]").any():
        mark, sure = ".", False
    else:
        raise column.error(problem, remedy)
    if not sure:
        reading = "decimals" if mark == written else "thousands"
        column.note("ambiguous-number", f"{problem} It was read as {reading}.", remedy)
    return mark


def _is_dollars(column: TextColumn, ambiguous: pl.Series) -> bool:
    """Whether the amounts lead with a currency that is written with a decimal point."""
    cells = column.tokens.filter(ambiguous)
    return cells.str.contains(r"^[-+( ]*(US|HK|NT|NZ|[ACS])?[$£¥₹]").any()


def choose_date_order(column: TextColumn, dates: pl.DataFrame) -> str:
    """`dates` holds the column's tokens under each order, as `parse_datetimes` gives them."""
    proven = order_evidence(dates)
    expected = column.context.options.date_order or column.notation.get("date_order")
    ambiguous = (dates["dmy"] != dates["mdy"]).fill_null(False)
    if expected == "ymd":
        order = expected
        full_year = ~dates["short_year"]
        swappable = ambiguous & full_year
        if swappable.any() and "dmy" not in order_evidence(dates.filter(full_year)):
            column.note(
                "ambiguous-date",
                f"has {column.cite_first(swappable)}, with the year last, so ",
                Option("date_order", "ymd"),
                " does not say whether day or month comes first. It was read day first. If that is "
                "wrong, write these dates with the year first.",
            )
    elif len(proven) == 1:
        order = next(iter(proven))
        if expected not in (None, order):
            column.note(
                "ambiguous-date",
                f"has {column.cite(proven[order])}, so it was read {ORDER_NAMES[order]} there, "
                f"not {ORDER_NAMES[expected]}. ",
                Message("Check its dates, and give ", Option("date_order", order), "."),
            )
    elif expected:
        order = expected
    elif proven:
        raise column.error(
            f"has the day first in {column.cite(proven['dmy'])} and the month first in "
            f"{column.cite(proven['mdy'])}. Spell them one way, or choose with ",
            _EITHER_ORDER,
            ", and the others will be missing.",
        )
    elif ambiguous.any():
        order = _order_from_context(column, ambiguous, dates["dotted"].all())
    else:
        return "dmy"
    column.notation["date_order"] = order
    return order


def _order_from_context(column: TextColumn, ambiguous: pl.Series, dotted: bool) -> str:
    problem = f"has {column.cite_first(ambiguous)}, where day and month could swap."
    remedy = Message(" Say which comes first with ", _EITHER_ORDER, ".")
    if len(column.context.date_orders) == 1:
        order, reason = column.context.date_orders[0], "like the table's other dates"
    elif dotted:
        order, reason = "dmy", "as dates with points are"
    else:
        raise column.error(problem, remedy)
    column.note("ambiguous-date", f"{problem} It was read {ORDER_NAMES[order]}, {reason}.", remedy)
    return order
