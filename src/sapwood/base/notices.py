"""How Sapwood tells a user that something is wrong or worth knowing."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class SapwoodWarning(UserWarning):
    """The category of every warning that Sapwood raises. Its one argument is the `Notice`."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning with a stable code, and a message that ends with the remedy."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


def warn(notices: Iterable[Notice], stacklevel: int = 3) -> None:
    for notice in notices:
        warnings.warn(SapwoodWarning(notice), stacklevel=stacklevel)


def listed(items: Sequence[object], most: int = 5) -> str:
    """Quote the first few items, and count the rest."""
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def nearest_names(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the names most like a wrong one."""
    folded = {known.casefold(): known for known in names}
    close = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded)]
    return f"Did you mean {listed(close)}?" if close else f"The choices are {listed(names, 12)}."
