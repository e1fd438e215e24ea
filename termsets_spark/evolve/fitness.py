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
from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.learn.calibration import sigmoid
from termsets_spark.learn.crossval import out_of_fold
from termsets_spark.learn.decision import learn_decision
from termsets_spark.learn.feature_counts import FeatureCounts
from termsets_spark.learn.folds import EVERYTHING, Folds
from termsets_spark.learn.metrics import mean_f1
from termsets_spark.learn.weights import best_over_labels
from termsets_spark.settings.formula import TERMINALS, Formula
from termsets_spark.settings.method import DecisionSettings
from termsets_spark.settings.schema import Settings
from termsets_spark.text.batch import Batch

Fitness = Callable[[Sequence[Formula]], list[float]]

# About the slope that calibration finds, so that margins can stand in for its probabilities.
_SLOPE = 4


@dataclass(frozen=True)
class Space:
    """Documents' term counts, with every statistic that a formula may read."""

    counts: csr_array  # (documents, terms)
    statistics: dict[str, Array]

    @classmethod
    def of(cls, sample: Batch, training: Array) -> Space:
        """What the training rows teach. Terms that they lack are unknown, as to a model."""
        counts = sample.features["terms"]
        known = counts[:, np.unique(counts[training].indices)].sorted_indices()
        taught = Batch({"terms": known}, sample.keys, sample.labels).take(training)
        counted = FeatureCounts.of(
            range(sample.labels.shape[1]), Folds(), taught, ["terms"]
        ).without(EVERYTHING)
        statistics = best_over_labels(counted, "terms", weighting.statistics_for(TERMINALS))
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
class Evaluator:
    """One cross-validation, ready for any formula."""

    settings: Settings
    sample: Batch
    fold_of: Array
    spaces: list[Space]  # one for each fold, learned without it

    @classmethod
    def of(cls, engine: Engine, sample: Batch, fold_of: Array, settings: Settings) -> Evaluator:
        folds = engine.shards(range(fold_of.max() + 1))
        spaces = list(folds.map(lambda fold: Space.of(sample, np.flatnonzero(fold_of != fold))))
        return cls(settings, sample, fold_of, spaces)

    def fitness(self, formula: Formula) -> float:
        """Macro F1 of the out-of-fold decisions."""
        truth, chosen = self.sample.labels.toarray(), self._decide(self.margins(formula))
        return float(mean_f1(*(cells.sum(axis=0) for cells in (chosen & truth, chosen, truth)))[0])

    def margins(self, formula: Formula) -> Array:
        """(documents, labels) scores, each from the fit that left the document out."""
        vectorisers = [lambda _, space=space: space.vectors(formula) for space in self.spaces]
        return out_of_fold(self.sample, self.fold_of, vectorisers, self.settings.classifier)

    def _decide(self, margins: Array) -> Array:
        """As the model will: at 0 if it is not calibrated, or else at learned cuts."""
        if not self.settings.decision.calibrate:
            return margins > 0
        truth, aim = self.sample.labels, DecisionSettings(favour="macro")
        scores = Scores(Candidates.all(*truth.shape), sigmoid(_SLOPE * margins.astype(np.float64)))
        priors, sizes = np.maximum(truth.mean(axis=0), 1e-9), np.unique(truth.sum(axis=1))
        return learn_decision(scores, truth, priors, sizes, aim).decide(scores)


@contextmanager
def scorer(engine: Engine, evaluator: Evaluator) -> Iterator[Fitness]:
    """Leave a copy of the evaluator with each core, so that from then on only formulas travel."""
    lanes = min(engine.cores, evaluator.settings.evolve.population)
    copies = engine.shards(range(lanes)).map(lambda lane: (lane, evaluator)).cache()

    def score(formulas: Sequence[Formula]) -> list[float]:
        def share(copy: tuple[int, Evaluator]) -> dict[Formula, float]:
            lane, local = copy
            return {formula: local.fitness(formula) for formula in formulas[lane::lanes]}

        scores = copies.map(share).reduce(dict.__or__) or {}
        return [scores[formula] for formula in formulas]

    try:
        yield score
    finally:
        copies.release()
