"""Weighted counts of each family of features, each scaled to a set length: tf-idf or a formula."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from termsets_spark import weighting
from termsets_spark.arrays import (
    Array,
    Arrays,
    as_csr,
    load_sparse,
    look_up,
    prefixed,
    require,
    save_sparse,
    scale_rows,
    scale_runs,
    side_by_side,
    under,
    with_values,
)
from termsets_spark.engine import thread_map
from termsets_spark.kernels import kernel
from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.feature_counts import FitCounts
from termsets_spark.measures import Contingency
from termsets_spark.settings.formula import parse_formula
from termsets_spark.settings.method import GRAMS, SharedSettings
from termsets_spark.text.batch import Batch
from termsets_spark.text.counts import SUBLINEAR
from termsets_spark.text.vocabulary import Vocabulary

# Per family, named arrays with one entry a feature.
Statistics = dict[str, dict[str, Array]]


@dataclass(frozen=True, eq=False)
class Weighting:
    """Columns are the families, end to end."""

    settings: SharedSettings
    statistics: Statistics  # a "factor" each for tf-idf; otherwise what the formula reads
    # In a validation fit, the features that the vocabulary would have without the left-out fold.
    # The rest would shrink that fold's vectors, as no new document's unknown words do.
    known: Arrays = field(default_factory=dict)

    def families(self, batch: Batch) -> dict[str, sparse.csr_array]:
        """Each family's part of the vectors."""
        return {name: self.family(name, batch.features[name]) for name in self._lengths}

    def family(self, family: str, counts: sparse.csr_array) -> sparse.csr_array:
        rows, length = (counts.indptr, counts.indices), self._lengths[family]
        if family in self._factors:
            values = np.empty(len(counts.data), np.float32)
            _scaled_tfidf(*rows, counts.data, SUBLINEAR, self._factors[family], length, values)
            return as_csr(*rows, values, len(self._factors[family]))
        vectors = with_values(counts, self.values(family, counts.data, counts.indices))
        scale_rows(vectors, length)
        return vectors

    def values(self, family: str, counts: Array, columns: Array) -> Array:
        """The weighted counts of features that occur, before their vectors are scaled."""
        if family in self._factors:
            values = np.empty(len(counts), np.float32)
            _tfidf(SUBLINEAR, self._factors[family], counts, columns, values)
            return values
        formula = parse_formula(self.settings.weight)
        values = weighting.evaluate(formula, counts, columns, self.statistics.get(family, {}))
        return values * look_up(self.known[family], columns) if family in self.known else values

    def shared_families(self, batch: Batch) -> dict[str, sparse.csr_array]:
        """The same, kept with the batch, since a shortlist and a view both read them."""
        return batch.derived(self, lambda: self.families(batch))

    def save(self) -> Arrays:
        families = (prefixed(f"{name}.statistics", each) for name, each in self.statistics.items())
        return {name: array for arrays in families for name, array in arrays.items()}

    @classmethod
    def load(cls, arrays: Arrays, settings: SharedSettings, vocabulary: Vocabulary) -> Weighting:
        statistics = {name: under(arrays, f"{name}.statistics") for name in settings.lengths}
        for family, each in statistics.items():
            require(
                all(a.shape == (vocabulary.width(family),) for a in each.values()), "statistics"
            )
        return cls(settings, statistics)

    def vectors(self, batch: Batch) -> sparse.csr_array:
        return side_by_side(list(self.families(batch).values()))

    @cached_property
    def _lengths(self) -> dict[str, float]:
        return {family: float(length) for family, length in self.settings.lengths.items()}

    @cached_property
    def _factors(self) -> Arrays:
        """For tf-idf, what each feature's frequency is multiplied by. For a formula, nothing."""
        return {
            family: each["factor"] * self.known[family] if family in self.known else each["factor"]
            for family, each in self.statistics.items()
            if self.settings.weight == "tfidf"
        }


@kernel
def _scaled_tfidf(
    starts: Array,
    columns: Array,
    counts: Array,
    frequencies: Array,
    factors: Array,
    length: float,
    values: Array,
) -> None:
    _tfidf(frequencies, factors, counts, columns, values)
    scale_runs(starts, values, length)


@kernel
def _tfidf(
    frequencies: Array, factors: Array, counts: Array, columns: Array, values: Array
) -> None:
    for at in range(len(values)):
        values[at] = frequencies[counts[at]] * factors[np.uint32(columns[at])]


def save_by_family(name: str, matrices: dict[str, sparse.csr_array]) -> Arrays:
    parts = (save_sparse(f"{family}.{name}", matrix) for family, matrix in matrices.items())
    return {key: array for arrays in parts for key, array in arrays.items()}


