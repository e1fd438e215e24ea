"""Features that are known only by a hash: negated terms, runs of characters, and pairs of terms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, look_up, ranges, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.text.strings import Strings
from termsets_spark.text.tokens import Tokens

_NEGATORS = pa.array(["no", "not", "never", "without", "cannot", "nor", "neither", "non"])
# The apostrophe of "isn't" leaves one of these, and then a "t".
_STUMPS = "aren can couldn didn doesn don hadn hasn haven isn shouldn wasn weren won wouldn"
_CONTRACTED = pa.array(_STUMPS.split())
# A negation reaches so many words ahead, and a term is paired with so many that follow it.
_SCOPE, _WINDOW = 4, 12
_SHORTEST, _LONGEST = 3, 5


@dataclass(frozen=True)
class Grams:
    """One family's occurrences in a batch of documents."""

    keys: Array  # not always distinct
    stream: Array  # each occurrence, as a position in `keys`
    starts: Array  # (documents + 1,) each document's run in `stream`
    tokens: Array  # (members, occurrences) the tokens that each was made from

    @classmethod
    def of(cls, family: str, tokens: Tokens, term_of: Array) -> Grams:
        """`term_of` gives the term of each of the tokens' words, or −1."""
        if family == "characters":
            keys, firsts = _characters(tokens.words)
            lengths = look_up(np.diff(firsts), tokens.stream)
            stream = ranges(look_up(firsts, tokens.stream), lengths).astype(np.int32)
            places = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)[None]
        else:
            terms = look_up(term_of, tokens.stream)
            places = (_negated if family == "negated" else _pairs)(tokens, terms)
            members = terms[places[: 1 if family == "negated" else 2]].astype(np.uint64)
            keys = members.min(axis=0) << np.uint64(32) | members.max(axis=0)
            stream = np.arange(len(keys), dtype=np.int32)
        return cls(keys, stream, np.searchsorted(places[0], tokens.starts), places)


def _negated(tokens: Tokens, terms: Array) -> Array:
    """(3, terms) each negated term's place, and the first and last token of its negation."""

    def among(words: pa.Array) -> Array:
        return np.flatnonzero(look_up(pc.is_in(tokens.words, words).to_numpy(False), tokens.stream))

    contracted = among(_CONTRACTED)
    contracted = contracted[contracted + 1 < len(terms)] + 1
    is_t = pc.equal(tokens.words.take(tokens.stream[contracted]), "t").to_numpy(False)
    negators = np.concatenate([among(_NEGATORS), contracted[is_t]])
    negators, places = _following(negators, tokens.starts, _SCOPE)
    places, first = np.unique(places, return_index=True)
    negators = negators[first]
    stumps = negators - np.isin(negators, contracted[is_t])
    return np.array([places, stumps, negators])[:, terms[places] >= 0]


def _pairs(tokens: Tokens, terms: Array) -> Array:
    known = np.flatnonzero(terms >= 0)
    starts = np.searchsorted(known, tokens.starts)
    return known[_following(np.arange(len(known)), starts, _WINDOW)]


def _following(places: Array, starts: Array, most: int) -> Array:
    """(2, pairs) each place beside each of the next few in its document."""
    lengths = np.minimum(starts[np.searchsorted(starts, places, "right")] - places - 1, most)
    return np.array([np.repeat(places, lengths), ranges(places + 1, lengths)])


def _characters(words: pa.Array) -> tuple[Array, Array]:
    """The keys of the runs of characters in each word, with its edges, and where a word's start."""
    source, bounds = Strings.of(pc.binary_join_element_wise(" ", words, " ", ""))
    keys = np.empty((_LONGEST - _SHORTEST + 1) * len(source), np.uint64)
    counts = np.zeros(len(words), np.int64)
    _hash_characters(source, bounds, keys, counts)
    return keys[: counts.sum()], starts_of(counts)


@kernel
def _hash_characters(source: bytes, bounds: Array, keys: Array, counts: Array) -> None:
    used = 0
    for word in range(len(counts)):
        end = bounds[word + 1]
        for first in range(bounds[word], end):
            state, length = np.uint64(0), 0
            # In UTF-8, a byte from 128 to 191 continues a character.
            for at in range(first, first if source[first] >> 6 == 2 else end):
                state = (state ^ np.uint64(source[at])) * np.uint64(0x9E3779B97F4A7C15)
                state ^= state >> np.uint64(32)
                if at + 1 == end or source[at + 1] >> 6 != 2:
                    length += 1
                    if length >= _SHORTEST:
                        keys[used] = state
                        used, counts[word] = used + 1, counts[word] + 1
                    if length == _LONGEST:
                        break
