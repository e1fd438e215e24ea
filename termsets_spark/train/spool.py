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
from termsets_spark.text.block import Block
from termsets_spark.text.keys import key_limit


@dataclass(frozen=True)
class StoredBlock:
    """A block's arrays end to end in one file, which is mapped rather than read."""

    locate: Callable[[], Path]
    arrays: list[tuple[str, int, int]]  # type, offset and length
    widths: dict[str, int]  # of the labels, and then of each family

    @classmethod
    def write(cls, block: Block, file: Path, share: Engine | None = None) -> StoredBlock:
        matrices = {"labels": block.labels, **block.counts}
        parts = (part for m in matrices.values() for part in (m.data, m.indices, m.indptr))
        arrays = []
        with file.open("wb") as out:
            for array in (block.keys, *parts):
                arrays.append((array.dtype.str, out.tell(), len(array)))
                out.write(array.data)
                out.write(bytes(-out.tell() % 8))
        widths = {name: matrix.shape[1] for name, matrix in matrices.items()}
        return cls(share.share(file) if share else lambda: file, arrays, widths)

    def __call__(self) -> Block:
        mapped = np.memmap(self.locate(), mode="c")
        keys, *parts = (np.frombuffer(mapped, kind, n, offset) for kind, offset, n in self.arrays)
        matrices = {
            name: sparse.csr_array(tuple(parts[3 * at : 3 * at + 3]), shape=(len(keys), width))
            for at, (name, width) in enumerate(self.widths.items())
        }
        return Block(keys, matrices.pop("labels"), matrices)


def hold(blocks: Shards[Block], chunks: int) -> list[Block]:
    """The chunks, in memory."""
    received = list(blocks.map(_in_key_order))
    return list(_chunks([partial(_itself, block) for block in received], chunks))


def spool(
    blocks: Shards[Block], chunks: int, folder: Path, share: Engine | None
) -> list[StoredBlock]:
    """The chunks, as files in a folder, and sent to an engine's workers if one is given."""
    # Every chunk takes a piece of every block, so for many chunks the blocks are first joined.
    arriving, more = iter(blocks.map(_in_key_order)), min(chunks // 100, 15)
    joined = (Block.stack([b, *itertools.islice(arriving, more)]) if more else b for b in arriving)
    received = [
        StoredBlock.write(block, folder / f"block-{number}") for number, block in enumerate(joined)
    ]
    stored = [
        StoredBlock.write(chunk, folder / f"{folder.name}-chunk-{number}", share)
        for number, chunk in enumerate(_chunks(received, chunks))
    ]
    for block in received:
        block.locate().unlink()
    return stored


def _itself(block: Block) -> Block:
    return block


def _in_key_order(block: Block) -> Block:
    return block.take(np.argsort(block.keys))


def _chunks(blocks: Sequence[Callable[[], Block]], count: int) -> Iterator[Block]:
    limits = np.array([key_limit((number + 1) / count) for number in range(count)])
    cuts: list[Array] = [np.append(0, np.searchsorted(b().keys, limits, "right")) for b in blocks]
    for start, stop in itertools.pairwise(range(count + 1)):
        pieces = [
            block().take(np.arange(cut[start], cut[stop]))
            for block, cut in zip(blocks, cuts, strict=True)
            if cut[stop] > cut[start]
        ]
        if pieces:
            yield Block.stack(pieces)
