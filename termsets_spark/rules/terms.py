"""What a query can ask for: a word, a truncation or a phrase, anywhere or in the title."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, look_up, ranges, sparse_rows, starts_of
from termsets_spark.rules.words import indexed
from termsets_spark.text.table import KeyTable
from termsets_spark.text.tokens import Tokens

_SHORTEST_TRUNCATION = 4  # PubMed's limit
_LONGEST_WORD = 40
_PHRASE_SUPPORT = 3
_PUBMED_STOP_WORDS = """
    a about again all almost also although always among an and another any are as at be because been
    before being between both but by can could did do does done due during each either enough
    especially etc for found from further had has have having here how however i if in into is it
    its itself just kg km made mainly make may mg might ml mm most mostly must nearly neither no nor
    not obtained of often on or our overall perhaps pmid quite rather really regarding seem seen
    several should show showed shown shows significantly since so some such than that the their
    theirs them then there therefore these they this those through thus to upon use used using
    various very was we were what when which while with within without would
"""
STOP_WORDS = frozenset(_PUBMED_STOP_WORDS.split())


class Term(NamedTuple):
    """One word, or two that are adjacent."""

    words: tuple[str, ...]
    truncated: bool = False
    title: bool = False

    @property
    def vague(self) -> bool:
        """Whether it has a stop word, a number or a lone letter, which tell a reader little."""
        return any(w in STOP_WORDS or w.isdigit() or _is_letter(w) for w in self.words)


@dataclass(frozen=True)
class Index:
    """Documents, with their words as the search engine holds them."""

    tokens: Tokens
    words: list[str]  # in order, so that a truncation is a range
    word_of: Array  # for each of `tokens.words`
    stream: Array  # every token, as a position in `words`

    @classmethod
    def of(cls, tokens: Tokens) -> Index:
        forms = indexed(tokens.words.to_pylist())
        places = {word: at for at, word in enumerate(sorted(set(forms)))}
        word_of = np.array([places[form] for form in forms], np.int32)
        return cls(tokens, list(places), word_of, look_up(word_of, tokens.stream))

    def holders(self, terms: Sequence[Term]) -> sparse.csc_array:
        """(documents, terms) booleans: where the search engine would find each term."""
        found = [self._holders(terms, title) for title in (False, True)]
        return sparse.csc_array(found[0] + found[1])

    def terms(self, ignored: Collection[str] = ()) -> list[Term]:
        """The terms worth trying, plainest first. None has a word that only one document holds."""
        words, support = self.words, _support(self.stream, self.tokens.starts, len(self.words))
        usable = np.array([_is_plain(w) and w not in ignored for w in words], np.bool_)
        usable &= support > 1
        spelt, barred = self._spellings(), {words[at] for at in np.flatnonzero(~usable)}
        # A lone letter is mostly a piece of "don't" or "U.S.", which other engines keep whole.
        kept = [at for at in np.flatnonzero(usable) if not _is_letter(words[at])]
        terms = [Term((spelt[at],)) for at in kept]
        for start in sorted(set(map(commonprefix, pairwise(words))) - barred):
            if len(start) >= _SHORTEST_TRUNCATION and not start.isdigit():
                span = self._span(start, truncated=True)
                example = next((spelt[at] for at in span if usable[at]), None)
                if example:
                    terms.append(Term((example[: len(start)],), truncated=True))
        keys = self._pairs()
        places = np.flatnonzero(self.tokens.joined()[:-1] & usable[self.stream[:-1]])
        places = places[usable[self.stream[places + 1]]]
        pairs, counts = np.unique(keys[places], return_counts=True)
        firsts, seconds = np.divmod(pairs[counts >= _PHRASE_SUPPORT], len(words))
        terms += [Term((spelt[a], spelt[b])) for a, b in zip(firsts, seconds, strict=True)]
        if self.tokens.leads.any():
            terms += [Term(term.words, term.truncated, True) for term in terms]
        return terms

    def _holders(self, terms: Sequence[Term], title: bool) -> sparse.csr_array:
        """Those of the terms that are confined to the title, or those that are not."""
        written = list({word for term in terms if term.title == title for word in term.words})
        forms, width = dict(zip(written, indexed(written), strict=True)), len(self.words)
        places = {word: at for at, word in enumerate(self.words)}
        phrases: list[int] = []
        firsts, lengths = np.zeros((2, len(terms)), np.int64)
        for column, term in enumerate(terms):
            if term.title != title:
                continue
            if len(term.words) == 1:
                span = self._span(forms[term.words[0]], term.truncated)
                firsts[column], lengths[column] = span.start, len(span)
                continue
            first, second = (places.get(forms[word]) for word in term.words)
            if first is not None and second is not None:
                firsts[column], lengths[column] = width + 1 + len(phrases), 1
                phrases.append(first * width + second)
        # Each token has two entries: its word, and the phrase that it starts or else a blank.
        entries, starts = np.full((len(self.stream), 2), width, np.int32), self.tokens.starts
        entries[:, 0] = self.stream
        known = KeyTable.of(np.array(phrases, np.uint64))
        entries[:-1, 1] += (known.find(self._pairs()) + 1) * self.tokens.joined()[:-1]
        if title:
            entries = entries[ranges(starts[:-1], self.tokens.leads)]
            starts = starts_of(self.tokens.leads)
        width += 1 + len(phrases)
        matched = _booleans(starts_of(lengths), ranges(firsts, lengths), width)
        return _booleans(2 * starts, entries.ravel(), width) @ matched.T

    def _span(self, word: str, truncated: bool) -> range:
        end = word + ("\U0010ffff" if truncated else "\0")
        return range(bisect_left(self.words, word), bisect_left(self.words, end))

    def _pairs(self) -> Array:
        """A key for each token and the next."""
        stream = self.stream.astype(np.uint64)
        return stream[:-1] * np.uint64(len(self.words)) + stream[1:]

    def _spellings(self) -> list[str]:
        """Each word as most documents write it, if several do."""
        written, spelt = self.tokens.words.to_pylist(), list(self.words)
        support = _support(self.tokens.stream, self.tokens.starts, len(written)).tolist()
        for count, word, at in sorted(zip(support, written, self.word_of.tolist(), strict=True)):
            # Letter for letter, so that a truncation can be cut from it.
            if count > 1 and len(word) == len(spelt[at]) and unicodedata.is_normalized("NFC", word):
                spelt[at] = word
        return spelt


def _is_plain(word: str) -> bool:
    """SQLite takes characters that it does not know for letters, even unseen ones."""
    return len(word) <= _LONGEST_WORD and word.isprintable()


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isascii() and word.isalpha()


def _booleans(starts: Array, columns: Array, width: int) -> sparse.csr_array:
    return sparse_rows(starts, columns, np.ones(len(columns), np.bool_), width)


def _support(stream: Array, starts: Array, width: int) -> Array:
    """How many documents hold each word."""
    held = _booleans(starts, stream, width).tocsc()
    held.sum_duplicates()
    return np.diff(held.indptr)
