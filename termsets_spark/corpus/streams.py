"""Byte streams: a stretch of one, and one decompressed within a limit."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from typing import Any, BinaryIO

from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings

COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
FREE_EXPANSION = 256 << 20
_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_SIGNATURES = tuple(_OPENERS)


class _Stretch(io.RawIOBase):
    """Part of a seekable stream. It keeps its own position, so several can share the stream."""

    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        self.stream, self.start, self.size, self.position = stream, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = (0, self.position, self.size)[whence] + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.stream.seek(self.start + self.position)
        data = self.stream.read(max(0, min(len(buffer), self.size - self.position)))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class _Watched(io.RawIOBase):
    """A stream that reports how many bytes it has given."""

    def __init__(self, stream: BinaryIO, report: Callable[[int], None]) -> None:
        self.stream, self.report, self.given = stream, report, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        self.given += len(data)
        self.report(self.given)
        return len(data)


def stretch(stream: BinaryIO, start: int, size: int) -> BinaryIO:
    """`size` bytes from `start`, as a file of their own."""
    return io.BufferedReader(_Stretch(stream, start, size), max(1, min(size, 1 << 16)))


def peek(stream: BinaryIO, size: int) -> bytes:
    """A seekable stream's first bytes. It is left at its start."""
    head = stream.read(size)
    stream.seek(0)
    return head


def is_compressed(stream: BinaryIO) -> bool:
    """Whether a seekable stream starts as gzip, bzip2 or xz do."""
    return peek(stream, 10).startswith(_SIGNATURES)


def decompress(stream: BinaryIO, name: str, size: int, settings: CorpusSettings) -> BinaryIO:
    """What a seekable stream of `size` bytes holds: itself, unless it is compressed."""
    if not is_compressed(stream):
        return stream
    head = peek(stream, 10)
    opener = next(opener for start, opener in _OPENERS.items() if head.startswith(start))
    watched = _Watched(opener(stream), lambda given: check_expansion(name, size, given, settings))
    return io.BufferedReader(watched, 1 << 16)


def check_expansion(name: str, packed: int, unpacked: int, settings: CorpusSettings) -> None:
    """Refuse a file that expands as no real text does."""
    if unpacked > max(FREE_EXPANSION, packed * settings.max_expansion):
        raise UserError(
            f"{name} expands to more than {settings.max_expansion} times its size. "
            "If that is right, raise corpus.max_expansion."
        )
