"""Which format a file has, and the reader for it."""

import re
from collections.abc import Iterator
from importlib import import_module

from termsets_spark.corpus.formats.columns import USUAL, simple
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Found, Omitted
from termsets_spark.settings.corpus import Format

SUFFIXES: dict[str, Format] = {
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "xls": "xlsx",
    "ods": "xlsx",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
    "pq": "parquet",
    "xml": "pubmed",
    "nbib": "medline",
    "sgm": "reuters",
}
# Imported on use, so that reading one format does not wait for the libraries of all.
_READERS: dict[Format, tuple[str, str]] = {
    "csv": ("delimited", "read_csv"),
    "tsv": ("delimited", "read_tsv"),
    "xlsx": ("workbook", "read"),
    "jsonl": ("jsonl", "read"),
    "parquet": ("parquet", "read"),
    "fasttext": ("lines", "read_fasttext"),
    "lines": ("lines", "read_plain"),
    "documents": ("documents", "read"),
    "pubmed": ("pubmed", "read"),
    "medline": ("medline", "read_medline"),
    "ohsumed": ("medline", "read_ohsumed"),
    "reuters": ("reuters", "read"),
}
_OPENINGS: dict[Format, re.Pattern[str]] = {
    "pubmed": re.compile(r"(<[?!][^>]*>\s*)*<(PubmedArticle|PubmedBook|MedlineCitation)"),
    "reuters": re.compile(r"<!DOCTYPE lewis|<REUTERS "),
    "medline": re.compile(r"PMID- ?\d"),
    "ohsumed": re.compile(r"\.I \d+\s+\.U\s"),
    "jsonl": re.compile(r'\{\s*".*\}\s*(\n|$)'),
    "fasttext": re.compile(r"(.*\s)?__label__\S"),
}
_LABEL_TAB_TEXT = re.compile(r"[^\t]{1,200}\t.*")


def read_file(source: Input) -> Iterator[Found]:
    """Everything in a file, whatever its format."""
    format_ = find_format(source)
    if format_ is None:
        return iter([Omitted(0, "file in no known format")] if source.file.size else [])
    module, function = _READERS[format_]
    return getattr(import_module(f"{__package__}.{module}"), function)(source)


def find_format(source: Input) -> Format | None:
    """The format to read a file in. None for a stray file among files of records."""
    if source.file.style:
        return "documents"
    known = source.settings.format or SUFFIXES.get(source.file.suffix) or evident_format(source)
    if known in ("csv", "tsv") and source.open().read(4) == b"PK\3\4":
        return "xlsx"  # Renaming a workbook is a common way of "saving as CSV".
    return known or ("lines" if source.file.lone else None)


def evident_format(source: Input, among_documents: bool = False) -> Format | None:
    """The format that a file's first lines show. A document must not be taken for a table."""
    if source.open().read(5) == b"PAR1\x15":
        return "parquet"
    head = next(source.chunks()).lstrip("\n ")
    for format_, opening in _OPENINGS.items():
        if opening.match(head):
            return format_
    lines = [line for line in head.split("\n") if line.strip()]
    if lines and _is_header(lines[0]):
        return "tsv" if "\t" in lines[0] else "csv"
    tabbed = sum(1 for line in lines if _LABEL_TAB_TEXT.fullmatch(line))
    if tabbed > max(0.9 * len(lines), 1) if among_documents else tabbed > len(lines) / 2:
        return "tsv"
    return None


def _is_header(line: str) -> bool:
    names = {simple(cell.strip('" ')) for cell in re.split("[,;\t]", line)}
    return sum(not names.isdisjoint(usual) for usual in USUAL.values()) > 1
