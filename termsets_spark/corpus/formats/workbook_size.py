"""Refuse, before it is loaded, a workbook that would take far more memory than its size.

The library holds every cell from A1 to the last filled one, each with its own copy of its text.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

from lxml import etree

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.streams import CHUNK, check_expansion

FREE_CELLS = 8_000_000
CELL_BYTES = 32
_CELL = re.compile(rb' r="([A-Z]{1,9})(\d{1,9})"[^>/]*>')
_SHARED_CELL = re.compile(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# A sheet's last filled row and column, and the bytes of the texts that it repeats.
Size = tuple[int, int, int]


def check_size(book: zipfile.ZipFile, source: Input) -> None:
    file, settings = source.file, source.settings
    unpacked = sum(entry.file_size for entry in book.infolist())
    check_expansion(str(file), file.size, unpacked, settings)
    limit = max(FREE_CELLS, file.size * settings.max_expansion // CELL_BYTES)
    for rows, columns, texts in _sizes(book):
        check_expansion(str(file), file.size, unpacked := unpacked + texts, settings)
        if rows * columns > limit:
            raise source.error(
                f"a sheet reaches to row {rows:,} and column {columns:,}, which is past the "
                f"limit of {limit:,} cells for a file of this size (corpus.max_expansion). "
                "Delete the stray cells beyond the table, or save it as CSV."
            )


def _sizes(book: zipfile.ZipFile) -> Iterator[Size]:
    names = book.namelist()
    shared = book.read("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in names else b""
    # A short text takes no more than a few times its cell's XML, which is counted already.
    long = {
        b"%d" % n: len(text)
        for n, text in enumerate(re.split(rb"</(?:\w+:)?si>", shared))
        if len(text) > 500
    }
    for name in names:
        if name == "content.xml":
            yield _ods_size(book.open(name))
        elif re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
            yield _xlsx_size(book.open(name), long)


def _xlsx_size(sheet: IO[bytes], long: dict[bytes, int]) -> Size:
    rows, letters, texts, rest = 0, {b"A"}, 0, b""
    for chunk in iter(partial(sheet.read, CHUNK), b""):
        chunk, rest = rest + chunk, chunk[-100:]  # A cell may lie across two chunks.
        if cells := _CELL.findall(chunk):
            columns, numbers = zip(*cells, strict=True)
            rows, letters = max(rows, *map(int, set(numbers))), letters.union(columns)
        texts += sum(long.get(n, 0) for n in _SHARED_CELL.findall(chunk)) if long else 0
    last = max(letters, key=lambda name: (len(name), name))
    return rows, sum((code - 64) * 26**place for place, code in enumerate(reversed(last))), texts


def _ods_size(content: IO[bytes]) -> Size:
    rows = columns = texts = above = 0
    tags = f"{_TABLE}table-row", f"{_TABLE}table"
    for _, row in etree.iterparse(content, tag=tags, resolve_entities=False, recover=True):
        height, left = _repeats(row, "rows"), 0
        above = above + height if row.tag == tags[0] else 0
        for cell in row if above else ():
            left += (width := _repeats(cell, "columns"))
            if len(cell) or any("value" in name for name in cell.attrib):
                rows, columns = max(rows, above), max(columns, left)
                texts += (
                    sum(map(len, cell.itertext())) * height * width if height * width > 1 else 0
                )
        row.clear()
    return rows, columns, texts


def _repeats(element: etree._Element, what: str) -> int:
    count = element.get(f"{_TABLE}number-{what}-repeated", "")
    return int(count[:18]) if count.isdecimal() else 1
