"""Move fitted SVMs to where added and removed documents would have put them.

With the squared hinge loss, a document's dual is 2C times its shortfall from the margin. So the
weights alone say where dual coordinate descent left off, and it can resume with no saved state: a
removed document's dual goes to 0, an added one's starts there, and the others respond.

Only a sample of the others takes part. The rest resist a change of each feature's weight by their
share of the Hessian's diagonal, which is estimated from that sample.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, even_runs, sparse_rows, with_values
from termsets_spark.engine import thread_map
from termsets_spark.kernels import kernel

# A document's role. Those that have changed count for −1 or 1 in every sum over the corpus.
REMOVED, KEPT, ADDED = -1, 0, 1
_PASSES = 3
# A document this far beyond the margin is not expected to reach it.
_SAFE = 0.15
# A smaller change of a dual is lost among the solver's errors.
_LEAST_STEP = 1e-3
_ENTRIES_A_TASK = 1 << 24
# Features occur together, so the diagonal alone understates how much the others resist.
_CAUTION = np.float32(3)


@dataclass(frozen=True)
class Problem:
    """The documents at hand, with the changed ones first."""

    vectors: sparse.csr_array
    roles: Array
    absent: Array  # for each, how many unchanged documents outside the sample it stands for
    cost: float

    def resumed(
        self, weights: sparse.csr_array, intercepts: Array, signs: sparse.csr_array, smallest: float
    ) -> sparse.csr_array:
        """New (labels, features) weights, without those under `smallest`. The intercepts stay.

        `signs` is (labels, documents), with 1 for each positive example and −1 for each negative.
        """
        vectors, width = self.vectors, weights.shape[1]
        entries = with_values(signs, np.abs(signs.data)) @ np.diff(vectors.indptr).astype(np.int64)
        sizes = np.minimum(entries + np.diff(weights.indptr), width)

        def solve(run: range) -> sparse.csr_array:
            labels, room = slice(run.start, run.stop + 1), sizes[run.start : run.stop].sum() + 1
            rows, columns = np.zeros(len(run) + 1, np.int32), np.empty(room, np.int32)
            values = np.empty(room, np.float32)
            _solve(
                vectors.indptr, vectors.indices, vectors.data, self.roles, _CAUTION * self.absent,
                signs.indptr[labels], signs.indices, signs.data,
                weights.indptr[labels], weights.indices, weights.data, intercepts[labels],
                0.5 / self.cost, _PASSES, float(smallest), np.empty(len(self.roles), np.float32),
                np.zeros((width, 2), np.float32), np.empty(width + 1, np.int32),
                rows, columns, values,
            )  # fmt: skip
            return sparse_rows(rows, columns[: rows[-1]].copy(), values[: rows[-1]].copy(), width)

        runs = even_runs(entries, _ENTRIES_A_TASK)
        return sparse.vstack(list(thread_map(solve, runs)), format="csr")


def signs_for_all(truth: Array) -> sparse.csr_array:
    """Where every document is an example of every label, from (documents, labels) booleans."""
    return sparse.csr_array(np.where(truth.T, np.int8(1), np.int8(-1)))


@kernel
def _solve(
    starts: Array,
    features: Array,
    values: Array,
    roles: Array,
    absent: Array,
    runs: Array,
    documents: Array,
    signs: Array,
    weight_runs: Array,
    weighted: Array,
    weights: Array,
    intercepts: Array,
    ridge: float,
    passes: int,
    smallest: float,
    duals: Array,
    state: Array,
    met: Array,
    rows: Array,
    columns: Array,
    found: Array,
) -> None:
    """`state` has each feature's weight and curvature. A dual of −1 marks a document as safe."""
    used = 0
    for label in range(len(runs) - 1):
        examples, count, pulled = range(runs[label], runs[label + 1]), np.uint64(0), False
        for at in range(weight_runs[label], weight_runs[label + 1]):
            feature = met[count] = np.uint32(weighted[at])
            state[feature, 0], state[feature, 1] = weights[at], 1
            count += np.uint64(1)
        for at in examples:
            row, margin = documents[at], intercepts[label]
            entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
            for entry in entries:
                margin += values[entry] * state[np.uint32(features[entry]), 0]
            shortfall = 1 - signs[at] * margin
            pulled |= (roles[row] != KEPT) & (shortfall > 0)
            duals[row] = max(shortfall, 0) / ridge * (roles[row] != ADDED)
            if shortfall < -_SAFE:
                duals[row] = -1
                continue
            resistance = np.float32(absent[row] / ridge * (shortfall > 0))
            for entry in entries:
                feature = met[count] = np.uint32(features[entry])
                count += np.uint64(state[feature, 1] == 0)
                curvature = max(state[feature, 1], np.float32(1))
                state[feature, 1] = curvature + resistance * values[entry] ** 2
        for feature in met[:count]:
            state[feature, 1] = 1 / state[feature, 1]
        for _ in range(passes * pulled):
            for at in examples:
                row, margin, length = documents[at], intercepts[label], np.float32(0)
                dual = duals[row]
                if dual < 0:
                    continue
                entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
                for entry in entries:
                    feature = np.uint32(features[entry])
                    margin += values[entry] * state[feature, 0]
                    length += values[entry] ** 2 * state[feature, 1]
                gradient = signs[at] * margin - 1 + ridge * dual
                moved = max(dual - gradient / (length + ridge), 0) * (roles[row] != REMOVED)
                if abs(moved - dual) > _LEAST_STEP:
                    duals[row], step = moved, np.float32(signs[at] * (moved - dual))
                    for entry in entries:
                        feature = np.uint32(features[entry])
                        state[feature, 0] += step * values[entry] * state[feature, 1]
        for feature in met[:count]:
            columns[used], found[used] = feature, state[feature, 0]
            used += abs(found[used]) >= smallest
            state[feature, 0] = state[feature, 1] = 0
        rows[label + 1] = used
