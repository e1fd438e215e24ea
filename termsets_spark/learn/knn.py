"""Cosine k-nearest neighbours (section 2.7.2)."""

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array, scale_rows

_CELLS = 4_000_000


def knn_margins(train: csr_array, truth: Array, test: csr_array, neighbours: int) -> Array:
    """Positive less negative votes, as a share of k. Both matrices are scaled in place.

    Documents with nothing in common are not neighbours, and the place of one counts against the
    label. Among equally near documents, the earlier one wins.
    """
    scale_rows(train, 1)
    scale_rows(test, 1)
    k, transposed = min(neighbours, train.shape[0]), train.T.tocsr()
    votes = np.zeros(test.shape[0])
    step = max(_CELLS // train.shape[0], 1)
    for first in range(0, test.shape[0], step):
        cosines = (test[first : first + step] @ transposed).toarray()
        farthest = np.partition(cosines, -k, axis=1)[:, [-k]]
        nearer, level = cosines > farthest, cosines == farthest
        level &= np.cumsum(level, axis=1) <= k - nearer.sum(axis=1, keepdims=True)
        votes[first : first + step] = ((nearer | level) & (cosines > 0) & truth).sum(axis=1)
    return 2 * votes / k - 1
