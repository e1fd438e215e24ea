"""One label's terms and termsets as vectors. This is the features' definition."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from termsets_spark import weighting
from termsets_spark.arrays import (
    Array,
    look_up,
    scale_rows,
    scale_run,
    sparse_rows,
    starts_of,
    with_values,
)
from termsets_spark.kernels import kernel
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import SUBLINEAR, Counts
from termsets_spark.views.termsets.counting import member_matrix
from termsets_spark.views.termsets.selection import Selection
from termsets_spark.views.termsets.weights import Weights, weigh


@dataclass(frozen=True)
class Frequencies:
    """Documents' term frequencies, as every label's view reads them."""

    matrix: csr_array  # (documents, members); a bigram is present with a frequency of 0

    @classmethod
    def of(cls, batch: Batch, settings: Settings) -> Frequencies:
        options = settings.termsets
        key = "frequencies", settings.terms.frequency, options.scaling, options.bigrams > 0
        return batch.derived(key, lambda: cls._of(batch.features, settings))

    @classmethod
    def _of(cls, counts: Counts, settings: Settings) -> Frequencies:
        raw = member_matrix(counts, bool(settings.termsets.bigrams))
        matrix = with_values(raw, unscaled_frequencies(raw, counts["terms"].shape[1], settings))
        if settings.termsets.scaling == "literal":  # balanced scaling would cancel this
            scale_rows(matrix, 1)
        return cls(matrix)

    @cached_property
    def documents(self) -> Array:
        """How many documents hold each member."""
        counts = np.zeros(self.matrix.shape[1], np.int32)
        _count(self.matrix.indices, counts)
        return counts


def unscaled_frequencies(counts: csr_array, terms: int, settings: Settings) -> Array:
    """One for each entry. Columns past the terms are bigrams."""
    sublinear = settings.terms.frequency == "sublinear"
    values = look_up(SUBLINEAR, counts.data) if sublinear else counts.data.astype(np.float32)
    if settings.termsets.bigrams:
        values[counts.indices >= terms] = 0
    return values


@dataclass(frozen=True)
class LabelFeatures:
    """Columns are the selection's groups, end to end. A cell is one pattern of one column."""

    selection: Selection
    settings: Settings
    usage: Array  # (2, terms) each term's total and peak frequency, which formulas may read

    @cached_property
    def weights(self) -> dict[str, Weights]:
        groups = self.selection.groups
        kinds = [kind for kind in groups if len(groups[kind]) or kind == "terms"]
        return {kind: weigh(self.selection, kind, self.settings) for kind in kinds}

    @property
    def width(self) -> int:
        return sum(map(len, self.selection.groups.values()))

    @property
    def linear(self) -> bool:
        """Whether every value is a frequency times a factor."""
        return not any(weights.formula for weights in self.weights.values())

    @cached_property
    def factors(self) -> Array:
        """Each cell's factor."""
        return np.concatenate([weights.factors.ravel() for weights in self.weights.values()])

    @cached_property
    def first_cells(self) -> Array:
        """Each column's first cell, which is that of pattern 1."""
        shapes = np.array([weights.factors.shape for weights in self.weights.values()])
        return starts_of(np.repeat(shapes[:, 1], shapes[:, 0])).astype(np.int32)

    @cached_property
    def memberships(self) -> Array:
        """(3, memberships) the member, termset column and pattern bit of each, by termset."""
        found, column = [np.empty((3, 0), np.int32)], 0
        for kind, termsets in self.selection.groups.items():
            count, size = termsets.members.shape
            if count and kind != "terms":
                columns = np.repeat(np.arange(column, column + count), size)
                bits = np.tile(1 << np.arange(size), count)
                found.append(np.array([termsets.members.ravel(), columns, bits], np.int32))
            column += count
        return np.concatenate(found, axis=1)

    def vectors(self, batch: Batch) -> csr_array:
        """(documents, width) vectors."""
        return self.occurrences(Frequencies.of(batch, self.settings))[0]

    def occurrences(self, frequencies: Frequencies) -> tuple[csr_array, Array]:
        """The vectors, and the cell behind each of their entries."""
        vectors, cells = self.sums(frequencies)
        if not self.factors.all():  # such as a binary termset's, wherever a member is lacking
            kept = np.flatnonzero(look_up(self.factors != 0, cells))
            starts, cells = np.searchsorted(kept, vectors.indptr), cells[kept]
            vectors = sparse_rows(starts, vectors.indices[kept], vectors.data[kept], self.width)
        first = 0
        for kind, weights in self.weights.items():
            if weights.formula:
                used = np.flatnonzero((cells >= first) & (cells < first + weights.factors.size))
                vectors.data[used] = weighting.evaluate(
                    weights.formula, vectors.data[used], cells[used] - first, self._statistics(kind)
                )
            first += weights.factors.size
        options, terms = self.settings.termsets, len(self.selection.groups["terms"])
        scaling = options.scaling == "balanced", terms, float(options.length)
        _weigh(vectors.indptr, vectors.indices, cells, self.factors, *scaling, vectors.data)
        return vectors, cells

    def sums(self, frequencies: Frequencies) -> tuple[csr_array, Array]:
        """Each column's summed member frequencies (eq. 3.5), wherever a member occurs."""
        matrix, terms = frequencies.matrix, self.selection.groups["terms"].members[:, 0]
        members, columns, bits = self.memberships
        listed = np.concatenate([terms, self.selection.groups["bigrams"].members[:, -1]])
        places = np.full(matrix.shape[1], -1, np.int32)
        places[listed] = np.arange(len(listed))
        order = places[members].argsort(kind="stable")
        postings = starts_of(np.bincount(places[members], minlength=len(listed)))
        room = frequencies.documents[terms].sum() + frequencies.documents[members].sum() + 1
        longest = np.diff(matrix.indptr).max(initial=0)
        starts = np.zeros(matrix.shape[0] + 1, np.int32)
        found, cells = np.empty(room, np.int32), np.empty(room, np.int32)
        sums = np.empty(room, np.float32)
        _expand(
            matrix.indptr, matrix.indices, matrix.data, places, len(terms), postings,
            columns[order], bits[order], self.first_cells, np.zeros(self.width, np.int32),
            np.zeros(self.width, np.float32), np.zeros(longest + 1, np.uint64),
            starts, found, cells, sums,
        )  # fmt: skip
        return sparse_rows(starts, found, sums, self.width), cells[: starts[-1]]

    def _statistics(self, kind: str) -> dict[str, Array]:
        weights, members = self.weights[kind], self.selection.groups[kind].members
        assert weights.formula
        names = weighting.statistics_for(weights.formula.terminals)
        if not names:
            return {}
        totals, peaks = self.usage[0][members].sum(axis=1), self.usage[1][members].max(axis=1)
        totals, peaks = (np.repeat(each, weights.factors.shape[1]) for each in (totals, peaks))
        table = self.selection.table(weights.counts.reshape(-1, 2))
        return weighting.feature_statistics(names, table, totals, peaks, self.usage.shape[1])


