"""The options with which a user says how a file is to be read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sapwood.base.notices import InputError, Option, listed

# The rules of reading. A model and a run record theirs, so that a rule which would read the same
# file in another way applies only from the edition that brought it.
EDITION = 2

_CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": (".", ",")}
_MINIMUMS = {"header": 0, "sample": 1, "seed": 0, "edition": 1}


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """The arguments of `read_table`, which describes them, and a few of the commands'."""

    encoding: str | None = None
    sheet: str | int | None = None  # A name, or a position counted from 1.
    separator: str | None = None
    header: int | None = None  # The line of the column names; 0 if there is none.
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ordered: Mapping[str, Sequence[object]] = field(default_factory=dict)  # Lowest level first.
    missing: Sequence[str] = ()  # WORD for every column, or COLUMN=WORD for one.
    date_order: str | None = None
    decimal: str | None = None
    # Columns that are left out are never typed, so nothing in them can stop a run.
    drop: Sequence[str] = ()
    columns: Sequence[str] = ()  # Only these; none means all.
    sample: int | None = None  # Read only this many rows, drawn at random with `seed`.
    seed: int = 0
    edition: int = EDITION

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(Option(name), f" must be one of {listed(choices)}, not {value!r}.")
        for name, minimum in _MINIMUMS.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise InputError(Option(name), f" must be at least {minimum}, not {value}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0' or mark.isalnum()):
            raise InputError(
                Option("separator"), f" must be one mark, such as ';' or 'tab', not {mark!r}."
            )


def parse_ordered(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Read `size=small,medium,large`. A bare name gives no levels, which suits numbers."""
    pairs = (argument.partition("=") for argument in arguments)
    return {name: levels.split(",") if levels else [] for name, _, levels in pairs}
