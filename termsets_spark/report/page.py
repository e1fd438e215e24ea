"""Fill a template and write the page. Whatever is not `Markup` is escaped."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from termsets_spark.corpus.storage import find, reading
from termsets_spark.corpus.write import write_file, writing
from termsets_spark.errors import UserError


def check_page(out: Path, *sources: str) -> None:
    """Refuse now a page that could not be written after the work, or that would replace input."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"The report {out} must be a file whose name ends in .html.")
    if out.parts[0].endswith(":"):  # what is left of s3://
        raise UserError(f"Reports are written to the local disk, so not to {out.parts[0]}//.")
    for source in sources if out.exists() else ():
        with reading(source):
            root, names = find(source)
        if any(Path(root, name).resolve() == out.resolve() for name in names if out.name in name):
            raise UserError(f"Writing {out} would overwrite the input. Choose another place.")
    with writing(str(out)):
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()


def write_page(out: str | Path, template: str, **values: Any) -> None:
    """Write a template of `templates/`, filled in, whole or not at all."""
    write_file(out, render(template, **values).encode(errors="replace"))


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{100 * rate:.2f}"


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
    environment.filters["percent"] = percent
    environment.filters["thousands"] = lambda count: "" if count is None else f"{count:,}"
    # Pages get passed round, and the rest of a path or URI may be private.
    environment.filters["basename"] = lambda place: Path(place).name or place
    return environment
