"""Hashes by which a model recognises its training documents without keeping them."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array
from termsets_spark.engine import Shards
from termsets_spark.text.keys import document_keys, text_keys
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import Tokens

# A megabyte of hashes. Past that only the lowest are kept, which are a random sample.
MOST = 1 << 17


@dataclass(frozen=True)
class Fingerprints:
    """They add across batches, in any order.

    A number that the vocabulary has dropped, such as an account's, is not hashed. Otherwise anyone
    who knew the rest of a text could find it by trying every value.
    """

    digest: int  # of all the documents' words and labels
    hashes: Array  # of their texts, sorted

    @classmethod
    def of(cls, tokens: Shards[Tokens], words: pa.Array) -> Fingerprints:
        """Of the labelled documents, given the readable words of their vocabulary."""
        total = tokens.map(partial(_of_batch, numbers_among(words))).reduce(cls.__add__)
        assert total is not None
        return total

    def __add__(self, other: Fingerprints) -> Fingerprints:
        hashes = _lowest(np.concatenate([self.hashes, other.hashes]))
        return Fingerprints((self.digest + other.digest) % 2**64, hashes)

    def compare(self, tokens: Tokens, numbers: pa.Array) -> Array:
        """How many of these documents the hashes could show to be in training, and how many are."""
        hashes = _text_hashes(tokens, numbers)
        untested = (hashes > self.hashes[-1]).sum() if len(self.hashes) >= MOST else 0
        found = np.searchsorted(self.hashes, hashes, "right") - np.searchsorted(self.hashes, hashes)
        return np.array([len(tokens) - untested, found.sum()])


def numbers_among(words: pa.Array) -> pa.Array:
    """The words that hold a digit."""
    unusual = words.filter(pc.invert(pc.utf8_is_alpha(words)))
    return unusual.filter(pc.match_substring_regex(unusual, r"\pN"))


def _of_batch(numbers: pa.Array, batch: Tokens) -> Fingerprints:
    tokens = batch.labelled()
    return Fingerprints(int(document_keys(tokens).sum()), _lowest(_text_hashes(tokens, numbers)))


def _text_hashes(tokens: Tokens, shown: pa.Array) -> Array:
    """One for each text that has words. All numbers but those `shown` count as the same."""
    numbers = numbers_among(tokens.words)
    dropped = numbers.filter(pc.invert(pc.is_in(numbers, shown)))
    words = pc.if_else(pc.is_in(tokens.words, dropped), "#", tokens.words)
    keys = text_keys(dataclasses.replace(tokens, spellings=Strings.of(words)))
    return keys[np.diff(tokens.starts) > 0]


def _lowest(hashes: Array) -> Array:
    ordered = np.sort(hashes, kind="stable")  # which merges sorted runs in linear time
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))[:MOST]
