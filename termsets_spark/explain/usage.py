"""How much each term and phrase did for each label, in the training documents."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np

from termsets_spark.arrays import Array, Arrays, require, starts_of, under
from termsets_spark.engine import thread_map
from termsets_spark.kernels import kernel
from termsets_spark.text.batch import Batch
from termsets_spark.text.vocabulary import Vocabulary
from termsets_spark.views.tfidf import TfidfView
from termsets_spark.views.view import View

_FAMILIES = "terms", "bigrams"
# A family keeps about this many features in all, and between so many for each label.
_KEPT, _FEWEST, _MOST = 300_000, 20, 1000


@dataclass(frozen=True)
class Usage:
    """One family's strongest readable features for each label, and a few that count against it."""

    starts: Array  # (labels + 1,)
    columns: Array
    # What each adds to the margins of the label's documents in all or, if it is negative, takes
    # from the other documents'.
    effects: Array
    positives: Array  # the documents that hold it, with the label and without
    negatives: Array

    @classmethod
    def count(cls, view: TfidfView, family: str, chunks: Iterable[Batch]) -> Usage:
        weights = view.weights[family].tocsc()
        own, every = (np.zeros((rows, 2), np.float32) for rows in (weights.nnz, weights.shape[0]))
        slots = np.full(len(every), -1, np.int32)
        for chunk in chunks:
            raw, labels = chunk.features[family], chunk.derived("by label", chunk.labels.tocsc)
            vectors = view.weighting.family(family, raw)
            _add(
                vectors.indptr, vectors.indices, vectors.data, labels.indptr, labels.indices,
                weights.indptr, weights.indices, slots, own, every,
            )  # fmt: skip
        others = every[weights.indices] - own
        effects = weights.data * np.where(weights.data > 0, own[:, 1], others[:, 1])
        effects *= view.vocabulary.readable(family, weights.indices)
        most = int(np.clip(_KEPT // weights.shape[1], _FEWEST, _MOST))
        kept = _strongest(effects, weights.indptr, most)
        if family == "terms":
            kept |= _strongest(-effects, weights.indptr, most // 3)
        counts = (each[kept, 0].astype(np.int32) for each in (own, others))
        return cls(starts_of(kept)[weights.indptr], weights.indices[kept], effects[kept], *counts)

    def save(self) -> Arrays:
        return vars(self)

    @classmethod
    def load(cls, arrays: Arrays, labels: int, width: int) -> Usage:
        starts, columns, *rest = (arrays[field.name] for field in fields(cls))
        alike = all(each.shape == columns.shape == (starts[-1],) for each in rest)
        require(
            starts.shape == (labels + 1,) and alike and columns.max(initial=0) < max(width, 1),
            "evidence",
        )
        return cls(starts, columns, *rest)


def count_usage(
    views: Mapping[str, View], chunks: Iterable[Batch], threads: int
) -> dict[str, Usage]:
    """By family. The chunks are read once for each."""
    view = views.get("shared")
    if not isinstance(view, TfidfView):
        return {}
    names = [name for name in _FAMILIES if name in view.weights]
    counted = thread_map(lambda name: Usage.count(view, name, chunks), iter(names), threads)
    return dict(zip(names, counted, strict=True))


def load_usage(arrays: Arrays, vocabulary: Vocabulary, labels: int) -> dict[str, Usage]:
    """Models saved before version 0.3 have none."""
    saved = {name: under(arrays, name) for name in _FAMILIES}
    return {
        name: Usage.load(each, labels, vocabulary.width(name))
        for name, each in saved.items()
        if each
    }


def _strongest(effects: Array, starts: Array, most: int) -> Array:
    """Whether each is among its label's `most` largest positive ones."""
    kept = effects > 0
    for label in np.flatnonzero(np.diff(starts_of(kept)[starts]) > most).tolist():
        run = slice(starts[label], starts[label + 1])
        kept[run] = effects[run] > np.partition(effects[run], -most - 1)[-most - 1]
    return kept


@kernel
def _add(
    rows: Array,
    features: Array,
    values: Array,
    label_starts: Array,
    documents: Array,
    weight_starts: Array,
    weighted: Array,
    slots: Array,
    own: Array,
    every: Array,
) -> None:
    """Add up documents and values: for each weight its label's, and for each feature all."""
    for entry, feature in enumerate(features):
        every[np.uint32(feature), 0] += 1
        every[np.uint32(feature), 1] += values[entry]
    for label in range(len(label_starts) - 1):
        weights = range(weight_starts[label], weight_starts[label + 1])
        for at in weights:
            slots[np.uint32(weighted[at])] = at
        for row in documents[label_starts[label] : label_starts[label + 1]]:
            for entry in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
                slot = slots[np.uint32(features[entry])]
                if slot >= 0:
                    own[np.uint32(slot), 0] += 1
                    own[np.uint32(slot), 1] += values[entry]
        for at in weights:
            slots[np.uint32(weighted[at])] = -1