@kernel
def _count(members: Array, counts: Array) -> None:
    for member in members:
        counts[np.uint32(member)] += 1


@kernel
def _weigh(
    starts: Array,
    columns: Array,
    cells: Array,
    factors: Array,
    balanced: bool,
    terms: int,
    length: float,
    values: Array,
) -> None:
    """Multiply by the factors, and balance each row's terms with the termsets that follow them."""
    for row in range(len(starts) - 1):
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        middle = first
        for entry in range(first, end):
            values[entry] *= factors[np.uint32(cells[entry])]
            middle += np.uint64(columns[entry] < terms)
        if balanced:
            scale_run(values, first, middle, 1.0)
            scale_run(values, middle, end, length)


@kernel
def _expand(
    rows: Array,
    members: Array,
    frequencies: Array,
    places: Array,
    terms: int,
    postings: Array,
    termsets: Array,
    bits: Array,
    first_cells: Array,
    patterns: Array,
    totals: Array,
    picked: Array,
    starts: Array,
    columns: Array,
    cells: Array,
    sums: Array,
) -> None:
    used, one = np.uint64(0), np.uint64(1)
    for row in range(len(rows) - 1):
        count = np.uint64(0)
        for entry in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
            place = places[np.uint32(members[entry])]
            columns[used], cells[used], sums[used] = place, place, frequencies[entry]
            used += np.uint64(np.uint32(place) < np.uint32(terms))
            picked[count] = entry
            count += np.uint64(place >= 0)
        first = used
        for at in range(count):
            entry = picked[at]
            member = np.uint64(places[np.uint32(members[entry])])
            for posting in range(np.uint64(postings[member]), np.uint64(postings[member + one])):
                termset = np.uint32(termsets[posting])
                columns[used] = termset
                used += np.uint64(patterns[termset] == 0)
                patterns[termset] |= bits[posting]
                totals[termset] += frequencies[entry]
        for entry in range(first, used):
            termset = np.uint32(columns[entry])
            cells[entry], sums[entry] = (
                first_cells[termset] + patterns[termset] - 1,
                totals[termset],
            )
            patterns[termset], totals[termset] = 0, 0
        starts[row + 1] = used
