"""Sparse documents times a (features, labels) matrix of weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, sparse_rows
from termsets_spark.kernels import kernel
from termsets_spark.labels.candidates import Candidates
from termsets_spark.simd import AHEAD, LANES, add_lanes, aligned_zeros, padded, prefetch

# Up to this size, adding a whole row of weights is faster than finding those that are not 0.
_DENSE_LABELS, _DENSE_CELLS = 64, 2**24


@dataclass(frozen=True)
class Multiplier:
    """Both of its forms add in the same order, and so give the same sums."""

    weights: csr_array

    def add(self, documents: csr_array, total: Array) -> None:
        """total += documents @ weights."""
        left, right = (documents.indptr, documents.indices, documents.data), self.weights
        if self._dense is None:
            _add_sparse(*left, right.indptr, right.indices, right.data, total)
        else:
            _add_dense(*left, self._dense, total)

    def add_at(self, documents: csr_array, candidates: Candidates, total: Array) -> None:
        """The same, for a total that lines up with the candidates."""
        if candidates.complete:
            return self.add(documents, total)
        right, sums = self.weights, np.zeros(candidates.total, np.float32)
        _add_at(
            documents.indptr, documents.indices, documents.data, right.indptr, right.indices,
            right.data, candidates.labels, sums, total,
        )  # fmt: skip

    def at_entries(self, documents: csr_array, candidates: Candidates, first: int = 0) -> Array:
        """(entries, candidates) each entry's weights, where the features' rows begin at `first`."""
        count, ones = documents.nnz, np.ones(documents.nnz, np.float32)
        alone = sparse_rows(
            np.arange(count + 1), documents.indices + first, ones, self.weights.shape[0]
        )
        candidates = candidates.repeat(np.diff(documents.indptr))
        self.add_at(alone, candidates, found := np.zeros(candidates.labels.shape, np.float32))
        return found

    @cached_property
    def _dense(self) -> Array | None:
        features, lanes = self.weights.shape[0], padded(self.weights.shape[1])
        if lanes > _DENSE_LABELS or features * lanes > min(_DENSE_CELLS, 100 * self.weights.nnz):
            return None
        parts = self.weights.data, self.weights.indices, self.weights.indptr
        return csr_array(parts, (features, lanes)).toarray(out=aligned_zeros(features, lanes))


@kernel
def _add_dense(rows: Array, features: Array, values: Array, weights: Array, total: Array) -> None:
    final, lanes = np.uint64(len(features) - 1), weights.shape[1]
    sums = np.zeros(lanes, np.float32)
    for row in range(len(total)):
        for label in range(total.shape[1]):
            sums[label] = total[row, label]
        for entry in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
            soon = features[min(entry + np.uint64(AHEAD), final)]
            for lane in range(0, lanes, LANES):
                prefetch(weights, soon * lanes + lane)
                add_lanes(sums, lane, weights, features[entry] * lanes + lane, values[entry])
        for label in range(total.shape[1]):
            total[row, label] = sums[label]


@kernel
def _add_sparse(
    rows: Array,
    features: Array,
    values: Array,
    starts: Array,
    labels: Array,
    weights: Array,
    total: Array,
) -> None:
    for row in range(len(total)):
        _add_row(rows[row], rows[row + 1], features, values, starts, labels, weights, total[row])


@kernel
def _add_at(
    rows: Array,
    features: Array,
    values: Array,
    starts: Array,
    labels: Array,
    weights: Array,
    candidates: Array,
    sums: Array,
    total: Array,
) -> None:
    """Adding for every label and reading a few is faster than testing each weight's label."""
    for row in range(len(total)):
        for at in range(total.shape[1]):
            sums[np.uint32(candidates[row, at])] = total[row, at]
        _add_row(rows[row], rows[row + 1], features, values, starts, labels, weights, sums)
        for at in range(total.shape[1]):
            total[row, at] = sums[np.uint32(candidates[row, at])]


@kernel
def _add_row(
    first: int,
    last: int,
    features: Array,
    values: Array,
    starts: Array,
    labels: Array,
    weights: Array,
    sums: Array,
) -> None:
    final, ahead = np.uint64(len(features) - 1), np.uint64(AHEAD)
    for entry in range(np.uint64(first), np.uint64(last)):
        prefetch(starts, features[min(entry + ahead + ahead, final)])
        soon = starts[np.uint64(features[min(entry + ahead, final)])]
        prefetch(labels, soon)
        prefetch(weights, soon)
        feature, value = np.uint64(features[entry]), values[entry]
        for at in range(np.uint64(starts[feature]), np.uint64(starts[feature + np.uint64(1)])):
            sums[np.uint32(labels[at])] += value * weights[at]
