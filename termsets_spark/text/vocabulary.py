"""The columns of every count matrix: words, their terms and prefixes, and bigrams of terms.

A word that only one training document holds may be a name or a password. It is kept as a hash,
as are its stem and prefix unless another word shows them. Such columns follow the readable ones.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from termsets_spark.arrays import Array, Arrays, flat, prefixed, require, under, within
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import TextSettings
from termsets_spark.text.analyser import analyse
from termsets_spark.text.keys import hash_runs, hash_strings
from termsets_spark.text.strings import Strings
from termsets_spark.text.table import KeyTable, search

PREFIX = 5
HIDDEN = "(hidden)"
FORMS = ("words", "terms", "prefixes")
WORDS, TERMS, PREFIXES = range(3)
_OF_WORDS = {"terms", "prefixes", "_word_prefixes", "_hashes", "_word_columns"}
# It stands for a form that a word lacks, and is in no table.
_NONE = " "


@dataclass(frozen=True)
class Vocabulary:
    """What the training documents taught about words. A column of −1 means none."""

    settings: TextSettings
    words: pa.Array  # the readable ones, most frequent first
    stems: pa.Array  # each one's term; null for a stop word
    hidden: Array  # (3, words) hashes of each other word, of its term and of its prefix, or 0
    bigrams: Array = field(default_factory=lambda: np.empty((0, 2), np.int32))  # terms, sorted
    grams: Arrays = field(default_factory=dict)  # by family, the keys that `text.grams` gives

    @classmethod
    def of(cls, words: pa.Array, settings: TextSettings, hide: pa.Array = None) -> Vocabulary:
        """A vocabulary of these words, and of those to hide, as yet without bigrams."""
        hidden = np.empty((3, 0), np.uint64) if hide is None else cls.of(hide, settings)._hashes
        stems = pa.array(analyse(words.to_pylist(), settings), pa.string())
        return cls(settings, words, stems, hidden[:, np.argsort(hidden[0])])

    def extended(self, **families: Any) -> Vocabulary:
        """With these `bigrams` or `grams`. What has been worked out about the words is kept."""
        extended = replace(self, **families)
        vars(extended).update({name: vars(self)[name] for name in _OF_WORDS & vars(self).keys()})
        return extended

    @cached_property
    def terms(self) -> pa.Array:
        """The readable stems in code-point order, which therefore breaks ties between terms."""
        return pc.unique(self.stems.drop_null()).sort()

    @cached_property
    def prefixes(self) -> pa.Array:
        return pc.unique(self._word_prefixes.drop_null())

    @cached_property
    def names(self) -> list[str]:
        """Each term as its most frequent word: "studies" rather than "studi"."""
        columns, first = np.unique(self._word_columns[: len(self.words), 0], True)
        readable = self.words.take(first[columns >= 0]).to_pylist()
        return readable + [HIDDEN] * (self.width("terms") - len(readable))

    @cached_property
    def bigram_table(self) -> KeyTable:
        return KeyTable.of(bigram_keys(*self.bigrams.T))

    @cached_property
    def widths(self) -> dict[str, int]:
        widths = {family: len(keys) for family, keys in self.keys.items()}
        return widths | {"lead": widths["terms"], "bigrams": len(self.bigrams)}

    def width(self, family: str) -> int:
        return self.widths[family]

    def readable(self, family: str, columns: Array) -> Array:
        """Whether each of these terms or bigrams can be shown."""
        terms = self.bigrams[columns].max(axis=1) if family == "bigrams" else columns
        return terms < len(self.terms)

    def name(self, family: str, column: int) -> str:
        """A feature in readable words."""
        if family == "bigrams":
            return " ".join(self.names[term] for term in self.bigrams[column])
        if family in self.grams:
            return HIDDEN
        if family not in ("words", "prefixes"):
            return self.names[column]
        strings = getattr(self, family)
        return f"{strings[column]}{'-' * (family != 'words')}" if column < len(strings) else HIDDEN

    def columns(self, words: Strings) -> Array:
        """(3, words) their columns among the `FORMS`. Only new words are stemmed."""
        tables, columns = self.tables, np.empty((3, len(words.bounds) - 1), np.int32)
        new = _find_words(*words, tables["words"].slots, self._word_columns, columns).tobytes()
        if new:
            forms = Strings.of(_forms(new.decode().split("\0")[:-1], self.settings))
            _find_forms(*forms, tables["terms"].slots, tables["prefixes"].slots, columns)
        return columns

    def save(self) -> tuple[pa.Table, Arrays]:
        arrays = {"bigrams": self.bigrams, "hidden": self.hidden} | prefixed("grams", self.grams)
        return pa.table({"word": self.words, "stem": self.stems}), arrays

    @classmethod
    def load(cls, words: pa.Table, arrays: Arrays, settings: TextSettings) -> Vocabulary:
        hidden, bigrams = arrays["hidden"], arrays["bigrams"]
        grams = under(arrays, "grams")
        require(all(keys.dtype == np.uint64 and keys.ndim == 1 for keys in grams.values()), "grams")
        require(hidden.dtype == np.uint64 and hidden.shape[:-1] == (3,), "words")
        vocabulary = cls(settings, flat(words["word"]), flat(words["stem"]), hidden, bigrams, grams)
        require(within(bigrams, vocabulary.width("terms"), 2), "bigrams")
        return vocabulary

    def __getstate__(self) -> dict[str, Any]:
        # Workers rebuild the indexes faster than they could receive them.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _word_prefixes(self) -> pa.Array:
        long = pc.and_(pc.greater_equal(pc.utf8_length(self.words), PREFIX), self.stems.is_valid())
        return pc.if_else(long, pc.utf8_slice_codeunits(self.words, 0, PREFIX), None)

    @cached_property
    def _hashes(self) -> Array:
        """`hidden`, for all words."""
        readable = np.array([_hash(form) for form in (self.words, self.stems, self._word_prefixes)])
        return np.concatenate([readable, self.hidden], axis=1)

    @cached_property
    def keys(self) -> dict[str, Array]:
        """The hash of each column, by which a string is known."""
        keys = dict(self.grams)
        for family, hidden in zip(FORMS, self.hidden, strict=True):
            shown, hidden = hash_strings(getattr(self, family)), np.sort(hidden)
            # The distinct ones, except 0 and those that a readable word has too.
            new = (np.diff(hidden, prepend=np.uint64(0)) > 0) & (
                KeyTable.of(shown).find(hidden) < 0
            )
            keys[family] = np.concatenate([shown, hidden[new]])
        return keys

    @cached_property
    def tables(self) -> dict[str, KeyTable]:
        return {family: KeyTable.of(keys) for family, keys in self.keys.items()}

    @cached_property
    def _word_columns(self) -> Array:
        """(words, 2) each word's term and its prefix."""
        hashes = zip(FORMS[1:], self._hashes[1:], strict=True)
        return np.column_stack([self.tables[family].find(each) for family, each in hashes])


