"""Turning Arrow's columns into ones that polars can hold, which lacks several of their types."""

import json
import re
from datetime import date
from functools import cache, reduce
from operator import or_
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import types

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MICROSECONDS = {"h": 3_600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1_000, "us": 1}
_OLD_UNITS = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def to_series(values: pa.Array, field: pa.Field) -> pl.Series:
    """A column without its name. Periods become their first moment, and intervals text."""
    kind = values.type
    if types.is_dictionary(kind):
        cells = to_series(values.dictionary, field).gather(pl.Series(values.indices))
        return cells.cast(pl.Categorical) if cells.dtype == pl.String else cells
    extension, settings = _extension(kind, field)
    if isinstance(kind, pa.BaseExtensionType):
        values, kind = values.storage, kind.storage_type
    if extension == "pandas.period":
        return _period_starts(pl.Series(values), json.loads(settings)["freq"])
    if extension == "pandas.interval":
        return _interval_text(values, json.loads(settings)["closed"])
    if extension == "arrow.bool8":
        return pl.Series(values) != 0
    if extension == "arrow.uuid":
        codes = [cell and str(UUID(bytes=cell)) for cell in values.to_pylist()]
        return pl.Series(codes, dtype=pl.String)
    if types.is_timestamp(kind) and not _knows_zone(kind.tz):
        return pl.Series(values.cast(pa.timestamp(kind.unit, "UTC")))
    if types.is_date64(kind):
        return pl.Series(values).cast(pl.Date)
    if types.is_run_end_encoded(kind):
        from pyarrow import compute

        return to_series(compute.run_end_decode(values), field)
    if _suits_polars(kind):
        return pl.Series(values)
    text = pl.Series([str(cell) if cell.is_valid else None for cell in values], dtype=pl.String)
    if types.is_decimal(kind):
        return text.cast(pl.Float64)
    return text.reshape((-1, 1)).arr.to_list()  # Still nested, so that no tree splits on it.


def beyond_the_calendar(cells: pl.Series) -> pl.Series:
    """Which cells hold a date outside the years 1 to 9999, as a database's `infinity` is."""
    none = pl.repeat(False, len(cells), eager=True)
    if isinstance(cells.dtype, pl.Struct):
        return reduce(or_, map(beyond_the_calendar, cells.struct.unnest()), none)
    if isinstance(cells.dtype, pl.List | pl.Array):
        lists = cells.cast(pl.List(cells.dtype.inner)).to_arrow()
        rows = pl.Series(np.repeat(np.arange(len(cells)), lists.value_lengths().fill_null(0)))
        far = rows.filter(beyond_the_calendar(pl.Series(lists.flatten())))
        return none.scatter(far, True) if len(far) else none
    if cells.dtype not in (pl.Date, pl.Datetime):
        return none
    per_day = 1
    if isinstance(cells.dtype, pl.Datetime):
        per_day = 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[cells.dtype.time_unit]
    return ~(cells.to_physical() // per_day).is_between(_FIRST_DAY, _LAST_DAY).fill_null(True)


def _extension(kind: pa.DataType, field: pa.Field) -> tuple[str, bytes]:
    """An extension's name and settings. They stay in the field unless pandas has been imported."""
    if isinstance(kind, pa.ExtensionType):
        return kind.extension_name, kind.__arrow_ext_serialize__()
    if isinstance(kind, pa.BaseExtensionType):
        return kind.extension_name, b""
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode()
    return name, notes.get(b"ARROW:extension:metadata", b"")


@cache
def _knows_zone(zone: str | None) -> bool:
    """polars knows named zones, but no offset such as `+05:30`."""
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        return False
    return True


def _suits_polars(kind: pa.DataType) -> bool:
    """Whether polars takes the type. It panics at any other."""
    if types.is_timestamp(kind):
        return _knows_zone(kind.tz)
    if types.is_dictionary(kind):
        return _suits_polars(kind.value_type)
    if types.is_decimal(kind):
        return kind.bit_width <= 128 and 0 <= kind.scale <= kind.precision
    unknown = (pa.BaseExtensionType, pa.UnionType, pa.RunEndEncodedType)
    if isinstance(kind, (*unknown, pa.ListViewType, pa.LargeListViewType)):
        return False
    parts = [kind.field(at) for at in range(kind.num_fields)]
    return (
        not types.is_interval(kind)
        and len({part.name for part in parts}) == len(parts)
        and all(_suits_polars(part.type) and not _extension(part.type, part)[0] for part in parts)
    )


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970. `Q-MAR` has quarters of a year that ends with March."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    unit = _OLD_UNITS.get(unit, unit)
    if unit in ("Y", "Q", "M"):
        months = ordinals * {"Y": 12, "Q": 3, "M": 1}[unit] + _MONTHS.index(end or "DEC") - 11
        return pl.select(
            pl.date(pl.lit(1970 + months // 12), pl.lit(months % 12 + 1), 1)
        ).to_series()
    if unit == "W":
        return (7 * ordinals - 10 + _WEEKDAYS.index(end or "SUN")).cast(pl.Date)
    if unit == "B":  # Working days, of which the first was a Thursday.
        return ((ordinals + 3) // 5 * 7 + (ordinals + 3) % 5 - 3).cast(pl.Date)
    if unit == "D":
        return ordinals.cast(pl.Date)
    if unit == "ns":
        return ordinals.cast(pl.Datetime("ns"))
    return (ordinals * _MICROSECONDS[unit]).cast(pl.Datetime("us"))


def _interval_text(values: pa.StructArray, closed: str) -> pl.Series:
    """Spell intervals as pandas does, such as `(0, 18]`."""
    opening, closing = list(_BRACKETS[closed])
    low, high = map(to_series, values.flatten(), values.type)
    return opening + low.cast(pl.String) + ", " + high.cast(pl.String) + closing
