"""A query: what it matches, and how each search engine writes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array
from termsets_spark.rules.terms import STOP_WORDS, Term


class Termset(NamedTuple):
    """Documents with every wanted term and no excluded one. Terms are columns of a matrix."""

    wanted: tuple[int, ...]
    excluded: tuple[int, ...] = ()

    @property
    def members(self) -> tuple[int, ...]:
        return self.wanted + self.excluded

    def renumbered(self, columns: Array) -> Termset:
        return Termset(*(tuple(columns[list(side)].tolist()) for side in self))

    def documents(self, holders: sparse.csc_array) -> Array:
        def holding(term: int) -> Array:
            return holders.indices[holders.indptr[term] : holders.indptr[term + 1]]

        found = holding(self.wanted[0])
        for term in self.members[1:]:
            held = np.zeros(holders.shape[0], np.bool_)
            held[holding(term)] = True
            found = found[held[found] == (term in self.wanted)]
        return found


def matches(query: Iterable[Termset], holders: sparse.csc_array) -> Array:
    """Whether each document has any of the termsets."""
    found = np.zeros(holders.shape[0], np.bool_)
    for termset in query:
        found[termset.documents(holders)] = True
    return found


@dataclass(frozen=True)
class Syntax:
    """How a search engine names fields, and the words that it will not search for.

    A word is in lower case and has no ASCII punctuation, so it is never an operator and needs no
    escape. The engines disagree on precedence, but all read `(a AND b NOT c) OR d` alike.
    """

    anywhere: str = "{}"
    title: str = "title:{}"
    ignored: frozenset[str] = frozenset()

    def write(self, query: Iterable[Termset], term_of: Callable[[int], Term]) -> str:
        """An empty query is written as an empty phrase, which matches nothing."""
        parts = []
        for termset in query:
            wanted, excluded = ([self._term(term_of(at)) for at in side] for side in termset)
            part = " NOT ".join([" AND ".join(wanted), *excluded])
            parts.append(f"({part})" if len(termset.members) > 1 else part)
        return " OR ".join(parts) or NOTHING

    def _term(self, term: Term) -> str:
        text = " ".join(term.words) + "*" * term.truncated
        field = self.title if term.title else self.anywhere
        return field.format(f'"{text}"' if len(term.words) > 1 else text)


NOTHING = '""'
SYNTAXES = {
    "fts5": Syntax(),
    "lucene": Syntax(),
    # Without a field, PubMed would expand a word to subject headings.
    "pubmed": Syntax("{}[tiab]", "{}[ti]", STOP_WORDS),
}
