"""A batch of documents as sparse rows: what every view reads."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from termsets_spark.arrays import Array
from termsets_spark.text.counts import Counts, count_features
from termsets_spark.text.keys import document_keys
from termsets_spark.text.tokens import Tokens, concatenate
from termsets_spark.text.vocabulary import Vocabulary

T = TypeVar("T")

EMBEDDING = "embedding"


@dataclass(frozen=True)
class WeightedTokens(Tokens):
    """Training documents of which some count for more than others."""

    weights: Array  # (documents,) with a mean of 1 over the corpus

    def take(self, rows: Any, longest: int | None = None) -> WeightedTokens:
        return WeightedTokens(**vars(super().take(rows, longest)), weights=self.weights[rows])


def joined(batches: Sequence[Tokens]) -> Tokens:
    """`concatenate`, with the weights if there are any."""
    tokens = concatenate(batches)
    weights = [batch.weights for batch in batches if isinstance(batch, WeightedTokens)]
    return WeightedTokens(**vars(tokens), weights=np.concatenate(weights)) if weights else tokens


@dataclass(frozen=True)
class Batch:
    """Documents to score have features alone. Those to learn from have the other fields too."""

    features: Counts
    keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # see `text.keys`
    labels: sparse.csr_array = None  # (documents, labels) booleans
    weights: Array = field(default_factory=lambda: np.empty(0, np.float32))  # by default, ones
    _derived: dict[Hashable, Any] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if self.labels is not None and not len(self.weights):
            object.__setattr__(self, "weights", np.ones(len(self), np.float32))

    @classmethod
    def of(cls, tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str]) -> Batch:
        return cls.of_counts(count_features(tokens, vocabulary, families), tokens)

    @classmethod
    def of_counts(cls, features: Counts, tokens: Tokens) -> Batch:
        """An encoder's vectors travel as one more family."""
        for vectors in tokens.embeddings.values():
            features[EMBEDDING] = sparse.csr_array(vectors)
        return cls(features)

    @classmethod
    def labelled(
        cls, tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str], labels: Sequence[str]
    ) -> Batch:
        features = cls.of(tokens, vocabulary, families).features
        weights = tokens.weights if isinstance(tokens, WeightedTokens) else np.empty(0)
        return cls(features, document_keys(tokens), label_matrix(tokens.labels, labels), weights)

    @classmethod
    def stack(cls, batches: Sequence[Batch]) -> Batch:
        """One batch of all these documents, in the order of their keys."""
        features = {
            family: sparse.vstack([batch.features[family] for batch in batches], format="csr")
            for family in batches[0].features
        }
        labels = sparse.vstack([batch.labels for batch in batches], format="csr")
        keys = np.concatenate([batch.keys for batch in batches])
        weights = np.concatenate([batch.weights for batch in batches])
        return cls(features, keys, labels, weights).sorted()

    def __len__(self) -> int:
        return next(iter(self.features.values())).shape[0]

    @property
    def size(self) -> int:
        """Its bytes, counted so that they add up alike however documents are batched."""
        matrices = self.labels, *self.features.values()
        return 32 * len(self) + sum(m.nnz * (4 + m.dtype.itemsize) for m in matrices)

    def take(self, rows: Any) -> Batch:
        features = {family: matrix[rows] for family, matrix in self.features.items()}
        return Batch(features, self.keys[rows], self.labels[rows], self.weights[rows])

    def sorted(self) -> Batch:
        return self.take(np.argsort(self.keys))

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something of these documents once, however many fits ask for it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]


def label_matrix(lists: pa.Array, labels: Sequence[str]) -> sparse.csr_array:
    """(documents, labels) booleans. Names that are not among the labels are left out."""
    columns = pc.index_in(lists.flatten(), pa.array(labels, pa.string())).fill_null(-1).to_numpy()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(lists), dtype=np.int32), lengths)
    known = columns >= 0
    entries = np.ones(known.sum(), np.bool_), (rows[known], columns[known])
    return sparse.csr_array(entries, shape=(len(lists), len(labels)))
