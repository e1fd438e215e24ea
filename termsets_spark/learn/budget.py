"""How `train.memory` is shared out. Nothing here but the thread count depends on the cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from termsets_spark.arrays import Array
from termsets_spark.machine import machine_memory, usable_cores
from termsets_spark.settings.schema import Settings
from termsets_spark.simd import LANES

# No one stage takes more, so that a large machine does not make a large model.
_PLENTY = 1 << 30


@dataclass(frozen=True)
class Budget:
    """The bytes that the driver's data may take."""

    size: int

    @classmethod
    def of(cls, settings: Settings) -> Budget:
        """The default leaves the rest of the machine to a local Spark and its workers."""
        return cls(settings.train.memory or machine_memory() // 6)

    @property
    def words(self) -> int:
        """A word takes about 600 bytes: its strings, and counts and weights in four families."""
        return min(self.size // 600, 500_000)

    @property
    def bigrams(self) -> int:
        """A bigram has no strings and is in one family, so it takes half as much."""
        return min(self.size // 300, 1_000_000)

    @property
    def termsets(self) -> int:
        """Termsets counted in one pass. Each has 32 bytes of members and counts, in 8 copies."""
        return min(max(self.size // 256, 100_000), 8_000_000)

    @property
    def chunk(self) -> int:
        """Bytes of counts that a fit works on at a time. 48 MB is about 50,000 abstracts."""
        return min(self.size // 32, 48 << 20)

    @property
    def threads(self) -> int:
        """They get half. Each needs up to 8 times its chunk, as it builds vectors by family."""
        return max(min(usable_cores(), self.size // (16 * self.chunk)), 1)

    @property
    def job(self) -> int:
        """Bytes that one job may gather. The threads have half between them."""
        return min(self.size // (2 * self.threads), _PLENTY // 2)

    def holds(self, counts: int) -> bool:
        """Whether so many bytes of counts can stay in memory, leaving a quarter for the rest.

        Their frequencies take half as much again, and each thread's vectors 1.5 times as much.
        """
        return counts * (1.5 + 1.5 * self.threads) <= self.size * 0.75

    def lanes(self, features: int, documents: int) -> int:
        """Labels in one fit of the shared view. Their weights and duals get a quarter."""
        room = min(self.size // (16 * self.threads * (features + documents)), 32)
        return max(room - room % LANES, 1)  # the solver pads any other number

    def weights(self, labels: int) -> int:
        """Weights that a label keeps. Each has 8 bytes, in 4 copies while the model is saved."""
        return max(min(self.size, _PLENTY) // (32 * labels), 1000)

    def validation(self, labels: int) -> int:
        """Documents that calibration learns from. It holds 16 float32 arrays of their scores."""
        return min(max(min(self.size, _PLENTY) // (64 * labels), 1000), 50_000)

    def runs(self, entries: Array, fits: int) -> Iterator[range]:
        """Labels that are counted and mined together, given their numbers of non-zero counts.

        A count has 8 bytes, in 3 copies while sums are added. A search for termsets has 512 KB.
        """
        first = used = 0
        for label, size in enumerate(24 * entries + fits * 2**19):
            if label > first and used + size > min(self.size // 4, _PLENTY):
                yield range(first, label)
                first, used = label, 0
            used += size
        yield range(first, len(entries))
