"""The options with which a user says how a file is to be read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sapwood.base.notices import InputError, Option, listed

# The rules of reading. A model and a run record theirs, so that a rule which would read the same
# file in another way applies only from the edition that brought it.
EDITION = 2

WHITESPACE = "whitespace"  # The separator that is any run of spaces and tabs.
MAX_HEADER_ROWS = 10

_CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}
_MINIMUMS = {"header": 0, "header_rows": 1, "sample": 1, "seed": 0, "edition": 1}


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """The arguments of `read_table`, which describes them, and a few of the commands'."""

    encoding: str | None = None
    sheet: str | int | None = None  # A name, or a position counted from 1.
    separator: str | None = None
    header: int | None = None  # The line of the column names; 0 if there is none.
    header_rows: int | None = None  # How many rows, from that line, make the names.
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ordered: Mapping[str, Sequence[object]] = field(default_factory=dict)  # Lowest level first.
    missing: Sequence[str] = ()  # WORD for every column, or COLUMN=WORD for one.
    not_missing: Sequence[str] = ()  # Spelled as `missing` is.
    date_order: str | None = None
    century: Sequence[str] = ()  # YEAR or COLUMN=YEAR: the earliest that two digits can mean.
    decimal: str | None = None
    # Columns that are left out are never typed, so nothing in them can stop a run.
    drop: Sequence[str] = ()
    columns: Sequence[str] = ()  # Only these; none means all.
    sample: int | None = None  # Read only this many rows, drawn at random with `seed`.
    seed: int = 0
    edition: int = EDITION
    # For new rows: each of the model's columns, with its cells in the training file's header.
    known_header: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(Option(name), f" must be one of {listed(choices)}, not {value!r}.")
        for name, minimum in _MINIMUMS.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise InputError(Option(name), f" must be at least {minimum}, not {value}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator in ("space", "spaces", r"\s+"):
            object.__setattr__(self, "separator", WHITESPACE)
        mark = None if self.separator == WHITESPACE else self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0' or mark.isalnum()):
            problem = f" must be one mark, such as ';', or 'tab' or 'whitespace', not {mark!r}."
            raise InputError(Option("separator"), problem)
        if self.header_rows and (self.header == 0 or self.header_rows > MAX_HEADER_ROWS):
            problem = (
                f" counts the rows of a header, from 1 to {MAX_HEADER_ROWS}. It cannot go with "
            )
            raise InputError(Option("header_rows"), problem, Option("header", 0), ".")
        for argument in self.century:
            if not re.fullmatch(r"(.+=)?[12][0-9]{3}", argument):
                problem = f" must be the first of a hundred years, such as 1900, not {argument!r}."
                raise InputError(Option("century"), problem)


def parse_ordered(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Read `size=small,medium,large`. A bare name gives no levels, which suits numbers."""
    pairs = (argument.partition("=") for argument in arguments)
    return {name: levels.split(",") if levels else [] for name, _, levels in pairs}
