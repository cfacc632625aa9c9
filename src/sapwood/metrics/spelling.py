"""Telling which class a label stands for when it is written another way, or a column's name."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from sapwood.base.notices import InputError, Message, Notice, Option, PythonOnly, listed
from sapwood.data.cells import as_level
from sapwood.data.schema import Level

# A sign belongs to its word, as in `p_-1` and `probability_+ve`, unless it only joins two words.
_WORD = re.compile(r"(?:(?<![^\W_])[+-])?(?:\d+(?:\.\d+)?|[^\W\d_]+)(?:[+-](?![^\W_]))?|[<>=≤≥]+")
_NEGATIONS = {"not", "non", "no"}
_SAYS_PROBABILITY = {"p", "pr", "prob", "proba", "probability", "phat", "chance", "margin"}
_SAYS_SCORE = {"pred", "predicted", "prediction", "score", "risk", "class", "of", "is", "y"}


def plain(label: Level) -> Level:
    """What is left of a label without its case, its spaces and its way of writing a number."""
    if not isinstance(label, str):
        return label
    text = unicodedata.normalize("NFKC", label).strip().casefold()
    if text in ("false", "true"):
        return text == "true"
    if re.fullmatch(r"[+-]?(0|[1-9]\d{0,14})(\.\d+)?", text):  # 007 is a code, and no number.
        return as_level(float(text))
    return text


def same_as(label: Level, classes: Sequence[Level]) -> Level:
    """The class that this label is, or the only one that it respells, or else the label."""
    if label in classes:
        return label
    alike = [each for each in classes if plain(each) == plain(label)]
    return alike[0] if len(alike) == 1 else label


def yes_of(classes: Sequence[Level]) -> int | None:
    """The index of 1 or true, if the classes are 0 and 1, −1 and 1, or false and true."""
    meanings = [*map(plain, classes)]
    return meanings.index(1) if len(classes) == 2 and {*meanings} in ({0, 1}, {-1, 1}) else None


def _words(text: object) -> tuple[Level, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text))
    return tuple(map(plain, _WORD.findall(spaced)))


def class_in_name(name: object, classes: Sequence[Level]) -> Level | None:
    """The class whose words a column's name holds: the last such, and of those the longest."""
    words, found = _words(name), []
    for label in classes:
        wanted = _words(label)
        for start in range(len(words) - len(wanted) + 1):
            end = start + len(wanted)
            is_negated = start > 0 and words[start - 1] in _NEGATIONS
            if wanted and words[start:end] == wanted and not is_negated:
                found.append(((end, len(wanted), str(name).endswith(str(label))), label))
    best = max((fit for fit, _ in found), default=None)
    fitting = [label for fit, label in found if fit == best]
    return fitting[0] if len(fitting) == 1 else None


def class_of_lone_column(name: object, classes: Sequence[Level]) -> Level | None:
    """With no other names to bear it out, it must say little else: `model_0` is of no class."""
    label = class_in_name(name, classes) if isinstance(name, str) else None
    if label is None:
        return None
    others = set(_words(name)) - set(_words(label))
    is_bare_number = not isinstance(plain(label), str) and not str(name).startswith(".pred")
    if is_bare_number and not others & _SAYS_PROBABILITY:
        return None
    says_nothing_else = others <= _SAYS_PROBABILITY | _SAYS_SCORE
    return label if says_nothing_else or others & (_SAYS_PROBABILITY - {"p"}) else None


class ColumnClasses(NamedTuple):
    labels: list[Level] | None  # None leaves the columns in the order of the sorted classes.
    notices: tuple[Notice, ...] = ()


def classes_of_columns(names: Sequence[Any], seen: Sequence[Level]) -> ColumnClasses:
    """A column that names none of the `seen` classes is of a class that no row has."""
    exact = {str(label): label for label in seen}
    if exact.keys() <= set(map(str, names)):
        return ColumnClasses([exact.get(str(name), name) for name in names])
    found = [class_in_name(name, seen) for name in names]
    named = [label for label in found if label is not None]
    is_one_each, unnamed = len({*named}) == len(named), [c for c in seen if c not in named]
    stems = _without_common_words(names)
    if is_one_each and not unnamed:
        if isinstance(seen[0], str):
            stems = [*map(str, stems)]
        labels = [
            stem if label is None else label for label, stem in zip(found, stems, strict=True)
        ]
        return ColumnClasses(labels if len({*labels}) == len(labels) else None)
    if len(names) != len(seen) or any(stems == [*range(n, n + len(names))] for n in (0, 1)):
        return ColumnClasses(None)  # They are only numbered, or are refused for their count.
    if is_one_each and len(unnamed) == 1:
        labels = [unnamed[0] if label is None else label for label in found]
        return ColumnClasses(labels, (_guess_notice(names, labels, "by elimination"),))
    if any(label not in (None, in_order) for label, in_order in zip(found, seen, strict=True)):
        raise InputError(
            f"The names of the probability columns {listed(names)} do not point to one each of "
            f"the classes {listed(seen)}, and go against their order. ",
            _REMEDY,
        )
    return ColumnClasses(None, (_guess_notice(names, seen, "in sorted order"),))


_REMEDY = Message(
    "Name each column after its class",
    PythonOnly(f", or list their classes in {Option('labels')}"),
    ".",
)


def overruled_names(names: Sequence[Any], labels: Sequence[Level]) -> tuple[Notice, ...]:
    """The user's list of the columns' classes wins, but is told if their names say otherwise."""
    found = [class_in_name(name, labels) for name in names]
    is_numbered = _without_common_words(names) == [*range(len(names))]
    if is_numbered or {*found} != {*labels} or found == [*labels]:
        return ()
    message = Message(
        Option("labels"),
        f" says that the probability columns {listed(names)} are of {listed(labels)}, and was "
        f"followed, but their names say {listed(found)}. Leave it out to go by the names.",
    )
    return (Notice("probability-columns", message),)


def _guess_notice(names: Sequence[Any], labels: Sequence[Level], how: str) -> Notice:
    message = Message(
        f"Not every probability column names a class, so {listed(names)} were taken, {how}, for "
        f"{listed(labels)}. If that is wrong, so are the scores. ",
        _REMEDY,
    )
    return Notice("probability-columns", message)


def _without_common_words(names: Sequence[Any]) -> list[Level]:
    split = [_words(name) for name in names]
    common = set.intersection(*map(set, split))
    kept = [[word for word in words if word not in common] for words in split]
    return [
        words[0] if len(words) == 1 else " ".join(map(str, words)) or str(name)
        for name, words in zip(names, kept, strict=True)
    ]
