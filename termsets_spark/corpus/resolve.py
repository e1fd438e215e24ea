"""Step 4: turn the batches of all files into the final corpus."""

import dataclasses
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.corpus.ledger import REJECTS, Verdict, addressed, batch_name, deal, judge
from termsets_spark.corpus.read import Batch
from termsets_spark.corpus.record import SCHEMA
from termsets_spark.engine import LocalEngine, Shards
from termsets_spark.settings.corpus import CorpusSettings
from termsets_spark.storage.tables import reserve_table, write

T = TypeVar("T")


@dataclass(frozen=True)
class Loaded(Generic[T]):
    """A corpus, cached on the engine, and what happened on the way."""

    shards: Shards[T]
    documents: int
    unlabelled: int  # Documents whose labels are unknown.
    labels: dict[str, int]  # Documents with each label, most frequent first, ties by name.
    skipped: dict[str, int]  # Records and files that were left out, replaced or deleted, by reason.
    rejects: str | None  # The file that bad records went to, if there were any.
    cached: Shards[Any]

    def release(self) -> None:
        """Free the cache."""
        self.cached.release()


def resolve(
    batches: Shards[Batch[T]],
    settings: CorpusSettings,
    *,
    relabel: bool = True,
    small: bool = False,
) -> Loaded[T]:
    """Settle repeated ids, apply deletions and keep the most frequent labels.

    With `relabel`, the documents' `labels` are the corpus's own, to be merged and cut. With
    `small`, the ledgers are judged on the driver, which saves a shuffle.
    """
    cached: Shards[Any] = batches.cache()
    try:
        verdict = _verdict(cached, settings, small)
        _set_aside(verdict, settings)
    except BaseException:
        cached.release()
        raise
    ranked = sorted(verdict.labels.items(), key=lambda item: (-item[1], item[0]))
    labels = dict(ranked[: settings.top_labels or None])
    kept = list(labels) if relabel and len(labels) < len(ranked) else None
    shards = cached.flat_map(
        partial(_amend, verdict.dropped, verdict.relabelled if relabel else {}, kept)
    )
    if verdict.dropped or kept:
        # Training makes many passes, and each would otherwise amend the batches again.
        shards = shards.cache()
        shards.map(lambda _: 0).reduce(operator.add)
        cached.release()
        cached = shards
    skipped = dict(sorted(verdict.skipped.items()))
    rejects = settings.rejects if verdict.rejects else None
    return Loaded(shards, verdict.documents, verdict.unlabelled, labels, skipped, rejects, cached)


def _verdict(batches: Shards[Batch[T]], settings: CorpusSettings, small: bool) -> Verdict:
    if small:
        gathered = batches.map(lambda batch: [addressed(batch.ledger)]).reduce(operator.add)
        return judge(gathered or [], settings)
    ledgers = batches.map(lambda batch: addressed(batch.ledger))
    verdicts = ledgers.regroup(deal, partial(judge, settings=settings))
    return verdicts.reduce(operator.add) or Verdict()


def reserve_rejects(settings: CorpusSettings, source: str) -> None:
    """Refuse, before reading, a file for bad records that holds anything else."""
    reserve_table(settings.rejects, REJECTS, source, remedy="Move it, or set corpus.rejects.")


def _set_aside(verdict: Verdict, settings: CorpusSettings) -> None:
    if verdict.rejects:
        rows = sorted(verdict.rejects, key=lambda row: (row["file"], row["line"]))
        table = pa.Table.from_pylist(rows, REJECTS)
        write(LocalEngine(1).shards([table]), settings.rejects, REJECTS)


def _amend(
    dropped: dict[str, list[int]],
    relabelled: dict[str, list[tuple[int, list[str]]]],
    kept: list[str] | None,
    batch: Batch[Any],
) -> Iterator[Any]:
    """A batch's documents as the verdict leaves them, if it leaves any."""
    documents, name = batch.documents, batch_name(batch.ledger)
    if documents is None:
        return
    if name in relabelled or name in dropped or kept:
        ledger = addressed(batch.ledger)
        labels = ledger["labels"].filter(ledger["row"].is_valid()).combine_chunks()
        if name in relabelled:
            merged = dict(enumerate(labels.to_pylist())) | dict(relabelled[name])
            labels = pa.array(merged.values(), labels.type)
        if name in relabelled or kept:
            documents = _with_labels(documents, _only(labels, kept) if kept else labels)
        if name in dropped:
            rows = np.delete(np.arange(len(labels)), dropped[name])
            if not len(rows):
                return
            documents = documents.take(rows)
    yield documents


def _only(labels: pa.ListArray, kept: list[str]) -> pa.ListArray:
    wanted = pc.is_in(labels.values, pa.array(kept))
    wanted_before = np.concatenate([[0], np.cumsum(wanted.to_numpy(zero_copy_only=False))])
    offsets = pa.array(wanted_before[labels.offsets.to_numpy()], pa.int32())
    return pa.ListArray.from_arrays(offsets, labels.values.filter(wanted), mask=labels.is_null())


def _with_labels(documents: Any, labels: pa.ListArray) -> Any:
    if not isinstance(documents, pa.Table):
        return dataclasses.replace(documents, labels=labels)
    position = documents.column_names.index("labels")
    return documents.set_column(position, SCHEMA.field("labels"), labels)
