"""How a front end writes the options and commands that a view names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sapwood.base.notices import Message, Option

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Speller:
    option: Callable[[Option], str]
    command: Callable[..., str]  # Takes a command's name, and its options as keywords.

    def text(self, message: str) -> str:
        return Message(message).spelled(self.option)

    def warnings(self, result: Result) -> Result:
        """A copy of a result, with the options in its warnings spelled."""
        record: Any = result
        notices = (replace(each, message=self.text(each.message)) for each in record.warnings)
        return replace(record, warnings=tuple(notices))
