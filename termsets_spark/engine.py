"""The few collective operations that the product needs, and their form with no JVM.

All the maths is plain functions on blocks. An engine only decides where those run: on Spark
(`termsets_spark.spark.engine`) or on this process's threads.
"""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self, TypeVar

from termsets_spark.machine import usable_cores
from termsets_spark.progress import counted
from termsets_spark.storage.spill import SpillList

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")

# A local cache or shuffle keeps this many bytes in memory. As under Spark, the rest go to disk.
_IN_MEMORY = 32 << 20
# Each group of a local shuffle may hold a file open.
_MOST_GROUPS = 128


class Shards(Protocol[T]):
    """An ordered, lazy collection of large items, such as blocks of documents."""

    def map(self, function: Callable[[T], U]) -> Shards[U]:
        """Apply a function to each item. What the function holds is broadcast."""

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> Shards[U]:
        """Replace each item with those that a function yields."""

    def cache(self) -> Shards[T]:
        """Keep the items once they have been computed."""

    def release(self) -> None:
        """Free what `cache` kept."""

    def spread(self) -> Shards[T]:
        """The same items in the same order, dealt out so that every core has work."""

    def regroup(
        self, split: Callable[[T, int], Iterable[U]], merge: Callable[[Iterator[U]], V]
    ) -> Shards[V]:
        """Shuffle: `split(item, n)` cuts an item into n pieces, and all i-th pieces are merged.

        The pieces reach `merge` in no stated order.
        """

    def reduce(self, add: Callable[[T, T], T]) -> T | None:
        """Combine the items with an associative, commutative function. None if there are none."""

    def __iter__(self) -> Iterator[T]:
        """Bring the items to the driver in order, a few at a time."""


class Engine(Protocol):
    """Somewhere to run functions on shards."""

    @property
    def cores(self) -> int:
        """How many tasks run at once."""

    @property
    def remote(self) -> bool:
        """Whether tasks may run on other machines than the driver's."""

    def shards(self, items: Sequence[T]) -> Shards[T]:
        """Distribute small items, such as descriptions of files to read."""

    def share(self, file: Path) -> Callable[[], Path]:
        """Send a driver's file to the workers. The result finds it there."""


def thread_map(
    function: Callable[[T], U], items: Iterable[T], threads: int | None = None
) -> Iterator[U]:
    """An ordered `map` that never runs far ahead of its reader. By default, on a thread a core."""
    results = _on_threads(function, items, threads)
    return counted(results, len(items)) if isinstance(items, Sized) else results


def _on_threads(function: Callable[[T], U], items: Iterable[T], threads: int | None) -> Iterator[U]:
    rest = iter(items)
    first = list(itertools.islice(rest, 1 if threads == 1 else 2))
    items = itertools.chain(first, rest)
    threads = 1 if len(first) < 2 else threads or usable_cores()
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[U]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Additive:
    """A dataclass of counts, which add field by field across batches."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + getattr(other, name) for name, mine in vars(self).items()))


def fold(add: Callable[[T, T], T], items: Iterable[T]) -> list[T]:
    """The sum of the items, if there are any.

    They are added a few at a time first, since adding to a sparse total costs as much as it holds.
    """
    rest = iter(items)
    parts = (functools.reduce(add, itertools.islice(rest, 7), first) for first in rest)
    return [functools.reduce(add, parts, first) for first in parts]


@dataclass
class LocalShards(Shards[T]):
    """Shards in this process. The heavy functions release the GIL, so threads suffice."""

    items: Callable[[], Iterable[T]]
    threads: int
    partitions: Callable[[], int] = lambda: 1  # how many items its source has

    def map(self, function: Callable[[T], U]) -> LocalShards[U]:
        return self._then(lambda: thread_map(function, self, self.threads))

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> LocalShards[U]:
        return self._then(lambda: itertools.chain.from_iterable(map(function, self)))

    def cache(self) -> LocalShards[T]:
        @functools.cache
        def kept() -> SpillList[T]:
            items = SpillList[T](_IN_MEMORY)
            for item in self:
                items.append(item)
            return items

        return LocalShards(kept, self.threads, lambda: len(kept()))

    def release(self) -> None:
        if hasattr(self.items, "cache_clear"):
            self.items.cache_clear()

    def spread(self) -> LocalShards[T]:
        return self

    def regroup(
        self, split: Callable[[T, int], Iterable[U]], merge: Callable[[Iterator[U]], V]
    ) -> LocalShards[V]:
        def groups() -> Iterable[SpillList[U]]:
            count = min(max(self.threads, self.partitions() // 3), _MOST_GROUPS)
            buckets = [SpillList[U](_IN_MEMORY // count) for _ in range(count)]
            for pieces in self.map(lambda item: list(split(item, count))):
                for bucket, piece in zip(buckets, pieces, strict=True):
                    bucket.append(piece)
            return list(filter(len, buckets))

        return LocalShards(groups, self.threads).map(lambda pieces: merge(iter(pieces)))

    def reduce(self, add: Callable[[T, T], T]) -> T | None:
        return next(iter(fold(add, self)), None)

    def __iter__(self) -> Iterator[T]:
        items = self.items()
        return counted(items) if isinstance(items, Sized) else iter(items)

    def _then(self, items: Callable[[], Iterable[U]]) -> LocalShards[U]:
        return LocalShards(items, self.threads, self.partitions)


@dataclass(frozen=True)
class LocalEngine:
    """The engine with no JVM."""

    cores: int = field(default_factory=usable_cores)
    remote: bool = False

    def shards(self, items: Sequence[T]) -> LocalShards[T]:
        return LocalShards(lambda: items, self.cores, items.__len__)

    def share(self, file: Path) -> Callable[[], Path]:
        return lambda: file
