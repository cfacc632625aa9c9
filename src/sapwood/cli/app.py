"""The program and its commands. Each command loads its work when called, so that help is quick."""

from typing import Annotated

import typer

from sapwood.base.version import VERSION
from sapwood.cli.compare import compare
from sapwood.cli.fit import fit
from sapwood.cli.gains import gains
from sapwood.cli.groups import with_groups
from sapwood.cli.help import Command
from sapwood.cli.predict import predict
from sapwood.cli.score import score
from sapwood.cli.show import show
from sapwood.cli.test import test

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, test, predict, show, score, compare, gains):
    app.command(cls=Command)(with_groups(command))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"sapwood {VERSION}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Small, readable, tuned decision trees, with scores that hold on new data.

    Start with: sapwood fit TABLE --target COL
    """
