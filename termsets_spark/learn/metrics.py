"""Metrics as counts that add across batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from termsets_spark.arrays import Array

BINS = 10


def f1(right: Any, given: Any, positives: Any) -> Array:
    """Eq. 2.22, from the right answers, the answers given and the true positives. 0 for 0 / 0."""
    return 2 * right / np.maximum(given + positives, 1)


@dataclass(frozen=True)
class Outcomes:
    """How predictions compare with the truth."""

    documents: int
    exact: int  # documents given exactly their labels
    single: int  # documents that have exactly one label
    right: Array  # (labels,) each of these three
    given: Array
    positives: Array
    # (3, BINS) by probability: documents, their summed probabilities, and how many were right.
    # It takes each document's most probable label, and then every label.
    best_bins: Array
    all_bins: Array

    @classmethod
    def of(cls, truth: Array, chosen: Array, probabilities: Array | None = None) -> Outcomes:
        """Compare two (documents, labels) boolean matrices."""
        best_bins = all_bins = np.zeros((3, BINS))
        if probabilities is not None:
            best = np.arange(len(truth)), probabilities.argmax(axis=1)
            best_bins = _bins(probabilities[best], truth[best])
            all_bins = _bins(probabilities.ravel(), truth[:, : probabilities.shape[1]].ravel())
        exact, single = (truth == chosen).all(axis=1).sum(), (truth.sum(axis=1) == 1).sum()
        by_label = ((truth & chosen).sum(axis=0), chosen.sum(axis=0), truth.sum(axis=0))
        return cls(len(truth), int(exact), int(single), *by_label, best_bins, all_bins)

    def __add__(self, other: Outcomes) -> Outcomes:
        return Outcomes(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def summary(self, labels: Sequence[str]) -> dict[str, Any]:
        """Figures from 0 to 1. Macro averages are over the labels that some document has or got."""
        each = _rates(self.right, self.given, self.positives)
        pooled = _rates(self.right.sum(), self.given.sum(), self.positives.sum())
        seen = self.positives + self.given > 0
        summary: dict[str, Any] = {"documents": self.documents}
        for name, rates in each.items():
            summary[f"macro_{name}"] = float(rates[seen].sum() / max(seen.sum(), 1))
        summary |= {f"micro_{name}": float(rate) for name, rate in pooled.items()}
        if self.single == self.documents:
            summary["accuracy"] = self.exact / self.documents
        if self.best_bins.any():
            summary["calibration_error"] = _calibration_error(self.best_bins)
            summary["calibration_error_all_labels"] = _calibration_error(self.all_bins)
        summary["labels"] = {
            label: {name: float(rates[at]) for name, rates in each.items()}
            | {"support": int(self.positives[at])}
            for at, label in enumerate(labels)
        }
        return summary


def _rates(right: Array, given: Array, positives: Array) -> dict[str, Array]:
    return {
        "precision": right / np.maximum(given, 1),
        "recall": right / np.maximum(positives, 1),
        "f1": f1(right, given, positives),
    }


def _bins(probabilities: Array, truth: Array) -> Array:
    bins = np.minimum((probabilities * BINS).astype(np.int64), BINS - 1)
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, probabilities, truth)])


def _calibration_error(bins: Array) -> float:
    """The mean gap between a bin's probability and its share of right answers."""
    return float(np.abs(bins[1] - bins[2]).sum() / bins[0].sum())


def average_precision(scores: Array, truth: Array) -> float:
    """The mean precision at the rank of each positive."""
    ranks = np.flatnonzero(truth[np.argsort(-scores, kind="stable")]) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / max(len(ranks), 1))
