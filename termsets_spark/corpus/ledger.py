"""The slim account of what was read, and the verdict on ids that occur more than once."""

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
from termsets_spark.corpus.record import Rule
from termsets_spark.errors import UserError
from termsets_spark.settings.corpus import CorpusSettings


class Entry(NamedTuple):
    """A row of a ledger. Those whose kind is a `Rule` are the batch's documents, in order."""

    file: str
    number: int
    line: int
    kind: Rule | Literal["deletion", "omitted", "bad"]
    key: str | None = None
    version: int = 0
    digest: int = 0
    labels: list[str] | None = None
    reason: str | None = None
    raw: str | None = None


_TEXT, _COUNT = pa.string(), pa.int64()
_TYPES = _TEXT, _COUNT, _COUNT, _TEXT, _TEXT, _COUNT, _COUNT, pa.list_(_TEXT), _TEXT, _TEXT
LEDGER = pa.schema(zip(Entry._fields, _TYPES, strict=True))
REJECTS = pa.schema([LEDGER.field(name) for name in ("file", "line", "reason", "raw")])

Row = dict[str, Any]


@dataclass
class Verdict:
    """What is left of a corpus, and how its batches, known by `batch_name`, must change."""

    documents: int = 0
    unlabelled: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    rejects: list[Row] = field(default_factory=list)
    dropped: dict[str, list[int]] = field(default_factory=dict)
    relabelled: dict[str, list[tuple[int, list[str]]]] = field(default_factory=dict)

    def __add__(self, other: Verdict) -> Verdict:
        return Verdict(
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


def batch_name(ledger: pa.Table) -> str:
    """Where a batch starts. Unlike its position, that survives the arrival of other files."""
    return f"{ledger['file'][0]}:{ledger['number'][0]}"


def addressed(ledger: pa.Table) -> pa.Table:
    """A ledger whose documents remember their `batch` and `row` wherever they are sent."""
    is_document = pc.is_in(ledger["kind"], pa.array(get_args(Rule))).to_numpy()
    rows = pa.array(np.cumsum(is_document) - 1, mask=~is_document)
    names = pa.repeat(batch_name(ledger), len(ledger))
    return ledger.append_column("batch", names).append_column("row", rows)


def deal(ledger: pa.Table, pieces: int) -> Iterator[pa.Table]:
    """Cut a ledger so that equal keys fall into the same piece."""
    keys = ledger["key"].to_pylist()
    hashes = np.array([zlib.crc32(key.encode()) if key else i for i, key in enumerate(keys)])
    return (ledger.filter(hashes % pieces == piece) for piece in range(pieces))


def judge(ledgers: Iterable[pa.Table], settings: CorpusSettings) -> Verdict:
    """Settle addressed ledgers that hold every occurrence of their keys."""
    if not (tables := list(ledgers)):
        return Verdict()
    ledger = pa.concat_tables(tables)
    frequencies = pc.value_counts(ledger["key"].drop_null())
    repeated = frequencies.field("values").filter(pc.greater(frequencies.field("counts"), 1))
    is_repeated = pc.is_in(ledger["key"], repeated)
    labels = ledger["labels"].filter(pc.and_not(ledger["row"].is_valid(), is_repeated))
    verdict = Verdict(
        documents=len(labels),
        unlabelled=labels.null_count,
        labels=_tally(pc.list_flatten(labels)),
        skipped=_tally(ledger["reason"].drop_null()),
        rejects=ledger.filter(pc.equal(ledger["kind"], "bad")).select(REJECTS.names).to_pylist(),
    )
    occurrences = defaultdict(list)
    for row in ledger.filter(is_repeated).to_pylist():
        occurrences[row["key"]].append(row)
    for rows in occurrences.values():
        rows.sort(key=lambda row: (name_order(row["file"]), row["number"]))
        _settle(rows, verdict, settings)
    return verdict


def _tally(values: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in pc.value_counts(values).to_pylist()})


def _settle(rows: list[Row], verdict: Verdict, settings: CorpusSettings) -> None:
    """Go through one key's rows in order, leaving at most one document."""

    def drop(row: Row, reason: str) -> None:
        verdict.dropped.setdefault(row["batch"], []).append(row["row"])
        verdict.skipped[reason] += 1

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
                verdict.relabelled.setdefault(kept["batch"], []).append(change)
        elif row["kind"] == kept["kind"] == "citation":
            older, kept = (row, kept) if row["version"] < kept["version"] else (kept, row)
            drop(older, "replaced")
        elif (row["digest"], row["labels"]) == (kept["digest"], kept["labels"]):
            drop(row, "duplicate")
        elif settings.later_wins and row["file"] != kept["file"]:
            drop(kept, "replaced")
            kept = row
        else:
            verdict.rejects.append(_conflict(kept, row, settings))
            drop(row, "conflicting id")
    if kept:
        verdict.documents += 1
        verdict.unlabelled += kept["labels"] is None
        verdict.labels.update(kept["labels"] or ())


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
