"""The stages of a training run, from tokens to a model, on any engine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from scipy import sparse

from termsets_spark.arrays import Array
from termsets_spark.engine import Engine, Shards
from termsets_spark.errors import UserError
from termsets_spark.labels.candidates import Candidates, Scores
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData, encoded
from termsets_spark.learn.decision import Decision, learn_decision
from termsets_spark.learn.stacking import Validation, fit_calibration
from termsets_spark.model.model import Model
from termsets_spark.progress import log, stage
from termsets_spark.settings.schema import Settings
from termsets_spark.text.summary import Summary, overlap, summarise
from termsets_spark.text.tokens import Tokens
from termsets_spark.train.auto import choose_settings
from termsets_spark.views.known import views_for
from termsets_spark.views.view import View


def train(
    engine: Engine, tokens: Shards[Tokens], settings: Settings, test: Shards[Tokens] | None = None
) -> Model:
    """Train on cached tokens. Test documents are only checked for overlap with them."""
    with prepared(engine, tokens, settings, describe(tokens, test)) as data:
        return fit(data)


def describe(tokens: Shards[Tokens], test: Shards[Tokens] | None = None) -> Summary:
    """Check that something can be learned from the documents, and say what they hold."""
    summary = summarise(tokens)
    summary.check()
    summary.report()
    if test is not None:
        shared = f"{overlap(tokens, test):,}"
        log.info("  overlap, test documents that are also in training: %s", shared)
    return summary


@contextmanager
def prepared(
    engine: Engine, tokens: Shards[Tokens], settings: Settings, summary: Summary | None = None
) -> Iterator[TrainingData]:
    """Decide the `auto` settings, learn the vocabulary and count the documents' features."""
    summary = summary or describe(tokens)
    settings, labels = choose_settings(tokens, summary, settings), LabelSpace.of(summary.labels)
    with ExitStack() as stack:
        with stage("Learning the vocabulary"):
            data = stack.enter_context(encoded(engine, tokens, summary, labels, settings))
        if not data.vocabulary.width("terms"):
            raise UserError(
                "The training documents hold only stop words. Set text.stop_words=none."
            )
        yield data


def fit(data: TrainingData, **fitted: tuple[View, Array]) -> Model:
    """Fit each view that is not given by name, and calibrate them on their out-of-fold scores."""
    settings, summary, labels = data.settings, data.summary, data.labels
    fitted = {view.name: fitted.get(view.name) or view.fit(data) for view in views_for(settings)}
    views = {name: view for name, (view, _) in fitted.items()}
    calibration, decision = None, Decision(np.zeros(len(labels)))
    if settings.decision.calibrate:
        with stage("Calibrating"):
            inputs = {name: scores for name, (_, scores) in fitted.items()}
            margins = [name for name, view in views.items() if view.gives_margins]
            (truth, learnable), priors = _truth(data), labels.counts / summary.documents
            validation = Validation(inputs, margins, truth.toarray(), learnable)
            calibration = fit_calibration(validation, priors, summary.exclusive)
            scores = Scores(Candidates.all(*truth.shape), calibration.probabilities(inputs))
            decision = learn_decision(scores, truth, priors, summary.label_sizes, settings.decision)
    return Model(settings, labels, summary.documents, data.vocabulary, views, calibration, decision)


def _truth(data: TrainingData) -> tuple[sparse.csr_array, Array]:
    """The validation documents' labels, and whether each one's fit saw both sides of each label."""
    chunks, truth, learnable = data.chunks(), [], []
    for fold in range(data.folds.held):
        documents, positives = 0, np.zeros(len(data.labels), np.int64)
        for chunk in chunks:
            seen = chunk.labels[np.flatnonzero(chunks.fold_of(chunk.keys) != fold)]
            documents, positives = documents + seen.shape[0], positives + seen.sum(axis=0)
            truth.append(chunk.labels[chunks.validation_rows(chunk, fold)])
        rows = sum(part.shape[0] for part in truth[-len(chunks.sources) :])
        learnable.append(np.tile((positives > 0) & (positives < documents), (rows, 1)))
    return sparse.vstack(truth, format="csr"), np.concatenate(learnable)
