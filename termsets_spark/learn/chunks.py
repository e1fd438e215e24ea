"""The training counts, cut into chunks by key, in memory if they fit and otherwise on disk.

A chunk is a random sample in a random order, and both depend only on the documents' content. That
is what makes a fit repeatable under any partitioning.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array
from termsets_spark.engine import Engine, Shards
from termsets_spark.text.batch import Batch
from termsets_spark.text.keys import key_limit


@dataclass(frozen=True)
class BatchFile:
    """A batch's arrays end to end in one file, which is mapped rather than read.

    Mapping a `.npy` file for each array took 12 times as long, and each round opens every chunk.
    """

    locate: Callable[[], Path]
    arrays: list[tuple[str, int, int]]  # type, offset and length
    widths: dict[str, int]  # of the labels, and then of each family

    @classmethod
    def write(cls, batch: Batch, file: Path, workers: Engine | None = None) -> BatchFile:
        matrices = {"labels": batch.labels, **batch.features}
        parts = (part for m in matrices.values() for part in (m.data, m.indices, m.indptr))
        arrays = []
        with file.open("wb") as out:
            for array in (batch.keys, *parts):
                arrays.append((array.dtype.str, out.tell(), len(array)))
                out.write(array.data)
                out.write(bytes(-out.tell() % 8))
        widths = {name: matrix.shape[1] for name, matrix in matrices.items()}
        return cls(workers.share(file) if workers else lambda: file, arrays, widths)

    def __call__(self) -> Batch:
        mapped = np.memmap(self.locate(), mode="c")
        keys, *parts = (np.frombuffer(mapped, kind, n, offset) for kind, offset, n in self.arrays)
        matrices = {
            name: sparse.csr_array(tuple(parts[3 * at : 3 * at + 3]), shape=(len(keys), width))
            for at, (name, width) in enumerate(self.widths.items())
        }
        labels = matrices.pop("labels")
        return Batch(matrices, keys, labels)


def in_memory(batches: Shards[Batch], chunks: int) -> list[Batch]:
    return list(_cut([partial(_itself, batch) for batch in batches.map(Batch.sorted)], chunks))


def on_disk(
    batches: Shards[Batch], chunks: int, folder: Path, workers: Engine | None
) -> list[BatchFile]:
    """The chunks, as files in a folder, and sent to an engine's workers if one is given."""
    # Every chunk takes a piece of every batch, so for many chunks the batches are first joined.
    arriving, more = iter(batches.map(Batch.sorted)), min(chunks // 100, 15)
    joined = (Batch.stack([b, *itertools.islice(arriving, more)]) if more else b for b in arriving)
    received = [BatchFile.write(batch, folder / f"batch-{n}") for n, batch in enumerate(joined)]
    stored = [
        BatchFile.write(chunk, folder / f"{folder.name}-chunk-{number}", workers)
        for number, chunk in enumerate(_cut(received, chunks))
    ]
    for batch in received:
        batch.locate().unlink()
    return stored


def _itself(batch: Batch) -> Batch:
    return batch


def _cut(batches: Sequence[Callable[[], Batch]], count: int) -> Iterator[Batch]:
    limits = np.array([key_limit((number + 1) / count) for number in range(count)])
    cuts: list[Array] = [np.append(0, np.searchsorted(b().keys, limits, "right")) for b in batches]
    for start, stop in itertools.pairwise(range(count + 1)):
        pieces = [
            batch().take(np.arange(cut[start], cut[stop]))
            for batch, cut in zip(batches, cuts, strict=True)
            if cut[stop] > cut[start]
        ]
        if pieces:
            yield Batch.stack(pieces)
