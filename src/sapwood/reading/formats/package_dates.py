"""Dates and times in SPSS, Stata and SAS, which are numbers that a display format marks."""

import re
from datetime import datetime, timedelta

import polars as pl

from sapwood.data.schema import DAY, EPOCH

_SECOND = 1_000_000
_ORIGINS = {"SPSS": datetime(1582, 10, 14), "Stata": datetime(1960, 1, 1)}
_ORIGINS["SAS"] = _ORIGINS["Stata"]
_EARLIEST, _LATEST = (
    (end - EPOCH) // timedelta(microseconds=1) for end in (datetime.min, datetime.max)
)
# For each program: its formats, the microseconds in one of their units, and what they become.
# Times of day and durations are seconds already, except in Stata.
_FORMATS = {
    "SPSS": [
        (r"(DATETIME|YMDHMS)[\d.]*", _SECOND, "datetime"),
        (r"([AEJS]?DATE|MOYR|QYR|WKYR)[\d.]*", _SECOND, "date"),
    ],
    "Stata": [
        (r"%-?t[cC][Hh]+([:.!_+ ]|MM|mm|SS|s+|[ap]\.?m\.?|[AP]\.?M\.?)*", 1000, "seconds"),
        (r"%-?t[cC].*", 1000, "datetime"),
        (r"%-?t?d.*", DAY, "date"),
    ],
    "SAS": [
        (
            r"(DATETIME|DATEAMPM|MDYAMPM|(E|B|IS)8601(D[TNXZ]|LX)|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
            r"|NLDATM[A-Z]*|EURDFDT)[\d.]*",
            _SECOND,
            "datetime",
        ),
        (
            r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(E|B|IS)8601DA|MONYY|YYMON"
            r"|WEEKDAT[EX]|WORDDAT[EX]|JULIAN|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|YEAR|MONTH"
            r"|MONNAME|QTRR?|DAY|DOWNAME|WEEKDAY)[\d.]*",
            DAY,
            "date",
        ),
    ],
}
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def as_dates(numbers: pl.Series, program: str, display_format: str) -> pl.Series:
    """The dates that the numbers stand for, or else the numbers. An impossible date is null."""
    if program == "Stata" and (period := re.match(r"%-?t([wmqh])", display_format)):
        return _period_starts(numbers, _PERIODS_A_YEAR[period[1]])
    for pattern, unit, kind in _FORMATS[program]:
        if not re.fullmatch(pattern, display_format):
            continue
        if kind == "seconds":
            return numbers / (_SECOND / unit)
        # Counted from 1970 before scaling, since a float cannot hold microseconds since 1582.
        offset = (_ORIGINS[program] - EPOCH) / timedelta(microseconds=unit)
        counts = ((numbers + offset) * unit).round().cast(pl.Int64, strict=False)
        counts = counts.set(~counts.is_between(_EARLIEST, _LATEST).fill_null(True), None)
        moments = counts.cast(pl.Datetime("us"))
        return moments.dt.date() if kind == "date" else moments
    return numbers


def _period_starts(periods: pl.Series, a_year: int) -> pl.Series:
    """Stata counts weeks, months, quarters and half-years from 1960."""
    year, within = 1960 + periods // a_year, (periods % a_year).cast(pl.Int32, strict=False)
    year = year.set(~year.is_between(1, 9999).fill_null(True), None)
    if a_year == 52:
        starts = pl.date(pl.lit(year), 1, 1) + pl.duration(weeks=pl.lit(within))
    else:
        starts = pl.date(pl.lit(year), pl.lit(1 + within * (12 // a_year)), 1)
    return pl.select(starts.alias(periods.name)).to_series()
