"""The best score that joining two termsets could reach, from their own counts alone.

Documents with any member number between the larger part's and the sum of both; those with all
members, between none and the smaller part's. That confines (A, C) to a box, and every selection
measure peaks at one of its corners.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.measures import SELECTION, Contingency

TILE = 32


@dataclass(frozen=True)
class Boxes:
    """Ranges of (A, C). Both fields have the shape (2, ...)."""

    low: Array
    high: Array

    @classmethod
    def points(cls, counts: Array) -> Boxes:
        columns = np.ascontiguousarray(counts.T, np.float64)
        return cls(columns, columns)

    def __getitem__(self, positions: Array) -> Boxes:
        low = self.low.take(positions, axis=1)
        return Boxes(low, low if self.high is self.low else self.high.take(positions, axis=1))

    def tiles(self) -> Boxes:
        """One box around each run of `TILE` boxes."""
        starts = np.arange(0, self.low.shape[1], TILE)
        low = np.minimum.reduceat(self.low, starts, axis=1)
        return Boxes(low, np.maximum.reduceat(self.high, starts, axis=1))


@dataclass(frozen=True)
class Criterion:
    """A selection measure for one label."""

    measure: str
    occurrence: str
    positives: int
    negatives: int

    def score(self, a: Array, c: Array) -> Array:
        return SELECTION[self.measure](Contingency.of(a, c, self.positives, self.negatives))

    def bound(self, left: Boxes, right: Boxes) -> Array:
        """No join of something in `left` with something in `right` scores higher than this."""
        if self.occurrence == "any":
            least_a, least_c = np.maximum(left.low, right.low)
            most_a = np.minimum(left.high[0] + right.high[0], self.positives)
            most_c = np.minimum(left.high[1] + right.high[1], self.negatives)
        else:
            most_a, most_c = np.minimum(left.high, right.high)
            least_a = least_c = np.zeros_like(most_a)
        corners = [(most_a, least_c), (least_a, most_c)]
        # The other measures grow away from independence, or towards one of those two corners.
        if self.measure in ("gini", "df"):
            corners += [(most_a, most_c), (least_a, least_c)]
        best = np.maximum.reduce([self.score(a, c) for a, c in corners])
        return best + 1e-9 * (1 + np.abs(best))  # rounding must never prune a tie
