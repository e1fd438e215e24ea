"""Training and test documents, as tokens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow.compute as pc

from termsets_spark.arrays import Array
from termsets_spark.engine import Shards
from termsets_spark.text.keys import document_keys, group_of, hash_strings, text_keys
from termsets_spark.text.summary import Summary, summarise
from termsets_spark.text.tokens import Tokens

# It shares no factor with the usual numbers of folds, which are drawn from the same keys.
_GROUPS, _HELD = 101, 34


@dataclass(frozen=True)
class Split:
    """What cells learn from, and what they are scored on."""

    train: Shards[Tokens]
    test: Shards[Tokens]

    @cached_property
    def summary(self) -> Summary:
        summary = summarise(self.train)
        summary.check()
        return summary

    @cached_property
    def test_summary(self) -> Summary:
        return summarise(self.test)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any word or label, but not with the documents' order or files."""
        sums = (half.map(_checksum).reduce(np.add) for half in (self.train, self.test))
        return str([np.asarray(total).tolist() for total in sums])

    @cached_property
    def validation(self) -> Split:
        """The training documents alone, with a third of them held out."""
        return Split(*(self.train.flat_map(partial(_part, held)) for held in (False, True)))


def _checksum(batch: Tokens) -> Array:
    tokens = batch.labelled()
    keys = document_keys(tokens)
    # A key keeps only a few bits for the labels, so they are summed again in full.
    owners = np.repeat(keys, pc.list_value_length(tokens.labels).to_numpy())
    labels = (owners | np.uint64(1)) * hash_strings(tokens.labels.flatten())
    return np.array([len(keys), keys.sum(), labels.sum()], np.uint64)


def _part(held: bool, batch: Tokens) -> Iterator[Tokens]:
    tokens = batch.labelled()
    rows = np.flatnonzero((group_of(text_keys(tokens), _GROUPS) < _HELD) == held)
    if len(rows):
        yield tokens.take(rows)
