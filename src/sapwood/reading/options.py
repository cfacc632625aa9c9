"""What a user can say about a file, where the file cannot say it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sapwood.base.notices import InputError, listed

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    encoding: str | None = None
    sheet: str | int | None = None  # A name, or a place counted from 1.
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
    sample: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _check_choice("--date-order", self.date_order, DATE_ORDERS)
        _check_choice("--decimal", self.decimal, DECIMAL_MARKS)
        for flag, value, least in (
            ("--header", self.header, 0),
            ("--sample", self.sample, 1),
            ("--seed", self.seed, 0),
        ):
            if value is not None and value < least:
                raise InputError(f"{flag} must be at least {least}, not {value}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n\0' or mark.isalnum()):
            raise InputError(f"--separator must be one mark, such as ';' or 'tab', not {mark!r}.")


def _check_choice(flag: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} must be one of {listed(choices)}, not {value!r}.")


def parse_ordered(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Read `size=small,medium,large`. A bare name gives no levels, which suits numbers."""
    pairs = (argument.partition("=") for argument in arguments)
    return {name: levels.split(",") if levels else [] for name, _, levels in pairs}
