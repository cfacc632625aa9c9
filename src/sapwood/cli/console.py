"""Results go to standard output, and everything else to standard error."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from rich.console import Console
from rich.text import Text

from sapwood.base.notices import Notice
from sapwood.cli import flags
from sapwood.export.wording import printable

Result = TypeVar("Result")

_PIPE = (100, 50)  # The screen that a pipe or a file is taken to have.
_NARROWEST, _WIDEST, _LOWEST = 48, 120, 38

# The library's remedies name Python arguments. What is quoted or follows a flag is the user's own.
_FLAGS = {
    "(min_recall or cost_ratio), or give the class more weight": "(--min-recall or --cost-ratio)",
    "pass time or groups": "use --time or --group",
    "together with groups": "together with --group",
    "positive names the class of output='probability'": (
        "--positive names the class of --output probability"
    ),
    "Use output='prediction'": "Use --output prediction",
    "set positive to": "set --positive to",
    "`positive`": "--positive",
    "`scoring`": "--metric",
    "as `proba`": "with --proba",
    "list the columns' classes in `labels`": "name each probability_CLASS",
    "y_true": "--truth",
    "y_pred": "--predicted",
    "proba": "--proba",
    "min_recall": "--min-recall",
    "min_precision": "--min-precision",
    "cost_ratio": "--cost-ratio",
    "max_depth": "--max-depth",
    "max_leaf_nodes": "--max-leaves",
}
_PHRASE = re.compile(
    rf"(?<![\w'-])(?:'[^']*'|--[\w-]+ \w+|{'|'.join(map(re.escape, _FLAGS))})(?!\w)",
)
_PARAMETER = re.compile(r"^The '(\w+)' parameter of \w+")


def in_flags(message: str) -> str:
    message = flags.in_flags(message)
    message = _PARAMETER.sub(lambda m: _FLAGS.get(m[1], "--" + m[1].replace("_", "-")), message)
    return _PHRASE.sub(lambda found: _FLAGS.get(found[0], found[0]), message)


def reworded(result: Result, *further: Any) -> Result:
    """A result whose warnings speak of flags, with `further` ones in front."""
    known: Any = result
    notices = (replace(each, message=in_flags(each.message)) for each in known.warnings)
    return replace(known, warnings=(*further, *notices))


def screen_size() -> tuple[int, int]:
    if not sys.stdout.isatty():
        return _PIPE
    width, height = Console().size
    return min(max(width, _NARROWEST), _WIDEST), max(height - 2, _LOWEST)


def show(lines: Iterable[Text]) -> None:
    console = Console(soft_wrap=True, highlight=False)
    if console.no_color:  # Rich would still send bold and dim.
        console = Console(soft_wrap=True, highlight=False, color_system=None)
    console.print(Text("\n").join(lines))


def emit(content: str) -> None:
    """Code and JSON are UTF-8, whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write((content.removesuffix("\n") + "\n").encode())
    sys.stdout.buffer.flush()


def remark(words: object) -> None:
    print(printable(words), file=sys.stderr, flush=True)


def warning(notice: Notice) -> None:
    remark(f"Warning: {replace(notice, message=flags.in_flags(notice.message))}")
