"""Byte streams: a stretch of one, and one decompressed within a limit.

fsspec goes by a file's suffix alone, so it misreads a misnamed one, and it has no such limit.
"""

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
CHUNK = 1 << 20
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


class _SmallReads(_Stretch):
    """Reads 4 kB at most, so that its position shows how much a decompressor has used."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[:4096])


class _Decompressed(io.RawIOBase):
    """Decompressed bytes. Once they outgrow their source by `ratio`, it calls `alarm`."""

    def __init__(self, packed: _SmallReads, ratio: int, alarm: Callable[[], None]) -> None:
        self.packed, self.plain, self.given = packed, _unpack(packed), 0
        self.ratio, self.alarm, self.alarmed = ratio, alarm, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self.plain.readinto(buffer)
        self.given += size
        if not self.alarmed and self.given > self.ratio * self.packed.position:
            self.alarmed = True
            self.alarm()
        return size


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


def decompress(stream: BinaryIO, name: str, settings: CorpusSettings) -> BinaryIO:
    """What a seekable stream holds: itself, unless it is compressed."""
    if not is_compressed(stream):
        return stream
    size = stream.seek(0, io.SEEK_END)

    def measure() -> None:
        # Counting bytes reaches the limit in a moment, where parsing them would take minutes.
        plain, total = _unpack(stretch(stream, 0, size)), 0
        while chunk := plain.read(CHUNK):
            total += len(chunk)
            check_expansion(name, size, total, settings)

    watched = _Decompressed(_SmallReads(stream, 0, size), settings.max_expansion, measure)
    return io.BufferedReader(watched, CHUNK)


def _unpack(stream: Any) -> Any:
    head = peek(stream, 10)
    return next(opener for start, opener in _OPENERS.items() if head.startswith(start))(stream)


def check_expansion(name: str, packed: int, unpacked: int, settings: CorpusSettings) -> None:
    """Refuse a file that expands as no real text does."""
    if unpacked > max(FREE_EXPANSION, packed * settings.max_expansion):
        raise UserError(
            f"{name} expands to more than {settings.max_expansion} times its size. "
            "If that is right, raise corpus.max_expansion."
        )
