"""The training job, from tokens to a model, on any engine."""

from __future__ import annotations

import math

import numpy as np

from termsets_spark.engine import Engine, Shards
from termsets_spark.errors import UserError
from termsets_spark.learn.decision import Rule, learn_rule
from termsets_spark.learn.stacking import fit_calibration
from termsets_spark.model.model import Model
from termsets_spark.progress import log, stage
from termsets_spark.settings.schema import Settings
from termsets_spark.termsets.folds import Folds
from termsets_spark.text.tokens import Tokens
from termsets_spark.train.census import Census, overlap
from termsets_spark.train.corpus import Corpus
from termsets_spark.train.probe import settle
from termsets_spark.train.views import Views, fit_views

_SLICE = 50_000


def train(
    engine: Engine, tokens: Shards[Tokens], settings: Settings, test: Shards[Tokens] | None = None
) -> Model:
    """Train on cached tokens. Test documents are only checked for overlap with them."""
    corpus = prepare(tokens, settings, test)
    try:
        return calibrate(corpus, fit_views(engine, corpus, folds_for(corpus)))
    finally:
        corpus.blocks.release()


def prepare(
    tokens: Shards[Tokens], settings: Settings, test: Shards[Tokens] | None = None
) -> Corpus:
    """Check and describe the documents, settle the `auto` settings and learn the vocabulary."""
    census = tokens.map(Census.of).reduce(Census.__add__)
    if census is None:
        raise UserError("There are no training documents.")
    census.check()
    census.report()
    if test is not None:
        log.info(
            "  overlap, test documents that are also in training: %s", f"{overlap(tokens, test):,}"
        )
    settings = settle(tokens, census, settings)
    with stage("Learning the vocabulary"):
        corpus = Corpus.of(tokens, census, settings)
    corpus.check()
    return corpus


def folds_for(corpus: Corpus) -> Folds:
    """Cross-validation, or on a large corpus one slice of at most a tenth."""
    options, documents = corpus.settings.train, corpus.census.documents
    if not corpus.settings.decision.calibrate:
        return Folds()
    if documents > options.slice_above:
        return Folds(max(math.ceil(documents / _SLICE), 10), 1)
    return Folds(options.folds, options.folds)


def calibrate(corpus: Corpus, views: Views) -> Model:
    """Complete the model with probabilities and a learned rule, given validation scores."""
    settings, census, validation = corpus.settings, corpus.census, views.validation
    calibration, rule = None, Rule(np.zeros(len(census.labels)))
    if validation:
        with stage("Calibrating"):
            priors = census.positives / census.documents
            calibration = fit_calibration(validation, priors, census.exclusive)
            probabilities = calibration.probabilities(validation.scores)
            sizes = min(census.label_sizes), max(census.label_sizes)
            rule = learn_rule(probabilities, validation.truth, priors, *sizes, settings.decision)
    return Model(
        settings, census.names, census.documents, corpus.vocabulary,
        views.shared, views.own, calibration, rule,
    )  # fmt: skip
