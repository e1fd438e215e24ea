"""Find which training documents have changed since a version, and fetch what an update needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, starts_of
from termsets_spark.engine import LocalEngine
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.budget import Budget
from termsets_spark.refresh.entries import Entries
from termsets_spark.refresh.learned import Learned, missing_from
from termsets_spark.refresh.update.change import Delivery
from termsets_spark.text.keys import document_keys, hash_strings, text_part
from termsets_spark.text.lexicon import count_words
from termsets_spark.text.strings import Strings
from termsets_spark.text.table import KeyTable
from termsets_spark.text.tokens import Tokens, concatenate

# The sample of unchanged documents has so many for each changed one, and at least so many.
_SAMPLED_EACH, FEWEST_SAMPLED = 3, 20_000
# What an update holds of each token at hand: its counts and its vectors, in a few copies.
_BYTES_A_TOKEN = 100


class Retrain(Exception):
    """An update will not do, for the reason given."""


@dataclass(frozen=True)
class Difference:
    """Between the documents that a version learned and those that its successor should."""

    before: Learned
    training: list[Entries]
    keys: Array  # of the training documents, end to end
    added: Array  # for each of those, whether it is new
    removed: Array  # positions in `before`

    @classmethod
    def of(cls, before: Learned, training: list[Entries]) -> Difference:
        keys = np.concatenate([batch.keys() for batch in training])
        gone = np.flatnonzero(missing_from(before.keys, keys))
        return cls(before, training, keys, missing_from(keys, before.keys), gone)

    @property
    def size(self) -> int:
        return int(self.added.sum()) + len(self.removed)

    def among(self, wanted: Array) -> list[Entries]:
        """Some of the training documents."""
        cuts = starts_of(np.array(list(map(len, self.training))))[1:-1]
        return list(map(Entries.only, self.training, np.split(wanted, cuts)))

    def delivery(
        self, stored: Iterable[Entries], names: Sequence[str], labels: LabelSpace, budget: Budget
    ) -> Delivery:
        """`stored` has all documents that the store has words of. `names` are the old labels."""
        sampled = self._sampled(budget)
        removed = self._removed(stored, names)
        added = _in_order(LocalEngine().shards(self.among(self.added)).map(_tokens))
        words = pc.unique(pa.concat_arrays([removed.words, added.words]))
        table = KeyTable.of(hash_strings(words))

        def scan(job: tuple[Entries, Entries]) -> tuple[Tokens, Array, Array]:
            batch, drawn = job
            tokens = batch.tokens()
            counts, hashes = count_words(tokens)
            sample = tokens.take(np.searchsorted(batch.rows, drawn.rows))
            return sample, table.find(hashes), counts["documents"].to_numpy()

        sample, holders = [], np.zeros(len(words) + 1, np.int64)
        jobs = list(zip(self.training, self.among(sampled), strict=True))
        for drawn, places, documents in LocalEngine().shards(jobs).map(scan):
            sample.append(drawn)
            holders[places] += documents
        counted = pa.table({"key": words, "documents": holders[:-1]}).sort_by("key")
        return Delivery(removed, added, _in_order(sample), counted, len(self.keys), labels)

    def _sampled(self, budget: Budget) -> Array:
        """A draw that depends on the documents alone, and differs from one delivery to the next."""
        kept = np.flatnonzero(~self.added)
        length = sum(batch.lengths.sum() for batch in self.training) / len(self.keys)
        room = int(budget.size / (_BYTES_A_TOKEN * max(length, 1))) - self.size
        if room < min(2 * self.size, len(kept)):
            raise Retrain("the changed documents need more than train.memory")
        count = min(max(_SAMPLED_EACH * self.size, FEWEST_SAMPLED), room, len(kept))
        random, sampled = np.random.default_rng(self.keys.sum()), np.zeros_like(self.added)
        sampled[random.choice(kept[np.argsort(self.keys[kept])], count, replace=False)] = True
        return sampled

    def _removed(self, stored: Iterable[Entries], names: Sequence[str]) -> Tokens:
        """With the words of any stored copy of each, and the labels that it was learned with."""
        wanted, found = self.removed, [self.training[0].take(np.empty(0, np.int64))]
        for batch in stored:
            rows = KeyTable.of(text_part(batch.texts)).find(text_part(self.before.keys[wanted]))
            labels = self.before.labels_of(wanted[rows >= 0], names)
            found.append(replace(batch.take(rows[rows >= 0]), labels=labels))
            if not len(wanted := wanted[rows < 0]):
                return _in_order(LocalEngine().shards(found).map(_tokens))
        raise Retrain("some documents to take out are no longer in the store")


def _tokens(batch: Entries) -> Tokens:
    """No pack is read for no documents."""
    if len(batch):
        return batch.tokens()
    none = np.empty(0, np.int32)
    return Tokens(batch.labels, Strings.of([]), none, np.zeros(1, np.int64), batch.leads)


def _in_order(parts: Iterable[Tokens]) -> Tokens:
    """An order that does not depend on the files."""
    tokens = concatenate(list(parts))
    return tokens.take(np.argsort(document_keys(tokens)))
