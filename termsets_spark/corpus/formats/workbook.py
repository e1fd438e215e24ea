"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from termsets_spark.corpus.formats.columns import Row
from termsets_spark.corpus.formats.grid import HEADER_ROWS, filled, header_position, records
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Found
from termsets_spark.corpus.streams import check_expansion


def read(source: Input) -> Iterator[Found]:
    sheets = _sheets(source)
    headers = {
        name: position
        for name, rows in sheets.items()
        if (position := header_position([row for _, row in rows[:HEADER_ROWS]], source)) is not None
    }
    if len(headers) > 1:
        raise source.error(f"the sheets {list(headers)} all have a text column. Set corpus.sheet.")
    # With no text column anywhere, the first sheet's names go into the message.
    for name, position in islice((headers or dict.fromkeys(sheets, 0)).items(), 1):
        yield from records(sheets[name][position][1], sheets[name][position + 1 :], source)


def _sheets(source: Input) -> dict[str, list[tuple[int, Row]]]:
    """The numbered, filled rows of each sheet that has any."""
    stream, wanted = source.seekable(), source.settings.sheet
    if zipfile.is_zipfile(stream):
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist())
        check_expansion(str(source.file), source.file.size, unpacked, source.settings)
    stream.seek(0)
    sheets: dict[str, list[tuple[int, Row]]] = {}
    try:
        book = CalamineWorkbook.from_filelike(stream)
        if wanted and wanted not in book.sheet_names:
            raise source.error(f"corpus.sheet is {wanted!r}, but it has {book.sheet_names}.")
        for name in [wanted] if wanted else book.sheet_names:
            rows = _rows(book, name, has_merges=source.file.suffix != "ods")
            sheets[name] = [(number, row) for number, row in enumerate(rows, 1) if filled(row)]
    except CalamineError as error:
        raise source.error(f"this is not a readable workbook: {error}") from error
    return {name: rows for name, rows in sheets.items() if rows}


def _rows(book: CalamineWorkbook, name: str, has_merges: bool) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged downwards, as a shared label is, counts in each."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if any(row[:column]) or any(row[column + 1 :]):
                row[column : column + 1] = rows[top][column : column + 1]
    return rows
