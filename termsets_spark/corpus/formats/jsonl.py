"""JSON Lines: one object a line. The objects need not all have the same keys."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import orjson

from termsets_spark.corpus.formats.columns import SAMPLE, Columns, find_columns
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
        return names, columns_for(names, labelled=False)

    if head and source.labelled and not shape(())[1].has_labels:
        # Labels may begin further down, so look before complaining.
        if not any(shape(tuple(item))[1].has_labels for item in _sound_objects(source)):
            columns_for(list(known), labelled=True)

    for number, line in source.filled_lines():
        item = _parse(number, line)
        if isinstance(item, Bad):
            yield item
        else:
            names, columns = shape(tuple(item))
            yield columns.record(number, [item.get(name) for name in names])


def _sound_objects(source: Input) -> Iterator[Object]:
    items = (_parse(*line) for line in source.whole().filled_lines())
    return (item for item in items if not isinstance(item, Bad))


def _parse(number: int, line: str) -> Object | Bad:
    try:
        item = orjson.loads(line)
        # It rounds integers past 64 bits, which would change an id.
        exact = not isinstance(item, dict) or float not in map(type, item.values())
    except ValueError:
        exact = False  # It also refuses the NaN that Python's own writer gives.
    try:
        item = item if exact else json.loads(line)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", str(error)).removesuffix(" at")
        return Bad(number, "broken JSON", f"Each line must be one object: {problem}.", line)
    if not isinstance(item, dict):
        return Bad(
            number, "broken JSON", "Each line must be one object, not a list or value.", line
        )
    return item
