"""CSV and TSV, with or without a header, as programs and spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import Any

from termsets_spark.corpus.formats.columns import roles
from termsets_spark.corpus.formats.grid import (
    HEADER_ROWS,
    filled,
    header_position,
    header_rank,
    records,
)
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import SCHEMA, Bad, Found
from termsets_spark.storage.tables import FORMULA

_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')

Lines = Iterator[tuple[int, str]]
Rows = Iterator[tuple[int, list[str]] | Bad]


def read_csv(source: Input) -> Iterator[Found]:
    return _read(source, ",;\t|")


def read_tsv(source: Input) -> Iterator[Found]:
    return _read(source, "\t,;|")


def _read(source: Input, delimiters: str) -> Iterator[Found]:
    csv.field_size_limit(2**31 - 1)  # `corpus.max_record_mb` is the limit.
    head = list(islice(source.filled_lines(), HEADER_ROWS))
    if not head:
        return iter(())
    delimiter, header_line, header = _header(head, source.settings.delimiter or delimiters, source)

    def body() -> Lines:
        return dropwhile(lambda item: item[0] <= header_line, source.lines())

    quoted = source.settings.quoted
    if quoted is None:
        quoted = delimiter != "\t" or _tabs_are_quoted(body(), header)
    if not quoted:
        rows: Rows = ((number, line.rstrip("\n").split(delimiter)) for number, line in body())
    else:
        # Only a file that pads its header pads its cells. Elsewhere, spaces are part of the text.
        padded = f"{delimiter} " in dict(head).get(header_line, "")
        rows = _quoted_rows(body(), source, delimiter=delimiter, skipinitialspace=padded)
    return records(header, map(_unguarded, rows) if header == SCHEMA.names else rows, source)


def _header(
    head: list[tuple[int, str]], delimiters: str, source: Input
) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line (0 if there is none) and the columns' names."""
    tables = {
        delimiter: [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for _, line in head
        ]
        for delimiter in delimiters
    }
    found = [
        (delimiter, head[position][0], rows[position])
        for delimiter, rows in tables.items()
        if (position := header_position(rows, source)) is not None
    ]
    if found:
        return max(found, key=lambda item: (header_rank(item[2], source), -item[1], len(item[2])))
    if "\t" in tables and not source.settings.text_columns and _is_label_tab_text(head, source):
        return "\t", 0, ["label", "text", ""]  # The third column allows a closing tab.
    # No text column: the likeliest header goes on, for the message that lists its names.
    delimiter = max(tables, key=lambda delimiter: filled(tables[delimiter][0]))
    return delimiter, head[0][0], tables[delimiter][0]


def _is_label_tab_text(head: list[tuple[int, str]], source: Input) -> bool:
    """Whether two columns are neither under a header of unusual names nor the other way round."""
    rows = [line.rstrip("\n").split("\t") for _, line in head if "\t" in line]
    if 2 * len(rows) <= len(head) or filled(rows[0][2:]) or roles(rows[0][:1], source):
        return False
    labels, texts = [row[0] for row in rows], [row[1].strip() for row in rows]
    phrases = sum(" " in text for text in texts)
    unusual_header = (
        texts[0].isidentifier() and labels.count(labels[0]) == 1 and phrases == len(rows) - 1 > 4
    )
    swapped = not phrases and sum(" " in label for label in labels) > len(rows) / 2
    return not (unusual_header or swapped)


def _tabs_are_quoted(lines: Lines, header: list[str]) -> bool:
    """Spreadsheets quote a TSV's cells and most programs do not. The first telling cell decides."""
    for _, line in lines:
        if '"' not in line:
            continue
        cells = line.rstrip("\n").split("\t")
        for cell in cells:
            if _QUOTED_CELL.fullmatch(cell):
                if '""' in cell[1:-1]:
                    return True
            elif _QUOTED_CELL.fullmatch(cell + '"'):
                # It never closes. That is a bare quote only if this row and the next are whole.
                following = next((line for _, line in lines if not line.isspace()), line)
                widths = len(cells), following.count("\t") + 1
                return not all(filled(header) <= width <= len(header) for width in widths)
            elif '"' in cell:
                return False
    return True


def _quoted_rows(lines: Lines, source: Input, **dialect: Any) -> Rows:
    """Rows with the line that each starts on. A broken quote costs only its own line."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while item := again.popleft() if again else next(lines, None):
            taken.append(item)
            size += len(item[1])
            if size > source.settings.max_record:
                raise csv.Error
            yield item[1]

    while True:
        try:
            for row in csv.reader(feed(), strict=True, **dialect):
                yield taken[0][0], row
                taken.clear()
                size = 0
            return
        except csv.Error:
            detail = (
                "A cell's opening quote does not close just before a delimiter, or not within "
                "corpus.max_record_mb. If quotes are plain text here, use corpus.quoted=false."
            )
            yield Bad(taken[0][0], "unclosed quote", detail, taken[0][1])
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            size = 0


def _unguarded(item: tuple[int, list[str]] | Bad) -> tuple[int, list[str]] | Bad:
    """Take off the apostrophes with which `convert` keeps a formula as text."""
    if isinstance(item, Bad):
        return item
    return item[0], [cell.removeprefix("'") if FORMULA.match(cell) else cell for cell in item[1]]
