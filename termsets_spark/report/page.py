"""Fill a template and write the page. Whatever is not `Markup` is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from termsets_spark.corpus.storage import absolute
from termsets_spark.corpus.write import _replacing, _writing


def write_page(out: str | Path, template: str, **values: Any) -> None:
    """Write a template of `templates/`, filled in, whole or not at all."""
    write_file(out, render(template, **values).encode(errors="replace"))


def write_file(out: str | Path, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one."""
    with _writing(str(out)), _replacing(absolute(str(out))) as stream:
        stream.write(content)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("termsets_spark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda rate: "" if rate is None else f"{100 * rate:.2f}"
    environment.filters["thousands"] = lambda count: "" if count is None else f"{count:,}"
    return environment