def _forms(words: list[str], settings: TextSettings) -> list[str]:
    """The words' terms, and then their prefixes, as `Vocabulary._word_prefixes` makes them."""
    stems = analyse(words, settings)
    return [_NONE if stem is None else stem for stem in stems] + [
        _NONE if stem is None or len(word) < PREFIX else word[:PREFIX]
        for word, stem in zip(words, stems, strict=True)
    ]


@kernel
def _find_words(letters: bytes, bounds: Array, slots: Array, known: Array, columns: Array) -> Array:
    """Fill in the columns of the known words. Gives the others' letters, and a 0 after each."""
    new, used = np.empty(len(letters) + len(bounds), np.uint8), 0
    for at, word in enumerate(search(slots, hash_runs(letters, bounds))):
        columns[WORDS, at] = word
        if word >= 0:
            columns[TERMS, at], columns[PREFIXES, at] = known[word, 0], known[word, 1]
            continue
        for letter in range(bounds[at], bounds[at + 1]):
            new[used], used = letters[letter], used + 1
        new[used], used = 0, used + 1
    return new[:used]


@kernel
def _find_forms(
    letters: bytes, bounds: Array, term_slots: Array, prefix_slots: Array, columns: Array
) -> None:
    """Fill in the terms and prefixes of the new words, from their `_forms`."""
    hashes, used = hash_runs(letters, bounds), 0
    terms = search(term_slots, hashes[: len(hashes) // 2])
    prefixes = search(prefix_slots, hashes[len(hashes) // 2 :])
    for at, word in enumerate(columns[WORDS]):
        if word < 0:
            columns[TERMS, at], columns[PREFIXES, at], used = terms[used], prefixes[used], used + 1


def _hash(strings: pa.Array) -> Array:
    hashes = hash_strings(strings)
    return (
        hashes * strings.is_valid().to_numpy(zero_copy_only=False) if strings.null_count else hashes
    )


def bigram_keys(firsts: Array, seconds: Array) -> Array:
    """One number for each two terms, which sorts as they do."""
    return np.left_shift(firsts, 32, dtype=np.int64).view(np.uint64) | seconds.view(np.uint32)
