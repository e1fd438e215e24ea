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

from termsets_spark.corpus import inventory
from termsets_spark.corpus.inventory import REJECTS, Resolution, batch_name, with_positions
from termsets_spark.corpus.read import Parsed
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
    batches: Shards[Parsed[T]],
    settings: CorpusSettings,
    *,
    relabel: bool = True,
    small: bool = False,
) -> Loaded[T]:
    """Resolve repeated ids, apply deletions and keep the most frequent labels.

    With `relabel`, the documents' `labels` are the corpus's own, to be merged and cut. With
    `small`, the inventories are resolved on the driver, which saves a shuffle.
    """
    cached: Shards[Any] = batches.cache()
    try:
        resolution = _resolution(cached, settings, small)
        _write_rejects(resolution, settings)
    except BaseException:
        cached.release()
        raise
    ranked = sorted(resolution.labels.items(), key=lambda item: (-item[1], item[0]))
    labels = dict(ranked[: settings.top_labels or None])
    kept = list(labels) if relabel and len(labels) < len(ranked) else None
    shards = cached.flat_map(
        partial(_apply, resolution.dropped, resolution.relabelled if relabel else {}, kept)
    )
    if resolution.dropped or kept:
        # Training makes many passes, and each would otherwise change the batches again.
        shards = shards.cache()
        shards.map(lambda _: 0).reduce(operator.add)
        cached.release()
        cached = shards
    skipped = dict(sorted(resolution.skipped.items()))
    rejects = settings.rejects if resolution.rejects else None
    return Loaded(
        shards, resolution.documents, resolution.unlabelled, labels, skipped, rejects, cached
    )


def _resolution(batches: Shards[Parsed[T]], settings: CorpusSettings, small: bool) -> Resolution:
    if small:
        gathered = batches.map(lambda batch: [with_positions(batch.inventory)]).reduce(operator.add)
        return inventory.resolve_ids(gathered or [], settings)
    inventories = batches.map(lambda batch: with_positions(batch.inventory))
    resolutions = inventories.regroup(
        inventory.split_by_key, partial(inventory.resolve_ids, settings=settings)
    )
    return resolutions.reduce(operator.add) or Resolution()


def reserve_rejects(settings: CorpusSettings, source: str) -> None:
    """Refuse, before reading, a file for bad records that holds anything else."""
    reserve_table(settings.rejects, REJECTS, source, remedy="Move it, or set corpus.rejects.")


def _write_rejects(resolution: Resolution, settings: CorpusSettings) -> None:
    if resolution.rejects:
        rows = sorted(resolution.rejects, key=lambda row: (row["file"], row["line"]))
        table = pa.Table.from_pylist(rows, REJECTS)
        write(LocalEngine(1).shards([table]), settings.rejects, REJECTS)


def _apply(
    dropped: dict[str, list[int]],
    relabelled: dict[str, list[tuple[int, list[str]]]],
    kept: list[str] | None,
    batch: Parsed[Any],
) -> Iterator[Any]:
    """A batch's documents as the resolution leaves them, if it leaves any."""
    documents, name = batch.documents, batch_name(batch.inventory)
    if documents is None:
        return
    if name in relabelled or name in dropped or kept:
        entries = with_positions(batch.inventory)
        labels = entries["labels"].filter(entries["row"].is_valid()).combine_chunks()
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
