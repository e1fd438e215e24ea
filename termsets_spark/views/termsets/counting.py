"""Count termsets in a batch with bitsets: one bit a document, AND, OR and popcount."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.learn.folds import Folds, Task
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import Counts

# A task with the (termsets, size) columns to count for it.
Wanted = tuple[Task, Array]


def member_matrix(counts: Counts, with_bigrams: bool) -> sparse.csr_array:
    """The counts of everything that can be a member of a termset."""
    if not with_bigrams:
        return counts["terms"]
    return sparse.hstack([counts["terms"], counts["bigrams"]], format="csr")


def count_termsets(
    requests: Sequence[Wanted], folds: Folds, with_bigrams: bool, batch: Batch
) -> Array:
    """(all termsets, 4): positives and negatives with any member, then with all members."""
    matrix = member_matrix(batch.features, with_bigrams)
    wanted = np.zeros(matrix.shape[1], np.bool_)
    for _, members in requests:
        wanted[members] = True
    slots, bits = _bitsets(matrix, wanted)
    label_slots, labelled = _bitsets(batch.labels, np.ones(batch.labels.shape[1], np.bool_))
    fold_of = folds.of(batch.keys)
    in_training = {fit: _pack(fold_of != fit) for fit in folds.fits}
    starts = starts_of(np.array([len(members) for _, members in requests]))
    counts = np.empty((starts[-1], 4), np.int32)
    for (task, members), start in zip(requests, starts, strict=False):
        used, label = in_training[task.left_out], labelled[label_slots[task.label]]
        _count(bits, slots, members, used & label, used & ~label, counts[start:])
    return counts


def _pack(flags: Array) -> Array:
    padded = np.pad(flags, (0, -len(flags) % 64))
    return np.packbits(padded, bitorder="little").view("<u8")


def _bitsets(matrix: sparse.csr_array, wanted: Array) -> tuple[Array, Array]:
    """Each column's row among the bitsets. Row 0 is empty, for unwanted and absent columns."""
    present = np.zeros_like(wanted)
    present[matrix.indices] = True
    present &= wanted
    slots = np.cumsum(present, dtype=np.int32) * present
    bits = np.zeros((present.sum() + 1, -(-matrix.shape[0] // 64)), np.uint64)
    _set_bits(matrix.indptr, matrix.indices, slots, bits)
    bits[0] = 0
    return slots, bits


@kernel
def _set_bits(starts: Array, columns: Array, slots: Array, bits: Array) -> None:
    for row in range(len(starts) - 1):
        bit = np.uint64(1) << np.uint64(row % 64)
        for column in columns[starts[row] : starts[row + 1]]:
            bits[slots[column], row // 64] |= bit


@kernel
def _ones(word: np.uint64) -> np.uint64:
    """LLVM knows this idiom, and emits the processor's own popcount."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _count(
    bits: Array, slots: Array, members: Array, positive: Array, negative: Array, counts: Array
) -> None:
    last = members.shape[1] - 1
    for row in range(len(members)):
        # Repeating a member changes nothing, so one loop serves every size.
        p, q = np.uint32(slots[members[row, 0]]), np.uint32(slots[members[row, min(1, last)]])
        r, s = np.uint32(slots[members[row, min(2, last)]]), np.uint32(slots[members[row, last]])
        any_a = any_c = all_a = all_c = np.uint64(0)
        for word in range(len(positive)):
            some = bits[p, word] | bits[q, word] | bits[r, word] | bits[s, word]
            every = bits[p, word] & bits[q, word] & bits[r, word] & bits[s, word]
            any_a += _ones(some & positive[word])
            any_c += _ones(some & negative[word])
            all_a += _ones(every & positive[word])
            all_c += _ones(every & negative[word])
        counts[row, 0], counts[row, 1], counts[row, 2], counts[row, 3] = any_a, any_c, all_a, all_c
