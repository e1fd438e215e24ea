"""What a reader is given: a file as bytes or as lines, and what is wanted of it."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from termsets_spark.corpus.archives import Opener
from termsets_spark.corpus.file import File
from termsets_spark.corpus.record import Half
from termsets_spark.corpus.streams import decompress, stretch
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings

MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
UNDECODED = re.compile("[\ud800-\udfff]")
NAME_ENCODING = "Name the file's encoding, such as corpus.encoding=cp1252."


@dataclass(frozen=True)
class Span:
    """A stretch of a file: bytes of JSON Lines, or rows of Parquet."""

    start: int
    stop: int
    lines_before: int
    records_before: int


@dataclass(frozen=True)
class Input:
    """One file, or a span of one. It can be opened any number of times."""

    file: File
    raw: Opener
    settings: CorpusSettings
    half: Half | None = None
    labelled: bool = False
    span: Span | None = None

    def error(self, message: str, line: int | None = None) -> UserError:
        """A message that starts by saying where."""
        return UserError(f"{self.file}{f', line {line}' if line else ''}: {message}")

    def too_long(self, line: int) -> UserError:
        limit = self.settings.max_record_mb
        return self.error(
            f"a record is longer than {limit} MB. If that is right, raise corpus.max_record_mb.",
            line,
        )

    def whole(self) -> "Input":
        return replace(self, span=None)

    def open(self) -> BinaryIO:
        """The bytes, decompressed."""
        return decompress(self.raw(), str(self.file), self.settings)

    def seekable(self) -> BinaryIO:
        """The bytes, for a format that is not read from front to back."""
        stream = self.open()
        return stream if stream.seekable() else io.BytesIO(stream.read())

    def decoded(self, default: str = "utf-8") -> io.TextIOWrapper:
        """The text, with lone surrogates standing for bytes that the encoding does not have."""
        start = self.open().read(4)
        marked = next((name for mark, name in MARKS.items() if start.startswith(mark)), None)
        stream = self.open()
        if self.span:
            stream = stretch(stream, self.span.start, self.span.stop - self.span.start)
        encoding = marked or self.settings.encoding or default
        return io.TextIOWrapper(stream, encoding, "surrogateescape")

    def lines(self, default: str = "utf-8") -> Iterator[tuple[int, str]]:
        """The numbered lines. Whatever ended a line in the file, a line feed ends it here."""
        text, limit = self.decoded(default), self.settings.max_record
        number = self.span.lines_before if self.span else 0
        try:
            for line in iter(partial(text.readline, limit + 1), ""):
                number += 1
                if len(line) > limit:
                    raise self.too_long(number)
                # With `skip_bad`, the record that holds the line is set aside later.
                if not (line.isascii() or self.settings.skip_bad) and UNDECODED.search(line):
                    raise self.error(f"this is not {text.encoding} text. {NAME_ENCODING}", number)
                if number == 1 and line.count("\0") > 1:
                    raise self.error(
                        "this is not text, or it is UTF-16 without a byte-order mark and needs "
                        "corpus.encoding=utf-16-le."
                    )
                yield number, line
        except UnicodeError as error:
            raise self.error(f"{error}. {NAME_ENCODING}", number + 1) from error

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank."""
        return ((number, line) for number, line in self.lines() if not line.isspace())

    def blocks(self, start: str, default: str = "utf-8") -> Iterator[tuple[int, str]]:
        """Records of several lines, cut before each line that begins with `start`."""
        first, size, block = 1, 0, list[str]()
        for number, line in self.lines(default):
            if line.startswith(start):
                if block:
                    yield first, "".join(block)
                first, size, block = number, 0, []
            block.append(line)
            size += len(line)
            if size > self.settings.max_record:
                raise self.too_long(first)
        if block:
            yield first, "".join(block)
