"""Fit the logistic layer to out-of-fold scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from termsets_spark.arrays import Array, best_first
from termsets_spark.engine import thread_map
from termsets_spark.learn.calibration import Calibration, Inputs, Layer, link, sigmoid, standing
from termsets_spark.learn.optimise import Objective, minimise

_PAIRS = 150_000
_CONTEXT = 64
# Ridge penalties. With little evidence, each step stays near where it starts.
_SHARED_RIDGE = 2.0
_COUPLING_RIDGE = 3.0
_LABEL_RIDGE = 10.0
_GAIN_RIDGE = 20.0
_USUAL_SLOPE = 4.0
_SLAB_CELLS = 2**16


@dataclass(frozen=True)
class Validation:
    """Scores of documents that the scoring fit never saw."""

    scores: Inputs
    margins: Sequence[str]  # the views whose scores are margins
    truth: Array  # (documents, labels) booleans
    learnable: Array  # (documents, labels) whether that fit had seen the label, and its absence
    weights: Array  # (documents,)


def fit_calibration(validation: Validation, priors: Array, exclusive: bool) -> Calibration:
    """Fit both steps. `priors` is each label's share of the training documents."""
    with threadpool_limits(1, "blas"):  # sums must not depend on the number of cores
        rivals = standing([validation.scores[view] for view in validation.margins])
        first = _fit_shared(validation, rivals, priors)
        context = np.sort(best_first(priors, _CONTEXT))
        return _fit_corrections(validation, rivals, first, context, exclusive)


def by_name_alone(
    calibration: Calibration, validation: Validation, unseen: Array, priors: Array
) -> Calibration:
    """A label with no document gets its prior, or with its whole name, what names have earned."""
    hits = validation.truth[(validation.scores["names"] > 0.999) & validation.learnable]
    earned = np.log((hits.sum() + 1) / (len(hits) - hits.sum() + 1))
    second, offsets = calibration.second, np.log(priors / np.maximum(1 - priors, priors))
    slopes = {view: values * ~unseen for view, values in second.slopes.items()}
    slopes["names"][unseen] = earned - offsets[unseen]
    offsets = np.where(unseen, offsets, second.offsets).astype(np.float32)
    layer = Layer(slopes, second.rivalry * ~unseen, offsets)
    return replace(calibration, second=layer, couplings=calibration.couplings * ~unseen)


