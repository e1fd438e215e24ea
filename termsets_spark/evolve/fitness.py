"""A formula's fitness: the cross-validated macro F1 of a linear SVM on its vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from termsets_spark import weighting
from termsets_spark.arrays import Array, scale_rows, with_values
from termsets_spark.engine import Engine
from termsets_spark.learn.calibration import sigmoid
from termsets_spark.learn.classifiers import fit_linear
from termsets_spark.learn.decision import Rule, learn_rule
from termsets_spark.learn.metrics import f1
from termsets_spark.learn.svm import Problem
from termsets_spark.settings.formula import TERMINALS, Formula
from termsets_spark.settings.method import DecisionSettings
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import EVERYTHING, Folds
from termsets_spark.termsets.shared import best_over_labels
from termsets_spark.termsets.tallies import Tallies
from termsets_spark.text.block import Block

Scorer = Callable[[Sequence[Formula]], list[float]]

# About the slope that calibration finds, so that margins can stand in for its probabilities.
_SLOPE = 4


@dataclass(frozen=True)
class Space:
    """Documents' term counts, with every statistic that a formula may read."""

    counts: csr_array  # (documents, terms)
    statistics: dict[str, Array]

    @classmethod
    def of(cls, sample: Block, training: Array) -> Space:
        """What the training rows teach. Terms that they lack are unknown, as to a model."""
        counts = sample.counts["terms"]
        known = counts[:, np.unique(counts[training].indices)].sorted_indices()
        taught = Block(sample.keys, sample.labels, {"terms": known}).take(training)
        tallies = Tallies.of(range(sample.labels.shape[1]), Folds(), taught).without(EVERYTHING)
        statistics = best_over_labels(tallies, "terms", weighting.statistics_for(TERMINALS))
        return cls(known, {name: values.astype(np.float32) for name, values in statistics.items()})

    def head(self, documents: int) -> Space:
        """The first documents alone, over the terms that they hold."""
        held = np.unique(self.counts[:documents].indices)
        statistics = {name: values[held] for name, values in self.statistics.items()}
        return Space(self.counts[:documents][:, held], statistics)

    def vectors(self, formula: Formula) -> csr_array:
        """Rows of length 1."""
        counts = self.counts
        values = weighting.evaluate(formula, counts.data, counts.indices, self.statistics)
        vectors = with_values(counts, values)
        scale_rows(vectors, 1)
        return vectors


@dataclass(frozen=True)
class Trial:
    """One cross-validation, ready for any formula."""

    settings: Settings
    truth: Array  # (documents, labels) booleans
    fold_of: Array
    spaces: list[Space]  # one for each fold, learned without it

    @classmethod
    def of(cls, engine: Engine, sample: Block, fold_of: Array, settings: Settings) -> Trial:
        folds = engine.shards(range(fold_of.max() + 1))
        spaces = list(folds.map(lambda fold: Space.of(sample, np.flatnonzero(fold_of != fold))))
        return cls(settings, sample.labels.toarray(), fold_of, spaces)

    def fitness(self, formula: Formula) -> float:
        """Macro F1 of the out-of-fold decisions, over the labels that some document has."""
        chosen, positives = self._decide(self.margins(formula)), self.truth.sum(axis=0)
        each = f1((chosen & self.truth).sum(axis=0), chosen.sum(axis=0), positives)
        return float(each.sum() / max(np.count_nonzero(positives), 1))

    def margins(self, formula: Formula) -> Array:
        """(documents, labels) scores, each from the fit that left the document out."""
        margins = np.empty(self.truth.shape, np.float32)
        for fold, space in enumerate(self.spaces):
            vectors, held = space.vectors(formula), self.fold_of == fold
            problems = [Problem(vectors, self.truth, np.flatnonzero(~held), np.zeros_like(margins))]
            shape = vectors.shape[1], self.truth.shape[1]
            weights = fit_linear(problems.copy, 1, shape, self.settings.classifier)
            margins[held] = vectors[held] @ weights[:-1] + weights[-1]
        return margins

    def _decide(self, margins: Array) -> Array:
        """As the model will: at 0 if it is not calibrated, or else by a learned rule."""
        if not self.settings.decision.calibrate:
            return Rule(np.zeros(margins.shape[1])).decide(margins)
        probabilities, sizes = sigmoid(_SLOPE * margins.astype(np.float64)), self.truth.sum(axis=1)
        priors, aim = self.truth.mean(axis=0), DecisionSettings(favour="macro")
        rule = learn_rule(probabilities, self.truth, priors, sizes.min(), sizes.max(), aim)
        return rule.decide(probabilities)


@contextmanager
def scorer(engine: Engine, trial: Trial) -> Iterator[Scorer]:
    """Leave a copy of the trial with each core, so that from then on only formulas travel."""
    lanes = min(engine.cores, trial.settings.evolve.population)
    copies = engine.shards(range(lanes)).map(lambda lane: (lane, trial)).cache()

    def score(formulas: Sequence[Formula]) -> list[float]:
        def share(copy: tuple[int, Trial]) -> dict[Formula, float]:
            lane, own = copy
            return {formula: own.fitness(formula) for formula in formulas[lane::lanes]}

        scores = copies.map(share).reduce(dict.__or__) or {}
        return [scores[formula] for formula in formulas]

    try:
        yield score
    finally:
        copies.release()
