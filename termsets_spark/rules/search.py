"""Greedy search for one label's query.

A query earns 1 for each document of the label that it matches, loses the `strictness` for each
other one, and pays a price for each term. As the price falls, termsets are added and regrown.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, best_first, leaders
from termsets_spark.kernels import kernel
from termsets_spark.learn.metrics import f1
from termsets_spark.rules.query import Termset
from termsets_spark.rules.terms import Term

PRICES = (10, 5, 3, 2, 1.3, 0.85, 0.6, 0.4)
_FIRST_STRICTNESS = 0.43  # what suits an F1 of 0.7
_MEMBERS = 5
# How many terms each step tries to grow a termset from.
_SEEDS = 8
# How many terms a label may ask for, and how many more it may exclude.
_WANTED, _EXCLUDED = 600, 150
# Exclusions come from so many wrong documents, which hold one of so many of the best terms.
_NEAR_MISSES, _BEST = 1000, 20
# A further member must gain this many standard deviations of the wrong matches, beyond its price.
_NOISE = 0.5
# A word costs one price, a phrase half as much again, and a vague term this much more.
_VAGUE = 2.0


@dataclass(frozen=True)
class Fold:
    """The documents that a search learns from. The others have a weight of 0."""

    holders: sparse.csc_array
    rows: sparse.csr_array  # the same, by document
    sizes: Array  # (terms,) words
    costs: Array  # (terms,) what each is charged, in prices
    weights: Array
    support: Array  # (terms,) the weight of their holders

    @classmethod
    def of(cls, holders: sparse.csc_array, terms: Sequence[Term], weights: Array) -> Fold:
        sizes, rows = np.array([len(term.words) for term in terms], np.int64), holders.tocsr()
        costs = (1 + sizes) / 2 + _VAGUE * np.array([term.vague for term in terms])
        return cls(holders, rows, sizes, costs, weights, _sums(rows, weights.nonzero()[0], weights))

    def without(self, left_out: Array) -> Fold:
        support = self.support - _sums(self.rows, np.flatnonzero(left_out), self.weights)
        return replace(self, weights=self.weights * ~left_out, support=support)

    def problem(self, truth: Array) -> Problem:
        """A label's best terms by χ², and those that best tell its near misses from it."""
        right, wrong = self.weights * truth, self.weights * ~truth
        positives, total = np.flatnonzero(right), right.sum()
        held, unit = _sums(self.rows, positives, right), total / max(len(positives), 1) or 1
        terms = np.flatnonzero(held > unit * (2.5 if len(positives) >= 10 else 1.5))
        merit = _signed_chi2(held[terms], self.support[terms], total, self.weights.sum())
        wanted = terms[leaders(merit, _WANTED)]
        near = np.unique(self.holders[:, wanted[:_BEST]].indices)
        near = near[wrong[near] > 0][: min(_NEAR_MISSES, 10 * len(positives))]
        missed = _sums(self.rows, near, wrong)
        terms = np.flatnonzero(missed > unit * 1.5)
        both = held[terms] + missed[terms]
        merit = -_signed_chi2(held[terms], both, total, total + wrong[near].sum())
        terms = np.union1d(wanted, terms[leaders(merit, min(_EXCLUDED, 2 * len(positives)))])
        holders = self.holders[:, terms]
        counts = np.array([right, wrong]) / unit
        return Problem(
            terms, self.sizes[terms], self.costs[terms], holders, holders.tocsr(), counts
        )


@dataclass(frozen=True)
class Problem:
    """One label in one fold, on its own few terms."""

    terms: Array  # their columns in the fold
    sizes: Array
    costs: Array
    holders: sparse.csc_array
    rows: sparse.csr_array
    counts: Array  # (2, documents) how much each counts as a right match, and as a wrong one

    def queries(self, words: int, strictness: float | None) -> Iterator[list[Termset]]:
        """The query at each of `PRICES`. Without a strictness, it follows what suits F1."""
        search = _Search(self, words, strictness or _FIRST_STRICTNESS)
        right, wrong = search.unmatched
        # A term that is often wrong by itself costs more.
        costs = self.costs * (1.5 - right / (right + wrong + 2))
        for price in PRICES:
            while len(costs) and search.add(price * costs):
                pass
            for termset in list(search.query):
                search.remove(termset)
                search.add(price * costs, termset.wanted)
            yield sorted(search.query, key=lambda t: -self.counts[0, search.query[t]].sum())
            if search.query and not strictness:
                # F1 gains from documents whose precision is above half of it. On new documents
                # it will be a little lower than on these.
                right, wrong = self.counts[:, search.matched > 0].sum(axis=1)
                cut = max(0.42 * float(f1(right, right + wrong, self.counts[0].sum())), 0.1)
                search.strictness = cut / (1 - cut)


