"""Training and test documents, as tokens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow.compute as pc

from termsets_spark.arrays import Array
from termsets_spark.engine import Shards
from termsets_spark.errors import UserError
from termsets_spark.progress import log
from termsets_spark.text.keys import document_keys, hash_strings, lots, text_keys
from termsets_spark.text.tokens import Tokens
from termsets_spark.train.census import Census, overlap

# It shares no factor with the usual numbers of folds, which are drawn from the same keys.
_LOTS, _HELD = 101, 34


@dataclass(frozen=True)
class Split:
    """What cells learn from, and what they are scored on."""

    train: Shards[Tokens]
    test: Shards[Tokens]

    @cached_property
    def census(self) -> Census:
        census = _census(self.train)
        census.check()
        return census

    @cached_property
    def test_census(self) -> Census:
        return _census(self.test)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any word or label, but not with the documents' order or files."""
        sums = (half.map(_checksum).reduce(np.add) for half in (self.train, self.test))
        return str([np.asarray(total).tolist() for total in sums])

    @cached_property
    def validation(self) -> Split:
        """The training documents alone, with a third of them held out."""
        return Split(*(self.train.flat_map(partial(_part, held)) for held in (False, True)))

    def describe(self) -> None:
        self.census.report()
        log.info("  overlap with the test documents: %s", f"{overlap(self.train, self.test):,}")


def _census(tokens: Shards[Tokens]) -> Census:
    census = tokens.map(Census.of).reduce(Census.__add__)
    if census is None:
        raise UserError("There are too few training documents to choose settings by validation.")
    return census


def _checksum(batch: Tokens) -> Array:
    tokens = batch.labelled()
    keys = document_keys(tokens)
    # A key keeps only a few bits for the labels, so they are summed again in full.
    owners = np.repeat(keys, pc.list_value_length(tokens.labels).to_numpy())
    labels = (owners | np.uint64(1)) * hash_strings(tokens.labels.flatten())
    return np.array([len(keys), keys.sum(), labels.sum()], np.uint64)


def _part(held: bool, batch: Tokens) -> Iterator[Tokens]:
    tokens = batch.labelled()
    rows = np.flatnonzero((lots(text_keys(tokens), _LOTS) < _HELD) == held)
    if len(rows):
        yield tokens.take(rows)
