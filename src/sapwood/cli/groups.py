"""Groups of options that a command passes on to the library without looking at them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_args, get_type_hints

from sapwood.cli.flags import flag_name


class OptionGroup(dict[str, Any]):
    """The options that were given, under their Python names.

    A subclass declares each as `name: Annotated[type, option(...)]`. A function after the option
    turns the text that was typed into the value.
    """


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the members of each `OptionGroup` parameter, and give the command the group."""
    groups: dict[str, type[OptionGroup]] = {}
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        if OptionGroup not in getattr(parameter.annotation, "__mro__", ()):
            parameters.append(parameter)
            continue
        groups[parameter.name] = parameter.annotation
        parameters += [
            parameter.replace(name=_typer_name(name), annotation=hint, default=None)
            for name, hint in get_type_hints(parameter.annotation, include_extras=True).items()
        ]

    @wraps(command)
    def call(**given: Any) -> None:
        gathered = {name: _gather(group, given) for name, group in groups.items()}
        command(**given, **gathered)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def _gather(group: type[OptionGroup], given: dict[str, Any]) -> OptionGroup:
    """Take the group's members out of `given`."""
    values = group()
    for name, hint in get_type_hints(group, include_extras=True).items():
        if (value := given.pop(_typer_name(name))) is not None:
            _, _, *parse = get_args(hint)
            values[name] = parse[0](value) if parse else value
    return values


def _typer_name(name: str) -> str:
    """Typer names a flag after its parameter."""
    return flag_name(name).replace("-", "_")
