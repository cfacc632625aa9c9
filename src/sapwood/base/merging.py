"""Saying a warning once, for all the columns that raise it."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sapwood.base.notices import Message, Notice, Option

_MOST_CITED = 5  # Columns that get their own example and line. The others are named or counted.
_MOST_NAMED = 5
_REMEDY_LENGTH = (
    500  # The characters of the options that name columns, so that a screen holds them.
)

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_OPENING = re.compile(rf"Column ({_QUOTED}) (?!and \d)")
# A full stop in a quoted cell ends no sentence, and an apostrophe in a word opens no quotation.
_QUOTED_OR_STOP = re.compile(rf"(?<!\w){_QUOTED}|(\. )")

Part = str | Option


@dataclass(frozen=True, slots=True)
class _Complaint:
    """A notice about one column, in pieces."""

    column: str  # Quoted.
    problem: Message  # The rest of the first sentence, without its full stop.
    outcome: Message  # What was done about it.
    remedy: Message


def said_once(notices: Iterable[Notice]) -> list[Notice]:
    """One notice for each code, in the place of its first.

    Notices that open with "Column 'x'" and end alike share that ending, whose options then name
    all their columns. Any others of the code follow in the same message.
    """
    by_code: dict[str, list[Notice]] = {}
    for notice in notices:
        by_code.setdefault(notice.code, []).append(notice)
    return [alike[0] if len(alike) == 1 else _merged(alike) for alike in by_code.values()]


def _merged(notices: Sequence[Notice]) -> Notice:
    groups: dict[Hashable, list[_Complaint]] = {}
    others: list[str] = []
    for notice in notices:
        if (complaint := _split(Message(notice.message))) is None:
            others.append(notice.message)
        else:
            ending = (str(complaint.outcome), *map(_without_columns, complaint.remedy.parts))
            groups.setdefault(ending, []).append(complaint)
    kinds = list(groups.values())
    n_cited = max(1, _MOST_CITED // max(1, len(kinds)))
    paragraphs = [*dict.fromkeys(others), *(_paragraph(k, n_cited) for k in kinds[:_MOST_CITED])]
    if rest := [each for kind in kinds[_MOST_CITED:] for each in kind]:
        paragraphs.insert(-1, f"Check {_names(rest)} too.")
    return Notice(notices[0].code, Message(*_joined(paragraphs, " ")))


def _split(message: Message) -> _Complaint | None:
    """The remedy starts at the first later sentence with an option, or else is the last."""
    if not (opening := _OPENING.match(message)):
        return None
    first, *later = _sentences(_after(message, opening.end()))
    if not later:
        return None
    has_option = [any(isinstance(part, Option) for part in each.parts) for each in later]
    start = [*has_option[:-1], True].index(True)
    outcome = Message(*(Message(each, ". ") for each in later[:start]))
    return _Complaint(opening[1], first, outcome, Message(*_joined(later[start:], ". ")))


def _after(message: Message, start: int) -> list[Part]:
    """The parts, with neighbouring texts joined, less the first characters."""
    parts: list[Part] = [""]
    for part in message.parts:
        if isinstance(part, str) and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return [str(parts[0])[start:], *parts[1:]]


def _sentences(parts: Iterable[Part]) -> list[Message]:
    """Only the last keeps its full stop."""
    sentences: list[list[Part]] = [[]]
    for part in parts:
        if isinstance(part, str):
            start = 0
            for stop in (found for found in _QUOTED_OR_STOP.finditer(part) if found[1]):
                sentences[-1].append(part[start : stop.start()])
                sentences.append([])
                start = stop.end()
            part = part[start:]
        sentences[-1].append(part)
    return [Message(*sentence) for sentence in sentences]


def _without_columns(part: Part) -> Hashable:
    if isinstance(part, Option) and isinstance(part.value, list | dict):
        return part.name, type(part.value)
    return str(part)


def _paragraph(complaints: Sequence[_Complaint], n_cited: int) -> Message:
    first, *others = complaints
    clauses: list[str] = [
        Message(f"for {each.column}, which ", each.problem) for each in others[: n_cited - 1]
    ]
    if rest := others[n_cited - 1 :]:
        clauses.append(f"{'and ' * bool(clauses)}for {_names(rest)}")
    same = Message("The same goes ", *_joined(clauses, "; "), ". ") if clauses else ""
    opening = Message(f"Column {first.column} ", first.problem, ". ", first.outcome)
    return Message(opening, same, _shared_remedy([each.remedy for each in complaints]))


def _shared_remedy(remedies: Sequence[Message]) -> Message:
    """The remedies differ only in the items of their options, which are gathered."""
    own_lengths = (
        sum(len(str(a)) for a, b in zip(each.parts, remedies[0].parts, strict=True) if a != b)
        for each in remedies
    )
    n_served = sum(length <= _REMEDY_LENGTH for length in accumulate(own_lengths))
    columns = zip(*(each.parts for each in remedies[:n_served]), strict=True)
    remedy = Message(*map(_gathered, columns))
    if n_served == len(remedies):
        return remedy
    return Message(remedy, f" Then do the same for the other {len(remedies) - n_served:,}.")


def _gathered(parts: Sequence[Part]) -> Part:
    first, values = parts[0], [getattr(part, "value", None) for part in parts]
    if isinstance(first, Option) and isinstance(first.value, list):
        return Option(first.name, [*dict.fromkeys(item for each in values for item in each or ())])
    if isinstance(first, Option) and isinstance(first.value, dict):
        return Option(first.name, {k: v for each in values for k, v in (each or {}).items()})
    return first


def _names(complaints: Sequence[_Complaint]) -> str:
    shown = ", ".join(each.column for each in complaints[:_MOST_NAMED])
    n_more = len(complaints) - _MOST_NAMED
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown


def _joined(items: Iterable[str], separator: str) -> list[str]:
    return [piece for item in items for piece in (separator, item)][1:]
