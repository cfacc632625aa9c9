"""Dates and times in the usual spellings, as UTC."""

import polars as pl

MOMENT = pl.Datetime("us")

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for spelling in (name, name[:3])
}
_CLOCK = (
    r"(?:(?:t|,? (?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<east>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/.年 ]) ?"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.月 ]|\.?,) ?"
    rf"(?<c>[0-9]{{1,4}})日?{_CLOCK}$"
)
_YEAR_AND_MONTH = r"^([12][0-9]{3})(?:[-/](0[1-9]|1[0-2])|年(0?[1-9]|1[0-2])月)$"
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
}
_DAY = 86_400_000_000
_SERIAL_OF_1970 = 25_569


def iso_moments(cells: pl.Series) -> pl.Series | None:
    """The fast way, for a column that is all in one ISO spelling."""
    for pattern, spelling in _ISO.items():
        head = cells.head(20).drop_nulls()
        if len(head) and head.str.contains(pattern).all():
            dtype = MOMENT if "%H" in spelling else pl.Date
            moments = cells.str.strptime(dtype, spelling, strict=False, cache=False)
            whole = moments.count() == cells.count() and cells.str.len_bytes().min() == len(head[0])
            return moments if whole else None
    return None


def spelled_moments(text: pl.Series) -> pl.DataFrame:
    """For each cell, its moment under each order (`dmy`, `mdy`, `ymd`), and how it is spelled.

    A cell that spells out its order, such as 2024-01-31 or 31 Jan 2024, is the same under all.
    """
    text = text.str.to_lowercase()
    if text.str.contains(_YEAR_AND_MONTH).all():
        text = text.str.replace(_YEAR_AND_MONTH, "${1}-${2}${3}-1")
    text = text.str.replace(r"^([a-z]{3,9})[- ]([12][0-9]{3})$", "1 $1 $2")
    parts = text.str.extract_groups(_DATE).struct.unnest()
    a, b, c, mark = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("mark")
    named_first, named_second = a.is_in(list(_MONTHS)), b.is_in(list(_MONTHS))
    year_first = ~named_first & (a.str.len_bytes() == 4)
    short_year = ~year_first & (c.str.len_bytes() == 2)
    # Three small numbers with points or spaces between them are a version or a code.
    is_code = ~(named_first | named_second) & (
        (mark == " ") | (short_year & (mark == ".") & ((a + b).str.len_bytes() < 4))
    )

    def moment(order: str) -> pl.Expr:
        ymd = year_first | (short_year & ~named_first & pl.lit(order == "ymd"))
        mdy = named_first | (~named_second & ~ymd & pl.lit(order == "mdy"))
        year = pl.when(ymd).then(a).otherwise(c)
        month = pl.when(mdy).then(a).otherwise(b)
        day = pl.when(ymd).then(c).when(mdy).then(b).otherwise(a)
        return pl.when(~is_code).then(_midnight(year, month, day) + _clock()).cast(MOMENT)

    return parts.select(
        **{order: moment(order) for order in ("dmy", "mdy", "ymd")},
        dotted=mark == ".",
        short_year=short_year,
    )


def _midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    number = year.cast(pl.Int32, strict=False)
    full = (
        pl.when((year.str.len_bytes() == 4) & (number > 0))
        .then(year)
        .when(year.str.len_bytes() == 2)
        .then((number + pl.when(number < 69).then(2000).otherwise(1900)).cast(pl.String))
    )
    month = month.replace({name: str(place) for name, place in _MONTHS.items()})
    spelled = full + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    return spelled.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * _DAY


def _clock() -> pl.Expr:
    """Microseconds from the date's midnight in UTC; null for a time that does not exist."""
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    exists = (
        (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60) & (second < 61)
    )
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (hours * 60 + minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    fraction = pl.col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    return pl.when(exists).then(((hour * 60 + minute - offset) * 60 + second) * 10**6 + fraction)


def orders_shown(moments: pl.DataFrame) -> dict[str, int]:
    """For each of `dmy` and `mdy` that some cell fits alone, the place of the first such cell."""
    day, month = moments["dmy"].is_not_null(), moments["mdy"].is_not_null()
    alone = {"dmy": (day & ~month).arg_true(), "mdy": (month & ~day).arg_true()}
    return {order: places[0] for order, places in alone.items() if len(places)}


def numbered_moments(text: pl.Series) -> pl.Series:
    """Read 20240131, or a spreadsheet's day number, in a column that is known to hold dates."""
    cell = pl.first()
    serial = cell.cast(pl.Float64, strict=False)
    seconds = ((serial - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64, strict=False)
    moment = (
        pl.when(cell.str.contains(r"^[12][0-9]{7}$"))
        .then(cell.str.to_datetime("%Y%m%d", time_unit="us", strict=False))
        .when(serial.is_between(10_000, 80_000))
        .then((seconds * 10**6).cast(MOMENT))
    )
    return text.to_frame().select(moment).to_series()


def dates_if_possible(moments: pl.Series) -> pl.Series:
    if moments.dtype == pl.Date:
        return moments
    return moments.cast(pl.Date) if (moments.to_physical() % _DAY == 0).all() else moments
