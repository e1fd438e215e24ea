"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

from lxml import etree
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from termsets_spark.corpus.formats.grid import HEADER_ROWS, filled, find_header, records
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import Found
from termsets_spark.corpus.streams import CHUNK, check_expansion

# The library holds every cell from A1 to the last filled one, in 32 bytes each.
FREE_CELLS = 8_000_000
_CELL = re.compile(rb' r="([A-Z]{1,9})(\d{1,9})"[^>/]*>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read(source: Input) -> Iterator[Found]:
    sheets = _sheets(source)
    tables = [name for name, rows in sheets.items() if _has_header(rows, source)]
    if source.like.sheet in tables:
        tables = [source.like.sheet]
    if len(tables) > 1 or (len(sheets) > 1 and source.settings.header is False):
        names = tables or list(sheets)
        choice = advice(sheet=names[0])
        raise source.error(f"the sheets {names} each hold a table. Choose one, as in {choice}")
    if not tables and len(sheets) > 1:  # The longest sheet's names go into the message.
        source = replace(source, settings=source.settings.model_copy(update={"header": True}))
    for name in tables or sorted(sheets, key=lambda name: -len(sheets[name]))[:1]:
        yield from records(enumerate(sheets[name], 1), source, sheet=name)


def _has_header(rows: list[list[Any]], source: Input) -> bool:
    numbered = ((number, row) for number, row in enumerate(rows, 1) if filled(row))
    return find_header(list(islice(numbered, HEADER_ROWS)), source) is not None


def _sheets(source: Input) -> dict[str, list[list[Any]]]:
    """The rows of the sheet that the settings name, or of each visible one that has any."""
    stream, wanted = source.seekable(), source.settings.sheet
    if zipfile.is_zipfile(stream):
        _check_size(zipfile.ZipFile(stream), source)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        if wanted and wanted not in book.sheet_names:
            raise source.error(f"corpus.sheet is {wanted!r}, but it has {book.sheet_names}.")
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        has_merges = source.file.suffix != "ods"
        sheets = {name: _rows(book, name, has_merges) for name in ([wanted] if wanted else visible)}
    except CalamineError as error:
        raise source.error(f"this is not a readable workbook: {error}") from error
    return {name: rows for name, rows in sheets.items() if any(map(filled, rows))}


def _rows(book: CalamineWorkbook, name: str, has_merges: bool) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged downwards, as a shared label is, counts in each."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if any(row[:column]) or any(row[column + 1 :]):
                row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _check_size(book: zipfile.ZipFile, source: Input) -> None:
    """Refuse, before it is loaded, a workbook that would take far more memory than its size."""
    file, settings = source.file, source.settings
    check_expansion(str(file), file.size, sum(e.file_size for e in book.infolist()), settings)
    limit = max(FREE_CELLS, file.size * settings.max_expansion // 32)
    for name in book.namelist():
        if name == "content.xml" or re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
            extent = _ods_extent if name == "content.xml" else _xlsx_extent
            rows, columns = extent(book.open(name))
            if rows * columns > limit:
                raise source.error(
                    f"a sheet reaches to row {rows:,} and column {columns:,}, which is past the "
                    f"limit of {limit:,} cells for a file of this size (corpus.max_expansion). "
                    "Delete the stray cells beyond the table, or save it as CSV."
                )


def _xlsx_extent(sheet: IO[bytes]) -> tuple[int, int]:
    rows, letters, rest = 0, {b"A"}, b""
    for chunk in iter(partial(sheet.read, CHUNK), b""):
        if cells := _CELL.findall(rest + chunk):
            columns, numbers = zip(*cells, strict=True)
            rows, letters = max(rows, *map(int, set(numbers))), letters.union(columns)
        rest = chunk[-200:]
    last = max(letters, key=lambda name: (len(name), name))
    return rows, sum((code - 64) * 26**place for place, code in enumerate(reversed(last)))


def _ods_extent(content: IO[bytes]) -> tuple[int, int]:
    rows = columns = above = 0
    tags = f"{_TABLE}table-row", f"{_TABLE}table"
    for _, row in etree.iterparse(content, tag=tags, resolve_entities=False, recover=True):
        above = above + _repeats(row, "rows") if row.tag == tags[0] else 0
        left = 0
        for cell in row if above else ():
            left += _repeats(cell, "columns")
            if len(cell) or any("value" in name for name in cell.attrib):
                rows, columns = max(rows, above), max(columns, left)
        row.clear()
    return rows, columns


def _repeats(element: etree._Element, what: str) -> int:
    count = element.get(f"{_TABLE}number-{what}-repeated", "")
    return int(count[:18]) if count.isdecimal() else 1
