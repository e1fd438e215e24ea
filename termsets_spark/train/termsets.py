"""Give termsets only to the labels, and the corpora, where validation says that they pay."""

from __future__ import annotations

import numpy as np

from termsets_spark.arrays import Array, best_first
from termsets_spark.learn.calibration import standing
from termsets_spark.learn.data import TrainingData
from termsets_spark.learn.metrics import average_precision
from termsets_spark.progress import log
from termsets_spark.views.termsets.view import TermsetView

WITHOUT_TERMSETS = {"terms.count": 0}
# The average precision that one label must gain, and that the labels of a trial must on average.
_FOR_A_LABEL, _FOR_A_CORPUS = 0.005, 0.001
_TRIED = 6


def needs_trial(data: TrainingData) -> bool:
    """Termsets seldom pay where a document has one label. With few labels, trying is fitting."""
    settings = data.settings
    judged = (
        settings.terms.use == "auto" and settings.shared.lengths and settings.decision.calibrate
    )
    return bool(
        judged and settings.terms.count and data.summary.exclusive and len(data.labels) > _TRIED
    )


def pay_on_trial(data: TrainingData, shared: Array) -> bool:
    """Whether they help the commonest labels, given the shared view's out-of-fold margins."""
    labels = np.sort(best_first(data.labels.counts, _TRIED))
    _, own = TermsetView.fit(data, None, labels=labels)
    truth = np.concatenate([batch.labels[:, labels].toarray() for batch in data.validation()])
    ahead = (shared - standing([shared])[0] / 2)[:, labels]
    pays = np.mean(list(map(_gain, ahead.T, own.T / 2, truth.T))) >= _FOR_A_CORPUS
    log.info("  termsets %s the %d commonest labels", "help" if pays else "do not help", _TRIED)
    return bool(pays)


def where_they_pay(
    view: TermsetView, shared: Array, own: Array, labels: Array, hits: Array
) -> TermsetView:
    """The view for those of its labels that it helps, given arrays that line up with candidates."""
    gains = [
        _gain(*(each[labels == label] for each in (shared, own, hits))) for label in view.labels
    ]
    kept = view.only(np.flatnonzero(np.array(gains) >= _FOR_A_LABEL))
    log.info("  termsets help %d of the %d commonest labels", len(kept.labels), len(view.labels))
    return kept


def _gain(without: Array, added: Array, truth: Array) -> float:
    return average_precision(without + added, truth) - average_precision(without, truth)
