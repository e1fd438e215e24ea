"""The stages of a training run, from tokens to a model, on any engine."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np

from termsets_spark.arrays import Array
from termsets_spark.engine import Engine, Shards
from termsets_spark.errors import UserError
from termsets_spark.explain.usage import count_usage
from termsets_spark.labels.space import LabelSpace
from termsets_spark.learn.data import TrainingData, encoded
from termsets_spark.learn.decision import Decision, learn_decision
from termsets_spark.model.model import Model
from termsets_spark.progress import log, stage
from termsets_spark.settings.schema import Settings
from termsets_spark.text.encoder import Encoder
from termsets_spark.text.fingerprints import Fingerprints
from termsets_spark.text.summary import Summary, overlap, summarise
from termsets_spark.text.tokens import Tokens
from termsets_spark.train.auto import choose_settings
from termsets_spark.train.every_label import fit_every_label
from termsets_spark.train.labelling import label_space
from termsets_spark.train.many import fit_with_shortlist
from termsets_spark.train.screening import for_screening
from termsets_spark.train.validation import OutOfFold, with_record
from termsets_spark.views.view import View

_TEXTS_A_PIECE = 1024


def train(
    engine: Engine,
    tokens: Shards[Tokens],
    settings: Settings,
    test: Shards[Tokens] | None = None,
    ids: Mapping[str, str] | None = None,
) -> Model:
    """Train on cached tokens, whose labels may have `ids`. A test set is checked for overlap."""
    with prepared(engine, tokens, settings, describe(tokens, test), ids) as data:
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
    engine: Engine,
    tokens: Shards[Tokens],
    settings: Settings,
    summary: Summary | None = None,
    ids: Mapping[str, str] | None = None,
) -> Iterator[TrainingData]:
    """Decide the labels and the `auto` settings, learn the vocabulary and count the features."""
    tokens, summary, labels = label_space(tokens, summary or describe(tokens), settings, ids or {})
    encoder = Encoder.named(settings)
    settings = _decided(tokens, summary, labels, settings)
    with ExitStack() as stack:
        read = stack.enter_context(_embedded(tokens, encoder)) if encoder else tokens
        with stage("Learning the vocabulary"):
            data = stack.enter_context(encoded(engine, read, summary, labels, settings))
        if not data.vocabulary.width("terms"):
            raise UserError(
                "The training documents hold only stop words. Set text.stop_words=none."
            )
        fingerprints = Fingerprints.of(tokens, data.vocabulary.words)
        yield dataclasses.replace(data, encoder=encoder, fingerprints=fingerprints)


def decided_settings(tokens: Shards[Tokens], summary: Summary, settings: Settings) -> Settings:
    """The settings that `prepared` would train with, which have no `auto` left."""
    return _decided(*label_space(tokens, summary, settings, {}), settings)


def _decided(
    tokens: Shards[Tokens], summary: Summary, labels: LabelSpace, settings: Settings
) -> Settings:
    return choose_settings(tokens, summary, len(labels), for_screening(summary, labels, settings))


@contextmanager
def _embedded(tokens: Shards[Tokens], encoder: Encoder) -> Iterator[Shards[Tokens]]:
    """The labelled documents with their vectors. Even one small file gives every core work."""

    def pieces(batch: Tokens) -> Iterator[Tokens]:
        rows = np.flatnonzero(batch.labels.is_valid())
        step = _TEXTS_A_PIECE if batch.texts else max(len(rows), 1)
        return (batch.take(rows[first : first + step]) for first in range(0, len(rows), step))

    embedded = tokens.flat_map(pieces).spread().map(encoder.embedded).cache()
    try:
        with stage("Encoding the texts"):
            embedded.map(len).reduce(operator.add)
        yield embedded
    finally:
        embedded.release()


def fit(data: TrainingData, **fitted: tuple[View, Array]) -> Model:
    """Fit each view that is not given by name, and calibrate them on their out-of-fold scores."""
    return fit_validated(data, **fitted)[0]


def fit_validated(
    data: TrainingData, **fitted: tuple[View, Array]
) -> tuple[Model, OutOfFold | None]:
    """`fit`, with the validation documents' scores. A model that is not calibrated has none."""
    settings, views, calibration, held_out = (
        fit_with_shortlist(data) if data.settings.shortlist else fit_every_label(data, fitted)
    )
    parts = data.vocabulary, views, calibration, _decision(data, held_out)
    usage = count_usage(views, data.chunks(), data.budget.threads)
    model = Model(settings, data.labels, data.summary.documents, *parts, usage=usage)
    return with_record(model, data.fingerprints, held_out), held_out


def _decision(data: TrainingData, held_out: OutOfFold | None) -> Decision:
    """Without validation, a label is given where its margin is above 0."""
    if not held_out:
        return Decision(np.zeros(len(data.labels)))
    options = data.settings.decision
    positive = None if options.positive is None else data.labels.position(options.positive)
    known = held_out.scores, held_out.truth, data.priors, data.summary.label_range
    return learn_decision(*known, options, held_out.weights, positive)
