"""CSV and TSV, as programs and spreadsheets save them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from termsets_spark.corpus.formats.cells import Row
from termsets_spark.corpus.formats.columns import SAMPLE
from termsets_spark.corpus.formats.grid import (
    HEADER_ROWS,
    Item,
    find_header,
    header_rank,
    records,
    sound,
)
from termsets_spark.corpus.formats.quoting import Quoting, find_quoting, misfits, split_rows
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import SCHEMA, Bad, Found
from termsets_spark.errors import UserError
from termsets_spark.storage.tables import FORMULA

_OTHER_QUOTINGS = {"escape": "backslash", "quoted": False, "quote": "'"}


def read_csv(source: Input) -> Iterator[Found]:
    return _read(source, ",;\t|")


def read_tsv(source: Input) -> Iterator[Found]:
    return _read(source, "\t,;|")


def _read(source: Input, usual: str) -> Iterator[Found]:
    delimiters = source.settings.delimiter or usual + (source.like.delimiter or "")
    delimiter, header = _delimiter(source, delimiters)
    quoting = find_quoting(source, delimiter)
    if quoting.quote == delimiter:
        raise source.error(f"{delimiter!r} cannot both separate and quote cells.")
    # Only a file that pads its header pads its cells. Elsewhere, spaces are part of the text.
    padded = any(name.startswith(" ") for name in header[1:])
    rows = split_rows(source.lines(), source, delimiter, quoting, padded)
    rows = map(_unguarded, rows) if header == SCHEMA.names else rows
    unusual = {key: value for key, value in quoting._asdict().items() if value not in Quoting()}
    found = records(rows, source, delimiter=delimiter, **unusual)
    try:
        yield from islice(found, 1)
    except UserError as error:
        if not (better := _better_quoting(source, delimiter, quoting, 0)):
            raise
        try:  # Whatever else the file needs, say it all at once.
            next(_read(replace(source, settings=source.settings.model_copy(update=better)), usual))
        except UserError as other:
            raise UserError(f"{other} {advice(**better)}") from error
        raise source.error(f"its rows differ in length. Use {advice(**better)}") from error
    for item in found:
        if isinstance(item, Bad) and not (item.remedy or source.settings.skip_bad):
            better = _better_quoting(source, delimiter, quoting, item.line)
            yield item._replace(remedy=advice(**better))
            break
        yield item
    yield from found


def _delimiter(source: Input, delimiters: str) -> tuple[str, Row]:
    """The delimiter that gives the best header, and that header. Without one, the commonest."""
    head = list(islice(source.filled_lines(), HEADER_ROWS))
    quoting = Quoting().under(source.settings)
    headers = [
        (header_rank(found[1], source), -found[0], len(found[1]), delimiter, found[1])
        for delimiter in delimiters.replace(quoting.quote, "")
        for rows in [sound(split_rows(head, source, delimiter, quoting))]
        if (found := find_header(rows, source))
    ]
    if headers:
        return max(headers, key=lambda header: header[:3])[3:]

    def lines_with(delimiter: str) -> tuple[int, bool]:
        # In a text, a space follows a comma.
        cut = re.compile("\t" if delimiter == "\t" else rf"{re.escape(delimiter)}\S")
        count = sum(1 for _, line in head if cut.search(line))
        return count, count > 0 and delimiter == "\t"

    return max(delimiters, key=lines_with), []


def _better_quoting(source: Input, delimiter: str, quoting: Quoting, line: int) -> dict[str, Any]:
    """The setting, if any, that mends the rows up to a little past a line."""
    rows = line + SAMPLE
    now = misfits(source, delimiter, quoting, rows)
    for name, value in _OTHER_QUOTINGS.items() if now else ():
        other = quoting._replace(**{name: value})  # type: ignore[arg-type]
        if other.quote != delimiter and misfits(source, delimiter, other, rows) <= now // 4:
            return {name: value}
    return {}


def _unguarded(item: Item) -> Item:
    """Take off the apostrophes with which `convert` keeps a formula as text."""
    if isinstance(item, Bad):
        return item
    return item[0], [cell.removeprefix("'") if FORMULA.match(cell) else cell for cell in item[1]]
