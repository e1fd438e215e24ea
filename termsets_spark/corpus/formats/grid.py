"""Rows of cells under a header, as CSV, TSV and workbooks have them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from termsets_spark.corpus.formats.columns import SAMPLE, Row, find_columns, roles
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Found

# How many filled rows are searched for the header.
HEADER_ROWS = 20


def filled(row: Row) -> int:
    """How many cells hold something."""
    return sum(1 for cell in row if str(cell).strip())


def header_rank(row: Row, source: Input) -> tuple[int, bool]:
    """How much a row looks like the header, and not like a title that has a column's name."""
    return len(roles(row, source)), filled(row) > 1


def header_position(rows: Sequence[Row], source: Input) -> int | None:
    """Where the header is: the likeliest row that names a text column, below nothing but titles."""
    candidates = [
        position
        for position, row in enumerate(rows)
        # A row above that is as full as the header is data, which must not be dropped as a title.
        if "text" in roles(row, source)
        and all(filled(above) < max(2, filled(row)) for above in rows[:position])
    ]
    return max(candidates, key=lambda position: header_rank(rows[position], source), default=None)


def records(header: Row, rows: Iterable[tuple[int, Row] | Bad], source: Input) -> Iterator[Found]:
    """The records in the numbered rows below a header."""
    names = [str(name) for name in header]
    named = max((position + 1 for position, name in enumerate(names) if name.strip()), default=0)

    def checked() -> Iterator[tuple[int, Row] | Bad]:
        for item in rows:
            if isinstance(item, Bad):
                yield item
                continue
            line, row = item
            if (named > 1 and row == header) or not any(str(cell).strip() for cell in row):
                continue  # Joined files repeat the header.
            if named <= len(row) <= len(names) and not filled(row[named:]):
                yield item
            else:
                detail = f"The row has {len(row)} and the header {named}."
                yield Bad(line, "wrong number of cells", detail, repr(row))

    items = checked()
    head = list(islice(items, SAMPLE))
    columns = find_columns(names, [item[1] for item in head if not isinstance(item, Bad)], source)
    for item in chain(head, items):
        yield item if isinstance(item, Bad) else columns.record(*item)
