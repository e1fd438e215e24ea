"""The (document, label) pairs that get a score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, sparse_rows, starts_of
from termsets_spark.kernels import inlined, kernel


@dataclass(frozen=True)
class Candidates:
    """The same number of labels for each document. Scores are arrays of the shape of `labels`."""

    labels: Array  # (documents, candidates)
    total: int  # how many labels there are to choose from
    complete: bool = False  # whether each row is all labels in order

    @classmethod
    @lru_cache(8)
    def all(cls, documents: int, labels: int) -> Candidates:
        return cls(np.broadcast_to(np.arange(labels), (documents, labels)), labels, complete=True)

    @cached_property
    def rows(self) -> Array:
        """The labels for a kernel, which reads them with `row_of`. Rows that are alike are one."""
        labels = self.labels[:1] if self.complete else self.labels
        return np.array(labels, np.int32, order="C")

    def take(self, rows: Array | slice) -> Candidates:
        return Candidates(self.labels[rows], self.total, self.complete)

    def repeat(self, times: Array) -> Candidates:
        """Each document's row so many times."""
        if self.complete:
            return Candidates.all(int(times.sum()), self.total)
        return Candidates(self.labels.repeat(times, axis=0), self.total)

    def of_labels(self, values: Array) -> Array:
        """One value a label, in a form that lines up with the scores."""
        return values if self.complete else values[self.labels]

    def of_matrix(self, matrix: csr_array) -> Array:
        """A (documents, labels) matrix's value at each candidate. It may have further columns."""
        if self.complete or not len(self.labels):
            return matrix[:, : self.labels.shape[1]].toarray()
        rows = np.repeat(np.arange(len(self.labels)), self.labels.shape[1])
        return matrix[rows, self.labels.ravel()].reshape(self.labels.shape)

    def matrix(self, chosen: Array) -> csr_array:
        """The chosen candidates as (documents, labels) booleans."""
        labels, starts = self.labels[chosen], starts_of(chosen.sum(axis=1))
        return sparse_rows(starts, labels, np.ones(len(labels), np.bool_), self.total)


@dataclass(frozen=True)
class Scores:
    """A probability for each candidate, or a margin if the model is not calibrated."""

    candidates: Candidates
    values: Array  # (documents, candidates)

    def ranked(self, chosen: Array) -> tuple[Array, Array, Array]:
        """Where each document's run starts, and the chosen labels and their scores, best first."""
        return _ranked(self.values, self.candidates.rows, chosen)

    def of_label(self, label: int) -> Array:
        """Each document's score for one label, or 0 where it is no candidate."""
        return np.where(self.candidates.labels == label, self.values, 0).sum(axis=1)

    def dense(self) -> Array:
        """(documents, labels) scores, with 0 for a label that is no candidate."""
        if self.candidates.complete:
            return self.values
        dense = np.zeros((len(self.values), self.candidates.total))
        np.put_along_axis(dense, self.candidates.labels, self.values, axis=1)
        return dense


@inlined
def row_of(rows: Array, document: int) -> Array:
    """A document's labels, from `Candidates.rows`."""
    return rows[min(document, len(rows) - 1)]


@kernel
def _sort_places(values: Array, places: Array) -> None:
    """Best first, and then in order, by Shell's sort. NumPy's are slow to compile."""
    gap = len(places)
    while gap > 1:
        gap = gap // 3 + 1
        for end in range(gap, len(places)):
            at, place = end, places[end]
            while at >= gap:
                other = places[at - gap]
                if (values[other], place) > (values[place], other):
                    break
                places[at], at = other, at - gap
            places[at] = place


@kernel
def _ranked(values: Array, rows: Array, chosen: Array) -> tuple[Array, Array, Array]:
    starts, places = np.zeros(len(values) + 1, np.int64), np.empty(values.shape[1], np.int32)
    labels, scores = np.empty(chosen.sum(), np.int32), np.empty(chosen.sum(), values.dtype)
    for row in range(len(values)):
        first, count = starts[row], 0
        for at in range(values.shape[1]):
            places[count], count = at, count + chosen[row, at]
        _sort_places(values[row], places[:count])
        for at, place in enumerate(places[:count]):
            labels[first + at], scores[first + at] = row_of(rows, row)[place], values[row, place]
        starts[row + 1] = first + count
    return starts, labels, scores
