"""Help as plain text, with a command's many options under headings."""

from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def format_usage(self, ctx: Any, formatter: Any) -> None:
        needed = [_usage(each) for each in self.params if each.required]
        formatter.write_usage(ctx.command_path, " ".join([*needed, "[OPTIONS]"]))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            is_option = each.param_type_name == "option"
            heading = getattr(each, "rich_help_panel", None) or ("Arguments", "Options")[is_option]
            sections.setdefault(heading, []).append((_usage(each), getattr(each, "help", "")))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _usage(parameter: Any) -> str:
    flags = parameter.opts if parameter.param_type_name == "option" else []
    return f"{', '.join(flags)} {parameter.metavar or ''}".strip()
