"""The frame of every report, and the templates that fill it."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

import sapwood
from sapwood.base.notices import Notice
from sapwood.export import wording
from sapwood.export.palette import BLUE, tint
from sapwood.report import metric_words
from sapwood.report.charts import svg
from sapwood.report.charts.shapes import shortened

_LONGEST_TEXT = 4_000


class Origin(NamedTuple):
    """What the command line knows of a result, and the result does not."""

    source: str | None = None
    target: str | None = None


class Section(NamedTuple):
    anchor: str
    tab: str
    title: str
    body: Markup  # Empty where the section does not apply.


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    title: str
    context: str  # Above the title: where the rows came from.
    verdict: str
    warnings: Sequence[Notice]
    summary: Markup
    sections: Sequence[Section]
    scripts: Sequence[str] = ()


def as_page(report: Report) -> str:
    scripts = "".join(_asset(f"{name}.js") for name in ("page", *report.scripts))
    style = _asset("report.css") + _asset("page.css")
    body = render("report", report=report, whole=True)
    return str(render("page", report=report, body=body, style=style, scripts=Markup(scripts)))


def as_snippet(report: Report) -> str:
    body = render("report", report=report, whole=False)
    return f"<style>{_asset('report.css')}</style>{body}"


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(f"{template}.html").render(values).strip())


def joined(parts: Iterable[Markup]) -> Markup:
    return Markup("\n").join(filter(None, parts))


def slot(name: str, content: Markup | str = "") -> Markup:
    """A place that `with_test` can find again. Escaping keeps users' text from forging one."""
    return Markup("<!--slot {0}-->{1}<!--end {0}-->").format(name, content)


def with_name(verdict: str, target: str | None) -> str:
    """Set the target's name in bold, since "gets survived right" is hard to read without."""
    name = "" if target is None else wording.printable(target)
    parts = re.split(f" {re.escape(name)} (?=right|on |is |better)", verdict, maxsplit=1)
    return Markup("{} <b>{}</b> {}").format(parts[0], name, parts[1]) if parts[1:] else verdict


def within(budget: int, most: int, make: Callable[[int], Markup]) -> Markup:
    """`make(most)`, with `most` cut down until the result has at most `budget` bytes."""
    while (size := len((made := make(most)).encode())) > budget and most > 1:
        most = max(int(most * min(budget / size, 0.8)), 1)
    return made


@cache
def _asset(name: str) -> Markup:
    return Markup((files("sapwood.report.html") / "assets" / name).read_text(encoding="utf-8"))


def _as_text(value: Any) -> Any:
    """Whatever is not markup gets its control codes spelled out. Jinja then escapes it."""
    if isinstance(value, Markup):
        return value
    return shortened(wording.printable(value), _LONGEST_TEXT)


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates beside Python's own bytecode. Compiling outlasts rendering."""

    def __init__(self) -> None:
        versions = f"{sapwood.__version__}-{jinja2.__version__}-{sys.implementation.cache_tag}"
        super().__init__(str(Path(__file__).with_name("__pycache__")), f"%s.{versions}.jinja")

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # A folder that cannot be written costs the cache, not the run.
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sapwood.report.html"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_Compiled(),
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(
        count=wording.count,
        counted=wording.counted,
        percent=lambda share: wording.percent(share) if share == share else "–",
        rounded=wording.rounded,
        short=shortened,
        shade=lambda strength: tint(BLUE, 0.6 * strength),
        metric_title=metric_words.metric_title,
    )
    environment.globals.update(
        version=sapwood.__version__,
        plot_svg=svg.plot_svg,
        key_svg=svg.key_svg,
        span_svg=svg.span_svg,
        zip=zip,
    )
    return environment
