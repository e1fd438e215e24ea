"""Cosine k-nearest neighbours (section 2.7.2)."""

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, scale_rows
from termsets_spark.kernels import kernel

# Cosines are searched in runs of this many, and most runs hold no neighbour.
_RUN = 64


def knn_margins(train: csr_array, truth: Array, test: csr_array, neighbours: int) -> Array:
    """Positive less negative votes, as a share of k. Both matrices are scaled in place.

    Documents with nothing in common are not neighbours, and the place of one counts against the
    label. Among equally near documents, the earlier one wins.
    """
    scale_rows(train, 1)
    scale_rows(test, 1)
    k, postings = min(neighbours, train.shape[0]), train.tocsc()
    votes = np.zeros(test.shape[0])
    _vote(
        test.indptr, test.indices, test.data, postings.indptr, postings.indices, postings.data,
        np.ascontiguousarray(truth), np.zeros(-(-len(truth) // _RUN) * _RUN, np.float32),
        np.empty(k, np.float32), np.empty(k, np.bool_), votes,
    )  # fmt: skip
    return 2 * votes / k - 1


@kernel
def _vote(
    rows: Array,
    features: Array,
    values: Array,
    starts: Array,
    holders: Array,
    weights: Array,
    truth: Array,
    cosines: Array,
    nearest: Array,
    positive: Array,
    votes: Array,
) -> None:
    for row in range(len(votes)):
        if rows[row] == rows[row + 1]:
            continue
        for entry in range(rows[row], rows[row + 1]):
            feature, value = features[entry], values[entry]
            for at in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                cosines[np.uint32(holders[at])] += value * weights[at]
        nearest[:], positive[:] = 0, False
        for first in range(0, len(cosines), _RUN):
            farthest, closer = nearest[-1], 0
            for offset in range(_RUN):  # no branch, so the processor compares many at once
                closer += cosines[np.uint64(first + offset)] > farthest
            for document in range(first, first + _RUN if closer else first):
                if cosines[document] > nearest[-1]:
                    place = len(nearest) - 1
                    while place and nearest[place - 1] < cosines[document]:
                        nearest[place], positive[place] = nearest[place - 1], positive[place - 1]
                        place -= 1
                    nearest[place], positive[place] = cosines[document], truth[document]
        cosines[:] = 0
        votes[row] = positive.sum()
