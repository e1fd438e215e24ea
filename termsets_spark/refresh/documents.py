"""Tokens that can be recognised in a later run, and their form on disk."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from termsets_spark.arrays import Array, flat
from termsets_spark.corpus.inventory import with_positions
from termsets_spark.corpus.parsed import Parsed
from termsets_spark.settings.method import Splitting
from termsets_spark.text.keys import hash_strings, text_keys
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import Tokens, concatenate, tokenise

_ARROW_FIELDS = ("labels", "words")
_ARRAY_FIELDS = ("stream", "starts", "leads", "hashes")
_HASHES_ON_DISK = "marks"
_EMBEDDING = "embedding "


@dataclass(frozen=True)
class Documents(Tokens):
    """Tokens with three hashes a document. A match on any one means the same document."""

    hashes: Array  # (documents, 3) of its words, of its exact text, and of its id if it has one

    @classmethod
    def of(cls, batch: Parsed[pa.Table], splitting: Splitting) -> Documents:
        tokens, inventory = tokenise(batch.documents, splitting), with_positions(batch.inventory)
        entries = inventory.filter(inventory["row"].is_valid())
        exact, ids = entries["digest"].to_numpy().astype(np.uint64), flat(entries["key"])
        named = np.where(ids.is_valid(), hash_strings(ids.fill_null("")), exact)
        # Training samples by the text key's high bits, so those must not decide what is held out.
        words = text_keys(tokens).byteswap()
        return cls(**vars(tokens), hashes=np.column_stack([words, exact, named]))

    @classmethod
    def join(cls, parts: Sequence[Documents]) -> Documents:
        """In the order of their hashes, which is the same under any partitioning."""
        embeddings = {
            digest: np.concatenate([part.embeddings[digest] for part in parts])
            for digest in set.intersection(*(set(part.embeddings) for part in parts))
        }
        hashes = np.concatenate([part.hashes for part in parts])
        joined = replace(cls(**vars(concatenate(parts)), hashes=hashes), embeddings=embeddings)
        return joined.take(np.lexsort(hashes.T))

    @property
    def text_hashes(self) -> Array:
        """(documents, 2) of its words and of its exact text."""
        return self.hashes[:, :2]

    def tokens(self) -> Tokens:
        return Tokens(**{name: value for name, value in vars(self).items() if name != "hashes"})

    def take(self, rows: Any, longest: int | None = None) -> Documents:
        return Documents(**vars(super().take(rows, longest)), hashes=self.hashes[rows])

    def only(self, wanted: Array) -> Documents:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))


def encode(batch: Parsed[Documents]) -> bytes:
    """An Arrow stream of one row, in which each cell is a list, and then its checksum."""
    columns, fields = list(map(flat, batch.inventory.columns)), list(batch.inventory.schema)
    cells = {"ledger": pa.StructArray.from_arrays(columns, fields=fields)}
    for name, values in () if batch.documents is None else _stored(batch.documents).items():
        cell = values if name in _ARROW_FIELDS else pa.array(values.ravel())
        cells[_HASHES_ON_DISK if name == "hashes" else name] = cell
    row = pa.record_batch(
        {name: pa.ListArray.from_arrays([0, len(cell)], cell) for name, cell in cells.items()}
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, row.schema) as writer:
        writer.write_batch(row)
    content = sink.getvalue()
    return b"".join([content, zlib.crc32(content).to_bytes(4)])


def decode(content: bytes) -> Parsed[Documents]:
    """The inverse of `encode`. Raises ValueError on damage, which the kernels would not survive."""
    body = memoryview(content)[:-4]
    if not body or zlib.crc32(body).to_bytes(4) != content[-4:]:
        raise ValueError("it does not match its checksum")
    row = pa.ipc.open_stream(pa.py_buffer(body)).read_next_batch()
    cells = {name: row[name].values for name in row.column_names}
    inventory = pa.Table.from_struct_array(cells.pop("ledger"))
    if not cells:
        return Parsed(inventory, None)
    # Copies, since kernels would be compiled a second time for arrays that are read-only.
    cells |= {name: np.array(cell) for name, cell in cells.items() if name not in _ARROW_FIELDS}
    cells["spellings"] = Strings.of(cells.pop("words"))
    cells["hashes"] = cells.pop(_HASHES_ON_DISK).reshape(-1, 3)
    embeddings = {
        name.removeprefix(_EMBEDDING): cells.pop(name).reshape(len(cells["leads"]), -1)
        for name in list(cells)
        if name.startswith(_EMBEDDING)
    }
    return Parsed(inventory, Documents(**cells, embeddings=embeddings))


def _stored(documents: Documents) -> dict[str, Any]:
    """All but the texts."""
    fields = {name: getattr(documents, name) for name in (*_ARROW_FIELDS, *_ARRAY_FIELDS)}
    vectors = documents.embeddings.items() if len(documents) else ()
    return fields | {_EMBEDDING + digest: rows for digest, rows in vectors}
