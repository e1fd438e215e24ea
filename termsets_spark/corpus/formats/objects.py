"""JSON objects, one a line or in an array. They need not all have the same keys.

The parser is the standard one. orjson takes half the time, but rounds ids past 64 bits, and
refuses the NaN that data frames write and the half of an emoji that a cut-off text ends in.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from termsets_spark.corpus.formats.annotations import TOOL_KEYS, Annotations, Object
from termsets_spark.corpus.formats.columns import SAMPLE, Columns, find_columns
from termsets_spark.corpus.formats.names import roles
from termsets_spark.corpus.input import UNDECODED, Input, advice
from termsets_spark.corpus.record import Bad, Found, LabelIds, Reading

Values = Iterator[tuple[int, Any] | Bad]

_DECODE = json.JSONDecoder().raw_decode
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_lines(source: Input) -> Iterator[Found]:
    return _records(_line_values, source)


def read_json(source: Input) -> Iterator[Found]:
    return _records(_array_values, source)


def _records(values: Callable[[Input], Values], source: Input) -> Iterator[Found]:
    tools = Annotations()

    def objects(source: Input) -> Iterator[tuple[int, Object] | Bad]:
        return (_as_object(item, tools) for item in values(source))

    def sound() -> Iterator[Object]:
        # Every span looks at the start of the file, so that all are read alike.
        return (item[1] for item in objects(source.whole()) if not isinstance(item, Bad))

    head = list(islice(sound(), SAMPLE))
    known = dict.fromkeys(key for item in head for key in item)

    def columns_for(names: list[str], labelled: bool = False) -> Columns:
        sample = [[item.get(name) for name in names] for item in head]
        return find_columns(names, sample, replace(source, labelled=labelled))

    @lru_cache
    def with_keys(new: tuple[str, ...]) -> tuple[list[str], Columns]:
        return (names := [*known, *new]), columns_for(names)

    @lru_cache
    def shape(keys: tuple[str, ...]) -> tuple[list[str], Columns]:
        names, columns = with_keys(tuple(key for key in keys if key not in known))
        _check_same_keys(keys, names, columns, source)
        return names, columns

    if head:
        if "text_columns" not in roles(list(known), source):
            columns_for(list(known), source.labelled)  # Its message names all that is missing.
        # Labels may begin further down, so look on before complaining.
        shapes = (shape(tuple(item))[1] for item in chain(head, sound() if source.labelled else ()))
        labelled = next((columns for columns in shapes if columns.labels or columns.flags), None)
        yield Reading((labelled or columns_for(list(known), source.labelled)).reading)
    for item in objects(source):
        if isinstance(item, Bad):
            yield item
        else:
            names, columns = shape(tuple(item[1]))
            yield columns.record(item[0], list(map(item[1].get, names)))
    if (
        tools.rejected
        and len(tools.asked) > 1
        and (source.labelled or not source.like.text_columns)
    ):
        raise source.error(
            "Prodigy's rejections of one label do not say which of the others a text has. "
            "Keep only the lines whose answer is accept."
        )
    if tools.ids:
        yield LabelIds(tools.ids)


def _as_object(item: tuple[int, Any] | Bad, tools: Annotations) -> tuple[int, Object] | Bad:
    if isinstance(item, Bad):
        return item
    line, value = item
    if not isinstance(value, dict):
        return Bad(line, "broken JSON", "Each record must be an object.", str(type(value)))
    try:
        return item if TOOL_KEYS.isdisjoint(value) else (line, tools.plain(value))
    except ValueError as error:
        return Bad(line, "unusable value", str(error), json.dumps(value))


def _check_same_keys(
    keys: tuple[str, ...], names: list[str], columns: Columns, source: Input
) -> None:
    """An object that calls its text or labels something else must not pass as having none."""
    for setting, chosen in (("text_columns", columns.texts), ("label_column", columns.labels)):
        own = [names[column] for column in chosen if column < len(names)]
        lacks_it = own and own[0] not in keys and setting in roles(keys, source)
        if lacks_it and not getattr(source.settings, setting):
            raise source.error(
                f"some objects have {own[0]!r}, and others only {list(keys)}. Give all the same "
                f"keys, or leave the others without one: {advice(**{setting: own[0]})}"
            )


def _line_values(source: Input) -> Values:
    for number, line in source.filled_lines():
        try:
            value, end = _parse(line, 0 if line[0] == "{" else len(line) - len(line.lstrip()))
            if end < len(line) - 1 and not line[end:].isspace():
                raise ValueError("Extra data")
            yield number, value
        except (ValueError, RecursionError) as error:
            yield Bad(number, "broken JSON", f"Each line must be one object: {_why(error)}.", line)


def _array_values(source: Input) -> Values:
    """The items of an array, a few at a time, or else the objects that stand in a file."""
    chunks, limit = source.chunks(), source.settings.max_record
    text, at, line, in_array = "", 0, 1, False
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        if text[at : at + 1] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, end = _parse(text, at)
        except (ValueError, RecursionError) as error:
            # It may only be unfinished. Doubling the text keeps the parsing linear.
            held = len(text) - at
            if more := "".join(islice(chunks, 1 + (held >> 16))):
                if held > limit:
                    raise source.too_long(line) from None
                text, at = text[at:] + more, 0
                continue
            if not in_array and held and "\n" not in text[at:].rstrip():
                yield Bad(line, "broken JSON", f"It must be an object: {_why(error)}.", text[at:])
            elif in_array or held:
                line += text.count("\n", at, getattr(error, "pos", at))
                raise source.error(f"broken or cut-off JSON: {_why(error)}.", line) from None
            return
        if not (text.isascii() or source.settings.skip_bad) and UNDECODED.search(text, at, end):
            raise source.undecodable(line)
        yield from ((line, item) for item in ([value] if in_array else _unwrapped(value, source)))
        line, at = line + text.count("\n", at, end), end


def _unwrapped(value: Any, source: Input) -> list[Any]:
    """The records in an object such as `{"data": [...]}`, or else the value itself.

    The first three cases are pandas's `split`, `columns` and `index`.
    """

    def has_text(item: Any) -> bool:
        return isinstance(item, dict) and "text_columns" in roles(list(item), source)

    def is_column(cells: Any) -> bool:
        return isinstance(cells, dict) or (
            isinstance(cells, list) and not any(map(has_text, cells))
        )

    match value:
        case {"columns": [*names], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case dict() if has_text(value) and all(map(is_column, value.values())):
            columns = {
                k: dict(enumerate(c)) if isinstance(c, list) else c for k, c in value.items()
            }
            index = dict.fromkeys(row for column in columns.values() for row in column)
            return [{name: column.get(row) for name, column in columns.items()} for row in index]
        case dict() if value and all(map(has_text, value.values())):
            return list(value.values())
        case dict():
            lists = {name: cell for name, cell in value.items() if cell and isinstance(cell, list)}
            tables = [name for name in lists if has_text(lists[name][0])]
            if not (tables or has_text(value)):
                tables = [name for name in lists if isinstance(lists[name][0], dict)]
            if len(tables) > 1:
                raise source.error(f"it has the lists {tables}. Save each as a file of its own.")
            if tables and not (has_text(value) and "label_column" in roles(list(value), source)):
                return lists[tables[0]]
    return [value]


def _parse(text: str, start: int) -> tuple[Any, int]:
    """The value that starts here, and its end. Half an emoji becomes U+FFFD."""
    value, end = _DECODE(text, start)
    if _SURROGATE.search(text, start, end) and not UNDECODED.search(text, start, end):
        value = json.loads(UNDECODED.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value, end


def _why(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is past the limit of nesting, about 1,000 levels"
    return getattr(error, "msg", str(error)).removesuffix(" at")
