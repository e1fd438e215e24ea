"""From scores to labels."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from termsets_spark.arrays import Array
from termsets_spark.errors import UserError
from termsets_spark.kernels import kernel
from termsets_spark.labels.candidates import Scores, row_of
from termsets_spark.learn.metrics import mean_f1
from termsets_spark.learn.screening import of_label, recall_cut
from termsets_spark.progress import log
from termsets_spark.settings.method import DecisionSettings

_CUTS = np.linspace(0.02, 0.98, 49)
# A label's cut is a common cut times its prior, relative to the highest, to one of these powers.
_TILTS = np.linspace(0, 0.3, 7)
_MICRO_SHARE = {"micro": 1.0, "balanced": 0.5, "macro": 0.0}
_FEW_POSITIVES = 30


@dataclass(frozen=True)
class Decision:
    """Give the labels whose scores exceed their cuts. Ties go to the earlier candidate."""

    cuts: Array  # (labels,)
    at_least_one: bool = False
    at_most_one: bool = False
    positive: int | None = None  # a label that wins above its cut, even if another scores higher

    def decide(
        self, scores: Scores, threshold: float | None = None, top_k: int | None = None
    ) -> Array:
        """Whether each candidate is given. A threshold or a top-k replaces the learned cuts."""
        check_choice(threshold, top_k)
        values = scores.values
        if threshold is None and top_k is None:
            positive = -1 if self.positive is None else self.positive
            rule = self.cuts, self.at_least_one, self.at_most_one, positive
            return _by_cuts(values, scores.candidates.rows, *rule)
        chosen = values >= (-np.inf if threshold is None else threshold)
        if top_k is not None and top_k < values.shape[1]:
            beyond = np.argsort(-values, axis=1, kind="stable")[:, top_k:]
            np.put_along_axis(chosen, beyond, False, axis=1)
        return chosen


@kernel
def _by_cuts(
    values: Array, rows: Array, cuts: Array, at_least_one: bool, at_most_one: bool, positive: int
) -> Array:
    chosen = np.empty(values.shape, np.bool_)
    for row in range(len(values)):
        best, highest = 0, -np.inf
        for at, label in enumerate(row_of(rows, row)):
            chosen[row, at] = above = values[row, at] > cuts[label]
            merit = np.inf if above and at_most_one and label == positive else values[row, at]
            best, highest = at if merit > highest else best, max(merit, highest)
        for at in range(values.shape[1] if at_most_one else 0):
            chosen[row, at] &= at == best
        chosen[row, best] |= at_least_one
    return chosen


def check_choice(threshold: float | None, top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise UserError(f"top-k must be at least 1, not {top_k}.")
    if threshold is not None and not np.isfinite(threshold):
        raise UserError(f"The threshold must be a finite number, not {threshold}.")


def learn_decision(
    scores: Scores,
    truth: csr_array,
    priors: Array,
    label_sizes: Collection[int],
    settings: DecisionSettings,
    weights: Array | None = None,
    positive: int | None = None,
) -> Decision:
    """Tune the cuts on out-of-fold probabilities, given how many labels documents have had.

    F1 is counted with the documents' `weights`. A target of precision or recall counts each once.
    `positive` is the position of `settings.positive`.
    """
    labels, hits, always = len(priors), scores.candidates.of_matrix(truth), min(label_sizes) > 0
    if settings.favour == "precision":
        cuts = np.full(labels, _precise_cut(scores.values, hits, settings.precision))
        if positive is not None:
            cuts[positive] = _precise_cut(*of_label(scores, truth, positive), settings.precision)
        return Decision(cuts, False, positive is not None and max(label_sizes) == 1, positive)
    if settings.favour == "recall" and positive is None:
        cut = _sensitive_cut(scores.values[hits], truth.sum(), settings.recall)
        return Decision(np.full(labels, cut), always)
    weights = np.ones(len(hits)) if weights is None else weights.astype(np.float64)
    share = _MICRO_SHARE.get(settings.favour, _MICRO_SHARE["balanced"])
    decision = _for_f1(scores, truth, weights, priors, label_sizes, share)
    if positive is None:
        return decision
    values, has = of_label(scores, truth, positive)
    if settings.favour == "recall":
        decision.cuts[positive] = recall_cut(values[has], values[~has], settings.recall)
    elif labels == 1 or (labels == 2 and set(label_sizes) == {1}):
        decision.cuts[positive] = _expected_best_cut(values, weights, labels, share)
    else:
        return decision
    return Decision(decision.cuts, always, max(label_sizes) == 1, positive)


def _for_f1(
    scores: Scores,
    truth: csr_array,
    weights: Array,
    priors: Array,
    label_sizes: Collection[int],
    share: float,
) -> Decision:
    """The cuts with the best mean of micro F1, which has this `share`, and macro F1."""
    labels, hits, always = len(priors), scores.candidates.of_matrix(truth), min(label_sizes) > 0
    if set(label_sizes) == {1}:
        return Decision(np.ones(labels), at_least_one=True)
    single = max(label_sizes) == 1
    if truth.sum() < _FEW_POSITIVES:
        return Decision(np.full(labels, 0.5), always, single)
    ranked = np.where(Decision(np.ones(labels), always).decide(scores), 2, scores.values)
    ranked *= Decision(np.zeros(labels), at_most_one=single).decide(scores)
    tilts = (priors / priors.max()) ** _TILTS[:, None]
    possible = ranked > _CUTS[0] * scores.candidates.of_labels(tilts[-1])
    ranked, hits, label_of = ranked[possible], hits[possible], scores.candidates.labels[possible]
    worth, positives, merit = weights[possible.nonzero()[0]], weights @ truth, []
    for tilt in tilts:
        cells = np.searchsorted(_CUTS, ranked / tilt[label_of]) * labels + label_of
        right, given = (_above_each_cut(cells, each, labels) for each in (worth * hits, worth))
        macro, micro = mean_f1(right, given, positives)
        merit.append(share * micro + (1 - share) * macro)
    # A broad peak is more likely to hold on new documents than a sharp one.
    padded = np.pad(merit, ((0, 0), (2, 2)), mode="edge")
    smooth = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1).mean(axis=-1)
    best_tilt, best_cut = np.unravel_index(smooth.argmax(), smooth.shape)
    return Decision(_CUTS[best_cut] * tilts[best_tilt], always, single)


def _expected_best_cut(probabilities: Array, weights: Array, labels: int, share: float) -> float:
    """The same for a yes/no question. Counts that the probabilities expect are steadier than true.

    With two `labels`, the answer no is scored as well.
    """
    yes = probabilities > _CUTS[:, None]
    sides = [(yes, probabilities * weights), (~yes, (1 - probabilities) * weights)][:labels]
    right = np.column_stack([given @ expected for given, expected in sides])
    given = np.column_stack([given @ weights for given, _ in sides])
    macro, micro = mean_f1(right, given, np.array([expected.sum() for _, expected in sides]))
    merit = share * micro + (1 - share) * macro
    return float(min(_CUTS[merit == merit.max()], key=lambda cut: abs(cut - 0.5)))


def _above_each_cut(cells: Array, weights: Array, labels: int) -> Array:
    """(cuts, labels) counts of pairs. A pair's cell says its label and how many cuts it passes."""
    counts = np.bincount(cells, weights, (len(_CUTS) + 1) * labels).reshape(-1, labels)
    return counts[:0:-1].cumsum(axis=0)[::-1]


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


def _sensitive_cut(found: Array, positives: int, target: float) -> float:
    """The highest cut at which micro recall reaches the target, from true labels' probabilities."""
    reached = np.sort(found)[::-1][np.arange(1, len(found) + 1) / positives >= target]
    if len(reached):
        return float(np.nextafter(reached[0], -1))  # a label must exceed its cut
    log.warning("No cut reached a recall of %g in validation; using 0 as the cut", target)
    return 0.0
