"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from termsets_spark.corpus.formats.grid import HEADER_ROWS, filled, find_header, records
from termsets_spark.corpus.formats.workbook_size import check_size
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import Found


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
        check_size(zipfile.ZipFile(stream), source)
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
