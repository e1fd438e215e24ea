"""A block: the counts and labels of a batch of training documents."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from termsets_spark.arrays import Array
from termsets_spark.text.counts import Counts, count_features
from termsets_spark.text.keys import document_keys
from termsets_spark.text.tokens import Tokens
from termsets_spark.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Block:
    """Documents as sparse rows."""

    keys: Array  # (documents,) see `text.keys`
    labels: sparse.csr_array  # (documents, labels) booleans
    counts: Counts

    @classmethod
    def of(
        cls, tokens: Tokens, vocabulary: Vocabulary, families: Iterable[str], labels: Sequence[str]
    ) -> Block:
        counts = count_features(tokens, vocabulary, families)
        return cls(document_keys(tokens), label_matrix(tokens.labels, labels), counts)

    @classmethod
    def stack(cls, blocks: Sequence[Block]) -> Block:
        """One block of all these documents, in the order of their keys."""
        counts = {
            family: sparse.vstack([block.counts[family] for block in blocks], format="csr")
            for family in blocks[0].counts
        }
        labels = sparse.vstack([block.labels for block in blocks], format="csr")
        whole = cls(np.concatenate([block.keys for block in blocks]), labels, counts)
        return whole.take(np.argsort(whole.keys))

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Any) -> Block:
        counts = {family: matrix[rows] for family, matrix in self.counts.items()}
        return Block(self.keys[rows], self.labels[rows], counts)


def label_matrix(lists: pa.Array, labels: Sequence[str]) -> sparse.csr_array:
    """(documents, labels) booleans. Names that are not among the labels are left out."""
    columns = pc.index_in(lists.flatten(), pa.array(labels, pa.string())).fill_null(-1).to_numpy()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(lists), dtype=np.int32), lengths)
    known = columns >= 0
    entries = np.ones(known.sum(), np.bool_), (rows[known], columns[known])
    return sparse.csr_array(entries, shape=(len(lists), len(labels)))
