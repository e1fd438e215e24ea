"""One fit of one view. The same function runs on the driver's threads and on executors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array, best_first, sparse_rows, starts_of
from termsets_spark.learn.classifiers import fit_linear
from termsets_spark.learn.svm import Problem
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import EVERYTHING, Folds
from termsets_spark.termsets.shared import SharedView
from termsets_spark.termsets.view import Frequencies, LabelView
from termsets_spark.text.block import Block
from termsets_spark.train.spool import StoredBlock

# Shared weights below this move a margin by less than the solver's tolerance does.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Chunk:
    """A block with what every fit derives from it."""

    block: Block
    settings: Settings
    folds: Folds
    validation_limit: np.uint64  # documents with higher keys are not used for validation

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies.of(self.block.counts, self.settings)

    @cached_property
    def fold_of(self) -> Array:
        return self.folds.of(self.block.keys)

    @cached_property
    def _by_label(self) -> sparse.csc_array:
        return self.block.labels.tocsc()

    def truth(self, labels: range) -> Array:
        return self._by_label[:, labels.start : labels.stop].toarray(order="C")

    def validation_rows(self, fold: int) -> Array:
        return np.flatnonzero((self.fold_of == fold) & (self.block.keys <= self.validation_limit))


@dataclass(frozen=True)
class TrainingSet:
    """Chunks in memory, whose vectors a fit may keep, or on disk, for which it builds them anew."""

    sources: Sequence[Chunk | StoredBlock]
    open: Callable[[Block], Chunk]

    @property
    def in_memory(self) -> bool:
        return len(self.sources) == 1 or isinstance(self.sources[0], Chunk)

    def __iter__(self) -> Iterator[Chunk]:
        return (s if isinstance(s, Chunk) else self.open(s()) for s in self.sources)


@dataclass(frozen=True)
class Fit:
    """SVMs to fit for some labels on one view, without one fold."""

    view: SharedView | LabelView
    width: int
    labels: range
    left_out: int
    most_weights: int = 0  # a label keeps this many of the shared view's weights at most

    def run(self, data: TrainingSet, settings: Settings) -> Array | sparse.csr_array:
        """The left-out fold's (documents, labels) scores; with none left out, the weights."""
        duals: dict[int, Array] = {}
        kept: dict[int, Problem] = {}

        def problems() -> Iterator[Problem]:
            for number, chunk in enumerate(data):
                problem = kept.get(number) or self._problem(chunk, duals.get(number))
                duals[number] = problem.duals
                if data.in_memory:
                    kept[number] = problem
                yield problem

        shape = self.width, len(self.labels)
        weights = fit_linear(problems, len(data.sources), shape, settings.classifier)
        if self.left_out == EVERYTHING:
            return _pruned(weights, self.most_weights) if self.most_weights else weights[:, 0]
        scores = []
        for number, chunk in enumerate(data):
            rows = chunk.validation_rows(self.left_out)
            if number in kept:
                vectors = kept[number].vectors[rows]
            else:
                vectors = self._vectors(data.open(chunk.block.take(rows)))
            scores.append(vectors @ weights[:-1] + weights[-1])
        return np.concatenate(scores)

    def _vectors(self, chunk: Chunk) -> sparse.csr_array:
        if isinstance(self.view, SharedView):
            return self.view.vectors(chunk.block.counts)
        return self.view.vectors(chunk.frequencies)

    def _problem(self, chunk: Chunk, duals: Array | None) -> Problem:
        truth, rows = chunk.truth(self.labels), np.flatnonzero(chunk.fold_of != self.left_out)
        duals = np.zeros(truth.shape, np.float32) if duals is None else duals
        return Problem(self._vectors(chunk), truth, rows, duals)


def _pruned(weights: Array, most: int) -> sparse.csr_array:
    """Each label's largest weights, and its intercept."""
    sizes = np.abs(weights)
    sizes[-1] = np.inf
    kept = sizes >= _NEGLIGIBLE
    for label in np.flatnonzero(kept.sum(axis=0) > most) if len(kept) > most else ():
        kept[:, label] = False
        kept[best_first(sizes[:, label], most), label] = True
    rows, labels = np.divmod(np.flatnonzero(kept), kept.shape[1])
    starts = starts_of(np.bincount(rows, minlength=len(kept)))
    return sparse_rows(starts, labels, weights[rows, labels], kept.shape[1])
