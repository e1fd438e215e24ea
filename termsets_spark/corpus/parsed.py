"""A batch of what readers found, made into clean records and their inventory, all in Arrow."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.buffers import bytes_of
from termsets_spark.corpus.clean import change_labels, clean_names, clean_texts
from termsets_spark.corpus.input import too_long
from termsets_spark.corpus.inventory import INVENTORY, is_document
from termsets_spark.corpus.kept import KEPT
from termsets_spark.corpus.record import SCHEMA
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings

T = TypeVar("T")
U = TypeVar("U")

# Each thing that a reader finds is a row of this.
FOUND = pa.schema(
    [
        *(INVENTORY.field(name) for name in ("file", "number", "line", "kind", "version")),
        *SCHEMA,
        *(INVENTORY.field(name) for name in ("key", "reason", "raw")),
        KEPT,
    ]
)
_NONE = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Parsed(Generic[T]):
    """A batch of documents, and the inventory of everything that was found with them."""

    inventory: pa.Table
    documents: T | None  # None if the inventory holds only deletions and skipped records.

    def map(self, transform: Callable[[T], U]) -> "Parsed[U]":
        return Parsed(self.inventory, None if self.documents is None else transform(self.documents))


def parsed(found: pa.Table, lone: bool, settings: CorpusSettings) -> Parsed[pa.Table]:
    """Clean the rows of `FOUND`, and give each document an id and a key. `lone` is of its file."""
    rows = {name: found[name].combine_chunks() for name in found.column_names}
    documents = is_document(found)
    title, text = (clean_texts(rows[name].fill_null("")) for name in ("title", "text"))
    digests, sizes = _digests(pc.binary_join_element_wise(title, text, "\0"))
    if sizes.max() > settings.max_record:
        at = sizes.argmax()
        raise UserError(f"{rows['file'][at]}, line {rows['line'][at]}: {too_long(settings)}")
    labels = change_labels(rows["labels"], clean_names)

    ids = pc.utf8_trim_whitespace(clean_texts(rows["id"].fill_null("")))
    has_id = pc.not_equal(ids, "")
    kinds = pc.if_else(pc.and_not(documents, has_id), "unique", rows["kind"])
    if not pc.all(has_id.filter(documents)).as_py():
        # A bare number could be the id of another file's record, or of another in this one.
        numbers = rows["number"].cast(pa.string())
        in_file = pc.binary_join_element_wise(rows["file"], numbers, ":")
        made_up = pc.if_else(pc.and_(rows["id"].is_null(), lone), numbers, in_file)
        ids = pc.if_else(has_id, ids, made_up)
    copies = pc.binary_join_element_wise(rows["key"], pa.array(digests).cast(pa.string()), "")
    keys = pc.if_else(pc.equal(kinds, "unique"), _NONE, pc.coalesce(copies, ids))
    keys = pc.if_else(documents, keys, rows["key"])

    records = pa.table([ids, title, text, labels], schema=SCHEMA)
    records = records.append_column(KEPT, rows[KEPT.name]) if settings.keep else records
    records = records if documents.all() else records.filter(documents)
    rows |= {"kind": kinds, "key": keys, "digest": digests, "labels": labels}
    if len(records):
        is_first = np.arange(len(found)) == documents.argmax()
        rows["raw"] = pc.if_else(is_first, _glimpse(records), rows["raw"])
    inventory = pa.table([rows[name] for name in INVENTORY.names], schema=INVENTORY)
    return Parsed(inventory, records if len(records) else None)


def _digests(contents: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """A checksum is enough, since only records that share an id are compared. Also the sizes."""
    data, bounds = bytes_of(contents)
    view, sizes = data.data, np.diff(bounds)
    sums = [zlib.crc32(view[start:stop]) for start, stop in pairwise(bounds.tolist())]
    return np.array(sums, np.int64) << 31 | sizes, sizes


def _glimpse(records: pa.Table) -> str:
    """The first record in a line."""

    def short(shown: str) -> str:
        return shown if len(shown) <= 70 else f"{shown[:69]}…"

    (record,) = records.select(SCHEMA.names).slice(0, 1).to_pylist()
    return ", ".join(f"{name} {short(repr(cell))}" for name, cell in record.items() if cell != "")
