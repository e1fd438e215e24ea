"""Find many 64-bit keys at once among known ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.kernels import inlined, kernel
from termsets_spark.simd import AHEAD, prefetch


@dataclass(frozen=True)
class KeyTable:
    """A hash table with open addressing. Unlike Arrow's, it lasts from one look-up to the next."""

    slots: Array  # (a power of two, 2) a key, and 1 + its position; zeros where there is none

    @classmethod
    def of(cls, keys: Array) -> KeyTable:
        table = cls(np.zeros((2 << len(keys).bit_length(), 2), np.uint64))
        _insert(table.slots, keys)
        return table

    def find(self, keys: Array) -> Array:
        """Each key's position among the known ones, or −1."""
        return search(self.slots, keys)


def positions(known: tuple[Array, Array], sought: tuple[Array, Array]) -> Array:
    """Where each sought pair of numbers is among the known pairs, or −1. Of two, the last."""
    keys = [
        (a.astype(np.int64) << 32 | b & np.int64(2**32 - 1)).view(np.uint64)
        for a, b in (known, sought)
    ]
    return KeyTable.of(keys[0]).find(keys[1].ravel()).reshape(keys[1].shape)


@kernel
def search(slots: Array, keys: Array) -> Array:
    """`KeyTable.find`, for other kernels."""
    found = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        found[at] = np.int32(slots[_slot(slots, keys, at), 1]) - 1
    return found


@kernel
def _insert(slots: Array, keys: Array) -> None:
    for at, key in enumerate(keys):
        slot = _slot(slots, keys, at)
        slots[slot, 0], slots[slot, 1] = key, at + 1


@inlined
def _slot(slots: Array, keys: Array, at: int) -> np.uint64:
    """Where one of the keys is, or would go."""
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    prefetch(slots, _home(keys[min(at + AHEAD, len(keys) - 1)], mask) << one)
    slot = _home(keys[at], mask)
    while (slots[slot, 1] != 0) & (slots[slot, 0] != keys[at]):
        slot = (slot + one) & mask
    return slot


@inlined
def _home(key: np.uint64, mask: np.uint64) -> np.uint64:
    return (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask
