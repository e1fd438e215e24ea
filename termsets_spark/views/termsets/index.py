"""Score every label's view at once, without building its vectors.

Where a document holds one member of a termset, the termset's value is that member's frequency times
a constant. Those constants fold into four numbers per term and label: what a unit of the term adds
to the dot product and to the squared length of the term block and of the termset block. Only
termsets whose members meet in the document need a correction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array, starts_of
from termsets_spark.kernels import kernel
from termsets_spark.settings.method import TermsetSettings
from termsets_spark.views.termsets.features import Frequencies, LabelFeatures

_WIDEST = 4


@dataclass(frozen=True)
class ScoringIndex:
    """Tables by term. A termset is listed under each of its members but the commonest."""

    term_starts: Array
    term_labels: Array
    term_sums: Array  # (entries, 4) dot and square for the term block, then for the termset block
    watch_starts: Array
    watches: Array  # (entries, 2) a termset, and a commoner member that must also be present
    termsets: Array  # (termsets, 2 + _WIDEST) label, first cell, members (−1 pads)
    coefficients: Array  # (termsets,)
    factors: Array  # (cells,)
    intercepts: Array
    settings: TermsetSettings

    @classmethod
    def of(cls, views: Sequence[LabelFeatures], weights: Sequence[Array]) -> ScoringIndex:
        singles = [_fold(view, fitted) for view, fitted in zip(views, weights, strict=True)]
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
        scores = np.tile(self.intercepts, (x.shape[0], 1))
        # The last slot is the padding's. A frequency of 0 can be present, so absence is −1.
        held = np.full(x.shape[1] + 1, -1, np.float32)
        _score(
            x.indptr, x.indices, x.data, self.term_starts, self.term_labels, self.term_sums,
            self.watch_starts, self.watches, self.termsets, self.coefficients, self.factors,
            self.settings.scaling == "balanced", float(self.settings.length),
            held, np.full(len(self.termsets), -1, np.int32), np.zeros((scores.shape[1], 5)), scores,
        )  # fmt: skip
        return scores


def _fold(view: LabelFeatures, weights: Array) -> tuple[Array, Array]:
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
        table = np.full((view.width - first, 2 + _WIDEST), -1, np.int32)
        table[:, 0], table[:, 1] = label, view.first_cells[first:-1] - first + cells
        table[columns - first, 2 + np.bitwise_count(bits - 1)] = members
        rows.append(table)
        coefficients.append(fitted[first:-1])
        factors.append(view.factors[first:])
        cells += len(factors[-1])
    return *map(np.concatenate, (rows, coefficients, factors)), views[0].usage[0]


def _watches(members: Array, commonness: Array) -> tuple[Array, Array]:
    """Every two terms of a termset, as the rarer and (termset, the other), sorted by the rarer."""
    left, right = (members[:, side] for side in np.triu_indices(_WIDEST, 1))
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
    term_starts: Array,
    term_labels: Array,
    term_sums: Array,
    watch_starts: Array,
    watches: Array,
    termsets: Array,
    coefficients: Array,
    factors: Array,
    balanced: bool,
    length: float,
    held: Array,
    corrected: Array,
    sums: Array,
    scores: Array,
) -> None:
    for row in range(len(scores)):
        entries = range(rows[row], rows[row + 1])
        for entry in entries:
            held[terms[entry]] = frequencies[entry]
        for entry in entries:
            term, frequency = terms[entry], np.float64(frequencies[entry])
            if term + 1 >= len(term_starts):
                continue
            for at in range(np.uint64(term_starts[term]), np.uint64(term_starts[term + 1])):
                served = np.uint32(term_labels[at])
                sums[served, 0] += frequency * term_sums[at, 0]
                sums[served, 1] += frequency * frequency * term_sums[at, 1]
                sums[served, 2] += frequency * term_sums[at, 2]
                sums[served, 3] += frequency * frequency * term_sums[at, 3]
            for at in range(np.uint64(watch_starts[term]), np.uint64(watch_starts[term + 1])):
                termset = watches[at, 0]
                if held[np.uint32(watches[at, 1])] < 0 or corrected[termset] == row:
                    continue
                corrected[termset] = row
                owner, before = termsets[termset, 0], termsets[termset, 1] - 1
                pattern, total, apart, squares = 0, 0.0, 0.0, 0.0
                for member in range(_WIDEST):
                    value = np.float64(held[termsets[termset, 2 + member]])
                    if value >= 0:
                        alone = value * factors[before + (1 << member)]
                        pattern, total = pattern | 1 << member, total + value
                        apart, squares = apart + alone, squares + alone * alone
                together = total * factors[before + pattern]
                sums[owner, 2] += coefficients[termset] * (together - apart)
                sums[owner, 3] += together * together - squares
                sums[owner, 4] += squares
        for entry in entries:
            held[terms[entry]] = -1
        for label in range(len(sums)):
            terms_part, termsets_part = sums[label, 0], sums[label, 2]
            if balanced:
                terms_part /= np.sqrt(sums[label, 1]) if sums[label, 1] > 0 else np.inf
                real = sums[label, 3] > 1e-6 * sums[label, 4]  # more than cancellation leaves
                termsets_part *= length / np.sqrt(sums[label, 3]) if real else 0.0
            scores[row, label] += terms_part + termsets_part
            for part in range(5):
                sums[label, part] = 0