def _fit_shared(validation: Validation, rivals: tuple[Array, Array], priors: Array) -> Layer:
    """One logistic regression over (document, label) pairs. Its weights vary with the prior."""
    scores = validation.scores
    rarity = (np.log(priors) - np.log(priors).mean()) / 2
    pairs, weights = _sample_pairs(validation)
    inputs = [values.ravel()[pairs] for values in (*scores.values(), *rivals)]
    plain = np.array([*inputs, np.ones(len(pairs))])
    design = np.concatenate([plain, plain * rarity[pairs % len(priors)]])
    truth = validation.truth.ravel()[pairs]
    weights = weights * validation.weights[pairs // len(priors)]
    margins = [view in validation.margins for view in scores]
    start = np.zeros(len(design))
    start[: len(scores)] = _USUAL_SLOPE / sum(margins) * np.array(margins)

    def objective(theta: Array) -> tuple[float, Array]:
        logits, shift = theta @ design, theta - start
        p = sigmoid(logits)
        loss = -weights @ np.log(np.where(truth, p, 1 - p) + 1e-30)
        gradient = design @ (weights * (p - truth))
        return loss + _SHARED_RIDGE * shift @ shift / 2, gradient + _SHARED_RIDGE * shift

    def hessian(theta: Array) -> Array:
        p = sigmoid(theta @ design)
        return (design * (weights * p * (1 - p))) @ design.T + _SHARED_RIDGE * np.eye(len(theta))

    base, trend = minimise(objective, start, 50, 1e-5, hessian).reshape(2, -1, 1)
    return _layer(base + trend * rarity, validation)


def _sample_pairs(validation: Validation) -> tuple[Array, Array]:
    """Flat positions and weights: the positives, the hardest negatives and a sample of the rest."""
    learnable = np.flatnonzero(validation.learnable)
    if len(learnable) <= _PAIRS:
        return learnable, np.ones(len(learnable))
    margins = validation.scores[validation.margins[0]].ravel()[learnable]
    kept = validation.truth.ravel()[learnable]
    kept[best_first(margins, _PAIRS // 2)] = True
    rest = learnable[~kept]
    sample = np.random.default_rng(0).choice(rest, min(_PAIRS // 4, len(rest)), replace=False)
    weights = np.repeat([1, len(rest) / max(len(sample), 1)], [kept.sum(), len(sample)])
    return np.concatenate([learnable[kept], sample]), weights


def _fit_corrections(
    validation: Validation,
    rivals: tuple[Array, Array],
    first: Layer,
    context: Array,
    exclusive: bool,
) -> Calibration:
    """For each label: new slopes and offset, and weights on the others' probabilities."""
    truth, views = validation.truth, list(validation.scores.values())
    base = first.logits(validation.scores, rivals)
    others = sigmoid(base[:, context])
    learnable = validation.learnable
    if exclusive:  # a document counts if its one label could have been learned
        learnable = (learnable & truth).sum(axis=1, keepdims=True) == 1
    # Centred inputs leave the offset alone, which makes the problem far better conditioned.
    centre = others.sum(axis=0) / max(len(truth), 1)
    shared = np.column_stack([others - centre, np.ones(len(truth), np.float32)])
    shape = len(views) + shared.shape[1], truth.shape[1]
    ridge = np.full(shape, _LABEL_RIDGE)
    ridge[len(views) : -1] = _COUPLING_RIDGE
    ridge = np.append(_GAIN_RIDGE, ridge)
    step = max(_SLAB_CELLS // truth.shape[1], 1)
    slabs = [
        _Slab(
            base[rows],
            [v[rows] for v in views],
            shared[rows],
            truth[rows],
            learnable[rows] * validation.weights[rows, None],
            exclusive,
        )
        for rows in (slice(row, row + step) for row in range(0, len(truth), step))
    ]

    def objective(flat: Array) -> tuple[float, Array]:
        single = flat.astype(np.float32)
        loss, gradient = ridge @ flat**2 / 2, ridge * flat
        of_slab = partial(_Slab.loss, gain=single[0], theta=single[1:].reshape(shape))
        for more, slope in thread_map(of_slab, slabs):
            loss, gradient = loss + more, gradient + slope
        return loss, gradient

    flat = _descend(objective, sum(map(_Slab.curvature, slabs), ridge))
    gain, theta = flat[0], flat[1:].reshape(shape)
    couplings = theta[len(views) : -1]
    second = (1 + gain) * np.vstack([*first.slopes.values(), first.rivalry, first.offsets])
    second[: len(views)] += theta[: len(views)]
    second[-1] += theta[-1] - centre @ couplings
    layers = first, _layer(second, validation)
    return Calibration(
        validation.margins, *layers, context, couplings.astype(np.float32), exclusive
    )


@dataclass(frozen=True)
class _Slab:
    """So few documents that their arrays stay in the cache. `gain` rescales the first logits."""

    base: Array
    views: list[Array]
    shared: Array  # (documents, inputs) that every label reads
    truth: Array
    weights: Array  # 0 for a pair that could not have been learned
    exclusive: bool

    def loss(self, gain: np.float32, theta: Array) -> tuple[float, Array]:
        """The log loss, and its gradient."""
        logits = (1 + gain) * self.base + self.shared @ theta[len(self.views) :]
        for values, slope in zip(self.views, theta, strict=False):
            logits += values * slope
        p = link(logits, self.exclusive)
        likelihood = np.where(self.truth, p, np.float32(1) if self.exclusive else 1 - p)
        loss = -(np.log(likelihood + np.float32(1e-12)) * self.weights).sum()
        return float(loss), _back(
            (p - self.truth) * self.weights, self.base, self.views, self.shared
        )

    def curvature(self) -> Array:
        """The Hessian's diagonal before any correction."""
        p, squares = link(self.base, self.exclusive), [values**2 for values in self.views]
        return _back(p * (1 - p) * self.weights, self.base**2, squares, self.shared**2)


def _back(residuals: Array, base: Array, views: list[Array], shared: Array) -> Array:
    """Each parameter's input times the residuals, summed over documents."""
    slopes = [np.einsum("dl,dl->l", residuals, values) for values in views]
    return np.concatenate([[np.vdot(residuals, base)], *slopes, (shared.T @ residuals).ravel()])


def _descend(objective: Objective, curvature: Array) -> Array:
    """L-BFGS from zero, in coordinates where the Hessian's diagonal is 1."""
    scale = curvature**-0.5

    def scaled(point: Array) -> tuple[float, Array]:
        loss, gradient = objective(point * scale)
        return loss, gradient * scale

    return scale * minimise(scaled, 0 * scale, steps=30, tolerance=1e-5)


def _layer(weights: Array, validation: Validation) -> Layer:
    weights = weights.astype(np.float32)
    return Layer(
        dict(zip(validation.scores, weights[:-3], strict=True)), weights[-3:-1], weights[-1]
    )
