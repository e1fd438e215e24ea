"""What every view is fitted to: the training documents, their labels and their folds."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from termsets_spark.arrays import return_freed_memory
from termsets_spark.engine import Engine, Shards, thread_map
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.budget import Budget
from termsets_spark.learn.chunks import BatchFile, in_memory, on_disk
from termsets_spark.learn.crossval import Chunks
from termsets_spark.learn.feature_counts import FeatureCounts
from termsets_spark.learn.folds import Folds
from termsets_spark.progress import stage
from termsets_spark.settings.resolve import resolve
from termsets_spark.settings.schema import Settings
from termsets_spark.storage.scratch import scratch
from termsets_spark.text.batch import Batch
from termsets_spark.text.lexicon import learn_vocabulary
from termsets_spark.text.summary import Summary
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary

T = TypeVar("T")
U = TypeVar("U")

_SLICE = 50_000
_LABELS_FOR_EXECUTORS = 100


@dataclass(frozen=True)
class TrainingData:
    """A copy with other settings, from `dataclasses.replace`, reuses what this one has counted."""

    engine: Engine
    settings: Settings
    summary: Summary
    labels: LabelSpace
    vocabulary: Vocabulary
    batches: Shards[Batch]
    cleanup: ExitStack
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def budget(self) -> Budget:
        return Budget.of(self.settings)

    @property
    def folds(self) -> Folds:
        """Cross-validation, or on a large corpus one slice of at most a tenth."""
        options, documents = self.settings.train, self.summary.documents
        if not self.settings.decision.calibrate:
            return Folds()
        if documents > options.slice_above:
            return Folds(max(math.ceil(documents / _SLICE), 10), 1)
        return Folds(options.folds, options.folds)

    @property
    def size(self) -> int:
        """The bytes of all the counts."""
        if "size" not in self.cache:
            self.cache["size"] = self.batches.map(lambda batch: batch.size).reduce(operator.add)
        return self.cache["size"]

    def without_folds(self) -> TrainingData:
        """For work that fits no classifier, and so needs no validation."""
        plain = {"decision.calibrate": False, "decision.favour": "balanced"}
        return dataclasses.replace(self, settings=resolve(self.settings, plain))

    def feature_counts(self, families: Collection[str]) -> Iterator[FeatureCounts]:
        """Counts of at least these families for one run of labels after another, within budget."""
        folds = self.folds
        if (known := self.cache.get(folds)) and known.usage.keys() >= set(families):
            yield known
            return
        per_document = len(families) * self.summary.tokens / self.summary.documents
        width = sum(map(self.vocabulary.width, families)) * (folds.held + 1)
        entries = np.minimum(self.labels.counts * per_document, width)
        for run in self.budget.runs(entries, len(folds.fits)):
            count = partial(FeatureCounts.of, run, folds, families=families)
            return_freed_memory()
            counts = self.batches.map(count).reduce(operator.add)
            assert counts
            if len(run) == len(self.labels):
                self.cache[folds] = counts
            yield counts
            del counts  # before the next run is counted

    def chunks(self) -> Chunks:
        """The documents, gathered where classifiers are fitted."""
        if "chunks" not in self.cache:
            with stage("Gathering counts"):
                self.cache["chunks"] = self._gather()
        held_out = self.summary.documents * self.folds.held / self.folds.groups
        share = self.budget.validation(len(self.labels)) / max(held_out, 1)
        return Chunks(self.cache["chunks"], self.folds.of, share, self.budget.size / 2)

    def validation(self) -> Iterator[Batch]:
        """The documents that get out-of-fold scores, in the order of those scores."""
        gathered = self.chunks()
        for fold in range(self.folds.held):
            for chunk in gathered:
                yield chunk.take(gathered.validation_rows(chunk, fold))

    def run(self, function: Callable[[T], U], jobs: Sequence[T]) -> Iterable[U]:
        """Run small jobs where the chunks are. What the function holds is broadcast once."""
        return_freed_memory()
        if not self._on_executors:
            return thread_map(function, jobs, self.budget.threads)
        numbered = self.engine.shards(list(enumerate(jobs)))
        done = numbered.map(lambda job: {job[0]: function(job[1])}).reduce(operator.or_) or {}
        return [done[number] for number in range(len(jobs))]

    @property
    def _on_executors(self) -> bool:
        many = self.engine.remote and len(self.labels) >= _LABELS_FOR_EXECUTORS
        return {"driver": False, "executors": True, "auto": many}[self.settings.train.fit_on]

    def _gather(self) -> Sequence[Batch | BatchFile]:
        count = math.ceil(self.size / self.budget.chunk)
        if self.budget.holds(self.size) and not self._on_executors:
            return in_memory(self.batches, count)
        workers = self.engine if self._on_executors else None
        return on_disk(self.batches, count, self.cleanup.enter_context(scratch()), workers)


@contextmanager
def encoded(
    engine: Engine, tokens: Shards[Tokens], summary: Summary, labels: LabelSpace, settings: Settings
) -> Iterator[TrainingData]:
    """Learn a vocabulary, and keep the labelled documents as counts for the length of the block."""
    budget = Budget.of(settings)
    known = tokens.flat_map(lambda batch: filter(len, [batch.labelled()]))
    bigrams = budget.bigrams if "bigrams" in settings.families else 0
    vocabulary = learn_vocabulary(known, settings.text, budget.words, bigrams)
    return_freed_memory()
    encode = partial(
        Batch.labelled, vocabulary=vocabulary, families=settings.families, labels=labels.names
    )
    batches = known.map(encode).cache()
    with ExitStack() as cleanup:
        cleanup.callback(batches.release)
        yield TrainingData(engine, settings, summary, labels, vocabulary, batches, cleanup)
