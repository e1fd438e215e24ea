"""Rows of cells, with or without a header, as CSV, TSV and workbooks have them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice
from typing import Any

from termsets_spark.corpus.formats.cells import Row
from termsets_spark.corpus.formats.columns import SAMPLE, find_columns, roles
from termsets_spark.corpus.formats.shape import are_ids, likely_columns, starts_with_data, variety
from termsets_spark.corpus.input import Input, advice
from termsets_spark.corpus.record import Bad, Found, Omitted, Reading

# How many filled rows are searched for the header.
HEADER_ROWS = 20
_POSITIONS = {"id_column": None, "title_column": None, "label_column": None, "flag_columns": ()}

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
    ]
    return max(candidates, key=lambda item: header_rank(item[1], source), default=None)


def records(items: Iterable[Item], source: Input, **reading: Any) -> Iterator[Found]:
    """A table's reading, of which the caller has decided a part, and then its records."""
    items = dropwhile(lambda item: not (isinstance(item, Bad) or filled(item[1])), items)
    head = list(islice(items, SAMPLE))
    if not (rows := sound(head)):
        yield from (item for item in chain(head, items) if isinstance(item, Bad))
        return
    if not (found := find_header(rows, source)):
        found, source = _without_usual_header(rows, source, tabs=reading.get("delimiter") == "\t")
    start, header = found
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
        yield from (Omitted(line, "empty row") for line in range(1, head[0][0]))
    for item in chain(dropwhile(lambda item: item[0] <= start, head), items):
        if isinstance(item, Bad):
            yield item
            continue
        line, row = item
        if not ((row and str(row[0]).strip()) or filled(row)):
            if single:  # It is an empty cell, and keeps its number.
                yield Omitted(line, "empty row")
        elif least > 1 and start and row == header:
            pass  # Joined files repeat the header.
        elif cells := fitted(row):
            yield columns.record(line, cells)
        else:
            detail = f"The row has {len(row)} and the {'header' if start else 'table'} {least}."
            yield Bad(line, "wrong number of cells", detail, repr(row))


def _without_usual_header(
    numbered: list[tuple[int, Row]], source: Input, tabs: bool
) -> tuple[tuple[int, Row], Input]:
    """The first row as the header, or else positions on line 0, and the input that names them."""
    settings, like = source.settings, source.like
    if 2 * sum(filled(row) > 1 for _, row in numbered) > len(numbered):
        numbered = list(dropwhile(lambda item: filled(item[1]) < 2, numbered))  # Titles.
    length = Counter(len(row) for _, row in numbered).most_common(1)[0][0]
    rows = [row for _, row in numbered if len(row) == length]
    width = max(column + 1 for column in range(length) if filled([row[column] for row in rows]))
    names = [str(column + 1) for column in range(width)]
    likely = likely_columns(names, rows, range(width))
    if settings.header is None:
        is_data = starts_with_data(rows, likely["text_columns"])
        if is_data is None and not roles(rows[0], source):
            is_data = (
                (tabs and width == 2) or like.header is False or source.file.from_spark or None
            )
        named = not all(name in names for name in settings.text_columns)
        if named or is_data is False or (is_data is None and roles(rows[0], source)):
            return numbered[0], source
    elif settings.header:
        return numbered[0], source
    else:
        is_data = True
    known = [*like.text_columns, like.label_column or "1"] if like.header is False else []
    fits = bool(like.text_columns and known) and set(known) <= set(names)
    evident = _evident_columns(rows, width, source)
    if is_data and (settings.text_columns or fits or evident):
        # Two columns that show their order are believed, even against the corpus's reading.
        if evident and not settings.text_columns and (not fits or width == 2):
            like = like.model_copy(update=_POSITIONS | evident)
        return (0, names), replace(source, like=like)
    first = ", ".join(repr(str(cell)[:40]) for cell in rows[0][: min(width, 30)])
    positions = advice(header=False, **{key: names[column] for key, column in likely.items()})
    if is_data or len(str(rows[0][likely["text_columns"]]).split()) > 3:
        raise source.error(f"it seems to have no header: it starts {first}. Use {positions}")
    named_columns = advice(**{key: str(rows[0][at]).strip() for key, at in likely.items()})
    raise source.error(
        f"there is no text column among {first}. If that is a header, use {named_columns}\n"
        f"If it is a record, use {positions}"
    )


def _evident_columns(rows: Sequence[Row], width: int, source: Input) -> dict[str, Any] | None:
    """The positions in a table of one column, or of two of which one is clearly the text."""
    if width != 2:
        return {"text_columns": ("1",)} if width == 1 else None
    first, second = variety(rows, 0), variety(rows, 1)
    if second < first <= 2 * second:
        return None
    text, other = ("2", "1") if first <= second else ("1", "2")
    is_id = len(rows) >= HEADER_ROWS and are_ids(rows, int(other) - 1)
    return {"text_columns": (text,), "id_column" if is_id else "label_column": other}
