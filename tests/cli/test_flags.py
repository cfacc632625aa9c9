"""Only the command line spells flags. The rest of the source names options as data."""

import re
from pathlib import Path

import pytest
import typer

import sapwood
from sapwood.base.notices import Option
from sapwood.cli.app import app
from sapwood.cli.flags import as_flag

SOURCE = Path(sapwood.__file__).parent
COMMANDS = typer.main.get_command(app).commands.values()
FLAGS = {flag for each in COMMANDS for p in each.params for flag in p.opts if flag[:2] == "--"}


def test_no_flag_is_spelled_outside_the_command_line():
    any_flag = re.compile(rf"(?<![\w-])({'|'.join(FLAGS)})(?![\w-])")
    found = [
        f"{path.relative_to(SOURCE)}:{number}: {line.strip()}"
        for path in SOURCE.rglob("*")
        if path.suffix in (".py", ".html", ".js") and SOURCE / "cli" not in path.parents
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if any_flag.search(line)
    ]
    assert found == []


def test_every_option_that_a_job_or_a_view_names_is_a_real_flag():
    paths = [*(SOURCE / "workflow").rglob("*.py"), *(SOURCE / "report").rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert {as_flag(Option(name)) for name in re.findall(r'Option\("(\w+)"', text)} <= FLAGS


@pytest.mark.parametrize(
    ("option", "flag"),
    [
        (Option("min_samples_leaf", 5), "--min-leaf 5"),
        (Option("explain", True), "--explain"),
        (Option("separator", ";"), "--separator ';'"),
        (Option("drop", ["a", "b c"]), "--drop a --drop 'b c'"),
        (Option("ordered", {"size": ["s", "m"]}), "--ordered size=s,m"),
    ],
)
def test_an_option_is_spelled_as_a_shell_would_take_it(option, flag):
    assert as_flag(option) == flag
