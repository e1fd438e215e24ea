"""Rows of cells, with or without a header, as CSV, TSV and workbooks have them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice
from typing import Any

from termsets_spark.corpus.formats.cells import Row
from termsets_spark.corpus.formats.columns import SAMPLE, find_columns
from termsets_spark.corpus.formats.headerless import by_position
from termsets_spark.corpus.formats.names import roles
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, EmptyRow, Found, Reading

# How many filled rows are searched for the header.
HEADER_ROWS = 20

Item = tuple[int, Row] | Bad


def filled(row: Row) -> int:
    """How many cells hold something."""
    return 0 if row.count("") == len(row) else sum(1 for cell in row if str(cell).strip())


def sound(items: Iterable[Item]) -> list[tuple[int, Row]]:
    """The numbered rows that are neither broken nor empty."""
    return [item for item in items if not isinstance(item, Bad) and filled(item[1])]


def header_rank(row: Row, source: Input) -> tuple[int, bool]:
    """How much a row looks like the header, and not like a title that has a column's name."""
    return len(roles(row, source)), filled(row) > 1


def find_header(rows: Sequence[tuple[int, Row]], source: Input) -> tuple[int, Row] | None:
    """The likeliest row that names a text column, and has nothing but titles above it."""
    candidates = [
        (line, row)
        for position, (line, row) in enumerate(rows[:HEADER_ROWS])
        # A row above that is as full as the header is data, which must not be dropped as a title.
        if source.settings.header is not False
        and "text_columns" in roles(row, source)
        and all(filled(above) < max(2, filled(row)) for _, above in rows[:position])
        and not _is_label(row, rows, source)
    ]
    return max(candidates, key=lambda item: header_rank(item[1], source), default=None)


def _is_label(row: Row, rows: Sequence[tuple[int, Row]], source: Input) -> bool:
    """Whether a row's only usual name, such as `review`, is a label that other rows have too."""
    names = [at for at, cell in enumerate(row) if roles([cell], source)]
    others = (other for _, other in rows if other != row and len(other) == len(row))
    return len(names) == 1 and sum(other[names[0]] == row[names[0]] for other in others) > 1


def records(items: Iterable[Item], source: Input, **reading: Any) -> Iterator[Found]:
    """A table's reading, of which the caller has decided a part, and then its records."""
    items = dropwhile(lambda item: not (isinstance(item, Bad) or filled(item[1])), items)
    head = list(islice(items, SAMPLE))
    if not (rows := sound(head)):
        yield from (item for item in chain(head, items) if isinstance(item, Bad))
        return
    start, header, source = _header(rows, source, tabs=reading.get("delimiter") == "\t")
    names = [str(name) for name in header]
    least = max(column + 1 for column, name in enumerate(names) if name.strip())
    body = [row for line, row in rows if line > start and row != header]
    # A spare delimiter must end every row, or it could be an empty cell after a stray delimiter.
    most = max(len(names), min(map(len, body), default=0)) if start else least + 1

    def fitted(row: Row) -> Row | None:
        if len(row) == least == len(names):
            return row
        whole = least <= len(row) <= most and not filled(row[least:])
        return [*row[:least], *[""] * (len(names) - least)] if whole else None

    columns = find_columns(names, list(filter(None, map(fitted, body))), source)
    yield Reading({**reading, "header": start > 0, **columns.reading})
    single = filled(header) == len(names) == 1
    if single and not start:
        yield from [EmptyRow()] * (head[0][0] - 1)
    for item in chain(dropwhile(lambda item: item[0] <= start, head), items):
        if isinstance(item, Bad):
            yield item
            continue
        line, row = item
        if not ((row and str(row[0]).strip()) or filled(row)):
            if single:
                yield EmptyRow()
        elif least > 1 and start and row == header:
            pass  # Joined files repeat the header.
        elif cells := fitted(row):
            yield columns.record(line, cells)
        else:
            detail = f"The row has {len(row)} and the {'header' if start else 'table'} {least}."
            yield Bad(line, "wrong number of cells", detail, repr(row))


def _header(rows: list[tuple[int, Row]], source: Input, tabs: bool) -> tuple[int, Row, Input]:
    """The header's line and names. With none, line 0, positions, and an input that has those."""
    if found := find_header(rows, source):
        return *found, source
    if 2 * sum(filled(row) > 1 for _, row in rows) > len(rows):
        rows = list(dropwhile(lambda item: filled(item[1]) < 2, rows))  # Titles.
    if not (positions := by_position([row for _, row in rows], source, tabs)):
        return *rows[0], source
    width, like = positions
    return 0, [str(column + 1) for column in range(width)], replace(source, like=like)
