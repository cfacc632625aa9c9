"""A tree as text, rules, SQL, code or a picture."""

import inspect
from importlib import import_module
from typing import Any

from sapwood.base.notices import InputError, nearest_names
from sapwood.tree.fitted import Tree

FORMATS = ("text", "rules", "sql", "python", "dot", "svg")


def export(tree: Tree, format: str = "text", **options: Any) -> str:
    """Write the tree in one of `FORMATS`. The options are those of that module's `to_FORMAT`."""
    name = str(format).lower()
    if name not in FORMATS:
        raise InputError(f"There is no export format {format!r}. {nearest_names(name, FORMATS)}")
    write = getattr(import_module(f"sapwood.export.{name}"), f"to_{name}")
    known = list(inspect.signature(write).parameters)[1:]
    for option in options:
        if option not in known:
            remedy = nearest_names(option, known) if known else "It takes none."
            raise InputError(f"The {name} export has no option {option!r}. {remedy}")
    return write(tree, **options)
