"""The logistic layer that turns each view's score into a probability.

Its first step is shared by all labels, so that rare labels borrow from common ones. Its second
corrects each label from the probabilities of the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from termsets_spark.arrays import Array, Arrays, require, under
from termsets_spark.kernels import inlined, kernel
from termsets_spark.labels.candidates import Candidates
from termsets_spark.simd import LANES, add_lanes, padded

# Each view's (documents, candidates) scores, by the view's name.
Inputs = dict[str, Array]
_ONE, _LARGEST = np.float32(1), np.float32(60)


@dataclass(frozen=True)
class Layer:
    """Logits that are linear in each view's score and in the label's standing among the others."""

    slopes: dict[str, Array]  # by view: (labels,)
    rivalry: Array  # (2, labels) on the best other label's margin, and on the lead over it
    offsets: Array  # (labels,)

    def logits(self, inputs: Inputs, standing: tuple[Array, Array]) -> Array:
        return _linear(self.stacked(inputs), *standing, self.weights)

    def stacked(self, inputs: Inputs) -> Array:
        """(views, documents, labels) in the order of the slopes."""
        return np.array([inputs[view] for view in self.slopes], np.float32)

    @cached_property
    def weights(self) -> Array:
        """(views + 3, labels) the slopes, the rivalry and the offsets."""
        return np.array([*self.slopes.values(), *self.rivalry, self.offsets], np.float32)


@dataclass(frozen=True)
class Calibration:
    """Both steps. With `exclusive`, a document's probabilities add up to 1."""

    margins: Sequence[str]  # the views whose scores are margins, by which labels are ranked
    first: Layer
    second: Layer
    context: Array  # the labels whose first probabilities the second step reads
    couplings: Array  # (context, labels)
    exclusive: bool

    def probabilities(self, inputs: Inputs, candidates: Candidates) -> Array:
        return link(self._logits(inputs), self.exclusive)

    def log_odds(self, inputs: Inputs, candidates: Candidates) -> Array:
        """Those of the probabilities, which stay exact where a probability rounds to 1."""
        logits = self._logits(inputs)
        if not self.exclusive:
            return logits
        best = np.arange(len(logits)), logits.argmax(axis=1)
        logits -= logits[best][:, None]
        odds = np.exp(logits.clip(-60))
        odds[best] = 0
        rest = odds.sum(axis=1, keepdims=True).clip(1e-30)
        others = 1 + rest - odds
        others[best] = rest[:, 0]
        return logits - np.log(others)

    def save(self) -> Arrays:
        arrays = {"context": self.context, "couplings": self.couplings}
        for step, layer in (("first", self.first), ("second", self.second)):
            arrays |= {f"{step}.rivalry": layer.rivalry, f"{step}.offsets": layer.offsets}
            arrays |= {f"{step}.slopes.{view}": values for view, values in layer.slopes.items()}
        return arrays | {"exclusive": np.array(self.exclusive)}

    @classmethod
    def load(cls, arrays: Arrays, views: dict[str, bool], labels: int) -> Calibration:
        """`views` says of each whether its scores are margins."""
        first, second = (
            Layer(
                under(arrays, f"{step}.slopes"),
                arrays[f"{step}.rivalry"],
                arrays[f"{step}.offsets"],
            )
            for step in ("first", "second")
        )
        for layer in (first, second):
            shapes = {view: values.shape for view, values in layer.slopes.items()}
            require(shapes == dict.fromkeys(views, (labels,)), "slopes")
            require(
                (layer.rivalry.shape, layer.offsets.shape) == ((2, labels), (labels,)), "offsets"
            )
        context = arrays["context"]
        require(context.ndim == 1 and bool(np.isin(context, range(labels)).all()), "couplings")
        require(arrays["couplings"].shape == (len(context), labels), "couplings")
        margins, exclusive = [view for view in views if views[view]], bool(arrays["exclusive"])
        return cls(margins, first, second, context, arrays["couplings"], exclusive)

    def _logits(self, inputs: Inputs) -> Array:
        return _both_steps(self.first.stacked(inputs), *self._tables)

    @cached_property
    def _tables(self) -> tuple[Array, ...]:
        views, labels = list(self.first.slopes), self.couplings.shape[1]
        second = replace(self.second, slopes={view: self.second.slopes[view] for view in views})
        margins = np.array([views.index(view) for view in self.margins], np.int64)
        couplings = np.pad(self.couplings, ((0, 0), (0, padded(labels) - labels)))
        context = self.context.astype(np.int64)
        return margins, self.first.weights, second.weights, context, couplings.astype(np.float32)


def standing(margins: Sequence[Array]) -> tuple[Array, Array]:
    """For each label, the best other label's mean margin, and its own lead over that, if any."""
    return _stand(np.array(margins, np.float32), np.arange(len(margins)))


def sigmoid(logits: Array) -> Array:
    return _ONE / (_ONE + np.exp(np.minimum(-logits, _LARGEST)))


_sigmoid = inlined(sigmoid)


def logit(probabilities: Array) -> Array:
    """The inverse of `sigmoid`, kept finite."""
    clipped = np.asarray(probabilities, np.float64).clip(1e-12, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


def link(logits: Array, exclusive: bool) -> Array:
    """Probabilities from logits."""
    if not exclusive:
        return sigmoid(logits)
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-60))
    return odds / odds.sum(axis=1, keepdims=True)


@kernel
def _both_steps(
    views: Array, margins: Array, first: Array, second: Array, context: Array, couplings: Array
) -> Array:
    """Unlike BLAS, it sums in one order however many rows and threads there are."""
    rival, lead = _stand(views, margins)
    early, logits = _linear(views, rival, lead, first), _linear(views, rival, lead, second)
    sums = np.empty(couplings.shape[1], np.float32)
    for row in range(len(logits)):
        sums.fill(0)
        for at, label in enumerate(context):
            probability = _sigmoid(early[row, label])
            for lane in range(0, len(sums), LANES):
                add_lanes(sums, lane, couplings, at * len(sums) + lane, probability)
        for at in range(logits.shape[1]):
            logits[row, at] += sums[at]
    return logits


@kernel
def _stand(views: Array, margins: Array) -> tuple[Array, Array]:
    """`margins` are the positions of the views to take the mean of."""
    rival, lead = np.zeros(views.shape[1:], np.float32), np.zeros(views.shape[1:], np.float32)
    count, labels = np.float32(len(margins)), views.shape[2]
    for row in range(len(rival) if labels > 1 else 0):
        means = rival[row]
        for view in margins:
            for at in range(labels):
                means[at] += views[view, row, at]
        best, first, second = 0, -np.inf, -np.inf
        for at in range(labels):
            margin = means[at] / count
            best = at if margin > first else best
            first, second = max(first, margin), max(second, min(first, margin))
        means.fill(first)
        rival[row, best], lead[row, best] = second, first - second
    return rival, lead


@kernel
def _linear(views: Array, rival: Array, lead: Array, weights: Array) -> Array:
    logits, count = np.empty(rival.shape, np.float32), len(views)
    for row in range(len(logits)):
        for at in range(logits.shape[1]):
            logits[row, at] = weights[count + 2, at]
        for view in range(count):
            for at in range(logits.shape[1]):
                logits[row, at] += views[view, row, at] * weights[view, at]
        for at in range(logits.shape[1]):
            logits[row, at] += rival[row, at] * weights[count, at]
            logits[row, at] += lead[row, at] * weights[count + 1, at]
    return logits
