"""The logistic layer that turns each view's score into a probability.

Its first step is shared by all labels, so that rare labels borrow from common ones. Its second
corrects each label from the probabilities of the others.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array

# View to (documents, labels) scores. All but "names" are SVM margins.
Scores = dict[str, Array]


@dataclass(frozen=True)
class Layer:
    """Logits that are linear in each view's score and in the label's standing among the others."""

    slopes: Array  # (views, labels)
    rivalry: Array  # (2, labels) on the best other label's margin, and on the lead over it
    offsets: Array  # (labels,)

    def logits(self, scores: Scores, standing: tuple[Array, Array]) -> Array:
        inputs, weights = (*scores.values(), *standing), (*self.slopes, *self.rivalry)
        logits = np.tile(self.offsets, (len(standing[0]), 1))
        for values, weight in zip(inputs, weights, strict=True):
            logits += values * weight
        return logits


@dataclass(frozen=True)
class Calibration:
    """Both steps. With `exclusive`, a document's probabilities add up to 1."""

    first: Layer
    second: Layer
    context: Array  # the labels whose first probabilities the second step reads
    couplings: Array  # (context, labels)
    exclusive: bool

    def logits(self, scores: Scores) -> Array:
        rivals = standing(scores)
        return self.second.logits(scores, rivals) + self.coupled(scores, rivals)

    def coupled(self, scores: Scores, rivals: tuple[Array, Array]) -> Array:
        """What the first step's probabilities add to each logit."""
        others = sigmoid(self.first.logits(scores, rivals).take(self.context, axis=1))
        # einsum, unlike BLAS, sums in one order however many rows and threads there are.
        return np.einsum("dc,cl->dl", others, self.couplings)

    def probabilities(self, scores: Scores) -> Array:
        return link(self.logits(scores), self.exclusive)


def standing(scores: Scores) -> tuple[Array, Array]:
    """For each label, the best other label's mean margin, and its own lead over that, if any."""
    margins = [values for view, values in scores.items() if view != "names"]
    mean = sum(margins[1:], margins[0]) / len(margins)
    if mean.shape[1] == 1:
        return np.zeros_like(mean), np.zeros_like(mean)
    second, best = np.partition(mean, -2, axis=1)[:, -2:].T[:, :, None]
    rival = np.where(mean == best, second, best)
    return rival, np.maximum(mean - rival, 0)


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-60, 60)))


def link(logits: Array, exclusive: bool) -> Array:
    """Probabilities from logits."""
    if not exclusive:
        return sigmoid(logits)
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-60))
    return odds / odds.sum(axis=1, keepdims=True)
