"""From scores to labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.errors import UserError
from termsets_spark.learn.metrics import f1
from termsets_spark.progress import log
from termsets_spark.settings.method import DecisionSettings

_CUTS = np.linspace(0.02, 0.98, 49)
# A label's cut is a common cut times its prior, relative to the highest, to one of these powers.
_TILTS = np.linspace(0, 0.3, 7)
_MICRO_SHARE = {"micro": 1.0, "balanced": 0.5, "macro": 0.0}
_FEW_POSITIVES = 30


@dataclass(frozen=True)
class Rule:
    """Give the labels whose scores exceed their cuts. Ties go to the label that sorts first."""

    cuts: Array  # (labels,)
    at_least_one: bool = False

    def decide(
        self, scores: Array, threshold: float | None = None, top_k: int | None = None
    ) -> Array:
        """(documents, labels) booleans. A threshold or a top-k replaces the learned rule."""
        check_choice(threshold, top_k)
        if threshold is None and top_k is None:
            chosen = scores > self.cuts
            if self.at_least_one:
                chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
            return chosen
        chosen = scores >= (-np.inf if threshold is None else threshold)
        if top_k is not None:
            beyond = np.argsort(-scores, axis=1, kind="stable")[:, top_k:]
            np.put_along_axis(chosen, beyond, False, axis=1)
        return chosen


def check_choice(threshold: float | None, top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise UserError(f"top-k must be at least 1, not {top_k}.")
    if threshold is not None and not np.isfinite(threshold):
        raise UserError(f"The threshold must be a finite number, not {threshold}.")


def learn_rule(
    probabilities: Array,
    truth: Array,
    priors: Array,
    fewest: int,
    most: int,
    settings: DecisionSettings,
) -> Rule:
    """Tune the cuts on out-of-fold probabilities. Documents had `fewest` to `most` labels."""
    labels = len(priors)
    if settings.favour == "precision":
        return Rule(np.full(labels, _precise_cut(probabilities, truth, settings.precision)))
    if fewest == most == 1:
        return Rule(np.ones(labels), at_least_one=True)
    if truth.sum() < _FEW_POSITIVES:
        return Rule(np.full(labels, 0.5), fewest > 0)
    grid = _CUTS[:, None] * (priors / priors.max()) ** _TILTS[:, None, None]
    forced = Rule(np.ones(labels), fewest > 0).decide(probabilities)
    ranked = np.where(forced, 2, probabilities)
    given, right = np.empty(grid.shape), np.empty(grid.shape)
    for label, (scores, actual) in enumerate(zip(ranked.T, truth.T, strict=True)):
        for counts, pool in ((given, scores), (right, scores[actual])):
            counts[..., label] = len(pool) - np.searchsorted(
                np.sort(pool), grid[..., label], "right"
            )
    positives, share = truth.sum(axis=0), _MICRO_SHARE[settings.favour]
    micro = f1(right.sum(axis=-1), given.sum(axis=-1), positives.sum())
    merit = share * micro + (1 - share) * f1(right, given, positives).mean(axis=-1)
    # A broad peak is more likely to hold on new documents than a sharp one.
    padded = np.pad(merit, ((0, 0), (2, 2)), mode="edge")
    smooth = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1).mean(axis=-1)
    return Rule(grid[np.unravel_index(smooth.argmax(), smooth.shape)], fewest > 0)


def _precise_cut(probabilities: Array, truth: Array, target: float) -> float:
    """The lowest cut at which micro precision reaches the target."""
    order = np.argsort(-probabilities, axis=None)
    scores = np.append(probabilities.ravel()[order], 0)
    precision = np.cumsum(truth.ravel()[order]) / np.arange(1, len(order) + 1)
    reached = np.flatnonzero((precision >= target) & (scores[:-1] > scores[1:]))
    if len(reached):
        return float(scores[reached[-1] + 1])
    log.warning("No cut reached a precision of %g in validation; using that as the cut", target)
    return target
