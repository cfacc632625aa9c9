"""Telling which class a label stands for when it is written another way, or a column's name."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sapwood.base.notices import InputError, Message, Notice, Option, PythonOnly, listed
from sapwood.data.cells import as_level
from sapwood.data.schema import Level

# A sign belongs to its word, as in `p_-1` and `probability_+ve`, unless it only joins two words.
_WORD = re.compile(
    r"(?:(?<![^\W_])[+-])?(?:\d+(?:\.\d+)?|[^\W\d_]+)(?:[+-](?![^\W_]))?|[<>=≤≥]+|[!~¬≠]"
)
_NEGATIONS = {"not", "non", "no", "never", "without", "!", "~", "¬", "≠", "<>"}
_SAYS_PROBABILITY = {"p", "pr", "prob", "proba", "probability", "phat", "chance", "margin"}
_SAYS_SCORE = {"pred", "predicted", "prediction", "estimated", "score", "risk", "hat", "pct"}
_USUAL = _SAYS_PROBABILITY | _SAYS_SCORE | {"class", "label", "of", "is", "being", "y", "=", "=="}
_NO, _YES = {"no", "n", "false"}, {"yes", "y", "true"}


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


def _synonyms(classes: Sequence[Level]) -> dict[str, Level]:
    """The class that each word for yes or no means, if the classes are such a pair."""
    meanings = [*map(plain, classes)]
    noes = [c for c, m in zip(classes, meanings, strict=True) if m in {*_NO, "f", 0, -1}]
    ayes = [c for c, m in zip(classes, meanings, strict=True) if m in {*_YES, "t", 1}]
    if (len(classes), len(noes), len(ayes)) != (2, 1, 1):
        return {}
    return dict.fromkeys(_NO, noes[0]) | dict.fromkeys(_YES, ayes[0])


class _Mention(NamedTuple):
    """A class whose label is the words of a name from `start` to `end`."""

    label: Level
    start: int
    end: int
    is_negated: bool
    strays: frozenset[int]  # The places of other words that are not usual for a probability.


def _mentions(name: object, classes: Sequence[Level]) -> Iterator[_Mention]:
    words, synonyms = _words(name), _synonyms(classes)
    spans = [
        (label, start, start + len(wanted))
        for label in classes
        if (wanted := _words(label))
        for start in range(len(words))
        if words[start : start + len(wanted)] == wanted
    ]
    texts = [str(word).casefold() for word in words]
    spans += [(synonyms[text], at, at + 1) for at, text in enumerate(texts) if text in synonyms]
    unusual = {at for at, word in enumerate(words) if word not in _USUAL}
    for label, start, end in spans:
        before = max((at for at in unusual if at < start), default=None)
        is_negated = before is not None and words[before] in _NEGATIONS
        own = {*range(start, end), before if is_negated else start}
        yield _Mention(label, start, end, is_negated, frozenset(unusual - own))


def _best(name: object, mentions: Sequence[_Mention]) -> _Mention | None:
    """The last, and of those the longest, unless two classes fit equally well."""
    fits = {m: (m.end, m.end - m.start, str(name).endswith(str(m.label))) for m in mentions}
    best = [mention for mention, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len(best) == 1 else None


def _class_meant(mention: _Mention | None, classes: Sequence[Level]) -> Level | None:
    if mention is None or not mention.is_negated:
        return mention and mention.label
    return classes[1 - classes.index(mention.label)] if len(classes) == 2 else None


def class_of_lone_column(name: object, classes: Sequence[Level]) -> Level | None:
    """With no other names to bear it out, it must be a label and the words for a probability."""
    if not isinstance(name, str):
        return None
    clear = [m for m in _mentions(name, classes) if not m.strays and _is_clear(name, m)]
    mention = _best(name, clear)
    if mention and mention.is_negated and len(classes) > 2:
        raise InputError(
            Option("proba"),
            f" is named as the probability that a row is not {mention.label!r}. Give the "
            "probability of the class itself, which is 1 minus that column.",
        )
    return _class_meant(mention, classes)


def _is_clear(name: str, mention: _Mention) -> bool:
    """A number, letter or usual word may be there by chance, as in `score_0` and `y_prob`."""
    words = _words(name)
    first, *rest = words[mention.start : mention.end]
    if rest or (isinstance(first, str) and len(first) > 1 and first not in _USUAL):
        return True
    if first in _USUAL and not name.rstrip(")]").endswith(str(mention.label)):
        return False
    return name.startswith(".pred") or not _SAYS_PROBABILITY.isdisjoint(words[: mention.start])


def _overlaps(mention: _Mention, places: range) -> bool:
    return mention.start < places.stop and places.start < mention.end


def _classes_in_names(names: Sequence[Any], classes: Sequence[Level]) -> list[Level | None]:
    """Other words are let pass if all names share them, or if each class is named just once."""
    head, tail = _common_ends(names)
    loose, strict = [], []
    for name in names:
        mentions, own = [*_mentions(name, classes)], range(head, len(_words(name)) - tail)
        loose.append(_class_meant(_best(name, [m for m in mentions if not m.is_negated]), classes))
        # What all the names share tells nothing, but for the `churn` of `p_churn`, `p_not_churn`.
        telling = [m for m in mentions if m.is_negated or not own or _overlaps(m, own)]
        clear = [mention for mention in telling if mention.strays.isdisjoint(own)]
        strict.append(_class_meant(_best(name, clear), classes))
    for found in (strict, loose):
        if all(found.count(label) == 1 for label in classes):
            return found
    return strict


class ColumnClasses(NamedTuple):
    labels: list[Level] | None  # None leaves the columns in the order of the sorted classes.
    notices: tuple[Notice, ...] = ()


def classes_of_columns(names: Sequence[Any], seen: Sequence[Level]) -> ColumnClasses:
    """A column that names none of the `seen` classes is of a class that no row has."""
    exact = {str(label): label for label in seen}
    if exact.keys() <= set(map(str, names)):
        return ColumnClasses([exact.get(str(name), name) for name in names])
    found = _classes_in_names(names, seen)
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
    if len(names) != len(seen):
        return ColumnClasses(None)  # They are refused for their count.
    for first in (0, 1):
        if {*stems} == {*range(first, first + len(names))}:  # They are only numbered.
            return ColumnClasses([seen[int(number) - first] for number in stems])
    if is_one_each and len(unnamed) == 1:
        labels = [unnamed[0] if label is None else label for label in found]
        return ColumnClasses(labels, (_guess_notice(names, labels, "by elimination"),))
    for name, label, in_order in zip(names, found, seen, strict=True):
        if label not in (None, in_order):
            raise InputError(
                f"The names of the probability columns {listed(names)} do not point to one each "
                f"of the classes {listed(seen)}. Nor can they be taken in order, as {name!r} "
                f"names {label!r} but stands in the place of {in_order!r}. ",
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
    found = _classes_in_names(names, labels)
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


def _common_ends(names: Sequence[Any]) -> tuple[int, int]:
    """How many words all the names start with, and how many more they all end with."""

    def n_shared(split: Sequence[tuple[Level, ...]]) -> int:
        differ = [len({*words}) > 1 for words in zip(*split, strict=False)]
        return [*differ, True].index(True)

    head = n_shared(split := [_words(name) for name in names])
    return head, n_shared([words[head:][::-1] for words in split])


def _without_common_words(names: Sequence[Any]) -> list[Level]:
    head, tail = _common_ends(names)
    kept = [words[head : len(words) - tail] for words in map(_words, names)]
    return [
        words[0] if len(words) == 1 else " ".join(map(str, words)) or str(name)
        for name, words in zip(names, kept, strict=True)
    ]
