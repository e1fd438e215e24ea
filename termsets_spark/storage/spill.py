"""A list that keeps its first items in memory and the rest on disk."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any, Generic, TypeVar

from termsets_spark.storage.scratch import scratch_root, unusable

T = TypeVar("T")


class SpillList(Generic[T]):
    """Its file has no name, so no other process can read it, and it ends with this one."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._held: list[T] = []
        self._spilled: list[list[tuple[int, int]]] = []  # each item's buffers: offset and size
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._held) + len(self._spilled)

    def append(self, item: T) -> None:
        # Arrays stay out of the pickle, so that measuring an item copies nothing.
        buffers: list[Any] = []
        parts = [pickle.dumps(item, 5, buffer_callback=buffers.append)]
        parts += [buffer.raw() for buffer in buffers]
        self._room -= sum(map(len, parts))
        if self._room >= 0:
            self._held.append(item)
            return
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile(dir=scratch_root())  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._spilled.append([(self._file.tell(), self._file.write(part)) for part in parts])
            self._file.flush()
        except OSError as error:
            raise unusable(scratch_root(), error.strerror) from None

    def __iter__(self) -> Iterator[T]:
        yield from self._held
        for places in self._spilled:
            yield self._read(places)

    def _read(self, places: list[tuple[int, int]]) -> T:
        assert self._file
        head, *buffers = parts = [bytearray(size) for _, size in places]
        for part, (offset, _) in zip(parts, places, strict=True):
            os.preadv(self._file.fileno(), [part], offset)
        return pickle.loads(head, buffers=buffers)
