"""Learn a bounded vocabulary from a distributed corpus.

Counts are exact. They meet in a shuffle, and only the most frequent entries reach the driver.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, flat
from termsets_spark.engine import Shards
from termsets_spark.settings.method import TextSettings
from termsets_spark.text.counts import adjacent_terms
from termsets_spark.text.keys import hash_strings
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary

LONGEST_WORD = 100


def frequent_words(tokens: Shards[Tokens], most: int) -> pa.Array:
    """The most frequent words; ties go in code-point order."""
    return _most_frequent(tokens, _count_words, most, least=1)


def learn_vocabulary(
    tokens: Shards[Tokens], words: pa.Array, settings: TextSettings, most_bigrams: int
) -> Vocabulary:
    """Stem the words, and add the most frequent of the bigrams that occur at least twice."""
    vocabulary = Vocabulary.of(words, settings)
    if not most_bigrams:
        return vocabulary
    keys = _most_frequent(tokens, partial(_count_bigrams, vocabulary), most_bigrams, least=2)
    bigrams = np.column_stack(np.divmod(np.sort(keys.to_numpy()), 2**32)).astype(np.int32)
    return dataclasses.replace(vocabulary, bigrams=bigrams)


def _count_words(tokens: Tokens) -> tuple[pa.Table, Array]:
    counts = np.bincount(tokens.stream, minlength=len(tokens.words))
    real = (counts > 0) & (pc.utf8_length(tokens.words).to_numpy() <= LONGEST_WORD)
    table = pa.table({"key": tokens.words, "count": counts}).filter(real)
    return table, hash_strings(tokens.words)[real]


def _count_bigrams(vocabulary: Vocabulary, tokens: Tokens) -> tuple[pa.Table, Array]:
    _, keys = adjacent_terms(tokens, vocabulary.columns(tokens.words)["terms"])
    keys, counts = np.unique(keys, return_counts=True)
    return pa.table({"key": keys, "count": counts}), keys + (keys >> 32)


def _most_frequent(
    tokens: Shards[Tokens], count: Callable[[Tokens], tuple[pa.Table, Array]], most: int, least: int
) -> pa.Array:
    def split(batch: Tokens, buckets: int) -> Iterator[pa.Table]:
        table, hashes = count(batch)
        bucket = hashes % buckets
        return (table.filter(bucket == number) for number in range(buckets))

    def top(*tables: pa.Table) -> pa.Table:
        table = pa.concat_tables(tables)
        if len(table) <= most:
            return table
        return table.take(pc.select_k_unstable(table, most, order))

    def merge(pieces: Iterator[pa.Table]) -> pa.Table:
        total = _add(list(itertools.islice(pieces, 64)))
        while more := list(itertools.islice(pieces, 64)):
            total = _add([total, *more])
        return top(total.filter(pc.greater_equal(total["count"], least)))

    order = [("count", "descending"), ("key", "ascending")]
    table = tokens.regroup(split, merge).reduce(top)
    assert table is not None
    return flat(table.sort_by(order)["key"])


def _add(tables: list[pa.Table]) -> pa.Table:
    total = (
        pa.concat_tables(tables).group_by("key", use_threads=False).aggregate([("count", "sum")])
    )
    return total.rename_columns(["key", "count"])
