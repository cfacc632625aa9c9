"""The options that commands share, in groups, and the readers of their odd values."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from sapwood.base.notices import InputError

Task = Literal["classification", "regression"]

_LARGEST = 2**31 - 1


def option(panel: str | None, metavar: str | None, words: str, **details: Any) -> Any:
    return typer.Option(help=words, metavar=metavar, rich_help_panel=panel, **details)


def flag(name: str, words: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=words, rich_help_panel=panel)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option; the command gets it whole."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def call(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{member: given.pop(member) for member in members[name]})
        command(**given)

    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for p in own
        for each in (members[p.name].values() if p.name in groups else [p])
    ]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


_FILE, _COLUMNS, _TREE = "Reading the file", "Columns", "The tree (what you set is not tuned)"
_GOAL, _SCORING, _MACHINE = "The goal", "Scoring", "Computing"

Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE", help="CSV, TSV (gzipped too), xlsx or Parquet; - for standard input."
    ),
]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A folder that fit wrote.")]
Target = Annotated[str, option(None, "COL", "The column to predict.")]
AsJson = Annotated[bool, flag("--json", "Print the summary as JSON, and nothing else.")]
TaskOption = Annotated[
    Task | None, option(None, "TASK", "classification or regression. Default: inferred.")
]
Positive = Annotated[
    str | None, option(_GOAL, "LABEL", "The class to find. Default: 1, true or the rarer.")
]
MetricOption = Annotated[
    str | None, option(_GOAL, "M", "The score to tune for and lead with: roc_auc, f2, mae…")
]
Group = Annotated[
    str | None, option(_SCORING, "COL", "Keep together the rows of each patient, shop…")
]
Keep = Annotated[
    list[str] | None, option(_COLUMNS, "COL", "Use a column that would be left out, as ids are.")
]
Seed = Annotated[
    int, option(_SCORING, "N", "Seeds all that is random. Default: 0.", min=0, max=2**32 - 1)
]
Jobs = Annotated[int, option(_MACHINE, "N", "Cores to use. Default: all.", min=-1, max=4096)]
ReportFile = Annotated[
    str | None, option(None, "FILE", "The HTML report. Default: named after the table.")
]


@dataclass(frozen=True, kw_only=True)
class File:
    encoding: Annotated[
        str | None, option(_FILE, "NAME", "Such as gbk or cp1252. Default: UTF-8.")
    ] = None
    sheet: Annotated[str | None, option(_FILE, "NAME", "A workbook's sheet, or its number.")] = None
    separator: Annotated[str | None, option(_FILE, "MARK", "Such as ';' or tab.")] = None
    header: Annotated[
        int | None, option(_FILE, "LINE", "The line of the column names; 0 if none.")
    ] = None
    decimal: Annotated[str | None, option(_FILE, "MARK", "The decimal mark: '.' or ','.")] = None
    date_order: Annotated[str | None, option(_FILE, "ORDER", "dmy, mdy or ymd.")] = None
    missing: Annotated[
        list[str] | None, option(_FILE, "WORD", "A word for a gap; COL=WORD for one column.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Columns:
    drop: Annotated[list[str] | None, option(_COLUMNS, "COL", "Leave a column out.")] = None
    categorical: Annotated[
        list[str] | None, option(_COLUMNS, "COL", "Read a column as categories.")
    ] = None
    numeric: Annotated[list[str] | None, option(_COLUMNS, "COL", "Read a column as numbers.")] = (
        None
    )
    ordered: Annotated[
        list[str] | None, option(_COLUMNS, "COL=a,b,c", "Read a column as levels, lowest first.")
    ] = None
    sample: Annotated[
        int | None, option(_FILE, "N", "Use N random rows, without loading the rest.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Growing:
    method: Annotated[
        Literal["cart", "id3", "c45", "chaid", "optimal"],
        option(_TREE, "NAME", "cart, id3, c45, chaid or optimal. Default: cart."),
    ] = "cart"
    max_leaves: Annotated[
        str | None, option(_TREE, "N", "At most this many leaves, or none. Default: 32.")
    ] = None
    max_depth: Annotated[
        int | None, option(_TREE, "N", "At most this many questions a row.", min=1, max=_LARGEST)
    ] = None
    min_leaf: Annotated[
        int | None, option(_TREE, "N", "The fewest rows in a leaf.", min=1, max=_LARGEST)
    ] = None
    min_split: Annotated[
        int | None,
        option(_TREE, "N", "The fewest rows in a node that splits.", min=2, max=_LARGEST),
    ] = None
    max_features: Annotated[
        str | None, option(_TREE, "N", "Columns tried at each split: a count, share, sqrt or log2.")
    ] = None
    criterion: Annotated[
        str | None,
        option(_TREE, "C", "gini, entropy, gain_ratio, chi_square; squared_error, absolute_error."),
    ] = None
    positive: Positive = None
    metric: MetricOption = None
    min_recall: Annotated[
        float | None, option(_GOAL, "R", "Catch this share of cases, such as 0.9.")
    ] = None
    min_precision: Annotated[
        float | None, option(_GOAL, "P", "Be right about this share of the rows flagged.")
    ] = None
    cost_ratio: Annotated[
        float | None, option(_GOAL, "C", "A missed case costs this many false alarms.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Folding:
    cv: Annotated[
        str | None, option(_SCORING, "K|loo", "Folds. Default: 5, repeated on smaller tables.")
    ] = None
    group: Group = None
    time: Annotated[
        str | None, option(_SCORING, "COL", "Test only on rows later than those learned from.")
    ] = None
    seed: Seed = 0
    jobs: Jobs = -1
    scheduler: Annotated[
        str | None, option(_MACHINE, "ADDRESS", "Run the folds on this Dask scheduler.")
    ] = None


def _number(text: str) -> int | float:
    """NaN, which passes no test of range, if it is not a number."""
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return math.nan


def _is_count(value: float, least: int) -> bool:
    return isinstance(value, int) and least <= value <= _LARGEST


def leaf_limit(text: str | None) -> int | None:
    """0 stands for no limit."""
    if text is None:
        return None
    if text.lower() == "none":
        return 0
    if not _is_count(_number(text), 2):
        raise InputError(f"--max-leaves takes a whole number from 2 up, or none; not {text!r}.")
    return int(text)


def feature_limit(text: str | None) -> int | float | str | None:
    if text is None or text in ("sqrt", "log2"):
        return text
    if not (_is_count(value := _number(text), 1) or 0 < value <= 1):
        raise InputError(
            f"--max-features takes a count of columns, a share up to 1, sqrt or log2; not {text!r}."
        )
    return value


def fold_count(text: str | None) -> int | str | None:
    if text is None or text.lower() == "loo":
        return text and "loo"
    if not _is_count(_number(text), 2):
        raise InputError(f"--cv takes a number of folds from 2 up, or loo; not {text!r}.")
    return int(text)


def sealed_size(text: str) -> float | int | None:
    if text.lower() == "auto":
        return None
    value = _number(text[:-1]) / 100 if text.endswith("%") else _number(text)
    if not (_is_count(value, 0) or 0 <= value < 1):
        raise InputError(
            f"--test takes auto, a fraction such as 0.2, a number of rows, or 0; not {text!r}."
        )
    return value or 0
