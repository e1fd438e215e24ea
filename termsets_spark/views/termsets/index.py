"""Score every label's view at once, without building its vectors.

Where a document holds one member of a termset, the termset's value is that member's frequency times
a constant. Those constants fold into four numbers per term and label: what a unit of the term adds
to the dot product and to the squared length of the term block and of the termset block. Only
termsets whose members meet in the document need a correction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from termsets_spark.arrays import ZEROS, Array, Blank, starts_of
from termsets_spark.kernels import inlined, kernel
from termsets_spark.settings.method import TermsetSettings
from termsets_spark.simd import add_four
from termsets_spark.views.termsets.features import Frequencies, LabelFeatures

WIDEST = 4
# A label has the four sums of the module's docstring, and one that bounds their rounding errors.
SUMS = 5
Tables = tuple[Array, ...]
# The frequencies of a document's members. One of 0 can be present, so absence is −1.
_HELD = Blank(np.float32(-1))


@dataclass(frozen=True)
class ScoringIndex:
    """Tables by term. A termset is listed under each of its members but the commonest."""

    term_starts: Array
    term_labels: Array
    term_sums: Array  # (entries, 4) dot and square for the term block, then for the termset block
    watch_starts: Array
    watches: Array  # (entries, 2) a termset, and a commoner member that must also be present
    termsets: Array  # (termsets, 2 + WIDEST) label, first cell, members (−1 pads)
    coefficients: Array  # (termsets,)
    factors: Array  # (cells,)
    intercepts: Array
    settings: TermsetSettings

    @classmethod
    def of(cls, views: Sequence[LabelFeatures], weights: Sequence[Array]) -> ScoringIndex:
        singles = [sums_by_term(view, fitted) for view, fitted in zip(views, weights, strict=True)]
        terms = np.concatenate([members for members, _ in singles])
        labels = np.repeat(np.arange(len(views), dtype=np.int32), [len(m) for m, _ in singles])
        order = np.argsort(terms, kind="stable")
        termsets, coefficients, factors, commonness = _termsets(views, weights)
        watched, watches = _watches(termsets[:, 2:], commonness)
        width = views[0].usage.shape[1]
        return cls(
            starts_of(np.bincount(terms, minlength=width)),
            labels[order],
            np.concatenate([sums for _, sums in singles]).take(order, axis=0),
            starts_of(np.bincount(watched, minlength=width)),
            watches,
            termsets,
            coefficients,
            factors,
            np.array([fitted[-1] for fitted in weights]),
            views[0].settings.termsets,
        )

    def scores(self, frequencies: Frequencies) -> Array:
        x = frequencies.matrix
        return _score(x.indptr, x.indices, x.data, self.intercepts, *self.arguments(x.shape[1]))

    def arguments(self, members: int) -> tuple[Any, ...]:
        """What a kernel needs to score: the tables, the scaling, and room to work in."""
        return (
            (self.term_starts, self.term_labels, self.term_sums),
            (self.watch_starts, self.watches),
            (self.termsets, self.coefficients, self.factors),
            self.settings.scaling == "balanced",
            float(self.settings.length),
            _HELD.at_least(members + 1),  # The last slot is the padding's.
            ZEROS.at_least(len(self.termsets)),
        )


def sums_by_term(view: LabelFeatures, weights: Array) -> tuple[Array, Array]:
    """A label's terms, and the four sums for each."""
    terms = view.selection.groups["terms"].members[:, 0]
    members, columns, bits = view.memberships[:, view.memberships[0] < view.usage.shape[1]]
    order = np.argsort(terms)
    places = order[np.searchsorted(terms, members, sorter=order)]
    single, alone = view.factors[: len(terms)], view.factors[view.first_cells[columns] + bits - 1]
    in_termsets = [np.bincount(places, alone * by, len(terms)) for by in (weights[columns], alone)]
    sums = np.column_stack([single * weights[: len(terms)], single**2, *in_termsets])
    return terms, sums.astype(np.float32)


def _termsets(views: Sequence[LabelFeatures], weights: Sequence[Array]) -> tuple[Array, ...]:
    rows, coefficients, factors, cells = [], [], [], 0
    for label, (view, fitted) in enumerate(zip(views, weights, strict=True)):
        first = len(view.selection.groups["terms"])
        members, columns, bits = view.memberships
        table = np.full((view.width - first, 2 + WIDEST), -1, np.int32)
        table[:, 0], table[:, 1] = label, view.first_cells[first:-1] - first + cells
        table[columns - first, 2 + np.bitwise_count(bits - 1)] = members
        rows.append(table)
        coefficients.append(fitted[first:-1])
        factors.append(view.factors[first:])
        cells += len(factors[-1])
    return *map(np.concatenate, (rows, coefficients, factors)), views[0].usage[0]