def load_by_family(
    arrays: Arrays, name: str, settings: SharedSettings, vocabulary: Vocabulary, labels: int
) -> dict[str, sparse.csr_array]:
    """A (features, labels) matrix for each family in use."""
    return {
        family: load_sparse(arrays, f"{family}.{name}", (vocabulary.width(family), labels))
        for family in settings.lengths
    }


def idf(holders: Array, documents: int) -> Array:
    """Smoothed, as scikit-learn's is."""
    return 1 + np.log((documents + 1) / (holders + 1))


def fit_weightings(data: TrainingData) -> dict[int, Weighting]:
    """A weighting for each fit. What depends on labels is computed without its left-out fold."""
    if known := data.cache.get(key := (data.settings.shared, data.folds)):
        return known
    gatherers = {fit: _Gatherer(data.settings.shared) for fit in data.folds.fits}
    positives = max(int(data.labels.counts.sum()), 1)
    for counts in data.feature_counts(data.settings.families):
        fits = [(gatherer, counts.without(fit)) for fit, gatherer in gatherers.items()]
        list(thread_map(lambda fit: fit[0].add(fit[1], positives), fits, data.budget.threads))
        del counts, fits  # before the next run is counted
    weightings = thread_map(_Gatherer.weighting, iter(gatherers.values()), data.budget.threads)
    data.cache[key] = dict(zip(gatherers, weightings, strict=True))
    return data.cache[key]


class _Gatherer:
    """Gathers one fit's statistics from the counts of one run of labels after another."""

    def __init__(self, settings: SharedSettings) -> None:
        self._settings = settings
        self._gathered: Statistics = {family: {} for family in settings.lengths}
        self._positives: list[int] = []
        self._known: Arrays = {}

    def add(self, counts: FitCounts, all_positives: int) -> None:
        """Take in a run of labels. `all_positives` counts every label of every document."""
        self._positives += counts.positives.tolist()
        for family, gathered in self._gathered.items():
            if len(counts.folds) < len(counts.whole.documents):
                least = 2 if family in ("bigrams", *GRAMS) else 1
                self._known[family] = counts.frequencies[family] >= least
            if self._settings.weight != "tfidf":
                names = weighting.statistics_for(parse_formula(self._settings.weight).terminals)
                for name, values in best_over_labels(counts, family, names).items():
                    gathered[name] = np.maximum(gathered.get(name, values), values)
                continue
            held = counts.whole.usage[family].documents.sum(axis=0)
            gathered["idf"] = idf(held, counts.whole.documents.sum())
            if self._settings.focus:
                gathered["rates"] = gathered.get("rates", 0) + _rates(counts, family, all_positives)

    def weighting(self) -> Weighting:
        gathered = self._gathered
        if self._settings.weight == "tfidf":
            gathered = {family: {"factor": self._factor(sums)} for family, sums in gathered.items()}
        statistics = {
            family: {name: values.astype(np.float32) for name, values in sums.items()}
            for family, sums in gathered.items()
        }
        return Weighting(self._settings, statistics, self._known)

    def _factor(self, gathered: dict[str, Array]) -> Array:
        """idf × (0.05 + concentration) ** focus; concentration is 1 less the rates' entropy."""
        if "rates" not in gathered or len(self._positives) < 2:
            return gathered["idf"]
        total, weighted_logs = gathered["rates"]
        entropy = (np.log(total) - weighted_logs / total) / np.log(len(self._positives))
        return gathered["idf"] * (1.05 - entropy) ** float(self._settings.focus)


def _rates(counts: FitCounts, family: str, all_positives: int) -> Array:
    """Σ r and Σ r log r over labels, where r is the smoothed share of a label with the feature."""
    held = counts.matrix(family)
    labels, width = held.shape
    floor = 1 / all_positives
    rates = held.data / np.repeat(counts.positives + 1, np.diff(held.indptr)) + floor
    total = np.bincount(held.indices, rates - floor, width) + labels * floor
    logs = np.bincount(held.indices, rates * np.log(rates) - floor * np.log(floor), width)
    return np.array([total, logs + labels * floor * np.log(floor)])


def best_over_labels(counts: FitCounts, family: str, names: list[str]) -> dict[str, Array]:
    """A formula's statistics for each feature; those that depend on the label at their maximum."""
    usage, best = counts.whole.usage[family], dict[str, Array]()
    labels = counts.whole.labels if weighting.SUPERVISED.keys() & names else counts.whole.labels[:1]
    for label, positives in zip(labels, counts.positives, strict=False):
        a, c = counts.counts(family, label).T
        table = Contingency.of(a, c, positives, counts.documents - positives)
        found = weighting.feature_statistics(names, table, usage.totals, usage.peaks, len(a))
        best = {name: np.maximum(best.get(name, values), values) for name, values in found.items()}
    return best
