"""Per-document counts of each family of features."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, kernel, sparse_rows
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary

# Family to (documents, width) counts. A row lists its features in order of first occurrence.
Counts = dict[str, csr_array]
MOST = 2**16 - 1
SUBLINEAR = (1 + np.log(np.arange(MOST + 1).clip(1))).astype(np.float32)


def count_features(tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str]) -> Counts:
    """Count features. One in the title counts `text.title_weight` times, up to `MOST` in all."""
    columns = vocabulary.columns(tokens.words)
    ends, boost = tokens.starts[1:], vocabulary.settings.title_weight
    counts = {}
    for family in families:
        width = vocabulary.width(family)
        if family == "lead":
            spec = tokens.stream, columns["terms"], tokens.starts[:-1] + tokens.leads, 1
        elif family == "bigrams":
            stream = _bigram_stream(tokens, columns["terms"], vocabulary)
            spec = stream, np.arange(-1, width, dtype=np.int32), ends, boost
        else:
            spec = tokens.stream, columns[family], ends, boost
        counts[family] = _count(tokens, *spec, width)
    return counts


def _count(
    tokens: Tokens, stream: Array, column_of: Array, ends: Array, boost: int, width: int
) -> csr_array:
    starts = np.zeros(len(tokens) + 1, np.int32)
    columns, values = np.empty(len(stream) + 1, np.int32), np.empty(len(stream), np.uint16)
    tally = np.zeros(width + 1, np.int32)
    _tally(
        stream, column_of, tokens.starts, ends, tokens.leads, boost, tally, starts, columns, values
    )
    return sparse_rows(starts, columns[: starts[-1]].copy(), values[: starts[-1]].copy(), width)


@kernel
def _tally(
    stream: Array,
    column_of: Array,
    firsts: Array,
    ends: Array,
    leads: Array,
    boost: int,
    tally: Array,
    starts: Array,
    columns: Array,
    values: Array,
) -> None:
    used = np.uint64(0)
    tally[0] = 1  # tokens without a column land here, and never look new
    for document in range(len(leads)):
        first, lead = used, leads[document]
        for position, word in enumerate(stream[firsts[document] : ends[document]]):
            column = column_of[np.uint32(word)]
            slot = np.uint32(column + 1)
            columns[used] = column
            used += np.uint64(tally[slot] == 0)
            tally[slot] = min(tally[slot] + (boost if position < lead else 1), MOST)
        for entry in range(first, used):
            slot = np.uint32(columns[entry] + 1)
            values[entry], tally[slot] = tally[slot], 0
        starts[document + 1] = used


def _bigram_stream(tokens: Tokens, term_of: Array, vocabulary: Vocabulary) -> Array:
    """For each token, 1 + the column of the bigram that starts there, or 0."""
    stream = np.zeros(len(tokens.stream), np.int32)
    terms = term_of[tokens.stream]
    _find_bigrams(terms, tokens.joined(), vocabulary.bigram_starts, vocabulary.bigrams, stream)
    return stream


@kernel
def _find_bigrams(terms: Array, joined: Array, starts: Array, bigrams: Array, found: Array) -> None:
    for position in range(len(terms) - 1):
        first, second = terms[position], terms[position + 1]
        if (first | second) < 0 or not joined[position]:
            continue
        low, span = starts[first], starts[first + 1] - starts[first]
        while span > 1:
            half = span // 2
            low += half * (bigrams[np.uint64(low + half), 1] <= second)
            span -= half
        if span and bigrams[np.uint64(low), 1] == second:
            found[position] = low + 1
