"""How `train.memory` is shared out. Nothing here but the thread count depends on the cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from termsets_spark.arrays import Array
from termsets_spark.machine import machine_memory, usable_cores
from termsets_spark.processor import LANES
from termsets_spark.settings.schema import Settings


@dataclass(frozen=True)
class Budget:
    """The bytes that the driver's data may take."""

    size: int

    @classmethod
    def of(cls, settings: Settings) -> Budget:
        return cls(settings.train.memory or machine_memory() // 6)

    @property
    def words(self) -> int:
        return min(self.size // 600, 500_000)

    @property
    def bigrams(self) -> int:
        return min(self.size // 300, 1_000_000)

    @property
    def candidates(self) -> int:
        """Termsets counted in one pass."""
        return min(max(self.size // 256, 100_000), 8_000_000)

    @property
    def chunk(self) -> int:
        """Bytes of counts that a fit works on at a time."""
        return min(self.size // 16, 48 << 20)

    @property
    def threads(self) -> int:
        return max(min(usable_cores(), self.size // (8 * self.chunk)), 1)

    def holds(self, counts: int) -> bool:
        """Whether this many bytes of counts can stay in memory, with each thread's vectors."""
        return counts * (1.5 + 1.5 * self.threads) <= self.size * 0.75

    def lanes(self, features: int, documents: int) -> int:
        """How many labels one fit of the shared view takes on."""
        room = min(self.size // (16 * self.threads * (features + documents)), 32)
        return max(room - room % LANES, 1)  # the solver pads any other number

    def weights(self, labels: int) -> int:
        """How many weights of the shared view a label keeps."""
        return max(min(self.size, 1 << 30) // (32 * labels), 1000)

    def validation(self, labels: int) -> int:
        """How many documents the logistic layer learns from."""
        return min(max(min(self.size, 1 << 30) // (64 * labels), 1000), 50_000)

    def runs(self, entries: Array, fits: int) -> Iterator[range]:
        """Labels that are mined together, given how many non-zero tallies each may have."""
        first = used = 0
        for label, size in enumerate(24 * entries + fits * 2**19):
            if label > first and used + size > min(self.size // 2, 1 << 30):
                yield range(first, label)
                first, used = label, 0
            used += size
        yield range(first, len(entries))
