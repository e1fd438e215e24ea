"""What a table's cells say about its columns, where no usual header does."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from termsets_spark.corpus.formats.cells import URIS, Row, written
from termsets_spark.corpus.formats.names import roles
from termsets_spark.corpus.input import Input, advice
from termsets_spark.settings.corpus import CorpusSettings

# In fewer rows, labels may all differ by chance.
_ROWS_FOR_IDS = 20


def by_position(
    rows: Sequence[Row], source: Input, tabs: bool
) -> tuple[int, CorpusSettings] | None:
    """A table's width and a reading by position, or None if its first row is a header after all."""
    length = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == length]
    width = 1 + max(column for column in range(length) if any(written(row[column]) for row in rows))
    names = [str(column + 1) for column in range(width)]
    likely = likely_columns(names, rows, range(width))
    header = _has_header(rows, likely["text_columns"], source, tabs and width == 2)
    if header:
        return None
    if header is False and (reading := _positions(rows, width, source)):
        return width, reading
    first = ", ".join(repr(written(cell)[:40]) for cell in rows[0][: min(width, 30)])
    positions = advice(header=False, **{setting: names[at] for setting, at in likely.items()})
    if header is False or len(written(rows[0][likely["text_columns"]]).split()) > 3:
        raise source.error(f"it seems to have no header: it starts {first}. Use {positions}")
    named = advice(**{setting: written(rows[0][at]) for setting, at in likely.items()})
    raise source.error(
        f"there is no text column among {first}. If that is a header, use {named}\n"
        f"If it is a record, use {positions}"
    )


def _has_header(rows: Sequence[Row], text: int, source: Input, two_tabbed: bool) -> bool | None:
    """Whether the first row is a header. None if nothing shows it."""
    if source.settings.header is not None:
        return source.settings.header
    first, *rest = ([written(cell) for cell in row] for row in rows)
    if not all(map(str.isdecimal, source.settings.text_columns)) or first[text].isdecimal():
        return True  # The user named a column, or pandas numbered them.
    for column, cell in enumerate(first):
        repeats = any(row[column] == cell for row in rest if row != first)
        if column != text and cell and (repeats or cell.isdecimal() or URIS.match(cell)):
            return False
    longer = sum(len(row[text]) > len(first[text]) for row in rest)
    if roles(first, source) or (len(first[text].split()) <= 3 and longer > max(4, 0.8 * len(rest))):
        return True
    return False if two_tabbed or source.like.header is False or source.file.from_spark else None


def _positions(rows: Sequence[Row], width: int, source: Input) -> CorpusSettings | None:
    """The corpus's positions if they fit, unless one or two columns show their own order."""
    like, own = source.like, dict[str, Any]()
    known = [*like.text_columns, like.title_column or "1"] if like.header is False else ["?"]
    fits = like.text_columns and all(name.isdecimal() and int(name) <= width for name in known)
    if source.settings.text_columns or (fits and (width > 2 or like.label_column == "3")):
        return like
    if width == 1:
        own = {"text_columns": ("1",)}
    elif (
        width == 2 and not (second := variety(rows, 1)) < (first := variety(rows, 0)) <= 2 * second
    ):
        text, other = (1, 0) if first <= second else (0, 1)
        role = (
            "id_column" if len(rows) >= _ROWS_FOR_IDS and are_ids(rows, other) else "label_column"
        )
        own = {"text_columns": (str(text + 1),), role: str(other + 1)}
    none = {"id_column": None, "title_column": None, "label_column": None, "flag_columns": ()}
    return like.model_copy(update=none | own) if own else like if fits else None


def variety(rows: Sequence[Row], column: int) -> int:
    """The length of a column's distinct values: little for labels, and much for texts."""
    cells = {written(row[column]) for row in rows}
    joined = "|".join(
        cell for cell in cells if not (URIS.match(cell) or cell.startswith(('["', "['")))
    )
    return sum(map(len, set(joined.replace(";", "|").replace(",", "|").split("|"))))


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
