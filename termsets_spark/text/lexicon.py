"""Learn a bounded vocabulary from a distributed corpus.

Counts are exact. They meet in a shuffle, and only the most frequent entries reach the driver.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, flat, starts_of
from termsets_spark.engine import Shards
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import TextSettings
from termsets_spark.text.counts import adjacent_terms
from termsets_spark.text.grams import Grams
from termsets_spark.text.keys import hash_runs
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import TERMS, Vocabulary

LONGEST_WORD = 100
_COUNTS = ("count", "documents")
_ORDER = [("count", "descending"), ("key", "ascending")]
_DIGIT = r"\pN"


def learn_vocabulary(
    tokens: Shards[Tokens],
    settings: TextSettings,
    most_words: int,
    most_bigrams: int,
    public: pa.Array = None,
) -> Vocabulary:
    """The most frequent words, and bigrams that at least two documents hold.

    A word that only one document holds is hidden. If it has a digit it is dropped, since a hash
    of a number is easily guessed. The `public` words are kept and shown in any case.
    """
    table = _most_frequent(tokens, count_words, most_words, keep_word).sort_by(_ORDER)
    words, shown = flat(table["key"]), table["documents"].to_numpy() > 1
    readable, rare = words.filter(shown), words.filter(~shown)
    if public is not None:
        readable = pc.unique(pa.concat_arrays([readable, public]))
        rare = rare.filter(pc.invert(pc.is_in(rare, public)))
    vocabulary = Vocabulary.of(readable, settings, hide=rare)
    if not most_bigrams:
        return vocabulary
    table = _most_frequent(tokens, partial(count_bigrams, vocabulary), most_bigrams, _is_common)
    bigrams = np.column_stack(np.divmod(np.sort(table["key"].to_numpy()), 2**32)).astype(np.int32)
    return vocabulary.extended(bigrams=bigrams)


def learn_grams(
    tokens: Shards[Tokens], vocabulary: Vocabulary, families: Iterable[str], most: int
) -> Vocabulary:
    """Add these families' most frequent features, of those that at least two documents hold."""
    grams = {}
    for family in families:
        table = _most_frequent(tokens, partial(count_grams, vocabulary, family), most, _is_common)
        grams[family] = np.sort(table["key"].to_numpy())
    return vocabulary.extended(grams=grams) if grams else vocabulary


def _is_common(table: pa.Table) -> pa.ChunkedArray:
    return pc.greater(table["documents"], 1)


def keep_word(table: pa.Table) -> pa.ChunkedArray:
    return pc.or_(_is_common(table), pc.invert(pc.match_substring_regex(table["key"], _DIGIT)))


def count_words(tokens: Tokens) -> tuple[pa.Table, Array]:
    table = _counted(tokens.words, tokens.stream, tokens.starts)
    real = (table["count"].to_numpy() > 0) & (
        pc.utf8_length(tokens.words).to_numpy() <= LONGEST_WORD
    )
    return table.filter(real), hash_runs(*tokens.spellings)[real]


def count_bigrams(vocabulary: Vocabulary, tokens: Tokens) -> tuple[pa.Table, Array]:
    terms = vocabulary.columns(tokens.spellings)[TERMS]
    stream, keys = adjacent_terms(tokens.stream, terms, tokens.starts, tokens.leads)
    return _count_keys(keys[1:], slice(None), starts_of(stream > 0)[tokens.starts])


def count_grams(vocabulary: Vocabulary, family: str, tokens: Tokens) -> tuple[pa.Table, Array]:
    grams = Grams.of(family, tokens, vocabulary.columns(tokens.spellings)[TERMS])
    return _count_keys(grams.keys, grams.stream, grams.starts)


def _count_keys(keys: Array, stream: Array | slice, starts: Array) -> tuple[pa.Table, Array]:
    encoded = pc.dictionary_encode(keys)
    codes, keys = np.array(encoded.indices.to_numpy()[stream]), encoded.dictionary.to_numpy()
    return _counted(encoded.dictionary, codes, starts), keys * np.uint64(0x9E3779B1) >> 24


def _counted(keys: pa.Array, stream: Array, starts: Array) -> pa.Table:
    counts = np.zeros((len(keys), 3), np.int32)
    _count(stream, starts, counts)
    return pa.table([keys, *counts.T[:2].astype(np.int64)], ["key", *_COUNTS])


@kernel
def _count(stream: Array, starts: Array, counts: Array) -> None:
    """For each key: its occurrences, its documents, and the last of those."""
    for document in range(1, len(starts)):
        for key in stream[starts[document - 1] : starts[document]]:
            counts[key, 0] += 1
            counts[key, 1] += counts[key, 2] != document
            counts[key, 2] = document


def _most_frequent(
    tokens: Shards[Tokens],
    count: Callable[[Tokens], tuple[pa.Table, Array]],
    most: int,
    keep: Callable[[pa.Table], pa.ChunkedArray],
) -> pa.Table:
    """The keys that come first by `_ORDER`, with their counts, in no order."""

    def split(batch: Tokens, buckets: int) -> Iterator[pa.Table]:
        table, hashes = count(batch)
        bucket = hashes % buckets
        return (table.filter(bucket == number) for number in range(buckets))

    def top(*tables: pa.Table) -> pa.Table:
        table = pa.concat_tables(tables)
        if len(table) <= most:
            return table
        return table.take(pc.select_k_unstable(table, most, _ORDER))

    def merge(pieces: Iterator[pa.Table]) -> pa.Table:
        total = _add(list(itertools.islice(pieces, 64)))
        while more := list(itertools.islice(pieces, 64)):
            total = _add([total, *more])
        return top(total.filter(keep(total)))

    table = tokens.regroup(split, merge).reduce(top)
    assert table is not None
    return table


def _add(tables: list[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    grouped = pa.concat_tables(tables).group_by("key", use_threads=False)
    return grouped.aggregate([(name, "sum") for name in _COUNTS]).rename_columns(["key", *_COUNTS])
