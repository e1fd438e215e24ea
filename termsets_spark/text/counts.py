"""Per-document counts of each family of features."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import ZEROS, Array, as_csr
from termsets_spark.kernels import kernel
from termsets_spark.text.grams import Grams
from termsets_spark.text.table import search
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import FORMS, TERMS, Vocabulary

# Family to (documents, width) counts. A row lists its features in order of first occurrence.
Counts = dict[str, csr_array]
MOST = 2**16 - 1
NO_BIGRAM = np.uint64(2**64 - 1)
SUBLINEAR = (1 + np.log(np.arange(MOST + 1).clip(1))).astype(np.float32)
# The families with one occurrence a token. Kernels know them by these numbers.
_KINDS = {family: kind for kind, family in enumerate((*FORMS, "lead", "bigrams"))}
_LEAD, _BIGRAMS = _KINDS["lead"], _KINDS["bigrams"]


class Occurrences(NamedTuple):
    """Where one family's features occur in a batch of documents."""

    stream: Array  # each occurrence, as a position in `columns`
    columns: Array  # −1 for what is no feature
    firsts: Array  # each document's run in `stream`
    ends: Array
    leads: Array  # how many at the start of each run count `boost` times
    boost: int
    width: int
    # (members, occurrences) the tokens that each is made from, if the stream is not of tokens.
    sources: Array | None = None

    def counts(self) -> csr_array:
        return as_csr(*_count_runs(*self[:6], ZEROS.at_least(self.width + 1)), self.width)


def count_features(tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str]) -> Counts:
    """Count features. One in the title counts `text.title_weight` times, up to `MOST` in all."""
    families, widths, context = tuple(families), vocabulary.widths, _context(tokens, vocabulary)
    room = ZEROS.at_least(max(widths.values()) + 1)
    counted = iter(_count_kinds(_kinds(families), room, *context))
    return {
        family: as_csr(*next(counted), widths[family])
        if family in _KINDS
        else _grams(family, tokens, vocabulary, context[0]).counts()
        for family in families
    }


def occurrences(
    tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str]
) -> Iterator[tuple[str, Occurrences]]:
    context = _context(tokens, vocabulary)
    for family in families:
        if family in _KINDS:
            yield family, Occurrences(*_locate(_KINDS[family], *context), vocabulary.width(family))
        else:
            yield family, _grams(family, tokens, vocabulary, context[0])


def _context(tokens: Tokens, vocabulary: Vocabulary) -> tuple[Any, ...]:
    """What `_locate` needs besides a kind."""
    columns, boost = vocabulary.columns(tokens.spellings), int(vocabulary.settings.title_weight)
    return columns, tokens.stream, tokens.starts, tokens.leads, vocabulary.bigram_table.slots, boost


@cache
def _kinds(families: tuple[str, ...]) -> Array:
    return np.array([_KINDS[family] for family in families if family in _KINDS], np.int64)


def _grams(family: str, tokens: Tokens, vocabulary: Vocabulary, columns: Array) -> Occurrences:
    grams, width = Grams.of(family, tokens, columns[TERMS]), vocabulary.width(family)
    found, runs = vocabulary.tables[family].find(grams.keys), (grams.starts, grams.starts[1:])
    return Occurrences(grams.stream, found, *runs, tokens.leads, 1, width, grams.tokens)


@kernel
def _locate(
    kind: int, columns: Array, stream: Array, starts: Array, leads: Array, slots: Array, boost: int
) -> tuple[Array, Array, Array, Array, Array, int]:
    """The first fields of a family's `Occurrences`."""
    if kind == _LEAD:
        return stream, columns[TERMS], starts, starts[:-1] + leads, leads, 1
    if kind == _BIGRAMS:
        places, keys = adjacent_terms(stream, columns[TERMS], starts, leads)
        return places, search(slots, keys), starts, starts[1:], leads, boost
    return stream, columns[kind], starts, starts[1:], leads, boost


@kernel
def _count_kinds(kinds: Array, running: Array, *context: Any) -> list[tuple[Array, Array, Array]]:
    """One call for all, as a call takes longer than counting a lone document does."""
    counted = []
    for kind in kinds:
        stream, column_of, firsts, ends, leads, boost = _locate(kind, *context)
        counted.append(_count_runs(stream, column_of, firsts, ends, leads, boost, running))
    return counted


@kernel
def _count_runs(
    stream: Array,
    column_of: Array,
    firsts: Array,
    ends: Array,
    leads: Array,
    boost: int,
    running: Array,
) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(leads) + 1, np.int32)
    columns, values = np.empty(len(stream) + 1, np.int32), np.empty(len(stream), np.uint16)
    used = np.uint64(0)
    running[0] = 1  # tokens without a column land here, and never look new
    for document in range(len(leads)):
        first, lead = used, leads[document]
        for position, word in enumerate(stream[firsts[document] : ends[document]]):
            column = column_of[np.uint32(word)]
            slot = np.uint32(column + 1)
            columns[used] = column
            used += np.uint64(running[slot] == 0)
            running[slot] = min(running[slot] + (boost if position < lead else 1), MOST)
        for entry in range(first, used):
            slot = np.uint32(columns[entry] + 1)
            values[entry], running[slot] = running[slot], 0
        starts[document + 1] = used
    running[0] = 0
    return starts, columns[:used].copy(), values[:used].copy()


@kernel
def adjacent_terms(
    words: Array, term_of: Array, starts: Array, leads: Array
) -> tuple[Array, Array]:
    """For each token, the position among the keys of the bigram that starts there; and the keys.

    A key is as `vocabulary.bigram_keys` makes it. The first is no bigram's, and serves each token
    that starts none. No bigram spans the end of the title.
    """
    stream, keys = np.empty_like(words), np.empty(len(words) + 2, np.uint64)
    keys[0], used = NO_BIGRAM, np.uint64(1)
    for document in range(len(leads)):
        first, end = starts[document], starts[document + 1]
        for start, stop in ((first, first + leads[document]), (first + leads[document], end)):
            following = np.int32(-1)
            for at in range(stop - 1, start - 1, -1):
                term = term_of[np.uint32(words[np.uint64(at)])]
                found = np.uint64((term | following) >= 0)
                keys[used], stream[np.uint64(at)] = np.int64(term) << 32 | following, used * found
                used, following = used + found, term
    return stream, keys[:used]
