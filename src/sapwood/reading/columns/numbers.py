"""Numbers as people write them: grouped, signed in many ways, and with a unit beside them."""

import re

import polars as pl

# 1,234 and 1.234 are each a number under both decimal marks.
AMBIGUOUS_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
INFINITY = r"(?i)^[+-]?(inf|infinity|∞)$"
SPELLINGS_OF_A_CODE = r"^[0-9]+([.,][0-9]+)?([eE][0-9]+)?$"  # Codes have no sign.

_CODE_NAME = re.compile(
    r"(?i)(?<![a-z])(version|ver|release|code|icd|dx|diag|diagnosis|section|clause)s?(?![a-z])"
    r"|(?-i:[a-z](Version|Code))|版本|编码|代码"
)
_MOST_CODES = 200
_CURRENCY = r"(?:US|HK|NT|NZ|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|元|円"
SYMBOL_UNIT = rf"^(?:%|{_CURRENCY})$"
_NUMBER = (
    rf"^(?<open>\()? ?(?<sign>[+-])? ?(?<before>%|{_CURRENCY})? ?(?<inner>[+-])?"
    r"(?<digits>[0-9](?:[0-9.,' ]*[0-9.,])?|[.,][0-9]+)(?<power>[eE][+-]?[0-9]+)?"
    r" ?(?<after>[%‰]|\p{Sc}|[\p{L}\p{So}][\p{L}\p{So}/²³]{0,9})?(?<minus>-)? ?(?<close>\))?$"
)


def parse_numbers(text: pl.Series) -> pl.DataFrame:
    """For each cell, its value under each decimal mark (columns `.` and `,`), and its `unit`.

    "1,234" gives (1234, 1.234, null), "2,5 kg" gives (null, 2.5, "kg"), and the accountant's
    "($4)" gives (-4, -4, "$").
    """
    minuses = pl.sum_horizontal(
        pl.col("sign", "inner", "minus").eq_missing("-"), pl.col("open").is_not_null()
    )
    valid_sign = (pl.col("open").is_null() == pl.col("close").is_null()) & (minuses <= 1)

    def value(mark: str, thousands: str) -> pl.Expr:
        # Groups of three, or the Indian 12,34,567.
        whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{thousands}' ][0-9]{{3}})+"
        if mark == ".":
            whole += r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"
        fits = pl.col("digits").str.contains(rf"^({whole})?([{mark}][0-9]*)?$")
        digits = pl.col("digits").str.replace_many([thousands, "'", " ", mark], ["", "", "", "."])
        magnitude = (digits + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
        return (
            pl.when(valid_sign & fits).then(magnitude * (1 - 2 * minuses.cast(pl.Int8))).alias(mark)
        )

    return (
        text.str.extract_groups(_NUMBER)
        .struct.unnest()
        .select(value(".", ","), value(",", "."), unit=pl.coalesce("after", "before"))
    )


def mark_evidence(numbers: pl.DataFrame) -> dict[str, int]:
    """For each decimal mark that some cells fit alone, the number of such cells."""
    point, comma = numbers["."].is_not_null(), numbers[","].is_not_null()
    counts = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    return {mark: count for mark, count in counts.items() if count}


def has_leading_zeros(cells: pl.Series) -> bool:
    """Whether a cell is like `007`."""
    zeros = cells.str.starts_with("0")
    return zeros.any() and cells.filter(zeros).str.contains(r"^0[0-9]+$").any()


def has_code_name(name: str) -> bool:
    return _CODE_NAME.search(name) is not None


def are_floats(cells: pl.Series) -> bool:
    """Whether every cell is a bare number, an early one can only be a fraction, and none a code."""
    head = cells.head(200)
    fraction = head.str.contains(r"^-?[0-9]+\.[0-9]*[1-9]") & ~head.str.contains(AMBIGUOUS_MARK)
    if not fraction.any() or has_leading_zeros(cells):
        return False
    values = cells.cast(pl.Float64, strict=False)
    # Codes such as 1.1 and 1.10 need their text, and a sorted file may hold the second one late.
    n_texts = cells.n_unique()
    return values.count() == cells.count() and _MOST_CODES < n_texts == values.n_unique()


def integers_if_possible(values: pl.Series) -> pl.Series:
    """Integers where every value is one, so that `12.0` and `12` give the same table."""
    if not values.dtype.is_float() or not values.count():
        return values
    if any(value % 1 for value in values.slice(0, 20).to_list() if value):
        return values
    whole = ((values == values.floor()) & (values.abs() < 2**53)).all()
    return values.cast(pl.Int64) if whole else values
