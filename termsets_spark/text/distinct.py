"""Number the distinct pieces of a batch, faster than Arrow does."""

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.kernels import inlined, kernel
from termsets_spark.simd import eight_bytes

# For each length, what keeps that many bytes of two numbers of eight.
_MASKS = np.tril(np.full((17, 16), 255, np.uint8), -1).view(np.uint64)
_FIRST_SLOTS = 1 << 18


@kernel
def distinct(letters: Array, edges: Array) -> tuple[Array, Array, Array]:
    """The distinct pieces' letters and bounds, and each piece's position among them.

    They are in order of first occurrence. The arguments are what `pieces.cut` gives.
    """
    stream, kept = np.empty(len(edges) // 2, np.int32), np.empty(len(letters), np.uint8)
    bounds, slots = np.empty(len(stream) + 1, np.int32), 2
    while slots <= min(len(edges), _FIRST_SLOTS // 2):
        slots *= 2
    count = -1
    while count < 0:
        count = _number(letters, edges, np.zeros(slots, np.uint32), kept, bounds, stream)
        slots *= 8
    return kept[: bounds[count]], bounds[: count + 1].copy(), stream


@kernel
def _number(
    letters: Array, edges: Array, slots: Array, kept: Array, bounds: Array, stream: Array
) -> int:
    """Gives how many there are, or −1 if they would fill over half the slots."""
    odd, last = np.uint64(0x9E3779B97F4A7C15), np.uint64(len(slots) - 1)
    count = bounds[0] = 0
    for piece in range(len(stream)):
        start = edges[np.uint64(2 * piece)]
        length = np.int64(edges[np.uint64(2 * piece + 1)]) - start
        head, tail = _sixteen_bytes(letters, start, length)
        state = head * odd ^ tail
        for at in range(16, length):
            state = state * odd ^ letters[start + at]
        slot = (state ^ state >> np.uint64(32)) * odd >> np.uint64(32) & last
        while slots[slot]:
            first = bounds[np.uint32(slots[slot] - 1)]
            other_head, other_tail = _sixteen_bytes(kept, first, length)
            same = bounds[slots[slot]] - first == length
            same &= (other_head == head) & (other_tail == tail)
            for at in range(16, length if same else 0):
                same &= kept[first + at] == letters[start + at]
            if same:
                break
            slot = slot + np.uint64(1) & last
        if not slots[slot]:
            if 2 * count >= len(slots):
                return -1
            first = bounds[count]
            for at in range(length):
                kept[np.uint64(first + at)] = letters[np.uint64(start + at)]
            bounds[count + 1], slots[slot], count = first + length, count + 1, count + 1
        stream[piece] = slots[slot] - 1
    return count


@inlined
def _sixteen_bytes(letters: Array, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """All of most words, as two numbers."""
    row = np.uint64(min(length, 16))
    head, tail = eight_bytes(letters, start), eight_bytes(letters, start + 8)
    return head & _MASKS[row, 0], tail & _MASKS[row, 1]
