"""Every measure of a contingency table. Equation numbers are those of Badawi (2015)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from termsets_spark.arrays import Array


class Contingency(NamedTuple):
    """Documents by class and by whether they hold a feature. The fields broadcast."""

    a: Array  # positive, with the feature
    b: Array  # positive, without
    c: Array  # negative, with the feature
    d: Array  # negative, without

    @classmethod
    def of(cls, a: Any, c: Any, positives: Any, negatives: Any) -> Contingency:
        """The table of features found in `a` of the positive and `c` of the negative documents."""
        a, c = np.asarray(a, np.float64), np.asarray(c, np.float64)
        return cls(a, positives - a, c, negatives - c)

    @property
    def n(self) -> Array:
        return (self.a + self.b) + (self.c + self.d)

    @property
    def true_rate(self) -> Array:
        return _ratio(self.a, self.a + self.b)

    @property
    def false_rate(self) -> Array:
        return _ratio(self.c, self.c + self.d)


def _ratio(numerator: Array, count: Array) -> Array:
    """Division by a product of counts, where a count of 0 stands as 1, as in eq. 2.6."""
    return numerator / np.maximum(count, 1)


def chi2(t: Contingency) -> Array:
    """Eq. 2.3, and eq. 3.1 when the table counts documents with any member."""
    a, b, c, d = t
    return _ratio(t.n * (a * d - b * c) ** 2, ((a + c) * (b + d)) * ((a + b) * (c + d)))


def information_gain(t: Contingency) -> Array:
    """Eq. 2.1, in bits."""
    a, b, c, d = t

    def cell(count: Array, row: Array, column: Array) -> Array:
        return count * np.log2(_ratio(np.maximum(count * t.n, 1), row * column))

    held = cell(a, a + c, a + b) + cell(c, a + c, c + d)
    return _ratio(held + (cell(b, b + d, a + b) + cell(d, b + d, c + d)), t.n)


def mutual_information(t: Contingency) -> Array:
    """Eq. 2.2. A feature of no positive document scores −64, below any other."""
    return np.log2(np.maximum(_ratio(t.a * t.n, (t.a + t.c) * (t.a + t.b)), 2.0**-64))


def gini(t: Contingency) -> Array:
    """Σ P(t|class)² P(class|t)², the usual form.

    Eq. 2.4 as printed sums over presence and absence in the positive class instead, and so ranks
    a term that never occurs with the label by how common the label is.
    """
    held = t.a + t.c
    return (t.true_rate * _ratio(t.a, held)) ** 2 + (t.false_rate * _ratio(t.c, held)) ** 2


def odds_ratio(t: Contingency) -> Array:
    """AD / BC, with a B or C of 0 taken as 1."""
    return t.a * t.d / (np.maximum(t.b, 1) * np.maximum(t.c, 1))


def document_frequency(t: Contingency) -> Array:
    return t.a + t.c


def idf(t: Contingency) -> Array:
    """Eq. 2.5."""
    return np.log2(_ratio(np.maximum(t.n, 1), t.a + t.c))


def relevance_frequency(t: Contingency) -> Array:
    """RF, eq. 2.6."""
    return np.log2(2 + _ratio(t.a, t.c))


def multiclass_odds_ratio(t: Contingency) -> Array:
    """MOR, eq. 2.7."""
    return np.log2(2 + np.maximum(odds_ratio(t), odds_ratio(Contingency(t.c, t.d, t.a, t.b))))


# Forman's (2003) measures, which García et al. use as terminals.


def accuracy(t: Contingency) -> Array:
    return t.a - t.c


def balanced_accuracy(t: Contingency) -> Array:
    return np.abs(t.true_rate - t.false_rate)


def binormal_separation(t: Contingency) -> Array:
    from scipy.special import ndtri

    true, false = (ndtri(np.clip(rate, 0.0005, 0.9995)) for rate in (t.true_rate, t.false_rate))
    return np.abs(true - false)


def f_measure(t: Contingency) -> Array:
    return _ratio(2 * t.a, (t.a + t.b) + t.a + t.c)


def power(t: Contingency) -> Array:
    return (1 - t.false_rate) ** 5 - (1 - t.true_rate) ** 5


def probability_ratio(t: Contingency) -> Array:
    """The true rate over the false rate, with a C of 0 taken as 1."""
    return t.true_rate * _ratio(t.c + t.d, t.c)


# Each is convex in (A, C) or monotone in both, so it peaks at a corner of any box of tables.
# The search for termsets relies on that: a measure without the property does not belong here.
SELECTION: dict[str, Callable[[Contingency], Array]] = {
    "chi2": chi2,
    "ig": information_gain,
    "mi": mutual_information,
    "gini": gini,
    "odds": odds_ratio,
    "df": document_frequency,
}
