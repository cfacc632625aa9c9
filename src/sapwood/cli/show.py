"""`sapwood show`."""

import sys
from pathlib import Path
from typing import Any

from sapwood.base.notices import InputError
from sapwood.cli import console
from sapwood.cli.record import open_model
from sapwood.export import export

_FORMATS_OF = {
    "dialect": ("sql",),
    "output": ("sql", "python"),
    "positive": ("sql", "python"),
    "max_leaves": ("text", "dot", "svg"),
}


def run_show(name: str, format: str, **given: Any) -> None:
    options = {option: value for option, value in given.items() if value is not None}
    for option in options:
        if format not in _FORMATS_OF[option]:
            flag, formats = option.replace("_", "-"), " or ".join(_FORMATS_OF[option])
            raise InputError(f"--{flag} does not apply to {format}. Add --format {formats}.")
    model, caveat = open_model(Path(name).expanduser())
    if "positive" in options:
        spelled = {str(label).casefold(): label for label in model.tree.classes or ()}
        if options["positive"] not in (model.tree.classes or ()):
            options["positive"] = spelled.get(options["positive"].casefold(), options["positive"])
    elif options.get("output") == "probability":
        options["positive"] = model.notes.get("positive", model.fitted.get("positive_"))
    if format == "text" and sys.stdout.isatty():
        options["width"] = console.screen_size()[0]
    console.emit(export(model.tree, format, **options))
    if caveat:
        console.remark(caveat)
