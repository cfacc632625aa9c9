"""The model file: versioned JSON with a checksum, written atomically and checked when read."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sapwood.base.files import write_whole
from sapwood.base.notices import InputError
from sapwood.data.schema import Level, Schema
from sapwood.tree.fitted import Decision, Tree
from sapwood.tree.plain import Number, from_plain, plain_floats, to_plain
from sapwood.tree.soundness import check_tree

FORMAT = "sapwood-model"
VERSION = 1

_INTEGERS = (
    *("feature", "first_child", "n_children", "missing_child"),
    *("rule_start", "rule_child", "n_rows"),
)
_FLOATS = ("rule_value", "weight", "impurity", "value", "observed", "statistic", "log_p")


@dataclass(frozen=True, slots=True)
class StoredModel:
    tree: Tree
    learner: str  # The estimator's public name.
    params: dict[str, Any] = field(default_factory=dict)
    fitted: dict[str, Any] = field(default_factory=dict)  # Its other fitted attributes.
    notes: dict[str, Any] = field(default_factory=dict)  # What the command line adds.


class _Tree(msgspec.Struct, forbid_unknown_fields=True):
    """`Tree`, with its arrays as flat lists."""

    schema: Schema
    target: str | None
    classes: tuple[Level, ...] | None
    decision: tuple[int, Number] | None
    test_name: str | None
    feature: list[int]
    first_child: list[int]
    n_children: list[int]
    missing_child: list[int]
    saw_missing: list[bool]
    rule_start: list[int]
    rule_value: list[Number]
    rule_child: list[int]
    n_rows: list[int]
    weight: list[Number]
    impurity: list[Number]
    value: list[Number]
    observed: list[Number]
    statistic: list[Number] | None
    log_p: list[Number] | None


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    learner: str
    params: dict[str, Any]
    fitted: dict[str, Any]
    notes: dict[str, Any]
    tree: _Tree


class _Header(msgspec.Struct):
    """The part that every version shares."""

    format: Any = None
    version: Any = None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    version: int
    checksum: str
    model: msgspec.Raw


def save_model(model: StoredModel, path: str | os.PathLike[str]) -> None:
    write_whole(path, model_bytes(model))


def model_bytes(model: StoredModel) -> bytes:
    """The file's content. The same model always gives the same bytes."""
    parts = (to_plain(part) for part in (model.params, model.fitted, model.notes))
    params, fitted, notes = parts
    body = _Model(model.learner, params, fitted, notes, _flattened(model.tree))
    text = msgspec.json.encode(body, enc_hook=to_plain)
    return msgspec.json.encode(_File(FORMAT, VERSION, _checksum(text), msgspec.Raw(text))) + b"\n"


def load_model(path: str | os.PathLike[str]) -> StoredModel:
    name = repr(os.fspath(path))
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the model {name}: {error.strerror}. Check the path."
        ) from None
    try:
        _check_header(msgspec.json.decode(content, type=_Header), name)
        return _decoded(msgspec.json.decode(content, type=_File))
    except InputError:
        raise
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged, or is not a Sapwood model ({error}). "
            "Restore it from a copy, or fit the model again."
        ) from None


def _checksum(text: bytes) -> str:
    return "sha256:" + hashlib.sha256(text).hexdigest()


def _check_header(header: _Header, name: str) -> None:
    if header.format != FORMAT:
        raise InputError(
            f"{name} is JSON, but not a Sapwood model. "
            "Give the file that `save` wrote, or the model.json of a run folder."
        )
    if type(header.version) is int and header.version > VERSION:
        raise InputError(
            f"{name} was written by a newer Sapwood: its format is version {header.version}, "
            f"and this one reads up to version {VERSION}. Upgrade Sapwood."
        )
    if header.version != VERSION:
        raise ValueError(f"it gives its version as {header.version!r}")


def _decoded(file: _File) -> StoredModel:
    # Spacing and line ends are no edit: version control and formatters change them.
    if _checksum(msgspec.json.format(bytes(file.model), indent=-1)) != file.checksum:
        raise ValueError("it was edited after it was saved, so its checksum does not match")
    model = msgspec.json.decode(file.model, type=_Model)
    tree = _rebuilt(model.tree)
    check_tree(tree)
    params, fitted, notes = (
        dict(from_plain(part)) for part in (model.params, model.fitted, model.notes)
    )
    return StoredModel(tree, model.learner, params, fitted, notes)


def _flattened(tree: Tree) -> _Tree:
    lists = {name: getattr(tree, name).tolist() for name in (*_INTEGERS, "saw_missing")}
    for name in _FLOATS:
        lists[name] = None if (array := getattr(tree, name)) is None else plain_floats(array)
    decision = None
    if tree.decision is not None:
        decision = int(tree.decision.positive), plain_floats(np.array(tree.decision.threshold))[0]
    return _Tree(tree.schema, tree.target, tree.classes, decision, tree.test_name, **lists)


def _rebuilt(flat: _Tree) -> Tree:
    arrays: dict[str, Any] = {name: np.array(getattr(flat, name), np.int32) for name in _INTEGERS}
    for name in _FLOATS:
        arrays[name] = None if (items := getattr(flat, name)) is None else _floats(items)
    for name in ("value", "observed"):
        arrays[name] = arrays[name].reshape(len(flat.feature), -1)
    return Tree(
        schema=flat.schema,
        target=flat.target,
        classes=flat.classes,
        decision=Decision(flat.decision[0], float(flat.decision[1])) if flat.decision else None,
        test_name=flat.test_name,
        saw_missing=np.array(flat.saw_missing, np.bool_),
        **arrays,
    )


def _floats(items: list[Number]) -> NDArray[np.float64]:
    return np.fromiter(map(float, items), np.float64, len(items))
