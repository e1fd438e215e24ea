"""What a table's cells say about its columns, where no header does."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from termsets_spark.corpus.formats.cells import URIS, Row


def written(cell: Any) -> str:
    """A cell as text, to compare and measure. Anything nested counts as empty."""
    return "" if cell is None or isinstance(cell, list | dict) else str(cell).strip()


def variety(rows: Sequence[Row], column: int) -> int:
    """The length of a column's distinct values: little for labels, and much for texts."""
    cells = {written(row[column]) for row in rows}
    joined = "|".join(cell for cell in cells if not URIS.match(cell))
    return sum(map(len, set(joined.replace(";", "|").split("|"))))


def likely_columns(
    names: Sequence[str], rows: Sequence[Row], free: Sequence[int], known: Collection[str] = ()
) -> dict[str, int]:
    """The likeliest of the free columns for each setting that is not yet known."""
    order = sorted(free, key=lambda column: variety(rows, column))
    values = {column: {written(row[column]) for row in rows} for column in free}
    likely = {}
    if order and "text_columns" not in known:
        likely["text_columns"] = order.pop()
    if order and "label_column" not in known and "flag_columns" not in known:
        used = [c for c in order if any(row[c] not in ("", None) for row in rows)] or order
        ranks = {
            c: ("label" not in names[c].lower(), len(values[c]), are_ids(rows, c)) for c in used
        }
        label = min(used, key=ranks.__getitem__)
        likely["label_column"] = order.pop(order.index(label))
    for column in order:
        if len(values[column]) > 0.8 * len(rows):
            likely["id_column" if are_ids(rows, column) else "title_column"] = column
    return likely


def are_ids(rows: Sequence[Row], column: int) -> bool:
    """Whether each row has another word with a digit in it."""
    words = {written(row[column]) for row in rows}
    return len(words) == len(rows) and all(
        re.search(r"\d", word) and not re.search(r"[\s|;,<]", word) for word in words
    )


def starts_with_data(rows: Sequence[Row], text: int) -> bool | None:
    """Whether the first row is a record and not a header. None if nothing shows it."""
    first, *rest = ([written(cell) for cell in row] for row in rows)
    if first[text].isdecimal():  # As pandas names columns.
        return False
    for column, cell in enumerate(first):
        repeats = any(row[column] == cell for row in rest if row != first)
        if column != text and cell and (repeats or cell.isdecimal() or URIS.match(cell)):
            return True
    longer = sum(len(row[text]) > len(first[text]) for row in rest)
    return False if len(first[text].split()) <= 3 and longer > max(4, 0.8 * len(rest)) else None
