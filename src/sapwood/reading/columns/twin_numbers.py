"""Telling codes such as 1.1 and 1.10, which are one number, from measurements."""

import re

import polars as pl

from sapwood.base.notices import Message
from sapwood.reading.columns.numbers import SPELLINGS_OF_A_CODE, has_code_name
from sapwood.reading.columns.text_column import TextColumn

_PROBE_ROWS = 2_000
_FEW_VALUES = 20
_VERSION = re.compile(r"[0-9]+[.,][123]0?")  # Counting parts ways with arithmetic at 10, 20, 30.


def are_twin_codes(column: TextColumn, values: pl.Series) -> bool:
    """Whether a column of bare numbers is to be read as codes. A doubtful one gets a notice."""
    if not values.dtype.is_float() or column.stored.dtype != pl.String:
        return False
    is_named = has_code_name(column.name)
    if not is_named and 2 * values.head(_PROBE_ROWS).n_unique() > _PROBE_ROWS:
        return False
    if column.cells.drop_nulls().n_unique() == values.drop_nulls().n_unique():
        return False
    spellings = (
        pl.DataFrame({"text": column.cells, "value": values})
        .filter(pl.col("value").is_finite(), pl.col("text").str.contains(SPELLINGS_OF_A_CODE))
        .group_by("text", maintain_order=True)
        .agg(pl.col("value").first(), n_rows=pl.len())
    )
    # 2 and 2.0 are what two programs make of one number.
    is_telling = (pl.col("value") % 1 != 0) | pl.col("text").str.contains("[eE]") | is_named
    twins = spellings.filter((pl.len().over("value") > 1) & is_telling.any().over("value"))
    if twins.is_empty() or not (is_named or _could_be_codes(spellings, twins)):
        return False
    first, second = twins.filter(pl.col("value") == twins["value"][0])["text"][:2]
    is_plain = len(spellings) <= min(_FEW_VALUES, 2 * len(twins)) and (twins["n_rows"] > 2).all()
    apart = column.context.options.edition >= 2 and (is_named or is_plain)
    if apart:
        column.type_reason = f"codes such as {first} and {second}"
    categorical, numeric = column.option("categorical"), column.option("numeric")
    column.note(
        "number-twins",
        f"has {column.cite_first(column.labels == first)} and "
        f"{column.cite_first(column.labels == second)}, which are one number but maybe two codes. ",
        Message("They were kept apart, as categories. Confirm it with ", categorical, ", or use ")
        if apart
        else Message("They were merged. Keep them apart with ", categorical, ", or confirm with "),
        Message(numeric, "."),
    )
    return apart


def _could_be_codes(spellings: pl.DataFrame, twins: pl.DataFrame) -> bool:
    """Codes recur and lie scattered, where measurements are many and fill their range."""
    values = spellings["value"].unique().sort()
    if len(values) <= _FEW_VALUES:
        return True
    if 2 * len(values) > spellings["n_rows"].sum():
        return False
    if all(map(_VERSION.fullmatch, twins["text"])) and (twins["n_rows"] > 1).all():
        return True
    middle = values[len(values) // 10 : -(len(values) // 10)].floor()
    return bool(4 * middle.n_unique() < middle[-1] - middle[0])
