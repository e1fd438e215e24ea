"""An inventory lists what was read, without the texts. Repeated ids are resolved on it."""

from __future__ import annotations

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.corpus.listing import name_order
from termsets_spark.corpus.record import RepeatPolicy
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings


class Entry(NamedTuple):
    """An inventory's row. Those whose kind is a `RepeatPolicy` are the documents, in order."""

    file: str
    number: int
    line: int
    kind: RepeatPolicy | Literal["deletion", "omitted", "bad"]
    key: str | None = None
    version: int = 0
    digest: int = 0
    labels: list[str] | None = None
    reason: str | None = None
    raw: str | None = None


_TEXT, _COUNT = pa.string(), pa.int64()
_TYPES = _TEXT, _COUNT, _COUNT, _TEXT, _TEXT, _COUNT, _COUNT, pa.list_(_TEXT), _TEXT, _TEXT
INVENTORY = pa.schema(zip(Entry._fields, _TYPES, strict=True))
REJECTS = pa.schema([INVENTORY.field(name) for name in ("file", "line", "reason", "raw")])

Row = dict[str, Any]


@dataclass
class Resolution:
    """What is left of a corpus, and how its batches, known by `batch_name`, must change."""

    documents: int = 0
    unlabelled: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    rejects: list[Row] = field(default_factory=list)
    dropped: dict[str, list[int]] = field(default_factory=dict)
    relabelled: dict[str, list[tuple[int, list[str]]]] = field(default_factory=dict)

    def __add__(self, other: Resolution) -> Resolution:
        return Resolution(
            self.documents + other.documents,
            self.unlabelled + other.unlabelled,
            self.labels + other.labels,
            self.skipped + other.skipped,
            self.rejects + other.rejects,
            _joined(self.dropped, other.dropped),
            _joined(self.relabelled, other.relabelled),
        )


def _joined(a: dict[str, list[Any]], b: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: a.get(name, []) + b.get(name, []) for name in a.keys() | b.keys()}


def batch_name(inventory: pa.Table) -> str:
    """A batch's first file and record, which stay the same when other files arrive."""
    return f"{inventory['file'][0]}:{inventory['number'][0]}"


def with_positions(inventory: pa.Table) -> pa.Table:
    """Add each document's `batch` and its `row` there, so that it can be found after a shuffle."""
    is_document = pc.is_in(inventory["kind"], pa.array(get_args(RepeatPolicy))).to_numpy()
    rows = pa.array(np.cumsum(is_document) - 1, mask=~is_document)
    names = pa.repeat(batch_name(inventory), len(inventory))
    return inventory.append_column("batch", names).append_column("row", rows)


def split_by_key(inventory: pa.Table, pieces: int) -> Iterator[pa.Table]:
    """Cut an inventory so that equal keys fall into the same piece."""
    keys = inventory["key"].to_pylist()
    hashes = np.array([zlib.crc32(key.encode()) if key else i for i, key in enumerate(keys)])
    return (inventory.filter(hashes % pieces == piece) for piece in range(pieces))


def resolve_ids(inventories: Iterable[pa.Table], settings: CorpusSettings) -> Resolution:
    """Resolve inventories that have positions and hold every occurrence of their keys."""
    if not (tables := list(inventories)):
        return Resolution()
    inventory = pa.concat_tables(tables)
    frequencies = pc.value_counts(inventory["key"].drop_null())
    repeated = frequencies.field("values").filter(pc.greater(frequencies.field("counts"), 1))
    is_repeated = pc.is_in(inventory["key"], repeated)
    labels = inventory["labels"].filter(pc.and_not(inventory["row"].is_valid(), is_repeated))
    resolution = Resolution(
        documents=len(labels),
        unlabelled=labels.null_count,
        labels=_counts(pc.list_flatten(labels)),
        skipped=_counts(inventory["reason"].drop_null()),
        rejects=inventory.filter(pc.equal(inventory["kind"], "bad"))
        .select(REJECTS.names)
        .to_pylist(),
    )
    occurrences = defaultdict(list)
    for row in inventory.filter(is_repeated).to_pylist():
        occurrences[row["key"]].append(row)
    for rows in occurrences.values():
        rows.sort(key=lambda row: (name_order(row["file"]), row["number"]))
        _keep_one(rows, resolution, settings)
    return resolution


def _counts(values: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in pc.value_counts(values).to_pylist()})


def _keep_one(rows: list[Row], resolution: Resolution, settings: CorpusSettings) -> None:
    """Go through one key's rows in order, leaving at most one document."""

    def drop(row: Row, reason: str) -> None:
        resolution.dropped.setdefault(row["batch"], []).append(row["row"])
        resolution.skipped[reason] += 1

    kept = None
    for row in rows:
        if row["kind"] == "deletion":
            if kept:
                drop(kept, "deleted")
            kept = None
        elif kept is None:
            kept = row
        elif row["kind"] == "copy":
            drop(row, "copy under another label")
            if row["labels"]:
                kept["labels"] = sorted({*kept["labels"], *row["labels"]})
                change = kept["row"], kept["labels"]
                resolution.relabelled.setdefault(kept["batch"], []).append(change)
        elif row["kind"] == kept["kind"] == "citation":
            older, kept = (row, kept) if row["version"] < kept["version"] else (kept, row)
            drop(older, "replaced")
        elif (row["digest"], row["labels"]) == (kept["digest"], kept["labels"]):
            drop(row, "duplicate")
        elif settings.later_wins and row["file"] != kept["file"]:
            drop(kept, "replaced")
            kept = row
        else:
            resolution.rejects.append(_conflict(kept, row, settings))
            drop(row, "conflicting id")
    if kept:
        resolution.documents += 1
        resolution.unlabelled += kept["labels"] is None
        resolution.labels.update(kept["labels"] or ())


def _conflict(first: Row, second: Row, settings: CorpusSettings) -> Row:
    """The reject for a record whose id is taken, if records may be rejected."""
    clash = f"the id {second['key']!r} has other content in {first['file']}, line {first['line']}."
    if not settings.skip_bad:
        raise UserError(
            f"{second['file']}, line {second['line']}: {clash} Use corpus.later_wins=true to let "
            'a later file replace records, corpus.id_column="" to ignore the ids, or '
            "corpus.skip_bad=true to keep the first."
        )
    return {
        **{name: second[name] for name in REJECTS.names},
        "reason": "conflicting id",
        "raw": clash,
    }
