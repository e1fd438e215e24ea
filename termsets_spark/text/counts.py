"""Per-document counts of each family of features."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, look_up, sparse_rows
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import GRAMS
from termsets_spark.text.grams import Grams
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary, bigram_keys

# Family to (documents, width) counts. A row lists its features in order of first occurrence.
Counts = dict[str, csr_array]
MOST = 2**16 - 1
SUBLINEAR = (1 + np.log(np.arange(MOST + 1).clip(1))).astype(np.float32)


def count_features(tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str]) -> Counts:
    """Count features. One in the title counts `text.title_weight` times, up to `MOST` in all."""
    columns = vocabulary.columns(tokens.words)
    firsts, ends, boost = tokens.starts, tokens.starts[1:], int(vocabulary.settings.title_weight)
    counts = {}
    for family in families:
        width = vocabulary.width(family)
        if family == "lead":
            spec = tokens.stream, columns["terms"], firsts, firsts[:-1] + tokens.leads, 1
        elif family == "bigrams":
            stream = _bigram_stream(tokens, columns["terms"], vocabulary)
            spec = stream, np.arange(-1, width, dtype=np.int32), firsts, ends, boost
        elif family in GRAMS:
            grams = Grams.of(family, tokens, columns["terms"])
            found = vocabulary.tables[family].find(grams.keys)
            spec = grams.stream, found, grams.starts, grams.starts[1:], 1
        else:
            spec = tokens.stream, columns[family], firsts, ends, boost
        counts[family] = _count(*spec, tokens.leads, width)
    return counts


def _count(
    stream: Array,
    column_of: Array,
    firsts: Array,
    ends: Array,
    boost: int,
    leads: Array,
    width: int,
) -> csr_array:
    starts = np.zeros(len(leads) + 1, np.int32)
    columns, values = np.empty(len(stream) + 1, np.int32), np.empty(len(stream), np.uint16)
    running = np.zeros(width + 1, np.int32)
    _count_runs(stream, column_of, firsts, ends, leads, boost, running, starts, columns, values)
    return sparse_rows(starts, columns[: starts[-1]].copy(), values[: starts[-1]].copy(), width)


@kernel
def _count_runs(
    stream: Array,
    column_of: Array,
    firsts: Array,
    ends: Array,
    leads: Array,
    boost: int,
    running: Array,
    starts: Array,
    columns: Array,
    values: Array,
) -> None:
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


def _bigram_stream(tokens: Tokens, term_of: Array, vocabulary: Vocabulary) -> Array:
    """For each token, 1 + the column of the bigram that starts there, or 0."""
    stream = np.zeros(len(tokens.stream), np.int32)
    places, keys = adjacent_terms(tokens, term_of)
    stream[places] = vocabulary.bigram_table.find(keys) + 1
    return stream


def adjacent_terms(tokens: Tokens, term_of: Array) -> tuple[Array, Array]:
    """The places at which one term is followed by another, and the keys of those bigrams."""
    terms = look_up(term_of, tokens.stream)
    places = np.flatnonzero(((terms[:-1] | terms[1:]) >= 0) & tokens.joined()[:-1])
    return places, bigram_keys(look_up(terms, places), look_up(terms[1:], places))