def _watches(members: Array, commonness: Array) -> tuple[Array, Array]:
    """Every two terms of a termset, as the rarer and (termset, the other), sorted by the rarer."""
    left, right = (members[:, side] for side in np.triu_indices(WIDEST, 1))
    real = (right >= 0) & (right < len(commonness))  # a bigram implies its two terms
    termsets, left, right = np.nonzero(real)[0], left[real], right[real]
    rarer = np.where(commonness[left] <= commonness[right], left, right)
    order = np.argsort(rarer, kind="stable")
    return rarer, np.column_stack([termsets, left + right - rarer]).astype(np.int32)[order]


@kernel
def _score(
    rows: Array,
    terms: Array,
    frequencies: Array,
    intercepts: Array,
    folded: Tables,
    watched: Tables,
    termsets: Tables,
    balanced: bool,
    length: float,
    held: Array,
    corrected: Array,
) -> Array:
    scores = np.empty((len(rows) - 1, len(intercepts)), intercepts.dtype)
    met, sums = np.empty(len(termsets[0]), np.int32), np.empty((len(intercepts), SUMS))
    for row in range(len(scores)):
        own = terms[rows[row] : rows[row + 1]]
        for at, term in enumerate(own):
            held[term] = frequencies[rows[row] + at]
        for label, intercept in enumerate(intercepts):
            scores[row, label] = intercept
        add_document(own, folded, watched, termsets, held, corrected, met, sums)
        add_margins(sums, balanced, length, 1.0, scores[row])
        for term in own:
            held[term] = -1
    return scores


@kernel
def add_document(
    terms: Array,
    folded: Tables,
    watched: Tables,
    termsets: Tables,
    held: Array,
    corrected: Array,
    met: Array,
    sums: Array,
) -> int:
    """Make `sums` those of the terms held. Lists and counts the termsets whose members meet."""
    (starts, watches), count = watched, 0
    sums.fill(0)
    for term in terms:
        if term + 1 >= len(starts):
            continue
        add_term(term, np.float64(held[term]), 0.0, folded, sums)
        for at in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
            termset = watches[at, 0]
            if held[np.uint32(watches[at, 1])] >= 0 and not corrected[termset]:
                corrected[termset], met[count], count = 1, termset, count + 1
                correct(termset, 1.0, termsets, held, sums)
    for termset in met[:count]:
        corrected[termset] = 0
    return count


@inlined
def add_term(term: int, frequency: float, before: float, folded: Tables, sums: Array) -> None:
    starts, labels, units = folded
    rise, square = frequency - before, frequency * frequency - before * before
    for at in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
        add_four(sums, labels[at] * SUMS, units, 4 * np.intp(at), rise, square)


@inlined
def correct(termset: int, sign: float, termsets: Tables, held: Array, sums: Array) -> float:
    """Add what a termset's members do together beyond what they do apart, and return that."""
    table, coefficients, factors = termsets
    label, before = table[termset, 0], table[termset, 1] - 1
    pattern, total, apart, squares = 0, 0.0, 0.0, 0.0
    for member in range(WIDEST):
        value = np.float64(held[table[termset, 2 + member]])
        if value >= 0:
            alone = value * factors[before + (1 << member)]
            pattern, total = pattern | 1 << member, total + value
            apart, squares = apart + alone, squares + alone * alone
    together = total * factors[before + max(pattern, 1)]
    beyond = sign * coefficients[termset] * (together - apart)
    sums[label, 2] += beyond
    sums[label, 3] += sign * (together * together - squares)
    sums[label, 4] += max(sign, 0) * squares
    return beyond


@inlined
def add_margins(sums: Array, balanced: bool, length: float, scale: float, scores: Array) -> None:
    """`scale` is that of the frequencies, which matters only if the blocks are not balanced."""
    for label in range(len(sums)):
        terms = sums[label, 0] * scale
        if balanced:
            terms = sums[label, 0] / np.sqrt(sums[label, 1]) if sums[label, 1] > 1e-9 else 0.0
        scores[label] += terms + sums[label, 2] * block_scale(sums, label, balanced, length, scale)


@inlined
def block_scale(sums: Array, label: int, balanced: bool, length: float, scale: float) -> float:
    """What a label's termsets are multiplied by."""
    if not balanced:
        return scale
    real = sums[label, 3] > 1e-6 * sums[label, 4] + 1e-9  # more than cancellation leaves
    return length / np.sqrt(sums[label, 3]) if real else 0.0
