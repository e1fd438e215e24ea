"""JSON Lines: one object a line. The objects need not all have the same keys."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from termsets_spark.corpus.formats.columns import SAMPLE, Columns, find_columns, roles
from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Bad, Found

Object = dict[str, Any]


def read(source: Input) -> Iterator[Found]:
    # Every span looks at the start of the file, so that all read their labels alike.
    head = list(islice(_sound_objects(source), SAMPLE))
    known = dict.fromkeys(key for item in head for key in item)

    def columns_for(names: list[str], labelled: bool) -> Columns:
        sample = [[item.get(name) for name in names] for item in head]
        return find_columns(names, sample, replace(source, labelled=labelled))

    @lru_cache
    def shape(keys: tuple[str, ...]) -> tuple[list[str], Columns]:
        names = list(known | dict.fromkeys(keys))
        columns = columns_for(names, labelled=False)
        _check_same_keys(keys, names, columns, source)
        return names, columns

    # Labels may begin further down, so look on before complaining.
    shapes = (shape(tuple(item)) for item in _sound_objects(source))
    if head and source.labelled and not any(columns.has_labels for _, columns in shapes):
        columns_for(list(known), labelled=True)

    for number, line in source.filled_lines():
        item = _parse(number, line)
        if isinstance(item, Bad):
            yield item
        else:
            names, columns = shape(tuple(item))
            yield columns.record(number, [item.get(name) for name in names])


def _check_same_keys(
    keys: tuple[str, ...], names: list[str], columns: Columns, source: Input
) -> None:
    """An object that calls its text or labels something else must not pass as having none."""
    for role, column, setting in (
        ("text", columns.texts[0], "text_columns"),
        ("label", columns.label, "label_column"),
    ):
        lacks_it = column is not None and names[column] not in keys
        if lacks_it and role in roles(keys, source) and not getattr(source.settings, setting):
            raise source.error(
                f"some objects have {names[column or 0]!r}, and others only {list(keys)}. "
                f"Give all the same keys, or choose with corpus.{setting}."
            )


def _sound_objects(source: Input) -> Iterator[Object]:
    items = (_parse(*line) for line in source.whole().filled_lines())
    return (item for item in items if not isinstance(item, Bad))


def _parse(number: int, line: str) -> Object | Bad:
    if not line.lstrip().startswith("{"):
        return Bad(
            number, "broken JSON", "Each line must be one object, with no array around.", line
        )
    # orjson is faster, but rounds ids past 64 bits and refuses the NaN that data frames write.
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", str(error)).removesuffix(" at")
        return Bad(number, "broken JSON", f"Each line must be one object: {problem}.", line)
