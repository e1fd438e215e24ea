"""Each view with what was fitted to it. `scores` gives (documents, labels) margins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from termsets_spark.arrays import Array, with_values
from termsets_spark.learn.knn import knn_margins
from termsets_spark.model.index import ScoringIndex
from termsets_spark.model.products import Multiplier
from termsets_spark.termsets.shared import SharedView
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.counts import Counts, count_features
from termsets_spark.text.tokens import tokenise_texts
from termsets_spark.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class SharedFit:
    """SVMs on the shared view."""

    view: SharedView
    weights: dict[str, sparse.csr_array]  # per family: (features, labels), without the tiniest
    intercepts: Array

    def scores(self, counts: Counts) -> Array:
        scores = np.tile(self.intercepts, (counts["terms"].shape[0], 1))
        for family, part in self.view.families(counts).items():
            self._multipliers[family].add(part, scores)
        return scores

    @cached_property
    def _multipliers(self) -> dict[str, Multiplier]:
        return {family: Multiplier(weights) for family, weights in self.weights.items()}


@dataclass(frozen=True)
class TermsetFit:
    """An SVM on each label's own view."""

    views: list[LabelView]
    weights: list[Array]  # one for each column of the view, and then the intercept

    def scores(self, counts: Counts) -> Array:
        frequencies = Frequencies.of(counts, self.views[0].settings)
        return self._index.scores(frequencies) if self._index else self.by_definition(frequencies)

    def by_definition(self, frequencies: Frequencies) -> Array:
        """Build each label's vectors, and multiply."""
        pairs = zip(self.views, self.weights, strict=True)
        return np.column_stack([view.vectors(frequencies) @ w[:-1] + w[-1] for view, w in pairs])

    @cached_property
    def _index(self) -> ScoringIndex | None:
        linear = all(view.linear for view in self.views)
        return ScoringIndex.of(self.views, self.weights) if linear else None


@dataclass(frozen=True)
class NeighbourFit:
    """The training documents, to be compared in each label's own view."""

    views: list[LabelView]
    frequencies: Frequencies
    truth: sparse.csr_array  # (documents, labels)

    def scores(self, counts: Counts) -> Array:
        settings = self.views[0].settings
        test, k = Frequencies.of(counts, settings), settings.classifier.neighbours
        margins = [
            knn_margins(view.vectors(self.frequencies), truth, view.vectors(test), k)
            for view, truth in zip(self.views, self.truth.toarray().T, strict=True)
        ]
        return np.column_stack(margins).astype(np.float32)


@dataclass(frozen=True)
class NameMatch:
    """How much of each label's own name a document holds: the squared share of its terms."""

    shares: Multiplier  # (terms, labels)

    @classmethod
    def of(cls, labels: Sequence[str], vocabulary: Vocabulary) -> NameMatch:
        tokens = tokenise_texts(pa.array(labels, pa.string()), vocabulary.settings.digits)
        names = count_features(tokens, vocabulary, ["terms"])["terms"]
        lengths = np.diff(names.indptr)
        shares = (1 / np.repeat(lengths, lengths)).astype(np.float32)
        return cls(Multiplier(with_values(names, shares).T.tocsr()))

    def scores(self, counts: Counts) -> Array:
        terms = counts["terms"]
        scores = np.zeros((terms.shape[0], self.shares.weights.shape[1]), np.float32)
        self.shares.add(with_values(terms, np.ones(terms.nnz, np.float32)), scores)
        return scores**2
