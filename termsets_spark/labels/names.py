"""Find the labels' names and synonyms in documents."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import ZEROS, Array, sparse_rows, starts_of, with_values
from termsets_spark.kernels import kernel
from termsets_spark.labels.candidates import Candidates, row_of
from termsets_spark.labels.space import LabelSpace
from termsets_spark.settings.method import Splitting
from termsets_spark.text.counts import count_features
from termsets_spark.text.deletions import Deletions
from termsets_spark.text.tokens import Tokens, tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary


def name_tokens(labels: LabelSpace, splitting: Splitting) -> tuple[Tokens, Array]:
    """Every name and synonym as a document, and where each label's run of them starts."""
    runs = [(name, *labels.synonyms.get(name, ())) for name in labels.names]
    names = [name for run in runs for name in run]
    return tokenise_texts(names, splitting), starts_of(np.array(list(map(len, runs))))


@dataclass(frozen=True)
class Names:
    """The names in one family of features."""

    starts: Array  # (labels + 1,) each label's run of names
    parts: csr_array  # (names, features) each feature's share of the name

    @classmethod
    def of(
        cls,
        names: tuple[Tokens, Array],
        vocabulary: Vocabulary,
        family: str,
        idf: Array | None = None,
    ) -> Names:
        """With `idf`, a name's rarer features have the larger shares."""
        counts = count_features(names[0], vocabulary, [family])[family]
        parts = with_values(counts, np.ones(counts.nnz) if idf is None else idf[counts.indices])
        totals = np.repeat(parts.sum(axis=1), np.diff(parts.indptr))
        return cls(names[1], with_values(counts, (parts.data / totals).astype(np.float32)))

    def shares(self, documents: csr_array, candidates: Candidates) -> Array:
        """For each candidate, the largest share of one of its names that the document holds."""
        return _shares(documents.indptr, documents.indices, *self._of(candidates), self._blank())

    def shares_without(self, deletions: Deletions, family: str, candidates: Candidates) -> Array:
        """The same for each variant, from this family of its features."""
        documents, left = deletions.batch.features[family], deletions.left_by_column(family)
        shares = self.shares(documents, candidates)[deletions.document]
        _shares_without(
            documents.indptr, documents.indices, deletions.starts, left.indptr, left.indices,
            left.data, *self._of(candidates), self._blank(), np.full(left.shape[1], -1), shares,
        )  # fmt: skip
        return shares

    def index(self) -> csr_array:
        """(features, names) each name's label, under its rarest feature alone."""
        lengths = np.diff(self.parts.indptr)
        name_of = np.repeat(np.arange(len(lengths)), lengths)
        rarest = np.lexsort((-self.parts.data, name_of))[self.parts.indptr[:-1][lengths > 0]]
        labels = np.searchsorted(self.starts, name_of[rarest], "right") - 1
        places = self.parts.indices[rarest], name_of[rarest].astype(np.int32)
        return csr_array((labels, places), shape=self.parts.shape[::-1])

    def found(self, documents: csr_array, index: csr_array) -> csr_array:
        """(documents, labels) ones, where a document holds the whole of one of a label's names."""
        starts, labels = np.zeros(documents.shape[0] + 1, np.int32), len(self.starts) - 1
        room = np.diff(index.indptr)[documents.indices].sum()
        found, last = np.empty(room, np.int32), np.full(labels, -1, np.int32)
        _find(
            documents.indptr, documents.indices, index.indptr, index.indices, index.data,
            self.parts.indptr, self.parts.indices, self._blank(), last, starts, found,
        )  # fmt: skip
        return sparse_rows(
            starts, found[: starts[-1]].copy(), np.ones(starts[-1], np.int32), labels
        )

    def _of(self, candidates: Candidates) -> tuple[Array, Array, Array, Array, Array]:
        return candidates.rows, self.starts, self.parts.indptr, self.parts.indices, self.parts.data

    def _blank(self) -> Array:
        return ZEROS.at_least(self.parts.shape[1])


@kernel
def _shares(
    rows: Array,
    features: Array,
    candidates: Array,
    runs: Array,
    starts: Array,
    parts: Array,
    weights: Array,
    held: Array,
) -> Array:
    shares = np.empty((len(rows) - 1, candidates.shape[1]), np.float32)
    for row in range(len(shares)):
        for entry in range(rows[row], rows[row + 1]):
            held[np.uint32(features[entry])] = 1
        _best_shares(row_of(candidates, row), runs, starts, parts, weights, held, shares[row])
        for entry in range(rows[row], rows[row + 1]):
            held[np.uint32(features[entry])] = 0
    return shares


@kernel
def _best_shares(
    labels: Array,
    runs: Array,
    starts: Array,
    parts: Array,
    weights: Array,
    held: Array,
    shares: Array,
) -> None:
    for at in range(len(labels)):
        label, best = np.uint64(labels[at]), np.float32(0)
        for name in range(np.uint64(runs[label]), np.uint64(runs[label + np.uint64(1)])):
            share = np.float32(0)
            for part in range(np.uint64(starts[name]), np.uint64(starts[name + np.uint64(1)])):
                share += weights[part] * np.float32(held[np.uint32(parts[part])])
            best = max(best, share)
        shares[at] = best


@kernel
def _shares_without(
    rows: Array,
    features: Array,
    variants: Array,
    changes: Array,
    changed: Array,
    left: Array,
    candidates: Array,
    runs: Array,
    starts: Array,
    parts: Array,
    weights: Array,
    held: Array,
    named_in: Array,
    shares: Array,
) -> None:
    """Only a variant that loses a part of a candidate's name has shares of its own."""
    for row in range(len(rows) - 1):
        labels = row_of(candidates, row)
        for label in labels:
            for part in range(starts[runs[label]], starts[runs[label + 1]]):
                named_in[parts[part]] = row
        for entry in range(rows[row], rows[row + 1]):
            held[features[entry]] = 1
        for variant in range(variants[row], variants[row + 1]):
            own, named = range(changes[variant], changes[variant + 1]), False
            for change in own:
                held[changed[change]] = left[change] > 0
                named |= named_in[changed[change]] == row
            if named:
                _best_shares(labels, runs, starts, parts, weights, held, shares[variant])
            for change in own:
                held[changed[change]] = 1
        for entry in range(rows[row], rows[row + 1]):
            held[features[entry]] = 0


@kernel
def _find(
    rows: Array,
    features: Array,
    listed: Array,
    names: Array,
    labels: Array,
    starts: Array,
    parts: Array,
    held: Array,
    last: Array,
    ends: Array,
    found: Array,
) -> None:
    used = 0
    for row in range(len(rows) - 1):
        entries = range(rows[row], rows[row + 1])
        for entry in entries:
            held[features[entry]] = 1
        for entry in entries:
            for at in range(listed[features[entry]], listed[features[entry] + 1]):
                whole = last[labels[at]] != row
                for part in range(starts[names[at]], starts[names[at] + 1]):
                    whole &= held[parts[part]] == 1
                if whole:
                    found[used], last[labels[at]] = labels[at], row
                    used += 1
        for entry in entries:
            held[features[entry]] = 0
        ends[row + 1] = used
