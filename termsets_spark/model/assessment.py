"""How a model did on labelled documents, as counts that add across batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array
from termsets_spark.engine import Shards, fold
from termsets_spark.errors import UserError
from termsets_spark.labels.candidates import Scores
from termsets_spark.learn.comparison import Ranking
from termsets_spark.learn.metrics import Outcomes
from termsets_spark.model.model import Model
from termsets_spark.text.batch import label_matrix
from termsets_spark.text.tokens import Tokens


@dataclass(frozen=True)
class Assessment:
    """The decisions that were made, and the ranking behind them."""

    outcomes: Outcomes
    ranking: Ranking

    @classmethod
    def of(cls, model: Model, truth: csr_array, scores: Scores) -> Assessment:
        """The truth's columns are the model's `judged_labels`."""
        outcomes = Outcomes.of(
            truth, scores, model.decision.decide(scores), bool(model.calibration)
        )
        margins = _margins(scores.values) if model.calibration else scores.values
        return cls(outcomes, Ranking.of(truth, scores.candidates, margins))

    def __add__(self, other: Assessment) -> Assessment:
        return Assessment(self.outcomes + other.outcomes, self.ranking + other.ranking)

    def summary(self, labels: Sequence[str]) -> dict[str, Any]:
        """The outcomes' summary, with break-even points for the labels that some document has."""
        summary, points = self.outcomes.summary(labels), self.ranking.break_even()
        each, present = summary.pop("labels"), self.ranking.positives > 0
        for label, point, defined in zip(labels, points.tolist(), present, strict=True):
            each[label]["bep"] = point if defined else None
        return summary | {
            "macro_bep": float(points.sum() / max(present.sum(), 1)),
            "micro_bep": float(self.ranking.pooled().break_even()[0]),
            "labels": each,
        }


def judged_labels(model: Model, found: Iterable[str]) -> tuple[str, ...]:
    """The model's labels, and then those that it lacks and so must miss.

    A model that was limited to the most frequent labels is judged on those alone.
    """
    others = () if model.settings.corpus.top_labels else sorted(set(found) - set(model.labels))
    return (*model.labels, *others)


def evaluate(model: Model, tokens: Shards[Tokens], found: Iterable[str] = ()) -> dict[str, Any]:
    """The summary of a model's outcomes on documents among which these labels were found."""
    labels = judged_labels(model, found)

    def of_batch(batch: Tokens) -> list[Assessment]:
        runs = judge(model, labels, batch)
        return fold(Assessment.__add__, (Assessment.of(model, *run) for run in runs))

    total = tokens.map(of_batch).flat_map(iter).reduce(Assessment.__add__)
    if total is None:
        raise UserError("None of the documents has known labels, so there is nothing to score.")
    return total.summary(labels)


def judge(
    model: Model, labels: Sequence[str], tokens: Tokens
) -> Iterator[tuple[csr_array, Scores]]:
    """The truth and the scores of one run of the labelled documents after another."""
    for run, scores in model.score_tokens(tokens.labelled()):
        yield label_matrix(run.labels, labels), scores


def _margins(probabilities: Array) -> Array:
    """Log-odds, shrunk to about the spread of an SVM's margins."""
    return (np.log(probabilities + 1e-15) - np.log(1 - probabilities + 1e-15)) / 4
