"""One document a line: fastText's `__label__` lines, and plain text."""

import re
from collections.abc import Iterator

from termsets_spark.corpus.input import Input
from termsets_spark.corpus.record import Record

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def read_fasttext(source: Input) -> Iterator[Record]:
    for number, line in source.filled_lines():
        yield Record(number, None, "", _LABEL.sub("", line).strip(), _LABEL.findall(line) or None)


def read_plain(source: Input) -> Iterator[Record]:
    for number, line in source.filled_lines():
        if source.labelled:
            raise source.error(
                "this reads as plain lines of text, which have no labels. "
                "If it is something else, set corpus.format."
            )
        yield Record(number, None, "", line.strip(), None)
