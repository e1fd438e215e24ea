"""Find texts that are near copies of one another, by MinHash, in about linear time.

A model that has seen one of them knows the others' labels, so validation must keep them together.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array, look_up
from termsets_spark.engine import Shards
from termsets_spark.kernels import kernel
from termsets_spark.progress import log
from termsets_spark.text.keys import hash_runs, key_limit, text_keys, text_part
from termsets_spark.text.tokens import Tokens

# Texts are near copies if so many of their hashes agree: about 70% of their words and bigrams.
_HASHES, _AGREEING = 32, 23
_FACTORS = np.random.default_rng(0).integers(2**32, size=_HASHES, dtype=np.uint32) | np.uint32(1)
# A text's key and hashes, twice while they are sorted, and its place in that order.
_BYTES_A_TEXT = 2 * (8 + 2 * _HASHES) + 16

# The texts' keys, and their (texts, hashes) signatures.
Signed = tuple[Array, Array]


@dataclass(frozen=True)
class NearCopies:
    """Each set of near copies follows its leader, the text with the lowest key."""

    followers: Array  # the `text_part` of their keys, sorted
    leader_keys: Array

    @classmethod
    def of(cls, tokens: Shards[Tokens], documents: int, room: int) -> NearCopies:
        """Within `room` bytes. If that is too little, only a sample of the texts is compared."""
        return cls.among(tokens.map(_signed), documents, room)

    @classmethod
    def among(cls, texts: Shards[Signed], documents: int, room: int) -> NearCopies:
        """`of`, for texts that are already signed."""
        share = room / (_BYTES_A_TEXT * documents)
        if share < 1:
            log.warning(
                "train.memory allows a search for near copies in %.0f%% of the texts", 100 * share
            )
        parts = texts.map(lambda batch: [_up_to(key_limit(share), *batch)]).reduce(list.__add__)
        keys, signatures = map(np.concatenate, zip(*parts or (), strict=True))
        keys, firsts = np.unique(keys, return_index=True)
        signatures, leaders = signatures[firsts], np.arange(len(keys))
        # Texts that agree on four hashes are neighbours once they are sorted by those.
        for band in signatures.view(np.uint64).T:
            _join_neighbours(signatures, np.argsort(band, kind="stable"), leaders)
        while (leaders[leaders] != leaders).any():
            leaders = leaders[leaders]
        follows = leaders != np.arange(len(keys))
        return cls(text_part(keys[follows]), keys[leaders[follows]])

    def leaders(self, keys: Array) -> Array:
        """The key of each text's leader, or its own. A document's key serves as its text's."""
        if not len(self.followers):
            return keys
        places = np.searchsorted(self.followers, text_part(keys)) % len(self.followers)
        return np.where(self.followers[places] == text_part(keys), self.leader_keys[places], keys)


def _signed(tokens: Tokens) -> Signed:
    return text_keys(tokens), signatures_of(tokens)


def signatures_of(tokens: Tokens) -> Array:
    lowest = np.full((len(tokens), _HASHES), 2**32 - 1, np.uint32)
    words = look_up(hash_runs(*tokens.spellings).astype(np.uint32), tokens.stream)
    _min_hash(words, tokens.starts, _FACTORS, lowest)
    return lowest.astype(np.uint16)


def _up_to(limit: np.uint64, keys: Array, signatures: Array) -> Signed:
    return keys[keys <= limit], signatures[keys <= limit]


@kernel
def _min_hash(words: Array, starts: Array, factors: Array, lowest: Array) -> None:
    for row in range(len(lowest)):
        least = lowest[row]
        for at in range(starts[row], starts[row + 1]):
            word = words[at]
            before = words[at - 1] if at > starts[row] else np.uint32(0)
            bigram = np.uint32(np.uint32(before * np.uint32(0x9E3779B1)) + word)
            for n in range(len(factors)):
                least[n] = min(
                    least[n], np.uint32(word * factors[n]), np.uint32(bigram * factors[n])
                )


@kernel
def _join_neighbours(signatures: Array, order: Array, leaders: Array) -> None:
    for at in range(1, len(order)):
        one, other, agreeing = order[at - 1], order[at], 0
        for n in range(signatures.shape[1]):
            agreeing += signatures[one, n] == signatures[other, n]
        if agreeing >= _AGREEING:
            while leaders[one] != one:
                leaders[one] = one = leaders[leaders[one]]
            while leaders[other] != other:
                leaders[other] = other = leaders[leaders[other]]
            leaders[max(one, other)] = min(one, other)
