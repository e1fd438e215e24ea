"""The columns of every count matrix: words, their terms and prefixes, and bigrams of terms."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, Arrays, flat, require, within
from termsets_spark.settings.method import TextSettings
from termsets_spark.text.analyser import analyse
from termsets_spark.text.keys import hash_strings
from termsets_spark.text.table import KeyTable

PREFIX = 5
# Arrow is slow to make a scalar of a Python value, which would show on a lone document.
_SHORTEST, _NO_PREFIX = pa.scalar(PREFIX, pa.int32()), pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Vocabulary:
    """What the training documents taught about words. A column of −1 means none."""

    settings: TextSettings
    words: pa.Array  # most frequent first
    stems: pa.Array  # each word's term; null for a stop word
    bigrams: Array  # (bigrams, 2) adjacent terms, sorted

    @classmethod
    def of(cls, words: pa.Array, settings: TextSettings) -> Vocabulary:
        """A vocabulary of these words, as yet without bigrams."""
        stems = pa.array(analyse(words.to_pylist(), settings), pa.string())
        return cls(settings, words, stems, np.empty((0, 2), np.int32))

    @cached_property
    def terms(self) -> pa.Array:
        """The distinct stems in code-point order, which therefore breaks ties between terms."""
        return pc.unique(self.stems.drop_null()).sort()

    @cached_property
    def prefixes(self) -> pa.Array:
        return pc.unique(self._word_prefixes.drop_null())

    @cached_property
    def names(self) -> list[str]:
        """Each term as its most frequent word: "studies" rather than "studi"."""
        columns, first = np.unique(self._word_columns["terms"], return_index=True)
        return self.words.take(first[columns >= 0]).to_pylist()

    @cached_property
    def bigram_table(self) -> KeyTable:
        return KeyTable.of(bigram_keys(*self.bigrams.T))

    def width(self, family: str) -> int:
        return len(getattr(self, "terms" if family == "lead" else family))

    def name(self, family: str, column: int) -> str:
        """A feature in readable words."""
        if family == "bigrams":
            return " ".join(self.names[term] for term in self.bigrams[column])
        if family == "prefixes":
            return f"{self.prefixes[column]}-"
        return str(self.words[column]) if family == "words" else self.names[column]

    def columns(self, words: pa.Array) -> dict[str, Array]:
        """Each word's column among the words, terms and prefixes. Only new words are stemmed."""
        known = self._find("words", words)
        columns = {family: table[known] for family, table in self._word_columns.items()}
        new = np.flatnonzero(known < 0)
        if len(new):
            unseen = Vocabulary.of(words.take(new), self.settings)
            columns["terms"][new] = self._find("terms", unseen.stems)
            columns["prefixes"][new] = self._find("prefixes", unseen._word_prefixes)
        return columns | {"words": known}

    def save(self) -> tuple[pa.Table, Arrays]:
        return pa.table({"word": self.words, "stem": self.stems}), {"bigrams": self.bigrams}

    @classmethod
    def load(cls, words: pa.Table, arrays: Arrays, settings: TextSettings) -> Vocabulary:
        vocabulary = cls(settings, flat(words["word"]), flat(words["stem"]), arrays["bigrams"])
        require(within(vocabulary.bigrams, len(vocabulary.terms), 2), "bigrams")
        return vocabulary

    def __getstate__(self) -> dict[str, Any]:
        # Workers rebuild the indexes faster than they could receive them.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _word_prefixes(self) -> pa.Array:
        long = pc.and_(
            pc.greater_equal(pc.utf8_length(self.words), _SHORTEST), self.stems.is_valid()
        )
        return pc.if_else(long, pc.utf8_slice_codeunits(self.words, 0, PREFIX), _NO_PREFIX)

    @cached_property
    def _word_columns(self) -> dict[str, Array]:
        """A last entry of −1 serves the words that are not known."""
        found = {
            "terms": pc.index_in(self.stems, self.terms),
            "prefixes": pc.index_in(self._word_prefixes, self.prefixes),
        }
        return {name: np.append(at.fill_null(-1), np.int32(-1)) for name, at in found.items()}

    @cached_property
    def _tables(self) -> dict[str, KeyTable]:
        families = ("words", "terms", "prefixes")
        return {family: KeyTable.of(hash_strings(getattr(self, family))) for family in families}

    def _find(self, family: str, strings: pa.Array) -> Array:
        """A string is known by its 64-bit hash."""
        found = self._tables[family].find(hash_strings(strings))
        return np.where(strings.is_valid(), found, -1) if strings.null_count else found


def bigram_keys(firsts: Array, seconds: Array) -> Array:
    """One number for each two terms, which sorts as they do."""
    return np.left_shift(firsts, 32, dtype=np.int64).view(np.uint64) | seconds.view(np.uint32)
