"""The documents that queries are learned from: all of them, or a weighted sample that fits."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from termsets_spark.arrays import Array, return_freed_memory
from termsets_spark.engine import Shards
from termsets_spark.rules.terms import Index, Term
from termsets_spark.text.batch import label_matrix
from termsets_spark.text.keys import document_keys
from termsets_spark.text.summary import Summary
from termsets_spark.text.tokens import Tokens, concatenate

# A document takes as much memory as this many more tokens.
_OVERHEAD = 4
# The rates at which documents may be drawn, 1% apart.
_RATES = np.geomspace(1e-10, 1e6, 3700)


@dataclass(frozen=True)
class Sample:
    """Documents in the order of their keys, so that partitioning cannot matter."""

    keys: Array
    weights: Array  # how many documents of the corpus each stands for
    labels: sparse.csc_array  # (documents, labels) booleans
    holders: sparse.csc_array  # (documents, terms) booleans


def draw(
    tokens: Shards[Tokens],
    summary: Summary,
    labels: Sequence[str],
    room: int,
    ignored: Collection[str] = (),
) -> tuple[Sample, list[Term]]:
    """At most `room` tokens of labelled documents, and the terms that their columns stand for.

    A document's chance falls with the square root of its rarest label's size.
    """
    names, counts = list(summary.labels), np.array(list(summary.labels.values()))
    unlabelled = max(summary.label_sizes[0], 1)

    def chances_of(batch: Tokens) -> tuple[Array, Array]:
        """Each document's relative chance, and the first of the rates at which it is drawn."""
        chances = np.where(pc.list_value_length(batch.labels).to_numpy(), 0, unlabelled**-0.5)
        rows, columns = label_matrix(batch.labels, names).nonzero()
        np.maximum.at(chances, rows, counts[columns] ** -0.5)
        return chances, np.searchsorted(_RATES, document_keys(batch) / 2.0**64 / chances)

    def sizes(batch: Tokens) -> Array:
        return np.bincount(chances_of(batch)[1], np.diff(batch.starts) + _OVERHEAD, len(_RATES))

    last = len(_RATES) - 1
    if summary.tokens + _OVERHEAD * summary.documents > room:
        totals = tokens.map(sizes).reduce(np.add)
        assert totals is not None
        last = max(int((totals.cumsum() <= room).sum()) - 1, 0)
    drawn = concatenate(
        list(tokens.map(lambda b: b.take(np.flatnonzero(chances_of(b)[1] <= last))))
    )
    drawn = drawn.take(np.argsort(document_keys(drawn)))
    return_freed_memory()
    index = Index.of(drawn)
    terms = index.terms(ignored)
    holders = index.holders(terms)
    kept = np.flatnonzero(np.diff(holders.indptr) > 1)
    weights = 1 / np.minimum(_RATES[last] * chances_of(drawn)[0], 1)
    truth = label_matrix(drawn.labels, labels).tocsc()
    return Sample(document_keys(drawn), weights, truth, holders[:, kept]), [terms[k] for k in kept]
