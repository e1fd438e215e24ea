"""Which format a file has, and the reader for it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module

from termsets_spark.corpus.formats.cells import URIS
from termsets_spark.corpus.formats.names import roles
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Found, Omitted, Reading
from termsets_spark.settings.corpus import Format

# Each format's module, reader and suffixes. A module is imported on use, since some are slow to.
_FORMATS: dict[Format, tuple[str, str, str]] = {
    "csv": ("delimited", "read_csv", "csv"),
    "tsv": ("delimited", "read_tsv", "tsv tab"),
    "xlsx": ("workbook", "read", "xlsx xlsm xls ods"),
    "json": ("objects", "read_json", "json"),
    "jsonl": ("objects", "read_lines", "jsonl ndjson"),
    "parquet": ("parquet", "read", "parquet pq"),
    "fasttext": ("lines", "read_fasttext", ""),
    "lines": ("lines", "read_plain", ""),
    "documents": ("documents", "read", ""),
    "pubmed": ("pubmed", "read", "xml"),
    "medline": ("medline", "read_medline", "nbib"),
    "ris": ("medline", "read_ris", "ris"),
    "ohsumed": ("medline", "read_ohsumed", ""),
    "reuters": ("reuters", "read", "sgm"),
}
SUFFIXES = {
    suffix: name for name, (*_, suffixes) in _FORMATS.items() for suffix in suffixes.split()
}
TABLES = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet")
_OPENINGS: dict[Format, re.Pattern[str]] = {
    "pubmed": re.compile(r"(<[?!][^>]*>\s*)*<(PubmedArticle|PubmedBook|BookDoc|MedlineCitation)"),
    "reuters": re.compile(r"<!DOCTYPE lewis|<REUTERS "),
    "medline": re.compile(r"PMID- ?\d|PMC - PMC\d"),
    "ris": re.compile(r"(.*\n){0,8}TY {1,2}- .*\n+[A-Z][A-Z0-9] {1,2}- "),
    "ohsumed": re.compile(r"\.I \d+\s+\.U\s"),
    "jsonl": re.compile(r'\{\s*".*\}[ \t]*(\n|$)'),
    "json": re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "fasttext": re.compile(r"(.*\s)?__label__\S"),
}
# JSON that is not one object a line: an array, an indented object, or a file of one line.
_WHOLE_JSON = re.compile(r'\s*(\[|\{(.*[{,])? *\n\s*"|\{.*(\[|\},) *\n|\{.*+\s*+$)')
_LABEL_AND_TEXT = re.compile(rf"[^\t]{{1,200}}\t.*|[^\t]+\t([^\t]{{1,200}}|{URIS.pattern})")


def read_file(source: Input) -> Iterator[Found]:
    """A file's `Reading`, and then everything in it, whatever its format."""
    format_ = find_format(source)
    if format_ is None:
        yield from [Omitted(0, "file in no known format")] if source.file.size else []
        return
    found = _reader(format_)(source)
    for first in found:
        decided = first.settings if isinstance(first, Reading) else {}
        yield Reading({"format": format_} | {k: v for k, v in decided.items() if v is not None})
        yield from [] if isinstance(first, Reading) else [first]
        yield from found


@cache
def _reader(format_: Format) -> Callable[[Input], Iterator[Found]]:
    module, function, _ = _FORMATS[format_]
    return getattr(import_module(f"{__package__}.{module}"), function)


def find_format(source: Input) -> Format | None:
    """The format to read a file in. None for a stray file among files of records."""
    if source.file.style:
        return "documents"
    known = source.settings.format or SUFFIXES.get(source.file.suffix) or evident_format(source)
    if known in ("csv", "tsv") and source.open().read(4) == b"PK\3\4":
        return "xlsx"  # Renaming a workbook is a common way of "saving as CSV".
    if known in ("json", "jsonl"):
        whole = _WHOLE_JSON.match(head := next(source.whole().chunks()))
        # A first line that fills the head may be one long record among many.
        return "json" if whole and ("\n" in head or known == "json" or head[0] == "[") else "jsonl"
    return known or ("lines" if source.file.lone else None)


def evident_format(source: Input, among_documents: bool = False) -> Format | None:
    """The format that a file's first lines show. A document must not be taken for a table."""
    if source.open().read(5) == b"PAR1\x15":
        return "parquet"
    if source.file.from_spark:
        return "lines"
    head = next(source.whole().chunks()).lstrip("\n ")
    for format_, opening in _OPENINGS.items():
        if opening.match(head):
            return format_
    lines = [line for line in head.split("\n") if line.strip()]
    delimiters = re.escape(",;\t|" + (source.setting("delimiter") or ""))
    cells = re.split(f"[{delimiters}]", lines[0]) if lines else []
    known = {*source.settings.text_columns, *source.like.text_columns} & set(cells)
    if len(roles(cells, source)) > 1 or (known and len(cells) > 1):
        return "tsv" if "\t" in lines[0] else "csv"
    tabbed = sum(1 for line in lines if _LABEL_AND_TEXT.fullmatch(line))
    if tabbed > max(0.9 * len(lines), 1) if among_documents else tabbed > len(lines) / 2:
        return "tsv"
    return None
