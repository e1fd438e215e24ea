"""An inventory lists what was read, without the texts. Repeated ids are resolved on it."""

from __future__ import annotations

import json
import operator
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.corpus.input import advice
from termsets_spark.corpus.listing import name_order
from termsets_spark.corpus.record import RepeatPolicy
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings

_TEXT, _COUNT = pa.string(), pa.int64()
INVENTORY = pa.schema(
    {
        "file": _TEXT,
        "number": _COUNT,  # Of the record in its file.
        "line": _COUNT,
        # For the batch's documents, in order, a `RepeatPolicy`. Otherwise "deletion", "omitted",
        # "bad", "reading" or "label ids".
        "kind": _TEXT,
        "key": _TEXT,  # Rows with the same key are about the same document.
        "version": _COUNT,
        "digest": _COUNT,
        "labels": pa.list_(_TEXT),
        "reason": _TEXT,  # Why it is skipped.
        # A bad record, an omitted heading, JSON for a note, or a glimpse of the first document.
        "raw": _TEXT,
    }
)
REJECTS = pa.schema([INVENTORY.field(name) for name in ("file", "line", "reason", "raw")])
_NOTE = ["file", "number", "kind", "raw"]

Row = dict[str, Any]
Order = tuple[tuple[str, str], int]


@dataclass
class Resolution:
    """What is left of a corpus, and how its batches, known by `batch_name`, must change."""

    documents: int = 0
    unlabelled: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    headings: Counter[str] = field(default_factory=Counter)  # Those that were omitted.
    rejects: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)  # Readings, and glimpses of documents.
    edits: list[tuple[Row, Row]] = field(default_factory=list)  # Texts, and what replaced them.
    dropped: dict[str, list[int]] = field(default_factory=dict)
    relabelled: dict[str, list[tuple[int, list[str]]]] = field(default_factory=dict)
    names: dict[tuple[str, str], Order] = field(default_factory=dict)  # Last use of (name, id).

    def __add__(self, other: Resolution) -> Resolution:
        def added(name: str, a: Any, b: Any) -> Any:
            if type(a) is not dict:
                return a + b
            both = max if name == "names" else operator.add
            return a | b | {key: both(a[key], b[key]) for key in a.keys() & b.keys()}

        return Resolution(*(added(name, a, getattr(other, name)) for name, a in vars(self).items()))


def order(row: Row) -> Order:
    """A row's place in the corpus."""
    return name_order(row["file"]), row["number"]


def is_document(inventory: pa.Table) -> np.ndarray:
    return pc.is_in(inventory["kind"], pa.array(get_args(RepeatPolicy))).to_numpy()


def batch_name(inventory: pa.Table) -> str:
    """A batch's first file and record, which stay the same when other files arrive."""
    return f"{inventory['file'][0]}:{inventory['number'][0]}"


def with_positions(inventory: pa.Table) -> pa.Table:
    """Add each document's `batch` and its `row` there, so that it can be found after a shuffle."""
    documents = is_document(inventory)
    rows = pa.array(np.cumsum(documents) - 1, mask=~documents)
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
    noted = inventory.filter(inventory["raw"].is_valid())

    def of_kind(*kinds: str) -> pa.Table:
        return noted.filter(pc.is_in(noted["kind"], pa.array(kinds)))

    resolution = Resolution(
        documents=len(labels),
        unlabelled=labels.null_count,
        labels=label_counts(labels),
        skipped=_counts(inventory["reason"].drop_null()),
        headings=_counts(of_kind("omitted")["raw"]),
        rejects=of_kind("bad").select(REJECTS.names).to_pylist(),
        notes=of_kind("reading", *get_args(RepeatPolicy)).select(_NOTE).to_pylist(),
    )
    for note in sorted(of_kind("label ids").select(_NOTE).to_pylist(), key=order):
        pairs, file = json.loads(note["raw"]).items(), name_order(note["file"])
        resolution.names |= {pair: (file, at) for at, pair in enumerate(pairs)}
    occurrences = defaultdict(list)
    for row in inventory.filter(is_repeated).to_pylist():
        occurrences[row["key"]].append(row)
    for rows in occurrences.values():
        _keep_one(sorted(rows, key=order), resolution, settings)
    return resolution


def label_counts(labels: pa.Array | pa.ChunkedArray) -> Counter[str]:
    return _counts(pc.list_flatten(labels))


def _counts(values: pa.ChunkedArray) -> Counter[str]:
    counted = pc.value_counts(values)
    return Counter(dict(zip(*(column.to_pylist() for column in counted.flatten()), strict=True)))


def _keep_one(rows: list[Row], resolution: Resolution, settings: CorpusSettings) -> None:
    """Go through one key's rows in order, leaving at most one document."""

    def drop(row: Row, reason: str) -> None:
        resolution.dropped.setdefault(row["batch"], []).append(row["row"])
        resolution.skipped[reason] += 1

    versions: dict[int, Row] = {}  # Only citations have more than one.
    for row in rows:
        version = row["version"]
        if row["kind"] == "deletion":
            for each in [v for v in versions if version in (0, v) or not v]:
                drop(versions.pop(each), "deleted")
            continue
        if versions and not (version and min(versions)):  # Not both citations.
            version = max(versions)
        kept = versions.setdefault(version, row)
        if kept is row:
            continue
        if row["kind"] == "copy":
            drop(row, "copy under another label")
            if row["labels"]:
                kept["labels"] = sorted({*kept["labels"], *row["labels"]})
                change = kept["row"], kept["labels"]
                resolution.relabelled.setdefault(kept["batch"], []).append(change)
            continue
        citations = row["kind"] == kept["kind"] == "citation"
        if not citations and (row["digest"], row["labels"]) == (kept["digest"], kept["labels"]):
            drop(row, "duplicate")
        elif citations or (settings.later_wins and row["file"] != kept["file"]):
            drop(kept, "replaced")
            versions[version] = row
            if not citations and row["digest"] != kept["digest"]:
                resolution.edits.append((_position(kept), _position(row)))
        else:
            resolution.rejects.append(_conflict(kept, row, settings))
            drop(row, "conflicting id")
    if versions:
        *older, kept = (versions[version] for version in sorted(versions))
        for row in older:
            drop(row, "replaced")
        resolution.documents += 1
        resolution.unlabelled += kept["labels"] is None
        resolution.labels.update(kept["labels"] or ())


def _position(row: Row) -> Row:
    return {name: row[name] for name in ("file", "number", "line", "key", "batch", "row")}


def _conflict(first: Row, second: Row, settings: CorpusSettings) -> Row:
    """The reject for a record whose id is taken, if records may be rejected."""
    clash = f"the id {second['key']!r} has other content in {first['file']}, line {first['line']}."
    if not settings.skip_bad:
        raise id_clash(first, second, clash)
    return {
        "file": second["file"],
        "line": second["line"],
        "reason": "conflicting id",
        "raw": clash,
    }


def id_clash(first: Row, second: Row, clash: str) -> UserError:
    """A message with the setting for each thing that a repeated id could mean."""
    other = f"If the later record replaces the earlier, use {advice(later_wins=True)}"
    if first["file"] == second["file"]:
        other = f"To keep the first and set the others aside, use {advice(skip_bad=True)}"
    return UserError(
        f"{second['file']}, line {second['line']}: {clash}\n"
        f"If they are different documents, ignore the ids with {advice(id_column='')}\n{other}"
    )
