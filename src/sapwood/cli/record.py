"""The part of `run.json` that every command reads: its version, and who has seen the test set."""

import hashlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sapwood.base.notices import InputError
from sapwood.cli.paths import MODEL, RECORD
from sapwood.tree.file import StoredModel, load_model, model_bytes
from sapwood.tree.fitted import Tree

FORMAT, VERSION = "sapwood-run", 1

Kind = TypeVar("Kind")


class Opening(msgspec.Struct, frozen=True):
    """One model's look at the sealed rows."""

    model: str  # See `identity`.
    when: str
    leaves: int
    scores: dict[str, Any]


class _Header(msgspec.Struct):
    format: str
    version: int


class History(msgspec.Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    table: str | None  # The full path of the latest fit's table; None for a stream.
    tests: tuple[Opening, ...]

    def opening_of(self, tree: Tree) -> Opening | None:
        model = identity(tree)
        return next((opening for opening in self.tests if opening.model == model), None)


def identity(tree: Tree) -> str:
    """Two fits that give the same tree are one model, whatever their options."""
    return hashlib.sha256(model_bytes(StoredModel(tree, ""))).hexdigest()


def read_record(folder: Path, kind: type[Kind]) -> Kind | None:
    path = folder / RECORD
    if not path.exists():
        return None
    content = path.read_bytes()
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format == FORMAT and header.version <= VERSION:
            return msgspec.json.decode(content, type=kind)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{str(path)!r} is damaged, or is not Sapwood's ({error}). Restore it, or fit into "
            "another folder with --out."
        ) from None
    if header.format != FORMAT:
        raise InputError(f"{str(path)!r} is not Sapwood's. Fit into another folder with --out.")
    raise InputError(
        f"The run folder {str(folder)!r} has format version {header.version}, and this Sapwood "
        f"reads up to {VERSION}. Upgrade Sapwood."
    )


def open_model(run: Path) -> tuple[StoredModel, str]:
    """The model of a run folder or a model file, and what its user should know of its testing."""
    if not run.exists() or (run.is_dir() and not (run / MODEL).exists()):
        raise InputError(
            f"There is no model in {str(run)!r}. Give the folder that `sapwood fit` wrote, or a "
            "model file."
        )
    path = run / MODEL if run.is_dir() else run
    model = load_model(path)
    if model.notes.get("untested"):
        return model, "This model was refitted on all rows, and is untested."
    history = read_record(path.parent, History) if path.name == MODEL else None
    if history is None or not history.tests:
        return model, ""
    seen, among = len(history.tests), history.opening_of(model.tree) is not None
    if seen == among:
        return model, ""
    models = "1 model has" if seen == 1 else f"{seen} models have"
    return model, (
        f"Warning: {models} seen the test set, {'including' if among else 'but not'} this one. "
        "[test-reused]"
    )