class _Search:
    """A query under revision, and what each term would add to it."""

    def __init__(self, problem: Problem, words: int, strictness: float) -> None:
        self.problem, self.room, self.strictness = problem, words, strictness
        self.query: dict[Termset, Array] = {}  # with the documents of each
        self.matched = np.zeros(problem.rows.shape[0], np.int32)  # by how many termsets
        # (2, terms) the right and wrong documents of each that the query does not yet match
        self.unmatched = np.array([side @ problem.holders for side in problem.counts])

    def add(self, costs: Array, also: Sequence[int] = ()) -> bool:
        """Add the best termset that grows from a few promising terms, if it is worth its cost."""
        problem, members = self.problem, np.empty(_MEMBERS, np.int64)
        right, loss = self.unmatched[0], self.strictness * self.unmatched[1]
        barred = np.where(problem.sizes > self.room, np.inf, 0)
        # Further members may spare a term most of its loss.
        promising = best_first(right - 0.3 * loss - barred, _SEEDS).tolist()
        firsts = np.array(sorted({*also, *promising, (right - loss - costs - barred).argmax()}))
        columns, rows = problem.holders, problem.rows
        count = _grow(
            firsts, columns.indptr, columns.indices, rows.indptr, rows.indices, problem.counts,
            self.strictness, self.matched, costs, problem.sizes, self.room, members,
            np.empty_like(members), np.empty_like(self.matched), np.empty_like(costs),
        )  # fmt: skip
        if count:
            found = members[:count].tolist()
            termset = Termset(tuple(t for t in found if t >= 0), tuple(~t for t in found if t < 0))
            self.query[termset] = termset.documents(columns)
            self._count(termset, 1)
        return count > 0

    def remove(self, termset: Termset) -> None:
        self._count(termset, -1)
        del self.query[termset]

    def _count(self, termset: Termset, change: int) -> None:
        problem, documents = self.problem, self.query[termset]
        self.room -= change * int(problem.sizes[list(termset.members)].sum())
        self.matched[documents] += change
        changed = documents[self.matched[documents] == max(change, 0)]
        for side, counts in enumerate(problem.counts):
            self.unmatched[side] -= change * _sums(problem.rows, changed, counts)


def _signed_chi2(right: Array, held: Array, positives: float, total: float) -> Array:
    """χ² but for a constant factor, negative where a term speaks against the label."""
    excess = right * total - held * positives
    return excess * np.abs(excess) / np.maximum(held * (total - held), 1)


def _sums(rows: sparse.csr_array, documents: Array, values: Array) -> Array:
    """For each term, the sum of the values of those of these documents that hold it."""
    sums = np.zeros(rows.shape[1])
    _add_rows(rows.indptr, rows.indices, documents.astype(np.int32), values, sums)
    return sums


@kernel
def _add_rows(starts: Array, terms: Array, documents: Array, values: Array, sums: Array) -> None:
    for document in documents:
        value = values[document]
        if value != 0:
            for term in terms[starts[document] : starts[document + 1]]:
                sums[np.uint32(term)] += value


@kernel
def _grow(
    firsts: Array, term_starts: Array, holders: Array, starts: Array, terms: Array, counts: Array,
    strictness: float, matched: Array, costs: Array, sizes: Array, room: int, best: Array,
    members: Array, documents: Array, sums: Array,
) -> int:  # fmt: skip
    """Narrow each first term by the member that gains most, while any does.

    `best` gets the best termset, with ~term for an exclusion. Its length is 0 if none gains.
    """
    best_gain, best_length = 0.0, 0
    for first in firsts:
        count = 0
        for document in holders[term_starts[first] : term_starts[first + 1]]:
            documents[count] = document
            count += matched[document] == 0 and counts[0, document] + counts[1, document] > 0
        members[0], length, cost, left = first, 1, costs[first], room - sizes[first]
        while True:
            sums[:] = total = variance = 0.0
            for document in documents[:count]:
                value = counts[0, document] - strictness * counts[1, document]
                total, variance = total + value, variance + counts[1, document] ** 2
                for term in terms[starts[document] : starts[document + 1]]:
                    sums[np.uint32(term)] += value
            noise = _NOISE * min(strictness, 1.0) * np.sqrt(variance)
            gain, chosen = noise, -1
            for term in range(len(costs) if length < len(members) else 0):
                own = max(sums[term] - total, -sums[term]) - costs[term]
                if own > gain and sizes[term] <= left and sums[term] != 0:
                    gain, chosen = own, term
            if chosen < 0:
                break
            wanted, kept = sums[chosen] - total >= -sums[chosen], 0
            members[length] = chosen if wanted else ~chosen
            length, cost, left = length + 1, cost + costs[chosen] + noise, left - sizes[chosen]
            for document in documents[:count]:
                held = False
                for term in terms[starts[document] : starts[document + 1]]:
                    held |= term == chosen
                documents[kept] = document
                kept += held == wanted
            count = kept
        if left >= 0 and total - cost > best_gain:
            best_gain, best_length = total - cost, length
            for at in range(length):
                best[at] = members[at]
    return best_length
